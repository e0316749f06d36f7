"""Read text files, write files and folders atomically, and walk folders."""

import codecs
import glob
import hashlib
import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from w3lib.encoding import read_bom

from webface.errors import DamagedPhotoError, WebfaceError

_SYSTEM_FILES = {".ds_store", "thumbs.db", "desktop.ini", "__macosx"}
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".7z", ".rar")
_AS_NUL = "webface.nul"
codecs.register_error(_AS_NUL, lambda error: ("\0", getattr(error, "end", 0)))


def read_text(path: Path) -> str:
    """Read a text file that a user saved: as UTF-8, unless its byte-order mark says otherwise."""
    return "".join(read_lines(path))


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a file, decoded as by `read_text`. Raise `WebfaceError` at one that is not text."""
    if is_archive(path):
        raise WebfaceError(f"{path} is an archive. Unpack it, and give the folder or the list that it holds.")
    with path.open("rb") as file:
        encoding, bom = read_bom(file.read(4))
        file.seek(len(bom or b""))
        # Undecodable bytes become NUL, which no text holds, so that the error can name their line.
        for number, line in enumerate(io.TextIOWrapper(file, encoding or "utf-8", errors=_AS_NUL), 1):
            if "\0" in line:
                raise WebfaceError(
                    f"{path}, line {number}: this is not UTF-8 text. "
                    "Save it as UTF-8 (in Excel, 'CSV UTF-8')."
                )
            yield line


def is_archive(path: Path) -> bool:
    return path.suffix.lower() in _ARCHIVE_SUFFIXES


def read_verified(path: Path) -> bytes:
    """Read a file. If it is named after its SHA-256, as a stored photo is, check it against that."""
    if not re.fullmatch("[0-9a-f]{64}", path.name):
        return path.read_bytes()
    data = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(data).hexdigest() != path.name:
        raise DamagedPhotoError(
            f"The stored photo {path} is missing or damaged. Once it is deleted, `webface build` gets it "
            "again from its source."
        )
    return data


def make_private(folder: Path) -> None:
    """Make a folder that only its owner can open. One that is not empty keeps its permissions."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        with suppress(PermissionError):  # another user owns it, such as a container's volume
            folder.chmod(0o700)


def write_atomic(path: Path, data: bytes) -> None:
    """Write a file under another name and rename it, so that no reader sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path, keeping: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder, which replaces `path` if the block ends without an error.

    The entries of `path` that are named in `keeping` are moved into the new folder at the last moment.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=_scratch_prefix(path), dir=path.parent))
    try:
        (staging := scratch / "new").mkdir()
        yield staging
        (scratch / "keeping").write_text("\n".join(keeping), "utf-8")
        if path.exists():
            shutil.copymode(path, staging)
            path.rename(scratch / "old")
        else:
            staging.rename(path)
    finally:
        _finish_swap(scratch, path)


def remove_unfinished(path: Path) -> None:
    """Clean up after a killed `atomic_folder(path)`. If only its last renames were left, complete them."""
    for scratch in path.parent.glob(glob.escape(_scratch_prefix(path)) + "*"):
        _finish_swap(scratch, path)


def _finish_swap(scratch: Path, path: Path) -> None:
    """Move the new folder into place if the old one has been moved aside. Then delete `scratch`."""
    old, new = scratch / "old", scratch / "new"
    keeping = scratch / "keeping"
    if not path.exists() and old.exists() and new.exists():
        for name in keeping.read_text("utf-8").splitlines() if keeping.exists() else ():
            if (old / name).exists():
                (old / name).rename(new / name)
        new.rename(path)
    shutil.rmtree(scratch)


def target_of_scratch(scratch: Path) -> Path | None:
    """Return the folder that `atomic_folder` was making, if this is its scratch folder."""
    match = re.fullmatch(r"\.(.+)\.webface-\w+", scratch.name, re.DOTALL)
    return scratch.with_name(match[1]) if match else None


def _scratch_prefix(path: Path) -> str:
    return f".{path.name}.webface-"


def is_system_file(name: str) -> bool:
    """Return whether a file manager made this file, such as .DS_Store or Thumbs.db."""
    return name.lower() in _SYSTEM_FILES or name.startswith("._")


def entries_below(
    folder: Path | str, subfolders: Container[str] | None = None, prefix: str = ""
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield (relative path, entry) for every file and folder below, except system files, in any order.

    If `subfolders` is given, only those of the top level's folders are entered.
    """
    with os.scandir(folder) as entries:
        for entry in entries:
            if not is_system_file(entry.name):
                yield prefix + entry.name, entry
            if entry.is_dir(follow_symlinks=False) and (subfolders is None or entry.name in subfolders):
                yield from entries_below(entry.path, None, f"{prefix}{entry.name}/")


def visible_entries(folder: Path) -> list[Path]:
    """Return a folder's entries, sorted, without hidden files and system files."""
    return sorted(
        path for path in folder.iterdir() if not path.name.startswith(".") and not is_system_file(path.name)
    )


def files_below(folder: Path, skip: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """Yield the visible files below a folder, in order. Folders that `skip` accepts are not entered."""
    for path in visible_entries(folder):
        if not path.is_dir():
            yield path
        elif not path.is_symlink() and not skip(path):  # a link could loop, or lead to others' photos
            yield from files_below(path, skip)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
