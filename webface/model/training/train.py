"""`webface train` from start to end: prepare the data, resume, run the loop, log it, and save the model."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from webface.dataset.training_manifest import read_training_manifest
from webface.errors import WebfaceError
from webface.model import MODELS
from webface.model.config import TrainConfig, TrainOptions, make_config
from webface.model.devices import choose_device, describe_device
from webface.model.precision import choose_precision, precision_by_hardware
from webface.model.runs import CHECKPOINT_FILE, TENSORBOARD_FOLDER, Epoch, Run, is_run, read_run
from webface.model.training.distributed import process_group
from webface.model.training.face_cache import aligned_faces
from webface.model.training.fine_tuning import load_initial_weights, read_initial_run
from webface.model.training.loop import Trainer
from webface.model.training.run_folder import choose_run_folder, open_run
from webface.model.training.save_model import save_model
from webface.model.training.training_set import TrainingSet, held_out_people
from webface.model.weights import parse_state, save_state
from webface.util.console import log, progress_bar
from webface.util.files import make_private
from webface.util.tracked_inputs import require_outside_inputs

_CHECKPOINT_SECONDS = 120


def train_network(
    export_folder: Path,
    workspace: Path,
    out: Path | None,
    device_name: str,
    options: TrainOptions,
    log_epochs: bool,
) -> Run | None:
    """Train or resume a run, and return it finished. Under torchrun, all ranks but 0 return None."""
    export = read_training_manifest(export_folder)
    held_out_people(
        export.people, export.val_people
    )  # refuses too small a dataset, before anything is written
    config = make_config(options, len(export.files))
    device = choose_device(device_name)
    folder = choose_run_folder(out, workspace, config, export)
    if not (folder / CHECKPOINT_FILE).exists():
        read_initial_run(config)
    precision = _precision(folder, device, config, options.get("precision"))
    require_outside_inputs(workspace, folder)
    make_private(workspace)
    pixels = aligned_faces(export, MODELS[config.model].crop_spec, workspace / "cache")
    data = TrainingSet.split(pixels, export.people, export.val_people)

    with _explain_out_of_memory(config), ExitStack() as stack:
        with process_group(device) as group:
            if not group.all_equal(f"{config} {export.sha256}".encode()):
                raise WebfaceError("The ranks were given different exports or options.")
            precision = group.broadcast(precision.encode()).decode()
            trainer = Trainer(config, data, group, precision)
            if not group.is_main:
                _train_on_other_rank(trainer, folder)
                return None
            run = stack.enter_context(open_run(folder, config, export, data, precision))
            run = _train_on_main_rank(trainer, run, log_epochs)
        if not run.finished:  # outside the process group, so that the other ranks need not wait
            trainer.encoder.load_state_dict(trainer.best_weights)
            people = np.where(np.isin(export.people, export.val_people), -1, export.people)
            save_model(folder, trainer.encoder, data.pixels, people, device, precision)
            run = replace(run, finished=True)
            run.save()
        return run


def _precision(folder: Path, device: torch.device, config: TrainConfig, requested: str | None) -> str:
    """Return the precision that the run began with, or else the requested one, or else the faster."""
    if not is_run(folder):
        return requested or choose_precision(device, config.model)
    precision = read_run(folder).precision or precision_by_hardware(device)
    if requested not in (None, precision):
        raise WebfaceError(f"{folder} holds a run in {precision}. Choose another folder with --out.")
    return precision


def _train_on_main_rank(trainer: Trainer, run: Run, log_epochs: bool) -> Run:
    """Run the loop while writing checkpoints and logs. Return the run with its history."""
    group = trainer.group
    if group.broadcast(b"finished" if run.finished else b""):
        log(f"{run.folder} is finished already.")
        return run
    checkpoint_path = run.folder / CHECKPOINT_FILE
    _resume(trainer, checkpoint_path)
    _log_start(trainer, run)

    # Its events are rewritten from the checkpoint's history, so a resumed run logs no epoch twice.
    shutil.rmtree(run.folder / TENSORBOARD_FOLDER, ignore_errors=True)
    tensorboard = SummaryWriter(run.folder / TENSORBOARD_FOLDER)
    with closing(tensorboard), progress_bar("Train", trainer.steps) as bar:
        _write_scalars(tensorboard, trainer.history)
        epochs_written = len(trainer.history)
        bar.advance(trainer.step)
        saved_at = time.monotonic()
        has_warned = False
        for epoch in trainer.run():
            bar.advance(1)
            if epoch or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                save_state(checkpoint_path, trainer.checkpoint())
                saved_at = time.monotonic()
            if epoch:
                run = replace(run, history=tuple(trainer.history))
                run.save()
                _write_scalars(tensorboard, run.history[epochs_written:])
                epochs_written = len(run.history)
                if log_epochs:
                    _log_epoch(epoch, run)
                if not has_warned and epoch.number < run.plan.epochs and (warning := run.trouble()):
                    log(warning)
                    has_warned = True
    _require_equal_weights(trainer)
    if group.world_size > 1:
        log(f"All {group.world_size} ranks agree on their weights.")
    return replace(run, history=tuple(trainer.history))


def _train_on_other_rank(trainer: Trainer, folder: Path) -> None:
    """Run the loop in step with rank 0, without touching the run's folder."""
    is_finished = trainer.group.broadcast()
    if not is_finished:
        _resume(trainer, folder / CHECKPOINT_FILE)
        for _ in trainer.run():
            pass
        _require_equal_weights(trainer)


def _resume(trainer: Trainer, path: Path) -> None:
    """Restore every rank from the checkpoint, which rank 0 broadcasts. With none, apply `--init`."""
    group = trainer.group
    if checkpoint := group.broadcast(path.read_bytes() if group.is_main and path.exists() else b""):
        try:
            trainer.restore(parse_state(checkpoint, path))
        except (KeyError, RuntimeError, ValueError, TypeError) as error:
            raise WebfaceError(f"{path} is not a checkpoint of this run.") from error
    elif initial_run := read_initial_run(trainer.config):
        load_initial_weights(trainer.encoder, initial_run)


def _log_start(trainer: Trainer, run: Run) -> None:
    config, group = trainer.config, trainer.group
    ranks = f", over {group.world_size} ranks" if group.world_size > 1 else ""
    log(
        f"Training {config.model} ({config.loss}, {config.recipe} recipe) on "
        f"{describe_device(group.device, trainer.precision)}{ranks}.\n"
        f"{run.faces:,} faces of {run.people:,} people, with {run.held_out_people} more people held out."
    )
    if trainer.step:
        log(f"Resuming from step {trainer.step:,} of {trainer.steps:,}.")


def _log_epoch(epoch: Epoch, run: Run) -> None:
    log(
        f"Epoch {epoch.number}/{run.plan.epochs}: loss {epoch.loss:.3f}, "
        f"training accuracy {epoch.accuracy:.1f}%, "
        f"held-out verification {epoch.held_out:.1f}%, {epoch.seconds:.0f} s"
    )


def _write_scalars(tensorboard: SummaryWriter, epochs: Sequence[Epoch]) -> None:
    for epoch in epochs:
        for name, value in asdict(epoch).items():
            if name != "number" and value is not None:
                tensorboard.add_scalar(name, value, epoch.number)
    tensorboard.flush()


def _require_equal_weights(trainer: Trainer) -> None:
    if trainer.group.world_size == 1:
        return
    parameters = trainer.objective.parameters()
    weights = b"".join(parameter.detach().cpu().numpy().tobytes() for parameter in parameters)
    if not trainer.group.all_equal(weights):
        raise WebfaceError("The ranks ended with different weights, so the run cannot be trusted.")


@contextmanager
def _explain_out_of_memory(config: TrainConfig) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise WebfaceError(
            f"The GPU ran out of memory. Try a --batch-size under {config.batch_size}."
        ) from error
