"""Measure a face's sharpness, and combine its measures into a quality, with no label or further model."""

import math

import numpy as np
from PIL import Image, ImageFilter

from webface.util.arrays import Floats

_INNER_FACE = 24, 24, 88, 104  # of an aligned crop: no hair or background
_CONTRAST_FLOOR = 8  # grey levels, so that the noise in a dark picture does not pass for detail
_SHARP = 0.2  # nearly every face in focus has this sharpness
_PROFILE_OFFSET = 0.4  # the value of `estimate_yaw` for a full profile


def sharpness(aligned: Image.Image) -> float:
    """Return the standard deviation of an aligned crop's Laplacian, relative to that of its pixels."""
    grey = np.asarray(aligned.crop(_INNER_FACE).convert("L"), np.float32)
    laplacian = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:] - 4 * grey[1:-1, 1:-1]
    # The edge of the black padding around a photo is sharp, however blurred the face is.
    is_black = Image.fromarray(grey == 0).convert("L").filter(ImageFilter.BoxBlur(2))
    if not (is_photo := np.asarray(is_black)[1:-1, 1:-1] == 0).any():
        return 0.0
    return round(float(laplacian[is_photo].std() / (grey[1:-1, 1:-1][is_photo].std() + _CONTRAST_FLOOR)), 3)


def quality(relative_norm: Floats, detector_score: Floats, yaw: Floats, sharpness: Floats) -> Floats:
    """Return each face's quality (n,), from 0 to 1. A detector's score or a yaw may be NaN, for unknown.

    `relative_norm` is the embedding's norm as a share of the median one. A margin-trained recogniser gives
    short embeddings to the faces that it finds hard. Others' norms hardly vary, and so count little.
    """
    detection = np.nan_to_num(detector_score - 0.8) - np.nan_to_num(yaw, nan=_PROFILE_OFFSET).clip(max=1)
    odds = relative_norm**5 * np.exp(1 + 2 * detection)
    qualities: Floats = odds / (1 + odds) * np.minimum(sharpness / _SHARP, 1) ** 3
    return qualities.round(3)


def yaw_degrees(yaw: float) -> float:
    """Convert the value of `estimate_yaw` into a rough angle, from 0 to 90 either way."""
    return round(math.degrees(math.asin(min(yaw / _PROFILE_OFFSET, 1))), 1)
