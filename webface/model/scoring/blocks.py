"""Score all pairs of faces a block of rows at a time: the whole matrix of 50,000 faces would take 10 GB.

The functions take a scorer's two factors (n, d), and `people` (n,) in ascending order, which puts the genuine
pairs near the diagonal. Each unordered pair counts once.
"""

from collections.abc import Iterator

import numpy as np

from webface.util.arrays import Floats, Ints

_BLOCK_ROWS = 512


def count_pairs(people: Ints) -> tuple[int, int]:
    """Return the numbers of genuine pairs and of impostor pairs."""
    face_counts = np.unique(people, return_counts=True)[1]
    genuine = int((face_counts * (face_counts - 1)).sum() // 2)
    return genuine, len(people) * (len(people) - 1) // 2 - genuine


def genuine_blocks(left: Floats, right: Floats, people: Ints) -> Iterator[Floats]:
    """Yield the genuine scores, in flat arrays."""
    for rows, columns in _near_diagonal(people):
        yield (left[rows] @ right[columns].T)[np.triu(people[rows, None] == people[columns], 1)]


def impostor_blocks(left: Floats, right: Floats, people: Ints) -> Iterator[Floats]:
    """Yield the impostor scores, in matrices that have -inf for every other pair."""
    for rows, columns in _near_diagonal(people):
        scores = left[rows] @ right[rows.start :].T
        scores[:, : columns.stop - rows.start][people[rows, None] >= people[columns]] = -np.inf
        yield scores


def top_impostor_scores(left: Floats, right: Floats, people: Ints, count: int) -> Floats:
    """Return the `count` highest impostor scores, in descending order."""
    top = np.empty(0, np.float32)
    cutoff = np.float32(-np.inf)
    for scores in impostor_blocks(left, right, people):
        top = np.concatenate([top, scores[scores > cutoff]])
        if len(top) > 2 * count:
            top = np.partition(top, -count)[-count:].copy()
            cutoff = top[0]
    return np.sort(top)[::-1][:count]


def _near_diagonal(people: Ints) -> Iterator[tuple[slice, slice]]:
    """Yield each block's rows, and the columns from its first row to its last person's last face."""
    for start in range(0, len(people), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        yield rows, slice(start, np.searchsorted(people, people[rows][-1], "right"))
