"""Open a list in any layout, and read its rows under canonical column names."""

import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

from webface.crawler.lists.columns import ColumnNames, canonical_names, table_with_header, with_image_column
from webface.crawler.lists.headerless import headerless_table
from webface.crawler.lists.spaced import is_spaced, spaced_tables
from webface.crawler.lists.sparql import sparql_rows
from webface.errors import WebfaceError
from webface.rules.ages import ADULT
from webface.rules.dates import iso_date, iso_date_or_range, shows_day_first
from webface.rules.name_columns import full_name
from webface.util.labels import SPLIT, as_split
from webface.util.tables import Table, TableRow, possible_tables

SAMPLE_ROWS = 200  # that are read to tell what a column holds
_MISSING_VALUES = {"na", "n/a", "#n/a", "null", "none", "nan", "nat", "unknown", "-", "?", "\\n"}
_YES = {"yes", "y", "true", "1", "1.0", "x"}
_NO = {"no", "n", "false", "0", "0.0"}
_NUMBERED_SPLITS = {"0": "train", "1": "val", "2": "test"}  # as in CelebA


@dataclass(frozen=True)
class ListFile:
    """A roster, a photo list or a names file. The cells of its rows go by canonical names."""

    path: Path
    rows: Iterable[TableRow]  # under the file's own headings; they can be read more than once
    columns: ColumnNames
    headings: tuple[str, ...] = ()  # as they are written; none if the file has no header

    @classmethod
    def of(cls, table: Table) -> Self:
        """Work out what the table's columns hold."""
        columns = canonical_names(table.path, table.header, _sample(table.path, table))
        return cls(table.path, table, columns, () if table.first_line else table.headings)

    @property
    def is_roster(self) -> bool:
        return not self.has("image")

    def has(self, column: str) -> bool:
        """Return whether a column has this canonical name."""
        return column in self.columns.values()

    def __iter__(self) -> Iterator[TableRow]:
        for row in self.rows:
            cells = {self.columns[heading]: cell for heading, cell in row.cells.items()}
            if optional_cell(TableRow(row.line, cells), "surname") and self.has("name"):
                cells["name"] = full_name(cells)
            yield TableRow(row.line, cells)

    def own_headings(self, used: Container[str]) -> dict[str, str]:
        """Return the heading to store for each column that is not in `used`, by its canonical name."""
        written = {heading.casefold(): heading for heading in self.headings}
        return {
            canonical: SPLIT if canonical == SPLIT else written[heading]
            for heading, canonical in self.columns.items()
            if canonical == SPLIT or (heading and heading in written and canonical not in used)
        }

    @contextmanager
    def reporting_line(self, row: TableRow) -> Iterator[None]:
        """Turn a ValueError in the block into a WebfaceError that names the file and the row's line."""
        try:
            yield
        except ValueError as error:
            raise WebfaceError(f"{self.path}, line {row.line}: {error}.") from error

    def date(self, row: TableRow, column: str) -> str | None:
        """Return the cell as an ISO date, or None if it is empty. Raise ValueError if it is unclear."""
        text = optional_cell(row, column)
        parse = iso_date if column == "taken" else iso_date_or_range
        try:
            return text and parse(text, self._day_first[column])
        except ValueError as error:
            raise ValueError(f"{column} '{text}' {error}. Write dates as YYYY-MM-DD") from error

    def died(self, row: TableRow) -> str | None:
        """Return the date of death. A cell such as "alive" gives none."""
        return self.date(row, "died") if re.search(r"\d", row.cells.get("died", "")) else None

    @cached_property
    def _day_first(self) -> dict[str, bool | None]:
        """For each date column, whether 03/04/1970 is the 3rd of April.

        The column's unambiguous dates decide. It is None if there are none, or if they disagree.
        """
        orders: dict[str, set[bool | None]] = {"born": set(), "died": set(), "taken": set()}
        for row in self:
            for column, seen in orders.items():
                seen.add(shows_day_first(row.cells.get(column, "")))
        return {
            column: True in seen if (True in seen) != (False in seen) else None
            for column, seen in orders.items()
        }


def optional_cell(row: TableRow, column: str) -> str | None:
    """Return the cell's text, or None if it is empty or a placeholder such as "N/A"."""
    text = row.cells.get(column)
    return None if text is None or text.casefold() in _MISSING_VALUES else text


def is_yes(row: TableRow, column: str) -> bool:
    """Read a yes-or-no cell. An empty one is no. Raise ValueError if it is neither."""
    text = optional_cell(row, column) or "no"
    if text.casefold() not in _YES | _NO:
        raise ValueError(f"{column} is '{text}'. Write yes, or leave it empty")
    return text.casefold() in _YES


def require_adult(row: TableRow) -> None:
    """Raise ValueError for an age under 18 that no dates back up, since only dates keep a minor out."""
    age = re.match(r"\d+", row.cells.get("age", ""))
    if age and int(age[0]) < ADULT and not (optional_cell(row, "born") and optional_cell(row, "taken")):
        raise ValueError(
            f"the column 'age' says {age[0]}, but ages are checked by dates. Give 'born' and 'taken', or "
            "remove the row"
        )


def own_cells(row: TableRow, headings: dict[str, str]) -> dict[str, str]:
    """Return the row's filled cells under `ListFile.own_headings`. Raise ValueError for an unknown split."""
    cells = {heading: row.cells.get(column) for column, heading in headings.items()}
    if SPLIT in cells:
        text = optional_cell(row, SPLIT)
        cells[SPLIT] = text and (as_split(text) or _NUMBERED_SPLITS.get(text.removesuffix(".0")))
        if text and not cells[SPLIT]:
            raise ValueError(f"the split is '{text[:80]}'. Write train, val or test, or rename the column")
    return {heading: cell for heading, cell in cells.items() if cell}


def open_list(path: Path) -> ListFile:
    """Open a roster or a photo list: text, a spreadsheet, or a SPARQL query's JSON results."""
    if path.suffix.lower() in (".json", ".srj"):
        header, rows = sparql_rows(path)
        columns = canonical_names(path, tuple(map(str.casefold, header)), _sample(path, rows))
        file = ListFile(path, rows, columns, header)
    else:
        tables = spaced_tables(path) if is_spaced(path) else possible_tables(path)
        file = ListFile.of(table_with_header(tables) or headerless_table(path))
    return replace(file, columns=with_image_column(path, file.columns, _sample(path, file.rows)))


def _sample(path: Path, rows: Iterable[TableRow]) -> list[TableRow]:
    if not (sample := list(islice(rows, SAMPLE_ROWS))):
        raise WebfaceError(f"{path} has no rows below its header.")
    return sample
