"""A training run on disk: the files in its folder, and the record that run.json holds."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from webface.errors import WebfaceError
from webface.model.config import TrainConfig

RUN_FILE = "run.json"
DATASET_FILE = "dataset.json"  # the export's, with the counts of the faces that the run read
PEOPLE_FILE = "people.json"
CHECKPOINT_FILE = "checkpoint.pt"
WEIGHTS_FILE = "weights.pt"
ONNX_FILE = "model.onnx"
SCORING_FILE = "scoring.npz"
TENSORBOARD_FOLDER = "tensorboard"


@dataclass(frozen=True)
class Epoch:
    """One epoch's metrics, with accuracies in percent. Epoch 0, the untrained network, has only `held_out`.

    The fields' names are stored in run.json, in checkpoints and as TensorBoard's tags.
    """

    number: int
    held_out: float  # verification accuracy on the held-out people: 100 minus the equal error rate
    loss: float | None = None
    accuracy: float | None = None  # classification accuracy on the training faces
    rate: float | None = None  # the learning rate of its last step
    seconds: float = 0  # spent in training steps, without validation


def kept_epoch(history: Sequence[Epoch], keep: str) -> Epoch:
    """Return the "last" epoch, or the trained one with the "best" held-out accuracy, the later in a tie."""
    if keep == "last":
        return history[-1]
    return max(history[1:] or history, key=lambda epoch: (epoch.held_out, epoch.number))


@dataclass(frozen=True)
class Run:
    """A training run, finished or not. Every field but `folder` is a key of its run.json."""

    folder: Path
    plan: TrainConfig
    export: str  # the export's folder
    export_sha256: str
    people: int  # trained on, without those held out
    faces: int  # likewise
    held_out_people: int
    chance: float  # the accuracy, in percent, of always predicting the largest class
    history: tuple[Epoch, ...] = ()
    finished: bool = False
    precision: str | None = None  # the first release did not record it

    @property
    def best(self) -> Epoch:
        """The epoch whose weights the run keeps."""
        return kept_epoch(self.history, self.plan.keep)

    @property
    def initial_state(self) -> str:
        """What to call epoch 0."""
        return "at the start" if self.plan.init else "untrained"

    @property
    def seconds(self) -> float:
        return sum(epoch.seconds for epoch in self.history)

    def seconds_to(self, accuracy: float) -> float | None:
        """Return the training time until the training accuracy first reached this percentage, if it did."""
        reached = [epoch.number for epoch in self.history if (epoch.accuracy or 0) >= accuracy]
        return sum(epoch.seconds for epoch in self.history[: reached[0] + 1]) if reached else None

    def trouble(self) -> str | None:
        """Return a warning with advice if the run does not seem to be learning, or else None."""
        untrained, latest = self.history[0], self.history[-1]
        if latest.accuracy is None or latest.number < min(2, self.plan.epochs):
            return None
        is_final = latest.number == self.plan.epochs
        is_near_chance = latest.accuracy < self.chance + min(self.chance, (100 - self.chance) / 4)
        loss_has_stalled = (latest.loss or 0) > 0.98 * (self.history[-2].loss or 0)
        if is_near_chance and (is_final or loss_has_stalled):
            symptom = f"its training accuracy is {latest.accuracy:.1f}%, and guessing gets {self.chance:.1f}%"
        elif is_final and self.best.held_out <= untrained.held_out < 100:
            symptom = f"it does no better on the held-out people than it did {self.initial_state}"
        else:
            return None
        advice = "It may need more epochs or more faces."
        if self.plan.recipe == "paper":
            advice = "The paper's recipe needs a large dataset and many steps: try --recipe quick."
        return f"This run is not learning: after epoch {latest.number} {symptom}. {advice}"

    def save(self) -> None:
        """Write run.json."""
        # Imported late: the training loop uses this module, and must load only PyTorch and NumPy.
        from webface.util.files import write_atomic

        record = asdict(self)
        del record["folder"]
        write_atomic(self.folder / RUN_FILE, (json.dumps(record, indent=2) + "\n").encode())

    def read(self, name: str) -> Any:
        """Return the parsed content of a JSON file in the run's folder."""
        return _read_json(self.folder / name)


def is_run(folder: Path) -> bool:
    return (folder / RUN_FILE).is_file()


def read_run(folder: Path) -> Run:
    record = _read_json(folder / RUN_FILE)
    try:
        config = TrainConfig(**record["plan"])
        history = tuple(Epoch(**epoch) for epoch in record["history"])
        return Run(folder, **record | {"plan": config, "history": history})
    except (KeyError, TypeError) as error:
        raise WebfaceError(f"{folder / RUN_FILE} is not the record of a webface run.") from error


def read_finished_run(folder: Path) -> Run:
    run = read_run(folder)
    if not run.finished:
        raise WebfaceError(f"The run in {folder} is not finished. Repeat its `webface train` command first.")
    return run


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise WebfaceError(f"{path} is damaged: {error}.") from error
