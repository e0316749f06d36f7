"""Find faces: a quick scan at the smallest scale that shows them, then a close look at the doubtful ones."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from webface.arrays import Floats
from webface.vision.align import square_crop
from webface.vision.boxes import POINTS, SCORE, longer_side, overlap, suppress_repeats
from webface.vision.pack import Network
from webface.vision.runtime import open_session

# Sizes, in pixels of the network's input.
_SCAN_FACE = 16  # the scan shrinks the photo until the smallest wanted face is this large
_CLEAR_FACE = 28  # below this, landmarks are too rough to align on
_CLOSE_SIDE = 128  # a close look is a square this large, and the face is half of it
_WHOLE_SIDE = 192  # a scan this small shows even a face that is most of the photo
_TILE, _TILE_OVERLAP = 1280, 256  # a larger scan is cut up, which bounds memory
_STEP = 4  # from one scale of a scan to the next

# The network's scores: worth a close look; a face; a face that needs no close look.
_HINT, _FACE, _CERTAIN = 0.2, 0.5, 0.6


class Detector:
    """Works in detections: rows of 15, as `boxes` lays them out."""

    def __init__(self, network: Network, device: str) -> None:
        self._session = open_session(network.path, device)
        self._input = self._session.get_inputs()[0].name

    def detect(self, image: Image.Image, min_face: int) -> Floats:
        """The faces (n, 15), left to right, whose box has a side of `min_face` pixels or more."""
        found = self._confirm(image, self._scan(image, _SCAN_FACE / min_face), min_face)
        if not len(found):
            # Detectors need to see around a face, and a tight crop has nothing there: add a margin.
            whole = self._look_closely(image, np.array([0.0, 0, *image.size]))
            found = self._confirm(image, whole, min_face)
        return found[np.argsort(found[:, 0], kind="stable")].astype(np.float32)

    def _scan(self, image: Image.Image, scale: float) -> Floats:
        """Search at `scale`, then at ever smaller ones for the faces that were too large."""
        found, level, smallest = [], image, 0
        while True:
            size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
            level = level.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
            stretch = np.tile(np.divide(image.size, level.size), 7)
            for rows in self._search_tiles(level):
                clear = rows[longer_side(rows) >= smallest]
                clear[:, POINTS] *= stretch
                found.append(clear)
            if max(level.size) <= _WHOLE_SIDE or min(level.size) < _STEP * _CLEAR_FACE:
                return np.concatenate(found)
            scale, smallest = scale / _STEP, _CLEAR_FACE

    def _search_tiles(self, level: Image.Image) -> Iterator[Floats]:
        for top in range(0, max(level.height - _TILE_OVERLAP, 1), _TILE - _TILE_OVERLAP):
            for left in range(0, max(level.width - _TILE_OVERLAP, 1), _TILE - _TILE_OVERLAP):
                tile = (left, top, min(left + _TILE, level.width), min(top + _TILE, level.height))
                rows = self._run(level if tile == (0, 0, *level.size) else level.crop(tile))
                rows[:, POINTS] += np.tile([left, top], 7)
                # A face that a cut runs through is whole in the next tile, or at the next scale.
                is_cut = np.not_equal(tile, (0, 0, *level.size))
                gaps = (rows[:, :4] - tile) * [1, 1, -1, -1]
                yield rows[~(is_cut & (gaps < _SCAN_FACE)).any(axis=1)]

    def _confirm(self, image: Image.Image, hints: Floats, min_face: int) -> Floats:
        # A scan's sizes are rough, so a hint a little too small still gets its close look.
        found = suppress_repeats(hints[longer_side(hints) >= 0.75 * min_face])
        was_small = longer_side(found) * _SCAN_FACE / min_face < _CLEAR_FACE
        for at in np.flatnonzero(was_small | (found[:, SCORE] < _CERTAIN)):
            seen = self._look_closely(image, found[at])
            seen = seen[(overlap(found[at], seen) > 0.3) & (seen[:, SCORE] >= _FACE)]
            if len(seen):
                found[at] = seen[seen[:, SCORE].argmax()]
        return suppress_repeats(found[(found[:, SCORE] >= _FACE) & (longer_side(found) >= min_face)])

    def _look_closely(self, image: Image.Image, box: Floats) -> Floats:
        """Search a square of twice the box's size around it."""
        side = 2 * float(longer_side(box[None])[0])
        corner = (box[0:2] + box[2:4] - side) / 2
        rows = self._run(square_crop(image, corner, side, _CLOSE_SIDE, Image.Resampling.BILINEAR))
        rows[:, POINTS] = rows[:, POINTS] * (side / _CLOSE_SIDE) + np.tile(corner, 7)
        return rows

    def _run(self, image: Image.Image) -> Floats:
        """Every anchor that scores `_HINT` or more. The image is padded to the coarsest stride only."""
        width, height = (math.ceil(side / 32) * 32 for side in image.size)
        pixels = np.zeros((1, 3, height, width), np.float32)
        pixels[0, :, : image.height, : image.width] = np.asarray(image).transpose(2, 0, 1)
        pixels -= 127.5
        pixels /= 128
        outputs = self._session.run(None, {self._input: pixels})
        found = [np.empty((0, 15))]
        for level, stride in enumerate((8, 16, 32)):
            scores = outputs[level].ravel()
            if not len(anchors := np.flatnonzero(scores >= _HINT)):
                continue
            corners = outputs[level + 3].reshape(-1, 4)[anchors] * [-1, -1, 1, 1]
            offsets = np.hstack([corners, outputs[level + 6].reshape(-1, 10)[anchors]])
            y, x = np.divmod(anchors // 2, width // stride)  # two anchors a cell
            points = (offsets + np.tile(np.column_stack([x, y]), 7)) * stride
            found.append(np.column_stack([points, scores[anchors]]))
        return np.concatenate(found)
