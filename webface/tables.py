"""Read tables as people and spreadsheets save them."""

import csv
import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from webface.errors import WebfaceError
from webface.files import read_text

if TYPE_CHECKING:
    from _csv import Reader

_HEADER_WITHIN = 30  # lines; titles and notes may stand above it


class MissingColumnError(WebfaceError):
    """Raised by `read_table` when no row near the top names the required columns."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # by lower-case column name, without empty cells


def read_table(path: Path, required: Collection[str]) -> Iterator[Row]:
    """The rows below the header, which is the first row to hold all the `required` names."""
    lines = io.StringIO(read_text(path), newline=None).readlines()
    nearest: list[str] = []
    for delimiter in ",;\t|":
        for line in lines[:_HEADER_WITHIN]:
            header = [cell.strip().casefold() for cell in next(_reader([line[:10_000]], delimiter))]
            if all(name in header for name in required):
                return _rows(path, _records(path, lines, delimiter), header)
            if any(header):
                nearest = max(nearest, header, key=lambda names: (len({*names} & {*required}), len(names)))
    missing = " or ".join(f"'{name}'" for name in required if name not in nearest)
    found = f"Its columns seem to be: {', '.join(nearest)[:200]}" if nearest else "It is empty"
    raise MissingColumnError(f"{path} has no {missing} column. {found}.")


def _records(path: Path, lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that is not blank, with the line on which it starts."""
    reader, done = _reader(lines, delimiter), 0
    try:
        for record in reader:
            if any("\n" in cell for cell in record):  # an open quote would swallow the rows after it
                next(_reader(lines[done : reader.line_num], delimiter, strict=True))
            if any(cells := [cell.strip() for cell in record]):
                yield done + 1, cells
            done = reader.line_num
    except csv.Error as error:
        raise WebfaceError(f"{path}, line {done + 1}: a quotation mark is not closed ({error}).") from error


def _reader(lines: list[str], delimiter: str, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _rows(path: Path, records: Iterator[tuple[int, list[str]]], header: list[str]) -> Iterator[Row]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise WebfaceError(f"{path} has two columns named '{twice[0]}'.")
    below_header = False
    for line, cells in records:
        if [cell.casefold() for cell in cells] == header:  # joined files repeat it
            below_header = True
        elif below_header:
            if any(cells[len(header) :]):
                raise WebfaceError(
                    f"{path}, line {line}: more cells than columns. Put quotes around a value with a comma."
                )
            yield Row(line, {name: cell for name, cell in zip(header, cells, strict=False) if cell})
