"""Cut faces out of photos by similarity transforms, held as 2×3 matrices from photo to crop."""

import numpy as np
from PIL import Image

from webface.arrays import Floats

# Where ArcFace's 112×112 crop has the eyes, the nose and the corners of the mouth.
ARCFACE_SIZE = 112
ARCFACE_LANDMARKS = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
ALIGNED = np.array(
    [18, 4, 94, 112, *ARCFACE_LANDMARKS.ravel(), 0]
)  # such a face, as a detection with no score
_ALIGNED_WITHIN = 10  # pixels; two detectors disagree by less, even on a profile
PATCH_SIZE = 32
PROFILE_TURN = 0.2

# LFW's framing: the detector's box, enlarged 2.2 times and scaled to 250 px.
LOOSE_SIZE = 250
LOOSE_MARGIN = 2.2


def similarity(points: Floats, targets: Floats) -> Floats:
    """The least-squares similarity from points (n, 2) to their targets (n, 2)."""
    # As complex numbers, a similarity is z -> a·z + b.
    source, target = points @ np.array([1, 1j]), targets @ np.array([1, 1j])
    spread = source - source.mean()
    a = np.vdot(spread, target) / np.vdot(spread, spread)
    b = target.mean() - a * source.mean()
    return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])


def loose_transform(box: Floats) -> Floats:
    """Centre the box (4,) in the loose crop, without turning it."""
    x1, y1, x2, y2 = map(float, box)
    scale = LOOSE_SIZE / (LOOSE_MARGIN * ((x2 - x1) * (y2 - y1)) ** 0.5)
    middle = LOOSE_SIZE / 2
    return np.array([[scale, 0, middle - scale * (x1 + x2) / 2], [0, scale, middle - scale * (y1 + y2) / 2]])


def move_points(points: Floats, transform: Floats) -> Floats:
    return points @ transform[:, :2].T + transform[:, 2]


def arcface_crop(image: Image.Image, landmarks: Floats) -> Image.Image:
    return warp(image, similarity(landmarks, ARCFACE_LANDMARKS), (ARCFACE_SIZE, ARCFACE_SIZE))


def face_patch(aligned: Image.Image) -> bytes:
    """The aligned face, small and grey. Copies of one shot are known by it."""
    return aligned.convert("L").resize((PATCH_SIZE,) * 2, Image.Resampling.LANCZOS).tobytes()


def is_aligned(landmarks: Floats) -> bool:
    """Whether aligning a face with these landmarks (5, 2) would leave it about where it is."""
    moved = move_points(ARCFACE_LANDMARKS, similarity(landmarks, ARCFACE_LANDMARKS))
    return bool(np.linalg.norm(moved - ARCFACE_LANDMARKS, axis=1).mean() < _ALIGNED_WITHIN)


def turn(landmarks: Floats) -> float:
    """How far the head is turned: the nose's distance from the middle line, in eye-to-mouth lengths."""
    points = landmarks @ np.array([1, 1j])
    eyes, mouth = points[:2].mean(), points[3:].mean()
    return float(abs(((points[2] - eyes) / (mouth - eyes)).imag)) if mouth != eyes else 0.0


def is_profile(turned: float | None) -> bool:
    """A face that the detector missed is taken for one, since it is at least as hard."""
    return turned is None or turned >= PROFILE_TURN


def warp(image: Image.Image, transform: Floats, size: tuple[int, int]) -> Image.Image:
    """Sample as InsightFace does, which the recognisers were trained on: bilinear, black beyond the photo."""
    back = np.linalg.inv(np.vstack([transform, [0, 0, 1]]))[:2]
    corners = move_points(np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]) * size, back)
    low, high = np.floor(corners.min(axis=0)) - 2, np.ceil(corners.max(axis=0)) + 2
    # Pillow puts a pixel's centre at +0.5, and blends with black only where the patch itself holds it.
    back[:, 2] += 0.5 - back[:, :2].sum(axis=1) / 2 - low
    return image.crop((*low, *high)).transform(
        size, Image.Transform.AFFINE, back.ravel().tolist(), Image.Resampling.BILINEAR
    )


def loose_crop(image: Image.Image, box: Floats) -> Image.Image:
    (scale, _, shift_x), (_, _, shift_y) = loose_transform(box)
    corner = np.array([-shift_x, -shift_y]) / scale
    return square_crop(image, corner, LOOSE_SIZE / scale, LOOSE_SIZE, Image.Resampling.BICUBIC)


def square_crop(
    image: Image.Image, corner: Floats, side: float, size: int, resample: Image.Resampling
) -> Image.Image:
    """The square with this top left corner (2,) and side, scaled to `size`, and black beyond the photo.

    Only the part inside the photo is scaled, so a square far larger than it costs no more.
    """
    scale = size / side
    start = np.ceil(-corner * scale).clip(0, size).astype(int)
    end = np.floor((image.size - corner) * scale).clip(0, size).astype(int)
    crop = Image.new("RGB", (size, size))
    if (end > start).all():
        window = (np.array([start, end]) / scale + corner).clip(0, image.size).ravel().tolist()
        inside = image.resize((end - start).tolist(), resample, tuple(window), reducing_gap=2)
        crop.paste(inside, tuple(start.tolist()))
    return crop
