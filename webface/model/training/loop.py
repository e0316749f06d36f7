"""The training loop.

Every random draw is determined by the seed and the step's number, so a checkpoint needs no random state.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from webface.errors import WebfaceError
from webface.model import MODELS
from webface.model.config import TrainConfig
from webface.model.devices import default_generator, infer
from webface.model.models import PAIR_LOSSES, build_loss
from webface.model.networks.encoder import Encoder, scale_pixels
from webface.model.runs import Epoch, kept_epoch
from webface.model.scoring.rates import equal_error_accuracy
from webface.model.training.augment import jitter, mirror
from webface.model.training.compilation import compile_if_possible
from webface.model.training.distributed import ProcessGroup
from webface.model.training.loader import BatchLoader, paired_batches, should_preload, shuffled_batches
from webface.model.training.training_set import TrainingSet
from webface.util.arrays import Ints


class Objective(nn.Module):
    """The part of a step that is compiled: augmentation, the encoder and the loss."""

    def __init__(self, encoder: Encoder, loss: nn.Module, use_jitter: bool, use_bf16: bool) -> None:
        super().__init__()
        self.encoder = encoder
        self.loss = loss
        self.use_jitter = use_jitter
        self.use_bf16 = use_bf16

    def forward(self, faces: Tensor, labels: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss and the accuracy on a batch of uint8 faces (n, height, width, channels)."""
        pixels = scale_pixels(faces)
        pixels = mirror(jitter(pixels) if self.use_jitter else pixels)
        with torch.autocast(faces.device.type, torch.bfloat16, enabled=self.use_bf16):
            features = self.encoder.features(pixels.contiguous(memory_format=torch.channels_last))
            loss, scores = self.loss(features, labels, step)
        return loss, (scores.argmax(dim=1) == labels).float().mean()


class Trainer:
    """One rank's network, optimiser and progress. It writes no file."""

    def __init__(
        self, config: TrainConfig, data: TrainingSet, group: ProcessGroup, precision: str = "fp32"
    ) -> None:
        self.config, self.data, self.group, self.precision = config, data, group, precision
        self.model = MODELS[config.model]
        self.recipe = self.model.recipes[config.recipe]
        if config.lr is not None:
            self.recipe = replace(self.recipe, learning_rate=config.lr, base_batch_size=None)
        self._steps_per_pass, self.batch_size = self._sample_batches(pass_number=0).shape
        self.steps_per_epoch: int = config.steps_per_epoch or self._steps_per_pass
        self.steps = self.steps_per_epoch * config.epochs
        if self.batch_size < 4 * group.world_size:
            raise WebfaceError(
                f"A batch of {self.batch_size} is too small for {group.world_size} ranks: each needs 4."
            )

        torch.manual_seed(_derive_seed(config.seed))
        self.encoder = self.model.build_encoder(self.recipe.batch_norm, config.depth)
        self.encoder.window.copy_(torch.from_numpy(data.input_mask()))
        width = sum(self.encoder.heads.values())
        loss = build_loss(config.loss, width, data.classes, self.steps, self.recipe)
        self.objective = Objective(self.encoder, loss, self.recipe.jitter, precision == "bf16")
        self.objective.to(group.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = self._build_optimiser()
        self._forward = self._build_forward()
        self._loader = BatchLoader(data, group.device, preload=should_preload(data, group.device))

        self.step = 0
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}  # the encoder's, at the epoch to keep so far
        self._epoch_sums = torch.zeros(2, device=group.device)  # of the steps' losses and accuracies
        self._epoch_seconds = 0.0

    def run(self) -> Iterator[Epoch | None]:
        """Train to the last step. After each step, yield the epoch that it completed, or else None.

        The caller may take a `checkpoint` at any yield.
        """
        if not self.history:
            self._record(Epoch(0, self._held_out_accuracy()))
        while self.step < self.steps:
            pass_number, steps_done = divmod(self.step, self._steps_per_pass)
            batches = self._shard(self._sample_batches(pass_number))[steps_done:][: self.steps - self.step]
            for faces, labels in self._loader.load(batches):
                started = time.perf_counter()
                self._train_step(faces, labels)
                self._epoch_seconds += time.perf_counter() - started
                yield None if self.step % self.steps_per_epoch else self._end_epoch()

    def checkpoint(self) -> dict[str, Any]:
        """Return the state that `restore` resumes from. Raise an error instead if the run has diverged."""
        self._mean_loss_and_accuracy()
        return {
            "step": self.step,
            "objective": self.objective.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "history": [asdict(epoch) for epoch in self.history],
            "best": self.best_weights,
            "sums": self._epoch_sums,
            "seconds": self._epoch_seconds,
        }

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.step = checkpoint["step"]
        self.objective.load_state_dict(checkpoint["objective"])
        self.optimiser.load_state_dict(checkpoint["optimiser"])
        self.history = [Epoch(**epoch) for epoch in checkpoint["history"]]
        self.best_weights = checkpoint["best"]
        self._epoch_sums.copy_(checkpoint["sums"])
        self._epoch_seconds = checkpoint["seconds"]

    def _train_step(self, faces: Tensor, labels: Tensor) -> None:
        """Take one optimiser step. It reads no value back from the device, so it never waits for a GPU."""
        seed = _derive_seed(self.config.seed, self.step, self.group.rank)
        default_generator(self.group.device).manual_seed(seed)
        for parameter_group in self.optimiser.param_groups:
            parameter_group["lr"] = self.recipe.learning_rate_at(
                self.step, self.steps_per_epoch, self.config.epochs, self.batch_size
            )
        loss, accuracy = self._forward(faces, labels, torch.full((), float(self.step), device=faces.device))
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimiser.step()
        self.optimiser.zero_grad()
        self._epoch_sums += torch.stack([loss.detach(), accuracy])
        self.step += 1

    def _end_epoch(self) -> Epoch:
        started = time.perf_counter()
        loss, accuracy = self._mean_loss_and_accuracy()  # waits for the GPU to catch up
        seconds = self._epoch_seconds + time.perf_counter() - started
        rate = self.optimiser.param_groups[0]["lr"]
        epoch = Epoch(len(self.history), self._held_out_accuracy(), loss, 100 * accuracy, rate, seconds)
        self._epoch_sums.zero_()
        self._epoch_seconds = 0.0
        self._record(epoch)
        return epoch

    def _mean_loss_and_accuracy(self) -> tuple[float, float]:
        """Return the epoch's means, or raise an error if the loss is not finite."""
        loss, accuracy = (self._epoch_sums / self.steps_per_epoch).tolist()
        if not math.isfinite(loss):
            raise WebfaceError(
                f"The run diverged in epoch {len(self.history)}: its loss is {loss}. "
                "Try a lower --lr, another --seed, or --recipe quick."
            )
        return loss, accuracy

    def _record(self, epoch: Epoch) -> None:
        self.history.append(epoch)
        if kept_epoch(self.history, self.config.keep) is epoch:
            self.best_weights = copy.deepcopy(self.encoder.state_dict())

    def _held_out_accuracy(self) -> float:
        indices = self.data.held_out_indices
        self.encoder.eval()
        features = infer(
            self.group.device, self.precision, self.encoder.unit_heads, self.data.pixels[indices]
        )
        self.encoder.train()
        return 100 * equal_error_accuracy(features, self.data.labels[indices])

    def _sample_batches(self, pass_number: int) -> Ints:
        """Return the indices (steps, batch size) of one pass over the faces, alike on every rank."""
        sampler = paired_batches if self.config.loss in PAIR_LOSSES else shuffled_batches
        rng = np.random.default_rng([self.config.seed, pass_number])
        indices = self.data.train_indices
        return indices[sampler(self.data.labels[indices], self.config.batch_size, rng)]

    def _shard(self, batches: Ints) -> Ints:
        """Return this rank's columns of the batches. Their number is even, so that no pair is split."""
        size = self.batch_size // self.group.world_size // 2 * 2
        return batches[:, self.group.rank * size : (self.group.rank + 1) * size]

    def _build_optimiser(self) -> torch.optim.Optimizer:
        """Return the recipe's optimiser. Biases and other one-dimensional parameters get no weight decay."""
        decayed_module = self.objective if self.model.decays_trunk else self.objective.loss
        decayed_ids = {id(parameter) for parameter in decayed_module.parameters() if parameter.dim() > 1}
        trainable = [parameter for parameter in self.objective.parameters() if parameter.requires_grad]
        decayed = [parameter for parameter in trainable if id(parameter) in decayed_ids]
        undecayed = [parameter for parameter in trainable if id(parameter) not in decayed_ids]
        groups = [
            {"params": decayed, "weight_decay": self.recipe.weight_decay},
            {"params": undecayed, "weight_decay": 0},
        ]
        if self.recipe.optimiser == "sgd":
            return torch.optim.SGD(groups, momentum=0.9)
        return torch.optim.AdamW(groups, fused=True)

    def _build_forward(self) -> Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]:
        """Return the objective, made data-parallel if there are several ranks, and compiled on a GPU."""
        device = self.group.device
        forward: nn.Module = self.objective
        if self.group.world_size > 1:
            forward = nn.parallel.DistributedDataParallel(forward)
        return compile_if_possible(forward, device) if device.type == "cuda" else forward


def _derive_seed(*numbers: int) -> int:
    return int(np.random.SeedSequence([len(numbers), *numbers]).generate_state(1)[0])
