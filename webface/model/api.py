"""The `train` verb. It needs no catalog, and loads PyTorch only when it is called."""

from importlib.util import find_spec
from pathlib import Path
from typing import Unpack

from webface.errors import WebfaceError
from webface.model.options import TrainOptions
from webface.model.runs import Run

_TRAIN_EXTRA = ("torch", "tensorboard", "onnxscript")


def train(
    export: str | Path,
    workspace: str | Path = "work",
    *,
    out: str | Path | None = None,
    device: str = "auto",
    **options: Unpack[TrainOptions],
) -> Run | None:
    """Train a network on an export, or go on with the run in `out`. Under torchrun, other ranks get None."""
    require_torch()
    from webface.model.training.train import train as train_on

    run_folder = None if out is None else Path(out).expanduser()
    return train_on(Path(export).expanduser(), Path(workspace), run_folder, device, options)


def can_train() -> bool:
    return all(map(find_spec, _TRAIN_EXTRA))


def require_torch() -> None:
    if not can_train():
        raise WebfaceError(
            'This needs PyTorch and its tools. In webface\'s folder, run: pip install ".[train]"'
        )
