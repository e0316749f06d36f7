"""What every source comes down to, a stream of entries, and how that is recorded in the catalog."""

from collections.abc import Iterable
from dataclasses import dataclass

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

from webface.batches import batched
from webface.db import schema as s
from webface.db.staleness import outdate_curation, outdate_photos
from webface.errors import WebfaceError


@dataclass(frozen=True)
class Entry:
    """A person and, if there is a `location`, a photo that is tagged with them."""

    id: str
    name: str
    born: str | None = None
    location: str | None = None  # a URL or an absolute path
    image: str | None = None  # the same, as the source wrote it
    main: bool = False
    taken: str | None = None
    license: str | None = None
    author: str | None = None
    page: str | None = None
    line: int | None = None  # of a list, for messages


_ABOUT_PERSON = ("name", "born")
_ABOUT_PHOTO = ("taken", "license", "author", "page")

# Entries gather here first, so that a bad line changes nothing and a long list takes no memory.
_listed = Table(
    "listed",
    MetaData(),
    *(Column(name, Text) for name in ("id", "location", "image", *_ABOUT_PERSON, *_ABOUT_PHOTO)),
    Column("main", Boolean),
    Column("line", Integer),
    Index("listed_by_location", "location"),
    prefixes=["TEMPORARY"],
)


def source_id(db: Connection, location: str) -> int:
    db.execute(insert(s.sources).values(location=location).on_conflict_do_nothing())
    return int(db.scalars(select(s.sources.c.id).where(s.sources.c.location == location)).one())


def record_listing(db: Connection, source: str, entries: Iterable[Entry], is_whole: bool = True) -> int:
    """Add a source's people and photos, and return its id.

    A listed photo's tags become those that the source now gives, but none is withdrawn unless all of the
    source could be read.
    """
    _listed.create(db)
    for batch in batched(entries, 5000):
        db.execute(insert(_listed), [vars(entry) for entry in batch])
    for key, attributes in (("id", _ABOUT_PERSON), ("location", ("taken", "license", "author"))):
        _refuse_contradictions(db, source, key, attributes)
    this_source = source_id(db, source)
    _refuse_taken_ids(db, source, this_source)
    _record_subjects(db, this_source)
    _record_links(db, this_source)
    _record_tags(db, this_source, withdraw=is_whole)
    if is_whole:
        _mark_unlisted(db, this_source)
    _listed.drop(db)
    return this_source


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
    clash = db.execute(
        select(s.subjects.c.key, s.subjects.c.name, _listed.c.name, s.sources.c.location)
        .select_from(_listed.join(s.subjects, s.subjects.c.key == _listed.c.id).join(s.sources))
        .where(s.sources.c.id != this_source, func.lower(s.subjects.c.name) != func.lower(_listed.c.name))
    ).first()
    if clash:
        key, old, new, first_source = clash
        raise WebfaceError(
            f"{source} gives the id '{key}' to '{new}', but {first_source} gave it to '{old}'. "
            "Give two people two ids, and one person one name."
        )


def _record_subjects(db: Connection, this_source: int) -> None:
    people = select(literal(this_source), _listed.c.id, func.max(_listed.c.name), func.max(_listed.c.born))
    add = insert(s.subjects).from_select(["source_id", "key", "name", "born"], people.group_by(_listed.c.id))
    # Only the source that named someone may rename them; any may add a birth date.
    own = s.subjects.c.source_id == this_source
    name = func.iif(own, add.excluded.name, s.subjects.c.name)
    born = func.iif(own, add.excluded.born, None)
    born = func.coalesce(born, s.subjects.c.born, add.excluded.born)
    differs = or_(s.subjects.c.name != name, s.subjects.c.born.is_distinct_from(born))
    if db.execute(
        add.on_conflict_do_update(["key"], set_={"name": name, "born": born}, where=differs)
    ).rowcount:
        outdate_curation(db)


def _record_links(db: Connection, this_source: int) -> None:
    details = ("image", *_ABOUT_PHOTO)
    photos = select(
        literal(this_source), _listed.c.location, *(func.min(_listed.c[name]) for name in details)
    )
    photos = photos.where(_listed.c.location.is_not(None)).group_by(_listed.c.location)
    add = insert(s.links).from_select(["source_id", "location", *details], photos)
    differs = or_(*(s.links.c[name].is_distinct_from(add.excluded[name]) for name in details))
    latest = {name: add.excluded[name] for name in details}
    db.execute(add.on_conflict_do_update(["location", "source_id"], set_=latest, where=differs))


def _mark_unlisted(db: Connection, this_source: int) -> None:
    is_listed = exists().where(_listed.c.location == s.links.c.location)
    changed = update(s.links).where(s.links.c.source_id == this_source, s.links.c.listed != is_listed)
    db.execute(changed.values(listed=is_listed))


def _record_tags(db: Connection, this_source: int, withdraw: bool) -> None:
    its_link = (s.links.c.location == _listed.c.location) & (s.links.c.source_id == this_source)
    wanted = (
        select(s.links.c.id, s.subjects.c.id, func.max(_listed.c.main))
        .select_from(_listed.join(s.links, its_link).join(s.subjects, s.subjects.c.key == _listed.c.id))
        .group_by(s.links.c.id, s.subjects.c.id)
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
        db.execute(delete(s.tags).where(tuple_(*s.tags.c).in_(select(withdrawn))))
    db.execute(insert(s.tags).prefix_with("OR IGNORE").from_select(list(s.tags.c), select(added)))
    for photo_ids in changed_photos:  # for those who gain one
        outdate_photos(db, photo_ids)
