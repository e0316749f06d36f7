"""Store each face's quality. The curate stage does this before it applies the filters."""

import math
from statistics import median

import numpy as np
from sqlalchemy import Connection, select, update

from webface.db import queries as q
from webface.db import schema as s
from webface.db.pending_work import record_inputs, recorded_inputs
from webface.db.sql import raw_rows
from webface.util.batching import batched
from webface.vision.quality import quality

_RECORD = "quality"  # the row in `stages` that has the median norm
_SAMPLE = 5000  # photos
_NORM_STEP = 1.05  # the median is rounded to a power of this, so that new photos seldom change old qualities
_BATCH = 50_000  # faces

_measure = s.face_measures.c


def update_qualities(db: Connection) -> None:
    """Compute the missing qualities, or all of them if the median norm of the embeddings has changed."""
    photos = select(s.photos.c.id).where(q.is_listed).order_by(s.photos.c.sha256).limit(_SAMPLE)
    sample = select(_measure.norm).join(s.faces).where(s.faces.c.photo_id.in_(photos), _measure.norm > 0)
    steps = round(math.log(median(db.scalars(sample).all() or [1]), _NORM_STEP))
    if recorded_inputs(db, _RECORD) != {"steps": steps}:
        db.execute(update(s.face_measures).values(quality=None))
        record_inputs(db, _RECORD, {"steps": steps})

    missing = (
        select(s.faces.c.id, _measure.norm, q.detector_score, s.faces.c.yaw, _measure.sharpness)
        .join_from(s.face_measures, s.faces)
        .where(_measure.quality.is_(None), _measure.norm.is_not(None))
    )
    for rows in batched(list(raw_rows(db, missing)), _BATCH):
        face_ids, norms, *others = np.array(rows, float).T
        qualities = quality(norms / _NORM_STEP**steps, *others)
        values = list(zip(qualities.tolist(), face_ids.astype(int).tolist(), strict=True))
        db.exec_driver_sql("UPDATE face_measures SET quality = ? WHERE face_id = ?", values)
