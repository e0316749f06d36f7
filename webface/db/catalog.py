"""Open the SQLite catalog, migrate it to the current format, and compact it."""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import cast

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect

from webface.db import queries as q
from webface.db.decision_journal import JOURNAL_FILE, start_journal
from webface.db.invalidation import install_triggers
from webface.errors import WebfaceError

FORMAT = "10"  # the newest migration
MIGRATIONS = Path(__file__).parent / "migrations"
_CACHE_KILOBYTES = 200_000  # at most, for each connection


def open_catalog(path: Path) -> Engine:
    """Open the catalog with its journal attached, creating or migrating them as needed."""
    if sqlite3.sqlite_version_info < (3, 34):
        raise WebfaceError(
            f"webface needs SQLite 3.34 or later, and this Python has {sqlite3.sqlite_version}. "
            "Use a Python that brings its own, such as conda-forge's or uv's."
        )
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 60})
    event.listen(engine, "connect", partial(_configure, path.absolute().with_name(JOURNAL_FILE)))
    event.listen(engine, "begin", lambda db: db.exec_driver_sql("BEGIN"))
    with engine.connect() as db:
        # A migration recreates tables, which must not delete the rows that refer to them.
        db.connection.cursor().execute("PRAGMA foreign_keys = OFF")
        with db.begin():
            is_new = not inspect(db).has_table("alembic_version")
            if is_new or db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() != FORMAT:
                _migrate(db, path)
            start_journal(db)
        # The tables exist now, so this connection can become like the later ones.
        db.connection.cursor().execute("PRAGMA foreign_keys = ON")
        install_triggers(cast(sqlite3.Connection, db.connection.dbapi_connection), None)
    event.listen(engine, "connect", install_triggers)
    return engine


def compact(catalog: Engine) -> None:
    """Vacuum the catalog and the journal and empty their logs, so that no byte of deleted rows is left."""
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


def _configure(journal: Path, connection: sqlite3.Connection, _: object) -> None:
    # `open_catalog` issues BEGIN, since the driver would leave reads and DDL outside the transaction.
    connection.isolation_level = None
    connection.execute("ATTACH ? AS journal", [str(journal)])
    # After a power cut a stage can redo its last work. A reviewer should not have to.
    durability = ("main.synchronous = NORMAL", "journal.synchronous = FULL")
    cache = f"main.cache_size = -{_CACHE_KILOBYTES}"
    for pragma in ("journal_mode = WAL", *durability, "foreign_keys = ON", "secure_delete = ON", cache):
        connection.execute(f"PRAGMA {pragma}")


def _migrate(db: Connection, path: Path) -> None:
    from alembic import command, config, util

    alembic_config = config.Config(attributes={"connection": db})
    alembic_config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(alembic_config, "head")
    except util.CommandError as error:
        raise WebfaceError(
            f"{path} was made by a newer webface, or by an unreleased one. Upgrade webface."
        ) from error
    # The view is made from the query that the pipeline itself uses, so that the two cannot differ.
    outcomes = q.face_outcomes.element.compile(db, compile_kwargs={"literal_binds": True})
    db.exec_driver_sql("DROP VIEW face_outcomes")
    db.exec_driver_sql(f"CREATE VIEW face_outcomes AS {outcomes}")
