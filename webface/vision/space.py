"""Templates, made easier to compare by what a dataset shows of its own faces.

All profiles share a part of their template, as all faces do, and one person's shots differ more in some
directions than in others. Neither says who somebody is.
"""

from dataclasses import dataclass

import numpy as np

from webface.arrays import Bools, Floats, Ints, unit

_LEAST_PROFILES = 30  # to have a mean of their own


@dataclass(frozen=True)
class Space:
    means: Floats  # (2, d): of frontal faces, and of profiles
    whitening: Floats  # (d, d)

    @classmethod
    def fit(cls, templates: Floats, profile: Bools, person: Ints) -> "Space":
        """`person` (n,) numbers the faces from 0 by who they are, and is -1 where that is unknown."""
        groups = (
            [~profile, profile]
            if min(profile.sum(), (~profile).sum()) >= _LEAST_PROFILES
            else [slice(None)] * 2
        )
        means = np.stack([templates[group].mean(axis=0) for group in groups])
        known = person >= 0
        centred, person = unit(templates - means[profile.astype(int)])[known], person[known]
        totals = np.zeros((person.max() + 1, templates.shape[1]))
        np.add.at(totals, person, centred)
        rest = centred - (totals / np.bincount(person).clip(min=1)[:, None])[person]
        spreads, directions = np.linalg.eigh(rest.T @ rest / len(rest))
        # Halfway to no whitening, which keeps a small dataset's chance directions from being blown up.
        scales = (spreads.clip(min=0) + spreads.mean() + 1e-9) ** -0.5
        return cls(means, (directions * scales @ directions.T).astype(np.float32))

    def place(self, templates: Floats, profile: Bools) -> Floats:
        """(n, d), of unit length."""
        return unit(unit(templates - self.means[profile.astype(int)]) @ self.whitening)
