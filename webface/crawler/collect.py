"""Bring the photos that links point to into the store."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from sqlalchemy import (
    Column,
    Connection,
    Integer,
    MetaData,
    Table,
    bindparam,
    delete,
    exists,
    func,
    select,
    update,
)
from sqlalchemy.dialects.sqlite import insert

from webface.addresses import host_of
from webface.batches import batched
from webface.crawler.barring import Barred
from webface.crawler.intake import Intake, take_download, take_file
from webface.crawler.screening import screen_links
from webface.crawler.web.fetcher import Fetcher
from webface.crawler.web.messages import Ask
from webface.db import schema as s
from webface.db.catalog import AnyRow
from webface.db.staleness import UNCOLLECTED_LINKS, outdate_export, outdate_photos
from webface.db.workspace import Workspace
from webface.progress import progress_bar
from webface.reasons import Reason
from webface.settings import Settings
from webface.vision.images import MAX_BYTES

_BATCH, _FILES = 1000, 50
# Downloads are scattered, so that we ask other hosts while we wait for one. Files are read in order.
_ORDER = func.iif(s.links.c.url.is_(None), s.links.c.id, s.links.c.id * 2654435761 % 2**32)
_queue = Table(
    "queue",
    MetaData(),
    Column("place", Integer, primary_key=True),
    Column("link_id", Integer),
    prefixes=["TEMPORARY"],
)

_ADD_PHOTO = s.photos.insert().prefix_with("OR IGNORE").returning(s.photos.c.id)
_SETTLE_LINK = update(s.links).where(s.links.c.id == bindparam("link_id"))

Link = AnyRow


def collect_photos(workspace: Workspace, fetcher: Fetcher) -> int:
    """Read or download every link that has no outcome yet, and return their number."""
    with workspace.catalog.connect() as db:
        with db.begin():
            screen_links(db, workspace.settings.licenses)
            barred = Barred(db)
            _queue.drop(db, checkfirst=True)
            _queue.create(db)
            waiting = db.execute(insert(_queue).from_select(["link_id"], UNCOLLECTED_LINKS.order_by(_ORDER)))
            if waiting.rowcount:
                outdate_export(db)
        with progress_bar("Collect photos", waiting.rowcount) as bar:
            for first in range(1, waiting.rowcount + 1, _BATCH):
                with db.begin():
                    links = _queued(db, first)
                for together in _intakes(workspace.settings, fetcher, links):
                    with db.begin():
                        for link_id, intake in together:
                            _record(db, workspace, link_id, _unless(barred, intake))
                            bar.advance(1)
        with db.begin():
            _drop_superseded(db)
    return waiting.rowcount


def _queued(db: Connection, first: int) -> Sequence[Link]:
    query = select(*s.links.c["id", "location", "url", "checksum"], s.sources.c.kind)
    query = query.add_columns(s.sources.c.location.label("source")).join_from(s.links, s.sources)
    query = query.join(_queue, _queue.c.link_id == s.links.c.id).order_by(_queue.c.place)
    return db.execute(query.where(_queue.c.place.between(first, first + _BATCH - 1))).all()


def _unless(barred: Barred, intake: Intake) -> Intake:
    is_barred = intake.data and barred.photo(intake.data)
    return Intake(stamp=intake.stamp, reason=Reason.FORGOTTEN) if is_barred else intake


def _intakes(
    settings: Settings, fetcher: Fetcher, links: Sequence[Link]
) -> Iterator[Iterable[tuple[int, Intake]]]:
    """In the groups that are recorded together. Each download is alone, so a kill costs none."""
    for files in batched((link for link in links if not link.url), _FILES):
        yield ((link.id, take_file(link.location, link.checksum)) for link in files)
    remote = {link.id: link for link in links if link.url}
    asks = (
        Ask(
            link.id, link.url, _named_host(link, settings), MAX_BYTES, from_commons=link.kind == s.Kind.ROSTER
        )
        for link in remote.values()
    )
    for answer in fetcher.fetch(asks):
        yield [(answer.id, take_download(answer, remote[answer.id].checksum))]


def _named_host(link: Link, settings: Settings) -> str:
    """The host that the user chose. In saved pages they chose none."""
    chosen = {s.Kind.SITE: link.source, s.Kind.ROSTER: settings.commons_api}
    chosen |= dict.fromkeys((s.Kind.LIST, s.Kind.LINKS), link.url)
    return host_of(chosen.get(link.kind, ""))


def _record(db: Connection, workspace: Workspace, link_id: int, intake: Intake) -> None:
    photo_id, now, is_known = None, None, False
    if not intake.reason:
        sha256, now = workspace.store.put(intake.data), datetime.now(UTC).isoformat(timespec="seconds")
        photo_id = db.scalar(_ADD_PHOTO, {"sha256": sha256, "taken": intake.taken})
        if is_known := photo_id is None:
            photo_id = db.scalars(select(s.photos.c.id).where(s.photos.c.sha256 == sha256)).one()
    outcome = {"stamp": intake.stamp, "reason": intake.reason, "detail": intake.detail}
    db.execute(_SETTLE_LINK, {"link_id": link_id, "photo_id": photo_id, "collected": now, **outcome})
    if is_known and photo_id:  # it has new tags; a new photo is seen to when it is searched
        outdate_photos(db, [photo_id])
        back = update(s.photos).where(s.photos.c.id == photo_id, s.photos.c.pruned)
        db.execute(back.values(pruned=False, searched=s.photos.c.reason.is_distinct_from(Reason.PRUNED)))


def _drop_superseded(db: Connection) -> None:
    """Forget the links that their source no longer gives, if they had no photo or it has only moved.

    Otherwise a folder renamed to mend a typo would leave its photos tagged with both names.
    """
    newer = s.links.alias()
    moved = exists().where(
        newer.c.photo_id == s.links.c.photo_id, newer.c.source_id == s.links.c.source_id, newer.c.listed
    )
    superseded = ~s.links.c.listed & (s.links.c.photo_id.is_(None) | moved)
    superseded &= s.links.c.reason.is_distinct_from(Reason.FORGOTTEN)
    if db.scalar(select(s.links.c.id).where(superseded)):
        outdate_photos(db, select(s.links.c.photo_id).where(superseded).correlate(None))
        db.execute(delete(s.links).where(superseded))
