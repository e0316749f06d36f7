"""Format 6: what lets a large workspace answer at once, and export only what has changed."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    op.create_index("ix_templates_face_id", "templates", ["face_id"])
    for table in ("links", "photos"):
        op.create_index(f"ix_dropped_{table}", table, ["reason"], sqlite_where=sa.text("reason IS NOT NULL"))
    op.create_table(
        "tallies",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("counts", sa.JSON(), nullable=False),
    )
    op.add_column("seeds", sa.Column("nearest", sa.JSON(none_as_null=True)))
    op.add_column("exports", sa.Column("seal", sa.Text()))
    op.add_column("exports", sa.Column("prints", sa.LargeBinary()))
    op.execute("DELETE FROM comparisons")  # which now give faces by their ids
    op.execute("DELETE FROM stages WHERE name IN ('curate', 'export')")
    for table in ("exclusions", "holds", "verdicts"):
        op.execute(f"DELETE FROM {table}")
