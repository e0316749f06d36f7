"""Render the face crops of an export as JPEG files."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageStat

from webface.errors import WebfaceError
from webface.util.arrays import Floats
from webface.util.files import read_verified
from webface.vision.alignment import align, alignment_transform, loose_crop, loose_transform, quarter_turns
from webface.vision.crop_specs import ALIGNED_CROPS, CropKind
from webface.vision.images import BrokenImageError, decode_downscaled
from webface.vision.truncated_jpeg import with_end_marker

JPEG_QUALITY = 95


@dataclass(frozen=True)
class CropJob:
    """One face to crop from its photo."""

    photo: Path | bytes
    kind: CropKind | None  # None: the photo is the wanted crop already, and is copied as it is
    box: Floats  # (4,)
    landmarks: Floats  # (5, 2)
    hidden: Floats  # (k, 4): the boxes of other faces, to be masked

    @property
    def transform(self) -> Floats:
        return crop_transform(self.kind, self.box, self.landmarks)


def crop_transform(kind: CropKind | None, box: Floats, landmarks: Floats) -> Floats:
    """Return the transform (2, 3) from the photo to this kind of crop. For None it is the identity."""
    if kind is None:
        return np.eye(2, 3)
    if kind == "loose":
        return loose_transform(box, quarter_turns(landmarks))
    return alignment_transform(landmarks, ALIGNED_CROPS[kind])


def render_crops(jobs: list[CropJob]) -> list[bytes]:
    """Return each job's encoded crop. This runs in a worker."""
    return [_render(job) for job in jobs]


def _render(job: CropJob) -> bytes:
    if job.kind is None:
        return with_end_marker(read_verified(job.photo) if isinstance(job.photo, Path) else job.photo)
    # Twice the crop's resolution is as good as the full size, and a large JPEG decodes much faster at it.
    shrink = 0.5 / float(np.hypot(*job.transform[0, :2]))
    try:
        image, scale = decode_downscaled(job.photo, shrink)
    except BrokenImageError as error:
        raise WebfaceError(f"The stored photo {job.photo!s:.200} has been damaged: {error}.") from error
    _mask_faces(image, job.hidden * scale, spared=job.box * scale)
    if job.kind == "loose":
        crop = loose_crop(image, job.box * scale, quarter_turns(job.landmarks))
    else:
        landmarks = (job.landmarks + 0.5) * scale - 0.5
        crop = Image.fromarray(align(image, landmarks, ALIGNED_CROPS[job.kind]).squeeze())
    crop.save(file := io.BytesIO(), "JPEG", quality=JPEG_QUALITY, comment=b"")
    return file.getvalue()


def _mask_faces(image: Image.Image, boxes: Floats, spared: Floats) -> None:
    """Fill each of the boxes (k, 4) with its mean colour, except where it overlaps the `spared` box (4,)."""
    if not len(boxes):
        return
    left, top, right, bottom = _clip_box(image, spared)
    spared_pixels = image.crop((left, top, right, bottom))
    for x1, y1, x2, y2 in (_clip_box(image, box) for box in boxes):
        if x1 < x2 and y1 < y2:
            colour = tuple(map(round, ImageStat.Stat(image.crop((x1, y1, x2, y2))).mean))
            ImageDraw.Draw(image).rectangle((x1, y1, x2 - 1, y2 - 1), colour)
    image.paste(spared_pixels, (left, top))


def _clip_box(image: Image.Image, box: Floats) -> list[int]:
    edges: list[int] = box.round().clip(0, image.size * 2).astype(int).tolist()
    return edges
