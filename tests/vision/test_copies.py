import numpy as np
from scipy import ndimage

from webface.vision import copies


def test_a_very_large_subjects_copies_are_found_from_shortlists(monkeypatch):
    monkeypatch.setattr(copies, "_ALL_PAIRS", 500)
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(1000, 32, 32)), (0, 1.5, 1.5))
    patches = (128 + 200 * noise).clip(0, 255).astype(np.uint8)
    patches[900:920], patches[920:940] = patches[:20], patches[20:40, :, ::-1]
    assert copies.find_copies(patches) == [(at, 900 + at) for at in range(40)]
