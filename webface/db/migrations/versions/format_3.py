"""Format 3: poses, aligned crops, looks, merges, duplicates and confidences."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

_NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "photos": {"aligned": sa.Text},
    "faces": {"turn": sa.Float},
    "templates": {"patch": sa.LargeBinary},
    "calibration": {"kin": sa.Float, "cohort": sa.LargeBinary},
    "seeds": {"looks": sa.Integer, "wide": sa.LargeBinary},
    "seed_faces": {"look": sa.Integer, "weight": sa.Float},
    "assignments": {"chance": sa.Float},
}

_FACE_OUTCOMES = """
CREATE VIEW face_outcomes AS
SELECT faces.id AS face_id, photos.sha256, x1, y1, x2, y2,
       subjects.id AS subject_id, subjects.key, subjects.name, score, verdicts.confidence,
       coalesce(assignments.reason, holds.reason, verdicts.reason, exclusions.reason) AS reason,
       coalesce(holds.detail, verdicts.detail, exclusions.detail) AS detail
FROM assignments
JOIN faces ON faces.id = assignments.face_id
JOIN photos ON photos.id = faces.photo_id
LEFT JOIN holds ON holds.photo_id = photos.id
LEFT JOIN verdicts ON verdicts.face_id = faces.id
LEFT JOIN subjects ON subjects.id = assignments.subject_id AND assignments.reason IS NULL
LEFT JOIN exclusions ON exclusions.subject_id = subjects.id
"""


def upgrade() -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind()))
    _create_tables()
    for source_id, location in (
        op.get_bind().exec_driver_sql("SELECT id, location FROM sources WHERE kind = 'list'").all()
    ):
        if Path(location).is_dir():
            op.execute(f"UPDATE sources SET kind = 'folders' WHERE id = {source_id}")
    # Poses and patches come from the photos, so the next build looks at them again.
    op.execute("DELETE FROM stages")


def _create_tables() -> None:
    op.create_table(
        "merges",
        _refers("subject_id", "subjects", primary_key=True),
        _refers("into_id", "subjects"),
        sa.Column("likeness", sa.Float(), nullable=False),
    )
    op.create_index(op.f("ix_merges_into_id"), "merges", ["into_id"])
    op.create_table(
        "lookalikes",
        _refers("subject_id", "subjects", primary_key=True),
        _refers("other_id", "subjects", primary_key=True),
        sa.Column("likeness", sa.Float(), nullable=False),
        sa.Column("doubtful", sa.Boolean(), nullable=False),
        sa.Column("detail", sa.Text()),
    )
    op.create_table(
        "verdicts",
        _refers("face_id", "faces", primary_key=True),
        sa.Column("confidence", sa.Float()),
        sa.Column("reason", sa.Text()),
        sa.Column("detail", sa.Text()),
    )
    op.create_table(
        "comparisons",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("copies", sa.JSON(), nullable=False),
    )
    op.execute("DROP VIEW face_outcomes")
    op.execute(_FACE_OUTCOMES)


def _refers(name: str, table: str, primary_key: bool = False) -> sa.Column[int]:
    parent = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, sa.Integer(), parent, nullable=False, primary_key=primary_key)
