"""Format 2: rosters, checksums and boxes, opt-outs, and photos held back for their age or licence."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

_NEW_COLUMNS = {
    "subjects": ("died", "aliases", "reservation"),
    "photos": ("taken",),
    "links": ("url", "checksum", "reservation"),
    "tags": ("region",),
}

_FACE_OUTCOMES = """
CREATE VIEW face_outcomes AS
SELECT faces.id AS face_id, photos.sha256, x1, y1, x2, y2,
       subjects.id AS subject_id, subjects.key, subjects.name, score,
       coalesce(assignments.reason, holds.reason, exclusions.reason) AS reason
FROM assignments
JOIN faces ON faces.id = assignments.face_id
JOIN photos ON photos.id = faces.photo_id
LEFT JOIN holds ON holds.photo_id = photos.id
LEFT JOIN subjects ON subjects.id = assignments.subject_id AND assignments.reason IS NULL
LEFT JOIN exclusions ON exclusions.subject_id = subjects.id
"""


def upgrade() -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name in columns:
            op.add_column(table, sa.Column(name, sa.Text()))
    op.add_column("sources", sa.Column("kind", sa.Text(), nullable=False, server_default="list"))
    op.create_index(op.f("ix_pages_owner"), "pages", ["owner"])
    op.create_table(
        "lookups",
        sa.Column("question", sa.Text(), primary_key=True),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("asked", sa.Float(), nullable=False),
    )
    op.create_table(
        "holds",
        sa.Column("photo_id", sa.Integer(), sa.ForeignKey("photos.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("reason", sa.Text()),
        sa.Column("detail", sa.Text()),
    )
    op.execute("DROP VIEW face_outcomes")
    op.execute(_FACE_OUTCOMES)

    op.execute("UPDATE sources SET kind = 'site' WHERE location LIKE 'http%'")
    op.execute("UPDATE links SET url = location WHERE location LIKE 'http%'")
    # A crawl under way reads its pages again, now with their opt-outs.
    op.execute("DELETE FROM pages WHERE role != 'start' AND reason IS NULL")
    op.execute("UPDATE pages SET content = NULL")
    # Format 1 could not read HEIC.
    op.execute("UPDATE photos SET searched = 0, reason = NULL, detail = NULL WHERE reason = 'broken_image'")
