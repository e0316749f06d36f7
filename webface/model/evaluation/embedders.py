"""The interface of a network under evaluation, which embeds benchmark images, and a pack's implementation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from webface.model.evaluation.workers import detect_central_faces, embed_faces
from webface.model.protocols.benchmark import BenchmarkImage
from webface.model.runs import Run
from webface.model.scoring.schemes import ScoringModel
from webface.parallel.local_pool import Job, Result, pool_size, run_in_pool
from webface.util.arrays import Floats
from webface.util.batching import batched
from webface.vision.alignment import ALIGNED_DETECTION
from webface.vision.boxes import SCORE
from webface.vision.embedding_cache import cached_rows
from webface.vision.network_files import DetectorFile, RecogniserFile

MIN_FACE = 40  # pixels: the smallest face to detect in a benchmark image
_IMAGES_PER_JOB = 64


@dataclass(frozen=True)
class Embeddings:
    """A network's embeddings of a benchmark's images."""

    vectors: Floats  # (images, d)
    no_face: int  # how many images had no face in their centre
    parts: dict[str, Floats]  # for a fused model, the embeddings of each head and of each network


class Embedder(Protocol):
    """A network under evaluation: a pack's recogniser, or a finished run's encoder."""

    name: str
    run: Run | None
    scoring_model: ScoringModel | None  # fitted on the training set, for schemes B and C

    def embed(self, images: list[BenchmarkImage], mirrored: bool = False) -> Embeddings: ...


@dataclass(frozen=True)
class FaceLocator:
    """Detects the central face of benchmark images with a pack's detector, in the pool and with a cache."""

    detector: DetectorFile
    device: str
    workers: int
    cache_folder: Path
    min_face: int = MIN_FACE

    @property
    def cache_inputs(self) -> object:
        """All that a detection depends on, apart from the image."""
        return self.detector.sha256, self.min_face

    def detect(self, images: list[BenchmarkImage], keep_aligned: bool) -> tuple[Floats, int]:
        """Return the detections (n, 15), and how many are a default position because no face was found.

        With `keep_aligned`, images that are already aligned for ArcFace are not searched.
        """
        if keep_aligned and images[0].aligned:
            return np.tile(ALIGNED_DETECTION, (len(images), 1)), 0
        work = partial(detect_central_faces, self.detector, self.device, self.min_face)

        def detect_missing(indices: list[int]) -> Iterator[Floats]:
            return self.map_batches(work, [images[index] for index in indices])

        keys = [image.cache_key for image in images]
        detections = cached_rows(self.cache_folder, "Detect", self.cache_inputs, keys, detect_missing)
        return detections, int((detections[:, SCORE] == 0).sum())

    def map_batches(self, work: Callable[[list[Job]], Result], items: list[Job]) -> Iterator[Result]:
        """Run `work` in the pool on batches of the items, and yield the results in order."""
        return run_in_pool(work, batched(items, _IMAGES_PER_JOB), pool_size(self.workers, self.device))


@dataclass
class PackEmbedder:
    """Embeds with an ONNX recogniser: a pack's, or a file on its own."""

    name: str
    recogniser: RecogniserFile
    locator: FaceLocator
    run: Run | None = None
    scoring_model: ScoringModel | None = None

    def embed(self, images: list[BenchmarkImage], mirrored: bool = False) -> Embeddings:
        locator = self.locator
        aligns_as_arcface = self.recogniser.preprocessing.crop_spec.rows is None
        detections, no_face = locator.detect(images, keep_aligned=aligns_as_arcface)
        work = partial(embed_faces, self.recogniser, locator.device, mirrored)

        def embed_missing(indices: list[int]) -> Iterator[Floats]:
            return locator.map_batches(work, [(images[index], detections[index]) for index in indices])

        inputs = locator.cache_inputs, self.recogniser.sha256, mirrored
        keys = [image.cache_key for image in images]
        vectors = cached_rows(locator.cache_folder, "Embed", inputs, keys, embed_missing)
        return Embeddings(vectors, no_face, parts={})
