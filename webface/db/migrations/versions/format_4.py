"""Format 4: reviewers' decisions, and the questions to put to them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

_INDEXES = {
    "decisions": ["step", "subject", "sha256"],
    "copies": ["original_id"],
    "questions": ["kind", "subject_id", "other_id", "face_id", "photo_id"],
}


def upgrade() -> None:
    op.add_column("seeds", sa.Column("rivalry", sa.Float()))
    op.add_column("assignments", sa.Column("reviewed", sa.Text()))
    op.drop_index("ix_assignments_subject_id")
    op.create_index("ix_assignments_by_score", "assignments", ["subject_id", "score"])
    with op.batch_alter_table("merges") as merges:
        merges.alter_column("likeness", nullable=True)
    op.create_table(
        "decisions",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("step", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("who", "at", "kind")),
        *(sa.Column(name, sa.Text()) for name in ("subject", "other", "sha256")),
        *(sa.Column(name, sa.Float()) for name in ("x1", "y1", "x2", "y2")),
        sa.Column("draw_id", sa.Integer()),
    )
    op.create_table(
        "copies",
        _key("face_id", "faces", primary_key=True),
        _key("original_id", "faces", primary_key=True),
    )
    op.create_table(
        "overlaps",
        _key("subject_id", "subjects", primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("benchmark", "evidence")),
        sa.Column("removes", sa.Boolean(), nullable=False),
        sa.Column("picture", sa.LargeBinary()),
    )
    op.create_table(
        "questions",
        sa.Column("place", sa.Integer(), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        _key("subject_id", "subjects", nullable=False),
        _key("other_id", "subjects"),
        _key("face_id", "faces"),
        _key("photo_id", "photos"),
        sa.Column("name", sa.Text()),
    )
    op.create_table(
        "census",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("last_step", sa.Integer(), nullable=False),
        sa.Column("sketch", sa.LargeBinary(), nullable=False),
    )
    for table, columns in _INDEXES.items():
        for column in columns:
            op.create_index(op.f(f"ix_{table}_{column}"), table, [column])
    op.execute("DELETE FROM stages WHERE name = 'curate'")  # which now asks the questions


def _key(name: str, table: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)
