"""Write a comparison's folder: one table, one plot and the JSON."""

from collections.abc import Iterator

import numpy as np

from webface.model.evaluation.comparison import Comparison
from webface.model.evaluation.report import as_png
from webface.model.evaluation.results import Difference
from webface.model.evaluation.results_folder import write_results
from webface.model.evaluation.tables import escape, markdown_table
from webface.model.scoring.schemes import SCHEMES


def write_comparison(comparison: Comparison) -> None:
    files = {"results.md": as_markdown(comparison).encode(), "comparison.png": _plot(comparison)}
    write_results(comparison.folder, comparison.as_json(), files)


def as_markdown(comparison: Comparison) -> str:
    differences = _differences_by_row(comparison)
    keys = list(comparison.baseline[0].benchmarks)
    rows = {}
    for position, (name, runs) in enumerate(comparison.runs.items()):
        for key, scheme, figures in comparison.figures(name):
            rows[keys.index(key), scheme, position] = [
                runs[0].benchmarks[key].headline_title,
                scheme,
                name,
                f"{figures.mean():.2f} ± {figures.std(ddof=1):.2f}",
                *_difference_cells(differences.get((name, key, scheme))),
                str(runs[0].benchmarks[key].clearance),
            ]
    header = [
        "Benchmark",
        "Scheme",
        "Export",
        "Mean ± SD",
        "Difference",
        "95% interval",
        "Verdict",
        "Cleared",
    ]
    table = markdown_table(header, [rows[order] for order in sorted(rows)])
    used = {scheme for _, scheme, _ in rows}
    legend = [
        "Figures are in percent. The mean and the standard deviation are over the seeds.",
        "A difference is from the first export. Its interval covers the seeds and the pairs.",
        *(f"- {scheme}: {meaning}" for scheme, meaning in SCHEMES.items() if scheme in used),
    ]
    return "\n\n".join([table, "\n".join(_training_notes(comparison)), "\n".join(legend)]) + "\n"


def _differences_by_row(comparison: Comparison) -> dict[tuple[str, str, str], Difference]:
    return {(row.name, row.benchmark, row.scheme): row for row in comparison.differences()}


def _difference_cells(row: Difference | None) -> list[str]:
    if row is None:
        return ["", "", ""]
    verdict = "better" if row.low > 0 else "worse" if row.high < 0 else "no clear difference"
    return [f"{row.difference:+.2f}", f"{row.low:+.2f} to {row.high:+.2f}", verdict]


def _training_notes(comparison: Comparison) -> Iterator[str]:
    runs_of = {
        name: [result.run for result in results if result.run] for name, results in comparison.runs.items()
    }
    plan = next(iter(runs_of.values()))[0].plan
    yield (
        f"Each run is {plan.model} ({plan.loss}, {plan.recipe} recipe) after "
        f"{plan.epochs * (plan.steps_per_epoch or 0):,} steps of {plan.batch_size} faces."
    )
    for name, runs in runs_of.items():
        seeds = ", ".join(str(run.plan.seed) for run in runs)
        yield f"- {escape(name)}: {runs[0].faces:,} faces of {runs[0].people:,} people; seeds {seeds}."
        yield from (f"  Seed {run.plan.seed}: {warning}" for run in runs if (warning := run.trouble()))


def _plot(comparison: Comparison) -> bytes:
    """Return a PNG with a panel per benchmark, a dot per run, and a bar per difference's interval."""
    from matplotlib.figure import Figure  # slow to import

    differences = _differences_by_row(comparison)
    schemes: dict[str, list[str]] = {}
    for key, scheme, _ in comparison.figures(next(iter(comparison.runs))):
        schemes.setdefault(key, []).append(scheme)
    figure = Figure(figsize=(8, 1 + 3.5 * len(schemes)), layout="constrained")
    panels = dict(zip(schemes, figure.subplots(len(schemes), squeeze=False)[:, 0], strict=True))
    offsets = np.linspace(-0.4, 0.4, len(comparison.runs) + 2)[1:-1]
    dots = {}
    for position, name in enumerate(comparison.runs):
        colour = f"C{position}"
        for key, scheme, figures in comparison.figures(name):
            axes, column, mean = panels[key], schemes[key].index(scheme), figures.mean()
            x = column + offsets[position]
            [dots[name]] = axes.plot([x] * len(figures), figures, "o", color=colour, alpha=0.6)
            if row := differences.get((name, key, scheme)):
                axes.errorbar(
                    x, mean, row.high - row.difference, fmt="_", color=colour, capsize=5, markersize=14
                )
            else:
                axes.hlines(mean, column - 0.4, column + 0.4, colour, "dashed", linewidth=1)
    for key, axes in panels.items():
        axes.set_xticks(range(len(schemes[key])), schemes[key])
        axes.set(
            xlabel="Scheme. A bar that misses the dashed line is a difference, at 95% confidence.", ylabel="%"
        )
        title = comparison.baseline[0].benchmarks[key].headline_title
        axes.set_title(title, parse_math=False)  # a $ in a name must not start a formula
        axes.grid(axis="y", alpha=0.3)
    for text in figure.legend(dots.values(), dots, loc="outside upper center", ncols=4).get_texts():
        text.set_parse_math(False)
    return as_png(figure)
