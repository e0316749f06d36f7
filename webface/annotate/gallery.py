"""One subject's faces, as arrays: what the seeding methods work on."""

from dataclasses import dataclass

import numpy as np

from webface.arrays import Bools, Floats, Ints, unit
from webface.reasons import Reason


@dataclass(frozen=True)
class Gallery:
    """The n faces in the photos that are tagged with a subject."""

    templates: Floats  # (n, d), of unit length
    photo: Ints  # (n,) the photo of each face, numbered from 0 in ascending order
    in_main: Bools  # (n,) whether that is the subject's main photo
    is_profile: Bools  # (n,)

    @property
    def faces_in_photo(self) -> Ints:
        """(n,) how many faces the photo of each face shows."""
        return np.bincount(self.photo)[self.photo]

    def best_in_each_photo(self, scores: Floats, threshold: float) -> Ints:
        """The index of each photo's highest-scoring face, where it reaches the threshold."""
        order = np.lexsort((-scores, self.photo))
        best = order[np.unique(self.photo[order], return_index=True)[1]]
        return best[scores[best] >= threshold]


@dataclass(frozen=True)
class Seed:
    members: Ints  # indices into the gallery
    claim: float = 0.0  # the weight of the evidence that these faces are the subject's
    other_looks: tuple[Ints, ...] = ()  # further groups of faces that are the same person's
    rivalry: float = 0.0  # the next face's claim, as a share of this one's


@dataclass(frozen=True)
class NoSeed:
    reason: Reason
    detail: str


def seed_scores(templates: Floats, total: Floats, is_member: Bools | Floats) -> Floats:
    """The cosine (n,) of each face with a seed whose templates sum to `total`.

    A member is scored against the other members, so that no face vouches for itself. `is_member` may be
    its weight in the sum.
    """
    others = total - templates * is_member[:, None]
    is_alone = np.linalg.norm(others, axis=1) < 0.01
    return np.where(is_alone, templates @ unit(total), (templates * unit(others)).sum(axis=1))
