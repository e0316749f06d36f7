"""Find a listed person's face in photos that do not tag them. That is done only in order to erase it."""

from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, delete, select

from webface.annotate.algorithms.gallery import Seed
from webface.annotate.algorithms.methods.consensus import Consensus
from webface.annotate.calibrate import load_calibration
from webface.annotate.galleries import LoadedGallery, load_photos_gallery, load_subject_gallery
from webface.annotate.overrides import SeedOverrides
from webface.annotate.seed import find_seed
from webface.db import queries as q
from webface.db import schema as s
from webface.db.embeddings import as_embeddings, decode_embeddings, stored_embedding
from webface.db.pending_work import invalidate_assignments
from webface.db.sql import count, is_in
from webface.rules.reasons import Reason
from webface.util.arrays import Floats, l2_normalise

_FALSE_MATCHES = 0.1  # to expect in one search of the whole catalog; each erases a photo needlessly
_BATCH = 10_000  # faces


class Centroid(NamedTuple):
    """A seed's centroid (d,), with the pack's own embeddings and with whitened ones."""

    raw: Floats
    whitened: Floats


def seed_centroids(db: Connection, subject_ids: list[int], former_photo_ids: list[int]) -> list[Centroid]:
    """Return the centroids of a person's seeds, or none if the workspace is not calibrated.

    For somebody whom no source lists any more, they come from the photos that used to tag them. The seeds are
    computed again, since an erasure or an edit just before may have invalidated the stored ones.
    """
    if not (calibration := load_calibration(db)):
        return []
    method, whitening = Consensus(calibration), calibration.cohort.whitening
    overrides = SeedOverrides.load(db)
    seeds = []
    for subject_id in subject_ids:
        loaded = load_subject_gallery(db, subject_id, whitening, overrides)
        seeds.append((loaded, find_seed(db, subject_id, loaded, method, overrides)))
    if not subject_ids:
        loaded = load_photos_gallery(db, former_photo_ids, whitening)
        if len(loaded.face_ids):
            seeds.append((loaded, method.draft_seed(loaded.gallery)))
    return [_centroid(db, loaded, seed) for loaded, seed in seeds if isinstance(seed, Seed)]


def _centroid(db: Connection, loaded: LoadedGallery, seed: Seed) -> Centroid:
    is_member = is_in(s.embeddings.c.face_id, loaded.face_ids[seed.members].tolist())
    raw = decode_embeddings(db.scalars(select(stored_embedding).where(is_member)).all())
    whitened = loaded.gallery.embeddings[seed.members]
    return Centroid(l2_normalise(raw.sum(axis=0)), l2_normalise(whitened.sum(axis=0)))


class FaceMatch(NamedTuple):
    photo_id: int
    centroid: int  # the index of the nearest


def search_faces(db: Connection, centroids: list[Centroid]) -> dict[int, FaceMatch] | None:
    """Search every embedding for faces that match any of these centroids. Return the matches by face id.

    Return None if no search is possible, for lack of centroids or of a calibration.
    """
    if not (centroids and (calibration := load_calibration(db))):
        return None
    thresholds, cohort, _ = calibration
    faces = (
        select(*s.faces.c["id", "photo_id", "yaw"], stored_embedding, *s.assignments.c["score", "reason"])
        .select_from(s.faces.join(s.embeddings).outerjoin(s.assignments))
        .where(q.has_embedding)
    )
    max_p_value = _FALSE_MATCHES / max(count(db, select(s.faces.c.id)), 1)
    raw_centroids = np.stack([centroid.raw for centroid in centroids])
    matches = {}
    for batch in db.execute(faces).partitions(_BATCH):
        # The whitening is fitted to the usual faces. With a weak pack, unusual ones then all look alike, so
        # the search is by raw scores. Whitened ones must agree, and are what a label's score compares with.
        raw_scores = as_embeddings(batch, None) @ raw_centroids.T
        for index in np.flatnonzero(raw_scores.max(axis=1) >= cohort.raw_impostors.threshold(0.01)).tolist():
            face, nearest = batch[index], int(raw_scores[index].argmax())
            if cohort.raw_impostors.p_value(raw_scores[index, nearest]) > max_p_value:
                continue
            score = as_embeddings([face], cohort.whitening)[0] @ centroids[nearest].whitened
            is_labelled = not face.reason and face.score is not None
            if score >= (face.score + thresholds.margin if is_labelled else thresholds.link):
                matches[face.id] = FaceMatch(face.photo_id, nearest)
    return matches


def remove_from_reference(db: Connection, subject_ids: list[int]) -> None:
    """Remove these subjects' centroids from the reference. Their faces leave it with their photos."""
    for table in (s.reference_centroids, s.reference_faces):
        db.execute(delete(table).where(is_in(table.c.subject_id, subject_ids)))
    # These faces may have lost their labels to a centroid that is gone.
    affected_photos = (
        select(s.faces.c.photo_id).join(s.assignments).where(s.assignments.c.reason == Reason.FITS_ANOTHER)
    )
    invalidate_assignments(db, affected_photos.correlate(None))
