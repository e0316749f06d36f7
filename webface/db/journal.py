"""The journal: all that reviewers have decided, in a SQLite file of its own beside the catalog.

SQLite has one writer a file. So a decision never waits for a stage, and a stage never for a decision.
"""

from sqlalchemy import (
    Column,
    Connection,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    insert,
    inspect,
    select,
)

from webface.db import schema as s

JOURNAL_FILE = "decisions.sqlite"

metadata = MetaData(schema="journal")

entries = Table(
    "entries",
    metadata,
    *s.decision_columns(),
    Column("undone_by", Text),
    Column("undone_at", Text),
)

# A spot check's sample, and the dataset from which it was drawn.
samples = Table(
    "samples",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("pool", Text, nullable=False),
    Column("population", Integer, nullable=False),
    Column("kept", Integer, nullable=False),
    Column("sketch", LargeBinary, nullable=False),
)

draws = Table(
    "draws",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("sample_id", Integer, ForeignKey(samples.c.id), nullable=False, index=True),
    Column("subject", Text, nullable=False),
    *s.face_columns(),
    Column("subject_reference", Text),
)

# The decisions that stand. The catalog's own are those that stood when the stages last took them up.
SAVED = select(*entries.c[*s.decisions.c.keys()]).where(entries.c.undone_at.is_(None)).subquery("saved")


def start_journal(db: Connection) -> None:
    """A catalog that has come without its journal still has the decisions that were built into it."""
    if not inspect(db).has_table(entries.name, schema=metadata.schema):
        metadata.create_all(db)
        built_in = select(s.decisions).where(s.decisions.c.draw_id.is_(None))
        db.execute(insert(entries).from_select(s.decisions.c.keys(), built_in))
    # The journal is backed up by itself, so one of format 6 can turn up beside any catalog.
    for table in (entries, draws):
        present = {row.name for row in db.exec_driver_sql(f"PRAGMA journal.table_info({table.name})")}
        for name in (one.name for one in table.c if one.name not in present):
            db.exec_driver_sql(f"ALTER TABLE {table} ADD COLUMN {name} TEXT")
