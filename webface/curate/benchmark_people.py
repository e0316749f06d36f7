"""Set the subjects against the benchmarks' people, and let reviewers have the last word."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from PIL import Image, ImageOps
from sqlalchemy import Connection, func, select

from webface.arrays import Floats, unit
from webface.curate.benchmark_faces import benchmark_faces
from webface.curate.benchmarks import Benchmark
from webface.curate.overlap import Faces, Match, OverlapInputs, find_matches
from webface.db import schema as s
from webface.db.catalog import merged_into
from webface.db.decisions import Ruling, on_overlaps
from webface.db.workspace import Storage
from webface.vision.cohort import Cohort
from webface.vision.executors import Compute
from webface.vision.images import BrokenImageError, decode
from webface.vision.pack import Pack
from webface.vision.previews import as_jpeg

_SHOWN, _SIDE = 3, 200  # photos of a person, and pixels of each


def match_benchmarks(workspace: Storage, inputs: OverlapInputs, pack: Pack, compute: Compute) -> list[Match]:
    with workspace.catalog.connect() as db:
        subjects = db.execute(select(s.subjects).order_by(s.subjects.c.key)).all()
        arrays = db.scalar(select(s.calibration.c.cohort))
        centres, into = _centres(db), merged_into(db)
        said = on_overlaps(db, into)

    def faces_of(benchmark: Benchmark) -> Faces | None:
        if not (arrays and inputs.by_face and benchmark.photos):
            return None
        embedded = benchmark_faces(workspace, benchmark, pack, compute)
        return Faces.of(benchmark, embedded, Cohort.from_arrays(arrays))

    # What a reviewer has recognised stays out, though another pack may see no likeness.
    recognised = [
        Match(person, name, "the same person, says a reviewer", True, benchmark=benchmark.title)
        for (person, name), ruling in said.items()
        for benchmark in inputs.benchmarks
        if ruling == Ruling.OVERLAP and name in benchmark.names
    ]
    found = find_matches(subjects, inputs, centres, faces_of)
    return recognised + [
        replace(one, removes=False, doubt=0)
        if (into.get(one.subject_id, one.subject_id), one.name) in said
        else one
        for one in found
    ]


def picture_of(match: Match, benchmarks: list[Benchmark]) -> bytes | None:
    """A JPEG of the matched person's photos side by side, if the benchmark has any."""
    photos = []
    for benchmark in (one for one in benchmarks if one.title == match.benchmark):
        for file in [file for name, file in benchmark.photos if name == match.name][:_SHOWN]:
            with suppress(BrokenImageError):
                photos.append(ImageOps.pad(decode(file), (_SIDE, _SIDE)))
    if not photos:
        return None
    strip = Image.new("RGB", (_SIDE * len(photos), _SIDE))
    for at, photo in enumerate(photos):
        strip.paste(photo, (at * _SIDE, 0))
    return as_jpeg(strip)


def _centres(db: Connection) -> dict[int, Floats]:
    """Merged subjects share theirs."""
    person = func.coalesce(s.merges.c.into_id, s.seeds.c.subject_id)
    seeds = select(s.seeds.c.subject_id, person, s.seeds.c.wide).where(s.seeds.c.wide.is_not(None))
    rows = db.execute(seeds.outerjoin(s.merges, s.merges.c.subject_id == s.seeds.c.subject_id)).all()
    totals = defaultdict(list)
    for _, leader, wide in rows:
        totals[leader].append(wide)
    return {subject: unit(sum(totals[leader][1:], totals[leader][0])) for subject, leader, _ in rows}
