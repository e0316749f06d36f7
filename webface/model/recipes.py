"""How to train: each paper's way, and a quick way that suits a dataset of any size."""

import math
from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    optimiser: Literal["sgd", "adamw"]
    epochs: int
    batch_size: int | None  # None grows with the dataset
    rate: float
    decay: float
    drops: tuple[float, ...] | None  # shares of the run after which the rate falls tenfold; None is a cosine
    warm_up: bool = False
    rate_is_for: int | None = None  # the batch size to which the rate is proportional
    norm: bool = False  # batch normalisation where the paper has none
    jitter: bool = False  # small changes of place, size and light, beside mirroring
    scale: float | None = None  # of ArcFace's and CosFace's logits; None grows with the number of people

    def batch_size_for(self, faces: int) -> int:
        """Small sets need many steps, and large ones a batch that fills a GPU."""
        return self.batch_size or min(max(1 << int(math.log2(0.75 * math.sqrt(faces))), 32), 512)

    def scale_for(self, classes: int) -> float:
        """With few people, a large scale learns the training faces by heart, and little else."""
        return self.scale or 3 * math.log(classes)

    def rate_at(self, step: int, steps_per_epoch: int, epochs: int, batch_size: int) -> float:
        steps = steps_per_epoch * epochs
        rate = self.rate * batch_size / (self.rate_is_for or batch_size)
        if self.warm_up:  # for one epoch, unless that is much of the run
            rate *= min((step + 1) / min(steps_per_epoch, steps / 4), 1)
        if self.drops is None:
            return rate * (1 + math.cos(math.pi * step / steps)) / 2
        return rate * 0.1 ** sum(step >= share * steps for share in self.drops)


QUICK = Recipe("adamw", 20, None, rate=1e-3, decay=0.05, drops=None, warm_up=True, norm=True, jitter=True)
QUICK_SMALL = replace(QUICK, epochs=60, rate=3e-3)

YI_PAPER = Recipe("sgd", 50, 128, rate=0.01, decay=5e-4, drops=(0.5, 0.75, 0.9))
NI_PAPER = Recipe("sgd", 60, 64, rate=0.01, decay=5e-4, drops=(0.5, 0.75, 0.9))
# 32,000 steps of 512 are 33 epochs of CASIA-WebFace.
ARCFACE_PAPER = Recipe(
    "sgd", 33, 512, rate=0.1, decay=5e-4, drops=(20 / 32, 28 / 32), warm_up=True, rate_is_for=512, scale=64
)
LU_PAPER = replace(ARCFACE_PAPER, batch_size=128)
