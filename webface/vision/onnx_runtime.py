"""Open ONNX Runtime sessions on the chosen device, with no silent fallback to the CPU."""

from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from webface.errors import WebfaceError
from webface.util.arrays import Floats

_CUDA = "CUDAExecutionProvider"


def choose_device(setting: str) -> str:
    """Resolve the `device` setting to "cpu" or "cuda". "auto" is CUDA if the GPU build is installed."""
    has_cuda = _CUDA in onnxruntime.get_available_providers()
    if setting == "cuda" and not has_cuda:
        raise WebfaceError(
            "A GPU was asked for, but this ONNX Runtime has no CUDA support. "
            "Run `make install GPU=1`, or run `webface init --device cpu`."
        )
    return "cuda" if has_cuda and setting != "cpu" else "cpu"


def to_nchw(images: list[Image.Image], bands: str = "RGB") -> Floats:
    """Stack images of one size as a network's input (n, bands, height, width), with values of 0-255."""
    planes = b"".join([image.tobytes("raw", band) for image in images for band in bands])
    return np.frombuffer(planes, np.uint8).astype(np.float32).reshape(len(images), -1, *images[0].size[::-1])


def open_session(path: Path, device: str, edited: bytes | None = None) -> onnxruntime.InferenceSession:
    """Load a network, or an `edited` copy of it, on "cpu" or "cuda". Raise `WebfaceError` if that fails."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a process per core beats threads within one network
    options.enable_mem_pattern = False  # it would keep a memory plan for every photo size
    options.log_severity_level = 3
    providers: list[object] = ["CPUExecutionProvider"]
    if device == "cuda":
        onnxruntime.preload_dlls()
        # The default tries every convolution algorithm again for each new photo size.
        providers.insert(0, (_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}))
    try:
        session = onnxruntime.InferenceSession(edited or path, options, providers=providers)
    except Exception as error:  # ONNX Runtime's errors have no narrower base class.
        raise WebfaceError(f"The pack is unusable: ONNX Runtime cannot load {path}: {error}") from error
    # By default, ONNX Runtime falls back to the CPU when CUDA fails, at the start or later.
    session.disable_fallback()
    if device == "cuda" and _CUDA not in session.get_providers():
        raise WebfaceError(
            "A GPU was asked for, but ONNX Runtime could not start on it. "
            "It needs NVIDIA's driver 580 or later, and a card of compute capability 7.5 or more. "
            "To use the CPU, run `webface init --device cpu`."
        )
    return session
