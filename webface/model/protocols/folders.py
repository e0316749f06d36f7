"""A benchmark of all pairs: a folder per person, or an export. Of one that has a test split, only that."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from webface.dataset.description import Description, read_description
from webface.dataset.file_names import MANIFEST
from webface.dataset.formats import FORMATS
from webface.dataset.manifest import read_manifest
from webface.dataset.reader import CROP_ERRORS, read_crops
from webface.errors import WebfaceError
from webface.model.protocols.benchmark import AllPairs, Benchmark, BenchmarkImage
from webface.rules.names import names_sha256
from webface.util import lfw_download
from webface.util.files import files_below
from webface.util.person_folders import person_folders
from webface.util.urls import is_image_name

Face = tuple[str, str, BenchmarkImage]  # the person's id and name, and the image


def read_folders(folder: Path) -> Benchmark:
    if not folder.is_dir():
        raise WebfaceError(
            f"--folders needs a folder per person, or an export, and {folder} is not a folder."
        )
    description = read_description(folder)
    faces, is_test_split = _exported_faces(folder, description) if description else _filed_faces(folder)
    faces.sort(key=lambda face: face[0])
    _, people, face_counts = np.unique([face[0] for face in faces], return_inverse=True, return_counts=True)
    if (with_pairs := (face_counts > 1).sum()) < 2:
        raise WebfaceError(
            f"--folders needs two people with two images each, and {folder} has {with_pairs}"
            f"{' in its test split' if is_test_split else ''}."
        )
    names = tuple(name for _, name, _ in faces)
    return Benchmark(
        "folders",
        f"All pairs of {folder.resolve().name}{', test split' if is_test_split else ''}",
        [image for _, _, image in faces],
        AllPairs(people),
        names,
        drawn_from_lfw=names_sha256(names) == lfw_download.PEOPLE_SHA256,
        test_split_of=folder.resolve() if description and is_test_split else None,
    )


def _filed_faces(folder: Path) -> tuple[list[Face], bool]:
    """Return the faces, and whether they are a test split."""
    people = list(person_folders(folder))
    test_people = [person for person in people if person.split == "test"]
    faces = [
        (person.path.name, person.path.name, BenchmarkImage(str(file), file))
        for person in test_people or people
        for file in files_below(person.path)
        if is_image_name(file.name)
    ]
    return faces, bool(test_people)


def _exported_faces(folder: Path, description: Description) -> tuple[list[Face], bool]:
    """Return the faces, and whether they are a test split."""
    format_name, crop = description["format"], description["crop"]["kind"]
    if not FORMATS[format_name].has_pixels:
        raise WebfaceError(f"{folder} is in the {format_name} format, which has no pixels.")
    rows = list(read_manifest(folder / MANIFEST, False, ()))
    test_rows = [(file, face) for file, face in rows if face.split == "test"]
    if description.get("splits") and not test_rows:
        raise WebfaceError(f"The test split of {folder} is empty. Export with a larger share in --split.")
    rows = test_rows or rows
    files = [file for file, _ in rows]
    sources: Iterable[Path | bytes] = (folder / file for file in files)
    if FORMATS[format_name].is_packed:
        try:
            sources = list(read_crops(folder, format_name, files))
        except CROP_ERRORS as error:
            raise WebfaceError(f"The crops of {folder} cannot be read: {error}. Export again.") from error
    is_aligned = crop in ("arcface", "aligned")
    faces = []
    for (file, face), source in zip(rows, sources, strict=True):
        box = face.box if crop == "original" and not is_aligned else None
        faces.append((face.id, face.name, BenchmarkImage(str(folder / file), source, box, is_aligned)))
    return faces, bool(test_rows)
