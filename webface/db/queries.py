"""The queries that several parts of the pipeline share. Each rule about the catalog's rows is here once."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    Integer,
    Select,
    case,
    cast,
    exists,
    func,
    select,
    union_all,
)

from webface.db import schema as s
from webface.db.rows import Link, SourceRow, Subject
from webface.db.sql import Ids, fetch
from webface.rules.dates import OPEN_END
from webface.rules.reasons import Reason
from webface.vision.score_normalisation import Cohort

# Which faces are in the dataset. These selects have no columns: callers add the ones that they need.

# `assign` can drop a face. So can a filter: with its photo, by itself, or with its subject, in that order.
filter_reason = func.coalesce(s.ineligible_photos.c.reason, s.curated_faces.c.reason)
filter_detail = func.coalesce(s.ineligible_photos.c.detail, s.curated_faces.c.detail)
face_reason = func.coalesce(s.assignments.c.reason, filter_reason, s.exclusions.c.reason)
face_detail = func.coalesce(filter_detail, s.exclusions.c.detail)
is_labelled = s.assignments.c.reason.is_(None)
label_confidence = case((is_labelled, s.assignments.c.confidence)).label("confidence")
labels_excluded_subject = (s.exclusions.c.subject_id == s.assignments.c.subject_id) & is_labelled

assigned_faces = select().select_from(
    s.assignments.join(s.faces)
    .join(s.photos)
    .outerjoin(s.ineligible_photos)
    .outerjoin(s.curated_faces)
    .outerjoin(s.exclusions, labels_excluded_subject)
)
dataset_faces = assigned_faces.where(face_reason.is_(None))

# The catalog offers this to users, as the view of the same name.
face_outcomes = (
    assigned_faces.outerjoin(s.subjects, (s.subjects.c.id == s.assignments.c.subject_id) & is_labelled)
    .add_columns(s.faces.c.id.label("face_id"), s.photos.c.sha256, *s.faces.c["x1", "y1", "x2", "y2"])
    .add_columns(s.subjects.c.id.label("subject_id"), *s.subjects.c["key", "name"])
    .add_columns(s.assignments.c.score, label_confidence)
    .add_columns(face_reason.label("reason"), face_detail.label("detail"))
    .subquery("face_outcomes")
)


# From a subject to their person. A person has the id of the subject into whom the others were merged.


class Merges:
    """Which subjects are one person."""

    def __init__(self, merged_into: Mapping[int, int]) -> None:
        self.merged_into = merged_into
        self._merged = defaultdict[int, list[int]](list)
        for subject_id, person_id in merged_into.items():
            self._merged[person_id].append(subject_id)

    def person_of(self, subject_id: int) -> int:
        return self.merged_into.get(subject_id, subject_id)

    def subjects_of(self, person_id: int) -> list[int]:
        return [person_id, *self._merged.get(person_id, ())]


def load_merges(db: Connection) -> Merges:
    return Merges(dict(db.execute(select(s.merges.c.subject_id, s.merges.c.into_id)).all()))


def person_of(subject_id: ColumnElement[int]) -> ColumnElement[int]:
    """Return `Merges.person_of` as a SQL expression."""
    merge = s.merges.alias()
    into = select(merge.c.into_id).where(merge.c.subject_id == subject_id).correlate_except(merge)
    return func.coalesce(into.scalar_subquery(), subject_id)


def same_person(subject_id: ColumnElement[int]) -> CompoundSelect[Any]:
    """Select the ids of all the subjects who are one person with this one, itself included."""
    merge, person = s.merges.alias(), person_of(subject_id)
    merged = select(merge.c.subject_id).where(merge.c.into_id == person)
    return union_all(select(person).correlate_except(None), merged.correlate_except(merge))


def doubtful_pairs(db: Connection) -> list[tuple[int, int]]:
    """Return the ids of the pairs of subjects who may be one person, and wait for review."""
    pairs = select(s.lookalikes.c.subject_id, s.lookalikes.c.other_id).where(s.lookalikes.c.doubtful)
    return [(subject_id, other_id) for subject_id, other_id in db.execute(pairs)]


# Photos and tags.

tagged_links = s.tags.join(s.links)
tagged_person = person_of(s.tags.c.subject_id)
detector_score = func.nullif(s.faces.c.confidence, 0).label("detector_score")  # an aligned crop has none
has_embedding = func.length(s.embeddings.c.vector) > 0  # pruning leaves an empty one
# A minor's photo leaves a row without pixels or faces, so that it is not collected again.
is_erased = s.photos.c.reason == Reason.MINOR
is_listed = exists().where(s.links.c.photo_id == s.photos.c.id).correlate(s.photos)
unlisted_photos = (
    select(s.withdrawn.c.photo_id)
    .where(~exists().where(s.links.c.photo_id == s.withdrawn.c.photo_id).correlate(s.withdrawn))
    .correlate(None)
)


def photos_of(subject_ids: Ids) -> Select[int]:
    """Select the ids of the photos in which any of these subjects is tagged."""
    tagged = select(s.links.c.photo_id).select_from(tagged_links)
    return tagged.where(s.tags.c.subject_id.in_(subject_ids)).correlate(None)


def load_tags(db: Connection, photo_ids: list[int]) -> dict[int, list[int]]:
    """Return the ids of the subjects tagged in each photo, in the order of their keys."""
    rows = db.execute(
        select(s.links.c.photo_id, s.subjects.c.id)
        .select_from(tagged_links.join(s.subjects, s.subjects.c.id == s.tags.c.subject_id))
        .where(s.links.c.photo_id.in_(photo_ids))
        .group_by(s.links.c.photo_id, s.subjects.c.id)
        .order_by(s.subjects.c.key)
    )
    tagged = defaultdict(list)
    for photo_id, subject_id in rows:
        tagged[photo_id].append(subject_id)
    return tagged


# Dates.


def last_year(iso: ColumnElement[str]) -> ColumnElement[int]:
    """Return the year of `dates.last_day` as a SQL expression."""
    end = func.substr(iso, func.instr(iso, "/") + 1)
    return cast(func.replace(end, OPEN_END, "9999"), Integer)  # a date's first number is its year


# Whole rows.


def load_subjects(db: Connection, *where: ColumnElement[bool]) -> list[Subject]:
    """Return the subjects that meet the conditions, in the order of their keys."""
    return fetch(db, Subject, select(s.subjects).where(*where).order_by(s.subjects.c.key))


def load_sources(db: Connection, *where: ColumnElement[bool]) -> list[SourceRow]:
    """Return the sources that meet the conditions, in the order of their locations."""
    return fetch(db, SourceRow, select(s.sources).where(*where).order_by(s.sources.c.location))


def load_links(db: Connection, *where: ColumnElement[bool]) -> list[Link]:
    return fetch(db, Link, select(s.links).where(*where))


def subject_keys(db: Connection) -> dict[int, str]:
    return dict(db.execute(select(s.subjects.c.id, s.subjects.c.key)).all())


def load_cohort(db: Connection) -> Cohort | None:
    """Return the stored calibration's cohort, or None if the workspace is not calibrated."""
    arrays = db.scalar(select(s.calibration.c.cohort))
    return Cohort.from_arrays(arrays) if arrays else None
