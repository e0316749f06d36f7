"""Decode a photo to upright sRGB, or read only its header."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from pathlib import Path

import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from webface.rules.reasons import Reason
from webface.util.files import read_verified
from webface.vision.truncated_jpeg import complete_jpeg

MAX_BYTES = 100_000_000
MAX_PIXELS = 200_000_000

# Pillow reads more formats, but some of those readers start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP", "PPM")
_JPEG_FORMATS = ("JPEG", "MPO")

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# Up to twice its limit, Pillow only warns. `_open_image` refuses those images itself.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


class BrokenImageError(Exception):
    """Raised by `decode` and `read_header`. The photo is recorded as dropped and the run goes on."""

    reason = Reason.BROKEN_IMAGE


class ImageTooLargeError(BrokenImageError):
    """Raised before any pixel is read, for a photo of over `MAX_PIXELS`."""

    reason = Reason.TOO_LARGE

    def __init__(self) -> None:
        super().__init__(f"over {MAX_PIXELS:,} pixels")


@dataclass(frozen=True)
class ImageHeader:
    """The metadata that a photo's file holds."""

    xmp: bytes
    taken: str  # EXIF's DateTimeOriginal, by the camera's clock, or empty


def decode(source: Path | bytes) -> Image.Image:
    """Return the photo as sRGB, rotated by its EXIF orientation. Its content decides the format."""
    return decode_downscaled(source, 1)[0]


def decode_downscaled(source: Path | bytes, shrink: float) -> tuple[Image.Image, float]:
    """Decode as `decode` does, but up to `shrink` times smaller if that is quicker.

    Return the image, and its scale relative to the full size.
    """
    image, scale, _ = _decode(source, shrink)
    return image, scale


def decode_with_mask(source: Path | bytes) -> tuple[Image.Image, Image.Image | None]:
    """Decode as `decode` does. For a JPEG that lacks its last bytes, also return a mask of what they held."""
    image, _, missing = _decode(source, 1)
    return image, missing


def read_header(data: bytes) -> ImageHeader:
    """Return a photo's metadata, without decoding its pixels."""
    with _open_image(data) as image:
        taken = ""
        with suppress(Exception):  # cameras and editors write bad EXIF into good photos
            # The base class's method, because the PNG reader's would decode the pixels.
            exif = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif)
            taken = str(exif.get(ExifTags.Base.DateTimeOriginal, ""))
        xmp = image.info.get("xmp")
        return ImageHeader(xmp if isinstance(xmp, bytes) else b"", taken)


def format_suffix(path: Path) -> str:
    """Return the file suffix, such as "jpg", of the format that the file really has."""
    with _open_image(path) as image:
        return "jpg" if image.format in _JPEG_FORMATS else str(image.format).lower()


def _decode(source: Path | bytes, shrink: float) -> tuple[Image.Image, float, Image.Image | None]:
    """Return the image, its scale, and the full-size mask of its missing pixels if it is truncated."""
    data = read_verified(source) if isinstance(source, Path) else source
    with _open_image(data) as image:
        try:
            return *_load_pixels(image, shrink), None
        except OSError as error:
            is_truncated_jpeg = image.format in _JPEG_FORMATS and "truncated" in str(error)
            if not (is_truncated_jpeg and (completed := complete_jpeg(data))):
                raise
        data, missing = completed
        with _open_image(data) as whole:
            missing.getexif()[ExifTags.Base.Orientation] = whole.getexif().get(ExifTags.Base.Orientation, 1)
            return *_load_pixels(whole, shrink), ImageOps.exif_transpose(missing)


def _load_pixels(image: Image.Image, shrink: float) -> tuple[Image.Image, float]:
    width, height = image.size
    scale = 1.0
    if shrink >= 2 and image.format in _JPEG_FORMATS:
        draft = image.draft(None, (ceil(width / shrink), ceil(height / shrink)))
        scale = draft[1][2] / width if draft else 1.0
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return _to_rgb(image), scale


@contextmanager
def _open_image(source: Path | bytes) -> Iterator[Image.Image]:
    """Open an image. Errors in opening it, or in the block, are raised as `BrokenImageError`."""
    with io.BytesIO(read_verified(source) if isinstance(source, Path) else source) as file:
        try:
            image = Image.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise ImageTooLargeError
            yield image
        except UnidentifiedImageError as error:
            raise BrokenImageError("not an image in a known format") from error
        except Image.DecompressionBombError as error:
            raise ImageTooLargeError from error
        except (BrokenImageError, MemoryError):
            raise
        except Exception as error:  # Pillow's readers raise many kinds of error on damaged files.
            raise BrokenImageError(str(error)) from error


def _to_rgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white
        image = image.convert("I").point(lambda value: value / 257)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if isinstance(profile, bytes) and (transform := _srgb_transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform from an ICC profile, or None if it is sRGB, damaged or for another mode."""
    try:
        source_profile = ImageCms.getOpenProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source_profile).startswith("sRGB"):
            return None
        return ImageCms.buildTransform(source_profile, ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
