"""Rebuild a dataset from a links export: fetch its photos, and take its boxes and labels as given."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select, update

from webface.addresses import is_url, web_address
from webface.batches import batched
from webface.crawler.barring import load_blocklist
from webface.crawler.entries import Entry
from webface.crawler.listing import record_listing
from webface.crawler.screening import retry_links
from webface.curate.export.contents import IS_AT_HAND
from webface.curate.export.description import DESCRIPTION, Description, read_description
from webface.curate.export.enrolment import adopt_classes
from webface.curate.export.face import MANIFEST, Face
from webface.curate.export.papers import require_sound
from webface.curate.export.redaction import classes_of, faces_of
from webface.db import schema as s
from webface.db.catalog import add_rows, count
from webface.db.objections import against_photos
from webface.db.staleness import GIVEN, record_inputs, recorded_inputs
from webface.errors import WebfaceError
from webface.settings import Settings


@dataclass(frozen=True)
class Links:
    folder: Path
    description: Description


def open_links(given: str | Path) -> Links | None:
    """The links export that a source is, or is the manifest of."""
    path = Path(given).expanduser()
    folder = path.parent if path.name in (MANIFEST, DESCRIPTION) else path
    description = None if is_url(str(given)) else read_description(folder)
    if not description or description.get("format") != "links":
        return None
    require_sound(folder)
    return Links(folder, description)


def record_links(db: Connection, links: Links) -> None:
    """They take the place of any that were given before."""
    if recorded_inputs(db, GIVEN) is None and count(db, select(s.subjects.c.id)):
        raise WebfaceError("This workspace has a dataset of its own. Rebuild the links in another, with -w.")
    location = str(links.folder.resolve())  # it is one source, wherever each later release lies
    db.execute(update(s.sources).values(location=location))
    retry_links(
        db, record_listing(db, location, s.Kind.LINKS, (_entry(face) for _, face in faces_of(links.folder)))
    )
    db.execute(delete(s.given_faces))
    for rows in batched(_given_rows(db, links), 1000):
        db.execute(insert(s.given_faces), rows)
    adopt_classes(db, classes_of(links.folder) or {})
    record_inputs(db, GIVEN, links.description)


def hold_back(db: Connection, settings: Settings) -> None:
    """This workspace's own settings hold too, as for licences."""
    db.execute(delete(s.holds))
    add_rows(db, s.holds, against_photos(db, settings.licenses))


def given_provenance(db: Connection, settings: Settings) -> Description | None:
    """None unless the workspace is a rebuilt one."""
    if (given := recorded_inputs(db, GIVEN)) is None:
        return None
    wanted = given["faces"] + (given["held_out"]["faces"] if given["held_out"] else 0)
    missing = wanted - count(db, select(s.given_faces.c.id).where(IS_AT_HAND))
    rebuilt = {"release": given["release"] and given["release"]["name"], "missing": max(missing, 0)}
    # What the operator of this copy has stated comes first.
    own = {name: text for name, text in settings.statement().items() if text != Settings().statement()[name]}
    return {**given, "release": None, "rebuilt": rebuilt, "statement": given["statement"] | own}


def _given_rows(db: Connection, links: Links) -> Iterator[dict[str, object]]:
    """Each face once, but for those that the listing has left out as forgotten."""
    rows = db.execute(select(s.listings.c.own_id, s.subjects).join_from(s.listings, s.subjects))
    subjects, barred = {row.own_id: row for row in rows}, load_blocklist(db)
    listed, seen = set(db.scalars(select(s.links.c.location))), set()
    for _, face in faces_of(links.folder):
        subject, location = subjects.get(face.id), _entry(face).location
        if not subject or barred.has_photo(face.sha256) or (location and location not in listed):
            continue
        if (label := (subject.id, face.sha256)) not in seen:
            seen.add(label)
            mended = {
                "id": subject.key,
                "name": subject.name,
                "page": None if barred.has_page(face.page) else face.page,
            }
            text = face.model_copy(update=mended).model_dump_json()
            yield {"subject_id": subject.id, "sha256": face.sha256, "location": location, "face": text}


def _entry(face: Face) -> Entry:
    # Somebody else's file must not make us read this machine's.
    location = web_address(face.image) if is_url(face.image) else None
    credit = face.model_dump(include={"image", "license", "author", "page"})
    return Entry(face.id, face.name, location=location, checksum=face.sha256, **credit)
