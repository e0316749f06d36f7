"""Selection, own columns, splits and audits, on made-up faces."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import webface
from tests.helpers import files_holding, read_csv, undated
from tests.pipeline.synthetic import NAMES, Row, embedding
from webface import pipeline
from webface.curate.filters.max_images import choose_varied
from webface.dataset.formats import FORMATS
from webface.db.workspace import read_workspace
from webface.pipeline.reporting.page import write_report
from webface.util.arrays import l2_normalise

OWN = ["Team", "smiling", "Quality"]


def write_list(project, cells=lambda person, index: ["AB"[person.face % 2], index - 1, "=1+1"], headings=OWN):
    rows = [
        [row.file, person.name, person.id, "CC0", *cells(person, index)]
        for person in project.sources["list.csv"]
        for index, row in enumerate(person.rows)
    ]
    lines = (",".join(map(str, row)) + "\n" for row in [["image", "name", "id", "license", *headings], *rows])
    (path := project.folder / "list.csv").write_text("".join(lines))
    return path


def build(project, **options):
    return pipeline.build(project.folder / "list.csv", project.work, **options)


def test_own_columns_reach_the_manifest_and_an_edit_costs_no_labelling(project):
    write_list(project)
    row = min(read_csv(build(project).dataset / "manifest.csv"), key=lambda row: row["image"])
    assert list(row.items())[-3:] == [("Team", "B"), ("smiling", "-1"), ("own_Quality", "'=1+1")]
    assert row["source"] == "list.csv"

    write_list(project, lambda person, _: ["C" if person.face == 1 else "D", "", ""])
    built = build(project)
    assert (built.work["seed"], built.work["assign"]) == (0, 0)
    assert Counter(row["Team"] for row in read_csv(built.dataset / "manifest.csv")) == {"C": 4, "D": 28}
    assert undated(built.dataset) == undated(
        pipeline.export(project.work, out=project.folder / "new").dataset
    )


def test_a_release_carries_only_the_columns_that_are_asked_for(project):
    write_list(project, lambda *_: ["secret team", "yes", ""])
    build(project)
    plain = pipeline.export(project.work, release="v1", format="webdataset").dataset
    assert files_holding(plain, b"secret team", b"Team") == []
    asked = pipeline.export(project.work, release="v2", keep_columns=["smiling"]).dataset
    assert {row["smiling"] for row in read_csv(asked / "manifest.csv")} == {"yes"}
    assert files_holding(asked, b"secret team") == []
    with pytest.raises(pipeline.WebfaceError, match="no column 'team' to keep"):
        pipeline.export(project.work, release="v3", keep_columns=["team"])
    with pytest.raises(pipeline.WebfaceError, match="never has embeddings"):
        pipeline.export(project.work, release="v3", embeddings=True)


def test_the_summary_counts_files_and_groups_and_keeps_bystanders_apart(project):
    ada, bo, *_ = project.sources["list.csv"]
    ada.rows += [Row(project.photo(50)), Row(project.photo(1, 51, 52)), Row("gone.png"), Row(project.photo())]
    bo.rows = bo.rows[:2]
    write_list(project)
    dataset = build(project).dataset
    shown = project.run("status", "--group-by", "team")
    assert shown.startswith("5 of 34 files removed")
    funnel = pipeline.status(project.work, group_by="team")
    assert funnel.files.dropped == {"too_few": 2, "missing_file": 1, "no_face": 1, "no_match": 1}
    assert (funnel.files.kept, funnel.bystanders) == (29, 2)
    assert funnel.groups["A"]["tags"] == pipeline.Step(14, 12, 0, {"too_few": 2})
    assert funnel.groups["A"]["subjects"] == pipeline.Step(4, 3, 0, {"too_few": 1})
    assert funnel.groups["B"]["tags"].kept == 17
    with read_workspace(project.work) as opened:
        write_report(opened, report := project.folder / "report.html", group_by="Team")
    assert "of 14 tags gave a face; 3 of 4 people are kept" in report.read_text()
    with pytest.raises(pipeline.WebfaceError, match="Choose from source, split, Team, smiling, own_Quality"):
        pipeline.status(project.work, group_by="sex")

    findings = {row["image"]: row for row in read_csv(dataset / "findings.csv")}
    stranger = findings[ada.rows[4].file]
    assert stranger["measure"] == "confidence"
    assert float(stranger["score"]) < float(stranger["threshold"]) == 0.8
    listed = {row.file for person in project.sources["list.csv"] for row in person.rows}
    assert sorted((dataset / "keep.txt").read_text().splitlines()) == sorted(listed - findings.keys())


def test_a_cap_may_be_below_the_minimum_and_costs_no_labelling(project):
    project.sources["list.csv"][0].rows.pop()
    project.build(min_images=4)
    built = project.build(max_images=2)
    assert [built.work[stage] for stage in ("detect", "embed", "seed", "assign")] == [0] * 4
    assert project.faces() == {name: {face: 2} for face, name in enumerate(NAMES[:8], 1) if face > 1}
    assert built.funnel.subjects.dropped == {"too_few": 1}


@given(st.integers(0, 1000))
def test_a_cap_keeps_every_look_and_the_best_face_of_each(seed):
    random = np.random.default_rng(seed)
    look = random.permutation([0] * 20 + [1] * 3 + [2] * 3)
    embeddings = l2_normalise(np.eye(3, 16)[look] + 0.02 * random.normal(size=(26, 16)))
    weights = random.choice([0.3, 0.9], 26)
    is_chosen = choose_varied(embeddings, weights, 3)
    assert sorted(look[is_chosen]) == [0, 1, 2]
    assert all(weights[index] == weights[look == look[index]].max() for index in np.flatnonzero(is_chosen))


def splits_of(export):
    return {(row["name"], row["split"]) for row in read_csv(export / "manifest.csv")}


def test_a_split_is_by_person_and_stays_when_people_are_added(project):
    before = splits_of(project.build(split="40/30/30").dataset)
    assert len(before) == 8
    assert {split for _, split in before} == {"train", "val", "test"}
    project.sources["list.csv"] += [project.person(face, NAMES[face - 1], face) for face in (9, 10)]
    dataset = project.build().dataset
    assert before < splits_of(dataset)
    assert {path.name for path in dataset.iterdir() if path.is_dir()} == {"train", "val", "test"}
    assert {split for _, split in splits_of(project.build(split="none").dataset)} == {"train"}
    for shares in ("80/10", "80/10/20", "0/50/50", "a/b/c"):
        with pytest.raises(pipeline.WebfaceError, match="add up to 100"):
            project.build(split=shares)


def test_a_split_column_keeps_a_person_and_a_possible_merge_on_one_side(project):
    people = project.sources["list.csv"]
    people += [project.person(1, "Zed Quill", 9, photos=3), project.person(2, "Yan Oster", 10, photos=3)]
    stated = {"1": "test", "9": "train", "2": "val", "10": "train"}

    def cells(person, index):
        born = {"2": 1950, "10": 1970}.get(person.id, "")  # so these two wait for review
        return ["val" if (person.id, index) == ("3", 0) else stated.get(person.id, "train"), born]

    write_list(project, cells, ["split", "born"])
    built = build(project)
    assert built.funnel.doubtful_pairs == 1
    apart = {pair for pair in splits_of(built.dataset) if pair[1] != "train"}
    assert apart == {(NAMES[0], "test"), (NAMES[1], "val"), ("Yan Oster", "val")}


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_loads_with_its_splits_columns_and_embeddings_even_after_an_erasure(
    project, format_name
):
    write_list(project)
    build(project, split="40/30/30")
    out = pipeline.export(project.work, out=project.work / "out", format=format_name, embeddings=True).dataset
    for people in (8, 7):
        data = webface.load(out)
        faces = data.faces
        assert len(data.subjects) == people == len(faces) / 4
        assert list(data.subjects) == ["id", "name", "split", "faces", "Team", "own_Quality"]
        assert (sorted(set(faces["smiling"])), set(faces["own_Quality"])) == ([-1, 0, 1, 2], {"=1+1"})
        shots = faces["image"].str.extract(r"(\d+)")[0].astype(int)
        expected = [embedding(int(id_), shot) for id_, shot in zip(faces["id"], shots, strict=True)]
        assert np.allclose(data.embeddings, expected, atol=1e-3)
        if format_name != "links":
            assert all(
                file.startswith(split) for file, split in zip(faces["file"], faces["split"], strict=True)
            )
            val = data.torch("val", crop="yi")
            assert {val.classes[label] for _, label in val} == set(faces["id"][faces["split"] == "val"])
            assert val[0][0].shape == (1, 100, 100)
        if people == 8:
            pipeline.forget(NAMES[2], project.work)
    if format_name in ("webdataset", "imagefolder"):
        assert files_holding(out, b'"Team": "A"')


def test_a_workspace_loads_as_its_export_does(project):
    with pytest.raises(pipeline.WebfaceError, match="not built"):
        webface.load(project.work)
    project.sources["list.csv"][0].name = "<b>Ada</b>"
    project.build()
    exported = webface.load(pipeline.export(project.work, embeddings=True).dataset)
    loaded = webface.load(project.work)
    assert loaded.faces.drop(columns="file").equals(exported.faces.drop(columns="file"))
    assert np.array_equal(loaded.embeddings, exported.embeddings)
    assert loaded.torch()[3][0].equal(exported.torch()[3][0])
    assert "&lt;b&gt;Ada" in loaded._repr_html_()

    manifest = exported.path / "manifest.csv"
    manifest.write_text("".join(manifest.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(pipeline.WebfaceError, match="was edited"):
        _ = webface.load(exported.path).embeddings


@pytest.mark.parametrize("opaque", [False, True])
def test_a_links_release_applies_to_ones_own_copy_by_hash(project, opaque):
    project.build()
    release = pipeline.export(project.work, release="v1", crop="original", opaque=opaque).dataset
    copy = shutil.copytree(project.folder / "pictures", project.folder / "copy/pictures")
    (copy / "1.png").rename(copy.parent / "renamed.png")
    (copy / "2.png").write_bytes((copy / "2.png").read_bytes() + b"edited")
    with pytest.raises(pipeline.EmptyDatasetError, match="--root DIR"):
        pipeline.build(release, project.folder / "other")
    built = pipeline.build(release, project.folder / "other", root=copy.parent)
    assert [row["reason"] for row in read_csv(built.dataset / "findings.csv")] == [
        "missing_file" if opaque else "wrong_checksum"
    ]
    crops = {file.read_bytes() for file in built.dataset.glob("*/*.png")}
    assert crops == {
        file.read_bytes() for file in (project.folder / "pictures").iterdir() if file.name != "2.png"
    }
    assert json.loads((built.dataset / "dataset.json").read_text())["crop"] == {"kind": "original"}
