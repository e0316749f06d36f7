import random
import shutil

import onnx
import pytest
from PIL import ImageOps

from tests.helpers import contents, list_rows, plain_jpeg, query, read_csv, undated, write_list
from webface import pipeline
from webface.demo.sample_data import load_portraits
from webface.demo.score import score_export

AFTER_EMBEDDING = {"seed", "assign", "curate", "export"}


def busy_stages(built):
    return {stage for stage, count in built.work.items() if count}


def test_noisy_tags_give_a_clean_dataset(built, album):
    score = score_export(album, built / "dataset", min_images=5)
    assert score.precision == 1
    assert score.recall >= 0.97


def test_the_catalog_says_why_each_face_is_in_or_out(built):
    funnel = pipeline.status(built)
    outcomes = dict(query(built, "SELECT reason, count(*) FROM face_outcomes GROUP BY reason"))
    assert outcomes.pop(None) == funnel.faces.kept == len(read_csv(built / "dataset" / "manifest.csv"))
    assert outcomes == funnel.faces.dropped
    assert set(outcomes) == {"no_match", "too_few"}
    assert funnel.next_stage is None
    assert query(built, "SELECT DISTINCT name FROM face_outcomes WHERE reason = 'no_match'") == [(None,)]


def test_the_papers_method_is_fooled_where_consensus_is_not(workspace, album):
    built = pipeline.build(None, workspace, method="paper")
    assert busy_stages(built) == {"seed", "assign", "curate", "export"}
    assert 0.6 < score_export(album, built.dataset, min_images=5).precision < 1
    unseeded = {row["name"] for row in read_csv(built.dataset / "excluded.csv") if row["reason"] == "no_seed"}
    assert unseeded == {"Subject 02", "Subject 06", "Subject 10"}  # no main photo, or two people in it


def test_a_second_build_does_no_work_and_changes_nothing(workspace, site):
    def state():
        changed = {path: path.stat().st_mtime_ns for path in (workspace / "dataset").rglob("*")}
        return contents(workspace), changed

    before = state()
    assert not busy_stages(pipeline.build(site / "photos.csv", workspace))
    assert state() == before


def test_ten_new_photos_are_all_that_is_detected_and_move_no_other_label(workspace, tmp_path):
    before, calibration = (
        read_csv(workspace / "dataset/manifest.csv"),
        query(workspace, "SELECT * FROM calibration"),
    )
    (tmp_path / "more" / "Subject_20").mkdir(parents=True)
    for index, portrait in enumerate(load_portraits()[20]):
        ImageOps.expand(portrait, 30).save(tmp_path / "more" / "Subject_20" / f"{index}.png")

    built = pipeline.build(tmp_path / "more", workspace)
    assert (built.work["detect"], built.work["seed"], built.work["assign"]) == (10, 1, 10)
    assert query(workspace, "SELECT * FROM calibration") == calibration
    after = read_csv(built.dataset / "manifest.csv")
    assert [row for row in after if row["name"] != "Subject 20"] == before
    assert len(after) == len(before) + 10
    assert pipeline.seed(workspace, recalibrate=True) == 13


def test_stage_by_stage_and_in_another_order_gives_the_same_export(site, album, options, tmp_path):
    rows, work = list_rows(album.photos), tmp_path / "work"
    random.Random(0).shuffle(rows)
    shutil.copytree(site / "photos", tmp_path / "photos")
    pipeline.init(work, **options, workers=1)
    for index, part in enumerate(
        [rows[:60], rows[60:]]
    ):  # the second part outgrows the first one's calibration
        pipeline.import_(write_list(tmp_path / f"{index}.csv", part), work)
        for stage in (pipeline.detect, pipeline.embed, pipeline.seed, pipeline.assign, pipeline.curate):
            assert pipeline.status(work).next_stage == stage.__name__
            assert stage(work) > 0
    exported = pipeline.export(work, out=tmp_path / "out").dataset
    at_once = pipeline.init(tmp_path / "at once", **options)
    pipeline.import_(write_list(tmp_path / "1.csv", rows[:59:-1]), at_once)
    dataset = pipeline.build(write_list(tmp_path / "0.csv", rows[59::-1]), at_once).dataset
    assert undated(exported) == undated(dataset)


def test_a_changed_setting_redoes_only_what_depends_on_it(project):
    project.build()
    assert busy_stages(project.build(min_images=2)) == {"curate", "export"}
    assert busy_stages(project.build(min_face=48)) == {"detect", *AFTER_EMBEDDING}


def test_another_recogniser_embeds_again_but_detects_nothing(workspace, pack, tmp_path):
    other = shutil.copytree(pack, tmp_path / "other")
    recogniser = onnx.load(other / "dlib_resnet.onnx")
    recogniser.doc_string = "another recogniser"
    onnx.save(recogniser, other / "dlib_resnet.onnx")
    assert busy_stages(pipeline.build(None, workspace, pack=other)) == {"embed", *AFTER_EMBEDDING}


def test_a_withdrawn_tag_takes_its_face_out(workspace, site, tmp_path):
    for name in ("Subject 20", "Subject 21"):
        rows = []
        for index, portrait in enumerate(load_portraits()[20][:6]):
            ImageOps.expand(portrait, 30).save(tmp_path / f"{index}.png")
            rows.append([f"{index}.png", name, ""])
        dataset = pipeline.build(write_list(tmp_path / "more.csv", rows), workspace).dataset
        assert {row["name"] for row in read_csv(dataset / "manifest.csv") if "png" in row["image"]} == {name}


def test_no_export_comes_from_stages_that_are_out_of_date(workspace, tmp_path):
    (tmp_path / "names.txt").write_text("Subject 03")
    pipeline.init(workspace, exclude=tmp_path / "names.txt")
    with pytest.raises(pipeline.WebfaceError, match="The curate stage is not up to date"):
        pipeline.export(workspace)


def test_an_empty_dataset_says_why(workspace, options, tmp_path):
    before = contents(workspace / "dataset")
    with pytest.raises(pipeline.EmptyDatasetError, match=r"dropped: 12 too_few.* is left as it was"):
        pipeline.build(None, workspace, min_images=50)
    assert contents(workspace / "dataset") == before
    with pytest.raises(pipeline.EmptyDatasetError, match=r"excluded\.csv has the details"):
        pipeline.build(None, workspace, out=tmp_path / "empty")
    assert len(read_csv(tmp_path / "empty/excluded.csv")) == 12

    listed = write_list(tmp_path / "list.csv", [["a.jpg", "Al", ""], ["b.jpg", "Al", ""]])
    with pytest.raises(pipeline.EmptyDatasetError, match="no photo could be collected: 2 missing_file"):
        pipeline.build(listed, tmp_path / "other", **options)
    (tmp_path / "a.jpg").write_bytes(plain_jpeg(9))
    (tmp_path / "b.jpg").write_bytes(plain_jpeg(99)[:-30])
    with pytest.raises(pipeline.EmptyDatasetError, match=r"no face was found .* 1 broken_image .* 1 no_face"):
        pipeline.build(listed, tmp_path / "other")


def test_a_bad_option_costs_no_finished_work_and_is_not_saved(workspace, tmp_path):
    before = contents(workspace)
    for option in ({"pack": tmp_path}, {"pack": "bufalo"}, {"exclude": "missing.txt"}, {"min_face": 0}):
        with pytest.raises(pipeline.WebfaceError):
            pipeline.build(None, workspace, **option)
    assert contents(workspace) == before
