import shutil

import numpy as np
import pytest

from tests.helpers import contents, read_csv, write_list
from webface import pipeline
from webface.errors import WebfaceError
from webface.model.evaluation.tables import as_markdown
from webface.model.protocols.benchmark import AllPairs
from webface.model.protocols.lfw import read_lfw
from webface.model.scoring import all_pairs, blocks
from webface.model.scoring.schemes import cosine
from webface.pipeline.reporting.tables import latest_benchmarks


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("evaluating")


def test_all_pairs_in_blocks_equal_the_whole_matrix(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_ROWS", 37)
    monkeypatch.setattr(all_pairs, "_MIN_KEPT_IMPOSTORS", 1)
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(100), rng.integers(1, 9, 100))
    # Small whole numbers give the same scores in any order of summation.
    vectors = (rng.integers(-99, 99, (100, 16))[people] + rng.integers(-70, 70, (len(people), 16))).astype(
        float
    )
    groups = np.where(people % 3, "most", "some")
    result = all_pairs.score_all_pairs(vectors, AllPairs(people, groups), lambda rows: (rows, rows))

    scores, same = vectors @ vectors.T, people[:, None] == people
    once = np.triu(np.ones_like(same), 1)
    impostors = np.sort(scores[once & ~same])[::-1]
    assert list(result.tars) == [1, 0.1, 0.01, 0.001]
    for far, tar in result.tars.items():
        threshold = impostors[round(far / 100 * len(impostors)) - 1]
        assert tar == pytest.approx(100 * np.mean(scores[once & same] >= threshold))
    assert result.fold_tars.mean() == pytest.approx(result.tars[0.1])

    within = once & np.outer(groups == "some", groups == "some")
    accepted, rates = scores >= result.operating_point.threshold, result.operating_point.groups["some"]
    expected = 1 - accepted[within & same].mean(), accepted[within & ~same].mean()
    assert (rates.frr, rates.far) == pytest.approx(100 * np.array(expected))

    is_enrolled = np.diff(people, prepend=-1) > 0
    searched, is_own = (matrix[~is_enrolled][:, is_enrolled] for matrix in (scores, same))
    strangers = np.where(is_own, -np.inf, searched).max(axis=1)
    is_first = searched[is_own] > strangers
    threshold = np.sort(strangers)[-round(len(strangers) / 10)]
    assert result.rank_1 == pytest.approx(100 * is_first.mean())
    assert result.dirs[10] == pytest.approx(100 * np.mean(is_first & (searched[is_own] >= threshold)))


def test_the_smallest_set_of_all_pairs_is_scored():
    result = all_pairs.score_all_pairs(np.eye(2)[[0, 0, 1, 1]], AllPairs(np.array([0, 0, 1, 1])), cosine)
    assert (result.rank_1, result.impostor_pairs, result.dirs[1]) == (100, 4, None)


def test_other_pairs_get_their_own_folder_and_groups_from_their_own_column(run, lfw, work, tmp_path):
    first = pipeline.evaluate(run.folder, work, lfw=lfw)
    before = contents(first.folder)
    listed = read_lfw(lfw / "lfw", lfw / "pairs.txt")
    files = np.array([image.source.relative_to(lfw) for image in listed.images])[listed.protocol.templates]
    rows = [[*files[row], int(listed.protocol.same[row]), "xy"[row % 2]] for row in range(48)]
    write_list(tmp_path / "own.csv", rows, ["a", "b", "same", "Camera"])

    own = {"lfw": lfw, "pairs": tmp_path / "own.csv"}
    second = pipeline.evaluate(run.folder, work, **own, group_by="camera")
    assert (second.folder.name, contents(first.folder)) == (f"{first.folder.name}-2", before)
    assert pipeline.evaluate(run.folder, work, lfw=lfw).folder == first.folder
    by_group = second.as_json()["lfw"]["A"]["by_group"]
    scores = read_csv(second.folder / "scores-lfw.csv")[::2]
    genuine = np.array([float(row[f"{run.folder.name} A"]) for row in scores if row["same"] == "1"])
    assert by_group["groups"]["x"]["frr"] == pytest.approx(100 * np.mean(genuine < by_group["threshold"]))
    assert not any(b"Person" in data for data in contents(second.folder).values())
    for column, message in [("age", "No benchmark has a column 'age'"), ("name", "tells individuals apart")]:
        with pytest.raises(WebfaceError, match=message):
            pipeline.evaluate(run.folder, work, **own, group_by=column)


def test_folders_in_any_image_format_are_scored_over_all_pairs_and_by_group(run, lfw, work, tmp_path):
    copy = shutil.copytree(lfw, tmp_path / "copy")
    image = copy / "lfw/Person_13/Person_13_0001.jpg"
    renamed = image.rename(image.with_suffix(".JPEG"))
    assert read_lfw(copy / "lfw", copy / "pairs.txt").images[0].source == renamed
    for number, person in enumerate(sorted((copy / "lfw").iterdir())):
        shutil.copytree(
            person, tmp_path / "people" / ("indoor", "outdoor")[number % 2] / f"Al {chr(65 + number)}b"
        )

    evaluation = pipeline.evaluate(run.folder, work, folders=tmp_path / "people", group_by="group")
    report = evaluation.as_json()
    figures = report["folders"]["A"]
    assert (list(report["benchmarks"]), list(report["folders"])) == (["folders"], list("ABC"))
    assert (figures["genuine_pairs"], figures["impostor_pairs"], figures["rank_1"] > 40) == (72, 1056, True)
    assert figures["by_group"]["groups"]["indoor"]["impostor_pairs"] == 240
    assert "by group" in as_markdown(evaluation)
    assert latest_benchmarks(work)[0].figures["A"].startswith("rank 1")


@pytest.mark.usefixtures("no_onnx")
def test_an_exports_test_split_is_cleared_for_the_run_on_its_train_split(workspace):
    export = pipeline.export(workspace, format="recordio", split="60/0/40").dataset
    run = pipeline.train(export, workspace, model="lenet5", epochs=0)
    report = pipeline.evaluate(run.folder, workspace, folders=export, group_by="source").as_json()
    tested = [row for row in read_csv(export / "manifest.csv") if row["split"] == "test"]
    assert (report["benchmarks"]["folders"]["images"], report["folders"]["A"]["cleared"]) == (
        len(tested),
        True,
    )
    assert list(report["folders"]["A"]["by_group"]["groups"]) == [tested[0]["source"]]
