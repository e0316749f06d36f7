"""Complete a JPEG that lacks its last bytes, and find the pixels that those bytes held."""

import io
import re

import numpy as np
from PIL import Image, ImageChops

_MAX_MISSING_SHARE = 0.125  # of the pixels; two blocks of 16×16 in a crop of 64×64
_BLOCK_HEIGHT = 16  # a JPEG is coded from left to right, in rows of blocks that are up to this high
_COEFFICIENTS = 64  # of each block, in each colour component

_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # a marker that is followed by its segment's length
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_START_OF_SCAN = b"\xff\xda"
_END_OF_IMAGE = b"\xff\xd9"
_FILLER = bytes(range(1, 255))  # any coded data without a marker


def complete_jpeg(data: bytes) -> tuple[bytes, Image.Image] | None:
    """Return a JPEG that decodes and the mask of its missing pixels, or None if too much is missing."""
    data = data.rstrip(b"\xff")  # half of a marker
    completed = data + _END_OF_IMAGE
    image = Image.open(io.BytesIO(completed), formats=["JPEG"])
    if (start := _last_scan_start(data, len(image.getbands()))) is None:
        return None
    # The missing pixels are those that change if the file goes on differently. The decoder may be waiting
    # for the next restart marker.
    restart = bytes([0xFF, 0xD0 + len(_RESTART.findall(data, start)) % 8])
    other = Image.open(io.BytesIO(data + _FILLER + restart + _FILLER + _END_OF_IMAGE), formats=["JPEG"])
    missing = np.atleast_3d(ImageChops.difference(image, other)).max(axis=2) > 0
    if len(rows := np.flatnonzero(missing.any(axis=1))):
        # All that comes after the filler is missing too.
        missing = np.logical_or.accumulate(np.logical_or.accumulate(missing, axis=0), axis=1)
        missing[rows[0] + _BLOCK_HEIGHT + 1 :] = True  # colour is interpolated into the row above
    return (completed, Image.fromarray(missing)) if missing.mean() <= _MAX_MISSING_SHARE else None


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
