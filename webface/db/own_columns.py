"""Read the sources' own columns: those of a list or a roster that webface has no use for."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select

from webface.db import queries as q
from webface.db import schema as s
from webface.util.labels import SPLIT

Cells = Mapping[str, str]  # by heading


class OwnColumns:
    """The workspace's own columns, under the names that they have in an export.

    Headings that differ only in case are one column. One that is `reserved` gets the prefix "own_".
    """

    def __init__(self, db: Connection, reserved: Collection[str]) -> None:
        self._name_of: dict[str, str] = {}
        spellings: dict[str, str] = {}
        for heading in _headings(db):
            name = heading
            while name.casefold() in reserved:
                name = f"own_{name}"
            if heading != SPLIT:
                self._name_of[heading] = spellings.setdefault(name.casefold(), name)
        self.names = list(spellings.values())

        self._of_person = defaultdict[int, dict[str, str]](dict)
        listings = (
            select(q.person_of(s.listings.c.subject_id), s.listings.c.own_columns)
            .join_from(s.listings, s.sources)
            .where(s.listings.c.own_columns.is_not(None))
            .order_by(s.sources.c.location.desc(), s.listings.c.own_id.desc())
        )
        for person_id, cells in db.execute(listings):
            self._of_person[person_id] |= cells

    def cells(self, person_id: int, row_cells: Cells | None = None) -> dict[str, str]:
        """Return a person's cells by their columns' names. Those of a photo's row take precedence."""
        cells = {**self._of_person.get(person_id, {}), **(row_cells or {})}
        return {name: cells[heading] for heading, name in self._name_of.items() if heading in cells}


def has_split_column(db: Connection) -> bool:
    return SPLIT in _headings(db)


def _headings(db: Connection) -> list[str]:
    by_source = db.scalars(select(s.sources.c.own_headings).order_by(s.sources.c.location))
    return [heading for headings in by_source for heading in headings or ()]
