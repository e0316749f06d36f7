"""Format 7: each source owns what it says of a person, and decisions and class numbers follow the person."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"

_NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "sources": {"stamp": sa.Text, "names": sa.Text, "unused": sa.Text, "replaces": sa.Integer},
    "subjects": {"age": sa.Text, "conflict": sa.Text},
    "photos": {"copy_of": sa.Text},
    "decisions": {"subject_reference": sa.Text, "other_reference": sa.Text},
    "enrolments": {"reference": sa.Text},
    "calibration": {"sample": sa.JSON},
    "verdicts": {"cites": sa.Text},
}
_INDEXES = {
    "listings": ["source_id", "subject_id", "name_hash"],
    "tags": ["listing_id", "subject_id"],
    "withdrawn": ["photo_id", "location"],
    "sightings": ["subject_id"],
    "copies": ["original_id", "subject_id"],
}
# Format 6 did not record which source gave a date, so each has it until it is read again.
_LISTINGS = """
INSERT INTO listings (source_id, own_id, name, born, died, aliases, reservation, subject_id)
SELECT named.source_id, key, name, born, died, aliases, reservation, subjects.id
FROM subjects JOIN (
    SELECT source_id, id AS subject_id FROM subjects
    UNION SELECT source_id, subject_id FROM old_tags JOIN links ON links.id = link_id
) AS named ON named.subject_id = subjects.id
"""
_TAGS = """
INSERT INTO tags (link_id, listing_id, subject_id, main, region)
SELECT link_id, listings.id, old_tags.subject_id, main, region
FROM old_tags JOIN links ON links.id = link_id
JOIN listings ON listings.subject_id = old_tags.subject_id AND listings.source_id + 0 = links.source_id
"""
# What a roster no longer gave was out of the dataset already. Other sources' links go when they are read.
_LEFT_ROSTER = "NOT listed AND source_id IN (SELECT id FROM sources WHERE kind = 'roster')"
_WITHDRAWN = f"""
INSERT INTO withdrawn (photo_id, source, location, image, url, checksum, collected, own_id, name)
SELECT photo_id, sources.location, gone.location, image, url, checksum, collected, key, name
FROM (SELECT * FROM links WHERE photo_id IS NOT NULL AND {_LEFT_ROSTER}) AS gone
JOIN sources ON sources.id = gone.source_id
JOIN tags ON tags.link_id = gone.id JOIN subjects ON subjects.id = tags.subject_id
"""
_UNLINKED = "SELECT id FROM photos WHERE id NOT IN (SELECT photo_id FROM links WHERE photo_id IS NOT NULL)"


def upgrade() -> None:
    """Foreign keys are off meanwhile, so that making a table anew deletes nothing that refers to it."""
    db = op.get_bind()
    view = db.exec_driver_sql("SELECT sql FROM sqlite_master WHERE name = 'face_outcomes'").scalar_one()
    op.execute("DROP VIEW face_outcomes")
    for table, columns in _NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind()))
    op.add_column("subjects", _flag("erased"))
    op.add_column("links", _flag("screened"))
    op.drop_index("ix_tags_subject_id")
    op.rename_table("tags", "old_tags")
    # The faces that a decision reached through a copy are matched again.
    _reassign("SELECT photo_id FROM faces JOIN copies ON faces.id IN (face_id, original_id)")
    op.drop_table("copies")
    _create_tables()
    _move_facts()
    op.drop_table("old_tags")
    for table, column in (("subjects", "source_id"), ("links", "listed")):
        with op.batch_alter_table(table, recreate="always") as batch:
            batch.drop_column(column)
    op.execute(view)
    _update_stages()


def _move_facts() -> None:
    for statement in (_LISTINGS, _TAGS, _WITHDRAWN):
        op.execute(statement)
    left = f"SELECT id FROM links WHERE {_LEFT_ROSTER}"
    reseeded = f"SELECT subject_id FROM tags WHERE link_id IN ({left})"
    for table in ("drafts", "seed_faces", "seeds"):
        op.execute(f"DELETE FROM {table} WHERE subject_id IN ({reseeded})")
    _reassign(f"SELECT photo_id FROM links WHERE {_LEFT_ROSTER}")
    op.execute(f"DELETE FROM tags WHERE link_id IN ({left})")
    op.execute(f"DELETE FROM links WHERE {_LEFT_ROSTER}")
    op.execute(f"INSERT INTO withdrawn (photo_id) {_UNLINKED} EXCEPT SELECT photo_id FROM withdrawn")
    _reassign(_UNLINKED)
    op.execute(
        "UPDATE links SET screened = 1 WHERE reason IN ('minor', 'license', 'unlisted') "
        "OR (reason = 'opted_out' AND reservation IS NOT NULL)"
    )


def _update_stages() -> None:
    db = op.get_bind()
    stages = {name: json.loads(text) for name, text in db.exec_driver_sql("SELECT name, inputs FROM stages")}
    if {"seed", "assign"} <= stages.keys():
        seed, assign = stages["seed"], stages["assign"]
        assign["keeps_labels"] = seed.get("method") == "consensus" and not assign.get("labels")
        assign["false_match_rate"] = seed.get("false_match_rate")
        db.exec_driver_sql("UPDATE stages SET inputs = ? WHERE name = 'assign'", (json.dumps(assign),))
    op.execute("DELETE FROM stages WHERE name = 'export'")


def _reassign(photos: str) -> None:
    op.execute(
        f"DELETE FROM assignments WHERE face_id IN (SELECT id FROM faces WHERE photo_id IN ({photos}))"
    )


def _create_tables() -> None:
    op.create_table(
        "listings",
        sa.Column("id", sa.Integer(), primary_key=True),
        _key("source_id", "sources"),
        *_person_columns(),
        *(sa.Column(name, sa.Text()) for name in ("born", "died", "aliases", "reservation")),
        sa.Column("subject_id", sa.Integer(), sa.ForeignKey("subjects.id", ondelete="SET NULL")),
    )
    op.create_table(
        "tags",
        _key("link_id", "links", primary_key=True),
        _key("listing_id", "listings", primary_key=True),
        _key("subject_id", "subjects"),
        sa.Column("main", sa.Boolean(), nullable=False),
        sa.Column("region", sa.Text()),
    )
    op.create_table(
        "withdrawn",
        sa.Column("id", sa.Integer(), primary_key=True),
        _key("photo_id", "photos"),
        *map(_text, ("source", "location", "image")),
        *(sa.Column(name, sa.Text()) for name in ("url", "checksum", "collected")),
        *_person_columns(),
        _flag("has_namesake"),
    )
    op.create_table(
        "minor_matches", *(sa.Column(name, sa.Text(), primary_key=True) for name in ("subject", "minor"))
    )
    op.create_table("sightings", _key("face_id", "faces", primary_key=True), _key("subject_id", "subjects"))
    op.create_table(
        "copies",
        _key("face_id", "faces", primary_key=True),
        _key("original_id", "faces", primary_key=True),
        _key("subject_id", "subjects", primary_key=True),
    )
    for table, columns in _INDEXES.items():
        for column in columns:
            op.create_index(op.f(f"ix_{table}_{column}"), table, [column])


def _person_columns() -> list[sa.Column[Any]]:
    texts = ("own_id", "name", "id_hash", "name_hash", "pair_hash", "global_hashes")
    return [*map(_text, texts), _flag("name_is_id")]


def _text(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text(), nullable=False, server_default="")


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default="0")


def _key(name: str, table: str, primary_key: bool = False) -> sa.Column[int]:
    parent = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, sa.Integer(), parent, nullable=False, primary_key=primary_key)
