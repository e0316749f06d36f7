"""`forgotten.csv`: hashes of the people and photos that have been erased, and must stay out."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from datetime import date
from enum import StrEnum
from pathlib import Path

from webface.errors import WebfaceError
from webface.files import write_whole
from webface.tables import csv_line, read_table

LIST_FILE = "forgotten.csv"
_ENFORCED = ".forgotten"  # holds the list's hash, once nothing that it names is left

# An id that means one person in any source. Others, such as 17, mean somebody else in the next list.
_WORLDWIDE = re.compile(r"https?://.+|Q[1-9]\d+|nm\d{7,}")


class Mark(StrEnum):
    PERSON = "person"  # one for each, to count them by
    ID = "id"
    ADDRESS = "address"
    PHOTO = "photo"  # the file's SHA-256
    PICTURE = "picture"  # a perceptual hash


Marked = tuple[Mark, str]


def person_marks(key: str, name: str, source: str) -> set[Marked]:
    """Never of the name alone, unless that is the id: a namesake is somebody else."""
    if _WORLDWIDE.fullmatch(key):
        return {(Mark.ID, _hash(re.sub(r"^https?://(www\.)?|/*(index\.html)?$", "", key)))}
    marks = {(Mark.ID, _hash(f"{key}\n{source}"))}
    key, name = (" ".join(text.replace("_", " ").split()) for text in (key, name))  # as a folder spells it
    return marks if name.isdecimal() else marks | {(Mark.ID, _hash(f"{key}\n{name.casefold()}"))}


def page_marks(url: str) -> Iterator[Marked]:
    """Those of anybody whose page this is, or lies below."""
    for end in re.finditer(r"(?<=[^/:])(?=[/?]|$)", url if "://" in url else ""):
        yield from person_marks(url[: end.start()], "", "")


def address_mark(location: str, stamp: str | None = None) -> Marked:
    """A local file's takes its `stamp` too, since another photo may get its name."""
    return Mark.ADDRESS, _hash(f"{location}\n{stamp or ''}")


def receipt_mark(marks: Iterable[Marked]) -> Marked:
    return Mark.PERSON, _hash(" ".join(sorted(value for _, value in marks)))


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


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
