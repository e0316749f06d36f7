"""Bring the photos that links point to into the store."""

import stat
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, delete, exists, select, update
from sqlalchemy.dialects.sqlite import insert

from webface.batches import batched
from webface.crawler.addresses import host_of, is_url
from webface.crawler.fetcher import Ask, Fetcher
from webface.db import schema as s
from webface.db.staleness import UNCOLLECTED_LINKS, outdate_photos
from webface.db.workspace import Workspace
from webface.progress import progress_bar
from webface.reasons import Reason
from webface.vision.images import MAX_BYTES

_BATCH = 32
_FINAL = (Reason.DEAD_LINK, Reason.TOO_LARGE)  # a download that failed so is not asked for again


@dataclass(frozen=True)
class _Outcome:
    link_id: int
    sha256: str | None = None
    stamp: str | None = None
    reason: Reason | None = None
    detail: str | None = None


def reopen_links(db: Connection, source_id: int) -> None:
    """Mark for collection a source's files that have changed, and its downloads worth another try."""
    stale = []
    for link in db.execute(select(s.links).where(s.links.c.source_id == source_id, s.links.c.listed)):
        if is_url(link.location):
            if link.reason and link.reason not in _FINAL:
                stale.append(link)
        # A photo stays in the store when its original is moved away.
        elif (stamp := _stamp(Path(link.location))) and (
            stamp != link.stamp or link.reason == Reason.MISSING_FILE
        ):
            stale.append(link)
    for batch in batched(stale, 5000):
        if outdated := [link.photo_id for link in batch if link.photo_id]:
            outdate_photos(db, outdated)
        reopened = s.links.c.id.in_([link.id for link in batch])
        db.execute(update(s.links).where(reopened).values(photo_id=None, reason=None, detail=None))


def collect_photos(workspace: Workspace, fetcher: Fetcher) -> int:
    """Read or download every link that has no outcome yet, and return their number."""
    with workspace.catalog.connect() as db:
        waiting = db.scalars(UNCOLLECTED_LINKS).all()
    with progress_bar("Collect photos", len(waiting)) as bar:
        for ids in batched(waiting, 5000):
            for batch in batched(_outcomes(workspace, fetcher, ids), _BATCH):
                with workspace.catalog.begin() as db:
                    _record(db, batch)
                bar.advance(len(batch))
    with workspace.catalog.begin() as db:
        _drop_superseded(db)
    return len(waiting)


def _drop_superseded(db: Connection) -> None:
    """Forget the links that their source no longer gives, if they had no photo or it has only moved.

    Otherwise a folder renamed to mend a typo would leave its photos tagged with both names.
    """
    newer = s.links.alias()
    moved = exists().where(
        newer.c.photo_id == s.links.c.photo_id, newer.c.source_id == s.links.c.source_id, newer.c.listed
    )
    superseded = ~s.links.c.listed & (s.links.c.photo_id.is_(None) | moved)
    if db.scalar(select(s.links.c.id).where(superseded)):
        outdate_photos(db, select(s.links.c.photo_id).where(superseded).correlate(None))
        db.execute(delete(s.links).where(superseded))


def _outcomes(workspace: Workspace, fetcher: Fetcher, link_ids: list[int]) -> Iterator[_Outcome]:
    query = select(s.links.c.id, s.links.c.location, s.sources.c.location).join_from(s.links, s.sources)
    with workspace.catalog.connect() as db:
        links = db.execute(query.where(s.links.c.id.in_(link_ids))).all()
    asks = []
    for link_id, location, source in links:
        if is_url(location):
            # The user named a site's host, or wrote the list that holds the address.
            asks.append(Ask(link_id, location, host_of(source if is_url(source) else location), MAX_BYTES))
        else:
            yield _read_file(workspace, link_id, Path(location))
    for answer in fetcher.fetch(asks):
        sha256 = None if answer.reason else workspace.store.put(answer.body)
        yield _Outcome(answer.id, sha256, reason=answer.reason, detail=answer.detail)


def _read_file(workspace: Workspace, link_id: int, path: Path) -> _Outcome:
    if not (stamp := _stamp(path)):
        return _Outcome(link_id, reason=Reason.MISSING_FILE, detail="no such file")
    try:
        if path.stat().st_size > MAX_BYTES:
            return _Outcome(link_id, None, stamp, Reason.TOO_LARGE, f"over {MAX_BYTES:,} bytes")
        data = path.read_bytes()
    except OSError as error:
        return _Outcome(link_id, reason=Reason.MISSING_FILE, detail=error.strerror)
    return _Outcome(link_id, workspace.store.put(data), stamp)


def _stamp(path: Path) -> str | None:
    """What changes when the file does. None if there is no plain file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns}" if stat.S_ISREG(status.st_mode) else None


def _record(db: Connection, outcomes: list[_Outcome]) -> None:
    hashes = [outcome.sha256 for outcome in outcomes if outcome.sha256]
    if hashes:
        db.execute(insert(s.photos).on_conflict_do_nothing(), [{"sha256": sha256} for sha256 in hashes])
    stored = select(s.photos.c.sha256, s.photos.c.id).where(s.photos.c.sha256.in_(hashes))
    photo_ids = dict(db.execute(stored).all())
    now = datetime.now(UTC).isoformat(timespec="seconds")
    for outcome in outcomes:
        values = {"stamp": outcome.stamp, "reason": outcome.reason, "detail": outcome.detail}
        values |= {"photo_id": photo_ids.get(outcome.sha256), "collected": now if outcome.sha256 else None}
        db.execute(update(s.links).where(s.links.c.id == outcome.link_id), values)
    if photo_ids:
        outdate_photos(db, list(photo_ids.values()))
