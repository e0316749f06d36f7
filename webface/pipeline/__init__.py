"""The Python API: the command line's verbs, as functions."""

from webface.errors import EmptyDatasetError, WebfaceError
from webface.model.api import train
from webface.model.evaluation.results import Evaluation
from webface.model.runs import Run
from webface.pipeline.evaluation import evaluate
from webface.pipeline.funnel import Funnel, Step
from webface.pipeline.preview import Preview
from webface.pipeline.verbs import (
    Built,
    assign,
    build,
    crawl,
    curate,
    detect,
    dry_run,
    embed,
    export,
    import_,
    init,
    report,
    seed,
    status,
)

__all__ = [
    "Built",
    "EmptyDatasetError",
    "Evaluation",
    "Funnel",
    "Preview",
    "Run",
    "Step",
    "WebfaceError",
    "assign",
    "build",
    "crawl",
    "curate",
    "detect",
    "dry_run",
    "embed",
    "evaluate",
    "export",
    "import_",
    "init",
    "report",
    "seed",
    "status",
    "train",
]
