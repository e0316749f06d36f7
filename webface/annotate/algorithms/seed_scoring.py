"""Score faces against a person's seed, which joins the seeds of all the subjects merged into that person."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from webface.annotate.algorithms.gallery import seed_scores
from webface.util.arrays import Floats
from webface.util.batching import batched

_BATCH = 64  # comparisons, which fit in the processor's cache

Scores = dict[tuple[int, int], float]  # by (face id, person id)


class EmbeddedFace(NamedTuple):
    id: int
    area: float
    embedding: Floats  # (d,), whitened if the method is calibrated


@dataclass
class MergedSeed:
    """The seeds of all the subjects who are one person."""

    id: int  # of the person: the subject into whom the others were merged
    subject_ids: list[int]
    load_faces: Callable[[], Floats]  # returns the members' embeddings (m, d)
    reason: str | None = None  # why there is no seed
    sums: dict[int, Floats] = field(default_factory=dict)  # of each subject's members (d,), by subject id
    # The (subject id, face id) pairs that are in those sums, so that a face can be left out of its own.
    members: set[tuple[int, int]] = field(default_factory=set)


def score_pairs(pairs: Iterable[tuple[EmbeddedFace, MergedSeed]]) -> Scores:
    """Return each face's cosine with the person's nearest centroid. It is NaN if they have no seed."""
    scores: Scores = defaultdict(lambda: np.nan)
    comparisons = ((face, seed, subject_id) for face, seed in pairs for subject_id in seed.sums)
    for batch in batched(comparisons, _BATCH):
        cosines = seed_scores(
            np.array([face.embedding for face, _, _ in batch]),
            np.array([seed.sums[subject_id] for _, seed, subject_id in batch]),
            np.array([(subject_id, face.id) in seed.members for face, seed, subject_id in batch]),
        )
        for (face, seed, _), cosine in zip(batch, cosines.tolist(), strict=True):
            scores[face.id, seed.id] = max(cosine, scores.get((face.id, seed.id), -np.inf))
    return scores
