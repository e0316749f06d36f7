"""Read a folder that holds a folder per person."""

import os
from collections.abc import Iterator
from pathlib import Path

from webface.crawler.listing import Entry
from webface.errors import WebfaceError
from webface.files import visible
from webface.progress import say
from webface.text import tidy_name

_IMAGE_SUFFIXES = {
    *("", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".heic", ".heif"),
    *(".gif", ".tif", ".tiff", ".bmp", ".pgm", ".ppm"),
}


def read_folders(root: Path) -> Iterator[Entry]:
    """A folder's name is the person's id. A file named `main` is their main photo."""
    photos = others = 0
    for folder in filter(Path.is_dir, visible(root)):
        key = tidy_name(_as_text(folder, root))
        name = tidy_name(key.replace("_", " ")) or key
        yield Entry(key, name)
        for file in _files(folder):
            if file.suffix.lower() not in _IMAGE_SUFFIXES:
                others += 1
                continue
            photos += 1
            yield Entry(key, name, None, str(file), _as_text(file, root), main=file.stem.lower() == "main")
    if not photos:
        raise WebfaceError(f"{root} has no folder with photos in it. It needs a folder per person.")
    if others := others + sum(path.is_file() for path in visible(root)):
        say(f"Passed over {others:,} files that are not images in a person's folder.")


def _files(folder: Path) -> Iterator[Path]:
    for path in visible(folder):
        if not path.is_dir():
            yield path
        elif not path.is_symlink():  # it could lead in a circle, or to somebody else's photos
            yield from _files(path)


def _as_text(path: Path, root: Path) -> str:
    try:
        return os.fsencode(path.relative_to(root).as_posix()).decode()
    except UnicodeDecodeError as error:
        raise WebfaceError(f"The name of {str(path)!a} is not UTF-8. Rename it.") from error
