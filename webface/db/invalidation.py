"""The triggers that invalidate derived rows, and the declarations that they are generated from.

SQLite itself deletes what a change invalidates, in the same transaction. So no code that writes a fact
has to know what depends on it.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cache
from typing import Any

from sqlalchemy import Column, Table, literal_column, sql

from webface.db import schema as s
from webface.db.queries import same_person


class CatalogStep(StrEnum):
    """Steps that work on the whole catalog. Each has a row in `stages` until a column it reads changes."""

    SUBJECTS = "subjects"
    SCREEN = "screen"
    MERGE = "merge"
    CURATE = "curate"
    EXPORT = "export"


# These columns record progress. No result depends on them.
_BOOKKEEPING = (
    "stamp",
    "names",
    "unused",
    "replaces",
    "erased",
    "screened",
    "pruned",
    "perceptual_hash",
    "nearest",
)
# The user's own columns. They pass into the dataset, and no label depends on them.
_OWN = (s.sources.c.own_headings, s.listings.c.own_columns, s.tags.c.own_columns)


def _columns(*tables: Table, without: tuple[str, ...] = ()) -> list[Column[Any]]:
    ignored = (*_BOOKKEEPING, *(column.name for column in _OWN), *without)
    return [column for table in tables for column in table.c if column.name not in ignored]


_LINKS = _columns(s.links, without=("reason", "detail", "collected"))
_LABELS = _columns(
    s.sources,
    s.subjects,
    s.tags,
    s.photos,
    s.decisions,
    s.calibration,
    s.seeds,
    s.merges,
    s.lookalikes,
    s.assignments,
)
_COLUMNS_READ = {
    CatalogStep.SUBJECTS: _LINKS + _columns(s.sources, s.listings, s.tags, s.merges, s.minor_matches),
    CatalogStep.SCREEN: _columns(s.sources, s.subjects, s.links, s.tags, s.merges),
    CatalogStep.MERGE: _columns(s.subjects, s.decisions, s.calibration, s.seeds),
    CatalogStep.CURATE: [*_LINKS, *_LABELS, *_OWN],
    CatalogStep.EXPORT: [*_LABELS, *_columns(s.links, s.listings, s.exclusions, s.forgotten), *_OWN],
}
# What the curate stage writes, and what is cached from it.
CURATED = (s.exclusions, s.ineligible_photos, s.curated_faces, s.cached_counts)

# Inserting an id into one of these views invalidates the rows that depend on that photo or subject.
CHANGED_PHOTOS, _CHANGED_SEEDS = (
    sql.table(name, sql.column("id")) for name in ("changed_photos", "changed_seeds")
)
_TAGGED_SUBJECTS = "SELECT subject_id FROM tags JOIN links ON links.id = link_id WHERE photo_id = new.id"
_SAME_PERSON = same_person(literal_column("new.id"))
_VIEW_TRIGGERS = {
    CHANGED_PHOTOS: f"""
        DELETE FROM draft_seeds WHERE subject_id IN ({_TAGGED_SUBJECTS});
        DELETE FROM seeds WHERE subject_id IN ({_TAGGED_SUBJECTS});
        DELETE FROM assignments WHERE face_id IN (SELECT id FROM faces WHERE photo_id = new.id)""",
    # A face is scored against the seeds of all the subjects who are merged into one person.
    _CHANGED_SEEDS: f"""
        DELETE FROM assignments WHERE face_id IN (
            SELECT faces.id FROM tags JOIN links ON links.id = link_id JOIN faces USING (photo_id)
            WHERE subject_id IN ({_SAME_PERSON})
        )""",
}
# The start of a statement, which each trigger ends with a condition on the links.
_PHOTOS_WHERE = "INSERT INTO changed_photos SELECT photo_id FROM links WHERE photo_id IS NOT NULL AND"
_TAG_FACTS = ", ".join(column.name for column in _columns(s.tags))
_ROW_TRIGGERS = {
    "AFTER INSERT ON tags": f"{_PHOTOS_WHERE} id = new.link_id",
    "BEFORE DELETE ON tags": f"{_PHOTOS_WHERE} id = old.link_id",
    f"BEFORE UPDATE OF {_TAG_FACTS} ON tags": f"{_PHOTOS_WHERE} id = old.link_id",
    f"AFTER UPDATE OF {_TAG_FACTS} ON tags": f"{_PHOTOS_WHERE} id = new.link_id",
    "BEFORE DELETE ON links": f"{_PHOTOS_WHERE} id = old.id",
    "BEFORE UPDATE OF photo_id, source_id ON links WHEN old.photo_id IS NOT NULL": (
        f"{_PHOTOS_WHERE} id = old.id"
    ),
    "AFTER UPDATE OF photo_id ON links": f"{_PHOTOS_WHERE} id = new.id",
    # A subject's key breaks ties between the people tagged in a photo.
    "AFTER UPDATE OF key ON subjects WHEN old.key != new.key": (
        f"{_PHOTOS_WHERE} id IN (SELECT link_id FROM tags WHERE subject_id = new.id)"
    ),
    "AFTER INSERT ON seeds": "INSERT INTO changed_seeds VALUES (new.subject_id)",
    "AFTER INSERT ON merges": "INSERT INTO changed_seeds VALUES (new.subject_id)",
    "AFTER DELETE ON merges": "INSERT INTO changed_seeds VALUES (old.subject_id), (old.into_id)",
    # An embedding that was erased as a minor's is computed again.
    "AFTER DELETE ON minor_faces": """
        DELETE FROM embeddings WHERE face_id = old.face_id;
        INSERT INTO changed_photos SELECT photo_id FROM faces WHERE id = old.face_id""",
    "AFTER DELETE ON stages WHEN old.name = 'curate'": "; ".join(f"DELETE FROM {table}" for table in CURATED),
}


def install_triggers(connection: sqlite3.Connection, _: object) -> None:
    """Create the triggers on a connection. They are temporary, and so no part of the catalog's format."""
    connection.executescript(_script())


@cache
def _script() -> str:
    views = [f"CREATE TEMP VIEW {view.name} (id) AS SELECT NULL;" for view in _VIEW_TRIGGERS]
    triggers = [
        *((f"INSTEAD OF INSERT ON {view.name}", body) for view, body in _VIEW_TRIGGERS.items()),
        *_ROW_TRIGGERS.items(),
        *_step_triggers(),
    ]
    statements = (
        f"CREATE TEMP TRIGGER rule_{number} {event} BEGIN {body}; END;"
        for number, (event, body) in enumerate(triggers)
    )
    return "\n".join([*views, *statements])


def _step_triggers() -> Iterator[tuple[str, str]]:
    """Yield the (event, body) of the triggers that delete a step's record when a column it reads changes."""

    def invalidate(steps: Iterable[str]) -> str:
        names = ", ".join(f"'{step}'" for step in steps)
        return f"DELETE FROM stages WHERE name IN ({names})"

    readers = defaultdict[Table, dict[str, list[str]]](dict)  # the names of each table's columns, by step
    for step, columns in _COLUMNS_READ.items():
        for column in columns:
            readers[column.table].setdefault(step, []).append(column.name)
    for table, columns_by_step in readers.items():
        for event in ("INSERT", "DELETE"):
            yield f"AFTER {event} ON {table}", invalidate(columns_by_step)
        # The steps that read the same columns share a trigger.
        for names in set(map(tuple, columns_by_step.values())):
            has_changed = " OR ".join(f'old."{name}" IS NOT new."{name}"' for name in names)
            steps = (step for step, step_names in columns_by_step.items() if tuple(step_names) == names)
            yield f"AFTER UPDATE ON {table} WHEN {has_changed}", invalidate(steps)
