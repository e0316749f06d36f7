"""`--init RUN`: start from another run's network, and inherit the record of whom it was trained on."""

from pathlib import Path
from typing import Any

from webface.errors import WebfaceError
from webface.model.config import TrainConfig
from webface.model.networks.encoder import Encoder
from webface.model.runs import CHECKPOINT_FILE, DATASET_FILE, PEOPLE_FILE, Run, is_run, read_finished_run
from webface.model.weights import parse_state


def read_initial_run(config: TrainConfig) -> Run | None:
    """Return the run that `--init` names, if any. Raise an error if this run cannot start from it."""
    if config.init is None:
        return None
    if not is_run(folder := Path(config.init)):
        raise WebfaceError(f"--init needs a run's folder, and {folder} is not one.")
    run = read_finished_run(folder)
    for option in ("model", "depth", "recipe"):  # the recipes differ in batch normalisation
        if (value := getattr(run.plan, option)) != getattr(config, option):
            raise WebfaceError(f"To start from {folder}, give its {option} too: --{option} {value}.")
    # weights.pt will not do, since its batch normalisation is folded away.
    if not (folder / CHECKPOINT_FILE).is_file():
        raise WebfaceError(f"--init needs the run's {CHECKPOINT_FILE}, and {folder} has none.")
    return run


def load_initial_weights(encoder: Encoder, run: Run) -> None:
    """Load the run's kept epoch. The input mask stays that of the new training faces."""
    path = run.folder / CHECKPOINT_FILE
    try:
        encoder.load_state_dict(parse_state(path.read_bytes(), path)["best"] | {"window": encoder.window})
    except (KeyError, RuntimeError, TypeError) as error:
        raise WebfaceError(f"{path} is not a checkpoint of a {run.plan.model} network.") from error


def inherit(dataset: dict[str, Any], names: list[str], run: Run) -> tuple[dict[str, Any], list[str]]:
    """Add the run's people to `names`, and keep only the clearances that hold for both training sets."""
    earlier = run.read(DATASET_FILE)
    cleared_lists = {entry["sha256"] for entry in earlier["benchmarks_cleared"]}
    inherited = {
        "benchmarks_cleared": [
            entry for entry in dataset["benchmarks_cleared"] if entry["sha256"] in cleared_lists
        ],
        "held_out": dataset.get("held_out") if dataset.get("held_out") == earlier.get("held_out") else None,
    }
    return dataset | inherited, list({*names, *run.read(PEOPLE_FILE)})
