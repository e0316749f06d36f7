"""`SHA256SUMS`, as `sha256sum` writes it, and what it tells of an export without reading its crops."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from webface.files import entries_below

CHECKSUMS = "SHA256SUMS"
_PAPERS = (".csv", ".json", ".jsonl", ".md", ".txt", "property")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum_line(root: Path, name: str) -> str:
    return f"{sha256_of(root / name)}  {name}\n"


def name_in(line: str) -> str:
    return line[66:].rstrip()


def has_its_papers(root: Path) -> bool:
    """Whether the tables and papers that it lists are all there, and unchanged."""
    papers = ((line, name) for line in _lines(root) if (name := name_in(line)).endswith(_PAPERS))
    return all((root / name).is_file() and checksum_line(root, name) == line for line, name in papers)


def incomplete_parts(root: Path) -> set[str]:
    """The names, at the top of the export, under which there are other files than it lists."""
    balance = Counter({CHECKSUMS: hash(CHECKSUMS)})
    for name in map(name_in, _lines(root)):
        balance[name.partition("/")[0]] += hash(name)
    for name, entry in entries_below(root):
        if entry.is_file():
            balance[name.partition("/")[0]] -= hash(name)
    return {top for top, rest in balance.items() if rest}


def _lines(root: Path) -> Iterator[str]:
    with (root / CHECKSUMS).open(encoding="ascii", errors="replace") as lines:
        yield from lines
