"""Read a roster: a list of people, each by name, QID or IMDb id, without photos."""

from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from webface.crawler.lists.columns import OTHER_PREFIX
from webface.crawler.lists.headerless import PERSON_PREFIX
from webface.crawler.lists.reader import SAMPLE_ROWS, ListFile, is_yes, optional_cell, own_cells
from webface.errors import WebfaceError
from webface.rules.ids import as_imdb_id, as_qid, is_qid_or_imdb_id
from webface.util.tables import TableRow, describe_columns
from webface.util.text import normalise_name
from webface.util.urls import is_url

_MAX_NAME_LENGTH = 250  # characters, as on Wikidata


@dataclass(frozen=True)
class RosterRow:
    """What a roster says of one person. It has at least one of `name`, `qid` and `imdb`."""

    name: str | None = None
    qid: str | None = None
    imdb: str | None = None
    born: str | None = None
    line: int = field(default=0, compare=False)
    own_columns: dict[str, str] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        person = ", ".join(filter(None, (self.name, self.qid, self.imdb)))
        return f"{person} (born {self.born})" if self.born else person


@dataclass(frozen=True)
class Roster:
    path: Path
    people: list[RosterRow]  # without duplicates, in the file's order
    own_headings: list[str]


def read_roster(sheet: ListFile) -> Roster:
    """Read the people of a list. If it has a `keep` column, only the rows with yes there count."""
    columns = _person_columns(sheet)
    own = sheet.own_headings([*columns, "surname", "born", "keep"])
    people: dict[RosterRow, RosterRow] = {}
    for row in sheet:
        with sheet.reporting_line(row):
            if next(iter(row.cells.values())).startswith("#"):
                continue
            if not sheet.has("keep") or is_yes(row, "keep"):
                person = _parse_row(sheet, row, columns)
                first = people.get(person, person)
                people[person] = replace(first, own_columns=own_cells(row, own) | first.own_columns)
    if not people:
        condition = ", with yes under keep" if sheet.has("keep") else ""
        raise WebfaceError(f"{sheet.path} names nobody{condition}.")
    return Roster(sheet.path, list(people.values()), list(own.values()))


def _person_columns(sheet: ListFile) -> list[str]:
    """Return the columns that identify each row's person.

    Ids under an unknown heading may be a spouse's or a director's, so they count only as a last resort.
    """
    columns = [name for name in sheet.columns.values() if name]
    headerless = [
        name for name in columns if name.startswith(PERSON_PREFIX) and name[len(PERSON_PREFIX) :].isdigit()
    ]
    if headerless:
        return headerless
    sample = list(islice(sheet, SAMPLE_ROWS))
    with_ids = [name for name in columns if any(is_qid_or_imdb_id(row.cells.get(name, "")) for row in sample)]
    known = [name for name in columns if name in ("name", "qid", "imdb")]
    known += [name for name in with_ids if name.removeprefix(OTHER_PREFIX) in ("id", "url", "link", "page")]
    if not known and len(with_ids) != 1:
        description = describe_columns(tuple(filter(None, sheet.columns)))
        raise WebfaceError(f"{sheet.path} has no 'name', 'qid' or 'imdb' column. {description}.")
    return known or with_ids


def _parse_row(sheet: ListFile, row: TableRow, columns: list[str]) -> RosterRow:
    fields: dict[str, str] = {}
    for column in columns:
        if not (cell := optional_cell(row, column)):
            continue
        if qid := as_qid(cell):
            kind, value = "qid", qid
        elif imdb := as_imdb_id(cell):
            kind, value = "imdb", imdb
        elif column in ("qid", "imdb"):
            raise ValueError(f"'{cell}' is not an id such as Q42 or nm0010930")
        elif column != "name" and not column.startswith(PERSON_PREFIX):
            continue  # an id of the user's own
        elif is_url(cell) or len(cell) > _MAX_NAME_LENGTH:
            raise ValueError(f"'{cell[:80]}' is not a name, a QID or an IMDb id")
        else:
            kind, value = "name", normalise_name(cell.replace("_", " "))
        if fields.setdefault(kind, value) != value:
            raise ValueError(f"it gives both '{fields[kind]}' and '{value}'. Write one person to a line")
    if not any(fields.values()):
        raise ValueError("it has no name, QID or IMDb id")
    return RosterRow(
        fields.get("name"), fields.get("qid"), fields.get("imdb"), sheet.date(row, "born"), row.line
    )
