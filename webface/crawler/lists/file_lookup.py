"""Find the file that a path in a list refers to, even if the list was written on Windows or a Mac."""

import os
import re
import unicodedata
from functools import lru_cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from webface.errors import WebfaceError
from webface.util.labels import mostly
from webface.util.urls import is_url

_PROBES = 5  # paths that are tried in each subfolder


class PathResolver:
    """Resolves the paths of one list, relative to the folder that holds it.

    If none of the `sample` of paths is found there, they may start from a folder below, as in CelebA.
    """

    def __init__(self, folder: Path, sample: list[str]) -> None:
        self._folder = folder
        self._is_from_elsewhere = False  # so that an absolute path is not to be taken as it stands
        self._foreign_root: tuple[str, ...] | None = None  # that folder's path where the list was written
        self._folder_index = lru_cache(maxsize=64)(_index_folder)
        paths = list(dict.fromkeys(path for path in sample if path and not is_url(path) and len(path) < 256))
        if paths and not any(os.path.exists(self.locate(path)) for path in paths):  # noqa: PTH110
            self._is_from_elsewhere = True
            self._folder = _folder_holding(folder, paths[:_PROBES]) or folder

    def locate(self, written: str) -> str:
        """Return the path on this machine for a path or file:// URL as written. The file need not exist."""
        if written.lower().startswith("file://"):
            written = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(written[len("file://") :]))
        written = written.replace("\\", "/")
        is_windows_path = os.name != "nt" and re.match(r"[A-Za-z]:/|//", written)
        is_foreign = is_windows_path or (self._is_from_elsewhere and written.startswith("/"))
        if is_foreign and not os.path.exists(written):  # noqa: PTH110
            written = self._strip_foreign_root(PurePosixPath(written).parts) or written
        return str(self._spelling_on_disk(Path(os.path.normpath(self._folder / written))))

    def _strip_foreign_root(self, parts: tuple[str, ...]) -> str | None:
        """Turn another machine's absolute path into one relative to the list, or return None.

        The first path whose file is found fixes the root for all. Otherwise a missing file could be
        mistaken for another of the same name.
        """
        if self._foreign_root is None:
            for depth in range(1, len(parts)):
                candidate = self._spelling_on_disk(self._folder.joinpath(*parts[depth:]))
                if os.path.exists(candidate):  # noqa: PTH110
                    self._foreign_root = tuple(map(_fold, parts[:depth]))
                    break
        root = self._foreign_root
        if root is None or tuple(map(_fold, parts[: len(root)])) != root:
            return None
        return "/".join(parts[len(root) :])

    def _spelling_on_disk(self, path: Path) -> Path:
        """Match a path regardless of letter case and Unicode normalisation, as Windows and macOS do."""
        if os.path.lexists(path) or path.parent == path:
            return path
        folder = self._spelling_on_disk(path.parent)
        matches = self._folder_index(folder).get(_fold(path.name), [])
        return folder / (matches[0] if len(matches) == 1 else path.name)


def _folder_holding(folder: Path, paths: list[str]) -> Path | None:
    """Return the folder, one or two levels down, from which most of the relative paths lead to a file."""
    relative = [path.replace("\\", "/") for path in paths if not re.match(r"[/\\]|\w+:|\.\.", path)]

    def holds_them(root: Path) -> bool:
        return mostly(lambda path: os.path.isfile(root / path), relative)  # noqa: PTH113

    for pattern in ("[!.]*/", "[!.]*/[!.]*/") if relative else ():
        roots = sorted(filter(holds_them, folder.glob(pattern)))
        if len(roots) > 1:
            raise WebfaceError(
                f"The list's photos, such as {relative[0]}, are in both {roots[0]} and {roots[1]}. Put the "
                "list in the folder that you mean."
            )
        if roots:
            return roots[0]
    return None


def _index_folder(folder: Path) -> dict[str, list[str]]:
    """Return the names of the folder's entries, by their folded form."""
    names: dict[str, list[str]] = {}
    for path in folder.glob("*") if os.path.isdir(folder) else ():  # noqa: PTH112
        names.setdefault(_fold(path.name), []).append(path.name)
    return names


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
