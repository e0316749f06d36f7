"""A user's own pairs, as lines of `path path 0|1`. A header is optional, and may name further columns."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from webface.errors import WebfaceError
from webface.model.protocols.benchmark import (
    Benchmark,
    BenchmarkImage,
    Pairs,
    balanced_folds,
    line_error,
    people_in,
    require_file,
)
from webface.util.files import read_lines
from webface.util.tables import DELIMITERS, MAX_HEADER_LINE, Record, is_note, read_records
from webface.util.urls import is_image_name

_LABELS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


def is_pair_list(path: Path) -> bool:
    """Return whether the file names image files. LFW's own format has only people and numbers."""
    require_file(path)
    top = "".join(islice(read_lines(path), MAX_HEADER_LINE))
    return any(map(is_image_name, re.split(r"[\s,;|\"]+", top)))


def read_pair_list(folder: Path, path: Path, group_by: str | None = None) -> Benchmark:
    """Read the list, whose paths are relative to `folder`. `group_by` may name one of its columns."""
    header, rows = _header_and_rows(path)
    index_of: dict[Path, int] = {}
    templates, labels = [], []
    for line_number, cells in rows:
        if len(cells) < 3 or cells[2].lower() not in _LABELS:
            raise line_error(
                path, line_number, cells, "'path path 1' for one person, or 'path path 0' for two"
            )
        files = [_find_image(folder, cell, f"{path}, line {line_number}") for cell in cells[:2]]
        templates.append([index_of.setdefault(file, len(index_of)) for file in files])
        labels.append(_LABELS[cells[2].lower()])
    same = np.array(labels, bool)
    if min(same.sum(), (~same).sum()) < 2:
        raise WebfaceError(
            f"{path} has {same.sum():,} matched and {(~same).sum():,} mismatched pairs. It needs 2 of each."
        )

    # The images' folders are taken for people if every label agrees with that.
    folders = np.unique([str(file.parent) for file in index_of], return_inverse=True)[1]
    first, second = folders[templates].T
    has_people = np.array_equal(first == second, same)
    groups = None
    if group_by and group_by.casefold() in header[3:]:
        column = header.index(group_by.casefold(), 3)
        groups = np.array(["".join(cells[column : column + 1]) for _, cells in rows])
    people = folders if has_people else None
    pairs = Pairs(np.arange(len(index_of)), people, np.array(templates), same, balanced_folds(same), groups)
    images = [BenchmarkImage(str(file), file) for file in index_of]
    names = tuple(file.parent.name for file in index_of) if has_people else ()
    return Benchmark("lfw", path.name, images, pairs, names, people_in(folder))


def _header_and_rows(path: Path) -> tuple[list[str], list[Record]]:
    """Return the header and the rows. They start at the first line that names an image."""
    records = [record for record in read_records(path, _delimiter(path)) if not is_note(record[1])]
    start = next((row for row, (_, cells) in enumerate(records) if _names_image(cells)), 0)
    header = records[start - 1][1] if start else []
    return [name.casefold() for name in header], [record for record in records[start:] if record[1] != header]


def _delimiter(path: Path) -> str:
    """Return the first delimiter with which a line near the top starts with two images."""
    for delimiter in f"{DELIMITERS} ":
        with suppress(WebfaceError):  # with the wrong one, quotes seem to be misplaced
            for _, cells in islice(read_records(path, delimiter), MAX_HEADER_LINE):
                if len(cells) > 1 and all(map(is_image_name, cells[:2])):
                    return delimiter
    raise WebfaceError(f"{path} needs lines of 'path path 0|1', with the two images first.")


def _names_image(cells: list[str]) -> bool:
    return any(is_image_name(word) for cell in cells for word in cell.split())


def _find_image(folder: Path, cell: str, named_in: str) -> Path:
    """Look in the folder's parent too, since a folder that only wraps another has been entered."""
    paths = [root / cell.replace("\\", "/") for root in (folder, folder.parent)]
    if path := next(filter(Path.is_file, paths), None):
        return path
    raise WebfaceError(f"The image {paths[0]} is missing. It is named in {named_in}, relative to --lfw.")
