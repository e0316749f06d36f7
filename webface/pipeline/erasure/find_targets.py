"""Find what some blocklist entries cover in a workspace: people, links, photos and their copies."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, select, true, update

from webface.annotate.erasure_search import search_faces, seed_centroids
from webface.db import schema as s
from webface.db.queries import load_links, load_subjects
from webface.db.rows import Link, Subject
from webface.db.sql import is_in
from webface.db.workspace import Workspace
from webface.parallel.local_pool import pool_size
from webface.pipeline.erasure.erased_in_files import ErasureMatcher, erasure_matcher, load_locations
from webface.pipeline.erasure.known_people import KnownPeople, exported_people, photo_entries
from webface.pipeline.erasure.workspace_files import WorkspaceFiles
from webface.rules.blocklist import Blocklist, BlocklistEntry, HashKind, ListedPerson, url_entry
from webface.rules.reasons import Reason
from webface.util.batching import batched
from webface.util.console import progress_bar
from webface.vision.decoder_guard import run_guarded
from webface.vision.perceptual_hash import PerceptualHashIndex, perceptual_hashes


@dataclass(frozen=True)
class ErasureTargets:
    """Everything that one erasure deletes."""

    people: list[ListedPerson]  # their listings: present, former, and in exports
    subjects: list[Subject]
    photos: dict[int, str]  # by id: the SHA-256
    untagged: int | None  # how many photos were found by face alone; None if no such search was possible
    links: list[Link]
    entries: set[BlocklistEntry]  # those that were asked for, and those that keep all of the above out
    matcher: ErasureMatcher

    @property
    def subject_ids(self) -> list[int]:
        return [subject.id for subject in self.subjects]

    @property
    def keys(self) -> set[str]:
        return {subject.key for subject in self.subjects}

    @property
    def names(self) -> dict[str, str]:
        """The people's names by their ids: the present ones, or else the former ones."""
        names = {subject.key: subject.name for subject in self.subjects}
        return names or {person.id: person.name for person in self.people}


class _ScannedLink(NamedTuple):
    id: int
    location: str
    url: str | None
    photo_id: int | None
    reason: str | None
    detail: str | None
    is_tagged_or_forgotten: bool


def find_targets(
    workspace: Workspace, requested: Collection[BlocklistEntry], files: WorkspaceFiles
) -> ErasureTargets:
    """Return what the requested entries cover.

    That is every listing of the people, every photo that tags them or shows their face, and every copy of
    those photos by perceptual hash.
    """
    with workspace.catalog.connect() as db:
        known = KnownPeople.load(db)
        blocklist = Blocklist(requested)
        listed = blocklist.erased_among(list(known.listed))
        people = known.all_listings(listed + blocklist.erased_among(list(known.former), is_current=False))
        entries = {*requested, *known.blocklist_entries(people), *photo_entries(people)}
        subject_ids = sorted(known.subject_ids(people))
        subjects = load_subjects(db, s.subjects.c.id.in_(subject_ids))
        former_ids = sorted(known.former_photo_ids(people))

        # An old release can hold a photo of theirs that the workspace does not have.
        if any(kind in (HashKind.ID, HashKind.TAG) for kind, _ in entries):
            for folder in files.exports:
                exported = Blocklist(entries).erased_among(exported_people(folder), is_current=False)
                people += exported
                entries |= photo_entries(exported)

        matches = _matching_links(db, subject_ids, entries)
        # A link that turned out to be a copy of an erased photo has that copy's hash as its detail.
        entries |= {
            (HashKind.PHOTO, link.detail)
            for link in matches
            if link.reason == Reason.FORGOTTEN and link.detail
        }
        photo_ids = {link.photo_id for link in matches if link.photo_id} | _matching_photos(db, entries)
        centroids = seed_centroids(db, subject_ids, former_ids) if subject_ids or former_ids else []
        face_matches = search_faces(db, centroids) if people else {}
    found_by_face = {match.photo_id for match in (face_matches or {}).values()}
    untagged = None if face_matches is None else len(found_by_face - photo_ids)
    photo_ids = _with_copies(workspace, photo_ids | found_by_face, entries)

    with workspace.catalog.connect() as db:
        photos = db.execute(select(s.photos).where(is_in(s.photos.c.id, photo_ids))).all()
        is_target = is_in(s.links.c.photo_id, photo_ids) | is_in(s.links.c.id, [link.id for link in matches])
        locations = load_locations(db, s.links, is_target)
        locations += load_locations(db, s.withdrawn, is_in(s.withdrawn.c.photo_id, photo_ids))
        entries |= {url_entry(address) for row in locations if row.url for address in (row.location, row.url)}
        entries |= {(HashKind.PHOTO, photo.sha256) for photo in photos}
        entries |= {(HashKind.PICTURE, photo.perceptual_hash) for photo in photos if photo.perceptual_hash}
        hashes = {value for kind, value in entries if kind == HashKind.PHOTO}
        return ErasureTargets(
            people=people,
            subjects=subjects,
            photos={photo.id: photo.sha256 for photo in photos},
            untagged=untagged,
            links=load_links(db, is_target),
            entries=entries,
            matcher=erasure_matcher(db, known, people, Blocklist(entries), hashes, locations),
        )


def store_perceptual_hashes(workspace: Workspace, where: ColumnElement[bool] | None = None) -> None:
    """Compute and store the missing perceptual hashes of all photos, or of those that meet a condition."""
    with workspace.catalog.connect() as db:
        unhashed = db.execute(
            select(*s.photos.c["id", "sha256"]).where(
                s.photos.c.perceptual_hash.is_(None), ~s.photos.c.pruned, true() if where is None else where
            )
        ).all()
    jobs = batched(((photo_id, workspace.store.path(sha256)) for photo_id, sha256 in unhashed), 100)
    workers = pool_size(workspace.settings.workers)
    set_hash = update(s.photos).where(s.photos.c.id == bindparam("photo_id"))
    with progress_bar("Hash the photos", len(unhashed)) as bar:
        for batch in run_guarded(perceptual_hashes, jobs, workers, lambda photo_id: (photo_id, "")):
            rows = [{"photo_id": photo_id, "perceptual_hash": value} for photo_id, value in batch]
            with workspace.catalog.begin() as db:
                db.execute(set_hash, rows)
            bar.advance(len(batch))


def _matching_links(
    db: Connection, subject_ids: list[int], entries: set[BlocklistEntry]
) -> list[_ScannedLink]:
    """Return the links that tag these subjects, were dropped as forgotten, or have a blocklisted address."""
    blocklist = Blocklist(entries)
    tagged = select(s.tags.c.link_id).where(s.tags.c.subject_id.in_(subject_ids))
    condition = s.links.c.id.in_(tagged) | (s.links.c.reason == Reason.FORGOTTEN)
    columns = s.links.c["id", "location", "url", "photo_id", "reason", "detail"]
    links = map(_ScannedLink._make, db.execute(select(*columns, condition)))
    return [
        link
        for link in links
        if link.is_tagged_or_forgotten
        or (link.url and any(map(blocklist.has_photo, (link.location, link.url))))
    ]


def _matching_photos(db: Connection, entries: set[BlocklistEntry]) -> set[int]:
    """Return the ids of the stored photos whose hash, or former address, is among the entries."""
    has_hash = is_in(s.photos.c.sha256, [value for kind, value in entries if kind == HashKind.PHOTO])
    withdrawn = db.execute(
        select(*s.withdrawn.c["photo_id", "location"]).where(s.withdrawn.c.url.is_not(None))
    )
    by_address = {photo_id for photo_id, location in withdrawn if url_entry(location) in entries}
    return by_address.union(db.scalars(select(s.photos.c.id).where(has_hash)))


def _with_copies(workspace: Workspace, photo_ids: set[int], entries: set[BlocklistEntry]) -> set[int]:
    """Return these photos, and those whose perceptual hash is close to one of theirs or to an entry's."""
    queries = {value for kind, value in entries if kind == HashKind.PICTURE}
    if not photo_ids and not queries:
        return photo_ids
    store_perceptual_hashes(workspace)
    with workspace.catalog.connect() as db:
        hashed = select(s.photos.c.id, s.photos.c.perceptual_hash).where(s.photos.c.perceptual_hash != "")
        hashes = dict(db.execute(hashed).all())
    ids = np.array(list(hashes), int)
    index = PerceptualHashIndex(hashes.values())
    queries |= {hashes[photo_id] for photo_id in photo_ids & hashes.keys()}
    return photo_ids.union(*(ids[index.matches(query)].tolist() for query in queries))
