"""What is recorded of each epoch, and which one a run keeps."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Epoch:
    """Accuracies are in percent. Epoch 0 is the untrained network, which has only `held_out`."""

    number: int
    held_out: float  # verification of the held-out people, where both kinds of error are equally common
    loss: float | None = None
    accuracy: float | None = None  # at naming the training faces
    rate: float | None = None
    seconds: float = 0  # of training steps alone


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    """The trained epoch that did best on the held-out people; of equals, the last."""
    return max(history[1:] or history, key=lambda epoch: (epoch.held_out, epoch.number))
