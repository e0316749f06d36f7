"""Put a face in a network's frame. Exported, training and benchmark faces all come through here."""

import numpy as np
from PIL import Image

from webface.arrays import Floats, Pixels
from webface.frames import Frame
from webface.vision.align import ARCFACE_LANDMARKS, similarity, warp


def frame_transform(landmarks: Floats, frame: Frame) -> Floats:
    if frame.rows is None:
        return similarity(landmarks, ARCFACE_LANDMARKS)
    midpoints = np.array([landmarks[:2].mean(axis=0), landmarks[3:].mean(axis=0)])
    return similarity(midpoints, np.array([[(frame.width - 1) / 2, row] for row in frame.rows]))


def align(image: Image.Image, landmarks: Floats, frame: Frame) -> Pixels:
    """The face at `landmarks` (5, 2), as (height, width, channels)."""
    transform = frame_transform(landmarks, frame)
    # Sampling straight down to a small frame would alias, so sample a finer one and average it.
    finer = int(np.clip(np.round(1 / np.hypot(*transform[0, :2])), 1, 8))
    transform = transform * finer + [0, 0, (finer - 1) / 2]
    source = image.convert("L") if frame.channels == 1 else image
    face = warp(source, transform, (frame.width * finer, frame.height * finer)).reduce(finer)
    return np.asarray(face).reshape(frame.shape)
