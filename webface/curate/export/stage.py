"""The export stage: plan an export from the catalog, and write it unless the folder already has it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, get_args

from sqlalchemy import Connection, insert

from webface import __version__
from webface.curate.export import manifest_rows, releases
from webface.curate.export.class_ids import ClassIds
from webface.curate.export.dropped_labels import (
    findings_lines,
    load_thresholds,
    missing_face_lines,
    tag_outcomes,
)
from webface.curate.export.face_embeddings import face_embeddings
from webface.curate.export.manifest_rows import LabelledFaces
from webface.curate.export.originals import inspect_originals
from webface.curate.export.previous_export import previous_export, record_export, subject_digests
from webface.dataset.description import Description, read_description
from webface.dataset.diff import Changes, changes_since
from webface.dataset.file_names import EXCLUDED, FINDINGS
from webface.dataset.formats import FORMATS, ExportCrop
from webface.dataset.incremental import PreviousExport, ReusePlan
from webface.dataset.manifest import ManifestRow
from webface.dataset.overwrite_check import require_replaceable
from webface.dataset.spool import Spool
from webface.dataset.writer import ExportWriter, TableLines
from webface.db import schema as s
from webface.db.background_query import background_query
from webface.db.pending_work import recorded_inputs
from webface.db.photo_store import PhotoStore
from webface.db.workspace import Storage, as_setting, is_shared
from webface.errors import EmptyDatasetError, WebfaceError
from webface.parallel.local_pool import run_in_pool
from webface.settings import Settings, Stage
from webface.util.arrays import Floats
from webface.util.batching import batched
from webface.util.console import log
from webface.util.files import atomic_folder, remove_unfinished
from webface.util.urls import is_url
from webface.vision.crops import render_crops
from webface.vision.images import format_suffix

_CROPS_PER_JOB = 32


@dataclass(frozen=True)
class ExportRequest:
    """The options of `webface export`."""

    out: Path
    format: str = "folders"
    crop: ExportCrop | None = None  # None: the format's default
    release: str | None = None
    opaque: bool = False
    embeddings: bool = False
    keep_columns: tuple[str, ...] = ()  # in a release

    def __post_init__(self) -> None:
        for option, value, choices in (
            ("format", self.format, tuple(FORMATS)),
            ("crop", self.crop or "loose", get_args(ExportCrop)),
        ):
            if value not in choices:
                raise WebfaceError(f"There is no {option} '{value}'. Choose from {', '.join(choices)}.")
        if (self.opaque or self.keep_columns) and self.release is None:
            option = "--opaque" if self.opaque else "--keep-column"
            raise WebfaceError(f"{option} is for a release. Add --release NAME.")
        if self.embeddings and self.release is not None:
            raise WebfaceError("A release never has embeddings, since they are biometric data.")
        export_format = FORMATS[self.format]
        if self.crop == "original" and export_format.is_packed:
            raise WebfaceError(f"The {self.format} format needs crops of one size. Choose another --crop.")
        if self.crop == "original" and self.release is not None and export_format.has_pixels:
            raise WebfaceError(
                "Whole photos cannot be released, since they show other people too. Release links instead."
            )


class ExportResult(NamedTuple):
    description: Description
    is_new: bool = False  # False if the folder was up to date
    changes: Changes | None = None


def export(
    workspace: Storage,
    request: ExportRequest,
    settings: Settings,
    provenance: Callable[[Connection], Description],
    is_current: bool,
    workers: int,
) -> ExportResult:
    """Replace the folder with a new export, unless it is up to date.

    `is_current` says that neither the catalog nor the request has changed since the folder was written.
    """
    out = request.out
    folder = as_setting(workspace.root, out)
    remove_unfinished(out)
    with workspace.catalog.begin() as db:
        if request.release is not None:
            releases.require_new_name(db, workspace.root, request.release)
        previous = previous_export(db, folder, out)
    require_replaceable(out, subfolders=previous.damaged if previous else None)
    if is_current and previous and not previous.damaged:
        return ExportResult(read_description(out) or {})

    with workspace.catalog.connect() as db, background_query(workspace.catalog, tag_outcomes) as outcomes:
        with db.begin():
            findings = partial(findings_lines, outcomes, load_thresholds(db))
            writer = _plan(db, workspace, request, settings, provenance(db), previous, findings)
            db.execute(insert(s.exports).prefix_with("OR IGNORE").values(folder=folder))
        with closing(writer.spool), db.begin():
            is_new = not writer.matches(out)
            changes = changes_since(out, writer) if is_new else None
            if is_new:
                _write(workspace, writer, out, workers)
            if request.release is None:
                record_export(db, folder, out, writer.reuse)
            else:
                releases.mark_written(db, request.release)
    return ExportResult(writer.description, is_new, changes)


def _plan(
    db: Connection,
    workspace: Storage,
    request: ExportRequest,
    settings: Settings,
    provenance: Description,
    previous: PreviousExport | None,
    findings: TableLines,
) -> ExportWriter:
    """Choose the export's faces, class ids and tables, and return a writer for them."""
    export_format = FORMATS[request.format]
    is_release = request.release is not None
    is_rebuilt = provenance["rebuilt"] is not None
    crop = request.crop or export_format.default_crop
    if is_rebuilt:
        spool, reuse = Spool(_rebuilt_faces(db, workspace.store, crop)), ReusePlan()
        own_columns = provenance.get("own_columns", [])
    else:
        copies_tight_crops = crop == "loose" and not request.crop
        if copies_tight_crops or crop == "original":
            inspect_originals(db, workspace.store, every_photo=crop == "original")
        labelled = LabelledFaces(db, settings, None if copies_tight_crops else crop)
        spool, reuse = _spool_labelled_faces(db, labelled, request, previous)
        own_columns = labelled.own_columns.names
    if not spool.training and (read_description(request.out) or {}).get("faces"):
        raise EmptyDatasetError(f"The export in {request.out} is left as it was.")
    tables: dict[str, TableLines] = {
        EXCLUDED: partial(manifest_rows.excluded_lines, db),
        FINDINGS: partial(missing_face_lines, db) if is_rebuilt else findings,
    }
    class_ids = ClassIds(db)
    keys = {key: key for key in spool.names}  # by exported id, which is an alias in an opaque release
    needs_classes = is_release or not export_format.has_subject_folders
    if needs_classes:
        class_ids.register(keys)

    if request.release is not None:
        if request.opaque:
            keys = {class_ids.alias(key): key for key in keys}
        own_columns = _released_columns(own_columns, request.keep_columns)
        all_faces = spool.size
        spool = _spool_for_release(db, spool, request, settings, class_ids)
        labels = ((class_ids.key_hashes[keys[face.id]], face.sha256) for face in spool)
        release = releases.begin_release(db, request.release, as_setting(workspace.root, request.out), labels)
        provenance = provenance | {"release": release | {"withheld": all_faces - spool.size}}
        tables = {EXCLUDED: partial(releases.exclusion_count_lines, provenance)}

    classes = None
    if needs_classes:
        by_key = class_ids.assign([keys[id_] for id_ in spool.training], is_release)
        classes = {id_: by_key[keys[id_]] for id_ in spool.training}

    def embed(faces: Iterable[ManifestRow]) -> Iterator[Floats]:
        return face_embeddings(db, ((face.id, face.sha256) for face in faces))

    embedder = embed if request.embeddings else None
    writer = ExportWriter(
        spool, request.format, crop, classes, provenance, tables, reuse, own_columns, embedder
    )
    if settings.hold_out and spool.training and not writer.pairs and not is_rebuilt:
        raise WebfaceError(
            f"Holding out {settings.hold_out:.0%} gives {len(spool.held_out)} people, too few for ten "
            "folds of pairs. Raise --hold-out, or set it to 0."
        )
    if not export_format.has_pixels and (local := sum(not is_url(face.image) for face in spool)):
        log(
            f"Warning: {local:,} faces are from local files, which others need a copy of, for `build --root`."
        )
    return writer


def _spool_labelled_faces(
    db: Connection, labelled: LabelledFaces, request: ExportRequest, previous: PreviousExport | None
) -> tuple[Spool, ReusePlan]:
    """Return the dataset's faces, and what the previous export has of them. Reused rows are not read."""
    is_incremental = FORMATS[request.format].has_subject_folders and not (request.release or labelled.splits)
    digests = subject_digests(db, labelled) if is_incremental else []
    subjects = [subject for subject in digests if subject.id not in labelled.held_out]
    # The detector's inputs decide which other faces are painted over.
    crop_settings = repr((__version__, request.crop or "loose", recorded_inputs(db, Stage.DETECT)))
    reuse = ReusePlan.of(subjects, crop_settings, previous)
    if request.embeddings:  # they are looked up by the rows
        reuse = replace(reuse, rows=frozenset())
    unchanged = [subject for subject in subjects if subject.folder in reuse.rows]
    spool = Spool(labelled.rows(skip={subject.id for subject in unchanged}))
    for subject in unchanged:
        spool.count_reused(subject)
    return spool, reuse


def _rebuilt_faces(db: Connection, store: PhotoStore, crop: ExportCrop) -> Iterator[ManifestRow]:
    for face in manifest_rows.rebuilt_faces(db):
        if crop == "original" and not face.held_out:
            yield face.model_copy(update={"untouched": format_suffix(store.path(face.sha256))})
        else:
            yield face if crop == "loose" else face.model_copy(update={"untouched": None})


def _released_columns(own_columns: list[str], asked_for: tuple[str, ...]) -> list[str]:
    if unknown := [name for name in asked_for if name not in own_columns]:
        choices = ", ".join(own_columns) or "none"
        raise WebfaceError(f"There is no column '{unknown[0]}' to keep. The own columns are: {choices}.")
    return [name for name in own_columns if name in asked_for]


def _spool_for_release(
    db: Connection, spool: Spool, request: ExportRequest, settings: Settings, class_ids: ClassIds
) -> Spool:
    """Return the faces that may be released, with nothing private in their rows. Close the old spool."""
    with closing(spool):
        faces = iter(spool)
        if FORMATS[request.format].has_pixels:
            faces = releases.redistributable_faces(db, faces, settings.licenses)
        released = Spool(
            releases.public_row(
                face, class_ids.alias(face.id) if request.opaque else None, request.keep_columns
            )
            for face in faces
        )
    if not released.training:
        cause = "no face has a licence that is known to allow redistribution. Release links instead"
        raise WebfaceError(
            f"There is nothing to release: {cause if spool.training else 'the dataset is empty'}."
        )
    return released


def _write(workspace: Storage, writer: ExportWriter, out: Path, workers: int) -> None:
    """Write the export into a temporary folder, and then put that in the place of `out`."""
    with atomic_folder(out, keeping=writer.reuse.crops) as new_folder:
        if is_shared(workspace.root) and out.is_relative_to(workspace.root.resolve()):
            new_folder.chmod(0o700)
        writer.write(new_folder, partial(_crop_stored_photos, workspace, workers), workers)
        replaced = {path.name for path in out.glob("*")} - writer.reuse.crops
        require_replaceable(out, subfolders=replaced)  # again, since cropping can take an hour


def _crop_stored_photos(
    workspace: Storage, workers: int, faces: Iterable[ManifestRow], crop: ExportCrop
) -> Iterator[bytes]:
    jobs = (face.crop_job(workspace.store.path(face.sha256), crop) for face in faces)
    return chain.from_iterable(run_in_pool(render_crops, batched(jobs, _CROPS_PER_JOB), workers))
