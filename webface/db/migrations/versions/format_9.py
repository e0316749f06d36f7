"""Format 9: seeds and thresholds are in the whitened space, and a label has a probability of its own.

The labels stay as they are until the next build, which calibrates and labels again. Until then, the converted
calibration lets `forget` search by face.
"""

import io

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "9"
down_revision = "8"

_NEW_TABLES = """
CREATE TABLE reference_centroids (
    subject_id INTEGER NOT NULL,
    centroid BLOB NOT NULL,
    PRIMARY KEY (subject_id),
    FOREIGN KEY(subject_id) REFERENCES subjects (id) ON DELETE CASCADE
);
CREATE TABLE reference_faces (
    subject_id INTEGER NOT NULL,
    face_id INTEGER NOT NULL,
    PRIMARY KEY (subject_id, face_id),
    FOREIGN KEY(subject_id) REFERENCES subjects (id) ON DELETE CASCADE,
    FOREIGN KEY(face_id) REFERENCES faces (id) ON DELETE CASCADE
);
CREATE INDEX ix_reference_faces_face_id ON reference_faces (face_id);
CREATE TABLE source_noise (
    source_id INTEGER NOT NULL,
    sample JSON NOT NULL,
    wrong_tags FLOAT NOT NULL,
    min_confidence FLOAT NOT NULL,
    PRIMARY KEY (source_id),
    FOREIGN KEY(source_id) REFERENCES sources (id) ON DELETE CASCADE
)
"""
_UPDATES = """
ALTER TABLE calibration ADD COLUMN label_model BLOB;
ALTER TABLE seed_faces ADD COLUMN is_copy BOOLEAN DEFAULT '0' NOT NULL;
ALTER TABLE seeds RENAME COLUMN sums TO total;
UPDATE seeds SET total = coalesce(whitened, total);
ALTER TABLE assignments RENAME COLUMN p_value TO confidence;
UPDATE assignments
SET confidence = (SELECT confidence FROM curated_faces WHERE face_id = assignments.face_id);
DELETE FROM curated_faces WHERE reason IS NULL;
DELETE FROM draft_seeds;
UPDATE stages SET inputs = json_set(inputs, '$.outdated', 1)
WHERE name = 'seed' AND EXISTS (SELECT 1 FROM calibration);
UPDATE photos SET searched = 0, reason = NULL, detail = NULL
WHERE reason IN ('no_face', 'broken_image') AND NOT pruned
"""
_DROPPED_COLUMNS = {
    "seeds": ("clusters", "whitened"),
    "seed_faces": ("cluster", "weight"),
    "curated_faces": ("confidence",),
}


def upgrade() -> None:
    op.execute("DROP VIEW face_outcomes")
    for statement in f"{_NEW_TABLES};{_UPDATES}".split(";"):
        op.execute(statement)
    for table, columns in _DROPPED_COLUMNS.items():
        with op.batch_alter_table(table, recreate="always") as batch:
            for column in columns:
                batch.drop_column(column)
    op.execute("CREATE VIEW face_outcomes AS SELECT NULL")  # `open_catalog` defines it
    _convert_calibration()


def _convert_calibration() -> None:
    db = op.get_bind()
    if not (stored := db.exec_driver_sql("SELECT cohort FROM calibration").scalar()):
        return
    if not (old := dict(np.load(io.BytesIO(stored)))):
        return
    impostors = old["tails"][1]  # the whitened scores of frontal faces, at fixed false match rates
    cohort = {"means": old["means"], "whitening": old["whitening"], "genuine": old["usual"]}
    np.savez(file := io.BytesIO(), impostors=impostors, raw_impostors=old["tails"][0], **cohort)
    median, one_in_100, one_in_1000 = impostors[[2, 7, 10]].tolist()
    db.execute(
        sa.text(
            "UPDATE calibration "
            "SET cohort = :cohort, link = :link, cluster = :link, accept = :accept, margin = :margin"
        ),
        {
            "cohort": file.getvalue(),
            "link": one_in_100,
            "accept": one_in_1000,
            "margin": (one_in_100 - median) / 10,
        },
    )
