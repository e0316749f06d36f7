"""The kinds of face crop: their sizes, and where the face lies in them.

The command line and the training loop import this module, so it must import neither NumPy nor Pillow.
"""

from dataclasses import dataclass
from typing import Literal, get_args


@dataclass(frozen=True)
class CropSpec:
    """The size and the alignment of a network's input."""

    name: str
    channels: int
    height: int
    width: int
    # Two-point alignment puts the midpoints of the eyes and of the mouth on the middle column, at these
    # rows: they stay apart as a head turns. None means ArcFace's five-point alignment.
    rows: tuple[float, float] | None

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels


def arcface_spec(height: int, width: int, channels: int) -> CropSpec:
    """Return the spec of a crop of any size with ArcFace's five-point alignment."""
    return CropSpec(
        f"{'grey' if channels == 1 else 'colour'}-{height}x{width}", channels, height, width, None
    )


GREY_100 = CropSpec("grey-100x100", 1, 100, 100, rows=(37, 62))
GREY_40 = CropSpec("grey-40x32", 1, 40, 32, rows=(15.5, 30.5))
ARCFACE_112 = arcface_spec(112, 112, 3)

# The crops that an export can hold. "loose" is not aligned, and so has no spec.
CropKind = Literal["loose", "arcface", "yi"]
CROP_KINDS: tuple[CropKind, ...] = get_args(CropKind)
ALIGNED_CROPS: dict[CropKind, CropSpec] = {"arcface": ARCFACE_112, "yi": GREY_100}

# A loose crop has LFW's framing: the detector's box, enlarged 2.2 times and scaled to 250 pixels.
LOOSE_SIZE = 250
LOOSE_MARGIN = 2.2

# The side of each kind's square, in pixels.
CROP_SIZES = {"loose": LOOSE_SIZE} | {kind: spec.width for kind, spec in ALIGNED_CROPS.items()}
