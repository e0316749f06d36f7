"""A reconstruction of the two residual-Inception networks of Lu et al. 2017. Both read colour 112×112.

The order of the layers and their channels are the paper's. Kernels and strides follow GoogLeNet.
"""

import torch
from torch import Tensor, nn

from webface.model.networks.batch_norm import convolution

NETWORKS = ("cnn1", "cnn2")
HEADS = {"cls1": 512, "cls2": 512, "cls3": 1024}
FUSED_WIDTH = 256  # a network's heads, after PCA

# 1×1; reduce, 3×3; reduce, 5×5; pool's 1×1. A head and a pool follow each stage.
_STAGES = (
    [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
    [
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (256, 160, 320, 32, 128, 128),
        (192, 96, 208, 16, 48, 64),
    ],
    [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
)


class Lu2017(nn.Module):
    """Both networks side by side. They share their batches and nothing else."""

    def __init__(self) -> None:
        super().__init__()
        self.networks = nn.ModuleDict({name: ThreeHeads() for name in NETWORKS})

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([network(pixels) for network in self.networks.values()], dim=1)


class ThreeHeads(nn.Module):
    """One network. Its features are cls1's, cls2's and cls3's, joined."""

    def __init__(self) -> None:
        super().__init__()
        stem = _Residual(64, 92, [nn.Sequential(_activated(64, 64, 1), convolution(64, 92, 3))])
        self.stem = nn.Sequential(_activated(3, 64, 7, stride=2), _pool(), stem)
        self.stages, channels = nn.ModuleList(), 92
        for blocks in _STAGES:
            stage = nn.Sequential(_pool())
            for widths in blocks:
                stage.append(block := _inception(channels, *widths))
                channels = block.outputs
            self.stages.append(stage)
        cls3 = nn.Sequential(nn.AvgPool2d(4), nn.Flatten())
        self.heads = nn.ModuleList(
            [_side_head(480, pool=5, stride=3), _side_head(512, pool=4, stride=1), cls3]
        )

    def forward(self, pixels: Tensor) -> Tensor:
        maps, features = self.stem(pixels), []
        for stage, head in zip(self.stages, self.heads, strict=True):
            maps = stage(maps)
            features.append(head(maps))
        return torch.cat(features, dim=1)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, branches: list[nn.Module]) -> None:
        super().__init__()
        self.outputs = outputs
        self.branches, self.shortcut = nn.ModuleList(branches), convolution(inputs, outputs, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(torch.cat([branch(maps) for branch in self.branches], dim=1) + self.shortcut(maps))


def _inception(
    inputs: int, one: int, to_three: int, three: int, to_five: int, five: int, pooled: int
) -> _Residual:
    branches: list[nn.Module] = [
        convolution(inputs, one, 1),
        nn.Sequential(_activated(inputs, to_three, 1), convolution(to_three, three, 3)),
        nn.Sequential(_activated(inputs, to_five, 1), convolution(to_five, five, 5)),
        nn.Sequential(_pool(stride=1), convolution(inputs, pooled, 1)),
    ]
    return _Residual(inputs, one + three + five + pooled, branches)


def _side_head(inputs: int, pool: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.AvgPool2d(pool, stride), _activated(inputs, 128, 1), nn.Flatten(), nn.Linear(128 * 4 * 4, 512)
    )


def _activated(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return convolution(inputs, outputs, kernel, stride).append(nn.ReLU(inplace=True))


def _pool(stride: int = 2) -> nn.MaxPool2d:
    return nn.MaxPool2d(3, stride, padding=1)
