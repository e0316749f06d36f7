"""A stored sample of the dataset's people, and how strangers score among them."""

import math
from dataclasses import dataclass

import numpy as np

from webface.arrays import Bools, Floats, Ints
from webface.vision.space import Space

_RATES = np.array([1, 0.9, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 1e-3, 3e-4, 1e-4])
_LOG_RATES = np.log(_RATES)
_LAST_FALL = float(_LOG_RATES[-3] - _LOG_RATES[-1])


@dataclass(frozen=True)
class Tail:
    """The scores that strangers reach at each of `_RATES`."""

    scores: Floats

    @classmethod
    def of(cls, trials: Floats) -> "Tail":
        scores = np.quantile(trials, 1 - _RATES)
        # Past the last rate that ten trials bear out, the tail falls on as it did before.
        last = max(int(np.count_nonzero(_RATES * len(trials) >= 10)) - 1, 4)
        slope = (scores[last] - scores[last - 2]) / np.log(_RATES[last - 2] / _RATES[last])
        scores[last:] = scores[last] + slope * np.log(_RATES[last] / _RATES[last:])
        return cls(scores + 1e-7 * np.arange(len(scores)))

    def level(self, rate: float) -> float:
        return float(np.interp(-np.log(rate), -_LOG_RATES, self.scores))

    def chance(self, score: float) -> float:
        """That a stranger scores so high."""
        third_last, _, last = self.scores[-3:].tolist()
        if score <= last:
            return math.exp(np.interp(score, self.scores, _LOG_RATES))
        return math.exp(_LOG_RATES[-1] - _LAST_FALL / (last - third_last) * (score - last))


@dataclass(frozen=True)
class Cohort:
    space: Space
    centres: Floats  # (c, d), in that space
    plain: Tail  # of templates as the pack gives them, against a seed
    frontal: Tail  # in the space
    profile: Tail
    own: float  # the usual score there of a face with its own seed
    pair: float  # and with one other face of the same person

    def levels(self, profile: Bools, frontal_rate: float, profile_rate: float) -> Floats:
        return np.where(profile, self.profile.level(profile_rate), self.frontal.level(frontal_rate))

    def sharpness(self, sizes: Ints) -> Floats:
        """The cosine to expect between a centre of so many faces, and its person's true one."""
        pair = max(self.pair, 0.05)
        sharpness: Floats = np.sqrt(sizes * pair / (1 + (sizes - 1) * pair))
        return sharpness

    def as_arrays(self) -> dict[str, Floats]:
        tails = np.stack([self.plain.scores, self.frontal.scores, self.profile.scores])
        return {
            **vars(self.space),
            "centres": self.centres,
            "tails": tails,
            "usual": np.array([self.own, self.pair]),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Floats]) -> "Cohort":
        plain, frontal, profile = map(Tail, arrays["tails"])
        space = Space(arrays["means"], arrays["whitening"])
        return cls(space, arrays["centres"], plain, frontal, profile, *map(float, arrays["usual"]))
