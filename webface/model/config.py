"""The configuration of a training run: the user's options, completed from the defaults of a recipe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict, TypeVar

from webface.errors import WebfaceError
from webface.model import KEPT_EPOCHS, MODELS, PRECISIONS, RECIPES

Choice = TypeVar("Choice")


class TrainOptions(TypedDict, total=False):
    """The options of `webface train` that affect the trained network. Each may be left out."""

    model: str
    loss: str
    recipe: str
    depth: int
    epochs: int
    steps_per_epoch: int
    batch_size: int
    lr: float
    seed: int
    keep: str
    init: str | Path
    precision: str


@dataclass(frozen=True)
class TrainConfig:
    """The options with their defaults filled in. Together with the export, they determine the whole run."""

    model: str
    loss: str
    recipe: str
    depth: int | None
    epochs: int
    batch_size: int  # summed over all ranks
    seed: int
    # Runs of the first release have none of these.
    steps_per_epoch: int | None = None  # None: an epoch is one pass over the faces
    lr: float | None = None  # None: the recipe's
    keep: str = KEPT_EPOCHS[0]
    init: str | None = None  # the folder of the run whose network this one starts from


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters that `--recipe` selects for a model."""

    optimiser: Literal["sgd", "adamw"]
    epochs: int
    batch_size: int | None  # None: it grows with the dataset
    learning_rate: float
    weight_decay: float
    # The fractions of the run at which the learning rate is divided by ten. None: cosine decay.
    milestones: tuple[float, ...] | None
    warm_up: bool = False
    base_batch_size: int | None = None  # if set, the learning rate is scaled by batch size / this
    batch_norm: bool = False  # add it to the networks whose papers have none
    jitter: bool = False  # augment position, size and lighting, in addition to mirroring
    logit_scale: float | None = None  # of ArcFace and CosFace. None: it grows with the number of classes

    def batch_size_for(self, faces: int) -> int:
        """Return the default batch size. A small dataset needs many steps, and a large one a full GPU."""
        return self.batch_size or min(max(1 << int(math.log2(0.75 * math.sqrt(faces))), 32), 512)

    def logit_scale_for(self, classes: int) -> float:
        """Return the scale of the logits. With few classes, a large scale overfits the training faces."""
        return self.logit_scale or 3 * math.log(classes)

    def learning_rate_at(self, step: int, steps_per_epoch: int, epochs: int, batch_size: int) -> float:
        """Return the scheduled learning rate at a step, counted from 0 at the start of the run."""
        steps = steps_per_epoch * epochs
        rate = self.learning_rate * batch_size / (self.base_batch_size or batch_size)
        if self.warm_up:  # for one epoch, but at most a quarter of the run
            rate *= min((step + 1) / min(steps_per_epoch, steps / 4), 1)
        if self.milestones is None:
            return rate * (1 + math.cos(math.pi * step / steps)) / 2
        return rate * 0.1 ** sum(step >= milestone * steps for milestone in self.milestones)


def make_config(options: TrainOptions, faces: int) -> TrainConfig:
    """Validate the options, and fill in the defaults for a dataset of this many faces."""
    if unknown := sorted(set(options) - set(TrainOptions.__annotations__)):
        raise WebfaceError(f"Training has no option '{unknown[0]}'.")
    model_name = _choose("model", options.get("model"), list(MODELS))
    model = MODELS[model_name]
    loss = _choose(f"loss of {model_name}", options.get("loss"), model.losses)
    recipe_name = _choose("recipe", options.get("recipe"), RECIPES)
    recipe = model.recipes[recipe_name]

    depth = options.get("depth")
    if model.depths:
        depth = _choose("depth", depth, model.depths[recipe_name])
    elif depth is not None:
        with_depths = " or ".join(name for name in MODELS if MODELS[name].depths)
        raise WebfaceError(f"Only {with_depths} has a choice of depth, and {model_name} has none.")

    epochs = options.get("epochs", recipe.epochs)
    batch_size = options.get("batch_size", recipe.batch_size_for(faces))
    seed = options.get("seed", 0)
    if epochs < 0 or seed < 0:
        raise WebfaceError("Neither the number of epochs nor the seed can be negative.")
    if batch_size < 4 or batch_size % 2:
        raise WebfaceError(f"The batch size must be an even number of 4 or more, not {batch_size}.")
    steps_per_epoch, lr, init = options.get("steps_per_epoch"), options.get("lr"), options.get("init")
    if steps_per_epoch is not None and steps_per_epoch < 1:
        raise WebfaceError(f"An epoch needs at least one step, not {steps_per_epoch}.")
    if lr is not None and not 0 < lr < math.inf:
        raise WebfaceError(f"The learning rate must be a number above 0, not {lr}.")
    _choose("precision", options.get("precision"), PRECISIONS)
    return TrainConfig(
        model_name,
        loss,
        recipe_name,
        depth,
        epochs,
        batch_size,
        seed,
        steps_per_epoch=steps_per_epoch,
        lr=lr,
        keep=_choose("epoch to keep", options.get("keep"), KEPT_EPOCHS),
        init=None if init is None else str(Path(init).expanduser().resolve()),
    )


def _choose(option: str, value: Choice | None, choices: Sequence[Choice]) -> Choice:
    """Return `value`, which must be among the choices, or the first choice if it is None."""
    if value is not None and value not in choices:
        raise WebfaceError(f"The {option} must be {' or '.join(map(str, choices))}, not {value}.")
    return choices[0] if value is None else value
