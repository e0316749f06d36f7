"""Choose PyTorch's device, and run inference there."""

import ctypes
import os
import platform
import re
import sys
from collections.abc import Callable

import torch
from torch import Tensor

from webface.errors import WebfaceError
from webface.model.networks.encoder import scale_pixels
from webface.util.arrays import Floats, Pixels

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def choose_device(name: str) -> torch.device:
    """Set up and return the device for "auto", "cpu" or "cuda". Under torchrun, each rank has its own GPU."""
    if name not in ("auto", "cpu", "cuda"):
        raise WebfaceError(f"The device must be auto, cpu or cuda, not {name}.")
    if name == "cuda" and not torch.cuda.is_available():
        raise WebfaceError(
            "A GPU was asked for, but PyTorch sees none. Check the driver, or use --device cpu."
        )
    if name == "cpu" or not torch.cuda.is_available():
        _keep_freed_memory()
        return torch.device("cpu")
    index = int(os.environ.get("LOCAL_RANK", 0))
    if index >= torch.cuda.device_count():
        raise WebfaceError(f"This machine has more ranks than its {torch.cuda.device_count()} GPUs.")
    if problem := _missing_kernels(index):
        if name == "cuda":
            raise WebfaceError(f"{problem} Install a build of PyTorch for that card, or use --device cpu.")
        print(f"{problem} Using the CPU.", file=sys.stderr)  # not `log`: the loop must run without rich
        return choose_device("cpu")
    torch.cuda.set_device(index)
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", index)


def default_generator(device: torch.device) -> torch.Generator:
    """Return the device's random generator. Seeding it is much faster than `torch.manual_seed`."""
    return torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator


def describe_device(device: torch.device, precision: str) -> str:
    """Return the device's name and precision, as in "the CPU, in fp32"."""
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
    return f"{name}, in {precision}"


@torch.no_grad()
def infer(device: torch.device, precision: str, network: Callable[[Tensor], Tensor], faces: Pixels) -> Floats:
    """Return the output (n, d) of a network in evaluation mode for faces (n, height, width, channels)."""
    batch_size = 256 if device.type == "cuda" else 32
    with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16"):
        outputs = [
            network(scale_pixels(torch.tensor(faces[start : start + batch_size], device=device))).float()
            for start in range(0, len(faces), batch_size)
        ]
    return torch.cat(outputs).cpu().numpy()


def _missing_kernels(index: int) -> str | None:
    """Return a sentence that names the GPU, if this build of PyTorch has no kernels that run on it."""
    major, minor = torch.cuda.get_device_capability(index)
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))  # none on ROCm
    # Machine code ("sm") runs on later cards of its major version, and PTX ("compute") on any later card.
    if not targets or any(
        (int(target_major), int(target_minor)) <= (major, minor)
        and (kind == "compute" or int(target_major) == major)
        for kind, target_major, target_minor in targets
    ):
        return None
    return (
        f"PyTorch {torch.__version__} does not support the {torch.cuda.get_device_name(index)} "
        f"(compute capability {major}.{minor})."
    )


def _keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the kernel. New pages would cost a quarter of each step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
