"""A person as `assign` sees them: the seeds of all the subjects that were merged into one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
from sqlalchemy import Connection, select

from webface.annotate.gallery import seed_scores
from webface.arrays import Floats
from webface.db import schema as s
from webface.db.catalog import AnyRow, merged_into

Face = AnyRow


@dataclass
class Identity:
    id: int  # of the subject whose name they go by
    reason: str | None = None  # why there is no seed
    looks: dict[tuple[int, int], Floats] = field(default_factory=dict)  # each the sum of its templates
    wide: Floats = field(default_factory=lambda: np.zeros(1, np.float32))
    # Of the seeds' faces, by id: a face is scored against the others, so that it does not vouch for itself.
    look_of: dict[int, tuple[int, int]] = field(default_factory=dict)
    weight_of: dict[int, float] = field(default_factory=lambda: defaultdict(float))

    def scores(self, faces: Sequence[Face]) -> Floats:
        """(n,) each face's cosine with the nearest look. NaN if there is no seed."""
        templates, theirs = (
            np.array([face.vector for face in faces]),
            [self.look_of.get(face.id) for face in faces],
        )
        by_look = [
            seed_scores(templates, total, np.array([one == look for one in theirs]))
            for look, total in self.looks.items()
        ]
        return reduce(np.maximum, by_look) if by_look else np.full(len(faces), np.nan)

    def wide_scores(self, faces: Sequence[Face], placed: Floats) -> Floats:
        return seed_scores(placed, self.wide, np.array([self.weight_of.get(face.id, 0) for face in faces]))


def load_identities(db: Connection, subject_ids: set[int], photo_ids: list[int]) -> dict[int, Identity]:
    """By the id of each of these subjects. Of their seeds' faces, only those in the photos are noted."""
    into = merged_into(db)
    people = {into.get(subject, subject): Identity(into.get(subject, subject)) for subject in subject_ids}
    members = {*people, *(subject for subject, leader in into.items() if leader in people)}

    unlike = set(db.scalars(select(s.merges.c.subject_id).where(s.merges.c.likeness.is_(None))))

    def look(subject: int, number: int) -> tuple[int, int]:
        """The usual looks of merged subjects are one, unless it took a reviewer to merge them."""
        return (subject, number) if number or subject in unlike else (0, 0)

    seeds = select(s.seeds).join(s.subjects).where(s.subjects.c.id.in_(members)).order_by(s.subjects.c.key)
    for seed in db.execute(seeds):
        person = people[into.get(seed.subject_id, seed.subject_id)]
        person.reason = None if person.looks else seed.reason
        if not seed.reason:
            for number, total in enumerate(seed.total.reshape(seed.looks, -1)):
                key = look(seed.subject_id, number)
                person.looks[key] = person.looks.get(key, 0) + total
            person.wide = person.wide + (0 if seed.wide is None else seed.wide)
    for row in db.execute(select(s.seed_faces).join(s.faces).where(s.faces.c.photo_id.in_(photo_ids))):
        if row.subject_id in members:
            person = people[into.get(row.subject_id, row.subject_id)]
            person.weight_of[row.face_id] += row.weight
            if row.look is not None:
                person.look_of[row.face_id] = look(row.subject_id, row.look)
    return {subject: people[into.get(subject, subject)] for subject in subject_ids}
