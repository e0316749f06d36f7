"""The `export` and `datasheet` verbs. They are no stage, since the datasheet describes every stage."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from webface import __version__
from webface.curate.export.provenance import describe
from webface.curate.export.releases import RELEASES
from webface.curate.export.stage import ExportRequest
from webface.curate.export.stage import export as export_faces
from webface.dataset.datasheet import render_datasheet
from webface.dataset.description import Description
from webface.dataset.diff import Changes
from webface.dataset.formats import ExportCrop
from webface.db.invalidation import CatalogStep
from webface.db.pending_work import REBUILT_FROM, record_inputs, recorded_inputs
from webface.db.sources import contains_listed_file
from webface.db.workspace import DEFAULT_WORKSPACE, Workspace, as_setting, require_workspace
from webface.errors import EmptyDatasetError, WebfaceError
from webface.parallel.local_pool import pool_size
from webface.pipeline.context import Context
from webface.pipeline.funnel import Funnel, read_funnel
from webface.pipeline.read_only import open_read_only
from webface.pipeline.rebuild import rebuilt_provenance, record_ineligible_photos
from webface.pipeline.stages import require_built, run_all, with_photo_repair
from webface.settings import EXPORT
from webface.util.console import log
from webface.util.tracked_inputs import require_outside_inputs


@dataclass(frozen=True)
class Built:
    """What `build` and `export` return.

    Attributes:
        dataset: The export's folder.
        description: The contents of its dataset.json.
        funnel: What was found, what was dropped, and why.
        work: By stage, the number of photos, faces or subjects that it handled. 0 means it was up to date.
        report: The HTML report, if one was written.
        changes: The differences from the export that this one replaced, if there was one.
    """

    dataset: Path
    description: Description
    funnel: Funnel
    work: dict[str, int]
    report: Path | None = None
    changes: Changes | None = None

    def unless_empty(self) -> "Built":
        """Return this result, or raise `EmptyDatasetError` if the dataset has no face."""
        if not self.description["faces"]:
            details = " excluded.csv has the details." if self.funnel.subjects.dropped else ""
            raise EmptyDatasetError(f"The dataset is empty, because {self.funnel.why_empty()}.{details}")
        return self


def export(
    workspace: str | Path = DEFAULT_WORKSPACE,
    *,
    out: str | Path | None = None,
    format: str | None = None,
    crop: ExportCrop | None = None,
    release: str | None = None,
    opaque: bool = False,
    embeddings: bool = False,
    keep_columns: Sequence[str] = (),
    hold_out: float | None = None,
    split: str | None = None,
) -> Built:
    """Write the dataset of a built workspace, with its manifest and datasheet.

    Args:
        workspace: The workspace's folder. Every stage must be up to date.
        out: Where to export, if not to dataset/ in the workspace, or to releases/NAME for a release.
        format: One that `webface export --help` lists. The default is "folders"; for a release, "links".
        crop: How faces are cropped, if not as is usual for the format.
        release: The name of a release, which is an export for other people.
        opaque: Give a release's people aliases in place of their names and ids.
        embeddings: Also write embeddings.npy, with a row for each row of the manifest. Not for a release.
        keep_columns: The sources' own columns that a release is to carry.
        split: The shares of the people in train, val and test, such as "80/10/10". It is saved as a setting.
        hold_out: The share of people to hold out as a verification set. It is saved as a setting.
    """
    require_workspace(Path(workspace))
    options = {"hold_out": hold_out, "split": split}
    context = Context.of(workspace, {name: value for name, value in options.items() if value is not None})
    folder = export_folder(context, out, release)
    default_format = "folders" if release is None else "links"
    request = ExportRequest(
        folder, format or default_format, crop, release, opaque, embeddings, tuple(keep_columns)
    )
    with context.lock() as locked:
        require_built(context, locked)
        work = Counter[str]()

        def write() -> Built:
            if work and not context.is_rebuilt:  # this is the retry, after damaged photos were collected
                run_all(context, locked, work)
            return write_export(context, locked, request)

        built = with_photo_repair(context, locked, work, write).unless_empty()
    unstated = [name for name in ("purpose", "takedown") if not getattr(context.settings, name)]
    if release and unstated:
        log(f"Warning: its datasheet states no {' and no '.join(unstated)}. Set that in webface.toml.")
    return built


def datasheet(workspace: str | Path = DEFAULT_WORKSPACE) -> str:
    """Return a draft of the datasheet, in Markdown. It needs no photo, pack or network."""
    with open_read_only(workspace) as opened, opened.catalog.connect() as db:
        settings = opened.settings
        pack = {"name": Path(settings.pack).name, "sha256": ""}
        to_exclude = [Path(entry).name.replace("none", "nobody") for entry in settings.exclude]
        description = rebuilt_provenance(db, settings) or describe(
            db, settings, read_funnel(db, opened.root).for_datasheet(), pack
        )
        return render_datasheet(description | {"to_exclude": to_exclude}, is_draft=True)


def export_folder(context: Context, out: str | Path | None, release: str | None = None) -> Path:
    """Return the absolute path of `out`, or of the default folder in the workspace."""
    default = context.root / "dataset" if release is None else context.root / RELEASES / release
    return (default if out is None else Path(out).expanduser()).resolve()


def write_export(context: Context, workspace: Workspace, request: ExportRequest) -> Built:
    """Export a locked workspace whose stages are up to date. An export that is current is left as it is."""
    settings = context.settings
    require_outside_inputs(context.root, request.out)
    with workspace.catalog.begin() as db:
        if request.out.exists() and contains_listed_file(db, request.out):
            raise WebfaceError(
                f"Cannot export to {request.out}: a photo list gives files in it, and those are never "
                "changed. Choose another folder with --out."
            )
        if is_rebuilt := recorded_inputs(db, REBUILT_FROM) is not None:
            record_ineligible_photos(db, settings)
        funnel = read_funnel(db, workspace.root)
        inputs = {
            "folder": as_setting(context.root, request.out),
            "settings": settings.of_dataset(),
            "order": [request.format, request.crop, request.embeddings, __version__],
        }
        is_current = not (request.release or is_rebuilt) and recorded_inputs(db, CatalogStep.EXPORT) == inputs

    def provenance(db: Connection) -> Description:
        return rebuilt_provenance(db, settings) or describe(
            db, settings, funnel.for_datasheet(), {"name": context.pack.name, "sha256": context.pack.sha256}
        )

    workers = pool_size(settings.workers)
    try:
        description, is_new, changes = export_faces(
            workspace.storage, request, settings.only(EXPORT), provenance, is_current, workers
        )
    except EmptyDatasetError as error:
        raise EmptyDatasetError(f"The dataset is empty, because {funnel.why_empty()}. {error}") from error
    if request.release is None:
        with workspace.catalog.begin() as db:
            record_inputs(db, CatalogStep.EXPORT, inputs)
    work = {"export": description["faces"] if is_new else 0}
    return Built(request.out, description, funnel, work, changes=changes)
