"""Choose between bf16 and fp32. Without hardware for it, bf16 is emulated, and several times slower."""

import time
from functools import cache

import torch

from webface.model import MODELS

_MIN_SPEEDUP = 1.15  # well clear of both kinds of CPU, so that one machine always makes the same choice
_REPEATS = 5


def choose_precision(device: torch.device, model: str) -> str:
    """Return "bf16" if that runs the model faster on the device, and otherwise "fp32"."""
    if precision_by_hardware(device) == "bf16":
        return "bf16"
    may_gain = device.type == "cpu" and not MODELS[model].is_small
    return "bf16" if may_gain and cpu_bf16_speedup() > _MIN_SPEEDUP else "fp32"


def precision_by_hardware(device: torch.device) -> str:
    """Return "bf16" if the device has matrix units for it. Runs that record no precision used this rule."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "bf16" if torch.cpu._is_amx_tile_supported() else "fp32"


@cache
def cpu_bf16_speedup() -> float:
    """Time a typical convolution's forward and backward passes, and return fp32's time over bf16's."""
    return _convolution_seconds(torch.float32) / _convolution_seconds(torch.bfloat16)


def _convolution_seconds(dtype: torch.dtype) -> float:
    inputs, weights = (
        torch.ones(shape, dtype=dtype).contiguous(memory_format=torch.channels_last).requires_grad_()
        for shape in ((8, 96, 25, 25), (96, 96, 3, 3))
    )
    seconds = []
    with torch.enable_grad():
        for _ in range(_REPEATS):
            started = time.perf_counter()
            outputs = torch.nn.functional.conv2d(inputs, weights, padding=1)
            torch.autograd.grad(outputs, (inputs, weights), outputs.detach())
            seconds.append(time.perf_counter() - started)
    return min(seconds)  # the one that other processes disturbed least
