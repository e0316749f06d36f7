"""What a person keeps from one export to the next: class number, side of the split, and alias."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import count

from sqlalchemy import Connection, insert, select, update

from webface.curate.export.naming import new_alias
from webface.db import schema as s
from webface.db.catalog import AnyRow, merged_into


def key_hash(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


class Enrolment:
    """People go by the key under which they are exported. A merge may change it, so any of theirs counts."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._rows = {row.key_hash: row for row in db.execute(select(s.enrolments))}
        keys, into = dict(db.execute(select(s.subjects.c.id, s.subjects.c.key)).all()), merged_into(db)
        own = defaultdict(list)
        for subject in sorted(keys, key=keys.__getitem__):
            own[keys[into.get(subject, subject)]].append(key_hash(keys[subject]))
        self.hashes = {key: min(hashes, key=self._seniority) for key, hashes in own.items()}

    def is_held_out(self, key: str, share: float) -> bool:
        """By their own hash alone, so that no newcomer moves anybody."""
        return int(self.hashes[key][:12], 16) < share * 16**12

    def alias(self, key: str) -> str:
        if (row := self._rows.get(self.hashes[key])) is None:
            add = insert(s.enrolments).values(key_hash=self.hashes[key], alias=new_alias())
            row = self._rows[self.hashes[key]] = self._db.execute(add.returning(s.enrolments)).one()
        return str(row.alias)

    def classes(self, keys: Collection[str], for_good: bool) -> dict[str, int]:
        wanted = sorted(self.hashes[key] for key in keys)
        known = {one: row.number for one, row in self._rows.items() if row.number is not None}
        fixed = {one for one in known if self._rows[one].released}
        numbers = renumbered(wanted, known, fixed)
        for key in keys:
            self.alias(key)
        for one in known.keys() | numbers.keys():
            is_released = one in fixed or (for_good and one in numbers)
            if (numbers.get(one), is_released) != (self._rows[one].number, self._rows[one].released):
                change = update(s.enrolments).where(s.enrolments.c.key_hash == one)
                self._db.execute(change.values(number=numbers.get(one), released=is_released))
        return {key: numbers[self.hashes[key]] for key in keys}

    def _seniority(self, one: str) -> tuple[bool, bool, bool, int]:
        row: AnyRow | None = self._rows.get(one)
        return (
            (True, True, True, 0)
            if row is None
            else (False, not row.released, row.number is None, row.number or 0)
        )


def adopt_classes(db: Connection, numbers: Mapping[str, int]) -> None:
    """Take another workspace's numbers, by key, as released ones."""
    known = dict(db.execute(select(s.enrolments.c.key_hash, s.enrolments.c.alias)).all())
    db.execute(update(s.enrolments).values(number=None, released=False))
    rows = [
        {"key_hash": (one := key_hash(key)), "alias": known.get(one) or new_alias(), "number": number}
        for key, number in numbers.items()
    ]
    if rows:
        db.execute(insert(s.enrolments).prefix_with("OR REPLACE").values(released=True), rows)


def renumbered(people: list[str], known: Mapping[str, int], fixed: Collection[str]) -> dict[str, int]:
    """A `fixed` number is for ever, used or not. Others fill the gaps, and move only to close one."""
    size = len({*people, *fixed})
    numbers = {one: known[one] for one in people if known.get(one, size) < size}
    numbers |= {one: known[one] for one in fixed}
    taken = set(numbers.values())
    free = (number for number in count() if number not in taken)
    return numbers | {one: next(free) for one in people if one not in numbers}
