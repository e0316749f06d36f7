"""Rebuild a dataset from a links export: fetch its photos, and take its boxes and labels as given."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from webface.addresses import is_url, web_address
from webface.batches import batched
from webface.crawler.barring import Barred
from webface.crawler.entries import Entry
from webface.crawler.listing import record_listing
from webface.crawler.screening import reopen_links
from webface.curate.export.contents import IS_AT_HAND
from webface.curate.export.description import DESCRIPTION, Description, read_description
from webface.curate.export.enrolment import adopt_classes
from webface.curate.export.face import MANIFEST, Face
from webface.curate.export.papers import require_sound
from webface.curate.export.redaction import classes_of, faces_of
from webface.db import schema as s
from webface.db.catalog import count
from webface.db.objections import against_photos
from webface.db.staleness import GIVEN, record_inputs, recorded_inputs
from webface.errors import WebfaceError
from webface.forgotten import Mark
from webface.settings import Settings

_SOURCE = "links"  # one source, wherever each later release of the dataset lies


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
    source = record_listing(db, _SOURCE, s.Kind.LINKS, (_entry(face) for _, face in faces_of(links.folder)))
    reopen_links(db, source)
    subjects, barred = dict(db.execute(select(s.subjects.c.key, s.subjects.c.id)).all()), Barred(db)
    marked = set(db.scalars(select(s.forgotten.c.hash).where(s.forgotten.c.kind == Mark.PHOTO)))
    listed = set(db.scalars(select(s.links.c.location).where(s.links.c.listed)))
    db.execute(delete(s.given_faces))
    faces = {(face.id, face.sha256): None for _, face in faces_of(links.folder)}
    for batch in batched((face for _, face in faces_of(links.folder)), 1000):
        rows = []
        for face in batch:
            location = _entry(face).location
            is_barred = (
                face.id not in subjects or face.sha256 in marked or (location and location not in listed)
            )
            if (
                faces.pop((face.id, face.sha256), True) is None and not is_barred
            ):  # a repeated row counts once
                text = face.model_copy(
                    update={"page": None} if barred.page(face.page) else {}
                ).model_dump_json()
                rows.append(
                    {
                        "subject_id": subjects[face.id],
                        "sha256": face.sha256,
                        "location": location,
                        "face": text,
                    }
                )
        if rows:
            db.execute(insert(s.given_faces), rows)
    adopt_classes(db, classes_of(links.folder) or {})
    record_inputs(db, GIVEN, links.description)


def hold_back(db: Connection, settings: Settings) -> None:
    """This workspace's own settings hold too, as for licences."""
    db.execute(delete(s.holds))
    for batch in batched(against_photos(db, settings.licenses), 1000):
        db.execute(
            insert(s.holds),
            [{"photo_id": one.id, "reason": one.reason, "detail": one.detail} for one in batch],
        )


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


def _entry(face: Face) -> Entry:
    # Somebody else's file must not make us read this machine's.
    location = web_address(face.image) if is_url(face.image) else None
    credit = face.model_dump(include={"image", "license", "author", "page"})
    return Entry(face.id, face.name, location=location, checksum=face.sha256, **credit)
