"""The verbs that set up a workspace, add sources, run the stages, write the report and train."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

from webface.annotate.seed import seed as seed_subjects
from webface.crawler.collect_photos import reopen_lost_photos
from webface.crawler.deferred_downloads import read_deferred, reopen_deferred_links
from webface.crawler.read_sources import SourceRequest
from webface.crawler.sources.source import Source
from webface.curate.export.stage import ExportRequest
from webface.dataset.overwrite_check import require_replaceable
from webface.dataset.writer import requested_crop
from webface.db.cached_counts import caching_counts
from webface.db.pending_work import REBUILT_FROM, recorded_inputs
from webface.db.workspace import DEFAULT_WORKSPACE, Workspace, require_workspace
from webface.errors import DeferredError, WebfaceError
from webface.model import api
from webface.model.config import TrainOptions
from webface.model.runs import Run
from webface.pipeline import stages
from webface.pipeline.context import Context, setting_paths
from webface.pipeline.crawl_preview import Preview, preview_crawl
from webface.pipeline.erasure.minors import erase_minors
from webface.pipeline.exporting import Built, export_folder, write_export
from webface.pipeline.read_only import finish_erasing, open_read_only
from webface.pipeline.rebuild import LinksExport, open_links_export, record_links_export, with_local_photos
from webface.pipeline.reporting.page import REPORT_COUNTS, REPORT_FILE, require_our_report, write_report
from webface.settings import Stage
from webface.util.console import log
from webface.util.tracked_inputs import require_outside_inputs
from webface.util.urls import is_url


def build(
    source: str | Path | None = None,
    workspace: str | Path = DEFAULT_WORKSPACE,
    *,
    out: str | Path | None = None,
    replace: str | None = None,
    root: str | Path | None = None,
    partial: bool = False,
    **options: Any,
) -> Built:
    """Read the sources, run every stage that has work to do, and write the export and the report.

    Args:
        source: A roster, a site's address, a photo list, a folder per person, a train.rec, saved pages or a
            links export. The workspace's other sources are read again if they have changed.
        workspace: The workspace's folder. It is created if need be.
        out: Where to export, if not to dataset/ in the workspace.
        replace: The name of the source that `source` replaces, or "none" to add it beside the others.
        root: For a links export, the folder with your own copy of its photos. Nothing is then downloaded.
        partial: Build from the photos that there are, even if downloads are put off.
        options: Settings, such as `min_images=8`. They are saved in the workspace's webface.toml.

    Raises:
        DeferredError: Downloads are put off, so nothing is built. The message says until when.
        EmptyDatasetError: No face is left to export. The message says why.
    """
    context = Context.of(workspace, options)
    # Everything is checked first, so that a mistake costs no time and a bad option is not saved.
    if source is None and replace:
        raise WebfaceError(
            f"Give the source that is to replace {replace}: `webface build SOURCE --replace NAME`."
        )
    if source is None or context.is_unreachable_source(source):
        require_workspace(context.root)
        source = None
    folder = export_folder(context, out)
    links_export = None if source is None else open_links_export(source)
    if root is not None:
        if not links_export:
            raise WebfaceError("--root is for a links release: `webface build RELEASE --root DIR`.")
        links_export = with_local_photos(links_export, Path(root).expanduser().resolve())
    if links_export or (source is None and context.is_rebuilt):
        return _rebuild(context, links_export, folder, partial)
    request = (
        None if source is None else SourceRequest(context.open_source(source), replace, "names" in options)
    )
    if request:
        request.source.require_settings(context.settings)
    source_paths = [request.source.path] if request and not is_url(request.source.location) else []
    require_outside_inputs(context.root, folder, source_paths + setting_paths(context.settings, context.root))
    require_replaceable(folder, subfolders=())  # the export checks the subfolders, which can take seconds
    report_file = context.root / REPORT_FILE
    require_our_report(report_file)
    excluded = ", ".join(f"{names.title} ({len(names.names):,} people)" for names in context.exclude_lists)
    context.check_networks()
    log(f"Leaving out: {excluded or 'nobody'}.")

    with context.lock() as locked:
        work = Counter(collect=stages.read_sources(context, locked, request, also_changed=True))
        if not partial:
            _require_nothing_deferred(locked)

        def label_and_export() -> Built:
            stages.run_all(context, locked, work)
            with caching_counts(locked.catalog, REPORT_COUNTS):
                return write_export(context, locked, ExportRequest(folder))

        built = stages.with_photo_repair(context, locked, work, label_and_export)
        write_report(locked, report_file)
    return dataclasses.replace(built, work={**work, **built.work}, report=report_file).unless_empty()


def init(workspace: str | Path = DEFAULT_WORKSPACE, **options: Any) -> Path:
    """Create a workspace if there is none, save `options` as its settings, and return its folder."""
    with Context.of(workspace, options).lock() as locked:
        return locked.root


def crawl(
    source: str | Path,
    workspace: str | Path = DEFAULT_WORKSPACE,
    *,
    replace: str | None = None,
    **options: Any,
) -> int:
    """Add people and their photos from the web, and return the number of photos requested.

    `source` is a roster, whose people are looked up on Wikimedia, or the address of a page that links to
    people's pages. `replace` and `options` are as for `build`.
    """
    context = Context.of(workspace, options)
    return _add_source(context, SourceRequest(_open_crawled_source(context, source), replace))


def dry_run(source: str | Path, workspace: str | Path = DEFAULT_WORKSPACE, **options: Any) -> Preview:
    """Return what `crawl` would find. No photo is downloaded and nobody is added, but `options` are saved."""
    context = Context.of(workspace, options)
    crawled_source = _open_crawled_source(context, source)
    _ = context.exclude_lists  # a missing list must fail before the options are saved
    with context.lock() as locked:
        return preview_crawl(context, locked, crawled_source)


def import_(
    path: str | Path, workspace: str | Path = DEFAULT_WORKSPACE, *, replace: str | None = None
) -> int:
    """Add a photo list, a folder per person or saved pages, and return the number of photos requested.

    `replace` is as for `build`.
    """
    context = Context.of(workspace)
    if open_links_export(path):
        raise WebfaceError(f"{path} is a links export. To rebuild it, use `webface build`.")
    source = context.open_source(path)
    if is_url(source.location):
        raise WebfaceError(f"{path} is not a file or folder. For a site, use `webface crawl`.")
    if source.is_crawled:
        raise WebfaceError(f"{path} has no 'image' column, so it is a roster. For that, use `webface crawl`.")
    return _add_source(context, SourceRequest(source, replace))


def detect(workspace: str | Path = DEFAULT_WORKSPACE) -> int:
    """Detect the faces in new photos. Return the number of photos searched, which is 0 if none was new."""
    with _lock_for_stage(Stage.DETECT, workspace) as (context, locked):
        context.check_networks()
        return stages.run_stage(context, locked, Stage.DETECT)


def embed(workspace: str | Path = DEFAULT_WORKSPACE) -> int:
    """Compute the embedding of each face that has none, and return the number of those faces."""
    with _lock_for_stage(Stage.EMBED, workspace) as (context, locked):
        context.check_networks()
        return stages.run_stage(context, locked, Stage.EMBED)


def seed(workspace: str | Path = DEFAULT_WORKSPACE, *, recalibrate: bool = False) -> int:
    """Decide which face is each subject's, and return the number of subjects that were out of date.

    With `recalibrate`, the thresholds are calibrated again, and so every subject is out of date.
    """
    with _lock_for_stage(Stage.SEED, workspace) as (context, locked):
        erase_minors(locked, is_embedded=True)
        return seed_subjects(locked.storage, stages.stage_inputs(context, Stage.SEED), recalibrate)


def assign(workspace: str | Path = DEFAULT_WORKSPACE) -> int:
    """Match each photo's faces to its name tags, and return the number of photos that were out of date."""
    with _lock_for_stage(Stage.ASSIGN, workspace) as (context, locked):
        return stages.run_stage(context, locked, Stage.ASSIGN)


def curate(workspace: str | Path = DEFAULT_WORKSPACE) -> int:
    """Apply the filters, and return the number of subjects checked, which is 0 if nothing has changed.

    The filters leave out minors, other licences, near-duplicates, a benchmark's people, and subjects with
    too few images.
    """
    with _lock_for_stage(Stage.CURATE, workspace) as (context, locked):
        subjects = stages.run_stage(context, locked, Stage.CURATE)
        stages.erase_minors_and_relabel(context, locked, Counter())
        return subjects


def report(
    workspace: str | Path = DEFAULT_WORKSPACE,
    *,
    out: str | Path | None = None,
    faces: bool = False,
    group_by: str | None = None,
) -> Path:
    """Write the HTML report to `out`, or else to report.html in the workspace, and return its path.

    With `faces`, it also shows a sample of the dataset's faces, under their names. `group_by` is as
    for `status`.
    """
    Context.of(workspace).require_not_rebuilt()
    with open_read_only(workspace) as opened:
        file = opened.root / REPORT_FILE if out is None else Path(out).expanduser()
        require_outside_inputs(opened.root, file)
        write_report(opened, file, faces, group_by)
    return file


def train(
    export: str | Path,
    workspace: str | Path = DEFAULT_WORKSPACE,
    *,
    out: str | Path | None = None,
    device: str = "auto",
    **options: Unpack[TrainOptions],
) -> Run | None:
    """Train a network on an export, or resume a run that was stopped, and return the run.

    Under torchrun, every rank but the first gets None.

    Args:
        export: The folder that `build` or `export` wrote.
        workspace: The workspace that holds the run and the cache of aligned faces.
        out: The run's folder, if not in the workspace's runs/.
        device: "cpu", "cuda" or "auto".
        options: Those of `webface train`, such as `model`, `epochs`, `lr` and `init`.
    """
    finish_erasing(workspace)
    return api.train(export, workspace, out=out, device=device, **options)


@contextmanager
def _lock_for_stage(stage: Stage, workspace: str | Path) -> Iterator[tuple[Context, Workspace]]:
    """Lock the workspace, and check that every stage before this one is up to date."""
    require_workspace(Path(workspace))
    context = Context.of(workspace)
    context.require_not_rebuilt()
    with context.lock() as locked:
        stages.collect_newly_wanted(context, locked)
        stages.require_done(context, locked, before=stage)
        yield context, locked


def _open_crawled_source(context: Context, location: str | Path) -> Source:
    source = context.open_source(location)
    if not source.is_crawled:
        raise WebfaceError(
            f"{location} is neither a roster nor a site's address. For a photo list or a folder, use "
            "`webface import`."
        )
    source.require_settings(context.settings)
    return source


def _add_source(context: Context, request: SourceRequest) -> int:
    with context.lock() as locked:
        return stages.read_sources(context, locked, request, also_changed=False)


def _require_nothing_deferred(workspace: Workspace) -> None:
    with workspace.catalog.connect() as db:
        if deferred := read_deferred(db, workspace.root):
            raise DeferredError(
                f"{deferred}\nWhat was fetched is kept, but no dataset is built from only a part. To build "
                "one all the same, add --partial."
            )


def _rebuild(context: Context, links_export: LinksExport | None, folder: Path, partial: bool) -> Built:
    """Download the photos of a links export, or else of the one given last, and export its faces."""
    require_outside_inputs(context.root, folder, links_export.inputs if links_export else [])
    require_replaceable(folder)
    with context.lock() as locked:
        with locked.catalog.begin() as db:
            if links_export:
                record_links_export(db, links_export)
            reopen_deferred_links(db)
            crop = requested_crop(dict(recorded_inputs(db, REBUILT_FROM) or {}))
        reopen_lost_photos(locked)
        work = Counter(collect=stages.collect(context, locked))
        if not partial:
            _require_nothing_deferred(locked)
        built = stages.with_photo_repair(
            context, locked, work, lambda: write_export(context, locked, ExportRequest(folder, crop=crop))
        )
    return dataclasses.replace(built, work={**work, **built.work}).unless_empty()
