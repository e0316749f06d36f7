"""Turn name-tagged photos into a clean, documented face dataset. The API is `webface.pipeline`."""

import os

__version__ = "0.1.0"

# ONNX Runtime reads this as it loads, so it is set before any of our modules can import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
