"""Which subjects are one person, by their seeds' centres."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from webface.arrays import Floats
from webface.vision.neighbours import nearest

_NEIGHBOURS = 8
# Shares of the way from the nearest strangers' likeness to a person's own, which is 1.
_DOUBTFUL, _SAME_NAME, _ANY_NAME = 0.35, 0.35, 0.7
_FEW = 20  # subjects, among whom the nearest strangers are less alike than strangers can be


class Kin(IntEnum):
    ALIKE = 0  # two people
    DOUBTFUL = 1
    SAME = 2


@dataclass(frozen=True)
class Pair:
    one: int
    other: int
    likeness: float
    kin: Kin


def likely_pairs(
    centres: Floats, sharpness: Floats, floor: float, same_name: Callable[[int, int], bool]
) -> list[Pair]:
    """The pairs of centres (n, d) that are closer than strangers, closest first.

    A centre of few faces is a noisy one. Allowing for its `sharpness` (n,) gives one person's two centres a
    likeness near 1, whatever their sizes. `floor` is the least that we take strangers to reach.
    """
    if len(centres) < 2:
        return []
    sharpened = centres / sharpness[:, None]
    scores, places = nearest(sharpened, sharpened, _NEIGHBOURS + 1)
    scores = np.where(places == np.arange(len(centres))[:, None], -np.inf, scores)
    # The nearest may be a subject's other page, so the next one stands for the strangers.
    second = np.sort(scores, axis=1)[:, -2]
    strangers = max(floor, float(np.quantile(second, 0.9)) if len(centres) >= _FEW else floor)
    strangers = min(strangers, 0.95)

    found = {}
    for one, column in zip(*np.nonzero(scores > strangers), strict=True):
        low, high = sorted((int(one), int(places[one, column])))
        share = (scores[one, column] - strangers) / (1 - strangers)
        if share >= (_SAME_NAME if same_name(low, high) else _ANY_NAME):
            kin = Kin.SAME
        else:
            kin = Kin.DOUBTFUL if share >= _DOUBTFUL or same_name(low, high) else Kin.ALIKE
        found[low, high] = Pair(low, high, round(float(scores[one, column]), 3), kin)
    return sorted(found.values(), key=lambda one: (-one.likeness, one.one, one.other))
