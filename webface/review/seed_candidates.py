"""The clusters of faces among which a reviewer chooses a subject's seed."""

from collections import Counter

import numpy as np
from sqlalchemy import Connection, select

from webface.annotate.algorithms.clustering import Thresholds, find_clusters
from webface.annotate.algorithms.gallery import Gallery
from webface.annotate.calibrate import load_calibration
from webface.annotate.galleries import load_subject_gallery
from webface.db import schema as s
from webface.review.face_status import load_built_faces
from webface.review.serialisation import Json, face_json
from webface.review.visibility import find_subject
from webface.util.arrays import Ints

_MAX_CANDIDATES = 4
_FACES_PER_CANDIDATE = 8


def seed_candidates(db: Connection, subject_id: int) -> list[Json]:
    """Describe the first few clusters in a subject's photos. Each lists its faces nearest centroid first."""
    calibration = load_calibration(db)
    loaded = load_subject_gallery(db, subject_id, calibration.cohort.whitening if calibration else None)
    gallery = loaded.gallery
    seed_face_ids = set(
        db.scalars(select(s.seed_faces.c.face_id).where(s.seed_faces.c.subject_id == subject_id))
    )
    candidates = []
    for members in _clusters(gallery, calibration.thresholds if calibration else None)[:_MAX_CANDIDATES]:
        embeddings = gallery.embeddings[members]
        nearest_first = np.argsort(-embeddings @ embeddings.sum(axis=0))
        face_ids = loaded.face_ids[members[nearest_first]].tolist()
        visible = {face.id: face for face in load_built_faces(db, s.faces.c.id.in_(face_ids))}
        if not visible:
            continue
        faces = [visible[face_id] for face_id in face_ids if face_id in visible]
        [(label, _)] = Counter(visible[face_id].label for face_id in sorted(visible)).most_common(1)
        candidates.append(
            {
                "faces": [face_json(face.sha256, face.box) for face in faces[:_FACES_PER_CANDIDATE]],
                "photos": len(face_ids),
                "in_main": bool(gallery.in_main[members].any()),
                "is_seed": 2 * len(seed_face_ids.intersection(face_ids)) > len(face_ids),
                "named": None if label in (None, subject_id) else find_subject(db, label).name,
            }
        )
    return candidates


def _clusters(gallery: Gallery, thresholds: Thresholds | None) -> list[Ints]:
    """Return each cluster's indices: first the faces that recur, then each other face of the main photo.

    If no face recurs, every face is a cluster by itself.
    """
    is_free = np.ones(len(gallery.photo), bool)
    clusters = [seed.members for seed in find_clusters(gallery, thresholds, is_free)] if thresholds else []
    for members in clusters:
        is_free[members] = False
    singles = np.flatnonzero(is_free & gallery.in_main if clusters else is_free)
    return clusters + [np.array([index]) for index in singles]
