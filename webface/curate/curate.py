"""The curate stage: hold back what may not be used, drop copies, then the subjects who cannot stay."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from sqlalchemy import Connection, Table, func, insert, select

from webface.ages import is_minor
from webface.arrays import Floats, unit
from webface.batches import batched
from webface.curate.benchmark_faces import benchmark_faces
from webface.curate.benchmarks import Benchmark
from webface.curate.confidence import confidences
from webface.curate.duplicates import compare_faces, surplus_copies
from webface.curate.overlap import Faces, Subject, overlap_of
from webface.db import schema as s
from webface.db.catalog import merged_into
from webface.db.objections import against_photos
from webface.db.staleness import Inputs, Stage, begin_stage, recorded_inputs
from webface.db.workspace import Workspace
from webface.reasons import Reason
from webface.settings import Settings
from webface.vision.cohort import Cohort
from webface.vision.pack import Pack

Outcome = tuple[str, str | None]  # a reason, and the particulars

_BARRED = (Reason.MINOR, Reason.OPTED_OUT, Reason.OVERLAP)  # these hold for a person under all their ids


def curate_inputs(settings: Settings, benchmarks: list[Benchmark]) -> Inputs:
    cleared = [benchmark.summary(settings.does("face-overlap")) for benchmark in benchmarks]
    used = settings.model_dump(
        mode="json", include={"min_images", "name_similarity", "namesakes", "licenses"}
    )
    return used | {"duplicates": settings.does("duplicates"), "benchmarks": cleared}


def curate(workspace: Workspace, benchmarks: list[Benchmark], pack: Pack, device: str) -> int:
    """Return the number of subjects looked at."""
    settings, inputs = workspace.settings, curate_inputs(workspace.settings, benchmarks)
    with workspace.catalog.connect() as db:
        if recorded_inputs(db, Stage.CURATE) == inputs:
            return 0
    overlap = _overlap(workspace, benchmarks, pack, device)
    if settings.does("duplicates"):
        compare_faces(workspace)

    with workspace.catalog.begin() as db:
        begin_stage(db, Stage.CURATE, inputs)
        holds = against_photos(db, settings.licenses)
        _add(db, s.holds, ((one.id, one.reason, one.detail) for one in holds))
        copies, confidence = (
            surplus_copies(db, workspace) if settings.does("duplicates") else {},
            confidences(db),
        )
        faces = {*confidence, *copies}
        _add(
            db, s.verdicts, ((face, confidence.get(face), *copies.get(face, (None, None))) for face in faces)
        )

        is_in = (s.face_outcomes.c.subject_id == s.subjects.c.id) & s.face_outcomes.c.reason.is_(None)
        images = select(func.count()).where(is_in).scalar_subquery().label("images")
        subjects = db.execute(select(s.subjects, images)).all()
        dropped = excluded_subjects(subjects, overlap, settings, _without_faces(db, settings))
        merges = merged_into(db).items()
        for subject, into in merges:
            if dropped[subject][0] in _BARRED and dropped.get(into, ("",))[0] != Reason.MINOR:
                dropped[into] = dropped[subject]
        for subject, into in merges:
            if dropped.get(into, ("",))[0] == Reason.MINOR:  # so that no id of theirs is named
                dropped[subject] = dropped[into]
        _add(db, s.exclusions, ((subject, *outcome) for subject, outcome in dropped.items()))
    return len(subjects)


def excluded_subjects(
    subjects: Sequence[Subject],
    overlap: Mapping[int, str],
    settings: Settings,
    without_faces: Mapping[int, Outcome] | None = None,
) -> dict[int, Outcome]:
    """By id, for rows of the subjects table that also give a number of `images`. The first reason stands."""
    dropped: dict[int, Outcome] = {}
    for subject in subjects:
        if is_minor(subject.born, subject.died, date.today()):
            dropped[subject.id] = Reason.MINOR, None
        elif subject.reservation:
            dropped[subject.id] = Reason.OPTED_OUT, subject.reservation
        elif subject.id in overlap:
            dropped[subject.id] = Reason.OVERLAP, overlap[subject.id]
        elif without_faces and subject.id in without_faces:
            dropped[subject.id] = without_faces[subject.id]
        elif subject.images < settings.min_images:
            dropped[subject.id] = (
                Reason.TOO_FEW,
                f"{subject.images} of the {settings.min_images} images needed",
            )
    return dropped


def _overlap(workspace: Workspace, benchmarks: list[Benchmark], pack: Pack, device: str) -> dict[int, str]:
    with workspace.catalog.connect() as db:
        subjects = db.execute(select(s.subjects)).all()
        arrays = db.scalar(select(s.calibration.c.cohort))
        centres = _centres(db)

    def faces_of(benchmark: Benchmark) -> Faces | None:
        if not (arrays and workspace.settings.does("face-overlap") and benchmark.photos):
            return None
        return Faces.of(
            benchmark, benchmark_faces(workspace, benchmark, pack, device), Cohort.from_arrays(arrays)
        )

    return overlap_of(subjects, benchmarks, workspace.settings, centres, faces_of)


def _centres(db: Connection) -> dict[int, Floats]:
    """Merged subjects share theirs."""
    person = func.coalesce(s.merges.c.into_id, s.seeds.c.subject_id)
    seeds = select(s.seeds.c.subject_id, person, s.seeds.c.wide).where(s.seeds.c.wide.is_not(None))
    rows = db.execute(seeds.outerjoin(s.merges, s.merges.c.subject_id == s.seeds.c.subject_id)).all()
    totals = defaultdict(list)
    for _, leader, wide in rows:
        totals[leader].append(wide)
    return {subject: unit(sum(totals[leader][1:], totals[leader][0])) for subject, leader, _ in rows}


def _without_faces(db: Connection, settings: Settings) -> dict[int, Outcome]:
    """The subjects to whom no face could be assigned."""
    unseeded = select(*s.seeds.c["subject_id", "reason", "detail"]).where(s.seeds.c.reason.is_not(None))
    found = {} if "labels" in settings.skip else {one: (why, how) for one, why, how in db.execute(unseeded)}
    merged = select(s.merges, *s.subjects.c["name", "key"]).join(
        s.subjects, s.subjects.c.id == s.merges.c.into_id
    )
    for row in db.execute(merged):
        found[row.subject_id] = (
            Reason.MERGED,
            f"into {row.name} ({row.key}), likeness {min(row.likeness, 1):.2f}",
        )
    return found


def _add(db: Connection, table: Table, rows: Iterable[tuple[object, ...]]) -> None:
    for batch in batched(rows, 1000):
        db.execute(insert(table), [dict(zip(table.c.keys(), row, strict=True)) for row in batch])
