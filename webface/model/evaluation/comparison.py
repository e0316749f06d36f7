"""What `compare` returns: each export's runs, and the differences between the exports."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from webface.model.evaluation.results import GENERATOR, Difference, NetworkResult, differences, fold_figures
from webface.util.arrays import Floats


@dataclass(frozen=True)
class Comparison:
    """Runs that differ only in their export and their seed, scored on the same benchmarks."""

    runs: dict[str, list[NetworkResult]]  # by the export's name, the baseline first; one for each seed
    folder: Path  # holds the table, the JSON and the plot
    inputs_sha256: str  # of the exports, the options and the benchmarks

    @property
    def baseline(self) -> list[NetworkResult]:
        return next(iter(self.runs.values()))

    def differences(self) -> list[Difference]:
        """Compare each later export with the first. The intervals cover the seeds and the pairs."""
        later = list(self.runs.items())[1:]
        return [row for name, runs in later for row in differences(name, runs, self.baseline)]

    def figures(self, name: str) -> Iterator[tuple[str, str, Floats]]:
        """Yield each benchmark's key and scheme, with the headline figure of each of the export's runs."""
        for key, benchmark in self.baseline[0].benchmarks.items():
            for scheme in benchmark.schemes:
                if (figures := fold_figures(self.runs[name], key, scheme)) is not None:
                    yield key, scheme, figures.mean(axis=1)

    def as_json(self) -> dict[str, Any]:
        return {
            "generator": GENERATOR,
            "inputs_sha256": self.inputs_sha256,
            "benchmarks": {
                key: {"title": benchmark.title, "images": benchmark.images}
                for key, benchmark in self.baseline[0].benchmarks.items()
            },
            "exports": [self._export_json(name) for name in self.runs],
            "differences": [asdict(difference) for difference in self.differences()],
        }

    def _export_json(self, name: str) -> dict[str, Any]:
        document: dict[str, Any] = {"name": name}
        for key, scheme, figures in self.figures(name):
            summary = {"mean": figures.mean(), "sd": figures.std(ddof=1), "seeds": figures.tolist()}
            document.setdefault(key, {})[scheme] = summary
        return document | {"runs": [run.as_json() for run in self.runs[name]]}
