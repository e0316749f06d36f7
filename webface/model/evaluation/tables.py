"""An evaluation as Markdown tables, laid out to read well in a terminal too."""

import re
from collections.abc import Iterator

from webface.model.evaluation.published import published
from webface.model.evaluation.results import PAIR_COUNTS, Evaluation, Result
from webface.model.scoring.open_set import OpenSet
from webface.model.scoring.schemes import SCHEMES
from webface.model.scoring.verification import FARS, Verification

_KEY = (
    "Figures are in percent. Accuracy is the mean of the folds ± its standard error.\n"
    "TAR is the true-accept rate at a false-accept rate.\n"
    "Cleared says whether the benchmark's people were left out of the training set.\n"
    "Published figures are for the full benchmark. Yi, Lu and Deng trained on 400,000 faces or more."
)


def as_markdown(evaluation: Evaluation) -> str:
    results = evaluation.results
    sections = [section for key in results[0].benchmarks for section in _benchmark(results, key)]
    sections += [*_differences(evaluation), *_by_number_of_pairs(results), *_training(results)]
    used = {
        scheme for result in results for measured in result.benchmarks.values() for scheme in measured.schemes
    }
    schemes = "\n".join(f"- {scheme}: {meaning}" for scheme, meaning in SCHEMES.items() if scheme in used)
    return "\n\n".join([*sections, "## Key", schemes, _KEY]) + "\n"


def _benchmark(results: list[Result], key: str) -> Iterator[str]:
    rows, notes = [], []
    for result in results:
        measured, plan = result.benchmarks[key], result.run.plan if result.run else None
        for scheme, figures in measured.schemes.items():
            ours, *rates = _figures(figures)
            rows.append(
                [result.name, scheme, ours, published(plan, key, scheme), *rates, str(measured.clearance)]
            )
        for variant, schemes in measured.variants.items():
            for scheme, figures in schemes.items():
                (ours, *rates), name = _figures(figures), f"{result.name}, {variant}"
                rows.append(
                    [name, scheme, ours, published(plan, key, variant), *rates, str(measured.clearance)]
                )
        if measured.no_face:
            notes.append(
                f"{_inert(result.name)}: no face found in {measured.no_face:,}, so the centre was used."
            )
    first = results[0].benchmarks[key]
    if isinstance(figures := first.schemes["A"], OpenSet):
        columns = ["VR at FAR 0.1%, DIR at FAR 1%", "Published"]
        size = f"{figures.genuine_pairs:,.0f} genuine pairs a trial. Each figure is the trials' mean − SD."
    else:
        columns = ["Accuracy", "Published", *(f"TAR {far}%" for far in FARS)]
        size = f"{len(figures.scores):,} pairs in {len(figures.folds)} folds."
        if "E" not in first.schemes and figures.pairs.people is not None:
            size += " D and E are left out: a fold leaves too few other people to fit them on."
    yield f"## {_inert(first.title)}"
    yield _table(["Network", "Scheme", *columns, "Cleared"], rows)
    yield "\n".join([f"{first.images:,} images, {size}", *notes])


def _figures(figures: Verification | OpenSet) -> list[str]:
    if isinstance(figures, OpenSet):
        return [f"{_number(figures.vr)}, {_number(figures.dir)}"]
    return [f"{figures.accuracy:.2f} ± {figures.se:.2f}", *(_number(figures.tar(far)) for far in FARS)]


def _differences(evaluation: Evaluation) -> Iterator[str]:
    first = evaluation.results[0]
    rows = [
        [
            one.name,
            first.benchmarks[one.benchmark].title,
            one.scheme,
            f"{one.difference:+.2f}",
            f"{one.low:+.2f} to {one.high:+.2f}",
        ]
        for one in evaluation.differences()
    ]
    if rows:
        yield f"## Against {_inert(first.name)}, fold by fold"
        yield _table(["Network", "Benchmark", "Scheme", "Difference", "95% interval"], rows)


def _by_number_of_pairs(results: list[Result]) -> Iterator[str]:
    """Ni's table, for Ni's networks."""
    rows = []
    for result in results:
        if (
            result.run
            and result.run.plan.model in ("ni2020", "lenet5")
            and (lfw := result.benchmarks.get("lfw"))
        ):
            figures = lfw.schemes["A"]
            assert isinstance(figures, Verification)
            draws = [figures.sampled(count) for count in PAIR_COUNTS]
            if any(draws):
                cells = [f"{drawn[0]:.2f} ± {drawn[1]:.2f}" if drawn else "-" for drawn in draws]
                rows.append([result.name, *cells, str(lfw.clearance)])
    if rows:
        yield "## LFW by number of pairs"
        yield _table(["Network", *(f"{count:,} pairs" for count in PAIR_COUNTS), "Cleared"], rows)
        yield "Scheme A: the mean ± the deviation of balanced draws."


def _training(results: list[Result]) -> Iterator[str]:
    runs = {result.name: result.run for result in results if result.run}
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
        yield "## Training"
        yield _table(
            ["Network", "Model, loss, recipe", "Faces of people", "Epoch", "Seconds", "To 95% named"], rows
        )
        yield from (f"{_inert(name)}: {trouble}" for name, run in runs.items() if (trouble := run.trouble()))


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, *([_inert(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _inert(text: str) -> str:
    """A run's name is its folder's, and must not become markup."""
    return re.sub(r"([\\|<\[`*])", r"\\\1", " ".join(text.split()))
