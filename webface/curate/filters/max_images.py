"""Limit each subject's number of faces, and keep good and varied ones."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection, bindparam, func

from webface.curate.filters.filter import Drop, Filter
from webface.db import queries as q
from webface.db import schema as s
from webface.db.embeddings import as_embeddings, stored_embedding
from webface.rules.reasons import Reason
from webface.util.arrays import Bools, Floats

_CONFIDENCE_POWER = (
    20  # a wrong label is the most varied face of all, so a doubt of 3% halves a face's weight
)

_label = s.assignments.c
_FACES = (
    q.dataset_faces.add_columns(*s.faces.c["id", "yaw"], stored_embedding)
    .add_columns(_label.confidence, s.face_measures.c.quality)
    .join(s.embeddings, s.embeddings.c.face_id == s.faces.c.id)
    .outerjoin(s.face_measures, s.face_measures.c.face_id == s.faces.c.id)
    .where(_label.subject_id == bindparam("subject"), q.has_embedding)
    .order_by(s.photos.c.sha256)
)


class MaxImagesFilter(Filter):
    def drop_faces(self, db: Connection) -> Iterator[Drop]:
        if not (limit := self.settings.max_images):
            return
        cohort = q.load_cohort(db)
        large = q.dataset_faces.add_columns(_label.subject_id).group_by(_label.subject_id)
        for subject_id in db.scalars(large.having(func.count() > limit)).all():
            faces = db.execute(_FACES, {"subject": subject_id}).all()
            weights = [(face.quality or 0) * (face.confidence or 1) ** _CONFIDENCE_POWER for face in faces]
            embeddings = as_embeddings(faces, cohort.whitening if cohort else None)
            for face, is_chosen in zip(
                faces, choose_varied(embeddings, np.array(weights), limit), strict=True
            ):
                if not is_chosen:
                    yield Drop(face.id, Reason.TOO_MANY, f"{limit} of {len(faces)} images are kept")


def choose_varied(embeddings: Floats, weights: Floats, count: int) -> Bools:
    """Choose faces (n,) by weighted farthest-point sampling. A larger count only adds to the choice."""
    is_chosen = np.zeros(len(weights), bool)
    distances = np.full(len(weights), 2.0)  # to the nearest chosen face
    for _ in range(min(count, len(weights))):
        best = int(np.where(is_chosen, -1, weights * distances).argmax())
        is_chosen[best] = True
        distances = np.minimum(distances, 1 - embeddings @ embeddings[best])
    return is_chosen
