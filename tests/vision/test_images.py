import numpy as np
import pytest
from PIL import Image

from tests.helpers import plain_jpeg
from webface.vision.images import BrokenImageError, ImageTooLargeError, decode

TURNS = {3: Image.Transpose.ROTATE_180, 6: Image.Transpose.ROTATE_90, 8: Image.Transpose.ROTATE_270}


@pytest.mark.parametrize("orientation", TURNS)
def test_a_photo_is_turned_as_its_exif_says(album, tmp_path, orientation):
    upright, exif = album.photos[0].image, Image.Exif()
    exif[0x0112] = orientation
    upright.transpose(TURNS[orientation]).save(tmp_path / "photo", "JPEG", exif=exif, quality=95)
    assert np.abs(np.asarray(decode(tmp_path / "photo"), int) - np.asarray(upright)).mean() < 3


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "rgb"),
    [
        ("I;16", 32896, "PNG", (128, 128, 128)),
        ("RGBA", (9, 9, 9, 0), "PNG", (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "TIFF", (0, 255, 255)),
        ("L", 70, "GIF", (70, 70, 70)),
    ],
)
def test_any_mode_becomes_the_right_rgb(tmp_path, mode, colour, kind, rgb):
    Image.new(mode, (8, 8), colour).save(tmp_path / "misnamed.jpg", kind)
    assert decode(tmp_path / "misnamed.jpg").getpixel((4, 4)) == rgb


@pytest.mark.parametrize("data", [b"", b"<html>", plain_jpeg(0)[:-30]])
def test_a_damaged_file_is_a_broken_image(tmp_path, data):
    (tmp_path / "photo").write_bytes(data)
    with pytest.raises(BrokenImageError):
        decode(tmp_path / "photo")


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    (tmp_path / "photo").write_bytes(b"P5 20000 20000 255 ")
    with pytest.raises(ImageTooLargeError):
        decode(tmp_path / "photo")
