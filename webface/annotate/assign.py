"""The assign stage: match each photo's faces to the seeds of the subjects tagged in it."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from sqlalchemy import Connection, insert, select

from webface.annotate.consensus import Thresholds
from webface.annotate.evidence import faces_ruled_out, load_tags, load_thresholds
from webface.annotate.gallery import seed_scores
from webface.annotate.matching import match_by_similarity, match_or_nobody
from webface.batches import batched
from webface.db import schema as s
from webface.db.staleness import UNASSIGNED_FACES, Stage, begin_stage
from webface.db.workspace import Workspace
from webface.progress import progress_bar
from webface.reasons import Reason

_BATCH = 500  # photos
_IMPOSSIBLE = -100.0  # as a score: no choice among real cosines makes up for it


def assign(workspace: Workspace) -> int:
    """Return the number of photos matched."""
    with workspace.catalog.begin() as db:
        begin_stage(db, Stage.ASSIGN, {})
        thresholds = load_thresholds(db)
        waiting = db.scalars(UNASSIGNED_FACES.with_only_columns(s.faces.c.photo_id).distinct()).all()
    with progress_bar("Assign", len(waiting)) as bar:
        for batch in batched(waiting, _BATCH):
            with workspace.catalog.begin() as db:
                db.execute(insert(s.assignments), list(_assignments(db, batch, thresholds)))
            bar.advance(len(batch))
    return len(waiting)


def _assignments(
    db: Connection, photo_ids: list[int], thresholds: Thresholds | None
) -> Iterator[dict[str, object]]:
    tagged = load_tags(db, photo_ids)
    subjects = {subject for subjects in tagged.values() for subject in subjects}
    seeds = {
        row.subject_id: row for row in db.execute(select(s.seeds).where(s.seeds.c.subject_id.in_(subjects)))
    }
    in_batch = s.faces.c.photo_id.in_(photo_ids)
    members = {(row[0], row[1]) for row in db.execute(select(s.seed_faces).join(s.faces).where(in_batch))}
    ruled_out = faces_ruled_out(db, photo_ids)
    rows = db.execute(
        select(s.faces.c.id, s.faces.c.photo_id, s.templates.c.vector)
        .join_from(s.faces, s.templates)
        .where(in_batch)
        .order_by(s.faces.c.photo_id, s.faces.c.x1, s.faces.c.y1)
    ).all()

    for photo_id, group in groupby(rows, key=lambda row: row.photo_id):
        faces = list(group)
        seeded = [subject for subject in tagged[photo_id] if not seeds[subject].reason]
        if not seeded:
            reason = seeds[tagged[photo_id][0]].reason if tagged[photo_id] else Reason.UNTAGGED
            yield from ({"face_id": f.id, "subject_id": None, "score": None, "reason": reason} for f in faces)
            continue
        templates = np.stack([face.vector for face in faces])
        scores = np.column_stack(
            [
                seed_scores(
                    templates, seeds[subject].total, np.array([(subject, f.id) in members for f in faces])
                )
                for subject in seeded
            ]
        )
        elsewhere = np.array([[(subject, face.id) in ruled_out for subject in seeded] for face in faces])
        open_scores = np.where(elsewhere, _IMPOSSIBLE, scores)
        verdicts = (
            match_or_nobody(open_scores, thresholds) if thresholds else match_by_similarity(open_scores)
        )
        for face, row, barred, verdict in zip(faces, scores, elsewhere, verdicts, strict=True):
            subject, score = seeded[verdict.tag], float(row[verdict.tag])
            why = Reason.OUTSIDE_BOX if barred[verdict.tag] else verdict.reason
            yield {"face_id": face.id, "subject_id": subject, "score": score, "reason": why}
