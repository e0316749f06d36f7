"""Whiten embeddings, and turn cosine similarities into p-values, by statistics of the dataset's own faces.

All faces share a mean embedding, and profiles share another. One person's embeddings also vary more in some
directions than in others. Neither says who somebody is, so whitening removes both.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from webface.util.arrays import Bools, Floats, Ints, l2_normalise

_MIN_FACES_PER_POSE = 30  # with fewer, frontal faces and profiles share one mean
_FACES_PER_DIMENSION = 4  # with this many, the covariance is shrunk twice as far as with plenty

# The false match rates at which the distribution of impostor scores is stored.
_RATES = np.array([1, 0.9, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 1e-3, 3e-4, 1e-4])
_LOG_RATES = np.log(_RATES)
_Z_SCORES = np.array([-math.inf, *(NormalDist().inv_cdf(1 - rate) for rate in _RATES[1:])])
_TAIL_WEIGHT = 1.25
_TAIL_LOG_RATIO = float(_LOG_RATES[-3] - _LOG_RATES[-1])


@dataclass(frozen=True)
class Whitening:
    """Subtracts the mean embedding of a face's pose, and whitens by the within-class covariance."""

    means: Floats  # (2, d): of frontal faces, and of profiles
    matrix: Floats  # (d, d)

    @classmethod
    def fit(cls, embeddings: Floats, is_profile: Bools, labels: Ints) -> "Whitening":
        """Fit to embeddings (n, d). `labels` (n,) numbers their people from 0, and is -1 where unknown."""
        has_both_poses = min(is_profile.sum(), (~is_profile).sum()) >= _MIN_FACES_PER_POSE
        poses = [~is_profile, is_profile] if has_both_poses else [slice(None)] * 2
        means = np.stack([embeddings[pose].mean(axis=0) for pose in poses])
        is_labelled = labels >= 0
        centred = l2_normalise(embeddings - means[is_profile.astype(int)])[is_labelled]
        labels = labels[is_labelled]
        class_sums = np.zeros((labels.max() + 1, embeddings.shape[1]))
        np.add.at(class_sums, labels, centred)
        residuals = centred - (class_sums / np.bincount(labels).clip(min=1)[:, None])[labels]
        variances, directions = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        # Shrink towards the identity, so that a small dataset's noisy directions are not amplified.
        shrinkage = variances.mean() * (1 + _FACES_PER_DIMENSION * len(variances) / len(residuals))
        scales = (variances.clip(min=0) + shrinkage + 1e-9) ** -0.5
        return cls(means, (directions * scales @ directions.T).astype(np.float32))

    def apply(self, embeddings: Floats, is_profile: Bools) -> Floats:
        """Return the whitened embeddings (n, d), of unit length."""
        return l2_normalise((embeddings - self.means[is_profile.astype(int)]) @ self.matrix)


@dataclass(frozen=True)
class ImpostorScores:
    """The distribution of cosine similarities between different people."""

    scores: Floats  # the score that impostors reach at each of `_RATES`

    @classmethod
    def of(cls, samples: Floats) -> "ImpostorScores":
        """Estimate the distribution from a sample (n,) of impostor scores."""
        scores = np.quantile(samples, 1 - _RATES)
        # Beyond the last rate that ten samples support, extrapolate a tail a little heavier than a normal's.
        last = max(int(np.count_nonzero(_RATES * len(samples) >= 10)) - 1, 4)
        slope = (scores[last] - scores[last - 2]) / (_Z_SCORES[last] - _Z_SCORES[last - 2])
        scores[last:] = scores[last] + _TAIL_WEIGHT * slope * (_Z_SCORES[last:] - _Z_SCORES[last])
        return cls(scores + 1e-7 * np.arange(len(scores)))  # interpolation needs them strictly increasing

    def threshold(self, rate: float) -> float:
        """Return the score that impostors reach at this false match rate."""
        return float(np.interp(-np.log(rate), -_LOG_RATES, self.scores))

    def p_value(self, score: float) -> float:
        """Return the probability that an impostor scores at least this."""
        third_last, _, last = self.scores[-3:].tolist()
        if score <= last:
            return math.exp(np.interp(score, self.scores, _LOG_RATES))
        return math.exp(_LOG_RATES[-1] - _TAIL_LOG_RATIO / (last - third_last) * (score - last))


@dataclass(frozen=True)
class Cohort:
    """The whitening, and the distributions of whitened scores among the people sampled for calibration."""

    whitening: Whitening
    impostors: ImpostorScores  # of a face against somebody else's centroid
    raw_impostors: ImpostorScores  # the same without the whitening
    genuine_score: float  # the typical score of a face against its own person's centroid
    pair_score: float  # the typical score between two faces of one person

    def centroid_reliability(self, sizes: Ints) -> Floats:
        """Return the expected cosine between a centroid of `sizes` faces and its person's true centroid."""
        pair_score = max(self.pair_score, 0.05)
        cosines: Floats = np.sqrt(sizes * pair_score / (1 + (sizes - 1) * pair_score))
        return cosines

    def as_arrays(self) -> dict[str, Floats]:
        """Return the arrays to store in the catalog. Their keys are part of its format."""
        return {
            "means": self.whitening.means,
            "whitening": self.whitening.matrix,
            "impostors": self.impostors.scores,
            "raw_impostors": self.raw_impostors.scores,
            "genuine": np.array([self.genuine_score, self.pair_score]),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Floats]) -> "Cohort":
        whitening = Whitening(arrays["means"], arrays["whitening"])
        impostors, raw_impostors = (ImpostorScores(arrays[key]) for key in ("impostors", "raw_impostors"))
        return cls(whitening, impostors, raw_impostors, *map(float, arrays["genuine"]))
