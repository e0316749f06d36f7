"""Format an evaluation as Markdown tables, padded so that they also read well in a terminal."""

import re
from collections.abc import Iterator

from webface.model import MODELS
from webface.model.evaluation.published_results import published_result
from webface.model.evaluation.results import PAIR_COUNTS, Evaluation, NetworkResult, SchemeResult, as_decimal
from webface.model.scoring.all_pairs import DIR_FARS, AllPairsResult
from webface.model.scoring.open_set import OpenSetResult
from webface.model.scoring.schemes import SCHEMES
from webface.model.scoring.verification import FARS, VerificationResult

_LEGEND = (
    "Figures are in percent. Accuracy is the mean of the folds ± its standard error.\n"
    "TAR is the true-accept rate at a false-accept rate.\n"
    "Cleared says whether the benchmark's people were left out of the training set."
)
_PUBLISHED = "Published figures are for the full benchmark. Yi, Lu and Deng trained on 400,000 faces or more."
_ONE_RUN_EACH = (
    "One run against another does not show which dataset or recipe is better: another seed may reverse it.\n"
    "`webface compare` trains with several seeds, and gives an interval that covers them."
)


def as_markdown(evaluation: Evaluation) -> str:
    """Return results.md's content. Each `_section` function yields its paragraphs, if it has any rows."""
    networks = evaluation.results
    paragraphs = [text for key in networks[0].benchmarks for text in _benchmark_section(networks, key)]
    paragraphs += [text for key in networks[0].benchmarks for text in _groups_section(networks, key)]
    paragraphs += _differences_section(evaluation)
    paragraphs += _pair_counts_section(networks)
    paragraphs += _training_section(networks)
    benchmarks = [benchmark for network in networks for benchmark in network.benchmarks.values()]
    used = {scheme for benchmark in benchmarks for scheme in benchmark.schemes}
    schemes = "\n".join(f"- {scheme}: {meaning}" for scheme, meaning in SCHEMES.items() if scheme in used)
    legend = f"{_LEGEND}\n{_PUBLISHED}" if any(" Published " in text for text in paragraphs) else _LEGEND
    return "\n\n".join([*paragraphs, "## Key", schemes, legend]) + "\n"


def _benchmark_section(networks: list[NetworkResult], key: str) -> Iterator[str]:
    rows, notes = [], []
    for network in networks:
        benchmark = network.benchmarks[key]
        config = network.run.plan if network.run else None
        cleared = str(benchmark.clearance)
        for scheme, result in benchmark.schemes.items():
            headline, *tars = _metric_cells(result)
            published = published_result(config, key, scheme)
            rows.append([network.name, scheme, headline, published, *tars, cleared])
        for variant, schemes in benchmark.variants.items():
            for scheme, result in schemes.items():
                headline, *tars = _metric_cells(result)
                published = published_result(config, key, variant)
                rows.append([f"{network.name}, {variant}", scheme, headline, published, *tars, cleared])
        if benchmark.no_face:
            notes.append(
                f"{escape(network.name)}: no face found in {benchmark.no_face:,}, so the centre was used."
            )

    first = networks[0].benchmarks[key]
    if isinstance(result := first.schemes["A"], OpenSetResult):
        columns = ["VR at FAR 0.1%, DIR at FAR 1%", "Published"]
        caption = f"{result.genuine_pairs:,.0f} genuine pairs a trial. Each figure is the trials' mean − SD."
    elif isinstance(result, AllPairsResult):
        tars = [f"TAR {as_decimal(far)}%" for far in result.tars]
        columns = ["Rank 1", "Published", *(f"DIR {far}%" for far in DIR_FARS), *tars]
        caption = (
            f"{result.genuine_pairs:,} genuine and {result.impostor_pairs:,} impostor pairs. "
            "DIR is the open-set identification rate at a false-accept rate."
        )
    else:
        columns = ["Accuracy", "Published", *(f"TAR {far}%" for far in FARS)]
        caption = f"{len(result.scores):,} pairs in {len(result.fold_accuracies)} folds."
        if "E" not in first.schemes and result.pairs.people is not None:
            caption += " D and E are left out: a fold leaves too few other people to fit them on."
    yield f"## {escape(first.title)}"
    header = ["Network", "Scheme", *columns, "Cleared"]
    if not first.is_published or not any(row[3] for row in rows):
        for row in (header, *rows):
            del row[3]
    yield markdown_table(header, rows)
    yield "\n".join([f"{first.images:,} images, {caption}", *notes])


def _metric_cells(result: SchemeResult) -> list[str]:
    """Return the cell that is compared with the published result, then the TAR cells if there are any."""
    if isinstance(result, OpenSetResult):
        return [f"{_percent(result.vr)}, {_percent(result.dir)}"]
    if isinstance(result, AllPairsResult):
        return [*map(_percent, [result.rank_1, *result.dirs.values(), *result.tars.values()])]
    accuracy = f"{result.accuracy:.2f} ± {result.standard_error:.2f}"
    return [accuracy, *(_percent(result.tar(far)) for far in FARS)]


def _groups_section(networks: list[NetworkResult], key: str) -> Iterator[str]:
    """Yield each group's error rates in scheme A. The JSON has the other schemes'."""
    rows = []
    for network in networks:
        result = network.benchmarks[key].schemes["A"]
        if isinstance(result, OpenSetResult):
            return
        point = result.operating_point
        for group, rates in point.groups.items():
            far = "-" if rates.far is None else f"{rates.far:.3f}"
            counts = f"{rates.genuine_pairs:,}", f"{rates.impostor_pairs:,}"
            rows.append([network.name, group, _percent(rates.frr), far, *counts])
    if rows:
        yield f"## {escape(networks[0].benchmarks[key].title)}, by group"
        yield markdown_table(
            ["Network", "Group", "False rejects", "False accepts", "Genuine pairs", "Impostor pairs"], rows
        )
        yield f"Scheme A. Each network has one threshold, which accepts {point.far}% of all impostor pairs."


def _differences_section(evaluation: Evaluation) -> Iterator[str]:
    first = evaluation.results[0]
    # Between two runs, an interval over the pairs alone would be read as a verdict on their training.
    rival_runs = {network.name for network in evaluation.results[1:] if network.run and first.run}
    rows = [
        [
            comparison.name,
            first.benchmarks[comparison.benchmark].headline_title,
            comparison.scheme,
            f"{comparison.difference:+.2f}",
            "needs more seeds"
            if comparison.name in rival_runs
            else f"{comparison.low:+.2f} to {comparison.high:+.2f}",
        ]
        for comparison in evaluation.differences()
    ]
    if rows:
        yield f"## Against {escape(first.name)}, fold by fold"
        yield markdown_table(
            ["Network", "Benchmark", "Scheme", "Difference", "95% interval over the pairs"], rows
        )
        if rival_runs:
            yield _ONE_RUN_EACH


def _pair_counts_section(networks: list[NetworkResult]) -> Iterator[str]:
    """Yield LFW's accuracy by number of pairs, for the models whose paper has that table."""
    rows = []
    for network in networks:
        lfw = network.benchmarks.get("lfw")
        if lfw and network.run and MODELS[network.run.plan.model].reports_pair_counts:
            result = lfw.schemes["A"]
            assert isinstance(result, VerificationResult)
            samples = [result.sampled_accuracy(count) for count in PAIR_COUNTS]
            if any(samples):
                cells = [f"{sample[0]:.2f} ± {sample[1]:.2f}" if sample else "-" for sample in samples]
                rows.append([network.name, *cells, str(lfw.clearance)])
    if rows:
        yield f"## {escape(networks[0].benchmarks['lfw'].title)}, by number of pairs"
        yield markdown_table(["Network", *(f"{count:,} pairs" for count in PAIR_COUNTS), "Cleared"], rows)
        yield "Scheme A: the mean ± the standard deviation over random, balanced samples of pairs."


def _training_section(networks: list[NetworkResult]) -> Iterator[str]:
    runs = {network.name: network.run for network in networks if network.run}
    rows = [
        [
            name,
            f"{run.plan.model}{run.plan.depth or ''}, {run.plan.loss}, {run.plan.recipe}",
            f"{run.faces:,} of {run.people:,}",
            f"{run.best.number} of {run.plan.epochs}",
            f"{run.seconds:,.0f}",
            "-" if (seconds := run.seconds_to(95)) is None else f"{seconds:,.0f}",
        ]
        for name, run in runs.items()
    ]
    if rows:
        columns = ["Model, loss, recipe", "Faces of people", "Epoch", "Seconds", "To 95% training accuracy"]
        yield "## Training"
        yield markdown_table(["Network", *columns], rows)
        yield from (f"{escape(name)}: {warning}" for name, run in runs.items() if (warning := run.trouble()))


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, *([escape(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def escape(text: str) -> str:
    """Escape Markdown and HTML. A network is named after its folder, so its name may hold anything."""
    return re.sub(r"([\\|<\[`*])", r"\\\1", " ".join(text.split()))
