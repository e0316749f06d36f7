"""Measure the review page's response times, on a synthetic catalog of 10,000 subjects and 500,000 faces."""

import hashlib
import random
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import requests
from sqlalchemy import Table, insert

from benchmarks.command import webface
from benchmarks.figures import Figure
from benchmarks.review_queue import review_server
from webface import pipeline
from webface.curate.stage import curate
from webface.db import schema as s
from webface.db.backfill import backfill
from webface.db.workspace import read_workspace
from webface.pipeline.context import Context
from webface.pipeline.stages import stage_inputs
from webface.review.save_decisions import DecisionRequest, FaceLocation, save_step
from webface.settings import Stage
from webface.util.batching import batched

_SUBJECTS = 10_000
_FACES = 500_000
_LARGEST_SUBJECT = 2_000  # photos
_DECISIONS = 3_000  # more than an hour's work, all waiting for a build
_TARGET_SECONDS = 0.3
_SYLLABLES = ["ka", "lo", "zoë", "mi", "ran", "tes", "vu", "ör", "ne", "sha"]


def speed(root: Path) -> Iterator[Figure]:
    """Make the catalog in `root`, and time each kind of request before and after many decisions."""
    _make_catalog(root)
    rng = random.Random(0)
    with review_server(root) as api:
        yield from _response_times(api, rng, "")
        _accept_top_of_queue(root)
        yield from _response_times(api, rng, f", with {_DECISIONS:,} decisions waiting")
    yield Figure("`webface report`", f"{webface('report', '-w', root).seconds:.1f} s")


def _response_times(api: str, rng: random.Random, title_suffix: str) -> Iterator[Figure]:
    paths: dict[str, Callable[[], str]] = {
        "The queue": lambda: "queue",
        "The search": lambda: f"subjects?q={rng.choice(['', 'a', 'zoë', 'ka lo', 'nobody'])}",
        "A subject": lambda: f"subject?id=p{rng.randrange(_SUBJECTS)}",
        f"The largest subject, of {_LARGEST_SUBJECT:,} photos": lambda: "subject?id=p0",
        "The export's state": lambda: "state",
    }
    for title, make_path in paths.items():
        seconds = [_time_request(api + make_path()) for _ in range(20)]
        times = f"{1000 * statistics.median(seconds):.0f} ms, {1000 * max(seconds):.0f} ms"
        is_met = max(seconds) < _TARGET_SECONDS
        yield Figure(f"{title}{title_suffix}: median, slowest", times, "< 300 ms", is_met)


def _time_request(url: str) -> float:
    started = time.perf_counter()
    requests.get(url).raise_for_status()
    return time.perf_counter() - started


def _make_catalog(root: Path) -> None:
    """Insert synthetic rows as far as `assign`, with no pixels or embeddings, and run the real `curate`."""
    pipeline.init(root, exclude="none", skip="duplicates")
    # Inserting a tag invalidates its photo's assignments, so those go in last.
    tables = sorted(s.metadata.sorted_tables, key=lambda table: table is s.assignments)
    with read_workspace(root) as workspace:
        with workspace.catalog.begin() as db:
            db.execute(insert(s.sources), {"id": 1, "location": "made up"})
            for batch in batched(_synthetic_rows(), 50_000):
                for table in tables:
                    if rows := [row for row_table, row in batch if row_table is table]:
                        db.execute(insert(table), rows)
        backfill(workspace.catalog)
        context = Context(workspace.root, workspace.settings.changed({"exclude": "none"}))
        curate(workspace.storage, stage_inputs(context, Stage.CURATE), context)


def _synthetic_rows() -> Iterator[tuple[Table, dict]]:
    """Yield (table, row). Subject 1 is the largest, and the others' numbers of photos are log-normal."""
    rng = random.Random(0)
    for subject_id in range(1, _SUBJECTS + 1):
        key = f"p{subject_id - 1}"
        name = " ".join("".join(rng.choices(_SYLLABLES, k=3)).title() for _ in range(2))
        yield s.subjects, {"id": subject_id, "key": key, "name": name}
        listing = {"source_id": 1, "own_id": key, "name": name}
        yield s.listings, {"id": subject_id, "subject_id": subject_id, **listing}

    weights = np.cumsum([rng.lognormvariate(0, 0.8) for _ in range(_SUBJECTS - 1)]).tolist()
    face_id = 0
    for photo_id in range(1, _FACES):
        tagged = set(rng.choices(range(2, _SUBJECTS + 1), cum_weights=weights, k=rng.choice([1, 1, 2])))
        if photo_id % 100 == 0 and photo_id <= 100 * _LARGEST_SUBJECT:
            tagged.add(1)
        yield from _photo_rows(photo_id, tagged)
        faces = [(subject_id, None) for subject_id in tagged]
        if rng.random() < 0.3:  # a bystander
            faces.append((min(tagged), "no_match"))
        for index, (subject_id, reason) in enumerate(faces):
            face_id += 1
            if face_id > _FACES:
                return
            box = {"x1": 200 * index, "y1": 100, "x2": 200 * index + 150, "y2": 280}
            detection = {"confidence": 1, "landmarks": np.zeros(10), "yaw": rng.random() / 3}
            yield s.faces, {"id": face_id, "photo_id": photo_id, **box, **detection}
            confidence = rng.random() ** 8 / 2 if reason else 1 - rng.random() ** 8 / 10
            match = {
                "score": rng.gauss(0.05 if reason else 0.6, 0.08),
                "confidence": confidence,
                "reason": reason,
            }
            yield s.assignments, {"face_id": face_id, "subject_id": subject_id, **match}


def _photo_rows(photo_id: int, tagged: set[int]) -> Iterator[tuple[Table, dict]]:
    sha256 = hashlib.sha256(str(photo_id).encode()).hexdigest()
    yield s.photos, {"id": photo_id, "sha256": sha256, "searched": True, "width": 900, "height": 600}
    yield s.links, {"id": photo_id, "source_id": 1, "location": sha256, "image": sha256, "photo_id": photo_id}
    for subject_id in tagged:
        yield s.tags, {"link_id": photo_id, "listing_id": subject_id, "subject_id": subject_id, "main": False}


def _accept_top_of_queue(root: Path) -> None:
    top_faces = (
        "SELECT key, sha256, x1, y1, x2, y2 FROM questions JOIN face_outcomes USING (face_id) "
        f"ORDER BY place LIMIT {_DECISIONS}"
    )
    with read_workspace(root) as workspace, workspace.catalog.connect() as db:
        faces = db.exec_driver_sql(top_faces).all()
        if len(faces) < _DECISIONS:
            raise RuntimeError(f"The queue has only {len(faces):,} faces, so its times would mean nothing.")
        for key, sha256, *box in faces:
            step = DecisionRequest(kind="accept", subject=key, faces=[FaceLocation(photo=sha256, box=box)])
            save_step(workspace.catalog, step, "benchmark")
