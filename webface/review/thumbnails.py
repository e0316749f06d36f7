"""The page's JPEG images. A photo is served only if the catalog lists it, and is always encoded afresh."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from webface.db import schema as s
from webface.db.workspace import Workspace
from webface.errors import WebfaceError
from webface.review.visibility import NotFoundError, find_photo, find_subject
from webface.vision.alignment import quarter_turns
from webface.vision.boxes import iou_and_containment
from webface.vision.images import BrokenImageError
from webface.vision.thumbnails import face_thumbnail, photo_thumbnail

_SAME_FACE_IOU = 0.5  # a decision's box may be from another pack's detector

Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]  # in pixels


class Box(BaseModel):
    x1: Coordinate
    y1: Coordinate
    x2: Coordinate
    y2: Coordinate


def render_thumbnail(workspace: Workspace, sha256: str, box: Box | None = None) -> bytes:
    """Return a thumbnail of the face in `box`, or of the whole photo."""
    with workspace.catalog.connect() as db:
        photo = find_photo(db, sha256)
        turns = _turns_of_face(db, photo.id, box) if box else 0
    if not (photo.width and photo.height):
        raise NotFoundError("That photo has not been read yet, or cannot be.")
    path = workspace.store.path(photo.sha256)
    try:
        if box is None:
            return photo_thumbnail(path, (photo.width, photo.height))
        return face_thumbnail(path, np.array([box.x1, box.y1, box.x2, box.y2]), turns)
    except BrokenImageError as error:
        raise WebfaceError(f"The stored photo has been damaged: {error}.") from error


def benchmark_picture(db: Connection, subject_key: str, name: str) -> bytes:
    """Return the stored strip of photos of `name`, a benchmark's person who matches the subject."""
    subject = find_subject(db, subject_key)
    query = select(s.overlaps.c.picture).where(
        s.overlaps.c.subject_id == subject.id, s.overlaps.c.name == name
    )
    if not (picture := db.scalar(query)):
        raise NotFoundError("There is no such picture.")
    return bytes(picture)


def _turns_of_face(db: Connection, photo_id: int, box: Box) -> int:
    """Return the quarter turns that make the face in `box` upright, or 0 if none was detected there."""
    edges = [box.x1, box.y1, box.x2, box.y2]
    faces = select(*s.faces.c["x1", "y1", "x2", "y2", "landmarks"]).where(s.faces.c.photo_id == photo_id)
    for *face_box, landmarks in db.execute(faces):
        if iou_and_containment(edges, face_box)[0] > _SAME_FACE_IOU:
            return quarter_turns(landmarks.reshape(5, 2))
    return 0
