"""Verification over all pairs of a set of faces, and closed-set and open-set identification among them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from webface.model.protocols.benchmark import FOLDS, AllPairs
from webface.model.scoring.blocks import count_pairs, genuine_blocks, impostor_blocks, top_impostor_scores
from webface.model.scoring.groups import GroupRates, OperatingPoint, operating_far
from webface.model.scoring.rates import tar_at_far
from webface.model.scoring.schemes import Scorer
from webface.util.arrays import Floats, Ints

_FARS = (1, 0.1, 0.01, 0.001, 0.0001, 0.00001, 0.000001)  # in percent
DIR_FARS = (1, 10)  # likewise
_MIN_KEPT_IMPOSTORS = 100_000  # a small set gets its whole ROC curve, and a large one that up to 1%
_ROC_POINTS = 200
_PROBES_PER_BLOCK = 512


@dataclass(frozen=True)
class AllPairsResult:
    """One scheme on all pairs. The rates are in percent, except for the curve's."""

    genuine_pairs: int
    impostor_pairs: int
    tars: dict[float, float]  # by false-accept rate, down to the lowest that has one false accept
    curve: tuple[Floats, Floats]
    operating_point: OperatingPoint
    # The true-accept rate at the operating point, as each tenth of the people gives it. Their mean is the
    # overall rate, and their spread gives its standard error.
    fold_tars: Floats
    rank_1: float
    dirs: dict[float, float | None]  # the detection and identification rate, by false-accept rate

    def roc(self) -> tuple[Floats, Floats]:
        """Return the false-accept and the true-accept rates, as fractions."""
        return self.curve


def score_all_pairs(embeddings: Floats, protocol: AllPairs, scorer: Scorer) -> AllPairsResult:
    """Return one scheme's result, from the embeddings (images, d)."""
    left, right = (factor.astype(np.float32, copy=False) for factor in scorer(embeddings))
    people = protocol.people
    genuine_pairs, impostor_pairs = count_pairs(people)
    top_impostors = top_impostor_scores(
        left, right, people, max(impostor_pairs // 100 + 1, _MIN_KEPT_IMPOSTORS)
    )

    # The curve has a point at each rate that is reported. A point is named by its number of false accepts.
    far, operating_rank = operating_far(impostor_pairs)
    reported = {far: int(count + 0.5) for far in _FARS if (count := far / 100 * impostor_pairs) >= 1}
    reported = dict(sorted((reported | {far: operating_rank}).items(), reverse=True))
    ranks = np.union1d(np.geomspace(1, len(top_impostors), _ROC_POINTS).astype(int), list(reported.values()))
    thresholds = top_impostors[ranks - 1]
    operating_index = np.searchsorted(ranks, operating_rank)

    with_pairs = np.flatnonzero(np.bincount(people) > 1)
    folds = [np.isin(people, with_pairs[fold::FOLDS]) for fold in range(min(FOLDS, len(with_pairs)))]
    accepted = np.array(
        [_count_accepted(genuine_blocks(left[f], right[f], people[f]), thresholds) for f in folds]
    )
    tars = accepted.sum(axis=0) / genuine_pairs
    # The folds differ in size, so each is weighted by its pairs, as for any ratio's standard error.
    sizes = np.array([count_pairs(people[fold])[0] for fold in folds])
    fold_tars = (
        tars[operating_index] + (accepted[:, operating_index] - tars[operating_index] * sizes) / sizes.mean()
    )

    threshold = float(thresholds[operating_index])
    return AllPairsResult(
        genuine_pairs,
        impostor_pairs,
        {far: 100 * float(tars[np.searchsorted(ranks, rank)]) for far, rank in reported.items()},
        (ranks / impostor_pairs, tars),
        OperatingPoint(far, threshold, _group_rates(left, right, protocol, threshold)),
        100 * fold_tars,
        *_identify(left, right, people),
    )


def _count_accepted(blocks: Iterable[Floats], thresholds: Floats) -> Ints:
    """Return how many of the scores reach each threshold."""
    counts = np.zeros(len(thresholds), np.int64)
    for scores in blocks:
        counts += len(scores) - np.searchsorted(np.sort(scores), thresholds)
    return counts


def _group_rates(left: Floats, right: Floats, protocol: AllPairs, threshold: float) -> dict[str, GroupRates]:
    """Return each group's rates over the pairs within it."""
    rates = {}
    for group in sorted({*map(str, () if protocol.groups is None else protocol.groups)} - {""}):
        is_member = protocol.groups == group
        members = left[is_member], right[is_member], protocol.people[is_member]
        true_accepts, false_accepts = (
            sum(int((scores >= threshold).sum()) for scores in blocks(*members))
            for blocks in (genuine_blocks, impostor_blocks)
        )
        rates[group] = GroupRates.count(*count_pairs(members[2]), true_accepts, false_accepts)
    return rates


def _identify(left: Floats, right: Floats, people: Ints) -> tuple[float, dict[float, float | None]]:
    """Return the rank-1 rate and the DIRs. Each person's first face is enrolled, and the others are probes.

    Each probe is searched for twice: in the whole gallery, and as a stranger, without its own person.
    """
    gallery = np.unique(people, return_index=True)[1]
    probes = np.delete(np.arange(len(people)), gallery)
    enrolled = right[gallery]
    own_scores, other_scores = [], []
    for start in range(0, len(probes), _PROBES_PER_BLOCK):
        block = probes[start : start + _PROBES_PER_BLOCK]
        scores = left[block] @ enrolled.T
        own = np.arange(len(block)), people[block]
        own_scores.append(scores[own])
        scores[own] = -np.inf
        other_scores.append(scores.max(axis=1))
    mated, strangers = np.concatenate(own_scores), np.concatenate(other_scores)
    is_first = mated > strangers
    hits, ranked = np.where(is_first, mated, -np.inf), np.sort(strangers)[::-1]
    rates = {far: tar_at_far(hits, ranked, len(ranked), far / 100) for far in DIR_FARS}
    return 100 * float(is_first.mean()), {far: rate and 100 * rate for far, rate in rates.items()}
