"""Count the sources' files and tags by their outcomes: in all, and for each value of a column."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, func, select

from webface.curate.export.dropped_labels import tag_outcomes
from webface.curate.splits import person_splits
from webface.dataset.manifest_columns import RESERVED_COLUMNS
from webface.db import queries as q
from webface.db import schema as s
from webface.db.own_columns import Cells, OwnColumns
from webface.db.sources import source_names
from webface.db.sql import raw_rows
from webface.errors import WebfaceError
from webface.rules.reasons import Reason

_NO_LABEL = (Reason.NO_MATCH, Reason.FITS_ANOTHER, Reason.OUTMATCHED, Reason.OUTSIDE_BOX)

Outcomes = Counter[str | None]  # by reason, or None for what is kept
GroupOf = Callable[[int, int, Cells | None], str]  # takes a person's id, a source's id and a row's cells


def count_removed_files(db: Connection) -> dict[str, Any]:
    """Count the collected files that gave the dataset no face, by reason, and the bystanders' faces.

    A bystander is not the best match for any tag of their photo.
    """
    uncollected = set(db.scalars(select(s.links.c.id).where(s.links.c.reason.is_not(None))))
    reasons, candidates = defaultdict(list), set()
    for tag in tag_outcomes(db):
        candidates.add(tag.face_id)
        if tag.link_id not in uncollected:
            reasons[tag.link_id].append(tag.reason)
    shared = select(s.tags.c.link_id, func.count()).group_by(s.tags.c.link_id).having(func.count() > 1)
    tag_counts = dict(raw_rows(db, shared))
    removed = Counter(lost[0] for link_id, lost in reasons.items() if len(lost) == tag_counts.get(link_id, 1))
    unlabelled = select(s.assignments.c.face_id).where(s.assignments.c.reason.in_(_NO_LABEL))
    return {"removed": removed, "bystanders": sum(id_ not in candidates for id_ in db.scalars(unlabelled))}


def count_by_group(db: Connection, column: str, shares: str) -> dict[str, tuple[Outcomes, Outcomes]]:
    """Return the outcomes of the tags and of the subjects, for each value of a column."""
    group_of = _grouping(db, column, shares)
    merges = q.load_merges(db)
    reason_of = {(tag.link_id, tag.listing_id): tag.reason for tag in tag_outcomes(db)}
    tags, subjects = defaultdict[str, Outcomes](Counter), defaultdict[str, set[int]](set)
    rows = select(*s.tags.c["link_id", "listing_id", "subject_id", "own_columns"]).select_from(q.tagged_links)
    for tag in db.execute(rows.add_columns(s.links.c.source_id)):
        group = group_of(merges.person_of(tag.subject_id), tag.source_id, tag.own_columns)
        tags[group][reason_of.get((tag.link_id, tag.listing_id))] += 1
        subjects[group].add(tag.subject_id)
    # Somebody of whom no photo was found is in a group too.
    untagged = select(*s.listings.c["subject_id", "source_id"]).where(
        s.listings.c.subject_id.not_in(select(s.tags.c.subject_id))
    )
    for subject_id, source_id in db.execute(untagged):
        subjects[group_of(merges.person_of(subject_id), source_id, None)].add(subject_id)
    excluded: dict[int, str] = dict(db.execute(select(*s.exclusions.c["subject_id", "reason"])).all())
    return {group: (tags[group], Counter(map(excluded.get, subjects[group]))) for group in sorted(subjects)}


def _grouping(db: Connection, column: str, shares: str) -> GroupOf:
    own = OwnColumns(db, RESERVED_COLUMNS)
    # A heading as the user wrote it wins over our own column of that name.
    for wanted in (f"own_{column}".casefold(), column.casefold()):
        for name in own.names:
            if name.casefold() == wanted:
                return _by_own_column(own, name)
    if column == "source":
        names = source_names(db)
        return lambda _, source_id, __: names[source_id]
    if column == "split":
        splits = person_splits(db, shares)
        return lambda person_id, _, __: splits.get(person_id, "train")
    choices = ", ".join(["source", "split", *own.names])
    raise WebfaceError(f"There is no column '{column}' to group by. Choose from {choices}.")


def _by_own_column(own: OwnColumns, name: str) -> GroupOf:
    return lambda person_id, _, cells: own.cells(person_id, cells).get(name, "")
