"""The Python API: the command line's verbs, as functions."""

from webface.errors import EmptyDatasetError, WebfaceError
from webface.pipeline.funnel import Funnel, Step
from webface.pipeline.verbs import (
    Built,
    assign,
    build,
    crawl,
    curate,
    detect,
    embed,
    export,
    import_,
    init,
    seed,
    status,
)

__all__ = [
    "Built",
    "EmptyDatasetError",
    "Funnel",
    "Step",
    "WebfaceError",
    "assign",
    "build",
    "crawl",
    "curate",
    "detect",
    "embed",
    "export",
    "import_",
    "init",
    "seed",
    "status",
]
