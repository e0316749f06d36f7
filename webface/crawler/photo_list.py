"""Read a photo list: a table with one row per name tag."""

import os
from collections.abc import Iterator
from pathlib import Path

from webface.crawler.addresses import is_url, web_address
from webface.crawler.dates import iso_date
from webface.crawler.listing import Entry
from webface.errors import WebfaceError
from webface.tables import Row, read_table
from webface.text import tidy_name

_YES, _NO = {"yes", "y", "true", "1", "1.0", "x"}, {"no", "n", "false", "0", "0.0", "-", ""}
_NOTHING = {"na", "n/a", "#n/a", "null", "none", "nan", "unknown", "-", "?", "\\n"}


def read_photo_list(path: Path) -> Iterator[Entry]:
    spellings: dict[str, str] = {}
    for row in read_table(path, required=("image", "name")):
        try:
            yield _entry(row, path.parent, spellings)
        except ValueError as error:
            raise WebfaceError(f"{path}, line {row.line}: {error}.") from error
    if not spellings:
        raise WebfaceError(f"{path} has no rows below its header.")


def _entry(row: Row, folder: Path, spellings: dict[str, str]) -> Entry:
    for column in ("image", "name"):
        if column not in row.cells:
            raise ValueError(f"the {column} is empty")
    name, image = tidy_name(row.cells["name"]), row.cells["image"]
    name = spellings.setdefault(name.casefold().replace("\u2019", "'"), name)
    main = row.cells.get("main", "")
    if main.casefold() not in _YES | _NO | _NOTHING:
        raise ValueError(f"main is '{main}'. Write yes, or leave it empty")
    return Entry(
        id=row.cells.get("id", name),
        name=name,
        born=_date(row, "born"),
        location=_location(image, folder),
        image=image,
        main=main.casefold() in _YES,
        taken=_date(row, "taken"),
        license=row.cells.get("license", row.cells.get("licence")),
        author=row.cells.get("author"),
        page=row.cells.get("page"),
        line=row.line,
    )


def _location(image: str, folder: Path) -> str:
    if "\0" in image or "\n" in image:
        raise ValueError("the image holds a control character")
    if not is_url(image):
        return os.path.normpath(folder / image.replace("\\", "/"))
    if url := web_address(image):
        return url
    raise ValueError(f"'{image}' is not a valid URL")


def _date(row: Row, column: str) -> str | None:
    text = row.cells.get(column)
    try:
        return None if text is None or text.casefold() in _NOTHING else iso_date(text)
    except ValueError as error:
        raise ValueError(f"{column} '{text}' {error}. Write dates as YYYY-MM-DD") from error
