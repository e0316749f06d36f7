"""Read Excel and OpenDocument workbooks, and Parquet files, as rows of text."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from pathlib import Path

from webface.errors import WebfaceError
from webface.util.files import is_archive

_PARQUET = b"PAR1"
_SIGNATURES = (_PARQUET, b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # the last two are .xlsx or .ods, and .xls


def is_spreadsheet(path: Path) -> bool:
    """Go by the content, since programs also give the suffix .xls to plain text."""
    return not is_archive(path) and _signature(path) in _SIGNATURES


def read_sheets(path: Path) -> dict[str, Iterator[list[str]]]:
    """Return the rows of each visible sheet, by its name. A Parquet file is one sheet, with a header."""
    sheets = {"": _parquet_rows(path)} if _signature(path) == _PARQUET else _workbook_sheets(path)
    return {name: ([_as_text(cell) for cell in row] for row in rows) for name, rows in sheets.items()}


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _workbook_sheets(path: Path) -> dict[str, Iterable[Iterable[object]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets: dict[str, Iterable[Iterable[object]]] = {}
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=True)
                sheets[about.name] = rows = sheet.to_python(skip_empty_area=False)
                # A cell that is merged down several rows, such as a name beside its photos, is in them all.
                for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                    for row in rows[top + 1 : bottom + 1]:
                        row[left : left + 1] = rows[top][left : left + 1]
    except CalamineError as error:
        raise WebfaceError(f"{path} cannot be read as a workbook: {error}.") from error
    return sheets


def _parquet_rows(path: Path) -> Iterable[Iterable[object]]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            fields = [field for field in file.schema_arrow if not field.name.startswith("__index_level_")]
            if binary := [field.name for field in fields if "binary" in str(field.type)]:
                raise WebfaceError(
                    f"{path} holds files or other bytes under '{binary[0]}'. Save the photos as files, and "
                    "list their paths."
                )
            yield (names := [field.name for field in fields])
            for batch in file.iter_batches(4096, columns=names):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
    except (ArrowException, OSError) as error:
        raise WebfaceError(f"{path} cannot be read as Parquet: {error}") from error


def _as_text(cell: object) -> str:
    """Return a cell as a CSV file would have it, but with a date in ISO 8601."""
    match cell:
        case None:
            return ""
        case float() if math.isnan(cell):
            return ""
        case float() if cell.is_integer():
            return str(int(cell))
        case datetime() if cell.time() == time():
            return cell.date().isoformat()
        case list():
            return ",".join(map(_as_text, cell))
    return str(cell)
