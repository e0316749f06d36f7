"""Decide which links may be fetched, by age, licence and opt-out. Stored photos get the same rules."""

from sqlalchemy import Connection, func, select, update

from webface.crawler.unwanted_links import UNWANTED_DETAILS, SubjectRules, unwanted_links
from webface.db import queries as q
from webface.db import schema as s
from webface.db.eligibility_facts import has_restrictions, ineligible_links
from webface.db.invalidation import CatalogStep
from webface.db.pending_work import record_inputs, recorded_inputs
from webface.db.rows import Link
from webface.db.sources import detach_photos
from webface.db.sql import is_in
from webface.rules.reasons import Reason
from webface.util.batching import batched

_BATCH = 1000
_RETRIED_REASONS = (Reason.UNREACHABLE, Reason.REFUSED, Reason.ROBOTS, Reason.BLOCKED_ADDRESS)
# A photo whose subject's age is uncertain is fetched, since a reviewer needs to see it.
_BLOCKING_REASONS = (Reason.MINOR, Reason.OPTED_OUT, Reason.LICENSE)

_link = s.links.c
UNWANTED = select(_link.id, _link.reason).where(_link.reason.in_(list(UNWANTED_DETAILS)))


def retry_links(db: Connection, source_id: int) -> None:
    """Mark for collection a source's links whose failure may have been temporary."""
    failed = (_link.source_id == source_id) & _link.reason.in_(_RETRIED_REASONS)
    db.execute(update(s.links).where(failed).values(reason=None, detail=None))


def screen_links(db: Connection, licenses: tuple[str, ...], rules: SubjectRules | None) -> None:
    """Drop the ineligible and unwanted links, reopen those that no longer are, and reuse earlier downloads.

    Without `rules`, everybody's photos are wanted.
    """
    inputs = {"licenses": list(licenses), **(rules.as_inputs(db) if rules else {})}
    if recorded_inputs(db, CatalogStep.SCREEN) == inputs:
        return
    other = s.links.alias()
    is_restricted = _link.location.in_(select(other.c.location).where(has_restrictions(db, other, licenses)))
    to_check = select(_link.id).where(
        _link.reason.is_distinct_from(Reason.FORGOTTEN), _link.photo_id.is_(None) | is_restricted
    )
    for link_ids in batched(db.scalars(to_check).all(), _BATCH):
        links = q.load_links(db, _link.id.in_(link_ids))
        ineligible = ineligible_links(db, [link.id for link in links], licenses)
        blocked = {
            drop.id: (drop.reason, drop.detail) for drop in ineligible if drop.reason in _BLOCKING_REASONS
        }
        for link in links:
            _update_link(db, link, *blocked.get(link.id, (None, None)))
    _drop_unwanted(db, unwanted_links(db, rules) if rules else {})
    _reuse_downloads(db)
    record_inputs(db, CatalogStep.SCREEN, inputs)


def has_newly_wanted_links(db: Connection, rules: SubjectRules) -> bool:
    """Return whether a change of settings or a decision calls for photos that were not fetched."""
    screened = recorded_inputs(db, CatalogStep.SCREEN) or {}
    if rules.as_inputs(db).items() <= screened.items():
        return False
    return not unwanted_links(db, rules).keys() >= set(db.scalars(UNWANTED))


def _drop_unwanted(db: Connection, unwanted: dict[int, Reason]) -> None:
    """Drop these links and reopen the others. A stored photo goes too, as a new workspace would lack it."""
    before = dict(db.execute(UNWANTED).all())
    if changed := [id_ for id_ in before.keys() | unwanted.keys() if before.get(id_) != unwanted.get(id_)]:
        detach_photos(db, is_in(_link.id, changed))
        for reason, detail in UNWANTED_DETAILS.items():
            ids = [id_ for id_ in changed if unwanted.get(id_) == reason]
            db.execute(
                update(s.links)
                .where(is_in(_link.id, ids))
                .values(reason=reason, detail=detail, screened=True)
            )


def _update_link(db: Connection, link: Link, reason: Reason | None, detail: str | None) -> None:
    """Drop the link for this reason or, with none, reopen it if screening had dropped it."""
    if link.photo_id and reason in (None, Reason.MINOR):  # a minor's photo keeps its link until it is erased
        return
    if not reason and link.reason in UNWANTED_DETAILS:  # that is for `_drop_unwanted` to decide
        return
    if link.photo_id:
        detach_photos(db, _link.id == link.id)
    if (reason or link.screened) and (reason, detail) != (link.reason, link.detail):
        outcome = {"reason": reason, "detail": detail, "screened": bool(reason)}
        db.execute(update(s.links).where(_link.id == link.id), outcome)


def _reuse_downloads(db: Connection) -> None:
    """Give each uncollected link the photo that another link, even a withdrawn one, got from the same URL."""
    for other in (s.links.alias(), s.withdrawn):
        downloaded = select().where(
            other.c.location == _link.location,
            other.c.photo_id.is_not(None),
            _link.checksum.is_(None) | (_link.checksum == other.c.checksum),
        )
        if other is s.withdrawn:
            downloaded = downloaded.where(s.photos.c.id == other.c.photo_id, ~s.photos.c.pruned)
            downloaded = downloaded.where(_link.stamp.is_(None))  # or else its host may have opted out since
        photo_id, collected = (
            downloaded.add_columns(func.max(column)).correlate(s.links).scalar_subquery()
            for column in other.c["photo_id", "collected"]
        )
        is_uncollected = _link.photo_id.is_(None) & _link.reason.is_(None) & _link.url.is_not(None)
        reusable = update(s.links).where(is_uncollected, photo_id.is_not(None))
        db.execute(reusable.values(photo_id=photo_id, collected=collected))
