"""The catalog's side of an incremental export: what the last export had, and what each subject has now."""

import marshal
from pathlib import Path

from sqlalchemy import Connection, select, update

from webface.curate.export.manifest_rows import LabelledFaces
from webface.dataset.checksums import CHECKSUMS
from webface.dataset.incremental import PreviousExport, ReusePlan, SubjectDigest
from webface.db import schema as s
from webface.db.sql import raw_rows
from webface.util.files import sha256_of

_MARSHAL_VERSION = 2  # later versions' output depends on which objects are shared
_CROP_INPUTS = (
    "aligned",
    "untouched",
    "sha256",
    "x1",
    "y1",
    "x2",
    "y2",
    "landmarks",
)  # the columns that decide a crop


def previous_export(db: Connection, folder: str, root: Path) -> PreviousExport | None:
    """Return the export in `root`, if it is as it was last written. `folder` is the catalog's name for it."""
    record = db.execute(select(s.exports).where(s.exports.c.folder == folder)).first()
    return PreviousExport.verify(root, record.checksums_sha256, record.digests) if record else None


def subject_digests(db: Connection, labelled: LabelledFaces) -> list[SubjectDigest]:
    """Return a digest of each subject who has a face in the dataset."""
    columns = labelled.query.selected_columns
    leading = ("subject_id", *_CROP_INPUTS, "license")
    remaining = [name for name in columns.keys() if name not in (*leading, "source_id")]  # noqa: SIM118
    faces = labelled.query.with_only_columns(*columns[*leading, *remaining, "source_id"])
    subjects = db.execute(select(*s.subjects.c["id", "key", "name"]))
    digests = {subject_id: SubjectDigest(key, name) for subject_id, key, name in subjects}
    aligned_column, untouched_column, license_column = map(leading.index, ("aligned", "untouched", "license"))
    for subject_id, digest in digests.items():
        digest.row_hash.update(
            repr((labelled.own_columns.names, labelled.own_columns.cells(subject_id))).encode()
        )
    for row in raw_rows(db, faces):
        digest = digests[row[0]]
        digest.aligned += bool(row[aligned_column])
        digest.untouched += bool(row[untouched_column])
        digest.licenses[row[license_column]] += 1
        digest.crop_hash.update(marshal.dumps(row[1:license_column], _MARSHAL_VERSION))
        digest.row_hash.update(
            marshal.dumps((*row[license_column:-1], labelled.source_names[row[-1]]), _MARSHAL_VERSION)
        )
    return [digest for digest in digests.values() if digest.licenses]


def record_export(db: Connection, folder: str, root: Path, reuse: ReusePlan) -> None:
    """Record what the export in `root` holds, so that the next one can reuse it."""
    values = {"checksums_sha256": sha256_of(root / CHECKSUMS), "digests": reuse.digests}
    db.execute(update(s.exports).where(s.exports.c.folder == folder), values)
