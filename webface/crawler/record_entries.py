"""Record a source's people, links and tags in the catalog, in place of those that it gave before."""

import json
from collections.abc import Iterable

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Integer,
    MetaData,
    Table,
    Text,
    delete,
    exists,
    func,
    literal,
    or_,
    select,
    true,
    tuple_,
    update,
)
from sqlalchemy.dialects.sqlite import insert

from webface.crawler.blocklist_check import load_blocklist
from webface.crawler.change_detection import reopen_changed_files
from webface.crawler.source_replacement import apply_replacement
from webface.crawler.sources.entries import Dropped, Entry
from webface.crawler.staged_entries import (
    PHOTO_COLUMNS,
    remove_blocklisted,
    stage_entries,
    staged,
    staged_people,
)
from webface.db import schema as s
from webface.db.sources import detach_photos, withdraw_links
from webface.db.sql import add_rows, is_in
from webface.db.subjects import describe_subjects, group_listings
from webface.rules.reasons import Reason
from webface.util.batching import batched
from webface.util.console import log

_listing_of = Table(
    "listing_of",
    MetaData(),
    Column("own_id", Text, primary_key=True),
    Column("listing_id", Integer),
    prefixes=["TEMPORARY"],
)


def ensure_source(db: Connection, location: str, kind: str) -> int:
    """Return the id of the source at this location. Add it, or update its kind, as needed."""
    upsert = insert(s.sources).values(location=location, kind=kind, stamp="")
    db.execute(
        upsert.on_conflict_do_update(["location"], set_={"kind": kind}, where=s.sources.c.kind != kind)
    )
    return int(db.scalars(select(s.sources.c.id).where(s.sources.c.location == location)).one())


def record_entries(
    db: Connection, location: str, kind: str, entries: Iterable[Entry], is_complete: bool = True
) -> int:
    """Replace the source's facts with these entries, and return its id.

    If not `is_complete`, part of the source could not be read, so its earlier facts are not withdrawn.
    """
    blocklist = load_blocklist(db)
    stage_entries(db, location, entries, blocklist)
    to_erase = remove_blocklisted(db, location, blocklist) if blocklist else []
    source = ensure_source(db, location, kind)
    apply_replacement(db, source)

    # Links are withdrawn first, while their tags still say whose photos they were.
    in_source = s.links.c.source_id == source
    if is_complete:
        withdraw_links(
            db, in_source & ~exists().where(staged.c.location == s.links.c.location).correlate(s.links)
        )
    else:
        log(f"Warning: {location} could not be read in full, so its earlier photos stay in the dataset.")
    withdraw_links(db, in_source & is_in(s.links.c.location, [photo.location for photo in to_erase]))
    _reopen_changed_links(db, source)
    _record_links(db, source, is_complete)
    reopen_changed_files(db, source)
    _record_people(db, source, location, is_complete)
    group_listings(db)
    _record_tags(db, source, is_complete)
    describe_subjects(db)

    for photo in to_erase:  # `enforce_blocklist` will add it to the blocklist, and erase any stored copy
        link = {"source_id": source, "location": photo.location, "url": photo.url, "image": photo.image}
        db.execute(insert(s.links), link | {"reason": Reason.FORGOTTEN, "detail": photo.sha256})
    for table in (staged, _listing_of):
        table.drop(db)
    return source


def record_dropped(db: Connection, source: int, dropped: Iterable[Dropped]) -> None:
    """Replace the record of what a source could not use."""
    db.execute(delete(s.pages).where(s.pages.c.source_id == source))
    for batch in batched(dropped, 1000):
        rows = [{"source_id": source, **vars(item)} for item in batch]
        db.execute(insert(s.pages).on_conflict_do_nothing(), rows)


def _record_people(db: Connection, source: int, location: str, withdraw: bool) -> None:
    """Update the listings, and fill `_listing_of`. An id with another name is a new listing."""
    rows = db.execute(select(s.listings).where(s.listings.c.source_id == source))
    unmatched = {(row.id_hash, row.name_hash): row._asdict() for row in rows}
    listing_ids = []
    for identity, person in staged_people(db, location).items():
        values = {"own_id": person.id, "name": person.name, **identity._asdict()}
        values |= {"born": person.born, "died": person.died, "aliases": person.aliases}
        values |= {"opt_out": person.opted_out, "source_id": source}
        values |= {"own_columns": person.person_columns and json.loads(person.person_columns)}
        if not (old := unmatched.pop((identity.id_hash, identity.name_hash), None)):
            listing_ids.append((person.id, db.execute(insert(s.listings), values).lastrowid))
            continue
        if not withdraw:
            values = {
                name: value for name, value in values.items() if value is not None or name == "own_columns"
            }
        if not values.items() <= old.items():
            db.execute(update(s.listings).where(s.listings.c.id == old["id"]), values)
        listing_ids.append((person.id, old["id"]))
    if withdraw:
        db.execute(
            delete(s.listings).where(is_in(s.listings.c.id, [row["id"] for row in unmatched.values()]))
        )
    _listing_of.create(db)
    add_rows(db, _listing_of, listing_ids)


def _reopen_changed_links(db: Connection, source: int) -> None:
    """Mark for collection the links that have a new checksum, or a new URL for a photo that is missing."""
    link = s.links.c
    is_its_entry = staged.c.location == link.location

    def differs(column: str) -> ColumnElement[bool]:
        new_value = select(func.min(staged.c[column])).where(is_its_entry).correlate(s.links)
        return link[column].is_distinct_from(new_value.scalar_subquery())

    changed = select(link.id).where(
        link.source_id == source,
        exists().where(is_its_entry).correlate(s.links),
        differs("checksum") | (link.photo_id.is_(None) & differs("url")),
    )
    if link_ids := db.scalars(changed).all():
        detach_photos(db, is_in(link.id, link_ids))


def _record_links(db: Connection, source: int, withdraw: bool) -> None:
    """Insert or update a link for each staged photo. Without `withdraw`, an empty value erases nothing."""
    photos = select(literal(source), staged.c.location, *(func.min(staged.c[name]) for name in PHOTO_COLUMNS))
    photos = photos.where(staged.c.location.is_not(None)).group_by(staged.c.location)
    upsert = insert(s.links).from_select(["source_id", "location", *PHOTO_COLUMNS], photos)
    new_values = {
        name: upsert.excluded[name] if withdraw else func.coalesce(upsert.excluded[name], s.links.c[name])
        for name in PHOTO_COLUMNS
    }
    differs = or_(*(s.links.c[name].is_distinct_from(value) for name, value in new_values.items()))
    db.execute(upsert.on_conflict_do_update(["location", "source_id"], set_=new_values, where=differs))


def _record_tags(db: Connection, source: int, withdraw: bool) -> None:
    """Write only the tags that differ from the stored ones."""
    # Each `+ ""` and `+ 0` keeps SQLite from using that column's index.
    is_its_link = (s.links.c.location == staged.c.location + "") & (s.links.c.source_id == source)
    staged_tags = staged.join(s.links, is_its_link).join(
        _listing_of, _listing_of.c.own_id == staged.c.id + ""
    )
    current = (
        select(
            s.links.c.id,
            *s.listings.c["id", "subject_id"],
            func.max(staged.c.main),
            func.min(staged.c.region),
            func.min(staged.c.tag_columns),
        )
        .select_from(staged_tags.join(s.listings, s.listings.c.id == _listing_of.c.listing_id + 0))
        .group_by(s.links.c.id + 0, s.listings.c.id)
    )
    stored = select(s.tags).where(
        s.tags.c.link_id.in_(select(s.links.c.id).where(s.links.c.source_id == source))
    )
    if withdraw:
        # A tag whose own columns alone differ stays, since deleting it would invalidate its photo's labels.
        before, after = (
            tags.with_only_columns(*list(tags.selected_columns)[:-1]) for tags in (stored, current)
        )
        withdrawn = before.except_(after).subquery()
        db.execute(
            delete(s.tags).where(
                tuple_(*s.tags.c["link_id", "listing_id"]).in_(select(withdrawn.c[0], withdrawn.c[1]))
            )
        )
    changed = select(current.except_(stored).subquery()).where(true())  # an upsert's SELECT needs a WHERE
    upsert = insert(s.tags).from_select(list(s.tags.c), changed)
    db.execute(
        upsert.on_conflict_do_update(
            ["link_id", "listing_id"], set_={"own_columns": upsert.excluded.own_columns}
        )
    )
