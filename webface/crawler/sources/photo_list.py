"""Read a photo list: a table with one row per name tag."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Self

from webface.crawler.lists.columns import CHECKSUM, CORNER_AND_SIZE, CORNERS
from webface.crawler.lists.file_lookup import PathResolver
from webface.crawler.lists.nameless import with_names
from webface.crawler.lists.reader import (
    SAMPLE_ROWS,
    ListFile,
    is_yes,
    open_list,
    optional_cell,
    own_cells,
    require_adult,
)
from webface.crawler.sources.entries import Entry
from webface.crawler.sources.source import EntrySource
from webface.db.schema import SourceKind
from webface.rules.ids import as_imdb_id, as_qid
from webface.rules.tag_boxes import TagBox
from webface.util.labels import is_code, mostly
from webface.util.tables import TableRow
from webface.util.text import normalise_name
from webface.util.urls import is_url, normalise_url

_COLUMNS = (
    *("image", "name", "surname", "id", "qid", "imdb", "main", "born", "died", "taken", "license", "author"),
    *("page", "checksum", "box", "loosebox", "heightwidth", "x1", "y1", "x2", "y2"),
    *CORNERS,
    *CORNER_AND_SIZE,
)
_GLOBAL_ID_COLUMNS = ("qid", "imdb")
_MAX_PATH_LENGTH = 1000  # characters


class PhotoList(EntrySource):
    kind = SourceKind.LIST

    @classmethod
    def open(cls, location: str) -> Self | None:
        source = cls(location)
        return None if source.table.is_roster else source

    @property
    def fits_location(self) -> bool:
        return not self.path.is_dir()

    @cached_property
    def table(self) -> ListFile:
        return open_list(self.path)

    def entries(self) -> Iterator[Entry]:
        return read_photo_list(self.table)

    def own_headings(self) -> list[str]:
        return list(self.table.own_headings(_COLUMNS).values())

    @property
    def takes_names(self) -> bool:
        names = (row.cells.get("name", "") for row in islice(self.table, SAMPLE_ROWS))
        return not self.table.has("name") or mostly(is_code, names)


def read_photo_list(table: ListFile) -> Iterator[Entry]:
    """Yield an entry for each row. Raise an error that names the line of an invalid one."""
    paths = PathResolver(
        table.path.parent, [row.cells.get("image", "") for row in islice(table, SAMPLE_ROWS)]
    )
    own = table.own_headings(_COLUMNS)
    spellings: dict[str, str] = {}
    for row in table if table.has("name") else with_names(table):
        with table.reporting_line(row):
            yield _entry(table, row, paths, spellings, own)


def _entry(
    table: ListFile, row: TableRow, paths: PathResolver, spellings: dict[str, str], own: dict[str, str]
) -> Entry:
    """Return the row's entry. `spellings` remembers each name's first spelling, which later rows get too."""
    for column in ("image", "name"):
        if column not in row.cells:
            raise ValueError(f"the {column} is empty")
    image = row.cells["image"]
    name = normalise_name(row.cells["name"].replace("_", " ")) or row.cells["name"]
    name = spellings.setdefault(name.casefold().replace("\u2019", "'"), name)
    id_cells = (optional_cell(row, column) for column in _GLOBAL_ID_COLUMNS)
    ids = [as_qid(cell) or as_imdb_id(cell) or cell for cell in id_cells if cell]
    require_adult(row)
    return Entry(
        id=row.cells.get("id") or next(iter(ids), name),
        name=name,
        other_ids=tuple(ids),
        born=table.date(row, "born"),
        died=table.died(row),
        location=_location(image, paths),
        image=image,
        checksum=_checksum(row),
        taken=table.date(row, "taken"),
        license=optional_cell(row, "license"),
        author=row.cells.get("author"),
        page=row.cells.get("page"),
        main=is_yes(row, "main"),
        region=_tag_box(row) or _loose_box(row),
        tag_columns=own_cells(row, own) or None,
        line=row.line,
    )


def _location(image: str, paths: PathResolver) -> str:
    if "\n" in image:
        raise ValueError("the image holds a line break")
    if is_url(image):
        if url := normalise_url(image):
            return url
        raise ValueError(f"'{image[:200]}' is not a valid URL")
    if len(image) > _MAX_PATH_LENGTH or image.count("/") + image.count("\\") > 100:
        raise ValueError("the image is neither a path nor a URL")
    return paths.locate(image)


def _checksum(row: TableRow) -> str | None:
    text = optional_cell(row, "checksum")
    if text and not CHECKSUM.fullmatch(text):
        raise ValueError(f"the checksum '{text[:80]}' is no SHA-256, SHA-1 or MD5")
    return text and text.lower()


def _tag_box(row: TableRow) -> TagBox | None:
    corners = (optional_cell(row, name) or "" for name in ("x1", "y1", "x2", "y2"))
    text = optional_cell(row, "box") or optional_cell(row, "loosebox")
    text = text or " ".join(corner.replace(",", ".") for corner in corners).strip()
    if not text:
        return None
    box = _numbers(text)
    size = _numbers(optional_cell(row, "heightwidth") or "")
    if len(box) != 4 or box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError(f"the box '{text[:80]}' is not x1,y1,x2,y2, from top left to bottom right")
    if len(size) not in (0, 2):
        raise ValueError("'height width' is not two numbers")
    height, width = size or (None, None)
    # IMDb-Face's first release gives boxes without the image size that they refer to.
    is_firm = bool(size) or "loosebox" not in row.cells
    return TagBox(box[0], box[1], box[2], box[3], width, height, is_firm)


def _loose_box(row: TableRow) -> TagBox | None:
    """Return a box in another dataset's columns. Its units are a guess, so it is not exact."""
    if CORNERS[0] not in row.cells:
        return None
    has_size = CORNER_AND_SIZE[2] in row.cells
    cells = (row.cells.get(column, "") for column in (CORNER_AND_SIZE if has_size else CORNERS))
    if len(box := _numbers(" ".join(cells).replace(",", "."))) != 4:
        return None
    left, top, right, bottom = box
    if has_size:
        right, bottom = left + right, top + bottom
    return TagBox(left, top, right, bottom, is_exact=False)


def _numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", text)]
