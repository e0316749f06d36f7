"""What every source comes down to, a stream of entries, and how that is recorded in the catalog."""

import json
import re
from collections.abc import Iterable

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
    exists,
    func,
    literal,
    or_,
    select,
    tuple_,
    union,
    update,
)
from sqlalchemy.dialects.sqlite import insert

from webface.addresses import is_url
from webface.batches import batched
from webface.crawler.barring import Barred
from webface.crawler.entries import Dropped, Entry
from webface.db import schema as s
from webface.db.staleness import outdate_curation, outdate_photos
from webface.errors import WebfaceError
from webface.reasons import Reason

_ABOUT_PERSON = ("name", "born", "died", "aliases", "opted_out")
_ABOUT_PHOTO = ("url", "image", "checksum", "reservation", "taken", "license", "author", "page")
_WORLDWIDE_ID = re.compile(r"nm\d{7,}|Q\d{2,}")  # one person, however a source spells the name

# Entries gather here first, so that a bad line changes nothing and a long list takes no memory.
_listed = Table(
    "listed",
    MetaData(),
    *(Column(name, Text) for name in ("id", "location", "region", *_ABOUT_PERSON, *_ABOUT_PHOTO)),
    Column("main", Boolean),
    Column("line", Integer),
    Column("is_barred", Boolean),
    Column("is_nobody", Boolean),
    Index("listed_by_location", "location"),
    prefixes=["TEMPORARY"],
)


def source_id(db: Connection, location: str, kind: s.Kind) -> int:
    add = insert(s.sources).values(location=location, kind=kind)
    db.execute(add.on_conflict_do_update(["location"], set_={"kind": kind}, where=s.sources.c.kind != kind))
    return int(db.scalars(select(s.sources.c.id).where(s.sources.c.location == location)).one())


def record_listing(
    db: Connection, source: str, kind: s.Kind, entries: Iterable[Entry], is_whole: bool = True
) -> int:
    """Add a source's people and photos, and return its id.

    A listed photo's tags become those that the source now gives, but nothing is withdrawn unless all of the
    source could be read.
    """
    _listed.create(db)
    barred = Barred(db)
    for batch in batched(entries, 1000):
        db.execute(insert(_listed), [_as_row(entry, source, barred) for entry in batch])
    if barred:
        _leave_out_forgotten(db)
    for key, attributes in (("id", ("name", "born")), ("location", ("taken", "license", "author"))):
        _refuse_contradictions(db, source, key, attributes)
    this_source = source_id(db, source, kind)
    _refuse_taken_ids(db, source, this_source)
    _record_subjects(db, this_source)
    _reopen_changed_links(db, this_source)
    _record_links(db, this_source, withdraw=is_whole)
    _record_tags(db, this_source, withdraw=is_whole)
    if is_whole:
        _mark_unlisted(db, this_source)
    _listed.drop(db)
    return this_source


def record_dropped(db: Connection, source: int, dropped: Iterable[Dropped]) -> None:
    """Replace the record of what a source could not use."""
    db.execute(delete(s.pages).where(s.pages.c.source_id == source))
    for batch in batched(dropped, 1000):
        rows = [{"source_id": source, **vars(one)} for one in batch]
        db.execute(insert(s.pages).on_conflict_do_nothing(), rows)


def _leave_out_forgotten(db: Connection) -> None:
    """And any photo that tags them, for others too. If we have that already, it is marked for erasure."""
    places = select(_listed.c.location).where(_listed.c.is_barred | _listed.c.is_nobody).correlate(None)
    db.execute(update(s.links).where(s.links.c.location.in_(places)).values(reason=Reason.FORGOTTEN))
    db.execute(update(_listed).where(_listed.c.location.in_(places)).values(location=None))
    db.execute(delete(_listed).where(_listed.c.is_nobody))


def _as_row(entry: Entry, source: str, barred: Barred) -> dict[str, object]:
    return vars(entry) | {
        "is_nobody": barred.person(entry.id, entry.name, source),
        "is_barred": barred.address(entry),
        "page": None if barred.page(entry.page) else entry.page,
        "url": entry.url or (entry.location if is_url(entry.location or "") else None),
        "aliases": json.dumps(entry.aliases, ensure_ascii=False) if entry.aliases else None,
        "region": entry.region and entry.region.as_text(),
    }


def _refuse_contradictions(db: Connection, source: str, key: str, attributes: tuple[str, ...]) -> None:
    for attribute in attributes:
        value = _listed.c[attribute]
        disputed = select(_listed.c[key]).where(_listed.c.line.is_not(None)).group_by(_listed.c[key])
        if (subject := db.scalar(disputed.having(func.count(value.distinct()) > 1))) is not None:
            versions = select(func.min(_listed.c.line), value).where(
                _listed.c[key] == subject, value.is_not(None)
            )
            (line, one), (other_line, other) = sorted(db.execute(versions.group_by(value)))[:2]
            raise WebfaceError(
                f"{source}, lines {line} and {other_line}: '{subject}' has two values for '{attribute}': "
                f"'{one}' and '{other}'."
            )


def _refuse_taken_ids(db: Connection, source: str, this_source: int) -> None:
    """Two lists that both count from 1 would otherwise pour two people into one folder."""
    differs = func.lower(s.subjects.c.name) != func.lower(_listed.c.name)
    is_bare_number = func.ltrim(_listed.c.name, "0123456789") == ""
    clashes = db.execute(
        select(s.subjects.c.key, s.subjects.c.name, _listed.c.name, s.sources.c.location)
        .select_from(_listed.join(s.subjects, s.subjects.c.key == _listed.c.id).join(s.sources))
        .where(s.sources.c.id != this_source, differs | is_bare_number)
        .distinct()
    ).all()
    for key, old, new, first_source in clashes:
        if new.isdecimal():
            raise WebfaceError(
                f"{source} and {first_source} both have a person numbered {key}, and nothing says that it is "
                "the same one. Build each in a workspace of its own."
            )
        if not _WORLDWIDE_ID.fullmatch(key):
            raise WebfaceError(
                f"{source} gives the id '{key}' to '{new}', but {first_source} gave it to '{old}'. "
                "Give two people two ids, and one person one name."
            )


def _record_subjects(db: Connection, this_source: int) -> None:
    people = select(
        literal(this_source), _listed.c.id, *(func.max(_listed.c[name]) for name in _ABOUT_PERSON)
    )
    facts = ("born", "died", "aliases", "reservation")
    add = insert(s.subjects).from_select(["source_id", "key", "name", *facts], people.group_by(_listed.c.id))
    # Only the source that named someone may correct what is known of them; any may add to it.
    own, old, new = s.subjects.c.source_id == this_source, s.subjects.c, add.excluded
    latest = {name: func.coalesce(func.iif(own, new[name], None), old[name], new[name]) for name in facts}
    latest["name"] = func.coalesce(func.iif(own, new.name, None), old.name)
    latest["reservation"] = func.coalesce(new.reservation, func.iif(own, None, old.reservation))
    differs = or_(*(old[name].is_distinct_from(value) for name, value in latest.items()))
    if db.execute(add.on_conflict_do_update(["key"], set_=latest, where=differs)).rowcount:
        outdate_curation(db)


def _reopen_changed_links(db: Connection, this_source: int) -> None:
    """A new checksum needs checking. A new address, or an opt-out withdrawn, gives another chance."""

    def now(name: str) -> object:
        its_entries = _listed.c.location == s.links.c.location
        return select(func.min(_listed.c[name])).where(its_entries).scalar_subquery()

    link = s.links.c
    another_chance = link.photo_id.is_(None) & or_(
        *(link[name].is_distinct_from(now(name)) for name in ("url", "reservation"))
    )
    changed = (link.source_id == this_source) & exists().where(_listed.c.location == link.location)
    changed &= link.checksum.is_distinct_from(now("checksum")) | another_chance
    if db.scalar(select(link.id).where(changed)):
        outdate_photos(db, select(link.photo_id).where(changed).correlate(None))
        db.execute(update(s.links).where(changed).values(photo_id=None, reason=None, detail=None))


def _record_links(db: Connection, this_source: int, withdraw: bool) -> None:
    photos = select(
        literal(this_source), _listed.c.location, *(func.min(_listed.c[name]) for name in _ABOUT_PHOTO)
    )
    photos = photos.where(_listed.c.location.is_not(None)).group_by(_listed.c.location)
    add = insert(s.links).from_select(["source_id", "location", *_ABOUT_PHOTO], photos)
    latest = {
        name: add.excluded[name] if withdraw else func.coalesce(add.excluded[name], s.links.c[name])
        for name in _ABOUT_PHOTO
    }
    differs = or_(*(s.links.c[name].is_distinct_from(value) for name, value in latest.items()))
    if db.execute(add.on_conflict_do_update(["location", "source_id"], set_=latest, where=differs)).rowcount:
        outdate_curation(db)


def _mark_unlisted(db: Connection, this_source: int) -> None:
    is_listed = exists().where(_listed.c.location == s.links.c.location)
    changed = update(s.links).where(s.links.c.source_id == this_source, s.links.c.listed != is_listed)
    if db.execute(changed.values(listed=is_listed)).rowcount:
        outdate_curation(db)


def _record_tags(db: Connection, this_source: int, withdraw: bool) -> None:
    its_link = (s.links.c.location == _listed.c.location + "") & (s.links.c.source_id == this_source)
    wanted = (
        select(s.links.c.id, s.subjects.c.id, func.max(_listed.c.main), func.min(_listed.c.region))
        .select_from(_listed.join(s.links, its_link).join(s.subjects, s.subjects.c.key == _listed.c.id))
        .group_by(s.links.c.id + 0, s.subjects.c.id)
    )
    relisted = select(s.links.c.id).select_from(_listed.join(s.links, its_link))
    held = select(s.tags).where(s.tags.c.link_id.in_(relisted))
    added, withdrawn = wanted.except_(held).subquery(), held.except_(wanted).subquery()

    retagged = union(select(added.c[0]), select(withdrawn.c[0]))
    with_photo = select(s.links.c.photo_id).where(s.links.c.id.in_(retagged), s.links.c.photo_id.is_not(None))
    changed_photos = list(batched(db.scalars(with_photo).all(), 5000))
    for photo_ids in changed_photos:  # for those who lose a tag
        outdate_photos(db, photo_ids)
    if withdraw:
        tag = tuple_(s.tags.c.link_id, s.tags.c.subject_id)
        db.execute(delete(s.tags).where(tag.in_(select(withdrawn.c[0], withdrawn.c[1]))))
    db.execute(insert(s.tags).prefix_with("OR IGNORE").from_select(list(s.tags.c), select(added)))
    for photo_ids in changed_photos:  # for those who gain one
        outdate_photos(db, photo_ids)
