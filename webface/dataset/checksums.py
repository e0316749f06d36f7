"""`SHA256SUMS`, in the format of `sha256sum`, and quick checks of an export against it."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from webface.util.files import entries_below, sha256_of

CHECKSUMS = "SHA256SUMS"
_METADATA_ENDINGS = (".csv", ".json", ".jsonl", ".md", ".txt", "property")


def checksum_line(root: Path, name: str) -> str:
    return f"{sha256_of(root / name)}  {name}\n"


def listed_path(line: str) -> str:
    """Return the file's path from a line of `SHA256SUMS`."""
    return line[66:].rstrip()


def top_level(path: str) -> str:
    """Return the first part of a path in an export, such as a subject's folder."""
    return path.partition("/")[0]


def metadata_is_intact(root: Path) -> bool:
    """Return whether every listed table and document is present and unchanged."""
    metadata = (
        (line, name) for line in _lines(root) if (name := listed_path(line)).endswith(_METADATA_ENDINGS)
    )
    return all((root / name).is_file() and checksum_line(root, name) == line for line, name in metadata)


def is_unedited(root: Path, name: str) -> bool:
    """Return whether a file has the hash that is listed for it."""
    return (root / CHECKSUMS).exists() and checksum_line(root, name) in _lines(root)


def damaged_entries(root: Path) -> set[str]:
    """Return the top-level files and folders in which a file is missing, unlisted or edited.

    Only the files that are newer than the checksums are read.
    """
    checksums_status = (root / CHECKSUMS).stat()
    written = _last_change(checksums_status)
    # Listed paths add their hashes, and present ones subtract them, so that no set of all paths is needed.
    balance = Counter({CHECKSUMS: hash(CHECKSUMS)})
    for name in map(listed_path, _lines(root)):
        balance[top_level(name)] += hash(name)
    newer = set()
    for name, entry in entries_below(root):
        if entry.is_file():
            balance[top_level(name)] -= hash(name)
            if _last_change(entry.stat()) >= written and name != CHECKSUMS:
                newer.add(name)
    unbalanced = {name for name, remainder in balance.items() if remainder}
    return unbalanced | _edited_entries(root, newer, checksums_status)


def _edited_entries(root: Path, newer: set[str], checksums_status: os.stat_result) -> set[str]:
    """Return the top-level entries in which one of the `newer` files has another hash than is listed."""
    lines = (line for line in _lines(root) if listed_path(line) in newer) if newer else ()
    edited = {listed_path(line) for line in lines if checksum_line(root, listed_path(line)) != line}
    if newer and not edited:
        # Copying an export makes its files newer. Renew the checksums' ctime, so they are hashed only once.
        with suppress(OSError):
            os.utime(root / CHECKSUMS, ns=(checksums_status.st_atime_ns, checksums_status.st_mtime_ns))
    return set(map(top_level, edited))


def _last_change(status: os.stat_result) -> int:
    return max(status.st_mtime_ns, status.st_ctime_ns)


def _lines(root: Path) -> Iterator[str]:
    with (root / CHECKSUMS).open(encoding="ascii", errors="replace") as lines:
        yield from lines
