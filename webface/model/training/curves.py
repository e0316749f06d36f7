"""TensorBoard's curves of a run."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from webface.model.history import Epoch


class Curves:
    """Drawn anew from the checkpoint's history, so that a run that was stopped has no point twice."""

    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self._writer, self._drawn = SummaryWriter(folder), 0

    def draw(self, history: Sequence[Epoch]) -> None:
        for epoch in history[self._drawn :]:
            for name, value in asdict(epoch).items():
                if name != "number" and value is not None:
                    self._writer.add_scalar(name, value, epoch.number)
        self._writer.flush()
        self._drawn = len(history)

    def close(self) -> None:
        self._writer.close()
