"""Score networks on benchmarks, compare them, and convert the results to JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from webface.model.evaluation.clearance import Clearance, check_clearance
from webface.model.evaluation.embedders import Embedder
from webface.model.protocols.benchmark import AllPairs, Benchmark, Trials
from webface.model.runs import Run
from webface.model.scoring.all_pairs import AllPairsResult, score_all_pairs
from webface.model.scoring.intervals import difference_interval
from webface.model.scoring.open_set import OpenSetResult, run_trials
from webface.model.scoring.schemes import cosine, fixed_scorers
from webface.model.scoring.verification import FARS, VerificationResult, verify
from webface.util.arrays import Floats
from webface.util.console import log

GENERATOR = "webface"  # marks a results.json as ours
PAIR_COUNTS = (200, 1000, 2000, 4000)  # the columns of Ni's table of accuracy by number of pairs

SchemeResult = VerificationResult | AllPairsResult | OpenSetResult


@dataclass(frozen=True)
class BenchmarkResult:
    """One network's results on one benchmark."""

    title: str
    is_published: bool  # the papers' figures apply to it
    images: int
    no_face: int  # how many images had no face in their centre
    clearance: Clearance
    schemes: Mapping[str, SchemeResult]  # by the scheme's letter
    variants: dict[str, Mapping[str, SchemeResult]]  # likewise for "mirrored", and a fused model's parts

    @property
    def headline_title(self) -> str:
        """The title, with the name of the figure by which networks are compared."""
        figure = headline(self.schemes["A"])
        return f"{self.title}: {figure[0]}" if figure else self.title


@dataclass(frozen=True)
class NetworkResult:
    """One run's or pack's results on every benchmark."""

    name: str
    run: Run | None
    benchmarks: dict[str, BenchmarkResult]  # by the benchmark's key

    def as_json(self) -> dict[str, Any]:
        document: dict[str, Any] = {"name": self.name, "training": self.run and _training_json(self.run)}
        variants: dict[str, dict[str, Any]] = {}
        summaries = {}
        for key, result in self.benchmarks.items():
            document[key] = _schemes_json(result.schemes, result.clearance)
            for variant, schemes in result.variants.items():
                variants.setdefault(variant, {})[key] = _schemes_json(schemes, result.clearance)
            summary = {"title": result.title, "images": result.images, "no_face": result.no_face}
            summaries[key] = summary | asdict(result.clearance)
        return document | {"variants": variants, "benchmarks": summaries}


@dataclass(frozen=True)
class Difference:
    """A network's or an export's headline figure minus the first's, with its 95% confidence interval."""

    name: str
    benchmark: str
    scheme: str
    difference: float
    low: float
    high: float
    covers: str  # the sources of chance that the interval covers: "pairs", or "pairs and seeds"


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns: each network's results, in the order in which they were named."""

    results: list[NetworkResult]
    folder: Path  # holds the tables, the JSON and the plots
    inputs_sha256: str  # of the networks and the benchmarks

    def differences(self) -> list[Difference]:
        """Compare each later network with the first. The intervals say nothing of another training run."""
        first, *others = self.results
        return [row for network in others for row in differences(network.name, [network], [first])]

    def as_json(self) -> dict[str, Any]:
        """Return results.json's content: the first network at the top level, and the rest under "others"."""
        first, *others = (result.as_json() for result in self.results)
        differences = [asdict(difference) for difference in self.differences()]
        header = {"generator": GENERATOR, "inputs_sha256": self.inputs_sha256}
        return header | first | {"others": others, "differences": differences}


def headline(result: SchemeResult) -> tuple[str, Floats] | None:
    """Return the name of the figure by which networks are compared, and its value in each fold."""
    if isinstance(result, VerificationResult):
        return "accuracy", result.fold_accuracies
    if isinstance(result, AllPairsResult):
        return f"TAR at FAR {result.operating_point.far}%", result.fold_tars
    return None  # BLUFR's trials overlap


def fold_figures(networks: Sequence[NetworkResult], key: str, scheme: str) -> Floats | None:
    """Return the headline figures (networks, folds), or None unless every network has them."""
    results = [network.benchmarks[key].schemes.get(scheme) for network in networks]
    figures = [named[1] for result in results if result and (named := headline(result))]
    return np.array(figures) if len(figures) == len(networks) else None


def differences(
    name: str, runs: Sequence[NetworkResult], baseline: Sequence[NetworkResult]
) -> list[Difference]:
    """Compare the runs with the baseline's, in every scheme that all of them have."""
    covers = "pairs and seeds" if len(runs) > 1 else "pairs"
    rows = []
    for key, benchmark in runs[0].benchmarks.items():
        for scheme in benchmark.schemes:
            figures, baseline_figures = (fold_figures(side, key, scheme) for side in (runs, baseline))
            if figures is not None and baseline_figures is not None:
                rows.append(
                    Difference(name, key, scheme, *difference_interval(figures, baseline_figures), covers)
                )
    return rows


def score_network(network: Embedder, benchmarks: list[Benchmark], mirror: bool) -> NetworkResult:
    """Score a network on each benchmark. `mirror` adds a variant that averages in the mirror images."""
    results = {benchmark.key: _score_benchmark(network, benchmark, mirror) for benchmark in benchmarks}
    return NetworkResult(network.name, network.run, results)


def _score_benchmark(network: Embedder, benchmark: Benchmark, mirror: bool) -> BenchmarkResult:
    log(f"{network.name} on {benchmark.title}")
    embeddings = network.embed(benchmark.images)
    clearance = check_clearance(network.run, benchmark)
    # Yi et al. report only schemes A, D and E on YouTube Faces.
    scorers = fixed_scorers(None if benchmark.key == "ytf" else network.scoring_model)
    protocol = benchmark.protocol

    def score(vectors: Floats, is_part: bool = False) -> Mapping[str, SchemeResult]:
        chosen = fixed_scorers(None) if is_part else scorers
        if isinstance(protocol, Trials):
            return run_trials(vectors, protocol, chosen)
        if isinstance(protocol, AllPairs):
            return {scheme: score_all_pairs(vectors, protocol, scorer) for scheme, scorer in chosen.items()}
        return verify(vectors, protocol, chosen, fit_on_folds=not is_part)

    variants = {}
    if not isinstance(protocol, Trials):
        variants = {name: score(part, is_part=True) for name, part in embeddings.parts.items()}
        if mirror:
            mirrored = network.embed(benchmark.images, mirrored=True)
            averaged, _ = cosine(embeddings.vectors + mirrored.vectors)  # scales them to unit length
            variants["mirrored"] = score(averaged)
    return BenchmarkResult(
        benchmark.title,
        benchmark.is_published,
        len(benchmark.images),
        embeddings.no_face,
        clearance,
        score(embeddings.vectors),
        variants,
    )


def _schemes_json(schemes: Mapping[str, SchemeResult], clearance: Clearance) -> dict[str, Any]:
    return {
        scheme: _metrics_json(result) | {"cleared": clearance.cleared} for scheme, result in schemes.items()
    }


def _metrics_json(result: SchemeResult) -> dict[str, Any]:
    if isinstance(result, OpenSetResult):
        return {"vr": result.vr, "dir": result.dir, "genuine_pairs": result.genuine_pairs}
    point = result.operating_point
    by_group = {"by_group": asdict(point)} if point.groups else {}
    if isinstance(result, AllPairsResult):
        return {
            "tar": {as_decimal(far): tar for far, tar in result.tars.items()},
            "rank_1": result.rank_1,
            "open_set": {as_decimal(far): rate for far, rate in result.dirs.items()},
            "genuine_pairs": result.genuine_pairs,
            "impostor_pairs": result.impostor_pairs,
        } | by_group
    by_pairs = {}
    for count in PAIR_COUNTS:
        if sampled := result.sampled_accuracy(count):
            mean, deviation = sampled
            by_pairs[str(count)] = {"accuracy": mean, "sd": deviation}
    return {
        "accuracy": result.accuracy,
        "se": result.standard_error,
        "folds": result.fold_accuracies.tolist(),
        "tar": {str(far): result.tar(far) for far in FARS},
        "by_pairs": by_pairs,
    } | by_group


def as_decimal(rate: float) -> str:
    """Return "0.00001" rather than "1e-05"."""
    return np.format_float_positional(rate, trim="-")


def _training_json(run: Run) -> dict[str, Any]:
    return asdict(run.plan) | {
        "precision": run.precision,
        "people": run.people,
        "faces": run.faces,
        "chosen_epoch": run.best.number,
        "seconds": run.seconds,
        "seconds_to_95": run.seconds_to(95),
        "held_out": run.best.held_out,
        "trouble": run.trouble(),
    }
