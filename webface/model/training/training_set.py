"""Split the aligned faces by person, into those to train on and those held out for validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from webface.errors import WebfaceError
from webface.util.arrays import Bools, Ints, Pixels

_MAX_HELD_OUT_PEOPLE = 200
_MAX_FACES_PER_HELD_OUT_PERSON = 20
_MAX_BLACK = 3  # JPEG noise can raise the black padding around a photo to this level
_MASK_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class TrainingSet:
    """An export's aligned faces, with their labels and the split."""

    pixels: Pixels  # (n, height, width, channels)
    labels: Ints  # (n,): class ids from 0 for the people trained on, and negative for the held-out people
    train_indices: Ints  # into `pixels` and `labels`
    held_out_indices: Ints

    @classmethod
    def split(cls, pixels: Pixels, people: Ints, val_people: Sequence[int] = ()) -> "TrainingSet":
        """Hold some people out, and give the others class ids. `people` (n,) has each face's person."""
        held_out = held_out_people(people, val_people)
        is_train = ~np.isin(people, [*held_out, *val_people])
        labels = -1 - people
        labels[is_train] = np.unique(people[is_train], return_inverse=True)[1]
        held_out_indices = np.concatenate(
            [np.flatnonzero(people == person)[:_MAX_FACES_PER_HELD_OUT_PERSON] for person in held_out]
        )
        return cls(pixels, labels, np.flatnonzero(is_train), held_out_indices)

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    def input_mask(self) -> Bools:
        """Return the pixels (height, width) that are not black padding in at least half the training faces.

        A network trained on tight crops has never seen a background, so the encoder blacks out the rest.
        """
        stride = 1 + len(self.train_indices) // _MASK_SAMPLE_SIZE
        sample = self.pixels[self.train_indices[::stride]]
        mask: Bools = (sample.max(axis=3) > _MAX_BLACK).mean(axis=0) >= 0.5
        return mask


def held_out_people(people: Ints, val_people: Sequence[int] = ()) -> Ints:
    """Return the people to validate on: the val split's, or else a tenth of all, and more of a small dataset.

    The choice does not depend on the seed, so all runs on one export can be compared.
    """
    face_counts = np.bincount(people)
    with_pairs = np.flatnonzero(face_counts > 1)
    is_val = np.isin(with_pairs, val_people)
    if is_val.sum() >= 2 and (~is_val).sum() >= 2:
        return with_pairs[is_val][:_MAX_HELD_OUT_PEOPLE]
    with_pairs = with_pairs[~is_val]  # a val split with no impostor pairs to speak of is no use
    if len(with_pairs) < 4:
        raise WebfaceError(
            "Training needs at least 4 people with two or more faces each: two to train on, and two to "
            f"hold out. The export has {len(with_pairs)}."
        )
    target = min(max(len(face_counts) // 10, 8), _MAX_HELD_OUT_PEOPLE)
    return with_pairs[: max(min(target, len(with_pairs) // 3), 2)]
