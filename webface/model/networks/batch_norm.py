"""Batch normalisation as scaffolding: put up behind a layer for training, and folded into it afterwards."""

import torch
from torch import nn

# A scale and a shift per channel can move back across these.
_LINEAR = (nn.AvgPool2d, nn.Flatten)


def convolution(
    inputs: int, outputs: int, kernel: int, stride: int = 1, padding: int | None = None, norm: bool = True
) -> nn.Sequential:
    """A He-initialised convolution, padded to keep the size unless `padding` is given."""
    layer = nn.Conv2d(
        inputs, outputs, kernel, stride, kernel // 2 if padding is None else padding, bias=not norm
    )
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs)) if norm else nn.Sequential(layer)


def dense(inputs: int, outputs: int, norm: bool = True) -> nn.Sequential:
    layer = nn.Linear(inputs, outputs, bias=not norm)
    return nn.Sequential(layer, nn.BatchNorm1d(outputs)) if norm else nn.Sequential(layer)


@torch.no_grad()
def fold_batch_norm(network: nn.Module) -> None:
    """Remove each normalisation that follows a layer, and leave the network's output as it was."""
    for chain in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        before = None
        for name, layer in list(chain.named_children()):
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d) and before is not None:
                assert layer.running_mean is not None
                assert layer.running_var is not None
                scale = layer.weight / (layer.running_var + layer.eps).sqrt()
                bias = 0 if before.bias is None else before.bias
                before.weight.mul_(scale.view(-1, *[1] * (before.weight.dim() - 1)))
                before.bias = nn.Parameter((bias - layer.running_mean) * scale + layer.bias)
                delattr(chain, name)
            elif not isinstance(layer, _LINEAR):
                before = layer if isinstance(layer, nn.Conv2d | nn.Linear) else None
