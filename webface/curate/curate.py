"""The curate stage: drop the subjects who are in a benchmark, then those with too few images."""

from sqlalchemy import func, insert, select

from webface.curate.benchmarks import Benchmark
from webface.db import schema as s
from webface.db.staleness import Inputs, Stage, begin_stage, recorded_inputs
from webface.db.workspace import Workspace
from webface.names import nearest_names
from webface.reasons import Reason
from webface.settings import Settings


def curate_inputs(settings: Settings, benchmarks: list[Benchmark]) -> Inputs:
    cleared = [benchmark.summary() for benchmark in benchmarks]
    return settings.model_dump(include={"min_images", "name_similarity"}) | {"benchmarks": cleared}


def curate(workspace: Workspace, benchmarks: list[Benchmark]) -> int:
    """Return the number of subjects looked at."""
    settings, inputs = workspace.settings, curate_inputs(workspace.settings, benchmarks)
    labelled = (s.assignments.c.subject_id == s.subjects.c.id) & s.assignments.c.reason.is_(None)
    images = select(func.count()).where(labelled).scalar_subquery().label("images")
    with workspace.catalog.connect() as db:
        if recorded_inputs(db, Stage.CURATE) == inputs:
            return 0
        query = select(s.subjects.c.id, s.subjects.c.name, s.seeds.c.reason, s.seeds.c.detail, images)
        subjects = db.execute(query.join_from(s.subjects, s.seeds)).all()

    dropped: dict[int, tuple[str, str]] = {}
    for benchmark in benchmarks:
        matches = nearest_names(
            [subject.name for subject in subjects], benchmark.names, settings.name_similarity
        )
        for at, (match, similarity) in matches.items():
            detail = f"{match} in {benchmark.title}, name similarity {similarity:.2f}"
            dropped.setdefault(subjects[at].id, (Reason.OVERLAP, detail))
    for subject in subjects:
        if subject.reason:
            dropped.setdefault(subject.id, (subject.reason, subject.detail))
        elif subject.images < settings.min_images:
            detail = f"{subject.images} of the {settings.min_images} images needed"
            dropped.setdefault(subject.id, (Reason.TOO_FEW, detail))

    with workspace.catalog.begin() as db:
        begin_stage(db, Stage.CURATE, inputs)
        if rows := [{"subject_id": id_, "reason": why, "detail": how} for id_, (why, how) in dropped.items()]:
            db.execute(insert(s.exclusions), rows)
    return len(subjects)
