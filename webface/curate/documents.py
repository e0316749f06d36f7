"""An export's manifest, its list of dropped subjects and its description, as streams of text."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select

from webface.curate.naming import face_file
from webface.curate.spot_check import Pool, estimate
from webface.db import schema as s
from webface.db.catalog import count
from webface.db.staleness import Stage, recorded_inputs
from webface.reasons import Reason
from webface.tables import csv_line
from webface.vision.align import ARCFACE_SIZE, LOOSE_MARGIN, LOOSE_SIZE, loose_transform, move_points
from webface.vision.jobs import JPEG_QUALITY
from webface.vision.pack import Pack

GENERATOR = "webface"

_LANDMARKS = [
    f"{point}_{axis}"
    for point in ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
    for axis in "xy"
]
_MANIFEST_COLUMNS = [
    *("file", "id", "name", "image", "x1", "y1", "x2", "y2"),
    *_LANDMARKS,
    *(f"crop_{name}" for name in _LANDMARKS),
    *("score", "sha256", "license", "author", "page", "taken", "confidence", "reviewed"),
]

_IS_IN = s.face_outcomes.c.reason.is_(None)
_IS_MINOR = s.exclusions.c.reason == Reason.MINOR
# One photo can be listed in several places. A row cites one that tags its subject, with a licence if any has.
CITED_LINK = (
    select(s.links.c.id)
    .select_from(s.tagged_links)
    .where(s.links.c.photo_id == s.faces.c.photo_id, s.tagged_person == s.assignments.c.subject_id)
    .order_by(s.links.c.license.is_(None), s.links.c.image, s.links.c.location)
    .limit(1)
    .correlate(s.faces, s.assignments)
    .scalar_subquery()
)
_cited = s.links.alias("cited")
EXPORTED_FACES = (
    select(
        *s.subjects.c["key", "name"],
        *s.photos.c["sha256", "aligned"],
        *s.assignments.c["score", "reviewed"],
        s.face_outcomes.c.confidence,
    )
    .add_columns(
        *s.faces.c["x1", "y1", "x2", "y2", "landmarks"],
        *_cited.c["image", "license", "author", "page", "taken"],
    )
    .select_from(s.assignments.join(s.subjects).join(s.faces).join(s.photos))
    .join(s.face_outcomes, s.face_outcomes.c.face_id == s.faces.c.id)
    .join(_cited, _cited.c.id == CITED_LINK)
    .where(_IS_IN)
    .order_by(s.subjects.c.name, s.subjects.c.key, s.photos.c.sha256)
)


def manifest(db: Connection) -> Iterator[str]:
    yield csv_line(_MANIFEST_COLUMNS)
    for face in db.execute(EXPORTED_FACES):
        box, points = np.array([face.x1, face.y1, face.x2, face.y2]), face.landmarks.reshape(5, 2)
        in_crop = points if face.aligned else move_points(points, loose_transform(box))
        pixels = np.concatenate([box, points.ravel(), in_crop.ravel()])
        who = [face_file(face.key, face.name, face.sha256, face.aligned), face.key, face.name, face.image]
        origin = [face.sha256, face.license, face.author, face.page, face.taken]
        score, trust = face.score and round(face.score, 4), [face.confidence, face.reviewed and "yes"]
        yield csv_line([*who, *pixels.round(2).tolist(), score, *origin, *trust])


def excluded(db: Connection) -> Iterator[str]:
    yield csv_line(["id", "name", "reason", "detail"])
    query = select(*s.subjects.c["key", "name"], *s.exclusions.c["reason", "detail"]).join(s.exclusions)
    query = query.where(~_IS_MINOR)  # they are counted, and never named
    yield from map(csv_line, db.execute(query.order_by(s.subjects.c.name, s.subjects.c.key)))


def description(db: Connection, pack: Pack) -> Iterator[str]:
    """`dataset.json`. It holds no date and no path, so that one catalog always gives the same bytes."""
    used: dict[str, Any] = {}
    for stage in Stage:
        used |= recorded_inputs(db, stage) or {}
    networks = {role: used.pop(role) for role in ("detector", "recogniser")}
    benchmarks = used.pop("benchmarks")
    thresholds = db.execute(select(*s.calibration.c["link", "accept", "margin"])).mappings().first()
    document = {
        "generator": GENERATOR,
        "format": "folders",
        "subjects": db.scalar(select(func.count(s.face_outcomes.c.subject_id.distinct())).where(_IS_IN)),
        "faces": count(db, select(s.face_outcomes).where(_IS_IN)),
        "minors_left_out": count(db, select(s.exclusions).where(_IS_MINOR)),
        "crop": _crop(db),
        "pack": {"name": pack.name, "sha256": pack.sha256, **networks},
        "settings": dict(sorted(used.items())),
        "thresholds": thresholds and {name: round(value, 4) for name, value in thresholds.items()},
        "benchmarks_cleared": benchmarks,
        "review": _review(db),
    }
    yield json.dumps(document, indent=2) + "\n"


def _review(db: Connection) -> dict[str, object]:
    def measured(pool: Pool) -> dict[str, float] | None:
        if not (found := estimate(db, pool)) or found.has_lapsed:
            return None
        return {name: round(value, 5) for name, value in asdict(found).items()}

    kind = s.decisions.c.kind
    kinds = select(kind, func.count()).where(s.decisions.c.draw_id.is_(None)).group_by(kind).order_by(kind)
    counts = dict(db.execute(kinds).all())
    return {"decisions": counts, "purity": measured(Pool.ACCEPTED), "loss": measured(Pool.REJECTED)}


def _crop(db: Connection) -> dict[str, object]:
    exported = select(s.photos.c.aligned.is_not(None)).join(s.faces).distinct()
    kinds = set(
        db.scalars(exported.join(s.face_outcomes, s.face_outcomes.c.face_id == s.faces.c.id).where(_IS_IN))
    )
    if kinds == {True}:
        return {"kind": "aligned", "size": ARCFACE_SIZE}
    loose = {"size": LOOSE_SIZE, "margin": LOOSE_MARGIN, "jpeg_quality": JPEG_QUALITY}
    return {"kind": "mixed" if True in kinds else "loose", **loose}
