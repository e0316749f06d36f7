"""Exclude lists: the people of a benchmark such as LFW, who must be kept out of the dataset."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from webface.curate.exclude_list_parser import read_name_list
from webface.db.workspace import from_setting
from webface.errors import WebfaceError
from webface.rules.names import listed_name, listed_names, names_sha256
from webface.util import lfw_download
from webface.util.downloads import DownloadError
from webface.util.files import files_below
from webface.util.person_folders import person_folders
from webface.util.urls import is_image_name

_PHOTOS_PER_PERSON = 5  # a few give as good a centroid as all


@dataclass(frozen=True)
class ExcludeList:
    """A benchmark's people: their names and, if it is a folder, their photos."""

    title: str
    names: tuple[str, ...]  # sorted
    folders: tuple[Path, ...] = ()  # one for each person; none if it is only a list of names

    @cached_property
    def photos(self) -> list[tuple[str, Path]]:
        """Return (name, file) for a few photos of each person."""
        photos: list[tuple[str, Path]] = []
        for folder in self.folders:
            images = (file for file in files_below(folder) if is_image_name(file.name))
            photos += ((listed_name(folder.name), file) for file in islice(images, _PHOTOS_PER_PERSON))
        return photos

    @cached_property
    def photos_sha256(self) -> str:
        """Return a hash of the photos' names and sizes. No photo is read."""
        listing = [(name, file.name, file.stat().st_size) for name, file in self.photos]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()

    def summary(self, by_face: bool) -> dict[str, object]:
        """Return its entry in `dataset.json`. `by_face` says whether faces are compared as well as names."""
        return {
            "name": self.title,
            "people": len(self.names),
            "sha256": names_sha256(self.names),
            "photos": self.photos_sha256 if by_face and self.photos else None,
        }


def load_exclude_lists(root: Path, exclude: tuple[str, ...]) -> list[ExcludeList]:
    """Read the lists that the `exclude` setting names. `root` is the workspace."""
    return [
        load_lfw() if entry == "lfw" else read_exclude_list(from_setting(root, entry))
        for entry in exclude
        if entry != "none"
    ]


def load_lfw() -> ExcludeList:
    """Return LFW's people, downloading it the first time."""
    try:
        folder = lfw_download.download_images()
    except DownloadError as error:
        raise WebfaceError(
            f"LFW is needed, to leave its people out of the dataset, but {error}. Use one of:\n"
            "  --exclude PATH   your own copy: LFW's folder, or a list of its names\n"
            "  --exclude none   keep LFW's people; scores on LFW will then mean little"
        ) from error
    return replace(read_exclude_list(folder), title="LFW")


def read_exclude_list(path: Path) -> ExcludeList:
    """Read a file of names, or a folder that holds a folder per person."""
    if not path.exists():
        raise WebfaceError(f"There is no {path} to exclude. Give lfw, none, a list of names or a folder.")
    folders = [person.path for person in person_folders(path)] if path.is_dir() else []
    names = listed_names([folder.name for folder in folders] if path.is_dir() else read_name_list(path))
    if not names:
        raise WebfaceError(
            f"{path} names nobody to exclude. It needs a name per line, or a folder per person."
        )
    return ExcludeList(path.name, names, tuple(folders))
