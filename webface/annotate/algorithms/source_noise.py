"""Estimate how noisy a source is, and how confident labels must be for few of them to be wrong."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from webface.util.arrays import Floats

MIN_CONFIDENCE = 0.7  # however clean the dataset is

_ITERATIONS = 50


class SourceNoise(NamedTuple):
    wrong_tags: float  # the share of its tags whose person is not in the photo
    min_confidence: float  # that a label needs; the same for every source


def wrong_tag_share(log_ratios: Floats) -> float:
    """Estimate the share of wrong tags by EM, from each tag's log likelihood ratio (n,)."""
    share = 0.5
    for _ in range(_ITERATIONS):
        share = (expit(logit(share) - log_ratios).sum() + 1) / (len(log_ratios) + 2)
    return share


def confidence_threshold(confidences: Floats, max_wrong: float, weights: Floats | float = 1.0) -> float:
    """Return the lowest threshold above which at most `max_wrong` of the labels are expected to be wrong.

    Each of a sample's confidences (n,) stands for as many labels as its weight says.
    """
    order = np.argsort(-confidences, kind="stable")[: np.count_nonzero(confidences >= MIN_CONFIDENCE)]
    excess = np.cumsum(((1 - confidences - max_wrong) * weights)[order])
    return float(confidences[order[(excess > 0).argmax()]]) if (excess > 0).any() else MIN_CONFIDENCE
