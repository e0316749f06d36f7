"""Format 10: the sources' own columns, and the measures behind each face's quality.

The next build reads the local sources again, and measures the faces whose photos are still stored.
"""

from alembic import op

revision = "10"
down_revision = "9"

_STATEMENTS = """
ALTER TABLE listings ADD COLUMN own_columns JSON;
ALTER TABLE tags ADD COLUMN own_columns JSON;
ALTER TABLE sources ADD COLUMN own_headings JSON;
UPDATE sources SET stamp = 'outdated' WHERE stamp IS NOT NULL AND kind = 'list';
UPDATE given_faces SET face = json_set(face, '$.split', 'held_out') WHERE json_extract(face, '$.held_out');
CREATE TABLE face_measures (
    face_id INTEGER NOT NULL,
    sharpness FLOAT,
    norm FLOAT,
    quality FLOAT,
    PRIMARY KEY (face_id),
    FOREIGN KEY(face_id) REFERENCES faces (id) ON DELETE CASCADE
);
CREATE TABLE originals (
    face_id INTEGER NOT NULL,
    suffix TEXT NOT NULL,
    is_tight BOOLEAN NOT NULL,
    PRIMARY KEY (face_id),
    FOREIGN KEY(face_id) REFERENCES faces (id) ON DELETE CASCADE
)
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.execute(statement)
