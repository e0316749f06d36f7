"""The detect stage: find the faces in every photo that has not been searched."""

from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection, insert, select, update

from webface.annotate.embed import embed_inputs
from webface.batches import batched
from webface.db import schema as s
from webface.db.staleness import UNSEARCHED_PHOTOS, Inputs, Stage, begin_stage, outdate_photos
from webface.db.workspace import Workspace
from webface.progress import progress_bar
from webface.settings import Settings
from webface.vision.boxes import BOX, LANDMARKS, SCORE
from webface.vision.executors import detect_all
from webface.vision.jobs import Findings
from webface.vision.pack import Pack

_BATCH = 8


def detect_inputs(settings: Settings, pack: Pack) -> Inputs:
    return {"detector": pack.detector.sha256, "min_face": settings.min_face}


def detect(workspace: Workspace, pack: Pack, device: str, embed: bool = False) -> int:
    """Return the number of photos searched. With `embed`, one decoding serves both stages."""
    settings = workspace.settings
    with workspace.catalog.begin() as db:
        begin_stage(db, Stage.DETECT, detect_inputs(settings, pack))
        if embed:
            begin_stage(db, Stage.EMBED, embed_inputs(pack))
        waiting = db.scalars(UNSEARCHED_PHOTOS).all()
    if not waiting:
        return 0

    def jobs() -> Iterator[list[tuple[int, Path]]]:
        for ids in batched(waiting, _BATCH):
            with workspace.catalog.connect() as db:
                rows = db.execute(
                    select(s.photos.c.id, s.photos.c.sha256).where(s.photos.c.id.in_(ids))
                ).all()
            yield [(photo_id, workspace.store.path(sha256)) for photo_id, sha256 in rows]

    with progress_bar("Detect and embed" if embed else "Detect", len(waiting)) as bar:
        for batch in detect_all(jobs(), pack, embed, settings, device):
            with workspace.catalog.begin() as db:
                outdate_photos(db, [findings.photo_id for findings in batch])
                for findings in batch:
                    _store(db, findings)
            bar.advance(len(batch))
    return len(waiting)


def _store(db: Connection, found: Findings) -> None:
    width, height = found.size
    outcome = {
        "searched": True,
        "width": width,
        "height": height,
        "aligned": found.aligned,
        "reason": found.reason,
        "detail": found.detail,
    }
    db.execute(update(s.photos).where(s.photos.c.id == found.photo_id), outcome)
    for at, row in enumerate(found.detections):
        face = dict(zip(("x1", "y1", "x2", "y2"), row[BOX].tolist(), strict=True))
        face |= {"photo_id": found.photo_id, "confidence": float(row[SCORE]), "landmarks": row[LANDMARKS]}
        face_id = db.scalar(insert(s.faces).returning(s.faces.c.id), face | {"turn": found.turns[at]})
        if found.descriptions:
            db.execute(insert(s.templates), {"face_id": face_id, **vars(found.descriptions[at])})
