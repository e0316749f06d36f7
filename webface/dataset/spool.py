"""An export's faces in a temporary database, so that they can be sorted or shuffled without using memory."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator

from webface.dataset.incremental import SubjectDigest
from webface.dataset.manifest import ManifestRow
from webface.dataset.manifest_columns import SPLITS


class Spool:
    """Stores the faces that it is made with, and counts them. It can be iterated many times."""

    def __init__(self, faces: Iterable[ManifestRow]) -> None:
        # By the subject's id: their name, and their number of faces in the manifest or held out.
        self.names: dict[str, str] = {}
        self.training: Counter[str] = Counter()
        self.held_out: Counter[str] = Counter()

        self.split_of: dict[str, str] = {}  # of those in val and test

        self.licenses: Counter[str | None] = Counter()  # the number of faces under each
        self.aligned = 0  # the number of faces whose photo is an aligned crop already
        self.untouched = 0  # and of the others whose photo is copied
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE faces (held_out, sort_key, shuffle_key, face)")
        self._db.executemany("INSERT INTO faces VALUES (?, ?, ?, ?)", map(self._count_and_encode, faces))
        for key in ("sort_key", "shuffle_key"):
            self._db.execute(f"CREATE INDEX by_{key} ON faces (held_out, {key})")

    @property
    def size(self) -> int:
        """The number of faces, held out or not."""
        return self.licenses.total()

    def faces(self, held_out: bool = False, shuffled: bool = False) -> Iterator[ManifestRow]:
        """Yield the faces split by split: sorted by folder and photo, or shuffled the same on every run."""
        key = "shuffle_key" if shuffled else "sort_key"
        rows = self._db.execute(f"SELECT face FROM faces WHERE held_out = ? ORDER BY {key}", [held_out])
        return (ManifestRow.model_validate_json(face) for (face,) in rows)

    def __iter__(self) -> Iterator[ManifestRow]:
        yield from self.faces()
        yield from self.faces(held_out=True)

    def count_reused(self, subject: SubjectDigest) -> None:
        """Count a training subject whose rows come from the previous export, without storing their faces."""
        self.names[subject.id] = subject.name
        self.training[subject.id] = subject.licenses.total()
        self.licenses.update(subject.licenses)
        self.aligned += subject.aligned
        self.untouched += subject.untouched

    def close(self) -> None:
        self._db.close()

    def _count_and_encode(self, face: ManifestRow) -> tuple[bool, str, bytes, str]:
        self.names[face.id] = face.name
        (self.held_out if face.held_out else self.training)[face.id] += 1
        self.licenses[face.license] += 1
        self.aligned += bool(face.aligned)
        self.untouched += bool(face.untouched)
        rank = 0 if face.held_out else SPLITS.index(face.split)
        if rank:
            self.split_of[face.id] = face.split
        path = f"{face.folder}/{face.sha256}"
        shuffle_key = bytes([rank]) + hashlib.sha256(path.encode()).digest()[:12]
        return face.held_out, f"{rank}{path}", shuffle_key, face.model_dump_json()
