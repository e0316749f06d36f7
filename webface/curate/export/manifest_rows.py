"""Read the rows of an export's `manifest.csv` and `excluded.csv` from the catalog."""

import json
from collections.abc import Iterator, Set
from typing import Any

import numpy as np
from sqlalchemy import Connection, exists, func, null, select

from webface.curate.export.class_ids import held_out_keys
from webface.curate.splits import person_splits
from webface.dataset.formats import ExportCrop
from webface.dataset.manifest import ManifestRow
from webface.dataset.manifest_columns import BOX_COLUMNS, HELD_OUT, RESERVED_COLUMNS
from webface.db import queries as q
from webface.db import schema as s
from webface.db.own_columns import OwnColumns
from webface.db.queries import load_merges, subject_keys
from webface.db.sources import source_names
from webface.db.sql import is_in
from webface.rules.reasons import Reason
from webface.settings import Settings
from webface.util.tables import csv_line
from webface.vision.crop_specs import LOOSE_MARGIN
from webface.vision.quality import yaw_degrees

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
_ROW_CELLS = (
    select(s.tags.c.own_columns)
    .where(s.tags.c.link_id == _cited_link.c.id, q.tagged_person == s.assignments.c.subject_id)
    .order_by(s.tags.c.own_columns.desc())
    .limit(1)
    .correlate(_cited_link, s.assignments)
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


class LabelledFaces:
    """The dataset's faces, with all that their rows hold."""

    def __init__(self, db: Connection, settings: Settings, crop: ExportCrop | None) -> None:
        """`crop` is None for loose crops, where tight crops are copied."""
        self._db = db
        self.own_columns = OwnColumns(db, RESERVED_COLUMNS)
        self.source_names = source_names(db)
        self.held_out = held_out_keys(db, settings.hold_out)
        self.splits = person_splits(db, settings.split)
        suffix = s.originals.c.suffix
        untouched = {None: func.iif(s.originals.c.is_tight, suffix, None), "original": suffix}.get(
            crop, null()
        )
        self.query = (
            EXPORTED_FACES.add_columns(_cited_link.c.source_id, q.detector_score, s.faces.c.yaw)
            .add_columns(*s.face_measures.c["sharpness", "quality"], untouched.label("untouched"))
            .add_columns((_ROW_CELLS if self.own_columns.names else null()).label("row_cells"))
            .outerjoin(s.face_measures, s.face_measures.c.face_id == s.faces.c.id)
            .outerjoin(s.originals, s.originals.c.face_id == s.faces.c.id)
        )

    def rows(self, skip: Set[str] = frozenset()) -> Iterator[ManifestRow]:
        """Yield the faces, except those of the subjects whose keys are in `skip`."""
        db, held_out = self._db, self.held_out
        keys, merges = subject_keys(db), load_merges(db)
        pairs = ({keys[merges.person_of(subject_id)] for subject_id in pair} for pair in q.doubtful_pairs(db))
        # A held-out subject who may also be in the manifest, under another id, is left out of both.
        leaky = {key for pair in pairs if pair - held_out for key in pair & held_out}
        faces = self.query.add_columns(*s.subjects.c["key", "name"], _OTHER_BOXES.label("other_boxes"))
        faces = faces.join(s.subjects, s.subjects.c.id == s.assignments.c.subject_id + 0)
        if skip:
            wanted = select(s.subjects.c.id).where(~is_in(s.subjects.c.key, skip)).correlate(None)
            faces = faces.where(s.assignments.c.subject_id.in_(wanted))
        return (self._row(row._asdict()) for row in db.execute(faces) if row.key not in leaky)

    def _row(self, cells: dict[str, Any]) -> ManifestRow:
        x1, y1, x2, y2 = box = [cells[edge] for edge in BOX_COLUMNS]
        is_held_out = cells["key"] in self.held_out
        converted = {
            "id": cells["key"],
            "box": [round(edge, 2) for edge in box],
            "landmarks": cells["landmarks"].astype(np.float64).round(2).tolist(),
            "hidden": _boxes_in_crop(box, json.loads(cells["other_boxes"])),
            "score": cells["score"] and round(cells["score"], 4),
            "reviewed": cells["reviewed"] and "yes",
            "source": self.source_names[cells["source_id"]],
            "detector_score": cells["detector_score"] and round(cells["detector_score"], 3),
            "face_size": round(max(x2 - x1, y2 - y1)),
            "yaw": cells["yaw"] and yaw_degrees(cells["yaw"]),
            "split": HELD_OUT if is_held_out else self.splits.get(cells["subject_id"], "train"),
            "untouched": None if is_held_out else cells["untouched"],
            "own_columns": self.own_columns.cells(cells["subject_id"], cells["row_cells"]),
        }
        return ManifestRow.model_validate(cells | converted)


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
