"""Apply a names file to a dataset whose people are bare numbers, such as CASIA-WebFace."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from webface.crawler.lists.names_table import open_names_table
from webface.crawler.lists.reader import optional_cell, own_cells, require_adult
from webface.crawler.sources.entries import Entry
from webface.errors import WebfaceError
from webface.util.console import log
from webface.util.labels import is_code
from webface.util.text import normalise_name

_COLUMNS = ("id", "name", "surname", "born", "died")
_MIN_NAMED_SHARE = 0.9
_LANGUAGE = re.compile(r"@[a-z]{2,3}(-[\w-]+)?$")  # as in MS-Celeb-1M's list


class NamesFile:
    """What a names file says of each id."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.was_used = False  # `apply` has named somebody
        self._people: dict[str, Entry] = {}
        table = open_names_table(path)
        own = table.own_headings(_COLUMNS)
        self.own_headings = list(own.values())
        for row in table:
            if "id" not in row.cells or not (text := optional_cell(row, "name")):
                continue
            with table.reporting_line(row):
                require_adult(row)
                person = Entry(
                    row.cells["id"],
                    normalise_name(_LANGUAGE.sub("", text).replace("_", " ")),
                    born=table.date(row, "born"),
                    died=table.died(row),
                    person_columns=own_cells(row, own) or None,
                )
                first = self._people.setdefault(_key(person.id), person)
                if text.endswith("@en"):
                    self._people[_key(person.id)] = person
                elif not _LANGUAGE.search(text) and (first.name, first.born) != (person.name, person.born):
                    raise ValueError(f"{person.id} has two names or two birth dates")

    def apply(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Yield the entries with their names. Raise an error if the file names too few of them.

        The join is by id, never by position: the common CASIA-WebFace .rec has its labels renumbered.
        """
        people: dict[str, Entry | None] = {}
        for entry in entries:
            if entry.id not in people:
                people[entry.id] = self._people.get(_key(entry.id))
            if person := people[entry.id]:
                self.was_used = True
                born, died = entry.born or person.born, entry.died or person.died
                entry = replace(
                    entry, name=person.name, person_columns=person.person_columns, born=born, died=died
                )
            yield entry
        # A file with another numbering would match a few numbers by chance, and misname those people.
        numbers = [id_ for id_, person in people.items() if person or is_code(id_)]
        unnamed = sorted(id_ for id_ in numbers if not people[id_])
        if len(unnamed) > (1 - _MIN_NAMED_SHARE) * len(numbers):
            raise WebfaceError(
                f"{self.path} has no name for {len(unnamed):,} of the dataset's {len(numbers):,} numbers, "
                f"such as {unnamed[0]}, so it seems to number people in another way. Give a list that fits, "
                "or --names none."
            )
        if unnamed:
            log(f"{self.path.name} has no name for {len(unnamed):,} of the numbers, such as {unnamed[0]}.")


def _key(id_: str) -> str:
    """Return what two spellings of an id share: 45, 0000045 and nm0000045 are one."""
    number = re.fullmatch(r"(?:nm)?0*(\d+)(?:[.,]0+)?", id_)
    return number[1] if number else normalise_name(id_.replace("_", " ")).casefold()
