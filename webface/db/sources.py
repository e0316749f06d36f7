"""Name, move and remove the catalog's sources, and withdraw their links."""

import os
from collections import Counter
from pathlib import Path, PurePath

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from webface.db import schema as s
from webface.util.urls import is_url

# What `withdrawn` keeps of a tag's listing and of its link.
_LISTING_COLUMNS = ("own_id", "name", "id_hash", "name_hash", "pair_hash", "global_hashes", "name_is_id")
_LINK_COLUMNS = ("photo_id", "location", "image", "url", "checksum", "collected")


def source_names(db: Connection) -> dict[int, str]:
    """Return each source's name, by id: its URL, or the shortest end of its path that is unique."""
    locations = dict(db.execute(select(s.sources.c.id, s.sources.c.location)).all())
    depths = dict.fromkeys(locations, 1)
    while True:
        names = {id_: _shortened(location, depths[id_]) for id_, location in locations.items()}
        name_counts = Counter(names.values())
        if len(name_counts) == len(names):
            return names
        depths = {id_: depths[id_] + (name_counts[name] > 1) for id_, name in names.items()}


def _shortened(location: str, depth: int) -> str:
    return location if is_url(location) else PurePath(*PurePath(location).parts[-depth:]).as_posix()


def update_source(db: Connection, id_: int, **values: object) -> None:
    """Update its row only if that differs, so that a build with nothing to do does not write the catalog."""
    row = db.execute(select(s.sources).where(s.sources.c.id == id_)).first()
    if row and not values.items() <= row._asdict().items():
        db.execute(update(s.sources).where(s.sources.c.id == id_), values)


def detach_photos(db: Connection, where: ColumnElement[bool]) -> None:
    """Detach the matching links from their photos. Those stay stored, with their tags in `withdrawn`."""
    listing, other = s.listings.c, s.listings.alias().c
    has_namesake = exists().where(
        listing.name_hash != "", other.name_hash == listing.name_hash, other.subject_id != listing.subject_id
    )
    tags = (
        select(s.sources.c.location, *s.links.c[*_LINK_COLUMNS], *listing[*_LISTING_COLUMNS], has_namesake)
        .select_from(s.links.join(s.sources).join(s.tags).join(s.listings, listing.id == s.tags.c.listing_id))
        .where(where, s.links.c.photo_id.is_not(None))
    )
    columns = ["source", *_LINK_COLUMNS, *_LISTING_COLUMNS, "has_namesake"]
    db.execute(insert(s.withdrawn).from_select(columns, tags))
    db.execute(update(s.links).where(where).values(photo_id=None, reason=None, detail=None, screened=False))


def withdraw_links(db: Connection, where: ColumnElement[bool]) -> None:
    """Delete the matching links, after detaching their photos."""
    link_ids = select(s.links.c.id).where(where).correlate(None)
    if db.scalar(link_ids.limit(1)):
        detach_photos(db, where & s.links.c.photo_id.is_not(None))
        db.execute(delete(s.links).where(s.links.c.id.in_(link_ids)))


def remove_source(db: Connection, source_id: int) -> None:
    """Delete a source and its facts. Its photos stay in the store."""
    withdraw_links(db, s.links.c.source_id == source_id)
    db.execute(delete(s.sources).where(s.sources.c.id == source_id))


def move_source(db: Connection, old: str, new: str) -> None:
    """Record that a local source, or a source's file of names, has moved from `old` to `new`.

    Unless it is a roster, the source is read again: it may give its photos by paths that have not moved.
    """
    source_ids = dict(db.execute(select(s.sources.c.location, s.sources.c.id)).all())
    db.execute(update(s.sources).where(s.sources.c.names == old).values(names=new))
    if old in source_ids and new not in source_ids:
        source_id = source_ids[old]
        move_links(db, source_id, old, new)
        stamp = func.iif(s.sources.c.kind == s.SourceKind.ROSTER, s.sources.c.stamp, "")
        db.execute(update(s.sources).where(s.sources.c.id == source_id).values(location=new, stamp=stamp))


def move_links(db: Connection, source_id: int, old: str, new: str) -> None:
    """Rewrite the paths of the files in a source that has moved, or beside it if it is a photo list."""
    kind = db.scalar(select(s.sources.c.kind).where(s.sources.c.id == source_id))
    if kind == s.SourceKind.LIST:
        old, new = str(PurePath(old).parent), str(PurePath(new).parent)
    if old == new:
        return
    is_local_link = (s.links.c.source_id == source_id) & s.links.c.url.is_(None)
    is_under_old = func.substr(s.links.c.location, 1, len(old) + 1).in_([old + os.sep, f"{old}#"])
    moved = new + func.substr(s.links.c.location, len(old) + 1)
    db.execute(
        update(s.links).prefix_with("OR IGNORE").where(is_local_link, is_under_old).values(location=moved)
    )


def contains_listed_file(db: Connection, folder: Path) -> bool:
    """Return whether any photo list names a file in or below this folder."""
    list_ids = select(s.sources.c.id).where(s.sources.c.kind == s.SourceKind.LIST)
    location = s.links.c.location
    # Trimming every character but the separator leaves a path's folder.
    parent = func.rtrim(location, func.replace(location, os.sep, ""))
    query = select(parent).distinct().where(s.links.c.url.is_(None), s.links.c.source_id.in_(list_ids))
    return any(Path(path).resolve().is_relative_to(folder.resolve()) for path in db.scalars(query))
