"""Write an evaluation's folder: the tables, the JSON, and each benchmark's scores and ROC curves."""

import io
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from webface.model.evaluation.results import Evaluation, NetworkResult, SchemeResult
from webface.model.evaluation.results_folder import write_results
from webface.model.evaluation.tables import as_markdown
from webface.model.scoring.verification import VerificationResult
from webface.util.tables import csv_line

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LINE_STYLES = ("-", "--", ":", "-.")


def write_report(evaluation: Evaluation) -> None:
    networks = evaluation.results
    files = {"results.md": as_markdown(evaluation).encode()}
    for key in networks[0].benchmarks:
        files[f"roc-{key}.png"] = _roc_plot(networks, key)
        files[f"roc-{key}.csv"] = "".join(_roc_lines(networks, key)).encode()
        if scores := "".join(_score_lines(networks, key)):
            files[f"scores-{key}.csv"] = scores.encode()
    write_results(evaluation.folder, evaluation.as_json(), files)


def as_png(figure: "Figure") -> bytes:
    png = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of letters that the font lacks
        figure.savefig(png, format="png", dpi=120)
    return png.getvalue()


def _scheme_results(networks: list[NetworkResult], key: str) -> Iterator[tuple[str, str, SchemeResult]]:
    for network in networks:
        for scheme, result in network.benchmarks[key].schemes.items():
            yield network.name, scheme, result


def _roc_lines(networks: list[NetworkResult], key: str) -> Iterator[str]:
    yield csv_line(["network", "scheme", "far", "tar"])
    for name, scheme, result in _scheme_results(networks, key):
        for far, tar in zip(*result.roc(), strict=True):
            yield csv_line([name, scheme, f"{far:.6g}", f"{tar:.6g}"])


def _score_lines(networks: list[NetworkResult], key: str) -> Iterator[str]:
    """Yield a row for each listed pair, with its number and no name, so that erasure has nothing to find."""
    results = {
        f"{name} {scheme}": result
        for name, scheme, result in _scheme_results(networks, key)
        if isinstance(result, VerificationResult)
    }
    if results:
        pairs = next(iter(results.values())).pairs
        yield csv_line(["pair", "fold", "same", *results])
        columns = [
            pairs.folds + 1,
            pairs.same.astype(int),
            *(result.scores.round(6) for result in results.values()),
        ]
        for number, row in enumerate(zip(*(column.tolist() for column in columns), strict=True), 1):
            yield csv_line([number, *row])


def _roc_plot(results: list[NetworkResult], key: str) -> bytes:
    """Return a PNG of one network's ROC curves in every scheme, or of several networks' in A and E."""
    from matplotlib.figure import Figure  # slow to import, and no other command needs it

    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    is_comparison = len(results) > 1
    labels = []
    for network_index, result in enumerate(results):
        benchmark = result.benchmarks[key]
        schemes = [scheme for scheme in benchmark.schemes if not is_comparison or scheme in "AE"]
        for scheme_index, scheme in enumerate(schemes):
            far, tar = benchmark.schemes[scheme].roc()
            style = {}
            if is_comparison:
                style = {"color": f"C{network_index}", "linestyle": _LINE_STYLES[scheme_index]}
            axes.plot(100 * far, 100 * tar, drawstyle="steps-post", **style)  # type: ignore[arg-type]
            labels.append(f"{result.name}, {scheme} (cleared: {benchmark.clearance})")
    axes.set(xscale="log", xlabel="False-accept rate", ylabel="True-accept rate, %")
    axes.xaxis.set_major_formatter("{x:g}%")
    axes.grid(alpha=0.3)
    # Titles and names come from the user's files, so a $ in them must not start a formula.
    axes.set_title(results[0].benchmarks[key].title, parse_math=False)
    for text in axes.legend(axes.lines, labels, fontsize="small").get_texts():
        text.set_parse_math(False)
    return as_png(figure)
