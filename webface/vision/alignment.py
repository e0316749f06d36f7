"""Align and crop faces, and estimate their yaw. A transform is a 2×3 similarity from photo to crop."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from math import atan2, ceil, floor, pi

import numpy as np
from PIL import Image

from webface.util.arrays import Floats, Pixels
from webface.vision.crop_specs import ARCFACE_112, LOOSE_MARGIN, LOOSE_SIZE, CropSpec

ARCFACE_SIZE = ARCFACE_112.width
# Where ArcFace's crop has the eyes, the nose and the corners of the mouth.
ARCFACE_LANDMARKS = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
# The face in such a crop, as a detection with a score of 0.
ALIGNED_DETECTION = np.array([18, 4, 94, 112, *ARCFACE_LANDMARKS.ravel(), 0])
_ALIGNED_TOLERANCE = 10  # pixels; two detectors' landmarks differ by less, even on a profile
_MAX_SUPERSAMPLING = 8
_QUARTER_TURN = np.array([[0, 1], [-1, 0]])  # anticlockwise, where y points down
PATCH_SIZE = 32
PROFILE_YAW = 0.2  # from this value of `estimate_yaw` on, a face is a profile


def similarity_transform(points: Floats, targets: Floats) -> Floats:
    """Return the least-squares similarity transform (2, 3) from points (n, 2) to their targets (n, 2)."""
    # On complex numbers, a similarity is z -> a·z + b.
    source, target = _as_complex(points), _as_complex(targets)
    mean = sum(source) / len(source)
    centred = [point - mean for point in source]
    covariance = sum(z.conjugate() * w for z, w in zip(centred, target, strict=True))
    a = covariance / sum(abs(z) ** 2 for z in centred)
    b = sum(target) / len(target) - a * mean
    return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])


def alignment_transform(landmarks: Floats, spec: CropSpec) -> Floats:
    """Return the transform that moves a face's landmarks (5, 2) to where `spec` wants them."""
    if spec.rows is None:
        return similarity_transform(landmarks, _arcface_targets(spec.height, spec.width))
    midpoints = np.array([landmarks[:2].mean(axis=0), landmarks[3:].mean(axis=0)])
    return similarity_transform(midpoints, np.array([[(spec.width - 1) / 2, row] for row in spec.rows]))


def loose_transform(box: Floats, turns: int = 0) -> Floats:
    """Return the transform that centres a box (4,) in the loose crop. It rotates only by quarter turns."""
    x1, y1, x2, y2 = map(float, box)
    scale = LOOSE_SIZE / (LOOSE_MARGIN * ((x2 - x1) * (y2 - y1)) ** 0.5)
    shift = LOOSE_SIZE / 2 - scale * np.array([x1 + x2, y1 + y2]) / 2
    rotation = np.linalg.matrix_power(_QUARTER_TURN, turns)
    return np.column_stack([scale * rotation, turn_points(shift, (LOOSE_SIZE, LOOSE_SIZE), turns)])


def quarter_turns(landmarks: Floats) -> int:
    """Return how many anticlockwise quarter turns, 0 to 3, make a face's landmarks (5, 2) most upright."""
    # From the eyes to the mouth, since a profile's eyes are too close together to give a direction.
    right, down = (landmarks[3:] - landmarks[:2]).sum(axis=0).tolist()
    return round(atan2(-right, down) / (pi / 2)) % 4


def turn_points(points: Floats, size: tuple[int, int], turns: int) -> Floats:
    """Return where points (..., 2) lie after anticlockwise quarter turns of their image, of this size."""
    width, height = size
    for _ in range(turns % 4):
        points = points @ _QUARTER_TURN.T + [0, width - 1]
        width, height = height, width
    return points


def transform_points(points: Floats, transform: Floats) -> Floats:
    """Map points (n, 2) from the photo to the crop."""
    return points @ transform[:, :2].T + transform[:, 2]


def arcface_crop(image: Image.Image, landmarks: Floats, spec: CropSpec = ARCFACE_112) -> Image.Image:
    """Return the input of a pack's recogniser for the face at `landmarks` (5, 2).

    Unlike `align`, it does not anti-alias: the recognisers were trained on InsightFace's crops, which don't.
    """
    return warp(image, alignment_transform(landmarks, spec), (spec.width, spec.height))


def align(image: Image.Image, landmarks: Floats, spec: CropSpec) -> Pixels:
    """Return the aligned, anti-aliased crop (height, width, channels) of the face at `landmarks` (5, 2)."""
    transform = alignment_transform(landmarks, spec)
    # Sampling a large face straight into a small crop would alias, so sample a larger crop and average it.
    factor = int(np.clip(np.round(1 / np.hypot(*transform[0, :2])), 1, _MAX_SUPERSAMPLING))
    transform = transform * factor + [0, 0, (factor - 1) / 2]
    source = image.convert("L") if spec.channels == 1 else image
    crop = warp(source, transform, (spec.width * factor, spec.height * factor)).reduce(factor)
    return np.asarray(crop).reshape(spec.shape)


def loose_crop(image: Image.Image, box: Floats, turns: int = 0) -> Image.Image:
    """Return the crop in LFW's framing of the face in `box` (4,), after anticlockwise quarter turns."""
    (scale, _, shift_x), (_, _, shift_y) = loose_transform(box).tolist()
    corner = -shift_x / scale, -shift_y / scale
    crop = square_crop(image, corner, LOOSE_SIZE / scale, LOOSE_SIZE, Image.Resampling.BICUBIC)
    return crop.rotate(90 * turns)


def face_patch(aligned: Image.Image) -> bytes:
    """Return the pixels of a small, grey copy of an aligned face. Near-duplicates are found by these."""
    return aligned.convert("L").resize((PATCH_SIZE,) * 2, Image.Resampling.LANCZOS).tobytes()


def is_aligned(landmarks: Floats) -> bool:
    """Return whether ArcFace's alignment would leave a face with these landmarks (5, 2) about where it is."""
    moved = transform_points(ARCFACE_LANDMARKS, alignment_transform(landmarks, ARCFACE_112))
    return bool(np.linalg.norm(moved - ARCFACE_LANDMARKS, axis=1).mean() < _ALIGNED_TOLERANCE)


def estimate_yaw(landmarks: Floats) -> float:
    """Return the nose's distance from the face's midline, in eye-to-mouth lengths. It is 0 if frontal."""
    points = _as_complex(landmarks)
    eyes = sum(points[:2]) / 2
    nose = points[2]
    mouth = sum(points[3:]) / 2
    return abs(((nose - eyes) / (mouth - eyes)).imag) if mouth != eyes else 0.0


def is_profile(yaw: float | None) -> bool:
    """Return whether a face is a profile. One that the detector missed (None) is as hard, so it counts."""
    return yaw is None or yaw >= PROFILE_YAW


def warp(image: Image.Image, transform: Floats, size: tuple[int, int]) -> Image.Image:
    """Resample the image through `transform` as InsightFace does: bilinear, and black beyond the photo."""
    (real, _, shift_x), (imaginary, _, shift_y) = transform.tolist()
    inverse = 1 / complex(real, imaginary)
    # Pillow puts a pixel's centre at +0.5.
    origin = 0.5 + 0.5j - inverse * complex(shift_x + 0.5, shift_y + 0.5)
    corners = [origin + inverse * complex(*corner) for corner in product((0, size[0]), (0, size[1]))]
    xs, ys = [z.real for z in corners], [z.imag for z in corners]
    region = floor(min(xs)) - 2, floor(min(ys)) - 2, ceil(max(xs)) + 2, ceil(max(ys)) + 2
    # Pillow blends the photo's edge with black only if the image holds that black, so pad it by cropping.
    if min(region) < 0 or region[2] > image.width or region[3] > image.height:
        image = image.crop(region)
        origin -= complex(*region[:2])
    matrix = inverse.real, -inverse.imag, origin.real, inverse.imag, inverse.real, origin.imag
    return image.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def square_crop(
    image: Image.Image,
    corner: Sequence[float],
    side: float,
    size: int,
    resample: Image.Resampling,
    fill: str = "black",
) -> Image.Image:
    """Return the square with this top left corner and side, scaled to `size`. It is `fill` beyond the photo.

    Only the part inside the photo is scaled, so a square far larger than the photo costs no more.
    """
    x, y = corner
    scale = size / side
    crop = Image.new("RGB", (size, size), fill)
    left, right = max(ceil(-x * scale), 0), min(floor((image.width - x) * scale), size)
    top, bottom = max(ceil(-y * scale), 0), min(floor((image.height - y) * scale), size)
    if left < right and top < bottom:
        start = max(left / scale + x, 0), max(top / scale + y, 0)
        end = min(right / scale + x, image.width), min(bottom / scale + y, image.height)
        inside = image.resize((right - left, bottom - top), resample, (*start, *end), reducing_gap=2)
        crop.paste(inside, (left, top))
    return crop


@cache
def _arcface_targets(height: int, width: int) -> Floats:
    """Scale ArcFace's landmarks to a crop's height, and centre them. At 112×96, that gives SphereFace's."""
    targets: Floats = ARCFACE_LANDMARKS * (height / ARCFACE_SIZE) + [(width - height) / 2, 0]
    return targets


def _as_complex(points: Floats) -> list[complex]:
    return [complex(x, y) for x, y in points.tolist()]
