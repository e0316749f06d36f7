"""Put a face in a network's frame. Training faces and benchmark faces both come through here."""

from pathlib import Path

import numpy as np
from PIL import Image

from webface.arrays import Floats, Pixels
from webface.errors import WebfaceError
from webface.model.faces.frames import Frame
from webface.vision.align import ARCFACE_LANDMARKS, similarity, warp
from webface.vision.images import BrokenImageError, decode


def align(image: Image.Image, landmarks: Floats, frame: Frame) -> Pixels:
    """The face at `landmarks` (5, 2), as (height, width, channels)."""
    if frame.rows is None:
        transform = similarity(landmarks, ARCFACE_LANDMARKS)
    else:
        midpoints = np.array([landmarks[:2].mean(axis=0), landmarks[3:].mean(axis=0)])
        transform = similarity(midpoints, np.array([[(frame.width - 1) / 2, row] for row in frame.rows]))
    # Sampling straight down to a small frame would alias, so sample a finer one and average it.
    finer = int(np.clip(np.round(1 / np.hypot(*transform[0, :2])), 1, 8))
    transform = transform * finer + [0, 0, (finer - 1) / 2]
    source = image.convert("L") if frame.channels == 1 else image
    face = warp(source, transform, (frame.width * finer, frame.height * finer)).reduce(finer)
    return np.asarray(face).reshape(frame.shape)


def align_crops(frame: Frame, crops: list[tuple[Path, Floats]]) -> Pixels:
    """A worker's job: from an export's (file, landmarks) to faces (n, height, width, channels)."""
    faces = []
    for path, landmarks in crops:
        try:
            faces.append(align(decode(path), landmarks, frame))
        except (BrokenImageError, OSError) as error:
            raise WebfaceError(f"The export's crop {path} cannot be read: {error}. Export again.") from error
    return np.stack(faces)
