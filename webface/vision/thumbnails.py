"""Make small JPEGs of photos and faces, for people to look at."""

import io
from pathlib import Path

from PIL import Image

from webface.util.arrays import Floats
from webface.vision.alignment import square_crop
from webface.vision.images import decode_downscaled

_PHOTO_SIDE = 1400
_FACE_SIDE = 240
_MARGIN = 1.4  # the side of a face's thumbnail, in sides of its box


def photo_thumbnail(path: Path, size: tuple[int, int]) -> bytes:
    """Return a JPEG of the whole photo, whose full `size` is (width, height)."""
    image, _ = decode_downscaled(path, max(size) / _PHOTO_SIDE)
    image.thumbnail((_PHOTO_SIDE, _PHOTO_SIDE))
    return as_jpeg(image)


def face_thumbnail(path: Path, box: Floats, turns: int) -> bytes:
    """Return a square JPEG of the face in `box` (4,), with a margin, after anticlockwise quarter turns."""
    side = _MARGIN * max(float((box[2:] - box[:2]).max()), 1)
    image, scale = decode_downscaled(path, side / _FACE_SIDE)
    corner = (box[:2] + box[2:] - side) / 2
    crop = square_crop(image, (corner * scale).tolist(), side * scale, _FACE_SIDE, Image.Resampling.BICUBIC)
    return as_jpeg(crop.rotate(90 * turns))


def as_jpeg(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=85, comment=b"")
    return file.getvalue()
