"""Carry each decision on a face over to the other copies of its shot, those that come later included."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, delete, select

from webface.annotate.evidence import load_tags
from webface.batches import batched
from webface.db import schema as s
from webface.db.catalog import add_rows, merged_into, one_of
from webface.db.decisions import Ruling, on_faces
from webface.db.staleness import UNASSIGNED_FACES, outdate_assignments, photos_of
from webface.vision.align import PATCH_SIZE
from webface.vision.copies import find_copies


@dataclass(frozen=True)
class Order:
    """What a reviewer has said of a face, or of a copy of it."""

    person: int | None  # a subject's id, once subjects are merged; None if no source lists them now
    rejects: bool
    by_copy: bool
    number: int  # a later decision has a higher one


def load_orders(db: Connection) -> dict[int, Order]:
    """By face. It outdates the assignments of the copies that have come or gone."""
    into = merged_into(db)
    decided = on_faces(db)
    concerned = defaultdict(set)  # by person: the decided faces in their photos
    for batch in batched(decided.values(), 1000):
        tagged = load_tags(db, [said.photo_id for said in batch])
        for said in batch:
            for subject in tagged[said.photo_id]:
                concerned[into.get(subject, subject)].add(said.face_id)
    if concerned or db.scalar(select(s.copies.c.face_id)):
        _keep_copies(db, concerned, into)

    def order(face_id: int, by_copy: bool) -> Order:
        said = decided[face_id]
        return Order(into.get(said.subject_id, said.subject_id), said.kind == Ruling.REJECT, by_copy, said.id)

    copies = [
        (face, order(original, True))
        for face, original in db.execute(select(*s.copies.c["face_id", "original_id"]))
        if original in decided
    ]
    return dict(sorted(copies, key=lambda copy: copy[1].number)) | {
        face: order(face, False) for face in decided
    }


def _keep_copies(db: Connection, concerned: dict[int, set[int]], into: dict[int, int]) -> None:
    unassigned = UNASSIGNED_FACES.with_only_columns(s.faces.c.photo_id)
    changing = select(s.tagged_person).select_from(s.tagged_links).where(s.links.c.photo_id.in_(unassigned))
    members = defaultdict(list)
    for subject, person in into.items():
        members[person].append(subject)
    held = defaultdict(set)
    for face_id, original_id, person in db.execute(select(s.copies)):
        held[person].add((face_id, original_id))
    for person in (concerned.keys() & set(db.scalars(changing.distinct()))) | (
        held.keys() - concerned.keys()
    ):
        found = (
            set(copies_among(db, [person, *members[person]], concerned[person]))
            if person in concerned
            else set()
        )
        if found != held[person]:
            db.execute(delete(s.copies).where(s.copies.c.subject_id == person))
            add_rows(db, s.copies, ((*pair, person) for pair in found))
            changed = one_of(s.faces.c.id, [face_id for face_id, _ in found ^ held[person]])
            outdate_assignments(db, list(db.scalars(select(s.faces.c.photo_id).where(changed))))


def copies_among(db: Connection, subject_ids: list[int], originals: set[int]) -> Iterator[tuple[int, int]]:
    """(copy, original) among the faces in the subjects' photos. A copy of a copy is one too."""
    faces = select(s.faces.c.id, s.templates.c.patch).select_from(s.faces.join(s.templates).join(s.photos))
    wanted = s.faces.c.photo_id.in_(photos_of(subject_ids)) | s.faces.c.id.in_(originals)
    rows = db.execute(
        faces.where(wanted, s.templates.c.patch.is_not(None)).order_by(
            s.photos.c.sha256, s.faces.c.x1, s.faces.c.y1
        )
    ).all()
    patches = np.frombuffer(b"".join(row.patch for row in rows), np.uint8).reshape(-1, PATCH_SIZE, PATCH_SIZE)
    stems_from = {at: {row.id} for at, row in enumerate(rows) if row.id in originals}
    fresh = set(stems_from)
    while fresh:
        pairs, known = find_copies(patches, among=np.array(sorted(fresh))), set(stems_from)
        for one, other in (*pairs, *(pair[::-1] for pair in pairs)):
            if one in fresh and rows[other].id not in originals:
                stems_from.setdefault(other, set()).update(stems_from[one])
        fresh = stems_from.keys() - known
    yield from ((rows[at].id, one) for at, some in stems_from.items() for one in some if one != rows[at].id)
