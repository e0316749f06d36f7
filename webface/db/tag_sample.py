"""A bottom-k sample of the catalog's tags. Comparing two samples estimates how many tags have changed."""

from sqlalchemy import Connection, func, select

from webface.db import schema as s

_SIZE = 4000
_MAX_CHANGE = 0.1  # what is estimated from the tags is kept until this share has been added or removed


def tag_sample(db: Connection, source_id: int | None = None) -> list[str]:
    """Return the tags of the photos with the lowest hashes, sorted: all sources' tags, or one's.

    A tag is written as hashes of its photo and its name, so renumbering a list changes nothing.
    """
    tag = func.substr(s.photos.c.sha256, 1, 12).concat(func.substr(s.listings.c.name_hash, 1, 4))
    query = (
        select(tag)
        .select_from(s.photos)
        .join(s.links, s.links.c.photo_id == s.photos.c.id + 0)
        .join(s.tags, s.tags.c.link_id == s.links.c.id + 0)
        .join(s.listings, s.listings.c.id == s.tags.c.listing_id + 0)
        .where(s.photos.c.reason.is_(None))
        .order_by(s.photos.c.sha256)
        .limit(_SIZE)
    )
    if source_id is not None:
        query = query.where(s.links.c.source_id + 0 == source_id)
    return sorted(set(db.scalars(query)))


def has_changed(old: list[str] | None, new: list[str]) -> bool:
    """Return whether so many tags have been added or removed that estimates from the old ones are stale."""
    if old is None:
        return True
    # A full sample says nothing of the tags past its last. "g" follows every hex digit.
    last = min((sample[-1] for sample in (old, new) if len(sample) > _SIZE // 2), default="g")
    old_tags, new_tags = ({tag for tag in sample if tag <= last} for sample in (old, new))
    return len(old_tags ^ new_tags) >= _MAX_CHANGE * max(len(old_tags), 1)
