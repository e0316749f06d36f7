"""Load a source's entries into a temporary table, and check them there before they reach the catalog.

So a bad line changes nothing, and a long list takes no memory.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    delete,
    func,
    insert,
    select,
    update,
)

from webface.crawler.blocklist_check import file_hashes
from webface.crawler.sources.entries import Entry
from webface.db.sql import fetch, is_in
from webface.errors import WebfaceError
from webface.rules.blocklist import Blocklist, ListedPerson
from webface.rules.ids import IMDB_ID, QID, is_global
from webface.rules.person_hashes import Identity
from webface.util.batching import batched
from webface.util.urls import is_url

_PERSON_COLUMNS = ("born", "died", "aliases", "opted_out", "person_columns")
PHOTO_COLUMNS = ("url", "image", "checksum", "opt_out", "taken", "license", "author", "page")

staged = Table(
    "staged",
    MetaData(),
    *(
        Column(name, Text)
        for name in ("id", "name", "other_ids", "location", "region", *_PERSON_COLUMNS, *PHOTO_COLUMNS)
    ),
    Column("sha256", Text),  # of a local file, if there is a blocklist to check it against
    Column("main", Boolean),
    Column("tag_columns", Text),
    Column("line", Integer),
    Index("staged_by_location", "location"),
    prefixes=["TEMPORARY"],
)


class StagedPerson(NamedTuple):
    """What all of a source's entries say of one person."""

    id: str
    name: str
    born: str | None
    died: str | None
    aliases: str | None  # a JSON list
    opted_out: str | None
    person_columns: str | None  # a JSON object
    other_ids: str | None  # separated by spaces and commas


class StagedPhoto(NamedTuple):
    location: str
    url: str | None
    image: str | None
    sha256: str | None


def stage_entries(db: Connection, source: str, entries: Iterable[Entry], blocklist: Blocklist) -> None:
    """Create and fill `staged`. Raise an error if two lines of the source contradict each other."""
    staged.create(db)
    for batch in batched(entries, 1000):
        rows = [_as_row(entry, blocklist) for entry in batch]
        files = {str(row["location"]) for row in rows if blocklist and row["location"] and not row["url"]}
        hashes = file_hashes(db, files) if files else {}
        db.execute(insert(staged), [row | {"sha256": hashes.get(str(row["location"]))} for row in rows])
    _require_consistent(db, source, "id", ("name", "born"))
    _require_consistent(db, source, "location", ("taken", "license", "author"))


def staged_people(db: Connection, source: str) -> dict[Identity, StagedPerson]:
    """Return the source's people. Raise an error if one has two QIDs or two IMDb ids."""
    attributes = (func.max(staged.c[name]).label(name) for name in ("name", *_PERSON_COLUMNS))
    other_ids = func.group_concat(staged.c.other_ids.distinct()).label("other_ids")
    people = {}
    for person in fetch(db, StagedPerson, select(staged.c.id, *attributes, other_ids).group_by(staged.c.id)):
        ids = sorted(set((person.other_ids or "").replace(",", " ").split()))
        for pattern in (QID, IMDB_ID):
            if len(same_kind := [id_ for id_ in ids if re.fullmatch(pattern, id_)]) > 1:
                raise WebfaceError(
                    f"{source} gives the id '{person.id}' to both {same_kind[0]} and {same_kind[1]}. "
                    "Give two people two ids."
                )
        people[Identity.of(person.id, person.name, tuple(ids))] = person
    return people


def remove_blocklisted(db: Connection, source: str, blocklist: Blocklist) -> list[StagedPhoto]:
    """Remove the blocklisted people and photos from `staged`, and every photo that tags such a person.

    Return those of the removed photos that are not on the blocklist yet.
    """
    with_photo = select(staged).where(staged.c.location.is_not(None))
    photos_by_id = defaultdict[str, set[str]](set)
    blocked_locations = set()
    rows = db.execute(with_photo.with_only_columns(*staged.c["id", "location", "url", "sha256", "checksum"]))
    for id_, location, url, sha256, checksum in rows:
        photos_by_id[id_] |= {location if url else sha256} - {None}
        if any(map(blocklist.has_photo, (location, url, sha256, checksum))):
            blocked_locations.add(location)
    people = [
        ListedPerson(identity, person.id, person.name, source, photos_by_id[person.id])
        for identity, person in staged_people(db, source).items()
    ]
    is_blocked_person = is_in(staged.c.id, [person.id for person in blocklist.erased_among(people)])
    photos = fetch(db, StagedPhoto, with_photo.where(is_blocked_person))
    new_photos = {photo.location: photo for photo in photos if photo.location not in blocked_locations}
    is_blocked_photo = is_in(staged.c.location, {*blocked_locations, *new_photos})
    db.execute(update(staged).where(is_blocked_photo).values(location=None))
    db.execute(delete(staged).where(is_blocked_person))
    return [photo for photo in new_photos.values() if photo.url or photo.sha256]


def _as_row(entry: Entry, blocklist: Blocklist) -> dict[str, object]:
    return vars(entry) | {
        "other_ids": " ".join(id_ for id_ in entry.other_ids if is_global(id_) and not is_url(id_)) or None,
        "page": None if blocklist.has_page(entry.page) else entry.page,
        "url": entry.url or (entry.location if is_url(entry.location or "") else None),
        "aliases": json.dumps(entry.aliases, ensure_ascii=False) if entry.aliases else None,
        "region": entry.region and entry.region.as_text(),
        "person_columns": json.dumps(entry.person_columns) if entry.person_columns else None,
        "tag_columns": json.dumps(entry.tag_columns) if entry.tag_columns else None,
    }


def _require_consistent(db: Connection, source: str, key_column: str, attributes: tuple[str, ...]) -> None:
    """Raise an error if two lines of a list have the same key, but differ in one of the attributes."""
    key = staged.c[key_column]
    keys = select(key).where(staged.c.line.is_not(None)).group_by(key)
    for attribute in attributes:
        value = staged.c[attribute]
        if (disputed := db.scalar(keys.having(func.count(value.distinct()) > 1))) is not None:
            versions = select(func.min(staged.c.line), value).where(key == disputed, value.is_not(None))
            (line, first), (other_line, second) = sorted(db.execute(versions.group_by(value)))[:2]
            raise WebfaceError(
                f"{source}, lines {line} and {other_line}: '{disputed}' has two values for '{attribute}': "
                f"'{first}' and '{second}'."
            )
