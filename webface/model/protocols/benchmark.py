"""The `Benchmark` that every reader returns, and helpers to parse the benchmarks' text files."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from webface.errors import WebfaceError
from webface.util.arrays import Bools, Ints
from webface.util.files import read_text, visible_entries

FaceBox = tuple[float, float, float, float]  # left, top, right, bottom
Groups = NDArray[np.str_]  # a value of the `--group-by` column for each item, or "" for none
FOLDS = 10


@dataclass(frozen=True)
class BenchmarkImage:
    """One encoded image of a benchmark, in a file or in memory."""

    name: str  # for messages
    source: Path | bytes
    box: FaceBox | None = None  # None: the face is in the centre
    aligned: bool = False  # it is already ArcFace's 112×112 crop

    @property
    def cache_key(self) -> bytes:
        """A hash of the content, under which the image's detection and embeddings are cached."""
        data = self.source.read_bytes() if isinstance(self.source, Path) else self.source
        return hashlib.sha256(repr((self.box, self.aligned)).encode() + data).digest()


@dataclass(frozen=True)
class Pairs:
    """A verification protocol: pairs of templates, in folds. A template is one image, or a video's frames."""

    template_starts: Ints  # (templates,): the index of each template's first image; the rest follow it
    people: Ints | None  # (templates,): each template's person, if the benchmark gives identities
    templates: Ints  # (pairs, 2): the two templates of each pair
    same: Bools  # (pairs,): whether both show one person
    folds: Ints  # (pairs,): each pair's fold, from 0
    groups: Groups | None = None  # (pairs,)


@dataclass(frozen=True)
class AllPairs:
    """A protocol that verifies every pair of images, and identifies each image among all the people."""

    people: Ints  # (images,): each image's person, in ascending order
    groups: Groups | None = None  # (images,)


@dataclass(frozen=True)
class Trial:
    """One of BLUFR's trials, as indices into the benchmark's images."""

    train: Ints
    test: Ints
    gallery: Ints
    probes: Ints


@dataclass(frozen=True)
class Trials:
    """BLUFR's open-set protocol."""

    people: Ints  # (images,): each image's person
    trials: list[Trial]


@dataclass(frozen=True)
class Benchmark:
    """A benchmark's images and protocol, and what the clearance check needs to know about its people."""

    key: str  # in results.json
    title: str  # in the tables
    images: list[BenchmarkImage]
    protocol: Pairs | AllPairs | Trials
    names: tuple[str, ...] = ()  # of the people that the protocol uses, if it names them
    folder_names: tuple[str, ...] = ()  # of all people in its folder: the list that --exclude reads from it
    drawn_from_lfw: bool = True  # so excluding LFW's people from a dataset excludes these too
    is_published: bool = True  # it is the benchmark for which the papers give figures under this key
    test_split_of: Path | None = None  # the export


def balanced_folds(same: Bools) -> Ints:
    """Return folds for a list that has none: each is a tenth of the matched pairs and of the mismatched."""
    count = min(FOLDS, same.sum(), (~same).sum())
    folds = np.zeros(len(same), np.int64)
    for kind in (same, ~same):
        folds[kind] = np.arange(kind.sum()) * count // kind.sum()
    return folds


def people_in(folder: Path) -> tuple[str, ...]:
    """Return the names of the subfolders, each of which is a person's."""
    return tuple(path.name for path in visible_entries(folder) if path.is_dir())


def require_file(path: Path) -> None:
    if not path.is_file():
        raise WebfaceError(f"There is no file {path}.")


def cells_by_line(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield each non-blank line's number and cells. Spaces, commas, semicolons and quotes separate cells."""
    require_file(path)
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if cells := re.findall(r'[^\s,;"]+', line):
            yield line_number, cells


def is_whole_number(cell: str) -> bool:
    return re.fullmatch(r"[0-9]{1,9}", cell) is not None


def line_error(path: Path, line_number: int, cells: list[str], expected: str) -> WebfaceError:
    """Return the error to raise for a malformed line."""
    return WebfaceError(
        f"{path}, line {line_number}: expected {expected}, but found '{' '.join(cells)[:120]}'."
    )
