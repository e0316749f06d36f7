"""The embed stage: compute an embedding for every face that has none."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, insert, select

from webface.db import queries as q
from webface.db import schema as s
from webface.db.pending_work import UNEMBEDDED_FACES, StageInputs, begin_stage, has_work
from webface.db.sql import add_rows
from webface.db.workspace import Storage
from webface.settings import Stage
from webface.util.arrays import Floats
from webface.util.batching import batched
from webface.util.console import progress_bar
from webface.vision.inference import Compute, embed_all
from webface.vision.pack import Pack
from webface.vision.worker import FaceFeatures

_BATCH = 16  # photos
# A face from an older catalog has an embedding but no measures. It gets none if either was pruned.
_SKIP_PRUNED = insert(s.face_measures).from_select(
    ["face_id"],
    select(s.faces.c.id)
    .select_from(s.faces.join(s.embeddings).join(s.photos).outerjoin(s.face_measures))
    .where(s.face_measures.c.face_id.is_(None), s.photos.c.pruned | ~q.has_embedding),
)


def embed(workspace: Storage, inputs: StageInputs, pack: Pack, compute: Compute) -> int:
    """Embed the faces that have no embedding, and return their number."""
    with workspace.catalog.begin() as db:
        begin_stage(db, Stage.EMBED, inputs.record)
        if not has_work(db, Stage.EMBED):
            return 0
        db.execute(_SKIP_PRUNED)
        photo_of_face = db.scalars(UNEMBEDDED_FACES.with_only_columns(s.faces.c.photo_id)).all()

    photo_ids = sorted(set(photo_of_face))
    jobs = (list(_faces_by_photo(workspace, ids)) for ids in batched(photo_ids, _BATCH))
    with progress_bar("Embed", len(photo_of_face)) as progress:
        for batch in embed_all(jobs, pack, compute):
            with workspace.catalog.begin() as db:
                store_features(db, batch)
            progress.advance(len(batch))
    return len(photo_of_face)


def store_features(db: Connection, features: Sequence[tuple[int, FaceFeatures]]) -> None:
    """Store the embeddings and the measures of faces, given with their ids."""
    embeddings = ((face_id, face.vector, face.patch) for face_id, face in features)
    add_rows(db, s.embeddings, embeddings, on_conflict="IGNORE")
    measures = ((face_id, face.sharpness, face.norm, None) for face_id, face in features)
    add_rows(db, s.face_measures, measures, on_conflict="REPLACE")


def _faces_by_photo(workspace: Storage, photo_ids: list[int]) -> Iterator[tuple[Path, list[int], Floats]]:
    """Yield each photo's file, and the ids and landmarks (n, 5, 2) of its faces that have no embedding."""
    query = UNEMBEDDED_FACES.add_columns(s.faces.c.landmarks, s.photos.c.sha256).join_from(s.faces, s.photos)
    with workspace.catalog.connect() as db:
        rows = db.execute(
            query.where(s.photos.c.id.in_(photo_ids)).order_by(s.photos.c.id, s.faces.c.id)
        ).all()
    for sha256, group in groupby(rows, key=lambda row: row.sha256):
        faces = list(group)
        landmarks = np.stack([face.landmarks for face in faces]).reshape(-1, 5, 2)
        yield workspace.store.path(sha256), [face.id for face in faces], landmarks
