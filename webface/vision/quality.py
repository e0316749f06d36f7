"""Measure a face's sharpness, and combine its measures into a quality. No label and no further model is used."""

import numpy as np
from PIL import Image


def sharpness(aligned: Image.Image) -> float:
    return float(np.asarray(aligned).std())
