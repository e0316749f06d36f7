"""Read an export back: its faces, their crops and its class ids."""

import struct
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from webface.dataset.description import read_description
from webface.dataset.file_names import CLASSES, MANIFEST
from webface.dataset.formats import FORMATS
from webface.dataset.manifest import ManifestRow, read_manifest
from webface.dataset.verification_set import ARCHIVE, HELD_OUT_MANIFEST, UNPACKED
from webface.errors import WebfaceError
from webface.util.tables import read_table, unescape_cell

# What `read_crops` raises for a missing file, a damaged archive, or a key that is not in it.
CROP_ERRORS = (OSError, KeyError, ValueError, struct.error, tarfile.TarError)


def manifests(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Yield the path of each of the export's manifests, and whether it is the held-out people's."""
    yield folder / MANIFEST, False
    held_out = (folder / HELD_OUT_MANIFEST, folder / UNPACKED / MANIFEST)
    yield from [(path, True) for path in held_out if path.exists()][:1]


def read_faces(folder: Path) -> Iterator[tuple[str, ManifestRow]]:
    """Yield each face of the export, with its `file` relative to the export."""
    own_columns = (read_description(folder) or {}).get("own_columns", [])
    for manifest, is_held_out in manifests(folder):
        prefix = "" if manifest.parent == folder else f"{UNPACKED}/"
        yield from ((prefix + file, face) for file, face in read_manifest(manifest, is_held_out, own_columns))


def read_crops(folder: Path, format_name: str, files: Iterable[str]) -> Iterator[bytes]:
    """Yield the encoded crops that these values of the manifest's `file` refer to."""
    export_format = FORMATS[format_name]()
    for path, references in groupby((file.partition("#") for file in files), key=lambda parts: parts[0]):
        keys = (key for _, _, key in references)
        if path == ARCHIVE:
            with zipfile.ZipFile(folder / path) as archive:
                yield from map(archive.read, keys)
        elif path.startswith(f"{UNPACKED}/"):
            yield (folder / path).read_bytes()
        else:
            yield from export_format.read(folder, path, keys)


def read_classes(folder: Path) -> dict[str, int] | None:
    """Return the class ids by subject id, or None if the export has none."""
    if not (folder / CLASSES).exists():
        return None
    rows = read_table(folder / CLASSES, required=["class", "id"])
    try:
        return {unescape_cell(row.cells["id"]): int(row.cells["class"]) for row in rows}
    except (KeyError, ValueError) as error:
        raise WebfaceError(
            f"{folder / CLASSES} is damaged: each row needs a class number and an id."
        ) from error
