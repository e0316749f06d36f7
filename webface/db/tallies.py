"""Counts that take a pass over every face. They are kept with the curation that they describe."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Engine, select

from webface.db import schema as s
from webface.db.catalog import add_rows


@dataclass(frozen=True)
class Tally:
    name: str
    count: Callable[[Connection], object]

    def read(self, db: Connection) -> Any:
        """As JSON gives it back, whether it was kept or is counted now."""
        kept = self._kept(db)
        return json.loads(json.dumps(self.count(db))) if kept is None else kept

    def _kept(self, db: Connection) -> Any:
        return db.scalar(select(s.tallies.c.counts).where(s.tallies.c.name == self.name))


@contextmanager
def tallying(catalog: Engine, tallies: Sequence[Tally]) -> Iterator[None]:
    """Count on another core while the block runs, and then keep the counts. The catalog must be curated."""
    with catalog.connect() as db:
        kept = set(db.scalars(select(s.tallies.c.name)))

    def counted(tally: Tally) -> tuple[str, object]:
        with catalog.connect() as db:
            return tally.name, tally.count(db)

    with ThreadPoolExecutor(1) as thread:  # SQLite does its work without Python's lock
        rows = thread.map(counted, [tally for tally in tallies if tally.name not in kept])
        try:
            yield
        except BaseException:
            thread.shutdown(cancel_futures=True)
            raise
    with catalog.begin() as db:
        add_rows(db, s.tallies, rows)
