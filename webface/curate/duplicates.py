"""Keep the best copy of each shot, and settle a shot that is under two subjects."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import Connection, delete, insert, select

from webface.batches import batched
from webface.db import schema as s
from webface.db.catalog import AnyRow, merged_into
from webface.db.workspace import Workspace
from webface.progress import progress_bar
from webface.reasons import Reason
from webface.vision.align import PATCH_SIZE
from webface.vision.copies import find_copies
from webface.vision.pool import pool_size, run_in_pool

_BATCH = 20  # sets of faces
_CATCHING = (Reason.MINOR, Reason.OPTED_OUT)  # what holds for one copy of a photo holds for all

Face = AnyRow

_LABELLED = (
    select(*s.faces.c["id", "x1", "y1", "x2", "y2"], *s.photos.c["sha256", "width", "height"])
    .add_columns(*s.assignments.c["subject_id", "score", "reviewed"], s.holds.c.reason.label("held"))
    .select_from(s.assignments.join(s.faces).join(s.photos).outerjoin(s.holds))
    .where(s.assignments.c.reason.is_(None))
    .order_by(s.photos.c.sha256, s.faces.c.x1, s.faces.c.y1)
)


def compare_faces(workspace: Workspace) -> None:
    """Search the sets of faces that have not been searched. What is found is kept, batch by batch."""
    with workspace.catalog.connect() as db:
        known = set(db.scalars(select(s.comparisons.c.digest)))
        digests = {_digest(_faces_of(db, subjects)): subjects for subjects in _sets(db)}
    waiting = [(digest, subjects) for digest, subjects in digests.items() if digest not in known]

    def jobs() -> Iterator[list[tuple[str, bytes]]]:
        for batch in batched(waiting, _BATCH):
            with workspace.catalog.connect() as db:
                patches = _LABELLED.with_only_columns(s.templates.c.patch).join(s.templates)
                job = [
                    (digest, b"".join(db.scalars(patches.where(s.assignments.c.subject_id.in_(subjects)))))
                    for digest, subjects in batch
                ]
            yield job

    with progress_bar("Find duplicates", len(waiting)) as bar:
        for rows in run_in_pool(_search, jobs(), pool_size(workspace.settings.workers)):
            with workspace.catalog.begin() as db:
                db.execute(insert(s.comparisons), rows)
            bar.advance(len(rows))
    with workspace.catalog.begin() as db:
        for outdated in batched(known - digests.keys(), 1000):
            db.execute(delete(s.comparisons).where(s.comparisons.c.digest.in_(outdated)))


def surplus_copies(db: Connection, workspace: Workspace) -> dict[int, tuple[str, str]]:
    """The reason and the particulars, by face, after `compare_faces`."""
    shots: DisjointSet[int] = DisjointSet()
    copies: dict[int, Face] = {}
    for subjects in _sets(db):
        faces = _faces_of(db, subjects)
        for pair in (
            db.scalar(select(s.comparisons.c.copies).where(s.comparisons.c.digest == _digest(faces))) or ()
        ):
            one, other = (faces[at] for at in pair)
            copies |= {one.id: one, other.id: other}
            shots.add(one.id)
            shots.add(other.id)
            shots.merge(one.id, other.id)
    margin = db.scalar(select(s.calibration.c.margin)) or 0.0
    return {
        face.id: outcome
        for shot in shots.subsets()
        for face, outcome in _settle(db, workspace, [copies[face_id] for face_id in shot], margin)
    }


def _settle(
    db: Connection, workspace: Workspace, copies: list[Face], margin: float
) -> Iterator[tuple[Face, tuple[str, str]]]:
    def quality(face: Face) -> tuple[bool, bool, float, str]:
        """The bytes that its file spends on the face stand for both size and compression."""
        share = (face.x2 - face.x1) * (face.y2 - face.y1) / (face.width * face.height)
        spent = 0 if face.held else workspace.store.path(face.sha256).stat().st_size * min(share, 1)
        return not face.held, face.reviewed == "face", spent, face.sha256

    if catching := sorted(face.held for face in copies if face.held in _CATCHING):
        yield from ((face, (catching[0], "so is another copy of this shot")) for face in copies)
        return
    fit = {face.subject_id: face.score or 0 for face in sorted(copies, key=lambda face: face.score or 0)}
    first, *others = sorted(fit, key=lambda subject: -fit[subject])
    owners = {face.subject_id for face in copies if face.reviewed}
    if not owners and not (others and fit[first] - fit[others[0]] < margin):
        owners = {first}
    for face in copies:
        best = max((one for one in copies if one.subject_id == face.subject_id), key=quality)
        if face.subject_id not in owners:
            rival = max((one for one in copies if one.subject_id != face.subject_id), key=quality)
            yield face, (Reason.CONFLICT, f"the same shot as {_cited(db, rival)}")
        elif face is not best:
            yield face, (Reason.DUPLICATE, f"of {_cited(db, best)}")


def _sets(db: Connection) -> list[tuple[int, ...]]:
    """Each subject alone, and each with a look-alike: only those can both match one face."""
    alone = db.scalars(select(s.assignments.c.subject_id).where(s.assignments.c.reason.is_(None)).distinct())
    into = merged_into(db)
    pairs = db.execute(select(*s.lookalikes.c["subject_id", "other_id"])).all()
    return [
        *((subject,) for subject in alone),
        *(tuple(into.get(one, one) for one in pair) for pair in pairs),
    ]


def _faces_of(db: Connection, subjects: tuple[int, ...]) -> Sequence[Face]:
    return db.execute(_LABELLED.where(s.assignments.c.subject_id.in_(subjects))).all()


def _digest(faces: Sequence[Face]) -> str:
    return hashlib.sha256(repr([(face.sha256, face.x1, face.y1) for face in faces]).encode()).hexdigest()


def _search(sets: list[tuple[str, bytes]]) -> list[dict[str, object]]:
    shape = (-1, PATCH_SIZE, PATCH_SIZE)
    return [
        {
            "digest": digest,
            "copies": find_copies(np.frombuffer(patches, np.uint8).reshape(shape)) if patches else [],
        }
        for digest, patches in sets
    ]


def _cited(db: Connection, face: Face) -> str:
    images = select(s.links.c.image).join(s.photos).where(s.photos.c.sha256 == face.sha256)
    return str(db.scalar(images.order_by(s.links.c.image)) or face.sha256)
