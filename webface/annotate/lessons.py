"""What reviewers' decisions on faces teach a subject's seed."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, select

from webface.arrays import Floats
from webface.db import schema as s
from webface.db.catalog import AnyRow, one_of, plain_rows
from webface.db.decisions import Ruling, on_faces

_ANCHORS = 100  # faces


@dataclass(frozen=True)
class Lessons:
    by_face: dict[int, AnyRow]
    by_subject: dict[tuple[int, str], list[int]]  # the faces under each ruling

    @classmethod
    def load(cls, db: Connection) -> "Lessons":
        by_face, by_subject = on_faces(db), defaultdict(list)
        tags = select(s.links.c.photo_id, s.tags.c.subject_id).select_from(s.tagged_links)
        tagged = set(
            plain_rows(db, tags.where(one_of(s.links.c.photo_id, {x.photo_id for x in by_face.values()})))
        )
        for face_id, decision in by_face.items():
            if (decision.photo_id, decision.subject_id) in tagged:  # only a tag gives a face a name
                by_subject[decision.subject_id, decision.kind].append(face_id)
        return cls(by_face, dict(by_subject))

    def deny(self, subject_id: int, face_id: int) -> bool:
        """Whether the face was rejected, or given to somebody else."""
        said = self.by_face.get(face_id)
        return said is not None and (said.kind == Ruling.REJECT or said.subject_id != subject_id)

    def anchors(self, db: Connection, subject_id: int, ruling: Ruling) -> Floats | None:
        """The templates (k, d) of the subject's faces that were accepted, or chosen as their seed."""
        if not (faces := self.by_subject.get((subject_id, ruling))):
            return None
        vectors = select(s.templates.c.vector).where(s.templates.c.face_id.in_(faces[-_ANCHORS:]))
        found = db.scalars(vectors.where(s.has_template)).all()
        return np.stack(found) if found else None
