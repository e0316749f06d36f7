"""Detect faces in a photo that may be stored on its side or upside down.

A detector often fires on a turned face, with wrong landmarks. It scores lower than on the upright face,
though, and the box of a face on its side is wider than it is high.
"""

import numpy as np
from PIL import Image

from webface.util.arrays import Bools, Floats
from webface.vision.alignment import quarter_turns, turn_points
from webface.vision.boxes import BOX, LANDMARKS, SCORE
from webface.vision.detector import FACE_SCORE, Detector

_UPRIGHT_SCORE = 0.8  # a face upside down hardly ever scores this
_PROMISING_SCORE = 0.25  # on a small copy of a photo in which no face was found
_SIDEWAYS_PENALTY = 0.2  # off the score of a face that does not look upright
_TURN_MARGIN = 0.05  # by which a turn's evidence must exceed that of the photo as it is


def detect_in_any_orientation(detector: Detector, image: Image.Image, min_face: int) -> Floats:
    """Return the detections (n, 15) at the quarter turn that shows the faces best.

    They are in the coordinates of `image`, left to right, so their landmarks carry the rotation.
    """
    faces = detector.detect(image, min_face)
    if (_looks_upright(faces) & (faces[:, SCORE] >= _UPRIGHT_SCORE)).any():
        return faces
    to_beat = _evidence(faces) + _TURN_MARGIN
    for turns in _turns_worth_scanning(detector, image, faces):
        turned = image.rotate(90 * turns, expand=True)
        turned_faces = detector.detect(turned, min_face)
        if (evidence := _evidence(turned_faces)) > to_beat:
            faces, to_beat = _turn_detections(turned_faces, turned.size, -turns), evidence
    return faces


def _turns_worth_scanning(detector: Detector, image: Image.Image, faces: Floats) -> list[int]:
    """Return the turns that look promising on a small crop, which costs far less than a scan."""
    if not len(faces):
        scores, needed = detector.score_turned_photo(image), _PROMISING_SCORE
    else:
        best = faces[:, SCORE].argmax()
        scores = detector.score_turned_face(image, faces[best].tolist())
        # A masked face can score as little upright as upside down, and most photos are upright.
        needed = max(scores[0], FACE_SCORE if _looks_upright(faces)[best] else 0)
    return [turns for turns in (1, 2, 3) if scores[turns] >= needed]


def _looks_upright(faces: Floats) -> Bools:
    widths, heights = (faces[:, 2:4] - faces[:, :2]).T
    is_level = [quarter_turns(points) == 0 for points in faces[:, LANDMARKS].reshape(-1, 5, 2)]
    looks_upright: Bools = (widths <= heights) & np.array(is_level, bool)
    return looks_upright


def _evidence(faces: Floats) -> float:
    """Return how well these faces show a photo to be upright. It is a sum, so a group outvotes one face."""
    scores = faces[:, SCORE] - _SIDEWAYS_PENALTY * ~_looks_upright(faces)
    return float((scores - FACE_SCORE).clip(0).sum())


def _turn_detections(faces: Floats, size: tuple[int, int], turns: int) -> Floats:
    """Return where the detections (n, 15) lie once their image, of this size, is turned anticlockwise."""
    # Boxes are measured from the pixels' edges, and landmarks from their centres.
    corners = turn_points(faces[:, BOX].reshape(-1, 2, 2) - 0.5, size, turns) + 0.5
    landmarks = turn_points(faces[:, LANDMARKS].reshape(-1, 5, 2), size, turns).reshape(-1, 10)
    turned = np.column_stack([corners.min(axis=1), corners.max(axis=1), landmarks, faces[:, SCORE]])
    return np.array(sorted(turned.tolist()), np.float32)
