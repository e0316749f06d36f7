"""The evidence on whether a doubtful face is a subject's: how well it fits them, and anybody else.

Other people can only take a label away. No face gets a name from this search. All embeddings are whitened.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from webface.util.arrays import Floats, l2_normalise

# The columns of `measure_evidence`, each a cosine similarity.
CENTROID = 0  # with the seed's centroid
SEED_NEIGHBOURS = 1  # with the nearest faces in the seed, which matter if the person has several looks
OTHER_CENTROID = 2  # with the nearest other subject's centroid
OTHER_NEIGHBOURS = 3  # with the nearest faces in other subjects' galleries, where an outsider may recur

_NEIGHBOURS = 3
_SHORTLIST = 16  # of the nearest rows of the reference, some of which may be the subject's own
_SAME_PICTURE = 0.9  # a face this similar is the face itself or a copy of it, and so no evidence
_SUBJECTS_OWN = 0.8  # a face elsewhere is the subject's if it reaches this share of the genuine score
_BLOCK = 256  # trials that are searched at a time


class Trial(NamedTuple):
    """The comparison of one face with one person's seed."""

    embedding: Floats  # (d,)
    score: float  # with the seed's centroid, leaving the face out
    seed_faces: Floats  # (m, d)
    subject_ids: Collection[int]  # whose centroids and galleries are not "anybody else"


@dataclass(frozen=True)
class ReferenceRows:
    """Embeddings that belong to subjects: their centroids, or the faces in their galleries."""

    embeddings: Floats  # (r, d)
    rows_of: Mapping[int, list[int]]  # by subject id; a face can be in several galleries

    def nearest_others(self, trials: Sequence[Trial], count: int, own_score: float) -> Floats:
        """Return the mean cosine (n,) of each trial's face with its nearest rows that are somebody else's.

        A row is the person's own if it is filed under them, or scores `own_score` against their seed.
        """
        if not len(self.embeddings):
            return np.zeros(len(trials))
        scores = np.stack([trial.embedding for trial in trials]) @ self.embeddings.T
        for trial, row in zip(trials, scores, strict=True):
            for subject_id in trial.subject_ids:
                row[self.rows_of.get(subject_id, [])] = 0
        size = min(_SHORTLIST, len(self.embeddings))
        shortlists = np.argpartition(scores, -size)[:, -size:]
        nearest = np.take_along_axis(scores, shortlists, axis=1)
        centroids = l2_normalise(np.stack([trial.seed_faces.sum(axis=0) for trial in trials]))
        is_own = np.vecdot(self.embeddings[shortlists], centroids[:, None]) >= own_score
        nearest[is_own | (nearest >= _SAME_PICTURE)] = 0
        means: Floats = np.sort(nearest.clip(min=0))[:, -count:].mean(axis=1)
        return means


class Reference(NamedTuple):
    """The rest of the dataset, as it was at calibration."""

    centroids: ReferenceRows  # of every subject
    faces: ReferenceRows  # of a sample of the subjects; in a small dataset, of all


def measure_evidence(reference: Reference, genuine_score: float, trials: Sequence[Trial]) -> Floats:
    """Return the four kinds of evidence (n, 4) for each trial."""
    evidence = np.empty((len(trials), 4))
    evidence[:, CENTROID] = [trial.score for trial in trials]
    evidence[:, SEED_NEIGHBOURS] = [*map(_nearest_in_seed, trials)]
    for start in range(0, len(trials), _BLOCK):
        block = slice(start, start + _BLOCK)
        evidence[block, OTHER_CENTROID] = reference.centroids.nearest_others(trials[block], 1, genuine_score)
        evidence[block, OTHER_NEIGHBOURS] = reference.faces.nearest_others(
            trials[block], _NEIGHBOURS, _SUBJECTS_OWN * genuine_score
        )
    return evidence


def _nearest_in_seed(trial: Trial) -> float:
    scores = np.sort(trial.seed_faces @ trial.embedding)
    nearest = scores[scores < _SAME_PICTURE][-_NEIGHBOURS:]
    return float(nearest.mean()) if len(nearest) else trial.score
