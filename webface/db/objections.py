"""What the catalog's facts say against a photo: an opt-out, a changed roster, an age, or its licence.

The crawler asks before it fetches a photo. Curation asks again, since facts and settings change.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, select, union_all

from webface.ages import age_objection
from webface.db import schema as s
from webface.db.catalog import AnyRow
from webface.db.decisions import Ruling, on_photos
from webface.licenses import is_allowed
from webface.reasons import Reason

Fact = AnyRow  # one tag of one listing of the photo


@dataclass(frozen=True)
class Objection:
    id: int  # of the link or the photo
    reason: Reason
    detail: str


def against_links(db: Connection, link_ids: list[int], licenses: tuple[str, ...]) -> Iterator[Objection]:
    return _objections(db, s.links.c.id, s.links.c.id.in_(link_ids), licenses, {})


def against_photos(db: Connection, licenses: tuple[str, ...]) -> Iterator[Objection]:
    return _objections(db, s.links.c.photo_id, s.links.c.photo_id.is_not(None), licenses, on_photos(db))


def _objections(
    db: Connection, key: Any, wanted: Any, licenses: tuple[str, ...], said: dict[int, Ruling]
) -> Iterator[Objection]:
    # Whatever any source says of the same address counts, even one whose link was never fetched.
    same = s.links.alias()
    # And whatever is known of the same person under another id.
    merged = select(s.merges.c.subject_id).where(s.merges.c.into_id == s.tagged_person).correlate(s.tags)
    same_person = union_all(select(s.tagged_person).correlate(s.tags), merged)
    facts = (
        select(key.label("id"), *same.c["taken", "license", "reservation", "listed"], s.sources.c.kind)
        .add_columns(*s.subjects.c["born", "died"], s.photos.c.taken.label("by_camera"), s.photos.c.pruned)
        .select_from(s.links.outerjoin(s.photos))
        .join(same, same.c.location == s.links.c.location)
        .join(s.sources, s.sources.c.id == same.c.source_id)
        .outerjoin(s.tags, s.tags.c.link_id == same.c.id)
        .outerjoin(s.subjects, s.subjects.c.id.in_(same_person))
    )
    today = date.today()
    for id_, rows in groupby(db.execute(facts.where(wanted).order_by(key)), key=lambda row: row.id):
        if found := _objection(list(rows), licenses, today, said.get(id_)):
            yield Objection(id_, *found)


def _objection(
    facts: Sequence[Fact], licenses: tuple[str, ...], today: date, ruling: Ruling | None
) -> tuple[Reason, str] | None:
    if reservations := [fact.reservation for fact in facts if fact.reservation]:
        return Reason.OPTED_OUT, min(reservations)

    # A roster is the list of people as it stands, and Commons deletes what was not the uploader's to license.
    if all(fact.kind == s.Kind.ROSTER and not fact.listed for fact in facts):
        return Reason.UNLISTED, "no roster leads to it any more"

    dates: set[str | None] = {fact.taken for fact in facts if fact.taken} or {None}
    ages = {
        age_objection(fact.born, fact.died, taken, fact.by_camera, today) for fact in facts for taken in dates
    }
    if Reason.MINOR in ages:
        return Reason.MINOR, "somebody tagged in it was under 18"
    if ruling == Ruling.MINOR:
        return Reason.MINOR, "a reviewer saw somebody under 18 in it"

    given = sorted({fact.license for fact in facts if fact.license})
    if not given and (licenses or any(fact.kind == s.Kind.ROSTER for fact in facts)):
        return Reason.LICENSE, "no licence is given"
    if others := [license for license in given if licenses and not is_allowed(license, licenses)]:
        return Reason.LICENSE, others[0]

    if facts[0].pruned:
        return Reason.PRUNED, "`webface prune --restore` has it fetched again"
    if Reason.AGE_UNSURE in ages and ruling != Ruling.ADULT:
        return Reason.AGE_UNSURE, "undated" if None in dates else "its date is not exact enough"
    return None
