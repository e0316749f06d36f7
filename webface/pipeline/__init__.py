"""The Python API: the command line's verbs, as functions."""

from webface.errors import EmptyDatasetError, WebfaceError
from webface.model.evaluation.results import Evaluation
from webface.model.runs import Run
from webface.pipeline.erasure.forget import Erasure, forget
from webface.pipeline.erasure.prune import Pruned, prune
from webface.pipeline.evaluation import evaluate
from webface.pipeline.exporting import Built, datasheet, export
from webface.pipeline.funnel import Funnel, Step
from webface.pipeline.preview import Preview
from webface.pipeline.verbs import (
    assign,
    build,
    crawl,
    curate,
    detect,
    dry_run,
    embed,
    import_,
    init,
    report,
    seed,
    status,
    train,
)

__all__ = [
    "Built",
    "EmptyDatasetError",
    "Erasure",
    "Evaluation",
    "Funnel",
    "Preview",
    "Pruned",
    "Run",
    "Step",
    "WebfaceError",
    "assign",
    "build",
    "crawl",
    "curate",
    "datasheet",
    "detect",
    "dry_run",
    "embed",
    "evaluate",
    "export",
    "forget",
    "import_",
    "init",
    "prune",
    "report",
    "seed",
    "status",
    "train",
]
