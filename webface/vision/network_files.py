"""A pack's networks, located and hashed but not loaded. This is what a worker is sent."""

from dataclasses import dataclass
from pathlib import Path

from webface.vision.detectors.network import DetectorNetwork
from webface.vision.preprocessing import Preprocessing


@dataclass(frozen=True)
class DetectorFile:
    path: Path
    sha256: str
    kind: type[DetectorNetwork]


@dataclass(frozen=True)
class RecogniserFile:
    path: Path
    sha256: str  # of the file, and of any preprocessing that does not follow from it
    preprocessing: Preprocessing
