"""Find the names in an exclude list's file, in the many layouts in which benchmarks publish them."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from webface.errors import WebfaceError
from webface.rules.ids import is_qid_or_imdb_id
from webface.rules.name_columns import full_name, name_columns
from webface.util.files import read_lines
from webface.util.spreadsheets import is_spreadsheet, read_sheets
from webface.util.tables import is_note, possible_tables
from webface.util.text import normalise_name
from webface.util.urls import is_image_name, is_url

_GENERIC_FOLDERS = ("images", "image", "img", "imgs", "photos", "faces", "data", "train", "test", "val")
_BULLET = re.compile(r"^\s*(\(?\d{1,6}\s?[.):\]]\s*|\d{1,6}\s+[-\u2013]\s+|[-*+\u2022\u2013]\s+)(?=[^\W\d])")


def read_name_list(path: Path) -> Iterator[str]:
    """Yield the names in the file.

    A line that holds no name is an error: skipping it would leave its person in the dataset.
    """
    for line, entries in _entries(path):
        names = [_name_in(entry) for entry in entries if entry and not is_qid_or_imdb_id(entry)]
        if any(entries) and not any(names):
            raise WebfaceError(
                f"{path}, line {line}: '{next(filter(None, entries))[:80]}' holds no name. People are "
                "excluded by name or by face: give a name on each line, or a folder per person."
            )
        yield from names


def _entries(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield each line's number and entries: from the name columns of a table, or else from plain text."""
    tables = [(table, name_columns(table.header)) for table in possible_tables(path)]
    if tables := [(table, columns) for table, columns in tables if "name" in columns]:
        table, columns = max(tables, key=lambda pair: (len(pair[1]), len(pair[0].header)))
        for row in table:
            yield row.line, [full_name({role: row.cells.get(column, "") for role, column in columns.items()})]
    else:
        for line, text in _lines(path):
            yield line, list(_entries_in_line(text))


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line with its number. A spreadsheet's rows, on all its sheets, are joined into lines."""
    if is_spreadsheet(path):
        for rows in read_sheets(path).values():
            yield from enumerate(map("\t".join, rows), 1)
    else:
        yield from enumerate(read_lines(path), 1)


def _entries_in_line(line: str) -> Iterator[str]:
    """Yield every part of the line that may be a name or a photo's path.

    Lists put counts, ids and notes beside a name, and a wrong guess costs less than a missed name.
    """
    cells = [_BULLET.sub("", normalise_name(cell).strip(' "[]')) for cell in re.split(r"[\t;|,]", line)]
    if line.lstrip().startswith("#") or is_note(cells):
        return
    cells = [cell for cell in cells if re.search(r"[^\W\d]", cell)]
    paths = [path for cell in cells for path in re.findall(r"\S.*?\.\w{3,4}(?=\s|$)", cell)]
    if paths := [path for path in paths if is_image_name(path)]:
        yield from paths
        yield from (cell for cell in cells if not any(path in cell for path in paths))
        return
    full_names = [cell for cell in cells if re.search(r"\w\W*[ _]\w", cell)]
    if cells != full_names:  # "Agassi, Andre"
        yield " ".join([cell for cell in cells if not is_qid_or_imdb_id(cell)] or cells[:1])
        if len(cells) > 1 and (cells[1].islower() or "_" in "".join(cells)):  # "Madonna,singer"
            yield from (cell for cell in cells if cell not in full_names and not cell.islower())
    for cell in full_names:
        name = re.sub(r"^\d{4,}\s+", "", cell)  # "0000045 Bruce_Lee"
        words = [word for word in name.split() if not word.isdigit()]
        yield from words if all("_" in word for word in words) else [name]


def _name_in(entry: str) -> str:
    """Return the entry itself, or the name in a photo's path or a page's URL. Empty if that has none."""
    entry = re.sub(r"(?<=\w)\s*\(.*\)$", "", _BULLET.sub("", entry))  # "Ada Example (actor)"
    parts = [part for part in re.split(r"[/\\]", unquote(entry) if is_url(entry) else entry) if part]
    if not is_image_name(entry):
        return parts[-1] if is_url(entry) or (len(parts) > 1 and "_" in parts[-1]) else entry
    # LFW numbers each person's files. Elsewhere only their folder is named after them.
    stem = re.sub(r"[\s_-]*\(?\d+\)?$", "", parts[-1].rpartition(".")[0])
    is_full_name = re.fullmatch(r"[^\W\d_]\D*[ _]\D+", stem)
    folder = parts[-2] if len(parts) > 1 else ""
    name = stem if is_full_name and not re.search(r"\w[ _]\w", folder) else folder
    return name if re.search(r"[^\W\d_]{2}", name) and name.lower() not in _GENERIC_FOLDERS else ""
