"""One function per command. Each stage returns how much work it did, so 0 means that it was up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from webface.annotate.assign import assign as assign_faces
from webface.annotate.detect import detect as detect_faces
from webface.annotate.embed import embed as embed_faces
from webface.annotate.seed import seed as seed_subjects
from webface.crawler.lists.roster import Roster
from webface.crawler.sources import Crawled, Site, add_source, finish_sources
from webface.curate.curate import curate as curate_subjects
from webface.curate.export import export as export_folders
from webface.curate.export import require_ours
from webface.db.decisions import waiting_decisions
from webface.db.staleness import Stage, record_export
from webface.db.workspace import Workspace, as_setting, read_workspace, require_workspace
from webface.errors import EmptyDatasetError, WebfaceError
from webface.pipeline.funnel import Funnel, read_funnel
from webface.pipeline.plan import Options, Plan
from webface.pipeline.preview import Preview, preview_crawl
from webface.pipeline.report.page import REPORT_FILE, require_our_report, write_report
from webface.progress import say
from webface.vision.runtime import choose_device

DEFAULT_WORKSPACE = "work"


@dataclass(frozen=True)
class Built:
    dataset: Path
    funnel: Funnel
    work: dict[str, int]  # by stage: the photos, faces or subjects that it had to handle
    report: Path | None = None


def build(
    source: str | Path | None = None,
    workspace: str | Path = DEFAULT_WORKSPACE,
    *,
    out: str | Path | None = None,
    **options: Unpack[Options],
) -> Built:
    """Add `source` to the workspace, and do whatever is missing from there to the export."""
    plan = Plan.of(workspace, options)
    # Whatever can stop us does so now: before the slow stages, and before a bad option is saved.
    if source is None:
        require_workspace(plan.root)
    opened = None if source is None else plan.source(source)
    plan.require_contact(opened)
    dataset = _dataset_folder(plan, out)
    require_ours(dataset)
    require_our_report(plan.root / REPORT_FILE)
    benchmarks, device = plan.benchmarks, plan.tried_device()
    cleared = ", ".join(f"{benchmark.title} ({len(benchmark.names):,} people)" for benchmark in benchmarks)
    say(f"Leaving out: {cleared or 'nobody'}.")

    with plan.hold() as held:
        work = {"collect": (add_source(held, opened) if opened else 0) + finish_sources(held)}
        work["detect"] = detect_faces(held, plan.pack, device, embed=True)
        work["embed"] = embed_faces(held, plan.pack, device)
        work["seed"] = seed_subjects(held)
        work["assign"] = assign_faces(held)
        work["curate"] = curate_subjects(held, benchmarks, plan.pack, device)
        work["export"] = _export(plan, held, dataset)
        funnel = write_report(held, plan.root / REPORT_FILE)
        return Built(dataset, _unless_empty(funnel), work, plan.root / REPORT_FILE)


def init(workspace: str | Path = DEFAULT_WORKSPACE, **options: Unpack[Options]) -> Path:
    """Make a workspace, or save `options` in the one that is there."""
    with Plan.of(workspace, options).hold() as held:
        return held.root


def crawl(source: str | Path, workspace: str | Path = DEFAULT_WORKSPACE, **options: Unpack[Options]) -> int:
    """Add a roster's people from Wikimedia, or those that a site's page links to, and their photos."""
    plan = Plan.of(workspace, options)
    crawled = _crawled(plan, source)
    with plan.hold() as held:
        return add_source(held, crawled)


def dry_run(
    source: str | Path, workspace: str | Path = DEFAULT_WORKSPACE, **options: Unpack[Options]
) -> Preview:
    """What `crawl` would find. No photo is fetched, and nobody is added to the workspace."""
    plan = Plan.of(workspace, options)
    crawled, benchmarks = _crawled(plan, source), plan.benchmarks
    with plan.hold() as held:
        return preview_crawl(held, crawled, benchmarks)


def import_(path: str | Path, workspace: str | Path = DEFAULT_WORKSPACE) -> int:
    """Add a photo list, a folder that holds a folder per person, or saved pages."""
    plan = Plan.of(workspace)
    if isinstance(source := plan.source(path), Site):
        raise WebfaceError(f"{path} is not a file or folder. For a site, use `webface crawl`.")
    if isinstance(source, Roster):
        raise WebfaceError(f"{path} has no 'image' column, so it is a roster. For that, use `webface crawl`.")
    with plan.hold() as held:
        return add_source(held, source)


def detect(workspace: str | Path = DEFAULT_WORKSPACE) -> int:
    with _ready_for(Stage.DETECT, workspace) as (plan, held):
        return detect_faces(held, plan.pack, plan.tried_device())


def embed(workspace: str | Path = DEFAULT_WORKSPACE) -> int:
    with _ready_for(Stage.EMBED, workspace) as (plan, held):
        return embed_faces(held, plan.pack, plan.tried_device())


def seed(workspace: str | Path = DEFAULT_WORKSPACE, *, recalibrate: bool = False) -> int:
    with _ready_for(Stage.SEED, workspace) as (_, held):
        return seed_subjects(held, recalibrate)


def assign(workspace: str | Path = DEFAULT_WORKSPACE) -> int:
    with _ready_for(Stage.ASSIGN, workspace) as (_, held):
        return assign_faces(held)


def curate(workspace: str | Path = DEFAULT_WORKSPACE) -> int:
    with _ready_for(Stage.CURATE, workspace) as (plan, held):
        return curate_subjects(held, plan.benchmarks, plan.pack, choose_device(plan.settings.device))


def export(workspace: str | Path = DEFAULT_WORKSPACE, *, out: str | Path | None = None) -> Built:
    with _ready_for(None, workspace) as (plan, held):
        dataset = _dataset_folder(plan, out)
        with held.catalog.connect() as db:
            if waiting_decisions(db):
                raise WebfaceError("Decisions from the review are not built in yet. Run `webface build`.")
        work = {"export": _export(plan, held, dataset)}
        return Built(dataset, _unless_empty(status(workspace)), work)


def report(
    workspace: str | Path = DEFAULT_WORKSPACE, *, out: str | Path | None = None, faces: bool = False
) -> Path:
    """Write `report.html`, and return its path. It shows faces only if asked to."""
    with read_workspace(Path(workspace)) as opened:
        file = opened.root / REPORT_FILE if out is None else Path(out).expanduser()
        write_report(opened, file, faces)
    return file


def status(workspace: str | Path = DEFAULT_WORKSPACE) -> Funnel:
    """The funnel so far. It can be read while a stage is running."""
    with read_workspace(Path(workspace)) as opened, opened.catalog.connect() as db:
        return read_funnel(db)


@contextmanager
def _ready_for(stage: Stage | None, workspace: str | Path) -> Iterator[tuple[Plan, Workspace]]:
    """Hold the workspace, if all that comes before `stage` is done. None stands for the export."""
    require_workspace(Path(workspace))
    plan = Plan.of(workspace)
    with plan.hold() as held:
        plan.require_done(held, before=stage)
        yield plan, held


def _crawled(plan: Plan, given: str | Path) -> Crawled:
    if not isinstance(source := plan.source(given), Crawled):
        raise WebfaceError(
            f"{given} is neither a roster nor a site's address. For a photo list or a folder, use "
            "`webface import`."
        )
    plan.require_contact(source)
    return source


def _dataset_folder(plan: Plan, out: str | Path | None) -> Path:
    return (plan.root / "dataset" if out is None else Path(out).expanduser()).resolve()


def _export(plan: Plan, held: Workspace, dataset: Path) -> int:
    written = export_folders(held, plan.pack, dataset)
    with held.catalog.begin() as db:
        record_export(db, {"folder": as_setting(plan.root, dataset), "settings": plan.settings.of_dataset()})
    return written


def _unless_empty(funnel: Funnel) -> Funnel:
    if not funnel.faces.kept:
        raise EmptyDatasetError(f"The dataset is empty, because {funnel.why_empty()}.")
    return funnel
