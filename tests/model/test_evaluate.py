import hashlib
import io
import json
import pickle
import re
import shutil
import tarfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from benchmarks.lfw import independent_accuracy
from tests.helpers import imported_by, read_csv, webface
from webface import pipeline
from webface.errors import WebfaceError
from webface.model.evaluation.clearance import check_clearance
from webface.model.evaluation.tables import as_markdown
from webface.model.evaluation.workers import align_faces, detect_central_faces
from webface.model.protocols.benchmark import BenchmarkImage
from webface.model.protocols.lfw import _pairs_sha256, read_lfw
from webface.model.protocols.ytf import read_ytf
from webface.rules.names import names_sha256
from webface.util import lfw_download
from webface.vision.alignment import ALIGNED_DETECTION
from webface.vision.crop_specs import ARCFACE_112
from webface.vision.pack import open_pack


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Shared, so that each image's detection and embeddings are computed once."""
    return tmp_path_factory.mktemp("evaluating")


def test_a_run_gets_five_schemes_a_table_json_and_a_plot(run, lfw, work):
    result = webface("evaluate", run.folder, "--lfw", lfw, "-w", work, "--json", "--mirror")
    assert result.returncode == 0, result.stderr
    report, folder = json.loads(result.stdout), work / "evaluations" / run.folder.name
    assert list(report["lfw"]) == list(report["variants"]["mirrored"]["lfw"]) == list("ABCDE")
    assert report["lfw"]["A"]["accuracy"] > 70
    assert report["lfw"]["A"]["se"] == pytest.approx(np.std(report["lfw"]["A"]["folds"], ddof=1) / 3**0.5)
    assert {figures["cleared"] for figures in report["lfw"].values()} == {False}
    assert json.loads((folder / "results.json").read_text()) == report
    tables = (folder / "results.md").read_text()
    assert re.search(rf"\| E +\| {report['lfw']['E']['accuracy']:.2f} ± [\d.]+ .*\| no +\|", tables)
    assert tables.startswith("## The folder lfw, the pairs of pairs.txt")
    assert not re.search("LFW|Yi", tables)
    scores = read_csv(folder / "scores-lfw.csv")
    assert [row["same"] for row in scores] == (["1"] * 12 + ["0"] * 12) * 3
    assert list(scores[0])[3:] == [f"{run.folder.name} {scheme}" for scheme in "ABCDE"]
    assert read_csv(folder / "roc-lfw.csv")[-1]["far"] == "1"
    assert Image.open(folder / "roc-lfw.png").size == (960, 600)


def test_lfw_itself_has_the_papers_figures_and_is_cleared_by_its_list(run, lfw, work, tmp_path, monkeypatch):
    benchmark = read_lfw(lfw / "lfw", lfw / "pairs.txt")
    monkeypatch.setattr("webface.model.protocols.lfw._VIEW_2", _pairs_sha256(benchmark))
    folder = shutil.copytree(run.folder, tmp_path / "run")
    cleared = {"benchmarks_cleared": [{"name": "LFW", "sha256": lfw_download.PEOPLE_SHA256}]}
    (folder / "dataset.json").write_text(json.dumps(run.read("dataset.json") | cleared))
    tables = as_markdown(pipeline.evaluate([run.folder, folder], work, lfw=lfw))
    assert re.search(r"(?s)## LFW View 2.*97.73 ± 0.31 \(Yi\)[^\n]*\| yes", tables)
    assert "needs more seeds" in tables  # two single runs settle nothing


def test_a_pack_has_no_b_or_c_and_agrees_with_an_independent_implementation(pack, run, lfw, work):
    evaluation = pipeline.evaluate([pack, run.folder], work, lfw=lfw, mirror=True)
    report = evaluation.as_json()
    assert list(report["lfw"]) == list("ADE")
    assert report["lfw"]["A"]["cleared"] is None
    reference = independent_accuracy(pack, lfw / "lfw", lfw / "pairs.txt")
    # Their threshold is the lowest accepted score, and ours lies midway to the next.
    assert report["lfw"]["A"]["accuracy"] == pytest.approx(reference, abs=3)
    assert report["variants"]["mirrored"]["lfw"]["A"]["accuracy"] > 95 < reference

    [other], difference = report["others"], report["differences"][0]
    assert [entry["scheme"] for entry in report["differences"]] == list("ADE")
    assert difference["difference"] == pytest.approx(
        other["lfw"]["A"]["accuracy"] - report["lfw"]["A"]["accuracy"]
    )
    assert f"{difference['low']:+.2f} to {difference['high']:+.2f}" in as_markdown(evaluation)


@pytest.mark.usefixtures("slim_networks")
def test_lus_heads_and_their_fusion_are_each_scored_and_its_onnx_file_serves_in_a_pack(
    export, pack, lfw, work, tmp_path
):
    run = pipeline.train(export, work, model="lu2017", epochs=0)
    (tmp_path / "pack").mkdir()
    for path in (open_pack(pack).detector.path, run.folder / "model.onnx"):
        shutil.copy(path, tmp_path / "pack")
    ours, as_pack = pipeline.evaluate([run.folder, tmp_path / "pack"], work, lfw=lfw).results
    parts = [f"cnn{number} {part}" for number in (1, 2) for part in ("cls1", "cls2", "cls3", "fused")]
    assert list(ours.benchmarks["lfw"].variants) == parts
    assert (
        np.corrcoef([network.benchmarks["lfw"].schemes["A"].scores for network in (ours, as_pack)])[0, 1]
        > 0.9
    )


def test_an_image_with_no_face_in_its_centre_is_counted_and_its_pairs_are_kept(
    pack, lfw, work, tmp_path, capsys
):
    pipeline.evaluate(pack, work, lfw=lfw)
    copy = shutil.copytree(lfw, tmp_path / "copy")
    path = copy / "lfw/Person_13/Person_13_0001.jpg"
    Image.open(path).crop((90, 0, 340, 250)).save(path)  # only a bystander is left
    capsys.readouterr()

    evaluation = pipeline.evaluate(pack, work, lfw=copy)
    result = evaluation.results[0].benchmarks["lfw"]
    assert (result.no_face, len(result.schemes["A"].scores)) == (1, 72)
    assert "no face found in 1," in as_markdown(evaluation)
    assert re.findall(r"\d+/\d+ ", capsys.readouterr().err) == ["1/1 "] * 2  # the others were cached


def test_a_missing_or_broken_image_is_named(pack, lfw, work, tmp_path):
    path = shutil.copytree(lfw, tmp_path / "copy") / "lfw/Person_14/Person_14_0003.jpg"
    path.write_text("not found")
    with pytest.raises(WebfaceError, match=r"Person_14_0003\.jpg cannot be read"):
        pipeline.evaluate(pack, work, lfw=tmp_path / "copy")
    path.unlink()
    with pytest.raises(WebfaceError, match=r"Person_14_0003\.jpg is missing.*pairs\.txt, line 6"):
        pipeline.evaluate(pack, work, lfw=tmp_path / "copy")


def test_lfw_and_its_pairs_download_by_default(pack, lfw, work, server, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(lfw / "lfw", "lfw")
    files = {"IMAGES": packed.getvalue(), "PAIRS": (lfw / "pairs.txt").read_bytes()}
    for name, data in files.items():
        monkeypatch.setattr(lfw_download, f"{name}_URL", f"{server.url}/{name}")
        monkeypatch.setattr(lfw_download, f"{name}_SHA256", hashlib.sha256(data).hexdigest())
    for (name, data), advice in zip(files.items(), ("--lfw DIR", "--pairs FILE"), strict=True):
        with pytest.raises(WebfaceError, match=advice):
            pipeline.evaluate(pack, work)
        server.routes[f"/{name}"] = data
    downloaded, local = (pipeline.evaluate(pack, work, lfw=folder).as_json() for folder in (None, lfw))
    assert downloaded["lfw"] == local["lfw"]


def test_blufr_reads_a_matlab_configuration_that_counts_from_one(pack, run, lfw, work, tmp_path):
    files = [path.name for path in sorted(lfw.glob("lfw/*/*.jpg"), reverse=True)]
    people, all_images = np.arange(48) // 4, np.arange(48)

    def cells(*trials):
        column = np.empty((len(trials), 1), object)
        column[:, 0] = [(indices + 1)[:, None] for indices in trials]
        return column

    tests = all_images[people > 1], all_images[people < 10]
    config = {"imageList": np.array(files, object)[:, None], "labels": people[:, None] + 1}
    config |= {"trainIndex": cells(all_images[:8], all_images[40:]), "testIndex": cells(*tests)}
    config |= {
        "galIndex": cells(*(test[:12:4] for test in tests)),
        "probIndex": cells(*(test[1::2] for test in tests)),
    }
    savemat(tmp_path / "blufr.mat", config)
    report = pipeline.evaluate([pack, run.folder], work, lfw=lfw, blufr=tmp_path / "blufr.mat").as_json()
    assert (list(report["blufr"]), list(report["others"][0]["blufr"])) == (list("ADE"), list("ABCDE"))
    assert report["blufr"]["A"]["vr"] > 80
    assert report["blufr"]["A"]["genuine_pairs"] == 60
    assert report["blufr"]["A"]["dir"] is None  # too few impostor probes


@pytest.fixture(scope="module")
def ytf(unseen_people, tmp_path_factory):
    """Two videos of each of six people. The face is off centre, beside somebody else's."""
    root, names = tmp_path_factory.mktemp("ytf"), list(unseen_people)[:6]
    for name in names:
        rows = []
        for video, length in [(1, 18 if name == names[0] else 2), (10, 2)]:
            (folder := root / "frame_images_DB" / name / str(video)).mkdir(parents=True)
            for frame in range(length):
                image = Image.new("RGB", (640, 360))
                image.paste(unseen_people["Person_24"][0], (195, 55))
                image.paste(unseen_people[name][frame % 2 + video // 5], (390, frame))
                image.save(folder / f"{video}.{frame}.jpg")
                rows.append(f"{name}\\{video}\\{video}.{frame}.jpg,0,515,{125 + frame},114,114,0.0,1\n")
        (root / "frame_images_DB" / f"{name}.labeled_faces.txt").write_text("".join(rows))
    lines = ["split number, pair number, first name, second name, is same"]
    for fold, (first, second) in enumerate(zip(names[0::2], names[1::2], strict=True), 1):
        pairs = [(first, first), (second, second), (first, second), (second, first)]
        lines += [f"{fold}, {number}, {a}/1, {b}/10, {int(a == b)}" for number, (a, b) in enumerate(pairs, 1)]
    (root / "splits.txt").write_text("\n".join(lines))
    return root


def test_youtube_faces_scores_15_frames_of_the_labelled_face_by_a_d_and_e(pack, run, ytf, work):
    report = pipeline.evaluate([pack, run.folder], work, ytf=ytf).as_json()
    assert report["benchmarks"] == {
        "ytf": {
            "title": "YouTube Faces",
            "images": 15 + 11 * 2,
            "no_face": 0,
            "cleared": None,
            "shared_people": None,
        }
    }
    assert list(report["ytf"]) == list(report["others"][0]["ytf"]) == list("ADE")
    assert report["ytf"]["A"]["accuracy"] > 90


def test_a_missing_frame_is_named(ytf, tmp_path):
    frames = shutil.copytree(ytf, tmp_path / "ytf") / "frame_images_DB"
    (frames / "Person_14/10/10.1.jpg").unlink()
    with pytest.raises(WebfaceError, match=r"Person_14/10/10\.1\.jpg is missing"):
        read_ytf(frames)


def test_a_bin_set_is_scored_as_it_is_aligned(pack, run, lfw, work, tmp_path):
    originals = [BenchmarkImage("", path) for path in sorted(lfw.glob("lfw/*/*_000[12].jpg"))]
    detections = detect_central_faces(open_pack(pack).detector, "cpu", 40, originals)
    images = []
    for face in align_faces(ARCFACE_112, list(zip(originals, detections, strict=True))):
        Image.fromarray(face).save(encoded := io.BytesIO(), "PNG")
        images.append(encoded.getvalue())
    paired = [images[first + offset] for first in range(0, 20, 2) for offset in (0, 1, 0, 2)]
    (tmp_path / "cfp_fp.bin").write_bytes(pickle.dumps((paired, [True, False] * 10)))

    report = pipeline.evaluate([pack, run.folder], work, bins=[tmp_path / "cfp_fp.bin"]).as_json()
    ours = report["others"][0]["cfp_fp.bin"]
    assert (list(report["cfp_fp.bin"]), list(ours)) == (["A"], list("ABC"))
    assert report["cfp_fp.bin"]["A"]["accuracy"] >= 95
    assert ours["A"]["accuracy"] >= 70
    [untouched] = align_faces(ARCFACE_112, [(BenchmarkImage("", images[0], aligned=True), ALIGNED_DETECTION)])
    assert np.abs(untouched - np.asarray(Image.open(io.BytesIO(images[0])), int)).max() <= 1


@pytest.mark.parametrize(
    ("left_out", "trained_on", "verdict"),
    [
        ("the folder", "Al Test", "yes"),
        ("all of LFW", "Al Test", "no"),  # these are not LFW's people
        ("others", "Al Test", "no"),
        ("others", "person 13", "no: 1 shared"),
        ("all of LFW", "Person 13", "no: 1 shared"),
    ],
)
def test_cleared_means_that_the_export_left_these_people_out(
    run, lfw, tmp_path, left_out, trained_on, verdict
):
    lists = {
        "the folder": names_sha256(path.name for path in (lfw / "lfw").iterdir()),
        "all of LFW": lfw_download.PEOPLE_SHA256,
        "others": names_sha256(["Bo Test"]),
    }
    dataset = run.read("dataset.json") | {"benchmarks_cleared": [{"name": "LFW", "sha256": lists[left_out]}]}
    (tmp_path / "dataset.json").write_text(json.dumps(dataset))
    (tmp_path / "people.json").write_text(json.dumps([trained_on]))
    assert (
        str(check_clearance(replace(run, folder=tmp_path), read_lfw(lfw / "lfw", lfw / "pairs.txt")))
        == verdict
    )


def test_a_run_whose_workspace_is_gone_asks_for_its_pack_and_its_name_stays_text(
    run, pack, lfw, work, tmp_path
):
    folder = shutil.copytree(run.folder, tmp_path / "_a|b <i> $\\x$")
    replace(run, folder=folder, export=str(tmp_path / "gone/dataset")).save()
    with pytest.raises(WebfaceError, match="Give its pack, sample, with --pack"):
        pipeline.evaluate(folder, work, lfw=lfw)
    assert r"| _a\|b \<i> $\\x$ |" in as_markdown(pipeline.evaluate(folder, work, lfw=lfw, pack=pack))


def test_a_workspace_is_not_taken_for_the_pack_inside_it(pack, workspace, lfw):
    shutil.copytree(pack, workspace / "pack")
    with pytest.raises(WebfaceError, match="is a workspace"):
        pipeline.evaluate(workspace, workspace, lfw=lfw)


def test_results_never_replace_somebody_elses_file(pack, lfw, work, tmp_path):
    (tmp_path / "results.json").write_text("{}")
    with pytest.raises(WebfaceError, match="is not from `webface evaluate`"):
        pipeline.evaluate(pack, work, lfw=lfw, out=tmp_path)


def test_importing_every_verb_loads_neither_pytorch_nor_matplotlib():
    modules = imported_by("from webface.pipeline import *")
    assert {"webface.model.api", "webface.model.evaluation.report"} <= modules  # the verbs really loaded
    assert not {"torch", "matplotlib", "scipy.stats"} & modules
