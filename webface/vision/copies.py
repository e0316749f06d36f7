"""Tell copies of one shot from different shots, by the pixels of their aligned faces.

Templates cannot: a recogniser is trained to find two shots of one person alike.
"""

from itertools import product
from math import isqrt
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from webface.arrays import Floats, Ints, Pixels

_WORTH_A_LOOK = 0.8  # correlation of the blurred faces, as the detector aligned them
_SAME_SHOT = 0.989  # correlation of their fine detail, once one is fitted onto the other
_LOOKS = 2  # for each face, so that the cost grows with the number of faces
_BLOCK = 64  # faces compared with the rest at a time
_ALL_PAIRS = 2000  # faces. Among more, each is compared only with a shortlist.
_CELLS, _SHORTLIST = 12, 24
_SHIFTS = list(product((-1, 0, 1), repeat=2))
_STEPS = 6
_EDGE = 4  # pixels that a crop or a fit may have spoilt


def find_copies(patches: Pixels, among: Ints | None = None) -> list[tuple[int, int]]:
    """The pairs of patches (n, s, s) that are one shot: resized, recompressed, cropped or mirrored.

    With `among`, only the pairs that have one of those patches.
    """
    return [
        (one, other)
        for one, other, mirrored in _candidates(patches, np.arange(len(patches)) if among is None else among)
        if _sameness(patches[one], patches[other, :, ::-1] if mirrored else patches[other]) >= _SAME_SHOT
    ]


def _candidates(patches: Pixels, among: Ints) -> list[tuple[int, int, bool]]:
    """(i, j, mirrored) for the pairs among patches (n, s, s) that look alike from afar."""
    blurred = ndimage.gaussian_filter(patches.astype(np.float32), (0, 1.2, 1.2))
    blurred -= ndimage.gaussian_filter(blurred, (0, 4, 4))
    views = np.concatenate([_standard(blurred[among]), _standard(blurred[among, :, ::-1])])
    shown, pairs = np.tile(among, 2), set()
    shortlists = _shortlists(_standard(blurred), views) if len(among) > _ALL_PAIRS else None
    for start in range(0, len(patches), _BLOCK):
        block = slice(start, start + _BLOCK)
        # A detector places two copies of a face a little differently.
        moved = np.stack([_standard(np.roll(blurred[block], shift, (1, 2))) for shift in _SHIFTS])
        places = np.arange(len(views)) if shortlists is None else np.unique(shortlists[block].clip(min=0))
        for at, alike in enumerate(
            (moved @ (views if shortlists is None else views[places]).T).max(axis=0), start
        ):
            alike[shown[places] == at] = -1
            for best in np.argsort(-alike, kind="stable")[:_LOOKS]:
                is_mirrored, other = places[best] >= len(among), int(shown[places[best]])
                if alike[best] >= _WORTH_A_LOOK:
                    pairs.add((min(at, other), max(at, other), bool(is_mirrored)))
    return sorted(pairs)


def _shortlists(faces: Floats, views: Floats) -> Ints:
    """For each face, views that are probably its nearest, without comparing it with them all."""
    import faiss

    size = views.shape[1]
    index = faiss.IndexIVFFlat(faiss.IndexFlatIP(size), size, isqrt(len(views)), faiss.METRIC_INNER_PRODUCT)
    index.train(views)
    index.add(views)
    index.nprobe = _CELLS
    places: Ints = index.search(faces, _SHORTLIST)[1]
    return places


def _sameness(one: Pixels, other: Pixels) -> float:
    """The correlation of two patches' detail, once the second is moved, scaled and turned onto the first.

    It is not stretched, which would hide a slight turn of the head between two shots.
    """
    inner = (slice(_EDGE, -_EDGE),) * 2
    target, source = _detail(one), _detail(other)
    wanted = target[inner]
    grid = np.indices(one.shape, float)[:, *inner].reshape(2, -1)
    (y, x), ones = grid - grid.mean(), np.ones(wanted.size)
    motions = np.array([[ones, 0 * ones], [0 * ones, ones], [y, x], [-x, y]])  # (4, 2, pixels)

    # Gauss-Newton finds its way only from nearby, so it starts at the best shift by whole pixels.
    windows = sliding_window_view(source, wanted.shape)
    fits = _unit(windows.reshape(-1, wanted.size)) @ wanted.ravel()
    amounts = np.array([*np.subtract(np.unravel_index(fits.argmax(), windows.shape[:2]), _EDGE), 0.0, 0.0])
    slopes = np.array(np.gradient(target))[:, *inner].reshape(2, -1)
    # The last two rows take up a change of contrast or brightness.
    solve = np.linalg.pinv(np.vstack([(motions * slopes).sum(axis=1), wanted.ravel(), ones]).T)

    def moved(pixels: Floats, order: Literal[1, 3]) -> Floats:
        places = grid + np.tensordot(amounts, motions, 1)
        return ndimage.map_coordinates(pixels, places, order=order, mode="nearest")

    for _ in range(_STEPS):
        step = solve @ moved(source, 1)
        amounts -= step[:4] / max(step[4], 0.1)
    seen = moved(other.astype(np.float32), 3).reshape(wanted.shape)
    return float(_unit(_detail(seen).ravel()) @ _unit(_detail(one[inner]).ravel()))


def _detail(patch: Pixels | Floats) -> Floats:
    pixels = patch.astype(np.float32)
    detail: Floats = ndimage.gaussian_filter(pixels, 0.6) - ndimage.gaussian_filter(pixels, 2)
    return detail


def _standard(patches: Floats) -> Floats:
    return _unit(patches[:, _EDGE:-_EDGE, _EDGE:-_EDGE].reshape(len(patches), -1))


def _unit(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=-1, keepdims=True)
    scaled: Floats = centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1e-6)
    return scaled
