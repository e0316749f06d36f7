"""Decode a photo to upright RGB."""

import io
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from webface.reasons import Reason

MAX_BYTES = 100_000_000
MAX_PIXELS = 200_000_000

# Pillow knows more, but some of its readers start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP", "PPM")

# Our own limit is checked instead of Pillow's, which is lower.
Image.MAX_IMAGE_PIXELS = None


class BrokenImageError(Exception):
    """Raised by `decode`. The photo is recorded as dropped and the run goes on."""

    reason = Reason.BROKEN_IMAGE


class ImageTooLargeError(BrokenImageError):
    """Raised by `decode`, before any pixel is read, for a photo of over `MAX_PIXELS`."""

    reason = Reason.TOO_LARGE


def decode(source: Path | bytes) -> Image.Image:
    """Read the image, known by its content, and turn it as its EXIF orientation says."""
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        try:
            image: Image.Image = Image.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise ImageTooLargeError(f"{image.width}×{image.height} is over {MAX_PIXELS:,} pixels")
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _as_rgb(image)
        except UnidentifiedImageError as error:
            raise BrokenImageError("not an image in a known format") from error
        except (BrokenImageError, MemoryError):
            raise
        except Exception as error:  # Pillow's readers raise many kinds on damaged files.
            raise BrokenImageError(str(error)) from error


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white
        image = image.convert("I").point(lambda value: value / 257)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
