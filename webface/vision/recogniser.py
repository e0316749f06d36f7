"""Compute face embeddings with a pack's recogniser."""

import numpy as np
from PIL import Image

from webface.util.arrays import Floats, l2_normalise
from webface.util.batching import batched
from webface.vision.alignment import ARCFACE_LANDMARKS
from webface.vision.network_files import RecogniserFile
from webface.vision.onnx_runtime import open_session

BATCH_SIZE = 16


class Recogniser:
    """A pack's recogniser, loaded on "cpu" or "cuda"."""

    def __init__(self, network: RecogniserFile, device: str) -> None:
        self._session = open_session(network.path, device)
        self._input = self._session.get_inputs()[0]
        self._preprocessing = network.preprocessing
        self._input_type = np.float16 if self._input.type == "tensor(float16)" else np.float32
        is_fixed = isinstance(self._input.shape[0], int) and self._input.shape[0] > 0
        self._batch_size = self._input.shape[0] if is_fixed else BATCH_SIZE
        self._pads_batches = is_fixed or device == "cuda"  # on a GPU, each new input shape is slow to set up

    def embed(self, image: Image.Image, landmarks: Floats) -> Floats:
        """Return the unit-length embeddings (n, d) of the faces at `landmarks` (n, 5, 2), for n > 0."""
        crops = [self._preprocessing.crop(image, points) for points in landmarks]
        return l2_normalise(self.raw_embeddings(crops))

    def embed_crops(self, crops: list[Image.Image]) -> Floats:
        """Return the unit-length embeddings (n, d) of aligned 112×112 crops."""
        if not self._preprocessing.takes_standard_crop:
            crops = [self._preprocessing.crop(crop, ARCFACE_LANDMARKS) for crop in crops]
        return l2_normalise(self.raw_embeddings(crops))

    def raw_embeddings(self, crops: list[Image.Image]) -> Floats:
        """Return the outputs (n, d) for the network's own crops. Their norms tend to grow with quality."""
        return np.concatenate([self._run_network(batch) for batch in batched(crops, self._batch_size)])

    def _run_network(self, crops: list[Image.Image]) -> Floats:
        padding = crops[:1] * (self._batch_size - len(crops)) if self._pads_batches else []
        pixels = self._preprocessing.to_tensor(crops + padding).astype(self._input_type, copy=False)
        embeddings: Floats = self._session.run(None, {self._input.name: pixels})[0]
        return embeddings.reshape(len(pixels), -1)[: len(crops)].astype(np.float32, copy=False)
