"""Embed benchmark images with a finished run's network. No other part of evaluation needs PyTorch."""

import hashlib
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from webface.model.devices import choose_device, infer
from webface.model.evaluation.embedders import Embeddings, FaceLocator
from webface.model.evaluation.workers import align_faces
from webface.model.networks.encoder import column_slices
from webface.model.precision import choose_precision
from webface.model.protocols.benchmark import BenchmarkImage
from webface.model.runs import SCORING_FILE, WEIGHTS_FILE, Run
from webface.model.scoring.schemes import ScoringModel
from webface.model.weights import load_encoder
from webface.util.arrays import Floats
from webface.vision.embedding_cache import cached_rows


class RunEmbedder:
    """Embeds with a run's encoder. The pool detects and aligns the faces, and this process runs PyTorch."""

    def __init__(self, name: str, run: Run, locator: FaceLocator, device: str) -> None:
        self.name = name
        self.run: Run | None = run
        self._locator = locator
        self._device = choose_device(device)
        self._precision = choose_precision(self._device, run.plan.model)
        self.scoring_model: ScoringModel | None = ScoringModel.load(run.folder / SCORING_FILE)
        self._encoder = load_encoder(run)
        self._encoder.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._weights_sha256 = hashlib.sha256((run.folder / WEIGHTS_FILE).read_bytes()).hexdigest()

    def embed(self, images: list[BenchmarkImage], mirrored: bool = False) -> Embeddings:
        locator, encoder = self._locator, self._encoder
        detections, no_face = locator.detect(images, keep_aligned=encoder.crop_spec.rows is None)

        def network(pixels: Tensor) -> Tensor:
            return encoder.unit_heads(pixels.flip(3) if mirrored else pixels)

        def embed_missing(indices: list[int]) -> Iterator[Floats]:
            detected = [(images[index], detections[index]) for index in indices]
            for faces in locator.map_batches(partial(align_faces, encoder.crop_spec), detected):
                yield infer(self._device, self._precision, network, faces)

        inputs = locator.cache_inputs, self._weights_sha256, self._precision == "bf16", mirrored
        keys = [image.cache_key for image in images]
        heads = cached_rows(locator.cache_folder, "Embed", inputs, keys, embed_missing)
        if encoder.fusion is None:
            return Embeddings(heads, no_face, parts={})

        fused = encoder.embedding(torch.tensor(heads, device=self._device)).cpu().numpy()
        parts = {name: heads[:, columns] for name, columns in column_slices(encoder.heads).items()}
        for name, columns in column_slices(encoder.fusion.widths).items():
            parts[f"{name} fused"] = fused[:, columns]
        return Embeddings(fused, no_face, dict(sorted(parts.items())))
