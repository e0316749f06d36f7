"""Complete a JPEG that lacks its last bytes, and find the pixels that those bytes held."""

import io
import re

import numpy as np
from PIL import Image, ImageChops

from webface.util.arrays import Floats

_MAX_MISSING_SHARE = 0.125  # of the pixels; two blocks of 16×16 in a crop of 64×64
_MAX_MISSING_FACE_SHARE = 0.05  # the last block of a tight crop touches the jaw
_BLOCK_HEIGHT = 16  # a JPEG is coded from left to right, in rows of blocks that are up to this high
_COEFFICIENTS = 64  # of each block, in each colour component

# The part of a box that is face, on a grid of 32×32. The corners are background.
_FACE_OVAL = np.hypot(*np.mgrid[-1:1:32j, -1:1:32j]) <= 1

_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # a marker that is followed by its segment's length
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_START_OF_IMAGE = b"\xff\xd8"
_START_OF_SCAN = b"\xff\xda"
_END_OF_IMAGE = b"\xff\xd9"
_FILLER = bytes(range(254, 0, -1))  # coded data with no marker, unlike the zeros that a decoder pads with


def complete_jpeg(data: bytes) -> tuple[bytes, Image.Image] | None:
    """Return a JPEG that decodes and the mask of its missing pixels, or None if too much is missing."""
    data = data.rstrip(b"\xff")  # half of a marker
    completed = data + _END_OF_IMAGE
    image = Image.open(io.BytesIO(completed), formats=["JPEG"])
    if (start := _last_scan_start(data, len(image.getbands()))) is None:
        return None
    if data[start - 1] >> 4:  # the scan only adds the lowest bit to pixels that are all there
        return completed, Image.new("1", image.size)
    # The missing pixels are those that change if the file goes on differently. The decoder may be waiting
    # for the next restart marker.
    restart = bytes([0xFF, 0xD0 + len(_RESTART.findall(data, start)) % 8])
    other = Image.open(io.BytesIO(data + _FILLER + restart + _FILLER + _END_OF_IMAGE), formats=["JPEG"])
    missing = np.atleast_3d(np.asarray(ImageChops.difference(image, other))).max(axis=2) > 0
    if len(rows := np.flatnonzero(missing.any(axis=1))):
        # All that comes after the filler is missing too.
        missing = np.logical_or.accumulate(np.logical_or.accumulate(missing, axis=0), axis=1)
        missing[rows[0] + _BLOCK_HEIGHT + 1 :] = True  # colour is interpolated into the row above
    return (completed, Image.fromarray(missing)) if missing.mean() <= _MAX_MISSING_SHARE else None


def may_cut_a_face(missing: Image.Image, boxes: Floats) -> bool:
    """Return whether the missing pixels reach into a face's box (n, 4), or may be why none was found."""
    if not len(boxes):
        return missing.getbbox() is not None
    # A cut right across a face shrinks its box to what is left, so then any overlap is too much.
    is_cut_across = any(np.asarray(missing).all(axis).any() for axis in (0, 1))
    allowed = 0 if is_cut_across else _MAX_MISSING_FACE_SHARE
    masks = (missing.transform(_FACE_OVAL.shape, Image.Transform.EXTENT, box) for box in boxes.tolist())
    return any(np.asarray(mask)[_FACE_OVAL].mean() > allowed for mask in masks)


def with_end_marker(data: bytes) -> bytes:
    """Return a truncated JPEG with its end marker, which decoders wait for. Any other file is unchanged."""
    is_truncated = data.startswith(_START_OF_IMAGE) and data.rfind(_END_OF_IMAGE) < data.rfind(_START_OF_SCAN)
    return data.rstrip(b"\xff") + _END_OF_IMAGE if is_truncated else data


def _last_scan_start(data: bytes, components: int) -> int | None:
    """Return the offset of the last scan's coded data, or None if the file ends before that scan.

    A progressive JPEG has several scans, each of which adds detail to the whole photo.
    """
    position, unfinished = 0, components * _COEFFICIENTS
    while marker := _SEGMENT.search(data, position):
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2], "big")
        if marker[0] == _START_OF_SCAN and marker.end() + 2 < position <= len(data):
            first, last, bits = data[position - 3 : position]
            if bits & 0x0F == 0:  # the scan holds the lowest bit of its coefficients
                unfinished -= data[marker.end() + 2] * (last - first + 1)
            if unfinished <= 0:
                return position
    return None
