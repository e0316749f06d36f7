"""A sample of the catalog's tags that follows the photos' hashes. Two samples tell how much has changed."""

from sqlalchemy import Connection, func, select

from webface.db import schema as s

_SIZE = 4000


def tag_sample(db: Connection) -> list[str]:
    """Each is a photo and a name, so renumbering a list changes nothing."""
    label = func.substr(s.photos.c.sha256, 1, 12).concat(func.substr(s.listings.c.name_hash, 1, 4))
    query = select(label).select_from(s.photos).where(s.photos.c.reason.is_(None))
    query = query.join(s.links, s.links.c.photo_id == s.photos.c.id + 0)
    query = query.join(s.tags, s.tags.c.link_id == s.links.c.id + 0)
    query = query.join(s.listings, s.listings.c.id == s.tags.c.listing_id + 0)
    return sorted(set(db.scalars(query.order_by(s.photos.c.sha256).limit(_SIZE))))


def changed_share(old: list[str], new: list[str]) -> float:
    """The tags that have come or gone, as a share of those there were."""
    # Past the end of a full sample, nothing is known of its tags.
    end = min((one[-1] for one in (old, new) if len(one) > _SIZE // 2), default="g")
    before, now = ({tag for tag in one if tag <= end} for one in (old, new))
    return len(before ^ now) / max(len(before), 1)
