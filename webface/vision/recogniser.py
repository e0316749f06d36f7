"""Compute face embeddings with a pack's recogniser."""

import numpy as np
from PIL import Image

from webface.util.arrays import Floats, l2_normalise
from webface.util.batching import batched
from webface.vision.alignment import arcface_crop
from webface.vision.onnx_runtime import open_session, to_nchw
from webface.vision.pack import PackNetwork

BATCH_SIZE = 16


class Recogniser:
    """A pack's recogniser, loaded on "cpu" or "cuda"."""

    def __init__(self, network: PackNetwork, device: str) -> None:
        self._session = open_session(network.path, device)
        self._input = self._session.get_inputs()[0]
        self._batch_size = 1 if self._input.shape[0] == 1 else BATCH_SIZE
        self._scales_input = network.scales_input
        self._pads_batches = device == "cuda"  # on a GPU, each new input shape is slow to set up

    def embed(self, image: Image.Image, landmarks: Floats) -> Floats:
        """Return the unit-length embeddings (n, d) of the faces at `landmarks` (n, 5, 2), for n > 0."""
        return self.embed_crops([arcface_crop(image, points) for points in landmarks])

    def embed_crops(self, crops: list[Image.Image]) -> Floats:
        """Return the unit-length embeddings (n, d) of aligned 112×112 crops."""
        return l2_normalise(self.raw_embeddings(crops))

    def raw_embeddings(self, crops: list[Image.Image]) -> Floats:
        """Return the network's outputs (n, d). Their norms tend to grow with the faces' quality."""
        return np.concatenate([self._run_network(batch) for batch in batched(crops, self._batch_size)])

    def _run_network(self, crops: list[Image.Image]) -> Floats:
        padding = crops[:1] * (self._batch_size - len(crops)) if self._pads_batches else []
        pixels = to_nchw(crops + padding)
        if not self._scales_input:
            pixels -= 127.5
            pixels /= 127.5
        embeddings: Floats = self._session.run(None, {self._input.name: pixels})[0]
        return embeddings.reshape(len(pixels), -1)[: len(crops)]
