"""Open the catalog, at the current format."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Dialect,
    Engine,
    FromClause,
    Row,
    Select,
    Table,
    TableValuedAlias,
    create_engine,
    event,
    func,
    insert,
    inspect,
    select,
)

from webface.batches import batched
from webface.db import schema as s
from webface.db.invalidation import install_triggers
from webface.db.journal import JOURNAL_FILE, start_journal
from webface.errors import WebfaceError

FORMAT = "7"  # the newest migration
MIGRATIONS = Path(__file__).parent / "migrations"
_CACHE_KILOBYTES = 200_000  # at most, for each connection

AnyRow = Row[*tuple[Any, ...]]


def open_catalog(path: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 60})
    event.listen(engine, "connect", partial(_configure, path.absolute().with_name(JOURNAL_FILE)))
    event.listen(engine, "begin", lambda db: db.exec_driver_sql("BEGIN"))
    with engine.connect() as db:
        # A migration makes tables anew, which must not delete the rows that refer to them.
        db.connection.cursor().execute("PRAGMA foreign_keys = OFF")
        with db.begin():
            is_new = not inspect(db).has_table("alembic_version")
            if is_new or db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() != FORMAT:
                _migrate(db, path)
            start_journal(db)
        db.invalidate()
    event.listen(engine, "connect", install_triggers)
    return engine


def count(db: Connection, query: Select[*tuple[Any, ...]]) -> int:
    return size_of(db, query.subquery())


def size_of(db: Connection, table: FromClause) -> int:
    return db.execute(select(func.count()).select_from(table)).scalar_one()


def plain_rows(db: Connection, query: Select[*tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    """As SQLite gives them, with nothing decoded: for a pass over every face."""
    with db.execute(query) as result:
        while rows := result.cursor.fetchmany(500):
            yield from rows


def add_rows(db: Connection, table: Table, rows: Iterable[Sequence[object]]) -> None:
    """Insert rows that have a value for each column, in order. It is several times as quick as `insert`."""
    statement, coders = _inserting(table, db.dialect)
    for batch in batched(rows, 5000):
        columns: list[Iterable[object]] = list(zip(*batch, strict=True))
        for at, code in coders:
            columns[at] = map(code, columns[at])
        db.exec_driver_sql(statement, list(zip(*columns, strict=True)))


def one_of(column: ColumnElement[Any], values: Iterable[object]) -> ColumnElement[bool]:
    """As `in_`, for more values than SQLite takes parameters."""
    return column.in_(select(values_of(values)))


def values_of(values: Iterable[object]) -> TableValuedAlias:
    """A table of them, with the one column `value`."""
    return func.json_each(json.dumps(list(values))).table_valued("value")


def subject_keys(db: Connection) -> dict[int, str]:
    return dict(db.execute(select(s.subjects.c.id, s.subjects.c.key)).all())


def compact(catalog: Engine) -> None:
    """Write both files anew and empty their logs, so that no byte of what was deleted is left."""
    with closing(catalog.raw_connection()) as connection:
        cursor = connection.cursor()
        for schema in ("main", "journal"):
            cursor.execute(f"VACUUM {schema}")
            cursor.execute(f"PRAGMA {schema}.wal_checkpoint(TRUNCATE)")
            if cursor.fetchall()[0][0]:
                raise WebfaceError(
                    "Another program is reading the catalog, so its log cannot be emptied. "
                    "Close that, and run this again."
                )


def merged_into(db: Connection) -> dict[int, int]:
    """By the id of each merged subject, that of the one who has their faces."""
    return dict(db.execute(select(s.merges.c.subject_id, s.merges.c.into_id)).all())


@lru_cache(maxsize=50)
def _inserting(table: Table, dialect: Dialect) -> tuple[str, list[tuple[int, Callable[[Any], object]]]]:
    """The statement, and what encodes those of the columns that need it."""
    coders = (one.type.dialect_impl(dialect).bind_processor(dialect) for one in table.c)
    return str(insert(table).compile(dialect=dialect)), [(at, one) for at, one in enumerate(coders) if one]


def _configure(journal: Path, connection: sqlite3.Connection, _: object) -> None:
    # We say BEGIN ourselves: left to the driver, reads and table changes stand outside the transaction.
    connection.isolation_level = None
    connection.execute("ATTACH ? AS journal", [str(journal)])
    # After a power cut a stage can do its last work again. A person should not have to.
    durability = ("main.synchronous = NORMAL", "journal.synchronous = FULL")
    cache = f"main.cache_size = -{_CACHE_KILOBYTES}"
    for pragma in ("journal_mode = WAL", *durability, "foreign_keys = ON", "secure_delete = ON", cache):
        connection.execute(f"PRAGMA {pragma}")


def _migrate(db: Connection, path: Path) -> None:
    from alembic import command, config, util

    setup = config.Config(attributes={"connection": db})
    setup.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(setup, "head")
    except util.CommandError as error:
        raise WebfaceError(f"{path} was made by a newer webface. Upgrade webface to open it.") from error
