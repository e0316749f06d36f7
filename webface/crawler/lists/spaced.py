"""Read photo lists whose columns are separated by spaces, such as "000001.jpg 2880".

Paths and names can hold spaces too, so their words are joined again.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, groupby, islice
from pathlib import Path

from webface.crawler.lists.columns import CHECKSUM, known_columns
from webface.rules.ids import is_person_page
from webface.util.files import read_lines
from webface.util.labels import as_split, is_code, mostly
from webface.util.spreadsheets import is_spreadsheet
from webface.util.tables import DELIMITERS, MAX_HEADER_LINE, Record, Table, is_note
from webface.util.urls import is_image_name, is_url

_SEPARATORS = re.compile(rf"[\s{DELIMITERS}]+")
_BOX = re.compile(r" -?\d+(,-?\d+){3}(?!\S)")  # its commas separate no columns
_WORD = re.compile(r'"([^"]*)"|(\S+)')


def is_photo(cell: str) -> bool:
    return (is_url(cell) or is_image_name(cell)) and not is_person_page(cell)


def is_spaced(path: Path) -> bool:
    """Return whether the file lists photos, in lines that have no delimiter."""
    if is_spreadsheet(path):
        return False
    lines = (line.strip() for line in islice(read_lines(path), MAX_HEADER_LINE))
    rows = (line for line in lines if line and not is_note(_SEPARATORS.split(line)))
    return mostly(
        lambda line: _has_photo(line) and set(DELIMITERS).isdisjoint(_BOX.sub("", line)),
        dropwhile(lambda line: not _has_photo(line), rows),
    )


def spaced_tables(path: Path) -> Iterator[Table]:
    """Yield a table for each line near the top that could be the header, and is more than a title."""
    for _, cells in islice(spaced_records(path), MAX_HEADER_LINE):
        if any(map(is_photo, cells)) and cells[0] != "#":
            return
        headings = tuple(cells[cells[0] == "#" :])
        table = Table(path, partial(spaced_records, path, len(headings)), headings)
        if 2 * len(known := known_columns(table)) >= len(headings) and (len(known) > 1 or len(headings) == 1):
            yield table


def spaced_records(path: Path, width: int = 0) -> Iterator[Record]:
    """Yield (line number, cells) for each line that is not blank. `width` is that of the header, if any."""
    for number, line in enumerate(read_lines(path), 1):
        words = [word for quoted, bare in _WORD.findall(line) if (word := (quoted or bare).strip("\ufeff"))]
        photo = next((index for index, word in enumerate(words) if is_photo(word)), None)
        if photo is None or words[0] == "#":
            words = [word for word in _SEPARATORS.split(" ".join(words)) if word]
        elif len(words) > max(width, 1):
            words = _cells(words, photo)
        if words:
            yield number, words


def _has_photo(line: str) -> bool:
    return any(is_photo(word.strip('"')) for word in _SEPARATORS.split(line))


def _cells(words: list[str], photo: int) -> list[str]:
    """Join the words of the path, which ends with the word at `photo`, and those of a name."""
    start = photo
    if photo and not is_url(words[photo]):
        folders = re.split(r"[\W_]", words[photo].casefold().replace("\\", "/").rpartition("/")[0])
        is_label = [
            is_code(word) or re.fullmatch(r"[^/\\]*_[^/\\]*", word) or word.casefold() in folders
            for word in words
        ]
        start = next((index for index in range(photo) if not is_label[index]), photo)
    return [*_join_names(words[:start]), " ".join(words[start : photo + 1]), *_join_names(words[photo + 1 :])]


def _join_names(words: list[str]) -> Iterator[str]:
    for is_name, group in groupby(words, _may_be_in_name):
        run = list(group)
        # In "Ada Example female", the name ends with its last capital.
        end = max((index + 1 for index, word in enumerate(run) if not word.islower()), default=len(run))
        yield from [" ".join(run[:end]), *run[end:]] if is_name else run


def _may_be_in_name(word: str) -> bool:
    return not (re.search(r"[\d_]", word) or (word.islower() and as_split(word)) or CHECKSUM.fullmatch(word))
