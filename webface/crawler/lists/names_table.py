"""Open a names file: a table of ids and names, or lines such as "0000045 Bruce_Lee"."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from webface.crawler.lists.columns import table_with_header
from webface.crawler.lists.reader import SAMPLE_ROWS, ListFile
from webface.errors import WebfaceError
from webface.util.files import read_lines
from webface.util.labels import is_code, mostly
from webface.util.spreadsheets import is_spreadsheet
from webface.util.tables import Record, TableRow, possible_readings, possible_tables, top_records

_ID_AND_REST = re.compile(r'"?([^\s,;|"]+)"?[\s,;|]+"?([^\t;|"]*)')


def open_names_table(path: Path) -> ListFile:
    """Return the file as a list that has the columns "id" and "name"."""
    table = table_with_header(possible_tables(path))
    if table and len(table.header) > 1 and (file := ListFile.of(table)).has("name"):
        if file.has("id"):
            return file
        sample = list(islice(table, SAMPLE_ROWS))
        for heading in (heading for heading in table.header if file.columns[heading] != "name"):
            if mostly(is_code, (row.cells.get(heading, "") for row in sample)):
                return replace(file, columns=file.columns | {heading: "id"})
    rows = _headerless_rows(path)
    names, ids = ({row.cells[column] for row in rows} for column in ("name", "id"))
    if 3 * len(names) <= 2 * len(ids):  # a column that repeats so much, such as a country, holds no names
        raise WebfaceError(
            f"{path} has no line with a number and then a name, such as '0000045 Bruce_Lee', and no header "
            "with 'id' and 'name'."
        )
    return ListFile(path, rows, {"id": "id", "name": "name"})


def _headerless_rows(path: Path) -> list[TableRow]:
    """Take the id and the name from each line that has both. Further columns have no heading to keep."""
    records = [(line, cells) for line, cells in _records(path) if _is_id_and_name(cells)]
    rests = [cells[1:] for _, cells in records]
    # Words after the name are a part of it if few lines have any, or if it is mostly a single word.
    has_more_columns = 2 * sum(len(rest) > 1 for rest in rests) > len(rests)
    is_split_name = has_more_columns and not mostly(re.compile("[ _]").search, (rest[0] for rest in rests))
    rows = []
    for line, (id_, name, *others) in records:
        if is_split_name and others and re.fullmatch(r"\D\D+", others[0]) and not others[0].islower():
            name = f"{name} {others[0]}"
        elif others and not has_more_columns and others[0].istitle() and len(others[0]) > 1:
            name = f"{name}, {others[0]}"
        rows.append(TableRow(line, {"id": id_, "name": name}))
    return rows


def _records(path: Path) -> Iterator[Record]:
    """Split the lines at the delimiter that follows most ids, or else at spaces."""
    for records in possible_readings(path):
        sample = [cells for _, cells in top_records(records, SAMPLE_ROWS)]
        for step in (1, -1):  # the name may come first
            if 2 * sum(_is_id_and_name(_filled(cells)[::step]) for cells in sample) > len(sample):
                return ((line, _filled(cells)[::step]) for line, cells in records())
    return iter(()) if is_spreadsheet(path) else _spaced_records(path)


def _spaced_records(path: Path) -> Iterator[Record]:
    matches = (
        (line, _ID_AND_REST.match(text.strip()[:500])) for line, text in enumerate(read_lines(path), 1)
    )
    rows = [(line, match[1], match[2].strip(", ")) for line, match in matches if match]
    # Where underscores join the words of a name, a space starts another column.
    has_more_columns = mostly(re.compile(r"\S+_\S+\s").match, (rest for _, _, rest in rows))
    return ((line, [id_, *rest.split()] if has_more_columns else [id_, rest]) for line, id_, rest in rows)


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell]


def _is_id_and_name(cells: list[str]) -> bool:
    return len(cells) > 1 and is_code(cells[0]) and bool(re.search(r"[^\W\d]", cells[1]))
