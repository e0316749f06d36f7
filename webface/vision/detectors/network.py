"""The interface of a detector's network, which predicts a face at each anchor of three feature maps."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from webface.util.arrays import Floats, Ints

STRIDES = (8, 16, 32)


class DetectorNetwork(ABC):
    """A detector's ONNX file, loaded on "cpu" or "cuda"."""

    @abstractmethod
    def __init__(self, path: Path, device: str) -> None: ...

    @abstractmethod
    def predict(self, image: Image.Image, min_score: float) -> Iterator[tuple[int, Ints, Floats]]:
        """Yield (stride, cells, detections) for each feature map that has anchors of `min_score` or more.

        The image's sides are multiples of the last stride. `cells` (n,) are row-major indices into the map.
        `detections` (n, 15) are measured in strides, from the top left corners of their cells.
        """
