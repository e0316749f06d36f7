"""Erase people and photos from an export, by writing it again from its own crops."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from webface.dataset.checksums import is_unedited
from webface.dataset.description import Description, read_description
from webface.dataset.embeddings_file import open_embeddings
from webface.dataset.file_names import EMBEDDINGS, EXCLUDED, FINDINGS, MANIFEST
from webface.dataset.formats import FORMATS, ExportCrop
from webface.dataset.manifest import ManifestRow
from webface.dataset.reader import read_classes, read_crops, read_faces
from webface.dataset.spool import Spool
from webface.dataset.writer import ExportWriter, requested_crop
from webface.util.arrays import Floats
from webface.util.batching import batched
from webface.util.files import atomic_folder
from webface.util.tables import csv_line, read_records, unescape_cell


@dataclass(frozen=True)
class Redaction:
    """The people and photos to erase from one export."""

    ids: set[str]  # of the people, as that export has them
    names: set[str]  # of those people
    photos: set[str]  # by SHA-256
    images: set[str]  # those photos' paths and URLs, for rows that have no hash
    is_erased_person: Callable[[str, str], bool]  # takes the id and name of a person with no exported face
    is_erased_page: Callable[[str | None], bool]

    def erases(self, face: ManifestRow) -> bool:
        return face.id in self.ids or face.sha256 in self.photos

    def redact_row(self, cells: dict[str, str]) -> dict[str, str] | None:
        """Redact a row of `excluded.csv` or `findings.csv`. None if it is about, or cites, what is erased."""
        id_, cites, photo, detail = (cells.get(name, "") for name in ("id", "cites", "sha256", "detail"))
        if (
            id_ in self.ids
            or cites in self.ids
            or (id_ and self.is_erased_person(id_, cells.get("name", "")))
        ):
            return None
        if self.photos & {photo, cites} or (not photo and cells.get("image") in self.images):
            return None
        if self.is_erased_page(cells.get("image")):
            return None
        # Format 6 has no `cites`, so its details are searched. Any detail may quote a page's URL.
        mentions = "cites" not in cells and any(text in detail for text in (*self.names, *self.images))
        return cells | {"detail": ""} if mentions or any(map(self.is_erased_page, detail.split())) else cells


def redact(folder: Path, redaction: Redaction, workers: int) -> None:
    """Rewrite the export in the folder, if the redaction changes anything in it. No class id changes."""
    description: Description = read_description(folder) or {}
    crop_files: dict[tuple[str, str], str] = {}  # by subject id and photo
    rows: dict[tuple[str, str], int] = {}  # of the manifest, by the same
    erased_faces = 0
    has_edited_rows = False

    def remaining_faces() -> Iterator[ManifestRow]:
        nonlocal erased_faces, has_edited_rows
        for row, (file, face) in enumerate(read_faces(folder)):
            if redaction.erases(face):
                erased_faces += 1
            # A face whose crop the user has deleted is left out.
            elif not FORMATS[description["format"]].has_pixels or (folder / file.partition("#")[0]).exists():
                crop_files[face.id, face.sha256] = file
                rows[face.id, face.sha256] = row
                cleared = {
                    name: None for name in ("page", "source") if redaction.is_erased_page(getattr(face, name))
                }
                has_edited_rows |= bool(cleared)
                yield face.model_copy(update=cleared) if cleared else face

    def redacted_lines(table: str) -> Iterator[str]:
        nonlocal has_edited_rows
        records = ([unescape_cell(cell) for cell in cells] for _, cells in read_records(folder / table, ","))
        header = next(records, [])
        yield csv_line(header)
        for row in records:
            cells = dict(zip(header, row, strict=False))
            redacted = redaction.redact_row(cells)
            has_edited_rows |= redacted != cells
            if redacted:
                yield csv_line(redacted.values())

    def existing_crops(faces: Iterable[ManifestRow], _: ExportCrop) -> Iterator[bytes]:
        return read_crops(folder, description["format"], (crop_files[face.id, face.sha256] for face in faces))

    def existing_embeddings(faces: Iterable[ManifestRow]) -> Iterator[Floats]:
        embeddings = open_embeddings(folder)
        return (embeddings[batch] for batch in batched((rows[face.id, face.sha256] for face in faces), 5000))

    tables = {
        name: partial(redacted_lines, name) for name in (EXCLUDED, FINDINGS) if (folder / name).exists()
    }
    with closing(Spool(remaining_faces())) as spool:
        for lines in tables.values():
            deque(lines(), maxlen=0)  # a dry run, to learn whether any row changes
        if not (erased_faces or has_edited_rows):
            return
        class_ids = read_classes(folder)
        classes = class_ids and {id_: class_ids[id_] for id_ in spool.training}
        provenance = description | {"erased_faces": description["erased_faces"] + erased_faces}
        # If the manifest was edited, its rows are no longer the embeddings'.
        has_embeddings = (folder / EMBEDDINGS).exists() and is_unedited(folder, MANIFEST)
        writer = ExportWriter(
            spool,
            description["format"],
            requested_crop(description),
            classes,
            provenance,
            tables,
            own_columns=description.get("own_columns", []),
            embedder=existing_embeddings if has_embeddings else None,
        )
        with atomic_folder(folder) as new_folder:
            writer.write(new_folder, existing_crops, workers)
