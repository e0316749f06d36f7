"""The detect stage: find the faces in every photo that has not been searched."""

from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection, bindparam, func, select, update

from webface.annotate.embed import store_features
from webface.db import schema as s
from webface.db.pending_work import UNDETECTED_PHOTOS, StageInputs, begin_stage, invalidate_photos
from webface.db.sql import add_rows
from webface.db.workspace import Storage
from webface.settings import Stage
from webface.util.batching import batched
from webface.util.console import progress_bar
from webface.vision.boxes import BOX, LANDMARKS, SCORE
from webface.vision.inference import Compute, detect_all
from webface.vision.pack import Pack
from webface.vision.worker import PhotoDetections

_BATCH = 32  # photos
_UPDATE_PHOTO = update(s.photos).where(s.photos.c.id == bindparam("photo_id"))


def detect(
    workspace: Storage,
    inputs: StageInputs,
    pack: Pack,
    compute: Compute,
    embed_inputs: StageInputs | None = None,
) -> int:
    """Detect the faces in each new photo, and return the number of those photos.

    With `embed_inputs`, the faces are embedded too, so that each photo is decoded only once.
    """
    embed = embed_inputs is not None
    with workspace.catalog.begin() as db:
        begin_stage(db, Stage.DETECT, inputs.record)
        if embed_inputs:
            begin_stage(db, Stage.EMBED, embed_inputs.record)
        photo_ids = db.scalars(UNDETECTED_PHOTOS).all()
    if not photo_ids:
        return 0

    def jobs() -> Iterator[list[tuple[int, Path]]]:
        hashes = select(s.photos.c.id, s.photos.c.sha256)
        for ids in batched(photo_ids, _BATCH):
            with workspace.catalog.connect() as db:
                rows = db.execute(hashes.where(s.photos.c.id.in_(ids))).all()
            yield [(photo_id, workspace.store.path(sha256)) for photo_id, sha256 in rows]

    with progress_bar("Detect and embed" if embed else "Detect", len(photo_ids)) as progress:
        for batch in detect_all(jobs(), pack, embed, inputs.settings.min_face, compute):
            with workspace.catalog.begin() as db:
                _store(db, batch)
            progress.advance(len(batch))
    return len(photo_ids)


def _store(db: Connection, batch: list[PhotoDetections]) -> None:
    invalidate_photos(db, [photo.photo_id for photo in batch])
    db.execute(_UPDATE_PHOTO, [_photo_values(photo) for photo in batch])
    face_id = db.scalar(select(func.max(s.faces.c.id))) or 0
    faces, features = [], []
    for photo in batch:
        for index, detection in enumerate(photo.detections):
            face_id += 1
            box = detection[BOX].tolist()
            score = float(detection[SCORE])
            faces.append((face_id, photo.photo_id, *box, score, detection[LANDMARKS], photo.yaws[index]))
            if photo.features:
                features.append((face_id, photo.features[index]))
    add_rows(db, s.faces, faces)
    store_features(db, features)


def _photo_values(photo: PhotoDetections) -> dict[str, object]:
    width, height = photo.size
    return {
        "photo_id": photo.photo_id,
        "searched": True,
        "width": width,
        "height": height,
        "aligned": photo.aligned,
        "reason": photo.reason,
        "detail": photo.detail,
    }
