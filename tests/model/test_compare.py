import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from tests.helpers import contents, read_csv, webface, write_list
from webface import pipeline
from webface.errors import WebfaceError
from webface.model.runs import read_run
from webface.model.scoring.intervals import difference_interval

pytestmark = pytest.mark.usefixtures("no_onnx")


def share_with_a_difference(seeds, seed_sd, fold_sd, gain=0):
    """Simulate comparisons on ten folds of 600 pairs. An export has its own luck with each fold's people."""
    rng = np.random.default_rng(0)
    found = []
    for _ in range(1000):
        noise = rng.normal(0, 1.2, (2, seeds, 10)) + rng.normal(0, 2, 10)
        baseline, other = (
            75 + noise + rng.normal(0, seed_sd, (2, seeds, 1)) + rng.normal(0, fold_sd, (2, 1, 10))
        )
        _, low, high = difference_interval(other + gain, baseline)
        found.append(low > 0 or high < 0)
    return np.mean(found)


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize(("seed_sd", "fold_sd"), [(0, 0), (1, 0), (4, 0), (0, 2), (1, 1)])
def test_equally_good_exports_seldom_show_a_difference(seeds, seed_sd, fold_sd):
    assert share_with_a_difference(seeds, seed_sd, fold_sd) < 0.06


def test_a_real_gain_is_found_and_one_run_each_finds_false_ones():
    assert share_with_a_difference(3, seed_sd=1, fold_sd=1, gain=5) > 0.9
    assert share_with_a_difference(1, seed_sd=2, fold_sd=0) > 0.5


def test_exports_of_any_size_get_the_same_training_and_the_command_resumes(export, pack, lfw, tmp_path):
    small, rows = shutil.copytree(export, tmp_path / "small"), read_csv(export / "manifest.csv")
    write_list(small / "manifest.csv", [row.values() for row in rows[::2]], rows[0])
    options = ["--model", "lenet5", "--epochs", 3, "--seeds", 2, "--lfw", lfw, "--pack", pack]
    result = webface("compare", small, export, *options, "--json", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    report, folder = json.loads(result.stdout), tmp_path / "work/comparisons/small+dataset"

    runs = [read_run(path) for path in (tmp_path / "work/runs").iterdir()]
    assert len({(run.faces, run.plan.seed) for run in runs}) == 4
    assert {(run.plan.seed, run.best.number) for run in runs} == {(0, 3), (1, 3)}
    assert len({(torch.load(run.folder / "checkpoint.pt")["step"], run.plan.batch_size) for run in runs}) == 1

    baseline, other = ([run["lfw"]["A"]["accuracy"] for run in side["runs"]] for side in report["exports"])
    difference = report["differences"][0]
    assert [difference[key] for key in ("name", "scheme", "covers")] == ["dataset", "A", "pairs and seeds"]
    assert difference["low"] < difference["difference"] == pytest.approx(np.mean(other) - np.mean(baseline))
    assert Image.open(folder / "comparison.png").width == 960

    trained = contents(tmp_path / "work/runs")
    again = webface("compare", small, export, *options, cwd=tmp_path)
    assert f"{difference['low']:+.2f} to {difference['high']:+.2f}" in again.stdout
    assert (contents(tmp_path / "work/runs"), list(folder.parent.iterdir())) == (trained, [folder])


def test_an_export_that_is_named_twice_gets_new_seeds(export, lfw, tmp_path):
    comparison = pipeline.compare(
        [export] * 2, tmp_path, model="lenet5", epochs=0, seeds=2, seed=4, folders=lfw
    )
    seeds = {name: [result.run.plan.seed for result in runs] for name, runs in comparison.runs.items()}
    assert seeds == {"dataset": [4, 5], "dataset (2)": [6, 7]}
    assert all(row.low < 0 < row.high for row in comparison.differences())


@pytest.mark.parametrize(
    ("count", "mistake", "message"),
    [(1, {}, "at least two"), (2, {"seeds": 1}, "2 or more"), (2, {"folders": "nowhere"}, "not a folder")],
)
def test_a_mistake_is_refused_before_any_training(export, tmp_path, count, mistake, message):
    with pytest.raises(WebfaceError, match=message):
        pipeline.compare([export] * count, tmp_path, **mistake)
    assert contents(tmp_path) == {}
