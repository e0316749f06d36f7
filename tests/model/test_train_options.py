import json
import shutil

import numpy as np
import pytest
import torch

from tests.helpers import read_csv, write_list
from webface import pipeline
from webface.dataset.training_manifest import read_training_manifest
from webface.errors import WebfaceError
from webface.model import precision
from webface.model.training.face_cache import aligned_faces
from webface.vision.crop_specs import GREY_40

pytestmark = pytest.mark.usefixtures("no_onnx")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Shared, so that the export's faces are aligned once."""
    return tmp_path_factory.mktemp("training")


def test_a_finished_run_takes_more_epochs_in_its_own_precision(export, work, tmp_path):
    options = {"out": tmp_path, "model": "lenet5", "lr": 0.01, "keep": "last", "steps_per_epoch": 7}
    short = pipeline.train(export, work, epochs=1, precision="bf16", **options)
    longer = pipeline.train(export, work, epochs=3, **options)
    assert (longer.history[:2], longer.best.number, longer.precision) == (short.history, 3, "bf16")
    assert 0.003 < longer.history[2].rate < 0.01  # above the recipe's highest
    assert torch.load(tmp_path / "checkpoint.pt")["step"] == 21
    with pytest.raises(WebfaceError, match="holds a run with epochs 3"):
        pipeline.train(export, work, epochs=2, **options)
    with pytest.raises(WebfaceError, match="holds a run in bf16"):
        pipeline.train(export, work, epochs=4, precision="fp32", **options)


def test_a_run_of_the_first_release_resumes(run, export, work, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    record = run.read("run.json") | {"finished": False}
    del record["precision"]
    record["plan"] = dict(list(record["plan"].items())[:7])
    (folder / "run.json").write_text(json.dumps(record))
    assert pipeline.train(export, work, out=folder, model="ni2020", epochs=30).history == run.history


def test_init_starts_from_a_runs_network_and_inherits_its_people(run, export, work, tmp_path):
    earlier = shutil.copytree(run.folder, tmp_path / "earlier")
    (earlier / "people.json").write_text('["Al Test"]')
    tuned = pipeline.train(export, work, model="ni2020", epochs=0, init=earlier)
    assert tuned.history[0].held_out == pytest.approx(run.best.held_out)
    assert set(tuned.read("people.json")) == {"Al Test", *run.read("people.json")}
    with pytest.raises(WebfaceError, match="--model ni2020"):
        pipeline.train(export, work, init=earlier)


def test_a_run_validates_on_the_val_split_and_records_the_faces_that_it_read(export, work, tmp_path):
    copy, rows = shutil.copytree(export, tmp_path / "export"), read_csv(export / "manifest.csv")[3:]
    splits = dict(zip(sorted({row["id"] for row in rows}), ["val", "val", "test"], strict=False))
    rows = [row | {"split": splits.get(row["id"], "train")} for row in rows]
    write_list(copy / "manifest.csv", [row.values() for row in rows], rows[0])
    run = pipeline.train(copy, work, model="lenet5", epochs=0)
    assert (run.faces, run.held_out_people) == (sum(row["split"] == "train" for row in rows), 2)
    assert run.read("dataset.json")["faces"] == sum(row["split"] != "test" for row in rows)


@pytest.mark.parametrize("format_name", ["recordio", "webdataset"])
def test_a_packed_export_gives_the_same_faces_as_folders(workspace, export, work, format_name):
    def mean_faces(folder):
        manifest = read_training_manifest(folder)
        faces = aligned_faces(manifest, GREY_40, work / "cache")
        return [faces[manifest.people == person].mean(axis=0) for person in range(len(manifest.names))]

    packed = pipeline.export(workspace, format=format_name).dataset
    assert np.abs(np.subtract(mean_faces(packed), mean_faces(export))).mean() < 3


@pytest.mark.parametrize(
    ("speedup", "model", "expected"), [(2, "yi2014", "bf16"), (0.2, "yi2014", "fp32"), (2, "ni2020", "fp32")]
)
def test_a_cpu_uses_bf16_where_the_trial_shows_a_gain(monkeypatch, speedup, model, expected):
    assert precision.cpu_bf16_speedup() > 0
    monkeypatch.setattr(precision, "precision_by_hardware", lambda _: "fp32")
    monkeypatch.setattr(precision, "cpu_bf16_speedup", lambda: speedup)
    assert precision.choose_precision(torch.device("cpu"), model) == expected
