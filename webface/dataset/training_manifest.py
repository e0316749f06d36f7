"""Read an export's manifest for training: each crop's file, label and landmarks. It needs only NumPy."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from webface.dataset.description import DESCRIPTION, load_description
from webface.dataset.file_names import MANIFEST
from webface.dataset.formats import FORMATS
from webface.dataset.manifest_columns import CROP_LANDMARK_COLUMNS
from webface.errors import WebfaceError
from webface.util.arrays import Floats, Ints
from webface.util.tables import read_table

_COLUMNS = ["file", "id", "name", *CROP_LANDMARK_COLUMNS]


@dataclass(frozen=True)
class TrainingManifest:
    folder: Path
    description: dict[str, Any]  # dataset.json
    files: list[str]
    landmarks: Floats  # (n, 5, 2)
    people: Ints  # (n,): each crop's label, an index into `names`
    names: list[str]  # sorted by the hash of their ids, so that any slice is a random sample
    val_people: tuple[int, ...] = ()  # the labels of the val split

    @property
    def sha256(self) -> str:
        """A hash that changes with any face or label, but not with the manifest's order or formatting."""
        # Without a val split the hash is the first release's, so that its runs resume.
        listed = json.dumps([self.files, self.description, *self.val_people]).encode()
        return hashlib.sha256(listed + self.landmarks.tobytes() + self.people.tobytes()).hexdigest()

    def description_as_read(self) -> dict[str, Any]:
        """Return dataset.json with the counts of these faces. The user may have filtered the manifest."""
        counts = {"subjects": len(self.names), "faces": len(self.files)}
        if not self.description.get("splits"):
            return self.description | counts
        val = {"subjects": len(self.val_people), "faces": int(np.isin(self.people, self.val_people).sum())}
        train = {name: count - val[name] for name, count in counts.items()}
        return (
            self.description | counts | {"splits": self.description["splits"] | {"train": train, "val": val}}
        )


def read_training_manifest(folder: Path) -> TrainingManifest:
    """Read and check the export in the folder. Its train and val splits are taken, sorted by path."""
    description = _load_trainable_description(folder)
    manifest = folder / MANIFEST
    faces: dict[str, tuple[str, Floats]] = {}
    names = {}
    splits: dict[str, str] = {}
    for row in read_table(manifest, required=_COLUMNS):
        if (split := row.cells.get("split", "train")) not in ("train", "val"):
            continue
        if empty := [column for column in _COLUMNS if column not in row.cells]:
            raise WebfaceError(f"{manifest}, line {row.line}: '{empty[0]}' is empty.")
        file, person, name, *coordinates = (row.cells[column] for column in _COLUMNS)
        try:
            points = np.array(coordinates, np.float32)
        except ValueError as error:
            raise WebfaceError(
                f"{manifest}, line {row.line}: a landmark is not a number: {error}."
            ) from error
        if not np.isfinite(points).all() or (points[0:2] + points[2:4] == points[6:8] + points[8:10]).all():
            raise WebfaceError(f"{manifest}, line {row.line}: these landmarks are not a face's.")
        if faces.setdefault(file, (person, points))[0] != person:
            raise WebfaceError(f"{manifest}, line {row.line}: {file} is listed under two ids.")
        if splits.setdefault(person, split) != split:
            raise WebfaceError(f"{manifest}, line {row.line}: the id {person} is in both train and val.")
        names[person] = name
    ids = sorted(names, key=lambda person: hashlib.sha256(person.encode()).digest())
    labels = {person: label for label, person in enumerate(ids)}
    files = sorted(faces)
    return TrainingManifest(
        folder,
        description,
        files,
        np.array([faces[file][1] for file in files]).reshape(-1, 5, 2),
        np.array([labels[faces[file][0]] for file in files], np.int64),
        [names[person] for person in ids],
        tuple(labels[person] for person in ids if splits[person] == "val"),
    )


def _load_trainable_description(folder: Path) -> dict[str, Any]:
    """Return the export's description, or raise an error if training cannot read its format."""
    description = load_description(folder)
    if missing := sorted({"pack", "settings", "benchmarks_cleared"} - set(description)):
        raise WebfaceError(f"{folder / DESCRIPTION} is not a webface export's: it has no '{missing[0]}'.")
    format_name = description.get("format", "")
    if format_name in FORMATS and not FORMATS[format_name].has_pixels:
        raise WebfaceError(
            f"{folder} is in the {format_name} format, which has no pixels. Run `webface build` on it."
        )
    return description
