"""The rows of the report's tables."""

import json
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select

from webface.curate.export.manifest_rows import EXPORTED_FACES
from webface.db import schema as s
from webface.db.cached_counts import CachedCount
from webface.db.photo_store import PhotoStore
from webface.rules.reasons import Reason
from webface.util.console import log
from webface.vision.alignment import quarter_turns
from webface.vision.thumbnails import face_thumbnail

# People and images, from Huang et al. 2007 and Yi et al. 2014.
PUBLISHED_SIZES = {"LFW": (5_749, 13_233), "CASIA-WebFace": (10_575, 494_414)}
_SHOWN_LICENCES = 10
_SHOWN_SUBJECTS = 12
_SHOWN_FACES = 8  # of each subject


@dataclass(frozen=True)
class BenchmarkRow:
    """One network's results on one benchmark."""

    network: str
    trained_on: str
    benchmark: str
    figures: dict[str, str]  # by scheme
    cleared: bool | None  # whether the benchmark's people were left out of training; None if unknown


def _licences(db: Connection) -> list[tuple[str, int]]:
    """Count the dataset's faces by their photo's licence, the commonest first. Rare ones share a row."""
    licence = func.coalesce(EXPORTED_FACES.selected_columns.license, "Unknown")
    counted = EXPORTED_FACES.with_only_columns(licence, func.count()).group_by(licence)
    rows = [(name, faces) for name, faces in db.execute(counted.order_by(func.count().desc(), licence))]
    shown = [row for rank, row in enumerate(rows) if rank < _SHOWN_LICENCES or row[0] == "Unknown"]
    rest = [faces for name, faces in rows[_SHOWN_LICENCES:] if name != "Unknown"]
    return [*shown, (f"{len(rest):,} more", sum(rest))] if rest else shown


LICENCES = CachedCount("licences", _licences)


def overlapping_subjects(db: Connection) -> list[tuple[str, str]]:
    """Return the name of each subject who was removed as one of a benchmark's people, and the evidence."""
    removed = (
        select(s.subjects.c.name, s.exclusions.c.detail)
        .join(s.exclusions)
        .where(s.exclusions.c.reason == Reason.OVERLAP)
        .order_by(*s.subjects.c["name", "key"])
    )
    return [(name, detail) for name, detail in db.execute(removed)]


def latest_benchmarks(root: Path) -> list[BenchmarkRow]:
    """Read the newest results that `evaluate` left in the workspace."""
    files = sorted(root.glob("evaluations/*/results.json"), key=lambda file: file.stat().st_mtime_ns)
    if not files:
        return []
    try:
        first = json.loads(files[-1].read_bytes())
        return [row for result in (first, *first["others"]) for row in _benchmark_rows(result)]
    except (ValueError, KeyError, TypeError):
        log(f"The report has no benchmark table, since {files[-1]} is not as `webface evaluate` writes it.")
        return []


def _benchmark_rows(result: dict[str, Any]) -> Iterator[BenchmarkRow]:
    def as_text(figures: dict[str, Any]) -> str:
        if "rank_1" in figures:
            return f"rank 1: {figures['rank_1']:.2f}"
        if "accuracy" in figures:
            return f"{figures['accuracy']:.2f} ± {figures['se']:.2f}"
        return ", ".join(
            f"{name.upper()} {figures[name]:.2f}" for name in ("vr", "dir") if figures[name] is not None
        )

    run = result["training"]
    trained_on = f"{run['faces']:,} faces of {run['people']:,}" if run else "not trained here"
    for key, benchmark in result["benchmarks"].items():
        figures = {scheme: as_text(values) for scheme, values in result[key].items()}
        yield BenchmarkRow(result["name"], trained_on, benchmark["title"], figures, benchmark["cleared"])


def sample_faces(db: Connection, store: PhotoStore) -> list[tuple[str, list[str]]]:
    """Return a few subjects' names, each with thumbnails as base64 JPEGs.

    They are taken in the order of the photos' hashes, so the sample is unbiased.
    """
    faces = EXPORTED_FACES.order_by(s.photos.c.sha256)
    named = faces.join(s.subjects, s.subjects.c.id == s.assignments.c.subject_id)
    first = db.execute(named.with_only_columns(*s.subjects.c["id", "name"]).limit(10 * _SHOWN_SUBJECTS))
    names = {row.id: row.name for row in first}

    def thumbnails(subject_id: int) -> Iterator[str]:
        for face in db.execute(faces.where(s.assignments.c.subject_id == subject_id).limit(_SHOWN_FACES)):
            box = np.array([face.x1, face.y1, face.x2, face.y2])
            turns = quarter_turns(face.landmarks.reshape(5, 2))
            yield b64encode(face_thumbnail(store.path(face.sha256), box, turns)).decode()

    return [(names[subject_id], list(thumbnails(subject_id))) for subject_id in list(names)[:_SHOWN_SUBJECTS]]
