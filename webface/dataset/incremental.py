"""Incremental export: reuse the previous export's crops and rows for every subject who has not changed.

Each subject has two hashes of their rows in the catalog: one of all that decides their crops, and one of the
rest of their manifest rows. Comparing those finds every change, so no stage has to report one.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from webface.dataset.checksums import CHECKSUMS, damaged_entries, listed_path, metadata_is_intact, top_level
from webface.dataset.file_names import folder_name
from webface.util.files import sha256_of

_DIGEST_SIZE = 12  # bytes


@dataclass
class SubjectDigest:
    """A subject's counts of faces, and the two hashes of their rows."""

    id: str
    name: str
    licenses: Counter[str | None] = field(default_factory=Counter)
    aligned: int = 0  # faces whose photo is an aligned crop already
    untouched: int = 0  # and the others whose photo is copied
    crop_hash: hashlib.blake2b = field(default_factory=hashlib.blake2b)
    row_hash: hashlib.blake2b = field(default_factory=hashlib.blake2b)

    @property
    def folder(self) -> str:
        return folder_name(self.id, self.name)


@dataclass(frozen=True)
class PreviousExport:
    """An export whose tables and documents are unchanged since they were written."""

    root: Path
    digests: set[bytes]
    damaged: set[str]  # the top-level entries in which a file is missing, unlisted or edited

    @classmethod
    def verify(cls, root: Path, checksums_sha256: str | None, digests: bytes) -> "PreviousExport | None":
        """Return the export in `root`, or None unless its checksums, tables and datasheet are as recorded."""
        checksums = root / CHECKSUMS
        if not (
            checksums.is_file() and sha256_of(checksums) == checksums_sha256 and metadata_is_intact(root)
        ):
            return None
        recorded = {digests[start : start + _DIGEST_SIZE] for start in range(0, len(digests), _DIGEST_SIZE)}
        return cls(root, recorded, damaged_entries(root))


@dataclass(frozen=True)
class ReusePlan:
    """The subjects' folders whose crops, and whose rows, can be taken from the export in `root`."""

    root: Path = Path()
    crops: frozenset[str] = frozenset()
    rows: frozenset[str] = frozenset()  # a subset of `crops`
    digests: bytes = b""  # of the new export, to be recorded for the next one

    @classmethod
    def of(
        cls, subjects: list[SubjectDigest], crop_settings: str, previous: PreviousExport | None
    ) -> "ReusePlan":
        """Compare the subjects with the previous export. `crop_settings` is all else that decides a crop."""

        def digest(subject: SubjectDigest, *hashes: hashlib.blake2b) -> bytes:
            inputs = crop_settings, subject.id, subject.name, [hash_.digest() for hash_ in hashes]
            return hashlib.sha256(repr(inputs).encode()).digest()[:_DIGEST_SIZE]

        digests: list[bytes] = []
        crops: set[str] = set()
        rows: set[str] = set()
        for subject in subjects:
            crop_digest = digest(subject, subject.crop_hash)
            row_digest = digest(subject, subject.crop_hash, subject.row_hash)
            digests += crop_digest, row_digest
            if previous and crop_digest in previous.digests and subject.folder not in previous.damaged:
                crops.add(subject.folder)
                if row_digest in previous.digests:
                    rows.add(subject.folder)
        root = previous.root if previous else Path()
        return cls(root, frozenset(crops), frozenset(rows), b"".join(sorted(digests)))

    def rows_of(self, table: str) -> Iterator[str]:
        """Yield the reused rows, as text, of a CSV file whose rows start with a crop's path."""
        record = ""
        for line in self._read(table) if self.rows else ():
            record += line
            if '"' not in record or not record.count('"') % 2:  # or else a quoted cell continues
                if top_level(record) in self.rows:
                    yield record
                record = ""

    def checksum_lines(self) -> Iterator[str]:
        """Yield the reused crops' lines of `SHA256SUMS`."""
        lines = self._read(CHECKSUMS) if self.crops else ()
        return (line for line in lines if top_level(listed_path(line)) in self.crops)

    def _read(self, name: str) -> Iterator[str]:
        with (self.root / name).open(encoding="utf-8", newline="\n") as text:
            yield from text
