"""The curate stage: apply the filters, and rank the review's questions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection, delete, func, select

from webface.curate.clearance import load_clearances
from webface.curate.face_quality import update_qualities
from webface.curate.filters import FILTERS
from webface.curate.filters.filter import Drop, Filter, Resources
from webface.curate.filters.overlap import OverlapFilter, OverlapMatch, benchmark_picture
from webface.curate.review_queue import SubjectOutcomes, rank_questions
from webface.curate.spot_check import dataset_sketch
from webface.db import queries as q
from webface.db import schema as s
from webface.db.background_query import background_query
from webface.db.pending_work import POWERLESS_CHECKS, StageInputs, begin_stage, record_inputs, recorded_inputs
from webface.db.sql import add_rows, raw_rows
from webface.db.workspace import Storage
from webface.rules.reasons import Reason
from webface.settings import Stage
from webface.util.console import log

# These reasons apply to a person under all their ids.
_PERSONAL_REASONS = (Reason.MINOR, Reason.OPTED_OUT, Reason.OVERLAP)


def curate(workspace: Storage, inputs: StageInputs, resources: Resources) -> int:
    """Decide which labelled faces and subjects stay, unless that is done. Return the number of subjects."""
    with workspace.catalog.connect() as db:
        if recorded_inputs(db, Stage.CURATE) == inputs.record:
            return 0
    filters = make_filters(workspace, inputs, resources)

    def drop_photos(db: Connection) -> dict[int, Drop]:
        return _first_of_each(drop for filter_ in filters for drop in filter_.drop_photos(db))

    with background_query(workspace.catalog, drop_photos) as wait_for_photos:
        for filter_ in filters:
            filter_.prepare()
        dropped_photos = wait_for_photos()
    with workspace.catalog.begin() as db:
        begin_stage(db, Stage.CURATE, inputs.record)
        add_rows(db, s.ineligible_photos, (drop[:3] for drop in dropped_photos.values()))
        update_qualities(db)
        _drop_faces(db, filters)
        images = _count_images(db)
        dropped = dropped_subjects(db, filters, images)
        add_rows(db, s.exclusions, (drop[:3] for drop in dropped.values()))
        reasons = {drop.id: drop.reason for drop in dropped.values()}
        overlap = next(filter_ for filter_ in filters if isinstance(filter_, OverlapFilter))
        _store_review_queue(db, SubjectOutcomes(images, reasons, inputs.settings.min_images), overlap)
        kept = [subject for subject in q.load_subjects(db) if subject.id not in dropped]
        record_inputs(db, POWERLESS_CHECKS, overlap.powerless_checks(kept, images))
        for benchmark in load_clearances(db).not_cleared:
            log(f"The dataset is not cleared of {benchmark['name']}: {benchmark['reason']}.")
    return len(images)


def make_filters(workspace: Storage, inputs: StageInputs, resources: Resources) -> list[Filter]:
    """Return an instance of every filter in `FILTERS`, in its order."""
    return [filter_type(workspace, inputs, resources) for filter_type in FILTERS.values()]


def dropped_subjects(db: Connection, filters: Sequence[Filter], images: Mapping[int, int]) -> dict[int, Drop]:
    """Return the subjects that the prepared filters drop, by id. `images` has each subject's count."""
    subjects = q.load_subjects(db)
    dropped = _first_of_each(
        drop for filter_ in filters for drop in filter_.drop_subjects(db, subjects, images)
    )
    merges = q.load_merges(db).merged_into.items()

    def is_minor(subject_id: int) -> bool:
        return subject_id in dropped and dropped[subject_id].reason == Reason.MINOR

    for subject_id, person_id in merges:
        if dropped[subject_id].reason in _PERSONAL_REASONS and not is_minor(person_id):
            dropped[person_id] = dropped[subject_id]._replace(id=person_id)
    for subject_id, person_id in merges:
        if is_minor(person_id):  # so that none of their ids is named in the export
            dropped[subject_id] = dropped[person_id]._replace(id=subject_id)
    return dropped


def _first_of_each(drops: Iterable[Drop]) -> dict[int, Drop]:
    first: dict[int, Drop] = {}
    for drop in drops:
        first.setdefault(drop.id, drop)
    return first


def _drop_faces(db: Connection, filters: Sequence[Filter]) -> None:
    """Store each filter's drops before the next one runs, so that it sees which faces are left."""
    dropped: set[int] = set()
    for filter_ in filters:
        drops = _first_of_each(drop for drop in filter_.drop_faces(db) if drop.id not in dropped)
        add_rows(db, s.curated_faces, ((face_id, *drop[1:]) for face_id, drop in drops.items()))
        dropped.update(drops)


def _count_images(db: Connection) -> dict[int, int]:
    """Return how many faces each subject has left, by id."""
    labels = raw_rows(db, q.dataset_faces.add_columns(s.assignments.c.subject_id))
    counts = Counter(subject_id for (subject_id,) in labels)
    return {subject_id: counts[subject_id] for subject_id in db.scalars(select(s.subjects.c.id))}


def _store_review_queue(db: Connection, outcomes: SubjectOutcomes, overlap: OverlapFilter) -> None:
    """Replace the questions, the benchmark matches that they show, and the snapshot of the dataset."""
    merges = q.load_merges(db)
    matches: dict[tuple[int, str], OverlapMatch] = {}  # by person, and name in the benchmark
    for match in overlap.matches:
        if match.removes or match.uncertainty:
            person_id = merges.person_of(match.subject_id)
            matches.setdefault((person_id, match.name), replace(match, subject_id=person_id))
    questions = rank_questions(db, outcomes, list(matches.values()))
    in_question = {(question.subject_id, question.name) for question in questions if question.name}
    for table in (s.overlaps, s.questions, s.queue_snapshot):
        db.execute(delete(table))
    pictures = {
        key: benchmark_picture(matches[key], overlap.resources.exclude_lists)
        for key in in_question & matches.keys()
    }
    add_rows(
        db,
        s.overlaps,
        (
            (*key, match.benchmark, match.evidence, match.removes, pictures.get(key))
            for key, match in matches.items()
        ),
    )
    add_rows(db, s.questions, ((rank, *question[1:]) for rank, question in enumerate(questions, 1)))
    last_step = db.scalar(select(func.max(s.decisions.c.step))) or 0
    add_rows(db, s.queue_snapshot, [(1, last_step, dataset_sketch(db, outcomes.dataset_size))])
