import json
import os
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.helpers import WEBFACE, contents, webface
from webface import pipeline
from webface.errors import WebfaceError
from webface.model.runs import Epoch, read_run
from webface.model.weights import load_encoder


def weights(folder):
    return torch.load(folder / "weights.pt")


def test_a_run_learns_and_keeps_the_epoch_that_did_best_on_held_out_people(run, export):
    assert run.history[-1].loss < run.history[1].loss / 2
    assert run.best.held_out == max(epoch.held_out for epoch in run.history[1:])
    assert read_run(run.folder) == run
    assert run.read("dataset.json") == json.loads((export / "dataset.json").read_bytes())
    checkpoint = torch.load(run.folder / "checkpoint.pt")
    name = "trunk.deep.0.0.weight"
    is_last = torch.equal(checkpoint["best"][name], checkpoint["objective"][f"encoder.{name}"])
    assert is_last == (run.best.number == 30)


def test_the_onnx_file_gives_the_networks_embeddings_for_any_number_of_faces(run):
    session = onnxruntime.InferenceSession(run.folder / "model.onnx")
    for count in (1, 5):
        pixels = np.random.default_rng(0).uniform(-1, 1, (count, 1, 40, 32)).astype(np.float32)
        [embeddings] = session.run(None, {"pixels": pixels})
        assert np.allclose(embeddings, load_encoder(run)(torch.from_numpy(pixels)).detach(), atol=1e-5)
    assert os.fsencode(Path(torch.__file__).parent) not in (run.folder / "model.onnx").read_bytes()


@pytest.mark.usefixtures("no_onnx")
def test_a_killed_run_resumes_to_the_same_weights_and_curves(run, export, tmp_path):
    arguments = ["train", export, "--model", "ni2020", "--epochs", "30"]
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(
        [*WEBFACE, *arguments], cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith("Epoch 3/"))
        process.kill()
    folder = tmp_path / "work/runs/ni2020-epochs30"
    with pytest.raises(WebfaceError, match="not finished"):
        pipeline.evaluate(folder, tmp_path)

    resumed = webface(*arguments, cwd=tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert "Resuming from step" in resumed.stderr
    torch.testing.assert_close(weights(folder), weights(run.folder), rtol=0, atol=0)
    curve = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("held_out")
    assert [point.step for point in curve] == list(range(31))
    assert [point.value for point in curve] == pytest.approx([epoch.held_out for epoch in run.history])


# Runs the command line, saving each rank's weights. The slow ONNX export is skipped.
RANK_SCRIPT = """
import torch
from webface.model.training import save_model, train
require_equal_weights = train._require_equal_weights
def save_and_check(trainer):
    torch.save(dict(trainer.objective.named_parameters()), f"rank{trainer.group.rank}.pt")
    require_equal_weights(trainer)
train._require_equal_weights = save_and_check
save_model._export_onnx = lambda encoder: b""
import webface.__main__
"""


def test_two_ranks_under_torchrun_train_and_agree_on_their_weights(export, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = ["--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
    (tmp_path / "rank.py").write_text(RANK_SCRIPT)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *address, "rank.py"]
    options = ["--model", "lenet5", "--epochs", "20", "--device", "cpu", "--out", "run"]
    result = subprocess.run(
        [*torchrun, "train", export, *options],
        cwd=tmp_path,
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "All 2 ranks agree" in result.stderr
    assert result.stdout.count("Run: lenet5") == 1
    torch.testing.assert_close(*(torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1)), rtol=0, atol=0)
    history = read_run(tmp_path / "run").history
    assert history[-1].loss < history[1].loss / 2


@pytest.mark.usefixtures("no_onnx")
def test_a_finished_run_is_left_as_it_is_and_no_other_takes_its_folder(run, export, tmp_path):
    before = contents(run.folder)
    assert pipeline.train(export, tmp_path, out=run.folder, model="ni2020", epochs=30) == run
    with pytest.raises(WebfaceError, match="holds a run with epochs 30, seed 0"):
        pipeline.train(export, tmp_path, out=run.folder, model="ni2020", seed=1)
    other = shutil.copytree(export, tmp_path / "other")
    (other / "manifest.csv").write_text("".join((export / "manifest.csv").read_text().splitlines(True)[:-1]))
    with pytest.raises(WebfaceError, match="another export"):
        pipeline.train(other, tmp_path, out=run.folder, model="ni2020", epochs=30)
    assert contents(run.folder) == before

    # With no folder named, a changed export gets a new one, and each export finds its own again.
    folders = [
        pipeline.train(dataset, tmp_path / "work", model="ni2020", epochs=0).folder.name
        for dataset in (export, other, export, other)
    ]
    assert folders == ["ni2020-epochs0", "ni2020-epochs0-2"] * 2


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"loss": "arcface"}, "loss of yi2014 must be contrastive, not arcface"),
        ({"model": "arcface", "depth": 34}, "18 or 50"),
        ({"depth": 18}, "Only arcface"),
        ({"batch_size": 7}, "even number"),
        ({"epochs": -1}, "negative"),
        ({"lr": 0}, "above 0"),
        ({"keep": "first"}, "best or last"),
        ({"init": "."}, "needs a run's folder"),
        ({"epoch": 3}, "no option 'epoch'"),
        ({"out": "."}, "is not a run"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(export, tmp_path, monkeypatch, mistake, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(WebfaceError, match=message):
        pipeline.train(export, **mistake)
    assert contents(tmp_path) == {"notes.txt": b"mine"}


class TouchWhenUnpickled:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_a_runs_weights_or_checkpoint_runs_no_code(run, export, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    for name in ("checkpoint.pt", "weights.pt"):
        torch.save({"step": TouchWhenUnpickled(tmp_path / "code-ran")}, folder / name)
    with pytest.raises(WebfaceError, match=r"weights\.pt .* was not loaded"):
        pipeline.evaluate(folder, tmp_path)
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | {"finished": False}))
    with pytest.raises(WebfaceError, match=r"checkpoint\.pt .* was not loaded"):
        pipeline.train(export, tmp_path, out=folder, model="ni2020", epochs=30)
    assert not (tmp_path / "code-ran").exists()


@pytest.mark.usefixtures("no_onnx")
def test_a_run_on_identical_faces_says_that_it_is_not_learning(export, tmp_path, capsys):
    copy = shutil.copytree(export, tmp_path / "export")
    crops = sorted(copy.glob("*/*.jpg"))
    for crop in crops[1:]:
        crop.write_bytes(crops[0].read_bytes())
    stalled = pipeline.train(copy, tmp_path, model="lenet5", recipe="paper", epochs=3)
    assert re.search("not learning: after epoch 2 .* try --recipe quick", capsys.readouterr().err)
    assert "not learning" in stalled.trouble()


def test_a_run_that_only_memorises_says_so(run):
    def trouble(held_out):
        trained = [Epoch(number, held_out, 0.1, 99, 0.01, 1) for number in range(1, 31)]
        return replace(run, history=(Epoch(0, 80), *trained)).trouble()

    assert "no better on the held-out people" in trouble(79)
    assert trouble(85) is None


def test_a_slow_start_gets_no_warning_while_the_loss_falls(run):
    def trouble(loss):
        slow = [Epoch(number, 60, value, run.chance, 0.01, 1) for number, value in [(1, 5), (2, loss)]]
        return replace(run, history=(Epoch(0, 60), *slow)).trouble()

    assert "guessing gets" in trouble(4.99)
    assert trouble(4.7) is None
