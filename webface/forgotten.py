"""`forgotten.csv`: hashes of the people and photos that have been erased, and must stay out."""

import hashlib
import re
from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from pathlib import Path

from webface.errors import WebfaceError
from webface.files import write_whole
from webface.tables import csv_line, read_table

LIST_FILE = "forgotten.csv"
_ENFORCED = ".forgotten"  # holds the list's hash, once nothing that it names is left


class Mark(StrEnum):
    PERSON = "person"  # one for each, to count them by
    ID = "id"
    TAG = "tag"  # a photo that was tagged with an erased person
    NAMESAKE = "namesake"  # a photo of somebody else with an erased person's name
    ADDRESS = "address"
    PHOTO = "photo"  # the file's SHA-256
    PICTURE = "picture"  # a perceptual hash


Marked = tuple[Mark, str]


def read_list(path: Path) -> dict[Marked, str]:
    """Each mark, with its date."""
    marks = {}
    for row in read_table(path, required=["kind", "hash"]):
        kind, value = (row.cells.get(column, "").lower() for column in ("kind", "hash"))
        if kind not in list(Mark) or not re.fullmatch("[0-9a-f]{64}", value):
            raise WebfaceError(
                f"{path}, line {row.line}: expected one of {', '.join(Mark)}, and a hash of 64 digits. "
                "Nothing is done until the list is mended."
            )
        marks[Mark(kind), value] = row.cells.get("date", "")
    return marks


def listed_in(root: Path) -> dict[Marked, str]:
    return read_list(root / LIST_FILE) if (root / LIST_FILE).exists() else {}


def add_to_list(root: Path, marks: Iterable[Marked]) -> None:
    """They are sorted, so that the order does not tell whose photos are whose."""
    listed = listed_in(root)
    if new := set(marks) - listed.keys():
        rows = sorted(
            (*mark, day) for mark, day in (listed | dict.fromkeys(new, date.today().isoformat())).items()
        )
        write_whole(root / LIST_FILE, "".join(map(csv_line, [("kind", "hash", "date"), *rows])).encode())


def is_enforced(root: Path) -> bool:
    """False if the list has changed since it was: by hand, or by a `forget` that was killed."""
    return _digest(root) == ((root / _ENFORCED).read_text() if (root / _ENFORCED).exists() else "")


def set_enforced(root: Path, is_so: bool) -> None:
    write_whole(root / _ENFORCED, _digest(root).encode() if is_so else b"under way")


def _digest(root: Path) -> str:
    return hashlib.sha256((root / LIST_FILE).read_bytes()).hexdigest() if (root / LIST_FILE).exists() else ""
