"""Estimate how noisy a source is, and how confident its labels must be for few of them to be wrong."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from webface.util.arrays import Floats

MIN_CONFIDENCE = 0.7  # however clean the source is

_ITERATIONS = 50


class SourceNoise(NamedTuple):
    wrong_tags: float  # the share of its tags whose person is not in the photo
    min_confidence: float  # that a label from it needs


def wrong_tag_share(log_ratios: Floats) -> float:
    """Estimate the share of wrong tags by EM, from each tag's log likelihood ratio (n,)."""
    share = 0.5
    for _ in range(_ITERATIONS):
        share = (expit(logit(share) - log_ratios).sum() + 1) / (len(log_ratios) + 2)
    return share


def confidence_threshold(confidences: Floats, max_wrong: float) -> float:
    """Return the lowest threshold above which at most `max_wrong` of the labels are expected to be wrong."""
    descending = np.sort(confidences[confidences >= MIN_CONFIDENCE])[::-1]
    is_too_many = np.cumsum(1 - descending) > max_wrong * np.arange(1, len(descending) + 1)
    return float(descending[is_too_many.argmax()]) if is_too_many.any() else MIN_CONFIDENCE
