"""Erase the photos of minors from the workspace and its exports.

Unlike `forget`, this blocklists nobody, since a date can be a typo. An erased photo keeps a row with its
hash, and is collected again once the facts stop showing a minor in it.
"""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
from sqlalchemy import Connection, bindparam, delete, select, update

from webface.annotate.erasure_search import Centroid, remove_from_reference, search_faces, seed_centroids
from webface.annotate.overrides import near_duplicates_among
from webface.db import queries as q
from webface.db import schema as s
from webface.db.blocklist_file import set_enforced
from webface.db.decisions import JOURNAL_REFERENCES, apply_decisions, resolve_decision_subjects
from webface.db.eligibility_facts import childhood_photos, photos_of_minors
from webface.db.pending_work import has_work, invalidate_photos
from webface.db.person_references import Reference
from webface.db.queries import load_merges, photos_of
from webface.db.sql import add_rows, is_in
from webface.db.subjects import derive_subjects
from webface.db.workspace import Workspace
from webface.pipeline.erasure.erased_in_files import ErasureMatcher, erasure_matcher, load_locations
from webface.pipeline.erasure.file_cleanup import (
    clear_files,
    finish_clearing,
    require_rewritable,
)
from webface.pipeline.erasure.find_targets import store_perceptual_hashes
from webface.pipeline.erasure.known_people import KnownPeople, photo_entries
from webface.pipeline.erasure.workspace_files import find_workspace_files
from webface.rules.blocklist import Blocklist, ListedPerson
from webface.rules.reasons import Reason
from webface.settings import Stage
from webface.util.console import log

_MINORS = select(s.subjects.c.id).where(s.subjects.c.age == s.Age.MINOR).correlate(None)
_MINORS_PHOTOS = photos_of(_MINORS).where(s.links.c.photo_id.is_not(None))
_IS_NOT_ERASED = s.photos.c.reason.is_distinct_from(Reason.MINOR)


def erase_minors(workspace: Workspace, is_embedded: bool = False) -> None:
    """Erase every subject who is a minor, and every photo of an adult that was taken in their childhood.

    A subject is erased at once. A childhood photo waits until all faces are embedded, which `is_embedded`
    says, so that its near-duplicates can be found.
    """
    with workspace.catalog.begin() as db:
        derive_subjects(db)
        minors = list(db.scalars(_MINORS.where(~s.subjects.c.erased)))
        photos = _photos_to_erase(db, is_embedded)
        if not minors and not photos:
            return
        known = KnownPeople.load(db)
        people = known.with_former([person for person, subject in known.listed.items() if subject in minors])
        photos |= dict.fromkeys(known.former_photo_ids(people).intersection(db.scalars(q.unlisted_photos)))
        matcher = _matcher(db, known, people, photos)
    files = find_workspace_files(workspace)
    require_rewritable(files)
    # The perceptual hash catches later copies of a childhood photo. A minor's are caught by their name tag.
    store_perceptual_hashes(workspace, is_in(s.photos.c.id, photos) & s.photos.c.id.not_in(_MINORS_PHOTOS))
    set_enforced(workspace.root, False)  # so the next command compacts the catalog, if this one is killed
    clear_files(workspace, matcher, files)
    _erase_names_in_decisions(workspace, minors)
    with workspace.catalog.begin() as db:
        apply_decisions(db)
        _erase_rows(db, minors, photos)
    finish_clearing(workspace)
    set_enforced(workspace.root, True)
    if photos:
        log(f"Erased {len(photos):,} photos of people under 18, from the workspace and its exports.")
        for folder in files.exports_elsewhere:
            log(f"Warning: they may still be in {folder}. Export it again, or delete it.")


def restore_adults(db: Connection) -> None:
    """Queue for collection the erased photos that, by the present facts, show no minor."""
    erased = db.execute(select(*s.photos.c["id", "sha256", "copy_of"]).where(q.is_erased, q.is_listed)).all()
    minors_ids = photos_of_minors(db, [photo.id for photo in erased]) if erased else set()
    minors_hashes = {photo.sha256 for photo in erased if photo.id in minors_ids}
    restored = [
        photo.id for photo in erased if photo.id not in minors_ids and photo.copy_of not in minors_hashes
    ]
    if restored:
        db.execute(
            update(s.links).where(is_in(s.links.c.photo_id, restored)).values(photo_id=None, reason=None)
        )
        db.execute(delete(s.photos).where(is_in(s.photos.c.id, restored)))
    db.execute(delete(s.minor_faces).where(s.minor_faces.c.subject_id.not_in(_MINORS)))


def _photos_to_erase(db: Connection, is_embedded: bool) -> dict[int, str | None]:
    """Map each photo's id to None, or, if it is only a near-duplicate, to its original's hash."""
    stored = select(s.photos.c.id).where(_IS_NOT_ERASED)
    # Curation flags the photos that only a merge, another listing or a reviewer shows to be a minor's.
    flagged = select(s.ineligible_photos.c.photo_id).where(s.ineligible_photos.c.reason == Reason.MINOR)
    underage = set(db.scalars(stored.where(s.photos.c.id.in_(flagged))))
    if is_embedded and has_work(db, Stage.CURATE):
        underage |= childhood_photos(db)
    tagged = db.scalars(stored.where(s.photos.c.id.in_(_MINORS_PHOTOS))).all()
    near_duplicates = _near_duplicates(db, underage) if underage else {}
    return near_duplicates | dict.fromkeys([*underage, *tagged])


def _near_duplicates(db: Connection, photo_ids: set[int]) -> dict[int, str | None]:
    """Find these photos' near-duplicates under the same people. Map each one's id to its original's hash."""
    tagged_faces = select(q.tagged_person, s.faces.c.id, s.photos.c.sha256).select_from(
        q.tagged_links.join(s.photos).join(s.faces)
    )
    originals = defaultdict[int, dict[int, str]](dict)  # by person, then by face: its photo's hash
    for person_id, face_id, sha256 in db.execute(tagged_faces.where(is_in(s.photos.c.id, photo_ids))):
        originals[person_id][face_id] = sha256
    merges = load_merges(db)
    duplicates = {
        duplicate: hashes[original]
        for person_id, hashes in originals.items()
        for duplicate, original in near_duplicates_among(db, merges.subjects_of(person_id), set(hashes))
    }
    faces = db.execute(select(*s.faces.c["id", "photo_id"]).where(is_in(s.faces.c.id, duplicates)))
    return {photo_id: duplicates[face_id] for face_id, photo_id in faces}


def _matcher(
    db: Connection, known: KnownPeople, people: list[ListedPerson], photo_ids: Collection[int]
) -> ErasureMatcher:
    """Return the matcher for these minors and photos. Its blocklist is never saved."""
    hashes = set(db.scalars(select(s.photos.c.sha256).where(is_in(s.photos.c.id, photo_ids))))
    blocklist = Blocklist(known.blocklist_entries(people) | photo_entries(people))
    tagged = select(s.tags.c.link_id).where(s.tags.c.subject_id.in_(_MINORS))
    locations = load_locations(db, s.links, is_in(s.links.c.photo_id, photo_ids) | s.links.c.id.in_(tagged))
    locations += load_locations(db, s.withdrawn, is_in(s.withdrawn.c.photo_id, photo_ids))
    return erasure_matcher(db, known, people, blocklist, hashes, locations)


def _erase_names_in_decisions(workspace: Workspace, minors: list[int]) -> None:
    """Blank the minors' names in the journal. The decisions themselves stay, in case the date was wrong."""
    resolve_decision_subjects(workspace.catalog)
    keys = select(s.subjects.c.key).where(s.subjects.c.id.in_(minors))
    for key, reference in JOURNAL_REFERENCES:
        with workspace.catalog.connect() as db:
            texts = db.scalars(
                select(reference).distinct().where(key.in_(keys), reference.is_not(None))
            ).all()
        for text in texts:
            nameless = Reference.model_validate_json(text).model_copy(update={"name": ""}).model_dump_json()
            with workspace.catalog.begin() as db:
                db.execute(update(key.table).where(reference == text), {reference.name: nameless})


def _erase_rows(db: Connection, minors: list[int], photos: dict[int, str | None]) -> None:
    _erase_untagged_faces(db, {minor: seed_centroids(db, [minor], []) for minor in minors})
    if minors:
        remove_from_reference(db, minors)
    invalidate_photos(db, select(s.photos.c.id).where(is_in(s.photos.c.id, photos)).correlate(None))
    db.execute(delete(s.faces).where(is_in(s.faces.c.photo_id, photos)))
    db.execute(delete(s.withdrawn).where(is_in(s.withdrawn.c.photo_id, photos)))
    db.execute(update(s.links).where(is_in(s.links.c.photo_id, photos)).values(reason=Reason.MINOR))
    set_erased = update(s.photos).where(s.photos.c.id == bindparam("photo"))
    set_erased = set_erased.values(reason=Reason.MINOR, detail=None, pruned=True, searched=True)
    if photos:
        db.execute(set_erased, [{"photo": photo, "copy_of": original} for photo, original in photos.items()])
    db.execute(delete(s.photos).where(q.is_erased, ~q.is_listed))
    for table in (s.overlaps, s.questions):
        db.execute(delete(table).where(table.c.subject_id.in_(minors)))
    db.execute(update(s.subjects).where(s.subjects.c.id.in_(minors)).values(erased=True))


def _erase_untagged_faces(db: Connection, centroids: dict[int, list[Centroid]]) -> None:
    """Erase the embeddings of the minors' unlabelled faces. The photos stay, for the others in them.

    A face that waits to be assigned again counts too, since the same edit may have changed its photo's tags.
    """
    minor_of_centroid = [minor for minor, own in centroids.items() for _ in own]
    matches = search_faces(db, [centroid for own in centroids.values() for centroid in own]) or {}
    labelled = select(s.assignments.c.face_id).where(is_in(s.assignments.c.face_id, matches), q.is_labelled)
    face_ids = sorted(matches.keys() - set(db.scalars(labelled)))
    embeddings = update(s.embeddings).where(is_in(s.embeddings.c.face_id, face_ids))
    db.execute(embeddings.values(vector=np.empty(0), patch=None))
    add_rows(
        db, s.minor_faces, ((face_id, minor_of_centroid[matches[face_id].centroid]) for face_id in face_ids)
    )
    invalidate_photos(db, [matches[face_id].photo_id for face_id in face_ids])
