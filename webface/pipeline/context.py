"""A command's context: the workspace's settings, and the pack, device and exclude lists that they name."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import select

from webface.crawler.change_detection import is_reachable
from webface.crawler.sources import open_source
from webface.crawler.sources.source import Source
from webface.crawler.unwanted_links import SubjectRules
from webface.curate.exclude_lists import ExcludeList, load_exclude_lists
from webface.db import schema as s
from webface.db.backfill import backfill
from webface.db.pending_work import REBUILT_FROM, recorded_inputs
from webface.db.sources import move_source
from webface.db.workspace import (
    CATALOG_FILE,
    DEMO_ADDRESS_FILE,
    SETTINGS_FILE,
    Workspace,
    as_setting,
    from_setting,
    has_lost_catalog,
    lock_workspace,
    read_workspace,
)
from webface.errors import WebfaceError
from webface.model.runs import is_run
from webface.parallel.ray_pool import require_ray
from webface.pipeline.erasure.erase import enforce_blocklist
from webface.pipeline.run_pack import keep_detector, open_run_pack
from webface.settings import MayBePath, Settings, declared, load_settings
from webface.util.console import log
from webface.util.tracked_inputs import is_recorded, moved_paths, record_paths
from webface.util.urls import is_url, normalise_url
from webface.vision.inference import Compute
from webface.vision.nearest_neighbours import searching_on
from webface.vision.onnx_runtime import choose_device
from webface.vision.pack import Pack, open_pack
from webface.vision.worker import check_pack_runs


@dataclass(frozen=True)
class Context:
    """A workspace's folder and settings. Nothing is written there until the workspace is locked."""

    root: Path
    settings: Settings

    @classmethod
    def of(cls, workspace: str | Path, options: Mapping[str, object] | None = None) -> "Context":
        """Load the workspace's settings and apply the options, whose paths start from the current folder."""
        root = Path(workspace)
        saved = load_settings(root / SETTINGS_FILE)
        moved = moved_paths(root)
        changes = dict(options or {})
        for name in declared(MayBePath):
            if name in changes:
                changes[name] = _map_paths(lambda path: as_setting(root, path), changes[name])
            else:
                changes[name] = _map_paths(lambda path: moved.get(path, path), getattr(saved, name))
        return cls(root, saved.changed(changes))

    @contextmanager
    def lock(self) -> Iterator[Workspace]:
        """Lock and open the workspace, and save the settings. First finish any interrupted erasure."""
        # The settings that are about to be replaced may be all that leads to the run's detector.
        run_detector = self.pack.detector if self._switches_to_a_run() else None
        with lock_workspace(self.root, self.settings) as workspace:
            if run_detector:
                keep_detector(self.root, run_detector)
            backfill(workspace.catalog)
            with workspace.catalog.begin() as db:
                for old, new in moved_paths(self.root).items():
                    move_source(db, old, new)
            record_input_paths(workspace)
            enforce_blocklist(workspace)
            deadline = self.settings.retain_until
            if deadline and deadline < date.today().isoformat():
                log(f"Warning: this dataset was to be deleted by {deadline}.")
            # A search needs no GPU, so it does not insist on one.
            search_device = choose_device("cpu" if self.settings.device == "cpu" else "auto")
            with searching_on(search_device, self.settings.workers):
                yield workspace
            record_input_paths(workspace)

    def _switches_to_a_run(self) -> bool:
        pack = self.settings.pack
        if not is_run(from_setting(self.root, pack)):
            return False
        saved = load_settings(self.root / SETTINGS_FILE).pack
        return pack != moved_paths(self.root).get(saved, saved)

    @property
    def is_rebuilt(self) -> bool:
        """Whether the workspace is rebuilt from a links export, and so labels no face itself."""
        if not (self.root / CATALOG_FILE).exists() or has_lost_catalog(self.root):
            return False
        with read_workspace(self.root) as opened, opened.catalog.connect() as db:
            return recorded_inputs(db, REBUILT_FROM) is not None

    def require_not_rebuilt(self) -> None:
        """Raise an error if the workspace is rebuilt from a links export."""
        if self.is_rebuilt:
            raise WebfaceError(
                f"The workspace {self.root} is rebuilt from links, and takes its labels as they are given. "
                "It has nothing to label, review or report. For other sources, choose another with -w."
            )

    @cached_property
    def pack(self) -> Pack:
        name = self.settings.pack
        folder = from_setting(self.root, name)
        if is_run(folder):
            return open_run_pack(folder, self.root)
        return open_pack(folder if folder.exists() or Path(name).name != name else name)

    @cached_property
    def exclude_lists(self) -> list[ExcludeList]:
        return load_exclude_lists(self.root, self.settings.exclude)

    @cached_property
    def subject_rules(self) -> SubjectRules:
        """What tells the crawler whose photos not to download."""
        try:
            names = tuple(name for exclude_list in self.exclude_lists for name in exclude_list.names)
        except WebfaceError:  # a crawl can do without them; curation cannot, and reports the error
            log("Warning: the exclude lists cannot be read, so their people's photos are fetched too.")
            names = ()
        return SubjectRules(self.settings.min_images, names, self.settings.namesakes)

    @cached_property
    def device(self) -> str:
        """This machine's device. With Ray it need not have a GPU, since those may all be on other nodes."""
        uses_cluster_gpus = self.settings.executor == "ray" and self.settings.device == "cuda"
        return choose_device("auto" if uses_cluster_gpus else self.settings.device)

    @property
    def compute(self) -> Compute:
        settings = self.settings
        return Compute(self.device, settings.workers, settings.device if settings.executor == "ray" else None)

    def check_networks(self) -> None:
        """Check that the pack's networks run on the device, and tell the user which device that is."""
        where = "the GPU (CUDA)" if self.device == "cuda" else "the CPU"
        if self.settings.executor == "ray":
            require_ray()
            where = "Ray"
        check_pack_runs(self.pack, self.device)
        log(f"Pack: {self.pack.name}, on {where}.")

    def is_unreachable_source(self, location: str | Path) -> bool:
        """Return whether this is one of the workspace's local sources, and cannot be read at the moment."""
        if is_url(str(location)):
            return False
        path = Path(location).expanduser()
        return not is_reachable(path) and is_recorded(self.root, _absolute(path))

    def open_source(self, location: str | Path) -> Source:
        """Open the source at a path or an address, after checking that this workspace may take it."""
        self.require_not_rebuilt()
        if is_url(str(location)):
            canonical = normalise_url(str(location))
            if canonical is None:
                raise WebfaceError(f"{location} is not a valid address.")
        else:
            canonical = str(self._local_source_path(location))
        demo_address = self.root / DEMO_ADDRESS_FILE
        if demo_address.exists() and demo_address.read_text() != canonical:
            raise WebfaceError(
                f"The workspace {self.root} holds the demo, whose people and settings would end up in your "
                "dataset. Choose another with -w, or delete that folder."
            )
        return open_source(canonical)

    def _local_source_path(self, location: str | Path) -> Path:
        """Return a source's absolute path. It must exist, and must not overlap the workspace's own files."""
        path = _absolute(Path(location).expanduser())
        root = self.root.resolve()
        if not path.exists():
            raise WebfaceError(
                f"There is no file or folder {location}. A site's address starts with https://."
            )
        if root.is_relative_to(path):
            raise WebfaceError(f"The workspace {self.root} lies inside {location}. Choose another with -w.")
        if path.is_dir() and any(path.is_relative_to(root / name) for name in ("photos", "cache")):
            raise WebfaceError(
                f"The workspace {self.root} keeps its own files in {location}. Choose another with -w."
            )
        return path


def record_input_paths(workspace: Workspace) -> None:
    """Record the paths that the workspace reads, so that a move is followed and nothing is written there."""
    with workspace.catalog.connect() as db:
        sources = db.scalars(select(s.sources.c.location)).all()
    record_paths(workspace.root, [*sources, *map(str, setting_paths(workspace.settings, workspace.root))])


def setting_paths(settings: Settings, root: Path) -> list[Path]:
    """Return the absolute paths of the files and folders that the settings name."""
    values = (getattr(settings, name) for name in declared(MayBePath))
    entries = [entry for value in values for entry in ([value] if isinstance(value, str) else value)]
    paths = [entry for entry in entries if Path(entry).name != entry]  # not a bare name, such as "lfw"
    return [Path(os.path.normpath(from_setting(root.resolve(), path))) for path in paths]


def _map_paths(change: Callable[[Any], str], value: object) -> object:
    """Apply `change` to a setting's path, or to each of its paths. Any other value is left for validation."""
    if isinstance(value, str | Path):
        return change(value)
    return [change(path) for path in value] if isinstance(value, Sequence) else value


def _absolute(path: Path) -> Path:
    # A list that is a symbolic link is not resolved: its relative paths start from where the user sees it.
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
