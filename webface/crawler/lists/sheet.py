"""Open a list, whatever its layout, and give its columns our names."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from webface.addresses import is_image_name, is_url
from webface.crawler.dates import iso_date, shows_day_first
from webface.crawler.lists.headless import headless_table
from webface.crawler.lists.identifiers import is_person_page
from webface.crawler.lists.sparql import sparql_rows
from webface.errors import WebfaceError
from webface.tables import Row, Table, possible_tables

OTHER = "other "  # before the name of a column that does not hold what that name says

_SAMPLE = 200  # rows, by which a column is known
_NOTHING = {"na", "n/a", "#n/a", "null", "none", "nan", "nat", "unknown", "-", "?", "\\n"}
_YES, _NO = {"yes", "y", "true", "1", "1.0", "x"}, {"no", "n", "false", "0", "0.0"}

# Without case, spaces or punctuation. Our own name for a column wins over the others.
_SYNONYMS = {
    "name": "names fullname person personname primaryname label itemlabel personlabel",
    "image": "url imageurl imagepath imagefile path filepath file filename photo photourl",
    "qid": "wikidata wikidataid wikidataqid item",
    "imdb": "imdbid nconst",
    "born": "birthdate dateofbirth dob birthday birthyear",
    "taken": "datetaken photodate",
    "license": "licence",
    "author": "photographer",
    "box": "bbox rect",
    "checksum": "sha256 sha1 md5",
    **dict.fromkeys(("id", "main", "page", "keep", "loosebox", "heightwidth", "x1", "y1", "x2", "y2"), ""),
}
_OUR_NAME = {spelling: ours for ours, others in _SYNONYMS.items() for spelling in (ours, *others.split())}
_LAYOUTS = (
    (
        {"index", "rect", "url"},
        {"index": "id", "url": "image", "image": "number", "rect": "loosebox"},
    ),  # IMDb-Face
    ({"person", "personlabel"}, {"person": "qid"}),  # Wikidata's query service
)


@dataclass(frozen=True)
class Sheet:
    path: Path
    rows: Iterable[Row]  # they can be read more than once
    columns: dict[str, str]  # our name for each of the file's columns

    @property
    def is_roster(self) -> bool:
        return not self.has("image")

    def has(self, column: str) -> bool:
        return column in self.columns.values()

    def __iter__(self) -> Iterator[Row]:
        for row in self.rows:
            yield Row(row.line, {self.columns[name]: cell for name, cell in row.cells.items()})

    @contextmanager
    def blaming(self, row: Row) -> Iterator[None]:
        """Turn a ValueError into a message that names the line."""
        try:
            yield
        except ValueError as error:
            raise WebfaceError(f"{self.path}, line {row.line}: {error}.") from error

    def date(self, row: Row, column: str) -> str | None:
        text = optional(row, column)
        try:
            return text and iso_date(text, self._day_first[column])
        except ValueError as error:
            raise ValueError(f"{column} '{text}' {error}. Write dates as YYYY-MM-DD") from error

    @cached_property
    def _day_first(self) -> dict[str, bool | None]:
        """03/04/1970 is read like the other dates in its column, if those that show an order agree."""
        orders: dict[str, set[bool | None]] = {"born": set(), "taken": set()}
        for row in self:
            for column, seen in orders.items():
                seen.add(shows_day_first(row.cells.get(column, "")))
        return {
            column: True in seen if (True in seen) != (False in seen) else None
            for column, seen in orders.items()
        }


def optional(row: Row, column: str) -> str | None:
    text = row.cells.get(column)
    return None if text is None or text.casefold() in _NOTHING else text


def is_yes(row: Row, column: str) -> bool:
    text = optional(row, column) or "no"
    if text.casefold() not in _YES | _NO:
        raise ValueError(f"{column} is '{text}'. Write yes, or leave it empty")
    return text.casefold() in _YES


def open_sheet(path: Path) -> Sheet:
    rows: Iterable[Row]
    if path.suffix.lower() in (".json", ".srj"):
        header, rows = sparql_rows(path)
    else:
        rows = table = _with_header(path) or headless_table(path)
        header = table.header
    sheet = Sheet(path, rows, _our_names(path, header))
    sample = list(islice(rows, _SAMPLE))
    if not sample:
        raise WebfaceError(f"{path} has no rows below its header.")
    return _with_image_column(sheet, sample)


def _with_header(path: Path) -> Table | None:
    """The header has the most names that we know. In a tie it is the lower line, and the other a title."""
    best, most = None, 1
    for table in possible_tables(path):
        known = len({_OUR_NAME.get(_squeezed(name)) for name in table.header} - {None})
        if known > most or (known == most and (not best or len(table.header) >= len(best.header))):
            best, most = table if not best or table.header != best.header else best, known
    return best


def _our_names(path: Path, header: tuple[str, ...]) -> dict[str, str]:
    squeezed = {name: _squeezed(name) for name in header}
    for telltales, renamed in _LAYOUTS:
        if telltales <= {*squeezed.values()}:
            squeezed = {name: renamed.get(spelling, spelling) for name, spelling in squeezed.items()}
    columns = {"": ""}
    for name, spelling in squeezed.items():
        ours = _OUR_NAME.get(spelling, name)
        if ours != spelling and ours in squeezed.values():
            ours = f"{OTHER}{name}"
        elif rival := next((other for other in columns if name and columns[other] == ours), None):
            if ours not in ("checksum", "qid"):
                raise WebfaceError(f"{path}: '{rival}' and '{name}' could both be the {ours}. Rename one.")
            ours = f"{OTHER}{name}"
        columns[name] = ours
    return columns


def _with_image_column(sheet: Sheet, sample: list[Row]) -> Sheet:
    """A list is a roster only if no column holds paths or addresses of photos."""
    values = {name: [row.cells[name] for row in sample if name in row.cells] for name in sheet.columns}
    columns = {
        name: f"{OTHER}{name}"
        if ours == "image" and all(map(is_person_page, values[name])) and values[name]
        else ours
        for name, ours in sheet.columns.items()
    }
    if "image" not in columns.values():
        photos = [name for name, cells in values.items() if any(map(_is_photo, cells))]
        others = [n for n, cells in values.items() if any(is_url(c) and not is_person_page(c) for c in cells)]
        if len(photos) == 1:
            columns[photos[0]] = "image"
        elif unclear := photos or others:
            raise WebfaceError(
                f"{sheet.path} has paths or addresses under '{unclear[0]}'. If they are the photos, name "
                "that column 'image'. If this is a roster, remove it."
            )
    return replace(sheet, columns=columns)


def _is_photo(cell: str) -> bool:
    return is_image_name(cell) and not is_person_page(cell)


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name)
