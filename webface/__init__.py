"""Turn name-tagged photos into a clean, documented face dataset. See `webface.pipeline` and `load`."""

import os
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# ONNX Runtime reads this as it loads, so it is set before any of our modules can import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    """Import `load` on first use, since it brings pandas."""
    if name != "load":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("webface.pipeline.loading").load
