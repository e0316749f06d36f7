"""Releases: exports for other people, each with a permanent name and the changes since the last one."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from pathlib import Path, PureWindowsPath

import numpy as np
from sqlalchemy import Connection, delete, func, insert, select, update

from webface.dataset.description import Description, read_description
from webface.dataset.manifest import ManifestRow
from webface.db import schema as s
from webface.db.workspace import from_setting
from webface.errors import WebfaceError
from webface.rules.licenses import is_redistributable
from webface.util.tables import csv_line
from webface.util.urls import is_url

RELEASES = "releases"
# A folder's name that is valid on every system. Windows reserves names such as CON.
_NAME = re.compile(r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$))[A-Za-z0-9]([A-Za-z0-9._-]{0,58}[A-Za-z0-9])?")


def require_new_name(db: Connection, root: Path, name: str) -> None:
    """Raise an error unless the name is valid, and no release of the workspace at `root` has it."""
    if not _NAME.fullmatch(name):
        raise WebfaceError(
            f"'{name}' cannot be a release's folder. Use letters, digits, dots and dashes, as in v1.0."
        )
    # A killed command leaves a release unfinished. That counts only if its folder was written.
    for unfinished in db.execute(select(s.releases).where(~s.releases.c.is_written)).all():
        if (read_description(from_setting(root, unfinished.folder)) or {}).get("release"):
            mark_written(db, unfinished.name)
    db.execute(delete(s.releases).where(~s.releases.c.is_written))
    if db.scalar(select(s.releases.c.id).where(func.lower(s.releases.c.name) == name.lower())):
        raise WebfaceError(f"There is a release {name} already, and none is written over. Choose a new name.")


def redistributable_faces(
    db: Connection, faces: Iterable[ManifestRow], accepted: tuple[str, ...]
) -> Iterator[ManifestRow]:
    """Yield the faces whose pixels may be redistributed under every licence that a source states for them.

    `accepted` is the `licenses` setting.
    """
    licenses = db.scalars(select(s.links.c.license).distinct().where(s.links.c.license.is_not(None)))
    restrictive = [name for name in licenses if not is_redistributable(name, accepted)]
    withheld = set(
        db.scalars(select(s.photos.c.sha256).join(s.links).where(s.links.c.license.in_(restrictive)))
    )
    return (
        face
        for face in faces
        if is_redistributable(face.license or "", accepted) and face.sha256 not in withheld
    )


def public_row(face: ManifestRow, alias: str | None, columns: Collection[str]) -> ManifestRow:
    """Return the row without local folders or a URL's password. An alias replaces its id, name and paths.

    Of its own columns, only those in `columns` stay.
    """

    def public(location: str) -> str:
        if is_url(location):
            return re.sub(r"(?<=://)[^/]*@", "", location, count=1)
        if alias:
            return ""
        path = PureWindowsPath(location)  # which knows both kinds of slash
        is_private = path.anchor or location.lower().startswith(("file:", "..", "~"))
        return path.name if is_private else location

    locations = {
        "image": public(face.image),
        "page": public(face.page or "") or None,
        "source": None if alias else public(face.source or ""),
    }
    asked_for = {"own_columns": {name: cell for name, cell in face.own_columns.items() if name in columns}}
    return face.model_copy(update=locations | asked_for | ({"id": alias, "name": alias} if alias else {}))


def begin_release(db: Connection, name: str, folder: str, labels: Iterable[tuple[str, str]]) -> Description:
    """Record a release, and return its entry in `dataset.json`. `labels` has each face's (person, photo)."""
    texts = (text for person, photo in labels for text in (person, person + photo))
    interleaved = np.fromiter(map(_hash64, texts), "<u8")
    hashes = {"subjects": np.unique(interleaved[0::2]), "faces": np.unique(interleaved[1::2])}
    last = db.execute(select(s.releases).order_by(s.releases.c.id.desc()).limit(1)).first()
    changes: dict[str, int] = {}
    for kind, current in hashes.items():
        previous = np.frombuffer(getattr(last, kind) if last else b"", "<u8")
        changes[f"{kind}_added"] = len(np.setdiff1d(current, previous))
        changes[f"{kind}_removed"] = len(np.setdiff1d(previous, current))
    # Croissant requires a new major version when records are removed.
    major, minor, _ = map(int, last.version.split(".")) if last else (1, -1, 0)
    version = f"{major + 1}.0.0" if changes["faces_removed"] else f"{major}.{minor + 1}.0"
    blobs = {kind: current.tobytes() for kind, current in hashes.items()}
    db.execute(insert(s.releases), {"name": name, "folder": folder, "version": version, **blobs})
    entry = {"name": name, "date": date.today().isoformat(), "version": version, "since": last and last.name}
    return entry | changes


def mark_written(db: Connection, name: str) -> None:
    db.execute(update(s.releases).where(s.releases.c.name == name).values(is_written=True))


def exclusion_count_lines(description: Description) -> Iterator[str]:
    """Yield the lines of a release's `excluded.csv`, which has counts and no names."""
    return map(csv_line, [("reason", "subjects"), *description["funnel"]["subjects"]["dropped"].items()])


def _hash64(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
