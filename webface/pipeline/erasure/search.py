"""Find all that a list of marks stands for, and the further marks that will keep it out."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, bindparam, select, update

from webface.annotate.sightings import photos_showing
from webface.batches import batched
from webface.curate.export.enrolment import key_hash
from webface.curate.export.redaction import faces_of
from webface.db import schema as s
from webface.db.catalog import AnyRow, merged_into, one_of
from webface.db.workspace import Workspace
from webface.forgotten import Mark, Marked, address_mark, person_marks
from webface.pipeline.erasure.belongings import Belongings
from webface.progress import progress_bar
from webface.reasons import Reason
from webface.vision.first_look import look_in_pool
from webface.vision.picture_hash import Pictures, picture_hashes
from webface.vision.pool import pool_size

SUBJECTS = select(s.subjects, s.sources.c.location.label("source")).join(s.sources).order_by(s.subjects.c.key)


@dataclass(frozen=True)
class Found:
    subjects: list[AnyRow]
    exported_as: set[str]  # their ids, and their aliases
    photos: dict[int, str]  # their SHA-256, by id
    untagged: int | None  # of those, found by face alone; None if no such search could be made
    links: list[AnyRow]
    marks: set[Marked]  # those that were given, too

    @property
    def ids(self) -> list[int]:
        return [one.id for one in self.subjects]

    @property
    def keys(self) -> set[str]:
        return {one.key for one in self.subjects}

    @property
    def hashes(self) -> set[str]:
        """Of every photo that is to go, stored here or not."""
        return {value for kind, value in self.marks if kind == Mark.PHOTO}


def marks_of(subject: AnyRow) -> set[Marked]:
    return person_marks(subject.key, subject.name, subject.source)


def find(workspace: Workspace, given: Collection[Marked], held: Belongings) -> Found:
    marks = set(given)
    with workspace.catalog.connect() as db:
        subjects = _subjects(db, marks)
        ids, keys = [one.id for one in subjects], {one.key for one in subjects}
        aliases = select(s.enrolments.c.alias).where(s.enrolments.c.key_hash.in_(map(key_hash, keys)))
        exported_as = keys | set(db.scalars(aliases))
        # An old release can hold a photo of theirs that no source tags any more.
        exported = (face for folder in held.exports if keys for _, face in faces_of(folder))
        marks |= {(Mark.PHOTO, face.sha256) for face in exported if face.id in exported_as}

        tagged = set(db.scalars(select(s.tags.c.link_id).where(s.tags.c.subject_id.in_(ids))))
        links = [
            link
            for link in db.execute(select(*s.links.c["id", "location", "url", "stamp", "photo_id", "reason"]))
            if link.id in tagged or link.reason == Reason.FORGOTTEN or not marks.isdisjoint(_addresses(link))
        ]
        hashed = one_of(s.photos.c.sha256, [value for kind, value in marks if kind == Mark.PHOTO])
        photo_ids = {link.photo_id for link in links if link.photo_id} | set(
            db.scalars(select(s.photos.c.id).where(hashed))
        )
        sighted = photos_showing(db, ids) if ids else set()
    untagged = None if sighted is None else len(sighted - photo_ids)
    photo_ids = _with_copies(workspace, photo_ids | (sighted or set()), marks)

    with workspace.catalog.connect() as db:
        photos = db.execute(select(s.photos).where(one_of(s.photos.c.id, photo_ids))).all()
        theirs = one_of(s.links.c.photo_id, photo_ids) | one_of(s.links.c.id, [link.id for link in links])
        links = list(db.execute(select(s.links).where(theirs)))
    marks = marks.union(*map(marks_of, subjects), *map(_addresses, links))
    marks |= {(Mark.PHOTO, photo.sha256) for photo in photos}
    marks |= {(Mark.PICTURE, photo.picture_hash) for photo in photos if photo.picture_hash}
    return Found(subjects, exported_as, {photo.id: photo.sha256 for photo in photos}, untagged, links, marks)


def hash_pictures(workspace: Workspace) -> None:
    with workspace.catalog.connect() as db:
        waiting = db.execute(
            select(*s.photos.c["id", "sha256"]).where(s.photos.c.picture_hash.is_(None))
        ).all()
    jobs = batched(((photo_id, workspace.store.path(sha256)) for photo_id, sha256 in waiting), 100)
    keep = update(s.photos).where(s.photos.c.id == bindparam("photo_id"))
    with progress_bar("Hash the photos", len(waiting)) as bar:
        for batch in look_in_pool(
            picture_hashes, jobs, pool_size(workspace.settings.workers), lambda one: (one, "")
        ):
            with workspace.catalog.begin() as db:
                db.execute(keep, [{"photo_id": photo_id, "picture_hash": its} for photo_id, its in batch])
            bar.advance(len(batch))


def _subjects(db: Connection, marks: set[Marked]) -> list[AnyRow]:
    """With all the ids that are merged with theirs."""
    into, everyone = merged_into(db), db.execute(SUBJECTS).all()
    people = {into.get(one.id, one.id) for one in everyone if not marks.isdisjoint(marks_of(one))}
    return [one for one in everyone if into.get(one.id, one.id) in people]


def _addresses(link: AnyRow) -> Iterable[Marked]:
    if link.url:
        return address_mark(link.location), address_mark(link.url)
    return [address_mark(link.location, link.stamp)] if link.stamp else []


def _with_copies(workspace: Workspace, photo_ids: set[int], marks: set[Marked]) -> set[int]:
    wanted = {value for kind, value in marks if kind == Mark.PICTURE}
    if not photo_ids and not wanted:
        return photo_ids
    hash_pictures(workspace)
    with workspace.catalog.connect() as db:
        hashed = select(s.photos.c.id, s.photos.c.picture_hash).where(s.photos.c.picture_hash != "")
        known = dict(db.execute(hashed).all())
    ids, pictures = np.array(list(known), int), Pictures(known.values())
    wanted |= {known[one] for one in photo_ids & known.keys()}
    return photo_ids.union(*(ids[pictures.like(one)].tolist() for one in wanted))
