"""Score an export against what the album's photos really show."""

import csv
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from webface.demo.album import Album, subject_name


@dataclass(frozen=True)
class Score:
    exported: int
    right: int  # exported faces that show their folder's person
    findable: int  # rightly tagged portraits of the people who should be in the dataset
    found: int

    @property
    def precision(self) -> float:
        return self.right / self.exported

    @property
    def recall(self) -> float:
        return self.found / self.findable


def score_export(album: Album, dataset: Path, min_images: int, left_out: Collection[int] = ()) -> Score:
    tagged = [portrait for photo in album.photos for portrait in photo.shown if portrait[0] in photo.tags]
    sizes = Counter(person for person, _ in tagged)
    findable = {
        (person, shot) for person, shot in tagged if sizes[person] >= min_images and person not in left_out
    }

    photos = {photo.file: photo for photo in album.photos}
    with (dataset / "manifest.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    right = [
        (person, shot)
        for row in rows
        for (person, shot), (left, right) in photos[PurePosixPath(row["image"]).name].shown.items()
        if subject_name(person) == row["name"] and left < (float(row["x1"]) + float(row["x2"])) / 2 < right
    ]
    return Score(len(rows), len(right), len(findable), len(findable.intersection(right)))
