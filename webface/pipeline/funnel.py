"""The funnel: how much came into each step, and why the rest was dropped."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, FromClause, func, select, true

from webface.crawler.deferred_downloads import Deferred, read_deferred
from webface.curate.export.dropped_labels import MISSING_FACES
from webface.curate.export.manifest_rows import IS_PHOTO_AVAILABLE
from webface.db import queries as q
from webface.db import schema as s
from webface.db.cached_counts import CachedCount
from webface.db.decisions import waiting_decisions
from webface.db.pending_work import (
    CRAWLS_UNDER_WAY,
    REBUILT_FROM,
    UNCOLLECTED_LINKS,
    UNDETECTED_PHOTOS,
    has_work,
    recorded_inputs,
)
from webface.db.sql import count, row_count
from webface.db.workspace import SETTINGS_FILE
from webface.errors import WebfaceError
from webface.pipeline.breakdown import Outcomes, count_by_group, count_removed_files
from webface.rules.reasons import Reason
from webface.settings import Stage, load_settings
from webface.vision.alignment import PROFILE_YAW

_INELIGIBLE = (Reason.AGE_UNSURE, Reason.MINOR, Reason.LICENSE, Reason.OPTED_OUT)


@dataclass(frozen=True)
class Step:
    """One step of the funnel.

    Attributes:
        total: How many came in.
        kept: How many passed.
        waiting: How many wait for a stage that has not run.
        dropped: How many were dropped, by reason, the commonest first.
    """

    total: int
    kept: int
    waiting: int
    dropped: dict[str, int]


@dataclass(frozen=True)
class Funnel:
    """What was found, what was dropped, and why.

    Attributes:
        deferred: The downloads that are put off, or None. With any, all the other counts are partial.
        dropped_pages: The pages, categories and roster rows that were skipped, by reason.
        links: The paths and addresses that the sources list.
        photos: The distinct files that those gave.
        faces: The faces detected in the photos.
        subjects: The people that the sources list.
        unknown_age: The number of subjects with no date of birth.
        doubtful_pairs: The number of pairs of subjects who may be one person.
        poses: For "frontal" and "profile", the number of "faces" and how many of those are "labelled".
        expected_wrong: The expected number of wrong labels in the dataset, or None if there is no estimate.
        questions: The length of the review queue at the last build.
        waiting_decisions: The number of decisions made or undone in review since the last build.
        next_stage: The first stage with work left, or None.
        conflicts: A sentence for each subject whose sources disagree on the date of birth.
        files: The sources' files, of which those that gave the dataset a face are kept. None until curated.
        bystanders: The number of faces that are nobody's best match. They are among the dropped `faces`.
        group_by: The column that was asked for, if any.
        groups: For each of that column's values, a step for its "tags" and one for its "subjects".
    """

    deferred: Deferred | None = field(default=None, kw_only=True)
    dropped_pages: dict[str, int]
    links: Step
    photos: Step
    faces: Step
    subjects: Step
    unknown_age: int = 0
    doubtful_pairs: int = 0
    poses: dict[str, dict[str, int]] = field(default_factory=dict)
    expected_wrong: float | None = None
    questions: int = 0
    waiting_decisions: int = 0
    next_stage: str | None = None
    conflicts: list[str] = field(default_factory=list)
    files: Step | None = None
    bystanders: int = 0
    group_by: str | None = None
    groups: dict[str, dict[str, Step]] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def for_datasheet(self) -> dict[str, Any]:
        """Return the dataset's counts as JSON, without the pipeline's progress."""
        names = (*self.steps(), "unknown_age", "poses", "expected_wrong")
        counts = {name: value for name, value in self.as_json().items() if name in names}
        for step in self.steps():  # photos that no source lists any more played no part in this dataset
            counts[step]["total"] -= counts[step]["dropped"].pop(Reason.UNLISTED, 0)
        return counts

    def steps(self) -> dict[str, Step]:
        return {"links": self.links, "photos": self.photos, "faces": self.faces, "subjects": self.subjects}

    def why_empty(self) -> str:
        """Return a clause that names the step at which the last face was lost."""
        if self.deferred:
            return f"the crawl is not finished. {self.deferred}".removesuffix(".")
        if not self.links.total and self.faces.total:
            return "the release's photos are local files. Give your copy of them with --root DIR"
        if not self.links.total:
            return (
                "the workspace has no photos. Give `webface build` a roster, a site, a photo list or a folder"
            )
        if not self.links.kept:
            return f"no photo could be collected: {_explained(self.links.dropped)}"
        if self.faces.kept:
            return "everybody in it is held out"
        if not self.photos.kept:
            return f"no face was found in any photo: {_explained(self.photos.dropped)}"
        ineligible = {code: number for code, number in self.faces.dropped.items() if code in _INELIGIBLE}
        if sum(ineligible.values()) * 2 > self.faces.total:
            return f"most faces are not eligible: {_explained(ineligible)}"
        if (unreachable := self.links.dropped.get(Reason.UNREACHABLE, 0)) > self.links.kept:
            return f"most photos could not be collected: {_explained({Reason.UNREACHABLE: unreachable})}"
        return f"every subject was dropped: {_explained(self.subjects.dropped)}"


def read_funnel(db: Connection, workspace: Path, group_by: str | None = None) -> Funnel:
    """Count the funnel as the catalog stands, whether or not every stage has run."""
    funnel = _rebuilt_funnel(db) if recorded_inputs(db, REBUILT_FROM) else _labelled_funnel(db)
    if group_by is not None:
        if not funnel.files:
            raise WebfaceError("Only a dataset that was labelled here can be grouped. Run `webface build`.")
        shares = load_settings(workspace / SETTINGS_FILE).split
        groups = {
            group: {"tags": _step_of(tags), "subjects": _step_of(subjects)}
            for group, (tags, subjects) in count_by_group(db, group_by, shares).items()
        }
        funnel = replace(funnel, group_by=group_by, groups=groups)
    deferred = read_deferred(db, workspace)
    return replace(funnel, deferred=deferred, next_stage="crawl") if deferred else funnel


def _labelled_funnel(db: Connection) -> Funnel:
    is_curated = not has_work(db, Stage.CURATE)
    dropped_faces = _DROPPED.read(db) if is_curated else count_dropped(db, s.assignments)
    faces = _step(db, s.faces, dropped_faces, row_count(db, s.faces) - row_count(db, s.assignments))
    subjects = _step(db, s.subjects, count_dropped(db, s.exclusions))
    if not is_curated:  # a filter may still drop any of them
        faces, subjects = _none_kept_yet(faces), _none_kept_yet(subjects)
    links = _links_step(db)
    files = _FILES.read(db) if is_curated else None
    return Funnel(
        files=files and _files_step(links, files["removed"]),
        bystanders=files["bystanders"] if files else 0,
        dropped_pages=count_dropped(db, s.pages),
        links=links,
        photos=_photos_step(db),
        faces=faces,
        subjects=subjects,
        unknown_age=count(db, select(s.subjects.c.id).where(s.subjects.c.born.is_(None))),
        doubtful_pairs=count(db, select(s.lookalikes).where(s.lookalikes.c.doubtful)),
        poses=_POSES.read(db),
        expected_wrong=_EXPECTED_WRONG.read(db) if is_curated else None,
        questions=row_count(db, s.questions),
        waiting_decisions=waiting_decisions(db),
        next_stage=next(_stages_with_work(db), None),
        conflicts=[
            f"{subject.name or 'Somebody under 18'} was born {subject.conflict}. {subject.born} counts."
            for subject in q.load_subjects(db, s.subjects.c.conflict.is_not(None))
        ],
    )


def _files_step(links: Step, removed: dict[str, int]) -> Step:
    outcomes = Outcomes({None: links.kept - sum(removed.values())})
    outcomes.update(links.dropped)
    outcomes.update(removed)
    return replace(_step_of(outcomes), total=links.total, waiting=links.waiting)


def _step_of(outcomes: Outcomes) -> Step:
    dropped = sorted((-number, reason) for reason, number in outcomes.items() if reason)
    return Step(outcomes.total(), outcomes[None], 0, {reason: -number for number, reason in dropped})


def _none_kept_yet(step: Step) -> Step:
    return replace(step, kept=0, waiting=step.waiting + step.kept)


def _links_step(db: Connection) -> Step:
    return _step(db, s.links, count_dropped(db, s.links), count(db, UNCOLLECTED_LINKS))


def _photos_step(db: Connection) -> Step:
    """Count the photos. A minor's erased photo counts only as a link, like one that was never downloaded."""
    is_unlisted = s.photos.c.id.in_(q.unlisted_photos)
    dropped = count_dropped(db, select(s.photos.c.reason).where(~is_unlisted).subquery())
    erased = dropped.pop(Reason.MINOR, 0)
    if unlisted := count(db, select(s.photos.c.id).where(is_unlisted)):
        dropped[Reason.UNLISTED.value] = unlisted
    total = row_count(db, s.photos) - erased
    waiting = count(db, UNDETECTED_PHOTOS.where(~is_unlisted))
    return Step(total, total - waiting - sum(dropped.values()), waiting, dropped)


def _expected_wrong(db: Connection) -> float | None:
    wrong: float | None = db.scalar(q.dataset_faces.add_columns(func.sum(1 - s.assignments.c.confidence)))
    return None if wrong is None else round(wrong, 1)


def _rebuilt_funnel(db: Connection) -> Funnel:
    """Count the funnel of a dataset that is rebuilt from links, where nothing is detected or labelled."""
    links, photos = _links_step(db), _photos_step(db)
    faces = count(db, select(s.given_faces.c.id))
    missing_faces = count_dropped(db, MISSING_FACES.subquery())
    subject_ids = select(s.given_faces.c.subject_id).distinct()
    subjects = count(db, subject_ids)
    faceless = subjects - count(db, subject_ids.where(IS_PHOTO_AVAILABLE))
    return Funnel(
        dropped_pages={},
        links=links,
        photos=replace(photos, kept=photos.kept + photos.waiting, waiting=0),
        faces=Step(faces, faces - sum(missing_faces.values()), 0, missing_faces),
        subjects=Step(subjects, subjects - faceless, 0, {Reason.TOO_FEW: faceless} if faceless else {}),
        next_stage="crawl" if links.waiting else None,
    )


def _stages_with_work(db: Connection) -> Iterator[str]:
    if db.scalar(select(CRAWLS_UNDER_WAY.exists() | UNCOLLECTED_LINKS.exists())):
        yield "crawl"
    for stage in Stage:
        if has_work(db, stage) or (stage == Stage.SEED and waiting_decisions(db)):
            yield stage.value


def _poses(db: Connection) -> dict[str, dict[str, int]]:
    """Count the frontal and the profile faces, and the labelled ones among them, in one pass."""
    is_frontal = s.faces.c.yaw < PROFILE_YAW
    conditions = (true(), q.is_labelled, is_frontal, is_frontal & q.is_labelled)
    counts = (
        select(*(func.count().filter(condition) for condition in conditions))
        .join_from(s.faces, s.assignments)
        .where(s.assignments.c.reason.is_distinct_from(Reason.UNLISTED))
    )
    faces, labelled, frontal_faces, frontal_labelled = map(int, db.execute(counts).one())
    poses = {
        "frontal": {"faces": frontal_faces, "labelled": frontal_labelled},
        "profile": {"faces": faces - frontal_faces, "labelled": labelled - frontal_labelled},
    }
    return {name: pose for name, pose in poses.items() if pose["faces"]}


def _step(db: Connection, rows: FromClause, dropped: dict[str, int], waiting: int = 0) -> Step:
    total = row_count(db, rows)
    return Step(total, total - waiting - sum(dropped.values()), waiting, dropped)


def count_dropped(db: Connection, outcomes: FromClause) -> dict[str, int]:
    """Count the rows that have a `reason`, by that reason, the commonest first."""
    reason = outcomes.c.reason
    counts = select(reason, func.count()).where(reason.is_not(None)).group_by(reason)
    return dict(db.execute(counts.order_by(func.count().desc(), reason)).all())


def _explained(dropped: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {code} ({Reason(code).meaning})" for code, number in dropped.items())


FUNNEL_COUNTS = _FILES, _DROPPED, _EXPECTED_WRONG, _POSES = (
    CachedCount("files", count_removed_files),
    CachedCount("dropped", lambda db: count_dropped(db, q.face_outcomes)),
    CachedCount("wrong", _expected_wrong),
    CachedCount("poses", _poses),
)
