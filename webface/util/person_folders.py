"""Find the folder of each person in a dataset, below any wrappers, splits and groups."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from webface.util.files import files_below, visible_entries
from webface.util.labels import as_split, is_code, is_full_name, mostly
from webface.util.urls import is_image_name

_BENCHMARK_PARTS = ("gallery", "probe")
_YEAR = re.compile(r"(19|20)\d\d([01]\d[0-3]\d)?")


class PersonFolder(NamedTuple):
    path: Path
    split: str | None = None  # train, val or test, if it lies in such a folder
    group: str | None = None  # the folder that holds it, if the people are divided in another way


def person_folders(folder: Path, split: str | None = None) -> Iterator[PersonFolder]:
    """Yield the people's folders, as in NAME/, raw/lfw/NAME/, train/NAME/ or GROUP/NAME/."""
    subfolders = _subfolders(folder)
    with_photos = list(islice(filter(_has_photos, subfolders), 2)) or subfolders
    if _are_splits(subfolders):
        for path in subfolders:
            if _is_part(path):
                yield from _in_part(path, split)
            elif _has_photos(path):
                yield from _in_part(path, split) if _is_wrapper(path) else [PersonFolder(path, split)]
    elif len(with_photos) == 1 and _is_wrapper(with_photos[0]):
        yield from person_folders(with_photos[0], split)
    elif groups := _groups(subfolders):
        for path in groups:
            yield from _in_part(path, split)
    else:
        yield from (PersonFolder(path, split) for path in subfolders)


def _in_part(folder: Path, split: str | None) -> Iterator[PersonFolder]:
    """Yield the people in the folder of a split or of a group."""
    group = None if as_split(folder.name) else folder.name
    for person in person_folders(folder, as_split(folder.name) or split):
        yield person._replace(group=person.group or group)


def _are_splits(folders: list[Path]) -> bool:
    """Tell train/ beside val/ from a person called Val among many others."""
    parts = list(filter(_is_part, folders))
    others = (path for path in folders if path not in parts and _has_photos(path))
    return any(map(_only_holds_folders, parts)) and len(list(others)) <= len(parts)


def _is_part(folder: Path) -> bool:
    return bool(as_split(folder.name)) or folder.name.casefold() in _BENCHMARK_PARTS


def _is_wrapper(folder: Path) -> bool:
    """Tell a folder around the dataset from a person whose photos are sorted by year or by event."""
    if not _only_holds_folders(folder):
        return False
    names = [path.name for path in _subfolders(folder)]
    if is_code(folder.name) or all(map(_YEAR.fullmatch, names)):
        return mostly(is_full_name, names)
    return not is_full_name(folder.name) or mostly(lambda name: _is_person(name) or as_split(name), names)


def _groups(folders: list[Path]) -> list[Path]:
    """Return the folders with photos, if they are not named like people but their subfolders are."""
    if mostly(lambda name: is_full_name(name) or is_code(name), (path.name for path in folders)):
        return []
    groups = list(filter(_has_photos, folders))
    if not all(map(_only_holds_folders, groups)):
        return []
    names = [path.name for group in groups for path in _subfolders(group)]
    # A person's numbered videos or sessions have the same names as the next person's.
    return groups if mostly(_is_person, names) and len(set(names)) > 0.9 * len(names) else []


def _is_person(name: str) -> bool:
    return is_full_name(name) or (is_code(name) and not _YEAR.fullmatch(name))


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in visible_entries(folder) if path.is_dir()]


def _has_photos(folder: Path) -> bool:
    return any(is_image_name(file.name) for file in files_below(folder))


def _only_holds_folders(folder: Path) -> bool:
    """Return whether it has subfolders, and no photo of its own."""
    entries = visible_entries(folder)
    return not any(is_image_name(path.name) for path in entries) and any(path.is_dir() for path in entries)
