"""Read the rows of an export's `manifest.csv` and `excluded.csv` from the catalog."""

import json
from collections.abc import Iterator, Set
from typing import Any

import numpy as np
from sqlalchemy import Connection, exists, func, select

from webface.dataset.manifest import ManifestRow
from webface.dataset.manifest_columns import BOX_COLUMNS
from webface.db import queries as q
from webface.db import schema as s
from webface.db.queries import load_merges, subject_keys
from webface.db.sql import is_in
from webface.rules.reasons import Reason
from webface.util.tables import csv_line
from webface.vision.crop_specs import LOOSE_MARGIN

# A photo can have several links. A row cites one that tags its subject, and prefers one with a licence.
CITED_LINK = (
    select(s.links.c.id)
    .select_from(q.tagged_links)
    .where(s.links.c.photo_id == s.faces.c.photo_id, q.tagged_person == s.assignments.c.subject_id)
    .order_by(
        s.links.c.license.is_(None),
        s.links.c.url.is_(None),
        s.links.c.image,
        *s.links.c["license", "author", "page", "taken", "location"],
    )
    .limit(1)
    .correlate(s.faces, s.assignments)
    .scalar_subquery()
)
_any_link = s.links.alias("any_link")
_LISTED_TWICE = (
    select(_any_link.c.photo_id)
    .where(_any_link.c.photo_id.is_not(None))
    .group_by(_any_link.c.photo_id)
    .having(func.count() > 1)
)
IS_LISTED_ONCE = s.faces.c.photo_id.not_in(_LISTED_TWICE)
_cited_link, _other_face = s.links.alias("cited"), s.faces.alias("other_face")
_OTHER_BOXES = (
    select(func.json_group_array(func.json_array(*_other_face.c["x1", "y1", "x2", "y2"])))
    .where(_other_face.c.photo_id == s.faces.c.photo_id, _other_face.c.id != s.faces.c.id)
    .scalar_subquery()
)
EXPORTED_FACES = (
    q.dataset_faces.add_columns(s.assignments.c.subject_id, *s.photos.c["sha256", "aligned"])
    .add_columns(*s.assignments.c["score", "reviewed", "confidence"])
    .add_columns(*s.faces.c["x1", "y1", "x2", "y2", "landmarks"])
    .add_columns(*_cited_link.c["image", "license", "author", "page", "taken"])
    .join(
        _cited_link,
        (_cited_link.c.photo_id == s.faces.c.photo_id + 0)
        & (IS_LISTED_ONCE | (_cited_link.c.id + 0 == CITED_LINK)),
    )
)
# For a dataset that is rebuilt from links: whether a face's photo is stored, and may be used.
_stored_photo, _ineligible = s.photos.alias(), s.ineligible_photos.alias()
IS_PHOTO_AVAILABLE = (
    select(_stored_photo.c.id)
    .outerjoin_from(_stored_photo, _ineligible)
    .where(
        _stored_photo.c.sha256 == s.given_faces.c.sha256,
        ~_stored_photo.c.pruned,
        _ineligible.c.reason.is_(None),
    )
    .where(exists().where(_any_link.c.photo_id == _stored_photo.c.id))
    .exists()
)


def labelled_faces(db: Connection, held_out: Set[str], skip: Set[str]) -> Iterator[ManifestRow]:
    """Yield the dataset's faces, except those of the subjects in `skip`. Both sets hold subjects' keys."""
    keys, merges = subject_keys(db), load_merges(db)
    pairs = ({keys[merges.person_of(subject_id)] for subject_id in pair} for pair in q.doubtful_pairs(db))
    # A held-out subject who may also be in the training split, under another id, is left out of both.
    leaky = {key for pair in pairs if pair - held_out for key in pair & held_out}
    faces = EXPORTED_FACES.add_columns(*s.subjects.c["key", "name"], _OTHER_BOXES.label("other_boxes"))
    faces = faces.join(s.subjects, s.subjects.c.id == s.assignments.c.subject_id + 0)
    if skip:
        wanted = select(s.subjects.c.id).where(~is_in(s.subjects.c.key, skip)).correlate(None)
        faces = faces.where(s.assignments.c.subject_id.in_(wanted))
    rows = db.execute(faces)
    return (_manifest_row(row._asdict(), row.key in held_out) for row in rows if row.key not in leaky)


def rebuilt_faces(db: Connection) -> Iterator[ManifestRow]:
    """Yield the faces of a dataset that is rebuilt from links, as far as their photos are available."""
    return map(
        ManifestRow.model_validate_json, db.scalars(select(s.given_faces.c.face).where(IS_PHOTO_AVAILABLE))
    )


def excluded_lines(db: Connection) -> Iterator[str]:
    """Yield the lines of `excluded.csv`: each dropped subject, and why."""
    yield csv_line(["id", "name", "reason", "detail", "cites"])
    merged_into = s.subjects.alias()
    subjects = (
        select(*s.subjects.c["key", "name"], *s.exclusions.c["reason", "detail"], merged_into.c.key)
        .join_from(s.subjects, s.exclusions)
        .outerjoin(s.merges, s.merges.c.subject_id == s.subjects.c.id)
        .outerjoin(merged_into, merged_into.c.id == s.merges.c.into_id)
        .where(s.exclusions.c.reason != Reason.MINOR)  # minors are counted, and never named
        .order_by(s.subjects.c.name, s.subjects.c.key)
    )
    yield from map(csv_line, db.execute(subjects))


def _manifest_row(cells: dict[str, Any], held_out: bool) -> ManifestRow:
    box = [cells[edge] for edge in BOX_COLUMNS]
    converted = {
        "id": cells["key"],
        "box": [round(edge, 2) for edge in box],
        "landmarks": cells["landmarks"].astype(np.float64).round(2).tolist(),
        "hidden": _boxes_in_crop(box, json.loads(cells["other_boxes"])),
        "score": cells["score"] and round(cells["score"], 4),
        "reviewed": cells["reviewed"] and "yes",
        "held_out": held_out,
    }
    return ManifestRow.model_validate(cells | converted)


def _boxes_in_crop(box: list[float], other_boxes: list[list[float]]) -> list[tuple[int, ...]]:
    """Return the other boxes that reach into this face's loose crop, rounded and sorted."""
    x1, y1, x2, y2 = box
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    radius = LOOSE_MARGIN * max(x2 - x1, y2 - y1) / 2
    return sorted(
        (round(left), round(top), round(right), round(bottom))
        for left, top, right, bottom in other_boxes
        if left < x + radius and right > x - radius and top < y + radius and bottom > y - radius
    )
