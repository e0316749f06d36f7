"""Decide which links are worth fetching, before any is."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Connection, func, select, update

from webface.crawler.intake import file_stamp
from webface.db import schema as s
from webface.db.catalog import AnyRow
from webface.db.objections import against_links
from webface.db.staleness import outdate_export, outdate_photos
from webface.reasons import Reason

_BATCH = 1000
_WORTH_ANOTHER_TRY = (Reason.UNREACHABLE, Reason.REFUSED, Reason.ROBOTS, Reason.BLOCKED_ADDRESS)
_BY_FACTS = (Reason.MINOR, Reason.LICENSE, Reason.UNLISTED)  # other facts or settings can lift these

_link = s.links.c


def reopen_links(db: Connection, source_id: int) -> None:
    """Mark for collection a source's files that have changed, and its downloads worth another try."""
    listed = (_link.source_id == source_id) & _link.listed
    reopen = update(s.links).values(photo_id=None, reason=None, detail=None)
    db.execute(reopen.where(listed, _link.reason.in_(_WORTH_ANOTHER_TRY)))
    for links in _batches(db, listed & _link.url.is_(None)):
        if changed := [link for link in links if _has_changed(link)]:
            if outdated := [link.photo_id for link in changed if link.photo_id]:
                outdate_photos(db, outdated)
            db.execute(reopen.where(_link.id.in_([link.id for link in changed])))


def screen_links(db: Connection, licenses: tuple[str, ...]) -> None:
    """Drop the links that must not be fetched, and settle those that another source has fetched already."""
    is_open = _link.photo_id.is_(None) & (_link.reason.is_(None) | _link.reason.in_(_BY_FACTS))
    for links in _batches(db, is_open):
        objections = against_links(db, [link.id for link in links], licenses)
        # A reviewer needs to see a photo of doubtful age.
        barred = {one.id: (one.reason, one.detail) for one in objections if one.reason != Reason.AGE_UNSURE}
        for link in links:
            reason, detail = barred.get(link.id, (None, None))
            if (reason, detail) != (link.reason, link.detail):
                db.execute(update(s.links).where(_link.id == link.id), {"reason": reason, "detail": detail})
                outdate_export(db)
    _share_downloads(db)


def _share_downloads(db: Connection) -> None:
    other = s.links.alias()
    agrees = _link.checksum.is_(None) | (_link.checksum == other.c.checksum)
    fetched = select().where(other.c.location == _link.location, other.c.photo_id.is_not(None), agrees)
    photo, when = (
        fetched.add_columns(func.max(column)).scalar_subquery() for column in other.c["photo_id", "collected"]
    )
    shared = _link.photo_id.is_(None) & _link.reason.is_(None) & _link.url.is_not(None) & photo.is_not(None)
    for links in _batches(db, shared):
        settle = update(s.links).where(_link.id.in_([link.id for link in links]))
        photo_ids = db.scalars(settle.values(photo_id=photo, collected=when).returning(_link.photo_id)).all()
        outdate_photos(db, list(photo_ids))


def _has_changed(link: AnyRow) -> bool:
    if link.reason in _BY_FACTS or not (stamp := file_stamp(link.location)):
        return False  # a photo stays in the store when its original is moved away
    return bool(stamp != link.stamp or link.reason == Reason.MISSING_FILE)


def _batches(db: Connection, wanted: ColumnElement[bool]) -> Iterator[list[AnyRow]]:
    query, after = select(s.links).where(wanted).order_by(_link.id).limit(_BATCH), 0
    while links := list(db.execute(query.where(_link.id > after))):
        yield links
        after = links[-1].id
