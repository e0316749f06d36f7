"""Choose a run's folder and lock it. A folder that holds anything but this same run is never written to."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from webface.dataset.training_manifest import TrainingManifest
from webface.errors import WebfaceError
from webface.model import KEPT_EPOCHS, MODELS, RECIPES
from webface.model.config import TrainConfig
from webface.model.runs import CHECKPOINT_FILE, DATASET_FILE, PEOPLE_FILE, Run, is_run, read_run
from webface.model.training.fine_tuning import inherit, read_initial_run
from webface.model.training.training_set import TrainingSet
from webface.util.files import visible_entries, write_atomic
from webface.util.locks import lock_folder


def choose_run_folder(
    out: Path | None, workspace: Path, config: TrainConfig, export: TrainingManifest
) -> Path:
    """Return `out`, or else a folder in the workspace: the one where this run began, or the first unused."""
    if out is None:
        runs, name = workspace / "runs", _default_name(config)
        existing = [path for path in sorted(runs.glob(f"{name}*")) if is_run(path)]
        numbered = (runs / f"{name}-{number}" for number in count(2))
        out = next(
            path for path in chain(existing, [runs / name], numbered) if not _conflict(path, config, export)
        )
    if out.resolve().is_relative_to(export.folder.resolve()):
        raise WebfaceError(f"The run would lie inside the export {export.folder}. Choose another with --out.")
    _require_no_conflict(out, config, export)
    return out


@contextmanager
def open_run(
    folder: Path, config: TrainConfig, export: TrainingManifest, data: TrainingSet, precision: str
) -> Iterator[Run]:
    """Lock the folder for the length of the block, and yield its run, which is created if there is none."""
    with lock_folder(folder, busy=f"Another command is training in {folder}."):
        for partial_file in folder.glob(".*.partial"):
            partial_file.unlink()
        _require_no_conflict(folder, config, export)  # another run may have started while faces were aligned
        if is_run(folder):
            run = read_run(folder)
            if run.plan != config:  # it is given more epochs
                run = replace(run, plan=config, finished=False)
                run.save()
        else:
            train_labels = data.labels[data.train_indices]
            run = Run(
                folder,
                config,
                export=str(export.folder.resolve()),
                export_sha256=export.sha256,
                people=data.classes,
                faces=len(train_labels),
                held_out_people=len(np.unique(data.labels[data.held_out_indices])),
                chance=100 * np.bincount(train_labels).max() / len(train_labels),
                precision=precision,
            )
            run.save()
        if not run.finished and not (folder / PEOPLE_FILE).exists():
            _record_training_set(run, export)
        yield run


def _record_training_set(run: Run, export: TrainingManifest) -> None:
    """Write what the overlap check needs to know. The list of people comes last, and marks it as done."""
    dataset, names = export.description_as_read(), export.names
    if initial_run := read_initial_run(run.plan):
        dataset, names = inherit(dataset, names, initial_run)
    write_atomic(run.folder / DATASET_FILE, json.dumps(dataset, indent=2).encode() + b"\n")
    write_atomic(run.folder / PEOPLE_FILE, json.dumps(sorted(names), indent=0).encode())


def _default_name(config: TrainConfig) -> str:
    """Return the model's name, its depth, and the options that differ from the default: "ni2020-seed1"."""
    model = MODELS[config.model]
    suffixes = {
        str(config.depth): config.depth is not None,
        config.loss: config.loss != model.losses[0],
        config.recipe: config.recipe != RECIPES[0],
        f"epochs{config.epochs}": config.epochs != model.recipes[config.recipe].epochs,
        f"steps{config.steps_per_epoch}": config.steps_per_epoch is not None,
        f"lr{config.lr}": config.lr is not None,
        config.keep: config.keep != KEPT_EPOCHS[0],
        "init": config.init is not None,
        f"seed{config.seed}": config.seed != 0,
    }
    return "-".join([config.model, *(suffix for suffix, applies in suffixes.items() if applies)])


def _require_no_conflict(folder: Path, config: TrainConfig, export: TrainingManifest) -> None:
    """Raise an error unless the folder is free, or holds this run, if perhaps with fewer epochs."""
    if is_run(folder) and (run := read_run(folder)).plan.epochs < config.epochs:
        shorter = replace(config, epochs=run.plan.epochs)
        if not _conflict(folder, shorter, export):
            if len(run.history) > 1 and not (folder / CHECKPOINT_FILE).is_file():
                raise WebfaceError(
                    f"{folder} cannot be given more epochs: it has lost its {CHECKPOINT_FILE}."
                )
            return
    if conflict := _conflict(folder, config, export):
        raise WebfaceError(f"{folder} {conflict}. Choose another folder with --out.")


def _conflict(folder: Path, config: TrainConfig, export: TrainingManifest) -> str | None:
    """Return why this run cannot use the folder, as the rest of a sentence about it, or None if it can."""
    if not is_run(folder):
        is_in_use = folder.exists() and (not folder.is_dir() or visible_entries(folder))
        return "is in use, and is not a run" if is_in_use else None
    run = read_run(folder)
    requested = asdict(config)
    differences = [
        f"{name} {'unset' if value is None else value}"
        for name, value in asdict(run.plan).items()
        if value != requested[name]
    ]
    if run.export_sha256 != export.sha256:
        differences.append("another export, or an earlier state of this one")
    return f"holds a run with {', '.join(differences)}" if differences else None
