"""A subject's gallery as arrays, the seed that is chosen from it, and a face's score against a seed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from webface.rules.reasons import Reason
from webface.util.arrays import Bools, Floats, Ints
from webface.vision.score_normalisation import Whitening


@dataclass(frozen=True)
class Gallery:
    """The n faces in the photos that are tagged with a subject."""

    embeddings: Floats  # (n, d), of unit length
    photo: Ints  # (n,) the photo of each face, numbered from 0 in ascending order
    in_main: Bools  # (n,) whether that is the subject's main photo
    is_profile: Bools  # (n,)

    def whitened(self, whitening: Whitening) -> "Gallery":
        return replace(self, embeddings=whitening.apply(self.embeddings, self.is_profile))

    def only(self, is_kept: Bools) -> "Gallery":
        photo = number_runs(self.photo[is_kept])
        return Gallery(self.embeddings[is_kept], photo, self.in_main[is_kept], self.is_profile[is_kept])

    @cached_property
    def faces_in_photo(self) -> Ints:
        """For each face (n,), the number of faces in its photo."""
        return np.bincount(self.photo)[self.photo]

    def best_in_each_photo(self, scores: Floats, threshold: float) -> Ints:
        """Return the index of each photo's highest-scoring face, if its score reaches the threshold."""
        best = np.lexsort((-scores, self.photo))[self._photo_starts]
        return best[scores[best] >= threshold]

    @cached_property
    def _photo_starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.photo, prepend=-1))


@dataclass(frozen=True)
class Seed:
    """The faces of a gallery that are taken to be the subject's."""

    members: Ints  # as indices into the gallery
    support: float = 0.0  # the weight of the evidence that these faces are the subject's
    runner_up: float = 0.0  # the support of the best cluster of somebody else, as a share of `support`

    @property
    def is_anchored(self) -> bool:
        """Whether a reviewer chose it."""
        return self.support == np.inf


@dataclass(frozen=True)
class NoSeed:
    """Why no seed could be chosen from a gallery."""

    reason: Reason
    detail: str


def number_runs(values: Ints) -> Ints:
    """Number the runs of equal values (n,) from 0."""
    return np.cumsum(np.diff(values, prepend=values[:1]) != 0)


def seed_scores(embeddings: Floats, seed_sum: Floats, weights: Bools | float) -> Floats:
    """Return the cosine (n,) of each face (n, d) with a seed, given the sum of the seed's embeddings.

    `seed_sum` is (d,), or (n, d) for a different seed per face. `weights` (n,) says which faces are in that
    sum. The score is leave-one-out: a member is compared with the other members, unless there are none.
    """
    faces = embeddings.astype(np.float64)
    total = seed_sum.astype(np.float64)
    # The other members sum to total − weight·face. Its products follow from these three, without forming it.
    face_dot_total = np.vecdot(faces, total)
    face_squared = np.vecdot(faces, faces)
    total_squared = np.vecdot(total, total)
    others_squared = total_squared - 2 * weights * face_dot_total + weights**2 * face_squared
    is_alone = others_squared < 0.0001
    products = np.where(is_alone, face_dot_total, face_dot_total - weights * face_squared)
    cosines: Floats = products / np.sqrt(np.where(is_alone, np.maximum(total_squared, 1e-24), others_squared))
    return cosines
