"""Find a list's header, and tell what each column holds."""

import re
from pathlib import Path

from webface.addresses import is_image_name, is_url
from webface.crawler.lists.identifiers import is_person_page
from webface.errors import WebfaceError
from webface.tables import Row, Table, possible_tables

OTHER = "other "  # before the name of a column that does not hold what that name says

_KEYS = {"name", "image", "qid", "imdb"}  # a header has one of these
# Without case, spaces or punctuation. Our own name for a column wins over the others.
_SYNONYMS = {
    "name": "names fullname person personname primaryname label itemlabel personlabel",
    "image": "url imageurl imagepath imagefile path filepath file filename photo photourl",
    "qid": "wikidata wikidataid wikidataqid item",
    "imdb": "imdbid nconst",
    "born": "birthdate dateofbirth dob birth birthday birthyear yearofbirth",
    "taken": "datetaken yeartaken takenon phototaken photodate",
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


def table_with_header(path: Path) -> Table | None:
    """The header is the line with the most names that we know. Titles and cells can hold such words too."""
    best, best_rank = None, (0, 0)
    for table in possible_tables(path):
        spellings = set(map(_squeezed, table.header))
        known = {_OUR_NAME[spelling] for spelling in spellings & _OUR_NAME.keys()}
        is_plain = bool(spellings & _KEYS)
        rank = len(known) + is_plain, len(table.header)
        # Of two equals the upper is a title, unless the lower could as well be a row.
        follows_title = rank == best_rank and is_plain and best and best.header != table.header
        if known & {*_KEYS, "id"} and (rank > best_rank or follows_title):
            best, best_rank = table, rank
    return best


def our_names(path: Path, header: tuple[str, ...], sample: list[Row]) -> dict[str, str]:
    """Our name for each column. A list is a roster only if none holds paths or addresses of photos."""
    columns = _by_header(path, header)
    values = {name: [row.cells[name] for row in sample if name in row.cells] for name in columns}
    for name, cells in values.items():
        if columns[name] == "image" and cells and all(map(is_person_page, cells)):
            columns[name] = f"{OTHER}{name}"
        values[name] = [cell for cell in cells if not is_person_page(cell)]
    if "image" in columns.values():
        return columns

    photos = [name for name, cells in values.items() if any(map(is_image_name, cells))]
    if len(photos) == 1:
        return columns | {photos[0]: "image"}
    if unclear := photos or [name for name, cells in values.items() if any(map(is_url, cells))]:
        raise WebfaceError(
            f"{path} has paths or addresses under '{unclear[0]}'. If they are the photos, name that column "
            "'image'. If this is a roster, remove it."
        )
    return columns


def _by_header(path: Path, header: tuple[str, ...]) -> dict[str, str]:
    squeezed = {name: _squeezed(name) for name in header}
    for telltales, renamed in _LAYOUTS:
        if telltales <= {*squeezed.values()}:
            squeezed = {name: renamed.get(spelling, spelling) for name, spelling in squeezed.items()}
    columns = {"": ""}
    for name, spelling in squeezed.items():
        ours = _OUR_NAME.get(spelling, name)
        rival = next((other for other in columns if name and columns[other] == ours), None)
        if (ours != spelling and ours in squeezed.values()) or (rival and ours in ("checksum", "qid")):
            ours = f"{OTHER}{name}"
        elif rival:
            raise WebfaceError(f"{path}: '{rival}' and '{name}' could both be the {ours}. Rename one.")
        columns[name] = ours
    return columns


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name)
