"""Drop the faces whose confidence, quality or yaw is beyond the limit that the user has set."""

from collections.abc import Iterator

from sqlalchemy import Connection

from webface.curate.filters.filter import Drop, Filter
from webface.db import queries as q
from webface.db import schema as s
from webface.db.sql import raw_rows
from webface.rules.reasons import Reason
from webface.vision.quality import yaw_degrees

_FACES = q.dataset_faces.add_columns(
    s.faces.c.id, s.assignments.c.confidence, s.face_measures.c.quality, s.faces.c.yaw
).outerjoin(s.face_measures, s.face_measures.c.face_id == s.faces.c.id)


class SelectionFilter(Filter):
    def drop_faces(self, db: Connection) -> Iterator[Drop]:
        """A quality or a yaw that is unknown counts as the worst."""
        limits = self.settings
        if not (limits.min_confidence or limits.min_quality or limits.max_yaw < 90):
            return
        for face_id, confidence, quality, yaw in raw_rows(db, _FACES):
            if confidence is not None and confidence < limits.min_confidence:
                yield Drop(face_id, Reason.LOW_CONFIDENCE)
            elif (quality or 0) < limits.min_quality:
                yield Drop(face_id, Reason.LOW_QUALITY)
            elif (90 if yaw is None else yaw_degrees(yaw)) > limits.max_yaw:
                yield Drop(face_id, Reason.HIGH_YAW)
