"""Read tables as people and spreadsheets save them."""

import csv
import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from webface.errors import WebfaceError
from webface.files import read_text

_HEADER_WITHIN = 30  # rows; titles and notes may stand above it


class MissingColumnError(WebfaceError):
    """Raised by `read_table` when no row near the top names the required columns."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # by lower-case column name, without empty cells


def read_table(path: Path, required: Collection[str]) -> Iterator[Row]:
    """The rows below the header, which is the first row to hold all the `required` names."""
    text = read_text(path)
    nearest: list[str] = []
    for delimiter in ",;\t|":
        records = _records(path, text, delimiter)
        for _, cells in islice(records, _HEADER_WITHIN):
            header = [cell.casefold() for cell in cells]
            if all(name in header for name in required):
                return _rows(path, _records(path, text, delimiter, strict=True), header)
            nearest = max(nearest, header, key=lambda names: (sum(n in names for n in required), len(names)))
    missing = " or ".join(f"'{name}'" for name in required if name not in nearest)
    found = f"Its columns seem to be: {', '.join(nearest)[:200]}" if nearest else "It is empty"
    raise MissingColumnError(f"{path} has no {missing} column. {found}.")


def _records(path: Path, text: str, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            # An unclosed quote swallows the rows after it into one cell.
            if strict and any(cell.count("\n") and cell.count(delimiter) > 1 for cell in record):
                raise csv.Error("a quotation mark is not closed")
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise WebfaceError(f"{path}, line {line}: {error}.") from error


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
