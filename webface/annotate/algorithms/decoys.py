"""Fit the label model with no ground truth, by the target-decoy method.

A target is a face under its own tag, which may be right or wrong. A decoy is a face that scores low there,
put under somebody else's tag, so it is nearly always wrong. What tells targets from decoys thus tells right
labels from wrong ones, and the wrong targets are as dense as the decoys wherever the scores are low.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from webface.annotate.algorithms.calibration import debias_impostor_scores
from webface.annotate.algorithms.evidence import CENTROID, SEED_NEIGHBOURS
from webface.annotate.algorithms.label_model import LabelModel, MeasureEvidence
from webface.annotate.algorithms.seed_refinement import SeedTrials, SubjectSeed
from webface.util.arrays import Floats, Ints, l2_normalise

_DECOY_FACES = 4000
_MIN_DECOY_FACES = 200  # in a clean dataset, the seeds' own faces make up the number
_DECOY_SEEDS = 500  # against which each of those faces is scored
_DECOY_WEIGHT = 10  # of each of those faces, in targets, shared among its decoys
_DECOY_TRIALS = 4000  # the most doubtful decoys whose evidence is measured
_SCORE_STEP = 0.005  # the first model is fitted to a histogram

# A Gaussian prior on the weights decides what a small dataset cannot.
_FIRST_SLOPE = 30.0
_EVIDENCE_WEIGHTS = np.array([0.5, 0.5, -0.25, -0.25])  # as multiples of the first model's slope
_WEIGHT_DEVIATION = 12.0
# A better fit to the seed never counts against a face, nor a better fit to somebody else for it.
_SIGNS = [(0, None), (0, None), (None, 0), (None, 0)]


def fit_label_model(
    seeds: Sequence[SubjectSeed], measure: MeasureEvidence, genuine_score: float
) -> LabelModel:
    """Fit both models to a sample of subjects."""
    random = np.random.default_rng(0)
    targets = SeedTrials(seeds)
    faces, seed_indices, raw_scores, weight = _draw_decoys(targets, genuine_score, random)
    decoy_scores = debias_impostor_scores(raw_scores, len(seeds), genuine_score)

    steps, counts = np.unique(np.round(decoy_scores / _SCORE_STEP), return_counts=True)
    start = np.array([_FIRST_SLOPE, -_FIRST_SLOPE * genuine_score / 2, 4, -2])
    first = _fit(targets.scores[:, None], steps[:, None] * _SCORE_STEP, counts * weight, start)
    # The fit gives the odds of a right target. Dividing by those of all targets leaves the likelihood ratio.
    right_share, wrong_share = expit(first[-2:])
    offset = np.log(right_share / wrong_share)
    right = expit(targets.scores * first[0] + first[1] + offset).sum()
    offset -= np.log((right + 1) / (len(targets.scores) - right + 1))
    model = LabelModel(first[:2] + np.array([0, offset]), np.array([first[0], 0, 0, 0, first[1] + offset]))

    # High decoys are rare and matter most, so they are likelier to be drawn, and weigh less for it.
    doubtful = np.flatnonzero(model.is_doubtful(decoy_scores))
    if not len(doubtful):
        return model
    chances = np.exp(model.first_ratios(decoy_scores[doubtful]).clip(max=0) / 2)
    chances = np.minimum(chances * min(_DECOY_TRIALS, 2 * len(targets.scores)) / chances.sum(), 1)
    is_drawn = random.random(len(doubtful)) < chances
    drawn = doubtful[is_drawn]
    decoys = measure([targets.decoy(*pair) for pair in zip(faces[drawn], seed_indices[drawn], strict=True)])
    decoys[:, [CENTROID, SEED_NEIGHBOURS]] += (decoy_scores - raw_scores)[drawn, None]
    evidence = measure(targets.at(np.flatnonzero(model.is_doubtful(targets.scores))))

    weights = first[0] * _EVIDENCE_WEIGHTS
    typical = np.concatenate([evidence, decoys]).mean(axis=0)
    start = np.array([*weights, first[1] + first[0] * typical[CENTROID] - weights @ typical, *first[-2:]])
    second = _fit(evidence, decoys, weight / chances[is_drawn], start, keep_shares=True)
    return replace(model, by_evidence=np.array([*second[:4], second[4] + offset]))


def _draw_decoys(
    targets: SeedTrials, genuine_score: float, random: np.random.Generator
) -> tuple[Ints, Ints, Floats, float]:
    """Return each decoy's face, as an index of `targets`, its seed and its score; and a decoy's weight."""
    outsiders = int(np.count_nonzero(~targets.is_member))
    # Hard faces of the subjects are in no seed either, but few of them are in the lower half by score.
    lowest = np.argsort(targets.scores, kind="stable")[: max(outsiders // 2, _MIN_DECOY_FACES)]
    faces = random.permutation(lowest)[:_DECOY_FACES]
    centroids = l2_normalise(targets.sums)
    chosen = centroids[:_DECOY_SEEDS]
    are_different = centroids[targets.seed_index[faces]] @ chosen.T < genuine_score
    scores = targets.embeddings[faces] @ chosen.T
    if not are_different.any():  # with a single person, the only impostors are the others in their photos
        are_different = ~targets.is_member[faces, None] & (scores < genuine_score / 2)
    rows, seed_indices = np.nonzero(are_different)
    weight = _DECOY_WEIGHT * max(outsiders, len(faces)) / len(rows)
    return faces[rows], seed_indices, scores[rows, seed_indices], min(weight, 1.0)


def _fit(
    targets: Floats, decoys: Floats, decoy_weights: Floats, start: Floats, keep_shares: bool = False
) -> Floats:
    """Fit a logistic model of "the label is right" to the targets' (n, k) and the decoys' (m, k) features.

    The parameters are k weights, an intercept, and the logits of the share of targets among the right labels
    and among the wrong ones. `start` is also the mean of the weights' prior.
    """
    count = targets.shape[1]
    features = np.concatenate([targets, decoys])
    features = np.column_stack([features, np.ones(len(features))])
    is_target = np.arange(len(features)) < len(targets)
    weights = np.concatenate([np.ones(len(targets)), decoy_weights])
    precisions = np.array([*[_WEIGHT_DEVIATION**-2] * count, 0.01, 0.1, 0.1])

    def loss(parameters: Floats) -> tuple[float, Floats]:
        right, wrong = expit(parameters[-2:])
        is_right = expit(features @ parameters[:-2])
        p_target = wrong + (right - wrong) * is_right
        p_observed = np.where(is_target, p_target, 1 - p_target)
        slopes = np.where(is_target, weights, -weights) / p_observed  # of the log likelihood, by `p_target`
        gradient = [
            *features.T @ (slopes * (right - wrong) * is_right * (1 - is_right)),
            slopes @ is_right * right * (1 - right),
            slopes @ (1 - is_right) * wrong * (1 - wrong),
        ]
        shift = parameters - start
        return precisions @ shift**2 / 2 - weights @ np.log(p_observed), precisions * shift - gradient

    shares = [(share, share) for share in start[-2:]] if keep_shares else [(0, 15), (-15, 0)]
    bounds = [*_SIGNS[:count], (None, None), *shares]
    return minimize(loss, start, jac=True, bounds=bounds).x
