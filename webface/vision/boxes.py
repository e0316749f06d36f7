"""Detections, and the geometry of their boxes."""

import numpy as np

from webface.arrays import Floats

# A detection is a row of 15: box (x1, y1, x2, y2), five landmarks (x, y), score.
BOX, LANDMARKS, POINTS, SCORE = slice(0, 4), slice(4, 14), slice(0, 14), 14

_SAME_FACE = 0.4  # overlap at which two boxes are one face
_INSIDE = 0.8  # share of a box that lies in another when it is only a part of that face


def longer_side(boxes: Floats) -> Floats:
    """The size (n,) of each of the boxes (n, 4+)."""
    sizes: Floats = (boxes[:, 2:4] - boxes[:, 0:2]).max(axis=1)
    return sizes


def overlap(box: Floats, others: Floats) -> Floats:
    """Intersection over union (n,) of a box (4+,) with each of `others` (n, 4+)."""
    shared = _shared_area(box, others)
    return shared / (_area(box) + _area(others) - shared)


def suppress_repeats(found: Floats) -> Floats:
    """Keep the best detection of each face, best first."""
    waiting, kept = found[np.argsort(-found[:, SCORE], kind="stable")], []
    while len(waiting):
        best, rest = waiting[0], waiting[1:]
        kept.append(best)
        smaller = np.minimum(_area(rest), _area(best))
        waiting = rest[(overlap(best, rest) < _SAME_FACE) & (_shared_area(best, rest) < _INSIDE * smaller)]
    return np.array(kept).reshape(-1, found.shape[1])


def _area(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def _shared_area(box: Floats, others: Floats) -> Floats:
    extent = np.minimum(box[2:4], others[:, 2:4]) - np.maximum(box[0:2], others[:, 0:2])
    area: Floats = extent.clip(min=0).prod(axis=1)
    return area
