"""Find out which photos an export can copy as they are, and under which suffix."""

from pathlib import Path

from PIL import Image
from sqlalchemy import Connection, exists, select, true

from webface.db import queries as q
from webface.db import schema as s
from webface.db.photo_store import PhotoStore
from webface.db.sql import add_rows
from webface.vision.alignment import quarter_turns
from webface.vision.crop_specs import LOOSE_MARGIN
from webface.vision.images import format_suffix

_face, _other_face = s.faces.c, s.faces.alias().c
_LOOSE_AREA = LOOSE_MARGIN**2 * (_face.x2 - _face.x1) * (_face.y2 - _face.y1)
# Its loose crop would be mostly black, and nobody else has to be painted over.
_MAY_BE_TIGHT = (
    (2 * s.photos.c.width * s.photos.c.height < _LOOSE_AREA)
    & s.photos.c.aligned.is_(None)
    & ~exists().where(_other_face.photo_id == _face.photo_id, _other_face.id != _face.id)
)
_UNKNOWN = q.dataset_faces.add_columns(_face.id, _face.landmarks, s.photos.c.sha256, _MAY_BE_TIGHT).where(
    _face.id.not_in(select(s.originals.c.face_id))
)


def inspect_originals(db: Connection, store: PhotoStore, every_photo: bool) -> None:
    """Record the file of each face in the dataset that may be a tight crop, or else of every face."""
    rows = []
    for face_id, landmarks, sha256, may_be_tight in db.execute(
        _UNKNOWN.where(true() if every_photo else _MAY_BE_TIGHT)
    ):
        path = store.path(sha256)
        suffix = format_suffix(path)
        is_upright = not quarter_turns(landmarks.reshape(5, 2))
        rows.append((face_id, suffix, may_be_tight and is_upright and _is_plain(path)))
    add_rows(db, s.originals, rows)


def _is_plain(path: Path) -> bool:
    """Return whether every trainer reads the file as we do, and it has no metadata, such as a place."""
    with Image.open(path) as image:
        has_metadata = {"exif", "xmp", "photoshop"} & image.info.keys()
        return image.format in ("JPEG", "PNG") and image.mode in ("RGB", "L") and not has_metadata
