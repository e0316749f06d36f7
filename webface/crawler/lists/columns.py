"""Find a list's header, and map its columns to canonical names such as "image", "name" and "born"."""

import re
from collections.abc import Iterable
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import OSA

from webface.errors import WebfaceError
from webface.rules.ids import is_person_page
from webface.rules.name_columns import FULL_NAME, GIVEN_NAME, SURNAME, column_key
from webface.util.labels import SPLIT, as_split, mostly
from webface.util.tables import Table, TableRow
from webface.util.urls import is_image_name, is_url

# Goes before the name of a column that is not to be read as what its heading says: "other id".
OTHER_PREFIX = "other "
CHECKSUM = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{128}", re.I)

_KEY_COLUMNS = {"name", "image", "qid", "imdb"}  # a header has one of these, or "id"
# By canonical name, without case, spaces or punctuation. The canonical name wins over its synonyms.
_SYNONYMS = {
    "name": f"{' '.join(FULL_NAME)} label itemlabel personlabel",
    "surname": " ".join(SURNAME),
    "personid": "subjectid identityid nameid actorid celebid celebrityid classid",
    "image": "url imageurl imagepath imagefile path filepath file filename photo photourl",
    "qid": "wikidata wikidataid wikidataqid item",
    "imdb": "imdbid nconst",
    "born": "birthdate dateofbirth dob birth birthday birthyear yearofbirth",
    "died": "deathdate dateofdeath deathyear yearofdeath",
    "taken": "datetaken yeartaken takenon takenat takendate phototaken photodate photoyear capturedate",
    "age": "ageyears ageinyears ageinphoto ageatphoto agewhentaken photoage imageage personage",
    "license": "licence",
    "author": "photographer",
    "box": "bbox rect",
    "checksum": "sha256 sha1 md5 sha256sum sha1sum md5sum",
    SPLIT: "partition datasplit datasetsplit splitname evalpartition traintestsplit trainvaltest",
    **dict.fromkeys(("id", "main", "page", "keep", "loosebox", "heightwidth", "x1", "y1", "x2", "y2"), ""),
}
_CANONICAL = {
    spelling: canonical
    for canonical, synonyms in _SYNONYMS.items()
    for spelling in (canonical, *synonyms.split())
}
# Of two columns for one of these, the first is read. For any other, two columns are an error.
_FIRST_WINS = ("checksum", "qid", "personid", "surname", "died", "age", SPLIT)
# Published layouts in which a heading has a meaning of its own: (the headings that identify it, renames).
_KNOWN_LAYOUTS = (
    # IMDb-Face
    ({"index", "rect", "url"}, {"index": "id", "url": "image", "image": "number", "rect": "loosebox"}),
    # Wikidata's query service
    ({"person", "personlabel"}, {"person": "qid"}),
)
# Other datasets' headings for a box, which count only if all four are there.
CORNERS = ("box left", "box top", "box right", "box bottom")
CORNER_AND_SIZE = ("box left", "box top", "box width", "box height")
_BOX_HEADINGS = {
    **dict.fromkeys(("left top right bottom", "xmin ymin xmax ymax"), CORNERS),
    **dict.fromkeys(
        (
            "facex facey facewidth faceheight",
            "x y w h",
            "x y width height",
            "x1 y1 width height",
            "x1 y1 w h",
        ),
        CORNER_AND_SIZE,
    ),
}
# Headings that have a meaning only if their cells agree, or if no other column has that meaning.
_HASH_HEADING = re.compile(
    r"(file|image|img|photo)?(md5|sha\d*|hash|checksum|digest)(sum|hash|checksum|hex)?"
)
_SPLIT_HEADING = re.compile(r".*split.*|set|subset|dataset|fold|phase|stage|usage|part|mode|traintest")
_LABEL_HEADING = re.compile(r"(identity|subject|class|celeb|celebrity|label|target)(id|label|name)?|pid|mid")
_BIRTH = re.compile(r"birth|born|(?<![a-z])(dob|yob|bday)(?![a-z])|geburt|geboren|naissance|nacimiento|nasci")
_NOT_A_BIRTH_DATE = re.compile(r"place|city|country|name|\bage\b|^birth\W*month$|^(month|day)\W*of\W*birth$")
_DATE_HEADING = re.compile(
    r"(photo|picture|image|img|exif|shot|shoot|capture[d]?|created|creation|taken)?"
    r"(date|year|time|datetime|timestamp|when|on|at)?(original|of(photo|picture|image|capture))?"
)
_YEAR = re.compile(r"(?<!\d)(18|19|20)\d\d")

ColumnNames = dict[str, str]  # the canonical name for each heading; an unknown heading stands for itself
_SampleCells = dict[str, list[str]]  # by heading


def table_with_header(tables: Iterable[Table]) -> Table | None:
    """Return the table below the line with the most known column names, or None if no line is a header.

    The first line with such a name will not do, since titles and cells can hold those words too.
    """
    best = None
    best_rank = (0, 0)
    for table in tables:
        spellings = set(map(column_key, table.header))
        known = known_columns(table)
        has_exact_key = bool(spellings & _KEY_COLUMNS)
        rank = (len(known) + has_exact_key, len(table.header))
        # Of two lines that tie, the upper is a title, unless the lower could as well be a row of data.
        follows_title = rank == best_rank and has_exact_key and best and best.header != table.header
        if known & {*_KEY_COLUMNS, "id"} and (rank > best_rank or follows_title):
            best, best_rank = table, rank
    return best


def known_columns(table: Table) -> set[str]:
    """Return the canonical names of the table's headings that have one."""
    return {_CANONICAL[key] for key in map(column_key, table.header) if key in _CANONICAL}


def likely_meant(heading: str) -> str | None:
    """Return the column that an unknown heading is one slip of the finger away from, if any."""
    key = column_key(heading.casefold())
    if key in _CANONICAL or len(key) < 4:
        return None
    spellings = [spelling for spelling in _CANONICAL if len(spelling) > 4 or sorted(spelling) == sorted(key)]
    match = process.extractOne(key, spellings, scorer=OSA.distance, score_cutoff=1)
    return _CANONICAL[match[0]] if match else None


def canonical_names(path: Path, header: tuple[str, ...], sample: list[TableRow]) -> ColumnNames:
    """Return each column's canonical name, going by its heading and by the `sample` of rows."""
    columns = _names_from_header(path, header)
    cells = _by_heading(columns, sample)
    columns |= _birth_date_column(path, columns, cells) | _id_columns(columns, cells)
    return columns | _box_columns(columns) | _columns_by_cells(columns, cells)


def with_image_column(path: Path, columns: ColumnNames, sample: list[TableRow]) -> ColumnNames:
    """Make a column of photos "image" under any heading, so that a photo list is never taken for a roster."""
    columns, cells = dict(columns), _by_heading(columns, sample)
    for heading, column in cells.items():
        if columns[heading] == "image" and column and all(map(is_person_page, column)):
            columns[heading] = f"{OTHER_PREFIX}{heading}"
        cells[heading] = [cell for cell in column if not is_person_page(cell)]
    if "image" in columns.values():
        return columns

    with_photos = [heading for heading, column in cells.items() if any(map(is_image_name, column))]
    if len(with_photos) == 1:
        return columns | {with_photos[0]: "image"}
    if unclear := with_photos or [heading for heading, column in cells.items() if any(map(is_url, column))]:
        raise WebfaceError(
            f"{path} has paths or addresses under '{unclear[0]}'. If they are the photos, name that column "
            "'image'. If this is a roster, remove it."
        )
    return columns


def _by_heading(columns: ColumnNames, sample: list[TableRow]) -> _SampleCells:
    return {heading: [row.cells[heading] for row in sample if heading in row.cells] for heading in columns}


def _names_from_header(path: Path, header: tuple[str, ...]) -> ColumnNames:
    spellings = {heading: column_key(heading) for heading in header}
    for identifying, renames in _KNOWN_LAYOUTS:
        if identifying <= {*spellings.values()}:
            spellings = {heading: renames.get(spelling, spelling) for heading, spelling in spellings.items()}
    given_names = [heading for heading, spelling in spellings.items() if spelling in GIVEN_NAME]
    present = set(spellings.values())
    if given_names and present & set(SURNAME) and not present & set(FULL_NAME):
        spellings[given_names[0]] = "name"

    columns = {"": ""}
    for heading, spelling in spellings.items():
        canonical = _CANONICAL.get(spelling, heading)
        earlier = next((other for other in columns if heading and columns[other] == canonical), None)
        is_spare_synonym = canonical != spelling and canonical in spellings.values()
        if is_spare_synonym or (earlier and canonical in _FIRST_WINS):
            canonical = f"{OTHER_PREFIX}{heading}"
        elif earlier:
            raise WebfaceError(
                f"{path}: '{earlier}' and '{heading}' could both be the {canonical}. Rename one."
            )
        columns[heading] = canonical
    return columns


def _birth_date_column(path: Path, columns: ColumnNames, cells: _SampleCells) -> ColumnNames:
    """Find birth dates under an unknown heading, and raise WebfaceError for dates of unclear meaning.

    No date column is silently ignored, since that could let a minor into the dataset.
    """
    with_digits = [
        heading
        for heading, canonical in columns.items()
        if canonical not in _SYNONYMS and any(re.search(r"\d", cell) for cell in cells[heading])
    ]
    births = [
        heading for heading in with_digits if _BIRTH.search(heading) and not _NOT_A_BIRTH_DATE.search(heading)
    ]
    renames = {} if "born" in columns.values() else dict.fromkeys(births, "born")
    if len(renames) > 1:
        raise WebfaceError(f"{path}: '{births[0]}' and '{births[1]}' could both be the born. Rename one.")
    unclear = [
        heading
        for heading in with_digits
        if heading
        and _DATE_HEADING.fullmatch(column_key(heading))
        and any(map(_YEAR.search, cells[heading]))
        and not any(is_image_name(cell) or is_url(cell) for cell in cells[heading])
    ]
    known = {*columns.values(), *renames.values()}
    if unclear and {"born", "image"} <= known and "taken" not in known:
        raise WebfaceError(
            f"{path} has dates under '{unclear[0]}'. If they say when each photo was taken, name that column "
            "'taken', so that ages are checked. If not, name it something else, such as 'note'."
        )
    return renames


def _box_columns(columns: ColumnNames) -> ColumnNames:
    headings = {column_key(heading): heading for heading in columns}
    if not {"box", "loosebox", "x2"} & set(columns.values()):
        for keys, names in _BOX_HEADINGS.items():
            if set(keys.split()) <= headings.keys():
                return {headings[key]: name for key, name in zip(keys.split(), names, strict=True)}
    return {}


def _columns_by_cells(columns: ColumnNames, cells: _SampleCells) -> ColumnNames:
    """Find a missing checksum, split or person under a heading that is too vague to say so alone."""
    renames: ColumnNames = {}
    for heading, column in cells.items():
        key, known = column_key(heading), {*columns.values(), *renames.values()}
        if columns[heading] != heading or not column:
            continue
        if "checksum" not in known and _HASH_HEADING.fullmatch(key) and mostly(CHECKSUM.fullmatch, column):
            renames[heading] = "checksum"
        elif SPLIT not in known and _SPLIT_HEADING.fullmatch(key) and all(map(as_split, column)):
            renames[heading] = SPLIT
        elif not known & {"name", "id"} and _LABEL_HEADING.fullmatch(key):
            renames[heading] = "id"
    return renames


def _id_columns(columns: ColumnNames, cells: _SampleCells) -> ColumnNames:
    """Make a column such as person_id the id, unless there is an `id` that does more than number the rows."""
    headings = {canonical: heading for heading, canonical in columns.items()}
    person_id = headings.get("personid")
    plain_id = headings.get("id")
    if person_id is None or (plain_id and len(set(cells[plain_id])) < len(cells[plain_id])):
        return {}
    return {person_id: "id"} | ({plain_id: f"{OTHER_PREFIX}{plain_id}"} if plain_id else {})
