"""Format 5: releases, class numbers, datasets rebuilt from links, and erasure."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("photos", sa.Column("pruned", sa.Boolean(), nullable=False, server_default="0"))
    op.add_column("photos", sa.Column("picture_hash", sa.Text()))
    op.create_table(
        "given_faces",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column(
            "subject_id",
            sa.Integer(),
            sa.ForeignKey("subjects.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("sha256", sa.Text(), nullable=False, index=True),
        sa.Column("location", sa.Text()),
        sa.Column("face", sa.Text(), nullable=False),
    )
    op.create_table("forgotten", *(sa.Column(name, sa.Text(), primary_key=True) for name in ("kind", "hash")))
    op.create_table("exports", sa.Column("folder", sa.Text(), primary_key=True))
    op.create_table(
        "enrolments",
        sa.Column("key_hash", sa.Text(), primary_key=True),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer()),
        sa.Column("released", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "releases",
        sa.Column("id", sa.Integer(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("name", "folder", "version")),
        *(sa.Column(name, sa.LargeBinary(), nullable=False) for name in ("subjects", "faces")),
        sa.Column("is_written", sa.Boolean(), nullable=False),
    )
    op.execute("DELETE FROM stages WHERE name = 'export'")  # which now has papers
