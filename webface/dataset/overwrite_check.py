"""Check that a folder holds nothing but an export, before an export replaces it."""

import re
from collections.abc import Container
from pathlib import Path

from webface.dataset import verification_set
from webface.dataset.checksums import CHECKSUMS
from webface.dataset.description import DESCRIPTION, read_description
from webface.dataset.file_names import (
    ATTRIBUTION,
    CLASSES,
    CROISSANT,
    DATASHEET_FILE,
    EMBEDDINGS,
    EXCLUDED,
    FINDINGS,
    KEEP_LIST,
    MANIFEST,
)
from webface.dataset.formats import FORMATS
from webface.errors import WebfaceError
from webface.util.files import entries_below

_COMMON_FILES = (
    MANIFEST,
    EXCLUDED,
    FINDINGS,
    KEEP_LIST,
    EMBEDDINGS,
    CLASSES,
    ATTRIBUTION,
    DESCRIPTION,
    CROISSANT,
    DATASHEET_FILE,
    CHECKSUMS,
)


def require_replaceable(out: Path, subfolders: Container[str] | None = None) -> None:
    """Raise an error unless an export may replace `out`. `subfolders` limits which subfolders are read."""
    if not out.exists():
        return
    if not out.is_dir():
        raise WebfaceError(f"Cannot export to {out}: it is a file.")
    if out.samefile(Path.cwd()) or out.is_mount():
        raise WebfaceError(f"Cannot export to {out}: an export replaces its folder. Name a folder inside it.")
    if name := foreign_file(out, subfolders):
        raise WebfaceError(
            f"Cannot export to {out}: it holds {name}, which is not part of a webface export and would "
            "be lost. Move that away, or choose another folder with --out."
        )
    if (read_description(out) or {}).get("release"):
        raise WebfaceError(f"Cannot export to {out}: it is a release, and those are never written over.")


def foreign_file(out: Path, subfolders: Container[str] | None = None) -> str | None:
    """Return the first file or folder in `out` that no export wrote, or None."""
    is_export = read_description(out) is not None
    format_paths = (export_format.paths for export_format in FORMATS.values())
    export_paths = re.compile(
        "|".join((*map(re.escape, _COMMON_FILES), *format_paths, verification_set.PATHS))
    )
    for name, entry in entries_below(out, subfolders):
        if not is_export or not export_paths.fullmatch(name) or entry.is_symlink():
            return name
    return None
