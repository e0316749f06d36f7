"""Read tables as people and spreadsheets save them. Write CSV with formulas escaped."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from webface.errors import WebfaceError
from webface.util.files import read_lines
from webface.util.labels import is_code
from webface.util.spreadsheets import is_spreadsheet, read_sheets

if TYPE_CHECKING:
    from _csv import Reader

DELIMITERS = "\t,;|"
MAX_HEADER_LINE = 30  # titles and notes may stand above the header
_COMMENT = re.compile(r"#+($|\s+\D)")
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt)[:\s,;|\d.]*(rows|people|names|photos|images)?",
    re.I,
)
_AMOUNT = re.compile(r"[-\d.,\s]+( \w+)?|=.*")

Record = tuple[int, list[str]]  # the line on which a row starts, and its cells
Records = Callable[[], Iterator[Record]]  # one way to read a file; each call starts at its top


@dataclass(frozen=True)
class TableRow:
    """One row of a table, and the line of the file on which it starts."""

    line: int
    cells: dict[str, str]  # by lower-case column name, without empty cells


@dataclass(frozen=True)
class Table:
    """A table's file and header. Each iteration reads its rows from the file."""

    path: Path
    records: Records
    headings: tuple[str, ...]  # as they are written
    first_line: int | None = None  # of the data, in a file with no header of its own
    skips_notes: bool = True  # comments and totals

    @cached_property
    def header(self) -> tuple[str, ...]:
        """The headings in lower case."""
        return _as_header(self.headings)

    def __iter__(self) -> Iterator[TableRow]:
        header = self.header
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise WebfaceError(f"{self.path} has two columns named '{repeated[0]}'.")
        in_data = False
        for line, cells in self.records():
            in_data = in_data or line == self.first_line
            if _is_header(cells, header):  # concatenated files repeat the header
                in_data = True
            elif in_data and not (self.skips_notes and is_note(cells)):
                if any(cells[len(header) :]):
                    raise WebfaceError(
                        f"{self.path}, line {line}: more cells than columns. "
                        "Put quotes around a value with a comma."
                    )
                yield TableRow(line, {name: cell for name, cell in zip(header, cells, strict=False) if cell})


def is_note(cells: Sequence[str]) -> bool:
    """Return whether a row is a comment, a Markdown fence, or a total such as "Total,2"."""
    first, *others = [cell for cell in cells if cell] or [""]
    if cells[0].startswith(("#", "```")):
        return not others or bool(_COMMENT.match(first))
    return bool(_TOTAL.fullmatch(first)) and all(map(_AMOUNT.fullmatch, others))


def read_table(path: Path, required: Collection[str]) -> Iterator[TableRow]:
    """Return the rows below the header, which is the first row that has all the `required` names."""
    closest: tuple[str, ...] = ()
    for table in possible_tables(path):
        if all(name in table.header for name in required):
            return iter(replace(table, skips_notes=False))
        closest = max(closest, table.header, key=lambda names: (len({*names} & {*required}), len(names)))
    missing = " or ".join(f"'{name}'" for name in required if name not in closest)
    raise WebfaceError(f"{path} has no {missing} column. {describe_columns(closest)}.")


def describe_columns(header: tuple[str, ...]) -> str:
    """Return a sentence for an error message, which lists the header's columns."""
    return f"Its columns seem to be: {', '.join(header)[:200]}" if header else "It is empty"


def possible_tables(path: Path) -> Iterator[Table]:
    """Yield a table for each row near the top that could be the header, with each delimiter or sheet."""
    if is_spreadsheet(path):
        for rows in read_sheets(path).values():
            for headings in _possible_headings(list(islice(rows, MAX_HEADER_LINE))):
                yield Table(path, partial(_sheet_records, path, _as_header(headings)), headings)
        return
    lines = [line[:10_000] for line in islice(read_lines(path), MAX_HEADER_LINE)]
    for delimiter in DELIMITERS:
        for headings in _possible_headings([next(_reader([line], delimiter)) for line in lines]):
            yield Table(path, partial(read_records, path, delimiter), headings)


def possible_readings(path: Path) -> list[Records]:
    """Return the ways to split a file with no header into cells."""
    if is_spreadsheet(path):
        return [partial(_sheet_records, path, None)]
    return [partial(read_records, path, delimiter) for delimiter in DELIMITERS]


def top_records(records: Records, count: int) -> list[Record]:
    """Return the first rows but for notes, without trailing empty cells."""
    rows = ((line, list(_as_headings(cells))) for line, cells in records() if not is_note(cells))
    return list(islice(rows, count))


def read_records(path: Path, delimiter: str) -> Iterator[Record]:
    """Yield (line number, cells) for each row that is not blank."""
    record_lines: list[str] = []

    def lines() -> Iterator[str]:
        for line in read_lines(path):
            record_lines.append(line)
            yield line

    reader = _reader(lines(), delimiter)
    lines_read = 0
    try:
        for record in reader:
            # A cell of several lines may be an unclosed quote that swallowed rows. A strict reader raises.
            if any("\n" in cell for cell in record):
                next(_reader(record_lines, delimiter, strict=True))
            if any(cells := [_trim(cell) for cell in record]):
                yield lines_read + 1, cells
            lines_read = reader.line_num
            record_lines.clear()
    except csv.Error as error:
        raise WebfaceError(
            f"{path}, line {lines_read + 1}: a quotation mark is not closed ({error})."
        ) from error


def csv_line(cells: Iterable[object]) -> str:
    """Return the cells as a line of CSV. Text that a spreadsheet would run as a formula is escaped."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_escape_formula, cells))
    return line.getvalue()


def unescape_cell(cell: str) -> str:
    """Undo `csv_line`'s escaping of a cell."""
    return cell[1:] if _escape_formula(cell[1:]) == cell else cell


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _trim(cell: str) -> str:
    if cell.endswith("Ã\xa0"):  # "à" encoded twice, which ends in a no-break space
        return cell.lstrip()
    return cell.strip().strip("\ufeff\u200b\u200e\u200f").strip()  # invisible, and common in pasted text


def _sheet_records(path: Path, header: tuple[str, ...] | None) -> Iterator[Record]:
    """Yield the rows of the one sheet that has this header or, if that is None, anything at all."""
    sheets = {}
    for name, rows in read_sheets(path).items():
        trimmed = enumerate(([_trim(cell) for cell in row] for row in rows), 1)
        records = (record for record in trimmed if any(record[1]))
        top = list(islice(records, MAX_HEADER_LINE))
        if any(header is None or _is_header(cells, header) for _, cells in top):
            sheets[name] = chain(top, records)
    if len(sheets) > 1:
        names = " and ".join(f"'{name}'" for name in sheets)
        raise WebfaceError(f"{path} has a table on each of the sheets {names}. Keep one, or hide the others.")
    yield from chain(*sheets.values())


def _possible_headings(rows: list[list[str]]) -> Iterator[tuple[str, ...]]:
    """Yield each row as headings. A first cell "#" is dropped if it only marks the header as a comment."""
    filled = list(filter(None, map(_as_headings, rows)))
    for index, headings in enumerate(filled):
        is_comment = headings[0] == "#" and all(
            len(row) < len(headings) and row[0] and not is_code(row[0])
            for row in filled[index + 1 :]
            if not is_note(row)
        )
        if headings[is_comment:]:
            yield headings[is_comment:]


def _as_headings(cells: Sequence[str]) -> tuple[str, ...]:
    """Return the cells trimmed, and without trailing empty ones."""
    headings = [_trim(cell) for cell in cells]
    while headings and not headings[-1]:
        headings.pop()
    return tuple(headings)


def _as_header(cells: Sequence[str]) -> tuple[str, ...]:
    return tuple(heading.casefold() for heading in _as_headings(cells))


def _is_header(cells: list[str], header: tuple[str, ...]) -> bool:
    return cells[0].casefold() in (header[0], "#") and _as_header(cells) in (header, ("#", *header))
