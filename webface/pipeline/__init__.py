"""The Python API: the command line's verbs, as functions.

`build` does everything from a source to an export. `crawl` or `import_`, then `detect`, `embed`, `seed`,
`assign`, `curate` and `export`, do the same step by step. A user's mistake raises `WebfaceError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from webface.errors import DeferredError, EmptyDatasetError, WebfaceError
    from webface.model.evaluation.comparison import Comparison
    from webface.model.evaluation.results import Evaluation
    from webface.model.runs import Run
    from webface.pipeline.commands import (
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
        train,
    )
    from webface.pipeline.comparison import compare
    from webface.pipeline.crawl_preview import Preview
    from webface.pipeline.erasure.forget import Erasure, forget
    from webface.pipeline.erasure.prune import Pruned, prune
    from webface.pipeline.evaluation import evaluate
    from webface.pipeline.exporting import Built, datasheet, export
    from webface.pipeline.funnel import Funnel, Step
    from webface.pipeline.read_only import status
    from webface.pipeline.source_list import SourceSummary, sources
else:
    # Each module is loaded when it is first needed, since all of them together take two seconds.
    _NAMES_BY_MODULE = {
        "errors": "DeferredError EmptyDatasetError WebfaceError",
        "model.evaluation.comparison": "Comparison",
        "model.evaluation.results": "Evaluation",
        "model.runs": "Run",
        "pipeline.comparison": "compare",
        "pipeline.erasure.forget": "Erasure forget",
        "pipeline.erasure.prune": "Pruned prune",
        "pipeline.evaluation": "evaluate",
        "pipeline.exporting": "Built datasheet export",
        "pipeline.funnel": "Funnel Step",
        "pipeline.crawl_preview": "Preview",
        "pipeline.read_only": "status",
        "pipeline.source_list": "SourceSummary sources",
        "pipeline.commands": "assign build crawl curate detect dry_run embed import_ init report seed train",
    }

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names.split():
                return getattr(import_module(f"webface.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Built",
    "Comparison",
    "DeferredError",
    "EmptyDatasetError",
    "Erasure",
    "Evaluation",
    "Funnel",
    "Preview",
    "Pruned",
    "Run",
    "SourceSummary",
    "Step",
    "WebfaceError",
    "assign",
    "build",
    "compare",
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
    "sources",
    "status",
    "train",
]
