"""A trained run as a pack, and ONNX files on their own in `evaluate`."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from tests.helpers import imported_by
from tests.vision.adapters import MEAN, STD, write_recogniser
from webface import pipeline
from webface.errors import WebfaceError
from webface.model.devices import infer
from webface.model.weights import load_encoder
from webface.pipeline.context import Context
from webface.vision.alignment import align
from webface.vision.crop_specs import GREY_40
from webface.vision.pack import open_pack
from webface.vision.worker import detect_faces


@pytest.fixture
def stray_run(run, tmp_path):
    """A run whose export, and the workspace around that, are gone."""
    folder = shutil.copytree(run.folder, tmp_path / "elsewhere/runs/ni2020")
    replace(run, folder=folder, export=str(tmp_path / "gone/dataset")).save()
    return folder


def scores_of(evaluation):
    return [network.benchmarks["lfw"].schemes["A"].scores for network in evaluation.results]


def test_a_run_as_a_pack_gives_the_embeddings_that_it_was_trained_to(run, lfw, tmp_path):
    photo = lfw / "lfw/Person_13/Person_13_0001.jpg"
    [result] = detect_faces(Context.of(tmp_path, {"pack": run.folder}).pack, "cpu", 40, True, [(0, photo)])
    face = align(Image.open(photo), result.detections[0, 4:14].reshape(5, 2), GREY_40)
    [expected] = infer(torch.device("cpu"), "fp32", load_encoder(run), face[None].copy())
    assert result.features[0].vector @ expected > 0.999


def test_a_run_is_opened_and_run_without_pytorch(run, tmp_path):
    context = f"Context.of({str(tmp_path)!r}, {{'pack': {str(run.folder)!r}}})"
    assert "torch" not in imported_by(f"from webface.pipeline.context import *; {context}.check_networks()")


def test_a_second_round_keeps_the_detections_and_the_detector(stray_run, workspace, lfw):
    pipeline.init(workspace, pack=stray_run, method="paper")  # no setting names the sample pack now
    built = pipeline.build(None, workspace)
    assert built.work["embed"] > 0 == built.work["detect"]
    assert pipeline.evaluate(stray_run, workspace, lfw=lfw).results


def test_a_run_whose_detector_is_gone_takes_one_in_its_folder(stray_run, pack, tmp_path):
    with pytest.raises(WebfaceError, match=r"in the pack sample\. Copy that detector"):
        pipeline.init(tmp_path / "work", pack=stray_run)
    shutil.copy(pack / "centerface.onnx", stray_run)
    assert Context.of(tmp_path / "work", {"pack": stray_run}).pack.detector.path.parent == stray_run


def test_an_unfinished_run_is_no_pack(run, stray_run, workspace):
    replace(run, folder=stray_run, finished=False).save()
    with pytest.raises(WebfaceError, match="is not finished"):
        pipeline.build(None, workspace, pack=stray_run)


def test_a_runs_onnx_file_scores_as_the_run_does_wherever_it_lies(run, pack, lfw, tmp_path):
    copy = shutil.copy(run.folder / "model.onnx", tmp_path / "mine.onnx")
    evaluation = pipeline.evaluate(
        [run.folder, run.folder / "model.onnx", copy], tmp_path, lfw=lfw, pack=pack
    )
    of_run, of_file, of_copy = scores_of(evaluation)
    assert np.corrcoef(of_run, of_file)[0, 1] > 0.99
    assert np.array_equal(of_file, of_copy)


def test_an_onnx_file_is_scored_with_the_workspaces_detector_and_its_pack_toml(pack, lfw, tmp_path):
    write_recogniser(pack, "channels last, BGR", tmp_path / "net.onnx")
    (tmp_path / "pack.toml").write_text(f'channel_order = "BGR"\nmean = {MEAN}\nstd = {STD}')
    work = pipeline.init(tmp_path / "work", pack=pack)
    of_pack, of_file = scores_of(pipeline.evaluate([pack, tmp_path / "net.onnx"], work, lfw=lfw))
    assert of_file == pytest.approx(of_pack, abs=1e-4)
    with pytest.raises(WebfaceError, match="is no recogniser"):
        pipeline.evaluate(open_pack(pack).detector.path, work, lfw=lfw)
