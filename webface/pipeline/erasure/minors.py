"""Erase the photos of minors from the workspace and its exports.

Unlike `forget` this bars nobody, since a date can be a typo. A photo keeps a row with its hash, and is
collected again once nothing shows a minor in it.
"""

from collections import defaultdict

import numpy as np
from sqlalchemy import Connection, bindparam, delete, exists, select, update

from webface.annotate.reach import copies_among
from webface.annotate.sightings import faces_showing, leave_cohort, looks_of
from webface.blocklist import Blocklist, Person, photo_mark
from webface.db import schema as s
from webface.db.catalog import add_rows, merged_into, one_of
from webface.db.decisions import PEOPLE, follow_people, take_up_decisions
from webface.db.objections import childhood_photos, photos_of_minors
from webface.db.references import Reference
from webface.db.staleness import Stage, has_work, outdate_photos, photos_of
from webface.db.subjects import derive_subjects
from webface.db.workspace import Workspace
from webface.forgotten import set_enforced
from webface.pipeline.erasure.belongings import belongings
from webface.pipeline.erasure.people import People
from webface.pipeline.erasure.search import hash_pictures
from webface.pipeline.erasure.traces import (
    Traces,
    clear_files,
    finish_clearing,
    require_rewritable,
    traces_of,
)
from webface.progress import say
from webface.reasons import Reason

_MINORS = select(s.subjects.c.id).where(s.subjects.c.age == s.Age.MINOR).correlate(None)
_THEIR_PHOTOS = photos_of(_MINORS).where(s.links.c.photo_id.is_not(None))
_STORED = s.photos.c.reason.is_distinct_from(Reason.MINOR)


def erase_minors(workspace: Workspace, is_embedded: bool = False) -> None:
    """A subject who is a minor goes at once.

    A photo from an adult's childhood waits until all faces are embedded, so that its copies can be found.
    """
    with workspace.catalog.begin() as db:
        derive_subjects(db)
        minors, photos = (
            list(db.scalars(_MINORS.where(~s.subjects.c.erased))),
            _photos_to_erase(db, is_embedded),
        )
        if not minors and not photos:
            return
        everyone = People.load(db)
        people = everyone.with_former([one for one, subject in everyone.listed.items() if subject in minors])
        former = {id_ for one in people if one in everyone.former for id_ in everyone.former[one].photo_ids}
        photos |= dict.fromkeys(former.intersection(db.scalars(s.unlisted_photos)))
        traces = _traces(db, everyone, people, photos)
    held = belongings(workspace)
    require_rewritable(held)
    # By that hash a copy that comes later is known. A minor's own name keeps theirs out.
    hash_pictures(workspace, one_of(s.photos.c.id, photos) & s.photos.c.id.not_in(_THEIR_PHOTOS))
    set_enforced(workspace.root, False)  # so the next command compacts the catalog, if this one is killed
    clear_files(workspace, traces, held)
    _erase_names_in_decisions(workspace, minors)
    with workspace.catalog.begin() as db:
        take_up_decisions(db)
        _erase_rows(db, minors, photos)
    finish_clearing(workspace)
    set_enforced(workspace.root, True)
    if photos:
        say(f"Erased {len(photos):,} photos of people under 18, from the workspace and its exports.")
        for folder in held.exports_elsewhere:
            say(f"Warning: they may still be in {folder}. Export it again, or delete it.")


def restore_adults(db: Connection) -> None:
    """Mark for collection the erased photos in which nothing shows a minor any more."""
    erased = db.execute(select(*s.photos.c["id", "sha256", "copy_of"]).where(s.is_erased, s.is_listed)).all()
    still = photos_of_minors(db, [one.id for one in erased]) if erased else set()
    originals = {one.sha256 for one in erased if one.id in still}
    if ids := [one.id for one in erased if one.id not in still and one.copy_of not in originals]:
        db.execute(update(s.links).where(one_of(s.links.c.photo_id, ids)).values(photo_id=None, reason=None))
        db.execute(delete(s.photos).where(one_of(s.photos.c.id, ids)))
    db.execute(delete(s.sightings).where(s.sightings.c.subject_id.not_in(_MINORS)))


def _photos_to_erase(db: Connection, is_embedded: bool) -> dict[int, str | None]:
    """By id, with the hash of the minor's photo if it is only a near-duplicate of that."""
    stored = select(s.photos.c.id).where(_STORED)
    # Curation finds the rest: those that take a merge, another listing or a reviewer to tell.
    held = select(s.holds.c.photo_id).where(s.holds.c.reason == Reason.MINOR)
    young = set(db.scalars(stored.where(s.photos.c.id.in_(held))))
    young |= childhood_photos(db) if is_embedded and has_work(db, Stage.CURATE) else set()
    theirs = db.scalars(stored.where(s.photos.c.id.in_(_THEIR_PHOTOS))).all()
    return (_near_duplicates(db, young) if young else {}) | dict.fromkeys([*young, *theirs])


def _near_duplicates(db: Connection, photo_ids: set[int]) -> dict[int, str | None]:
    """Among the other photos of the people tagged in these."""
    faces = select(s.tagged_person, s.faces.c.id, s.photos.c.sha256).select_from(
        s.tagged_links.join(s.photos).join(s.faces)
    )
    originals, members = defaultdict[int, dict[int, str]](dict), defaultdict(list)
    for person, face, sha256 in db.execute(faces.where(one_of(s.photos.c.id, photo_ids))):
        originals[person][face] = sha256
    for subject, person in merged_into(db).items():
        members[person].append(subject)
    copies = {
        copy: its[original]
        for person, its in originals.items()
        for copy, original in copies_among(db, [person, *members[person]], set(its))
    }
    found = db.execute(select(*s.faces.c["id", "photo_id"]).where(one_of(s.faces.c.id, copies)))
    return {photo_id: copies[face] for face, photo_id in found}


def _traces(db: Connection, everyone: People, people: list[Person], photos: dict[int, str | None]) -> Traces:
    hashes = set(db.scalars(select(s.photos.c.sha256).where(one_of(s.photos.c.id, photos))))
    marks = everyone.marks(people) | {photo_mark(photo) for one in people for photo in one.photos}
    tagged = select(s.tags.c.link_id).where(s.tags.c.subject_id.in_(_MINORS))
    links = db.execute(
        select(s.links).where(one_of(s.links.c.photo_id, photos) | s.links.c.id.in_(tagged))
    ).all()
    former = db.execute(select(s.withdrawn).where(one_of(s.withdrawn.c.photo_id, photos))).all()
    return traces_of(db, everyone, people, Blocklist(marks), hashes, [*links, *former])


def _erase_names_in_decisions(workspace: Workspace, minors: list[int]) -> None:
    """The decisions themselves stay, in case the date was wrong."""
    follow_people(workspace.catalog)
    keys = select(s.subjects.c.key).where(s.subjects.c.id.in_(minors))
    for key, reference in PEOPLE:
        with workspace.catalog.connect() as db:
            texts = db.scalars(
                select(reference).distinct().where(key.in_(keys), reference.is_not(None))
            ).all()
        for text in texts:
            nameless = Reference.model_validate_json(text).model_copy(update={"name": ""}).model_dump_json()
            with workspace.catalog.begin() as db:
                db.execute(update(key.table).where(reference == text), {reference.name: nameless})


def _erase_rows(db: Connection, minors: list[int], photos: dict[int, str | None]) -> None:
    for minor in minors:
        if looks := looks_of(db, [minor], []):
            _erase_sightings(db, minor, faces_showing(db, looks) or {})
            leave_cohort(db, looks)
        elif db.scalar(select(s.faces.c.id).where(s.faces.c.photo_id.in_(photos_of([minor])))):
            leave_cohort(db, [])
    outdate_photos(db, select(s.photos.c.id).where(one_of(s.photos.c.id, photos)).correlate(None))
    db.execute(delete(s.faces).where(one_of(s.faces.c.photo_id, photos)))
    db.execute(delete(s.withdrawn).where(one_of(s.withdrawn.c.photo_id, photos)))
    db.execute(update(s.links).where(one_of(s.links.c.photo_id, photos)).values(reason=Reason.MINOR))
    erased = update(s.photos).where(s.photos.c.id == bindparam("photo"))
    erased = erased.values(reason=Reason.MINOR, detail=None, pruned=True, searched=True)
    if photos:
        db.execute(erased, [{"photo": photo, "copy_of": original} for photo, original in photos.items()])
    db.execute(delete(s.photos).where(s.is_erased, ~s.is_listed))
    for table in (s.overlaps, s.questions):
        db.execute(delete(table).where(table.c.subject_id.in_(minors)))
    db.execute(update(s.subjects).where(s.subjects.c.id.in_(minors)).values(erased=True))


def _erase_sightings(db: Connection, minor: int, faces: dict[int, int]) -> None:
    """Where they are not tagged, the photo stays for the others in it, and only their own template goes."""
    unnamed = select(s.assignments.c.face_id).where(
        one_of(s.assignments.c.face_id, faces), s.assignments.c.reason.is_not(None)
    )
    ids = db.scalars(unnamed.where(~exists().where(s.sightings.c.face_id == s.assignments.c.face_id))).all()
    db.execute(
        update(s.templates).where(one_of(s.templates.c.face_id, ids)).values(vector=np.empty(0), patch=None)
    )
    add_rows(db, s.sightings, ((face, minor) for face in ids))
    outdate_photos(db, [faces[face] for face in ids])
