"""Choose the seeds' members again by the label model, which adds hard faces and removes look-alikes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from webface.annotate.algorithms.evidence import CENTROID, OTHER_NEIGHBOURS, Trial
from webface.annotate.algorithms.gallery import Gallery, seed_scores
from webface.annotate.algorithms.label_model import LabelModel, MeasureEvidence
from webface.util.arrays import Ints

_MIN_LOG_RATIO = 0.5  # for a face that is alone in its photo
_MAX_ROUNDS = 4


class SubjectSeed(NamedTuple):
    subject_id: int
    gallery: Gallery
    members: Ints


class SeedTrials:
    """Every face of several galleries, in one row, each with its score against its gallery's seed."""

    def __init__(self, seeds: Sequence[SubjectSeed]) -> None:
        self._seeds = seeds
        self._seed_faces = [seed.gallery.embeddings[seed.members] for seed in seeds]
        sizes = [len(seed.gallery.photo) for seed in seeds]
        self.starts = np.cumsum([0, *sizes[:-1]])
        self.seed_index = np.repeat(np.arange(len(seeds)), sizes)
        self.embeddings = np.concatenate([seed.gallery.embeddings for seed in seeds])
        self.sums = np.stack([faces.sum(axis=0) for faces in self._seed_faces])
        self.is_member = np.zeros(sum(sizes), bool)
        self.scores = np.empty(sum(sizes))
        for seed, total, start, size in zip(seeds, self.sums, self.starts, sizes, strict=True):
            own = slice(start, start + size)
            self.is_member[start + seed.members] = True
            self.scores[own] = seed_scores(seed.gallery.embeddings, total, self.is_member[own])

    def at(self, faces: Ints) -> list[Trial]:
        """Return the trials of these faces against their own galleries' seeds."""
        return [self._trial(face, self.seed_index[face], self.scores[face]) for face in faces]

    def decoy(self, face: int, seed_index: int) -> Trial:
        """Return the trial of a face against another gallery's seed."""
        total = self.sums[seed_index]
        return self._trial(face, seed_index, self.embeddings[face] @ total / np.linalg.norm(total))

    def _trial(self, face: int, seed_index: int, score: float) -> Trial:
        subject_ids = {self._seeds[index].subject_id for index in (seed_index, self.seed_index[face])}
        return Trial(self.embeddings[face], score, self._seed_faces[seed_index], subject_ids)


def refine_seeds(
    seeds: Sequence[SubjectSeed], model: LabelModel, measure: MeasureEvidence
) -> list[SubjectSeed]:
    """Return the seeds with their new members. Many are refined at once, since they share the search."""
    if not seeds:
        return []
    cores = _without_lookalikes(seeds, model, measure)
    trials = SeedTrials(cores)
    ratios, _ = model.log_ratios(trials.scores, trials.at, measure)
    return [
        _with_members(
            seed, seed.gallery.best_in_each_photo(own - np.log(seed.gallery.faces_in_photo), _MIN_LOG_RATIO)
        )
        for seed, own in zip(cores, np.split(ratios, trials.starts[1:]), strict=True)
    ]


def _without_lookalikes(
    seeds: Sequence[SubjectSeed], model: LabelModel, measure: MeasureEvidence
) -> list[SubjectSeed]:
    """Remove the doubtful members that are nearer to faces elsewhere than to their own centroid.

    The faces of a look-alike who recurs in a gallery would vouch for each other. Removing some moves the
    centroid away from the rest, so this is repeated, for all the members of the seeds that lost one.
    """
    cores = list(seeds)
    changed = list(range(len(cores)))
    for round_ in range(_MAX_ROUNDS):
        trials = SeedTrials([cores[index] for index in changed])
        doubtful = np.flatnonzero(trials.is_member & (model.is_doubtful(trials.scores) | (round_ > 0)))
        evidence = measure(trials.at(doubtful))
        removed = doubtful[evidence[:, OTHER_NEIGHBOURS] > evidence[:, CENTROID]]
        trials.is_member[removed] = False
        for index, is_member in zip(changed, np.split(trials.is_member, trials.starts[1:]), strict=True):
            cores[index] = _with_members(cores[index], np.flatnonzero(is_member))
        if not (changed := [changed[index] for index in np.unique(trials.seed_index[removed])]):
            break
    return cores


def _with_members(seed: SubjectSeed, members: Ints) -> SubjectSeed:
    """Replace the seed's members, unless that would leave too few to score each against the others."""
    return seed._replace(members=members) if len(members) >= 2 else seed
