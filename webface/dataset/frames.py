"""Read a manifest into a pandas frame of faces, and sum that up by subject."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from webface.dataset.manifest_columns import (
    BOX_COLUMNS,
    CROP_LANDMARK_COLUMNS,
    LANDMARK_COLUMNS,
    MANIFEST_COLUMNS,
)
from webface.errors import WebfaceError
from webface.util.tables import unescape_cell

_MEASURES = ("score", "confidence", "detector_score", "face_size", "yaw", "sharpness", "quality")
_NUMERIC = {*BOX_COLUMNS, *LANDMARK_COLUMNS, *CROP_LANDMARK_COLUMNS, *_MEASURES}
_ESCAPED_FORMULA = r"^'(\s*[=+\-@])"
_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?"  # 007 is an id, and so is a number too long for a float


def read_faces_frame(manifest: Path | BinaryIO, own_columns: Sequence[str]) -> pd.DataFrame:
    """Return a row for each face. Ids stay text. An own column is numeric if all its cells are numbers."""
    names = [*MANIFEST_COLUMNS, *own_columns, *(f"'{name}" for name in own_columns)]
    try:
        table = pyarrow.csv.read_csv(
            manifest,
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types={name: pa.float64() if name in _NUMERIC else pa.string() for name in names},
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        faces: pd.DataFrame = pa.table(
            [_unescaped(column) for column in table.columns], names=[*map(unescape_cell, table.column_names)]
        ).to_pandas()
    except pa.ArrowInvalid as error:
        raise WebfaceError(f"{manifest} is damaged: {error}. Export again.") from error
    for name in faces.columns.intersection(list(own_columns)):
        if faces[name].dropna().drop_duplicates().str.fullmatch(_NUMBER).all():
            faces[name] = pd.to_numeric(faces[name])
    if "split" not in faces:  # an export of format 6
        faces["split"] = "train"
    return faces


def subjects_frame(faces: pd.DataFrame, own_columns: Sequence[str]) -> pd.DataFrame:
    """Return a row for each subject, with the own columns that have one value for each of them."""
    by_subject = faces.groupby("id", sort=True)
    constant = [name for name in own_columns if name in faces and by_subject[name].nunique().max() <= 1]
    subjects = by_subject[["name", "split", *constant]].first()
    subjects.insert(2, "faces", by_subject.size(), allow_duplicates=True)
    return subjects.reset_index()


def _unescaped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_string(column.type) and pc.any(pc.starts_with(column, "'")).as_py():
        return pc.replace_substring_regex(column, _ESCAPED_FORMULA, r"\1")
    return column
