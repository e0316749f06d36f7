"""Write an export again without some of its faces, from its own crops."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from webface.curate.export.description import Description, read_description
from webface.curate.export.face import MANIFEST, Face, read_manifest
from webface.curate.export.formats import read_back
from webface.curate.export.spool import Spool
from webface.curate.export.verification import VERIFICATION
from webface.curate.export.writing import CLASSES, Export, crop_of
from webface.errors import WebfaceError
from webface.files import new_folder
from webface.tables import csv_line, read_table, records, unescaped
from webface.vision.crops import Crop


def faces_of(folder: Path) -> Iterator[tuple[str, Face]]:
    """Each face of an export, with its file from the export's root."""
    yield from read_manifest(folder / MANIFEST)
    if (folder / VERIFICATION / MANIFEST).exists():
        held_out = read_manifest(folder / VERIFICATION / MANIFEST, held_out=True)
        yield from ((f"{VERIFICATION}/{file}", face) for file, face in held_out)


def classes_of(folder: Path) -> dict[str, int] | None:
    if not (folder / CLASSES).exists():
        return None
    rows = read_table(folder / CLASSES, required=["class", "id"])
    try:
        return {unescaped(row.cells["id"]): int(row.cells["class"]) for row in rows}
    except (KeyError, ValueError) as error:
        raise WebfaceError(
            f"{folder / CLASSES} is damaged: each row needs a class number and an id."
        ) from error


def redact(folder: Path, goes: Callable[[Face], bool], is_about: Callable[[str], bool], workers: int) -> None:
    """`is_about` tells the cells that would give away what has gone. Class numbers stay as they are."""
    description: Description = read_description(folder) or {}
    files: dict[tuple[str, str], str] = {}
    erased, is_touched = 0, False

    def kept() -> Iterator[Face]:
        nonlocal erased, is_touched
        for file, face in faces_of(folder):
            if goes(face):
                erased += 1
            # A crop that the user has deleted stays so.
            elif description["format"] == "links" or (folder / file.partition("#")[0]).exists():
                files[face.id, face.sha256] = file
                is_touched |= (names_page := is_about(face.page or ""))
                yield face.model_copy(update={"page": None}) if names_page else face

    def lines(name: str) -> Iterator[str]:
        rows = ([unescaped(cell) for cell in cells] for _, cells in records(folder / name, ","))
        return (csv_line(row) for at, row in enumerate(rows) if not at or not any(map(is_about, row)))

    def old_crops(faces: Iterable[Face], _: Crop) -> Iterator[bytes]:
        return read_back(folder, (files[face.id, face.sha256] for face in faces))

    lists = {
        name: partial(lines, name) for name in ("excluded.csv", "findings.csv") if (folder / name).exists()
    }
    with closing(Spool(kept())) as spool:
        is_listed = any(
            sum(1 for _ in records(folder / name, ",")) > sum(1 for _ in lines(name)) for name in lists
        )
        if not (erased or is_touched or is_listed):
            return
        numbers = classes_of(folder)
        classes = numbers and {id_: numbers[id_] for id_ in spool.training}
        provenance = description | {"erased_faces": description["erased_faces"] + erased}
        export = Export(spool, description["format"], crop_of(description), classes, provenance, lists)
        with new_folder(folder) as filling:
            export.write(filling, old_crops, workers)
