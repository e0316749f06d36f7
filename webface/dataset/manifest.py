"""`ManifestRow`: one face of an export, and how it is written to and read from `manifest.csv`."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from webface.dataset.file_names import folder_name
from webface.dataset.formats import ExportCrop
from webface.dataset.manifest_columns import (
    BOX_COLUMNS,
    HELD_OUT,
    LANDMARK_COLUMNS,
    MANIFEST_COLUMNS,
    METADATA_COLUMNS,
    SELECTION_COLUMNS,
)
from webface.errors import WebfaceError
from webface.util.tables import csv_line, read_table, unescape_cell
from webface.vision.alignment import transform_points
from webface.vision.crop_specs import CropKind
from webface.vision.crops import CropJob, crop_transform

_NEGATIVE_NUMBER = re.compile(r"-(0|[1-9][0-9]*)(\.[0-9]+)?")

Pixel = Annotated[float, Field(ge=-1e6, le=1e6)]
Box = tuple[Pixel, Pixel, Pixel, Pixel]


class ManifestRow(BaseModel):
    """A face in an export. Its numbers are rounded as in the file, so that the file gives the same crop."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    id: str
    name: str
    image: str = ""
    box: Box
    landmarks: tuple[Pixel, ...]
    score: float | None = None
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    license: str | None = None
    author: str | None = None
    page: str | None = None
    taken: str | None = None
    confidence: float | None = None
    reviewed: str | None = None
    aligned: str | None = Field(default=None, pattern="^[a-z]{3,4}$")  # its suffix, if the photo is a crop
    hidden: tuple[Box, ...] = ()  # other faces, which are painted over in the crop
    source: str | None = None
    detector_score: float | None = None
    face_size: int | None = None
    yaw: float | None = None
    sharpness: float | None = None
    quality: float | None = None
    split: Literal["train", "val", "test", "held_out"] = "train"
    untouched: str | None = Field(default=None, pattern="^[a-z]{3,4}$")  # its suffix, if the photo is copied
    own_columns: dict[str, str] = {}

    @model_validator(mode="after")
    def _require_croppable(self) -> Self:
        x1, y1, x2, y2 = self.box
        points = self.landmarks
        eyes = complex(points[0] + points[2], points[1] + points[3])  # twice their midpoint
        mouth = complex(points[6] + points[8], points[7] + points[9])
        if min(x2 - x1, y2 - y1) < 1 or abs(eyes - mouth) < 0.01 or max(x2 - x1, y2 - y1) > 50_000:
            raise ValueError("the box and landmarks are not a face's")
        return self

    @property
    def held_out(self) -> bool:
        return self.split == HELD_OUT

    @property
    def folder(self) -> str:
        return folder_name(self.id, self.name)

    def crop_kind(self, crop: ExportCrop) -> CropKind | None:
        """Return the kind of crop to render, or None if the photo is to be copied."""
        if crop == "original" or (crop == "loose" and self.untouched):
            return None
        is_copied = self.aligned and (crop == "loose" or (crop, self.aligned) == ("arcface", "jpg"))
        return None if is_copied else crop

    def crop_suffix(self, crop: ExportCrop) -> str:
        return "jpg" if self.crop_kind(crop) else str(self.untouched or self.aligned)

    def crop_job(self, photo: Path, crop: ExportCrop) -> CropJob:
        hidden = np.reshape(self.hidden, (-1, 4))
        return CropJob(
            photo, self.crop_kind(crop), np.array(self.box), np.reshape(self.landmarks, (5, 2)), hidden
        )

    def crop_landmarks(self, crop: ExportCrop) -> list[float]:
        """Return the five landmarks in the crop's coordinates, as x, y, x, y and so on."""
        points = np.reshape(self.landmarks, (5, 2))
        transformed = transform_points(
            points, crop_transform(self.crop_kind(crop), np.array(self.box), points)
        )
        return [round(value, 2) for value in transformed.ravel().tolist()]

    def as_line(self, file: str, crop: ExportCrop, own_columns: Sequence[str]) -> str:
        """Return its line in the manifest. `file` says where its crop is."""
        pixels = [*self.box, *self.landmarks, *self.crop_landmarks(crop)]
        hidden = "; ".join(" ".join(f"{edge:.0f}" for edge in box) for box in self.hidden)
        metadata = [getattr(self, column) for column in METADATA_COLUMNS]
        selection = [getattr(self, column) for column in SELECTION_COLUMNS]
        own = [_as_cell(self.own_columns.get(column, "")) for column in own_columns]
        return csv_line([file, self.id, self.name, self.image, *pixels, *metadata, hidden, *selection, *own])


def manifest_header(own_columns: Sequence[str]) -> str:
    return csv_line([*MANIFEST_COLUMNS, *own_columns])


def _as_cell(text: str) -> object:
    """Keep a negative number from being escaped as a formula."""
    return Decimal(text) if _NEGATIVE_NUMBER.fullmatch(text) and str(Decimal(text)) == text else text


def read_manifest(
    path: Path, held_out: bool = False, own_columns: Sequence[str] = ()
) -> Iterator[tuple[str, ManifestRow]]:
    """Yield (`file`, face) for each row. Raise an error that names the line of an invalid one."""
    for row in read_table(path, required=["id", "name", "sha256", *BOX_COLUMNS, *LANDMARK_COLUMNS]):
        cells = {unescape_cell(column): unescape_cell(cell) for column, cell in row.cells.items()}
        geometry = {
            "box": [cells.get(column) for column in BOX_COLUMNS],
            "landmarks": [cells.get(column) for column in LANDMARK_COLUMNS],
            "hidden": [box.split() for box in cells.get("hidden", "").split(";") if box],
        }
        own = {column: cells.pop(column.casefold()) for column in own_columns if column.casefold() in cells}
        others: dict[str, object] = {"own_columns": own} | ({"split": HELD_OUT} if held_out else {})
        try:
            yield cells.get("file", ""), ManifestRow.model_validate(cells | geometry | others)
        except ValidationError as error:
            problem = error.errors()[0]
            field = f"{problem['loc'][0]}: " if problem["loc"] else ""
            raise WebfaceError(f"{path}, line {row.line}: {field}{problem['msg']}.") from error
