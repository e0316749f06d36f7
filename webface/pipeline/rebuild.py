"""Rebuild a dataset from a links export: fetch its photos, and take its boxes and labels as given."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select, update

from webface.crawler.blocklist_check import load_blocklist
from webface.crawler.link_eligibility import retry_links
from webface.crawler.record_entries import record_entries
from webface.crawler.sources.entries import Entry
from webface.crawler.sources.recordio import RecordFile
from webface.curate.export.class_ids import adopt_class_ids
from webface.curate.export.manifest_rows import IS_PHOTO_AVAILABLE
from webface.dataset.datasheet import require_valid_description
from webface.dataset.description import DESCRIPTION, Description, read_description
from webface.dataset.file_names import MANIFEST
from webface.dataset.manifest import ManifestRow
from webface.dataset.reader import read_classes, read_faces
from webface.db import schema as s
from webface.db.eligibility_facts import ineligible_photos
from webface.db.pending_work import REBUILT_FROM, record_inputs, recorded_inputs
from webface.db.sql import add_rows, count
from webface.errors import WebfaceError
from webface.settings import DATASHEET, Settings
from webface.util.batching import batched
from webface.util.console import progress_bar
from webface.util.files import entries_below, sha256_of
from webface.util.urls import is_image_name, is_url, normalise_url


@dataclass(frozen=True)
class LinksExport:
    """An export in the links format, which has photos' addresses, boxes and labels, but no pixels."""

    folder: Path
    description: Description
    root: Path | None = None  # of the user's own copy of the photos
    local_photos: Mapping[str, str] = field(default_factory=dict)  # their locations there, by SHA-256

    @property
    def inputs(self) -> list[Path]:
        return [self.folder, *filter(None, [self.root])]

    def entry(self, face: ManifestRow) -> Entry:
        # Only addresses are followed: somebody else's manifest must not make us read this machine's files.
        url = normalise_url(face.image) if is_url(face.image) else None
        location = self.local_photos.get(face.sha256) if self.root else url
        credit = face.model_dump(include={"image", "license", "author", "page"})
        return Entry(face.id, face.name, location=location, checksum=face.sha256, **credit)


def open_links_export(location: str | Path) -> LinksExport | None:
    """Open a links export by its folder, manifest or dataset.json. Return None for any other source."""
    path = Path(location).expanduser()
    folder = path.parent if path.name in (MANIFEST, DESCRIPTION) else path
    description = None if is_url(str(location)) else read_description(folder)
    if not description or description.get("format") != "links":
        return None
    require_valid_description(folder)
    return LinksExport(folder, description)


def with_local_photos(export: LinksExport, root: Path) -> LinksExport:
    """Find the export's photos in a folder or its `train.rec`: by their paths, or else by their hashes."""
    if not root.exists():
        raise WebfaceError(f"There is no {root}. Give the folder with your copy of the photos.")
    image_of = {face.sha256: face.image for _, face in read_faces(export.folder)}
    if records := RecordFile.open(str(root)):
        location_of = {entry.image: entry.location for entry in records.entries()}
        found = {
            sha256: location for sha256, image in image_of.items() if (location := location_of.get(image))
        }
    else:
        found = _find_files(root, image_of)
    if image_of and not found:
        raise WebfaceError(f"None of the release's {len(image_of):,} photos is in {root}.")
    return replace(export, root=root, local_photos=found)


def _find_files(root: Path, image_of: Mapping[str, str]) -> dict[str, str]:
    """Return each photo's path, by its hash. If it is nowhere, an edited file may be at its old path."""
    files = {name: entry.path for name, entry in entries_below(root) if entry.is_file()}
    at_old_path = {sha256: files.pop(image) for sha256, image in image_of.items() if image in files}
    found: dict[str, str] = {}
    with progress_bar("Find photos", len(image_of)) as progress:
        for path in (*at_old_path.values(), *filter(is_image_name, files.values())):
            if len(found) == len(image_of):
                break
            if (sha256 := sha256_of(Path(path))) in image_of and sha256 not in found:
                found[sha256] = path
                progress.advance(1)
    in_use = set(found.values())
    return {sha256: path for sha256, path in at_old_path.items() if path not in in_use} | found


def record_links_export(db: Connection, export: LinksExport) -> None:
    """Store the export's people, links, faces and class ids, in place of any earlier export's."""
    if recorded_inputs(db, REBUILT_FROM) is None and count(db, select(s.subjects.c.id)):
        raise WebfaceError("This workspace has a dataset of its own. Rebuild the links in another, with -w.")
    location = str(export.folder.resolve())
    db.execute(update(s.sources).values(location=location))  # a later release is the same source, moved
    entries = (export.entry(face) for _, face in read_faces(export.folder))
    retry_links(db, record_entries(db, location, s.SourceKind.LINKS, entries))
    db.execute(delete(s.given_faces))
    for rows in batched(_given_face_rows(db, export), 1000):
        db.execute(insert(s.given_faces), rows)
    adopt_class_ids(db, read_classes(export.folder) or {})
    record_inputs(db, REBUILT_FROM, export.description)


def record_ineligible_photos(db: Connection, settings: Settings) -> None:
    """Apply this workspace's own eligibility rules, such as its licences, to the rebuilt dataset's photos."""
    db.execute(delete(s.ineligible_photos))
    add_rows(db, s.ineligible_photos, ineligible_photos(db, settings.licenses))


def rebuilt_provenance(db: Connection, settings: Settings) -> Description | None:
    """Return the links export's description, adapted to this copy. None if the workspace is not rebuilt."""
    original = recorded_inputs(db, REBUILT_FROM)
    if original is None:
        return None
    listed = original["faces"] + (original["held_out"]["faces"] if original["held_out"] else 0)
    missing = listed - count(db, select(s.given_faces.c.id).where(IS_PHOTO_AVAILABLE))
    rebuilt = {"release": original["release"] and original["release"]["name"], "missing": max(missing, 0)}
    # What this workspace's settings state for the datasheet overrides what the original stated.
    defaults = Settings().read_by(DATASHEET)
    overrides = {name: text for name, text in settings.read_by(DATASHEET).items() if text != defaults[name]}
    return {**original, "release": None, "rebuilt": rebuilt, "statement": original["statement"] | overrides}


def _given_face_rows(db: Connection, export: LinksExport) -> Iterator[dict[str, object]]:
    """Yield a `given_faces` row for each of the export's faces, without repeats and blocklisted ones."""
    listings = db.execute(select(s.listings.c.own_id, s.subjects).join_from(s.listings, s.subjects))
    subjects = {row.own_id: row for row in listings}
    blocklist = load_blocklist(db)
    listed_locations = set(db.scalars(select(s.links.c.location)))
    seen = set()
    for _, face in read_faces(export.folder):
        subject = subjects.get(face.id)
        location = export.entry(face).location
        if not subject or blocklist.has_photo(face.sha256) or (location and location not in listed_locations):
            continue
        if (subject.id, face.sha256) in seen:
            continue
        seen.add((subject.id, face.sha256))
        page = None if blocklist.has_page(face.page) else face.page
        text = face.model_copy(
            update={"id": subject.key, "name": subject.name, "page": page}
        ).model_dump_json()
        yield {"subject_id": subject.id, "sha256": face.sha256, "location": location, "face": text}
