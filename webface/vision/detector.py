"""Detect faces with a pack's detector, in two passes.

The first pass scans an image pyramid, from the lowest resolution that still shows the smallest wanted face.
The second refines each small or low-scoring candidate on a crop around it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image

from webface.util.arrays import Floats
from webface.vision.alignment import square_crop
from webface.vision.boxes import SCORE, Detection, iou_and_containment, longer_side, nms
from webface.vision.detectors.network import STRIDES
from webface.vision.network_files import DetectorFile

# Sizes, in pixels of the network's input.
_SCAN_FACE_SIZE = 13  # the scan shrinks the photo until the smallest wanted face is about this large
_RELIABLE_FACE_SIZE = 24  # below this, landmarks are too rough to align on
_PYRAMID_TOP_SIDE = 192  # at this size, the network finds even a face that fills most of the photo
_TILE_SIDE = 1280  # a larger image is scanned in tiles, which bounds memory
_TILE_OVERLAP = 256
_TILE_MARGIN = 16  # a face this near to a tile's edge may be truncated

_PYRAMID_STEP = 4  # the ratio of one level's size to the next one's

# Thresholds on the network's score.
_CANDIDATE_SCORE = 0.15  # worth refining
FACE_SCORE = 0.5  # a face
_CONFIDENT_SCORE = 0.6  # a face that needs no refining, unless it is small

_REFINE_IOU = 0.3  # above this, a refined detection is of the same face as its candidate


@dataclass(frozen=True)
class _Framing:
    """How the network is shown a square around a box."""

    margin: float  # the square's side, in sides of the box
    side: int  # of the network's input
    fill: str  # the colour beyond the photo

    def crop(self, image: Image.Image, box: Detection) -> tuple[Image.Image, tuple[float, float], float]:
        """Return the square, its top left corner in the photo, and how many times larger it is there."""
        side = self.margin * longer_side(box)
        corner = (box[0] + box[2] - side) / 2, (box[1] + box[3] - side) / 2
        square = square_crop(image, corner, side, self.side, Image.Resampling.BILINEAR, self.fill)
        return square, corner, side / self.side


_REFINE_FRAMING = _Framing(2, 128, "black")
# A masked face needs more pixels, and a dark mask or cap has no outline against black.
_OCCLUDED_FRAMING = _Framing(1.5, 160, "grey")
_TURNED_FACE_FRAMING = _Framing(1.5, 64, "grey")  # four of these cost as much as one refinement
_TURNED_PHOTO_FRAMING = _Framing(1.15, 224, "grey")  # its cost does not grow with the photo


class Detector:
    """A pack's detector, loaded on "cpu" or "cuda"."""

    def __init__(self, network: DetectorFile, device: str) -> None:
        self._network = network.kind(network.path, device)
        # On a GPU each new input shape is slow to set up and padding is cheap, so use few shapes there.
        self._pad_to_multiple = 128 if device == "cuda" else STRIDES[-1]

    def detect(self, image: Image.Image, min_face: int) -> Floats:
        """Return the detections (n, 15) whose box has a side of `min_face` pixels or more, left to right."""
        # Shrinking by a whole number is several times as quick.
        shrink = min_face // _SCAN_FACE_SIZE or min_face / _SCAN_FACE_SIZE
        faces = self._refine(image, self._scan_pyramid(image, shrink), min_face, shrink)
        whole: Detection = [0, 0, *image.size]
        if not faces:
            # Detectors need context around a face, and a tight crop has none, so try again with a margin.
            faces = self._refine(image, self._detect_around(image, whole, _REFINE_FRAMING), min_face, shrink)
        if not faces:
            candidates = self._detect_around(image, whole, _OCCLUDED_FRAMING)
            large = [face for face in candidates if longer_side(face) >= min(image.size) / 2]
            faces = self._refine(image, large, min_face, shrink)
        return np.array(sorted(faces), np.float32).reshape(-1, 15)

    def score_turned_face(self, image: Image.Image, face: Detection) -> dict[int, float]:
        """Return the face's score on a small crop, by anticlockwise quarter turns from 0 to 3."""
        square, _, _ = _TURNED_FACE_FRAMING.crop(image, face)
        return {turns: self._best_score(square.rotate(90 * turns)) for turns in range(4)}

    def score_turned_photo(self, image: Image.Image) -> dict[int, float]:
        """Return the best score on a small copy of the photo, by anticlockwise quarter turns from 1 to 3."""
        square, _, _ = _TURNED_PHOTO_FRAMING.crop(image, [0, 0, *image.size])
        return {turns: self._best_score(square.rotate(90 * turns)) for turns in (1, 2, 3)}

    def _best_score(self, square: Image.Image) -> float:
        candidates = self._run_network(square, (0, 0, *square.size), (0, 0), 1)
        return max((candidate[SCORE] for candidate in candidates), default=0)

    def _scan_pyramid(self, image: Image.Image, shrink: float) -> list[Detection]:
        """Return the candidates in the image at 1/`shrink` of its size, and larger ones at coarser levels."""
        if shrink < 1:
            level = image.resize([round(side / shrink) for side in image.size], Image.Resampling.BILINEAR)
        else:
            level = image.reduce(int(shrink))
        candidates = list(self._scan_tiles(level, shrink))
        while max(level.size) > _PYRAMID_TOP_SIDE and min(level.size) >= _PYRAMID_STEP * _RELIABLE_FACE_SIZE:
            level = level.reduce(_PYRAMID_STEP)
            shrink *= _PYRAMID_STEP
            faces = self._scan_tiles(level, shrink)
            candidates += (face for face in faces if longer_side(face) >= _RELIABLE_FACE_SIZE * shrink)
        return candidates

    def _scan_tiles(self, level: Image.Image, shrink: float) -> Iterator[Detection]:
        """Yield the candidates in one level of the pyramid, in the photo's coordinates."""
        width, height = level.size
        step = _TILE_SIDE - _TILE_OVERLAP
        tops, lefts = (range(0, max(side - _TILE_OVERLAP, 1), step) for side in (height, width))
        for top, left in product(tops, lefts):
            tile = (left, top, min(left + _TILE_SIDE, width), min(top + _TILE_SIDE, height))
            faces = self._run_network(level, tile, (left * shrink, top * shrink), shrink)
            # Drop faces that an inner edge may truncate: they are whole in the next tile or the next level.
            for edge, inwards in enumerate((1, 1, -1, -1)):
                if tile[edge] != (0, 0, width, height)[edge]:
                    faces = [
                        face for face in faces if (face[edge] / shrink - tile[edge]) * inwards >= _TILE_MARGIN
                    ]
            yield from faces

    def _refine(
        self, image: Image.Image, candidates: list[Detection], min_face: int, shrink: float
    ) -> list[Detection]:
        """Return the candidates that are faces, after detecting each doubtful one again on its own crop."""
        faces = []
        # The scan's boxes are rough, so a candidate that is a little too small is still refined.
        for face in nms([candidate for candidate in candidates if longer_side(candidate) >= 0.75 * min_face]):
            if face[SCORE] < _CONFIDENT_SCORE or longer_side(face) < _RELIABLE_FACE_SIZE * shrink:
                matches = [
                    refined
                    for refined in self._detect_around(image, face, _REFINE_FRAMING)
                    if refined[SCORE] >= FACE_SCORE and iou_and_containment(face, refined)[0] > _REFINE_IOU
                ]
                face = max(matches, key=lambda match: match[SCORE], default=face)
            if face[SCORE] >= FACE_SCORE and longer_side(face) >= min_face:
                faces.append(face)
        return nms(faces)

    def _detect_around(self, image: Image.Image, box: Detection, framing: _Framing) -> list[Detection]:
        """Return the candidates in a square around the box."""
        square, corner, shrink = framing.crop(image, box)
        return self._run_network(square, (0, 0, *square.size), corner, shrink)

    def _run_network(
        self, image: Image.Image, tile: tuple[int, int, int, int], corner: tuple[float, float], shrink: float
    ) -> list[Detection]:
        """Run the network on a tile of the image, and return the anchors that reach `_CANDIDATE_SCORE`.

        The result is in the photo's coordinates, where the tile starts at `corner` and is `shrink` times
        as large.
        """
        left, top, right, bottom = tile
        width, height = (side + -side % self._pad_to_multiple for side in (right - left, bottom - top))
        padded = image.crop((left, top, left + width, top + height))
        detections = []
        for stride, cells, rows in self._network.predict(padded, _CANDIDATE_SCORE):
            cell_xy = np.divmod(cells[:, None], width // stride)[::-1]
            for axis in (0, 1):
                rows[:, axis:14:2] = (rows[:, axis:14:2] + cell_xy[axis]) * (stride * shrink) + corner[axis]
            detections += rows.tolist()
        return detections
