"""The curate stage: hold back the photos that may not be used, and drop the subjects who cannot stay."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from sqlalchemy import Row, exists, func, insert, select

from webface.ages import is_minor
from webface.batches import batched
from webface.curate.benchmarks import Benchmark
from webface.db import schema as s
from webface.db.objections import against_photos
from webface.db.staleness import Inputs, Stage, begin_stage, recorded_inputs
from webface.db.workspace import Workspace
from webface.names import nearest_names
from webface.reasons import Reason
from webface.settings import Settings

Outcome = tuple[str, str | None]  # a reason, and the particulars


def curate_inputs(settings: Settings, benchmarks: list[Benchmark]) -> Inputs:
    cleared = [benchmark.summary() for benchmark in benchmarks]
    used = settings.model_dump(mode="json", include={"min_images", "name_similarity", "licenses"})
    return used | {"benchmarks": cleared}


def curate(workspace: Workspace, benchmarks: list[Benchmark]) -> int:
    """Return the number of subjects looked at."""
    settings, inputs = workspace.settings, curate_inputs(workspace.settings, benchmarks)
    labelled = (s.assignments.c.subject_id == s.subjects.c.id) & s.assignments.c.reason.is_(None)
    is_held = exists().where(s.holds.c.photo_id == s.faces.c.photo_id)
    images = select(func.count()).join_from(s.assignments, s.faces).where(labelled, ~is_held)
    with workspace.catalog.begin() as db:
        if recorded_inputs(db, Stage.CURATE) == inputs:
            return 0
        begin_stage(db, Stage.CURATE, inputs)
        for batch in batched(against_photos(db, settings.licenses), 1000):
            rows = [{"photo_id": one.id, "reason": one.reason, "detail": one.detail} for one in batch]
            db.execute(insert(s.holds), rows)

        subjects = db.execute(select(s.subjects, images.scalar_subquery().label("images"))).all()
        unseeded = db.execute(
            select(*s.seeds.c["subject_id", "reason", "detail"]).where(s.seeds.c.reason.is_not(None))
        )
        dropped = excluded_subjects(
            subjects, {id_: (why, how) for id_, why, how in unseeded}, settings, benchmarks
        )
        if rows := [{"subject_id": id_, "reason": why, "detail": how} for id_, (why, how) in dropped.items()]:
            db.execute(insert(s.exclusions), rows)
    return len(subjects)


def excluded_subjects(
    subjects: Sequence[Row[*tuple[Any, ...]]],
    unseeded: Mapping[int, Outcome],
    settings: Settings,
    benchmarks: list[Benchmark],
) -> dict[int, Outcome]:
    """By id, for rows of the subjects table that also give a number of `images`. The first reason stands."""
    dropped: dict[int, Outcome] = {}
    for subject in subjects:
        if is_minor(subject.born, subject.died, date.today()):
            dropped[subject.id] = Reason.MINOR, None
        elif subject.reservation:
            dropped[subject.id] = Reason.OPTED_OUT, subject.reservation
    for benchmark in benchmarks:
        matches = nearest_names(
            [subject.name for subject in subjects], benchmark.names, settings.name_similarity
        )
        for at, (match, similarity) in matches.items():
            detail = f"{match} in {benchmark.title}, name similarity {similarity:.2f}"
            dropped.setdefault(subjects[at].id, (Reason.OVERLAP, detail))
    for subject in subjects:
        if subject.id in unseeded:
            dropped.setdefault(subject.id, unseeded[subject.id])
        elif subject.images < settings.min_images:
            detail = f"{subject.images} of the {settings.min_images} images needed"
            dropped.setdefault(subject.id, (Reason.TOO_FEW, detail))
    return dropped
