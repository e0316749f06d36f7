"""Labeled Faces in the Wild (Huang et al. 2007), and an export's verification set, which has LFW's layout."""

import glob
import hashlib
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from webface.errors import WebfaceError
from webface.model.protocols.benchmark import (
    Benchmark,
    BenchmarkImage,
    Pairs,
    balanced_folds,
    cells_by_line,
    is_whole_number,
    line_error,
    people_in,
)
from webface.model.protocols.pair_list import is_pair_list, read_pair_list
from webface.rules.names import names_sha256
from webface.util import lfw_download
from webface.util.downloads import DownloadError
from webface.util.urls import is_image_name

ImageId = tuple[str, int]  # a person's name, and the number of one of their images

# The `_pairs_sha256` of LFW's own lists.
_VIEW_2 = "1c630b07478ba6d7f925c379388fdf4f98f109e10698d410b853459374613a3d"
_VIEW_1 = (
    "20346d8890d1806679a73f877ae51085373f1fc0f8a6ad55bbbfab2c56b24db8",
    "bea4c64a384fe76395ded1b604d44f1c5aff2650fc74d2a896172b7834647b49",
)
_EXPORT_ARCHIVE = "verification.zip"
_EXPORT_PAIRS = "verification-pairs.txt"


class ImagePair(NamedTuple):
    """One line of a pairs file."""

    line_number: int
    images: tuple[ImageId, ImageId]


def find_lfw_folder(path: Path | None) -> Path:
    """Return the folder of people: `path`, or the only folder inside it. With no path, download LFW."""
    try:
        folder = path or lfw_download.download_images()
    except DownloadError as error:
        raise WebfaceError(f"LFW is needed, but {error}. Give your own copy with --lfw DIR.") from error
    if not folder.is_dir():
        raise WebfaceError(f"--lfw needs LFW's unpacked folder, and {folder} is not a folder.")
    subfolders = people_in(folder)
    is_wrapper = len(subfolders) == 1 and people_in(folder / subfolders[0])  # as unpacking the archive makes
    return folder / subfolders[0] if is_wrapper else folder


def find_pairs_file(path: Path | None, lfw_folder: Path) -> Path:
    """Return `path`, or else the pairs.txt in or beside LFW's folder, or else download that file."""
    nearby = [file for folder in (lfw_folder, lfw_folder.parent) if (file := folder / "pairs.txt").is_file()]
    try:
        return path or (nearby[0] if nearby else lfw_download.download_pairs())
    except DownloadError as error:
        raise WebfaceError(
            f"LFW's pairs are needed, but {error}. Give your own with --pairs FILE."
        ) from error


def image_in_folder(lfw_folder: Path, person: str, file: str, named_in: str) -> BenchmarkImage:
    """Return one of a person's images, in any format. If it is missing, the error cites `named_in`."""
    path = lfw_folder / person / file
    if not path.is_file():
        others = sorted(path.parent.glob(f"{glob.escape(path.stem)}.*"))
        path = next((other for other in others if is_image_name(other.name)), path)
    if not path.is_file():
        raise WebfaceError(f"The image {path} is missing. It is named in {named_in}.")
    return BenchmarkImage(str(path), path)


def read_lfw(lfw_folder: Path, pairs_file: Path, group_by: str | None = None) -> Benchmark:
    """Read a pairs file in LFW's format, or a list of paths. Only LFW's own pairs or people get its name."""
    if is_pair_list(pairs_file):
        benchmark = read_pair_list(lfw_folder, pairs_file, group_by)
    else:
        benchmark = _read_benchmark(pairs_file, partial(image_in_folder, lfw_folder), people_in(lfw_folder))
    pairs_sha256 = _pairs_sha256(benchmark)
    if pairs_sha256 == _VIEW_2:
        return replace(benchmark, title="LFW View 2")
    is_lfw = pairs_sha256 in _VIEW_1 or names_sha256(benchmark.folder_names) == lfw_download.PEOPLE_SHA256
    folder_name = "LFW" if is_lfw else f"The folder {lfw_folder.resolve().name}"
    title = f"{folder_name}, the pairs of {pairs_file.name}"
    return replace(benchmark, title=title, drawn_from_lfw=is_lfw, is_published=False)


def _pairs_sha256(benchmark: Benchmark) -> str:
    """Return a hash of the pairs' file names, labels and folds, however the list spells them."""
    pairs = benchmark.protocol
    assert isinstance(pairs, Pairs)
    stems = np.array([Path(image.name).stem for image in benchmark.images])[pairs.templates]
    return hashlib.sha256(
        repr([stems.tolist(), pairs.same.tolist(), pairs.folds.tolist()]).encode()
    ).hexdigest()


def read_held_out(export: Path) -> Benchmark:
    """Read the verification set of an export that was made with --hold-out."""
    folder = export / "verification" if (export / "verification").is_dir() else export
    if (export / _EXPORT_PAIRS).is_file() and (export / _EXPORT_ARCHIVE).is_file():
        benchmark = _read_archive(export / _EXPORT_ARCHIVE, export / _EXPORT_PAIRS)
    elif (folder / "pairs.txt").is_file():  # format 6 exported the set unpacked
        benchmark = read_lfw(folder, folder / "pairs.txt")
    else:
        raise WebfaceError(
            f"{export} has no verification set. Export with --hold-out, such as 0.1, "
            "or score its test split with --folders."
        )
    return replace(benchmark, key="held-out", title="The held-out people", drawn_from_lfw=False)


def read_pairs(path: Path) -> tuple[int, list[ImagePair]]:
    """Return a pairs file's number of folds and its pairs. A fold is n matched pairs, then n mismatched."""
    lines = cells_by_line(path)
    line_number, header = next(lines, (1, []))
    if len(header) not in (1, 2) or not all(is_whole_number(cell) and int(cell) for cell in header):
        expected = "the number of folds and of matched pairs in each, as in '10 300'; or 'path path 0|1'"
        raise line_error(path, line_number, header, expected)
    fold_count = int(header[0]) if len(header) == 2 else 1
    matched_per_fold = int(header[-1])
    pair_count = 2 * fold_count * matched_per_fold

    pairs = []
    for index, (line_number, cells) in enumerate(lines):
        if index >= pair_count:
            expected = f"no more than the {pair_count:,} pairs that the header promises"
            raise line_error(path, line_number, cells, expected)
        is_matched = index // matched_per_fold % 2 == 0
        fields = [*cells[:2], cells[0], *cells[2:]] if is_matched else cells  # name, i, name, j
        names, numbers = fields[0::2], fields[1::2]
        if len(fields) != 4 or not all(map(is_whole_number, numbers)) or (names[0] == names[1]) != is_matched:
            expected = "a matched pair, 'name i j'" if is_matched else "a mismatched pair, 'name1 i name2 j'"
            raise line_error(path, line_number, cells, expected)
        pairs.append(ImagePair(line_number, ((names[0], int(numbers[0])), (names[1], int(numbers[1])))))
    if len(pairs) < (required := max(pair_count, 4)):
        raise WebfaceError(f"{path} ends at line {line_number}, with {len(pairs):,} of {required:,} pairs.")
    return fold_count, pairs


def _read_archive(path: Path, pairs_file: Path) -> Benchmark:
    try:
        with zipfile.ZipFile(path) as archive:
            people = tuple(sorted({name.partition("/")[0] for name in archive.namelist()}))

            def find_image(person: str, file: str, _named_in: str) -> BenchmarkImage:
                return BenchmarkImage(f"{path}#{person}/{file}", archive.read(f"{person}/{file}"))

            return _read_benchmark(pairs_file, find_image, people)
    except (zipfile.BadZipFile, KeyError) as error:
        raise WebfaceError(f"{path} is damaged: {error}. Export again.") from error


def _read_benchmark(
    pairs_file: Path,
    find_image: Callable[[str, str, str], BenchmarkImage],
    folder_names: tuple[str, ...],
) -> Benchmark:
    """Read a pairs file. `find_image` is given a person, a file's name, and the line that names the file."""
    fold_count, listed_pairs = read_pairs(pairs_file)
    first_line = {image: pair.line_number for pair in reversed(listed_pairs) for image in pair.images}
    image_ids = sorted(first_line, key=lambda image: (first_line[image], image))
    images = [
        find_image(name, f"{name}_{number:04}.jpg", f"{pairs_file}, line {first_line[name, number]}")
        for name, number in image_ids
    ]
    names = tuple(name for name, _ in image_ids)
    _, people = np.unique(names, return_inverse=True)

    index_of = {image: index for index, image in enumerate(image_ids)}
    templates = np.array([[index_of[image] for image in pair.images] for pair in listed_pairs])
    same = people[templates[:, 0]] == people[templates[:, 1]]
    pair_count = len(listed_pairs)
    folds = np.arange(pair_count) * fold_count // pair_count if fold_count > 1 else balanced_folds(same)
    pairs = Pairs(np.arange(len(images)), people, templates, same, folds)
    return Benchmark("lfw", pairs_file.name, images, pairs, names, folder_names)
