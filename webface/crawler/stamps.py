"""Tell whether a local source has changed since it was read."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from webface.crawler.intake import file_stamp
from webface.crawler.wikimedia.choices import choices_file
from webface.db.schema import Kind
from webface.db.workspace import Workspace, from_setting
from webface.files import entries_below, visible
from webface.forgotten import LIST_FILE


def is_in_reach(path: Path) -> bool:
    """An empty folder is what an unplugged disk leaves behind."""
    try:
        return bool(visible(path)) if path.is_dir() else path.is_file()
    except OSError:
        return False


def source_stamp(workspace: Workspace, path: Path, kind: str, names: str | None) -> str:
    """A digest of all that decides what the source lists. Its photos' contents are checked apart."""
    digest = hashlib.sha256()
    for part in _parts(workspace, path, kind, names):
        digest.update(repr(part).encode())
    return digest.hexdigest()


def _parts(workspace: Workspace, path: Path, kind: str, names: str | None) -> Iterator[object]:
    root, settings = workspace.root, workspace.settings
    if kind == Kind.ROSTER:
        yield (
            _contents(path),
            _contents(choices_file(root, path)),
            settings.category_depth,
            settings.gallery_limit,
        )
        return
    yield _contents(root / LIST_FILE), names and _contents(from_setting(root, names))
    if kind == Kind.LIST:
        yield _contents(path)
    elif not path.is_dir():
        yield file_stamp(str(path)), _contents(path.with_suffix(".idx"))
    elif kind == Kind.SAVED_PAGES:
        yield sorted((name, file_stamp(entry.path)) for name, entry in entries_below(path))
    else:
        for folder in filter(Path.is_dir, visible(path)):
            yield folder.name, sorted(name for name, _ in entries_below(folder))


def _contents(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
