"""The people of the benchmarks that a dataset must not hold."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from webface import lfw
from webface.addresses import is_image_name
from webface.curate.name_lists import read_name_list
from webface.db.workspace import from_setting
from webface.downloads import DownloadError
from webface.errors import WebfaceError
from webface.files import files_below, visible
from webface.names import listed_name, listed_names, names_sha256

_PHOTOS = 5  # of each person
_SPLITS = ("train", "training", "test", "testing", "val", "valid", "validation", "dev", "gallery", "probe")


@dataclass(frozen=True)
class Benchmark:
    title: str
    names: tuple[str, ...]  # in order
    folders: tuple[Path, ...] = ()  # its people's, if it is more than a list of names

    @cached_property
    def photos(self) -> list[tuple[str, Path]]:
        """(name, file) for a few photos of each person, which are as good as all."""
        return [
            (listed_name(folder.name), file)
            for folder in self.folders
            for file in islice((one for one in files_below(folder) if is_image_name(one.name)), _PHOTOS)
        ]

    @cached_property
    def photos_sha256(self) -> str:
        listing = [(name, file.name, file.stat().st_size) for name, file in self.photos]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()

    def summary(self, by_face: bool) -> dict[str, object]:
        photos = self.photos_sha256 if by_face and self.photos else None
        return {
            "name": self.title,
            "people": len(self.names),
            "sha256": names_sha256(self.names),
            "photos": photos,
        }


def load_benchmarks(root: Path, exclude: tuple[str, ...]) -> list[Benchmark]:
    """Read what the `exclude` setting of the workspace at `root` names."""
    return [
        load_lfw() if entry == "lfw" else read_benchmark(from_setting(root, entry))
        for entry in exclude
        if entry != "none"
    ]


def load_lfw() -> Benchmark:
    try:
        folder = lfw.download_images()
    except DownloadError as error:
        raise WebfaceError(
            f"LFW is needed, to leave its people out of the dataset, but {error}. There are two ways on:\n"
            "  --exclude PATH   your own copy: LFW's folder, or a list of its names\n"
            "  --exclude none   keep LFW's people; scores on LFW will then mean little"
        ) from error
    return replace(read_benchmark(folder), title="LFW")


def read_benchmark(path: Path) -> Benchmark:
    if not path.exists():
        raise WebfaceError(f"There is no {path} to exclude. Give lfw, none, a list of names or a folder.")
    folders = _people_folders(path) if path.is_dir() else []
    names = listed_names([folder.name for folder in folders] if path.is_dir() else read_name_list(path))
    if not names:
        raise WebfaceError(
            f"{path} names nobody to exclude. It needs a name per line, or a folder per person."
        )
    return Benchmark(path.name, names, tuple(folders))


def _people_folders(folder: Path) -> list[Path]:
    people = [path for path in visible(folder) if path.is_dir()]
    # An unpacked archive wraps the people's folders in one more.
    inner = _people_folders(people[0]) if len(people) == 1 else []
    # So do a dataset's parts, such as train and test.
    is_split = not inner and all(folder.name.lower() in _SPLITS for folder in people)
    return inner or ([one for part in people for one in _people_folders(part)] if is_split else people)
