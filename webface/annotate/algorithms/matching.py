"""Match the faces in one photo to the people tagged in it, one to one, by linear assignment."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from webface.rules.reasons import Reason
from webface.util.arrays import Floats

IMPOSSIBLE = -1000.0  # the score of a forbidden pair: no choice among real scores makes up for it

_Pair = tuple[int, int]  # (face, tag)


class Match(NamedTuple):
    """The outcome for one face."""

    tag: int  # the face's label or, with a reason, merely the nearest tag
    reason: Reason | None
    confidence: float | None = None  # the probability that the face is that person


def match_by_similarity(scores: Floats) -> list[Match]:
    """Match by the paper's rule, given scores (faces, tags): each tag takes a face, however low the score."""
    faces, tags = linear_sum_assignment(scores, maximize=True)
    tag_of = dict(zip(faces.tolist(), tags.tolist(), strict=True))
    return [
        Match(tag_of[face], None) if face in tag_of else Match(int(row.argmax()), Reason.OUTMATCHED)
        for face, row in enumerate(scores)
    ]


def match_above_threshold(scores: Floats, margin: float) -> list[Match]:
    """Match only pairs whose scores (faces, tags) are above 0. A face or a tag may stay unmatched.

    Where another matching is as good, within the margin, the faces on which the two differ are unsure.
    """
    excess = scores.clip(min=0)
    best_pairs = _best_pairs(excess)
    matches = []
    for row in scores.tolist():
        best = max(row)
        reason = Reason.OUTMATCHED if best > 0 else Reason.NO_MATCH
        matches.append(Match(row.index(best), reason))
    for face, tag in best_pairs:
        matches[face] = Match(tag, None)
    if np.count_nonzero(excess) > len(best_pairs):  # or else there is no other matching
        for pair in best_pairs:
            if alternatives := _tied_alternatives(excess, best_pairs, pair, margin):
                for face, _ in (pair, *alternatives):
                    matches[face] = Match(matches[face].tag, Reason.UNSURE)
    return matches


def _best_pairs(excess: Floats) -> set[_Pair]:
    faces, tags = linear_sum_assignment(excess, maximize=True)
    return {pair for pair in zip(faces.tolist(), tags.tolist(), strict=True) if excess[pair] > 0}


def _tied_alternatives(excess: Floats, best_pairs: set[_Pair], pair: _Pair, margin: float) -> set[_Pair]:
    """Return the new pairs of the best matching without `pair`, if it is as good within the margin."""
    face, tag = pair
    if np.count_nonzero(excess[face]) == np.count_nonzero(excess[:, tag]) == 1:
        return set()
    without_pair = excess.copy()
    without_pair[pair] = 0
    runner_up = _best_pairs(without_pair)
    loss = sum(excess[index] for index in best_pairs) - sum(excess[index] for index in runner_up)
    return runner_up - best_pairs if loss < margin else set()
