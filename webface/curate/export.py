"""The export stage: a folder of crops per subject, and the documents that explain them."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from webface.batches import batched
from webface.curate import documents
from webface.curate.findings import findings
from webface.curate.naming import FILE, FOLDER, face_file
from webface.db.catalog import count
from webface.db.workspace import Workspace
from webface.errors import WebfaceError
from webface.files import is_litter, new_folder, remove_unfinished
from webface.progress import progress_bar
from webface.vision.jobs import write_crops
from webface.vision.pack import Pack
from webface.vision.pool import pool_size, run_in_pool

_BATCH = 32
_DOCUMENTS = ("manifest.csv", "excluded.csv", "findings.csv", "dataset.json")


def export(workspace: Workspace, pack: Pack, out: Path) -> int:
    """Replace `out` whole, unless it is up to date. Return the number of crops written."""
    crops = require_ours(out)
    remove_unfinished(out)
    with workspace.catalog.connect() as db:
        if _is_up_to_date(db, pack, out, crops):
            return 0
        with new_folder(out) as filling:
            written = _write_crops(workspace, db, filling)
            for name, text in _documents(db, pack).items():
                with (filling / name).open("w", encoding="utf-8", newline="") as file:
                    file.writelines(text)
            require_ours(out)  # again, since cropping can take an hour
    return written


def require_ours(out: Path) -> set[str]:
    """Return the crops in `out`, and refuse it if it holds anything that an export did not put there."""
    if not out.exists():
        return set()
    if not out.is_dir():
        raise WebfaceError(f"Cannot export to {out}: it is a file.")
    if out.samefile(Path.cwd()) or out.is_mount():
        raise WebfaceError(f"Cannot export to {out}: an export replaces its folder. Name a folder inside it.")
    described = _is_our_description(out / "dataset.json")
    crops = set()
    for path in _contents(out):
        name = path.relative_to(out).as_posix()
        if path.parent == out:
            is_ours = name in _DOCUMENTS or (path.is_dir() and FOLDER.fullmatch(name))
        else:
            is_ours = FILE.fullmatch(path.name)
            crops.add(name)
        if not described or not is_ours or path.is_symlink():
            raise WebfaceError(
                f"Cannot export to {out}: it holds {name}, which is not part of a webface export and would "
                "be lost. Move that away, or choose another folder with --out."
            )
    return crops


def _contents(out: Path) -> Iterator[Path]:
    return (path for pattern in ("*", "*/*") for path in out.glob(pattern) if not is_litter(path))


def _is_our_description(path: Path) -> bool:
    try:
        return bool(json.loads(path.read_bytes())["generator"] == documents.GENERATOR)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _documents(db: Connection, pack: Pack) -> dict[str, Iterator[str]]:
    texts = documents.manifest(db), documents.excluded(db), findings(db), documents.description(db, pack)
    return dict(zip(_DOCUMENTS, texts, strict=True))


def _is_up_to_date(db: Connection, pack: Pack, out: Path, crops: set[str]) -> bool:
    if not all(_holds(out / name, text) for name, text in _documents(db, pack).items()):
        return False
    return crops == {
        face_file(face.key, face.name, face.sha256, face.aligned)
        for face in db.execute(documents.EXPORTED_FACES)
    }


def _holds(path: Path, text: Iterator[str]) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return all(file.read(len(part)) == part for part in map(str.encode, text)) and not file.read(1)


def _write_crops(workspace: Workspace, db: Connection, folder: Path) -> int:
    total = count(db, documents.EXPORTED_FACES)
    crops = (
        (
            workspace.store.path(face.sha256),
            None if face.aligned else np.array([face.x1, face.y1, face.x2, face.y2]),
            folder / face_file(face.key, face.name, face.sha256, face.aligned),
        )
        for face in db.execute(documents.EXPORTED_FACES)
    )
    with progress_bar("Export", total) as bar:
        for written in run_in_pool(
            write_crops, batched(crops, _BATCH), pool_size(workspace.settings.workers)
        ):
            bar.advance(written)
    return total
