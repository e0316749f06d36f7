"""Inputs that are small but misleading, with real networks."""

import json
import shutil

import numpy as np
import onnx
import onnx.parser
import pytest
from PIL import ImageEnhance

from tests.helpers import add, query, read_csv
from webface import pipeline


def write_folders(root, images_by_name):
    for name, images in images_by_name.items():
        (root / name).mkdir(parents=True)
        for index, image in enumerate(images):
            image.save(root / name / f"{index}.jpg", quality=92)
    return root


def test_copies_of_a_strangers_picture_have_one_vote(workspace, shots, tmp_path):
    photos = {}
    for name, who in (("Al", 20), ("Bo", 21)):
        photos |= {f"{name}{index}.jpg": (shots[who][index], name) for index in range(7)}
        for index in range(12):
            width = 200 + 16 * index + who
            photos[f"stranger{name}{index}.jpg"] = (shots[30][0].resize((width, width * 344 // 304)), name)
    labels = add(workspace, tmp_path, photos, skip="duplicates")
    assert labels == {name: name[:2] for name in photos if "stranger" not in name}
    assert query(workspace, "SELECT count(*) FROM merges") == [(0,)]


@pytest.mark.parametrize(("subjects", "shared"), [(4, 3), (6, 3), (6, 6)])
def test_a_few_numbered_subjects_are_found_in_a_benchmark_by_face(shots, options, tmp_path, subjects, shared):
    people = range(20, 20 + subjects)
    source = write_folders(tmp_path / "set", {f"{who:04}": shots[who] for who in people})
    enlarged = {who: [shot.resize((330, 373)) for shot in shots[who][:3]] for who in (*people[:shared], 30)}
    benchmark = write_folders(tmp_path / "bench", {chr(45 + who) * 5: enlarged[who] for who in enlarged})
    work = pipeline.init(tmp_path / "work", **options | {"exclude": benchmark})
    pipeline.import_(source, work)
    for stage in (pipeline.detect, pipeline.embed, pipeline.seed, pipeline.assign, pipeline.curate):
        stage(work)
    removed = query(work, "SELECT key FROM exclusions JOIN subjects ON id = subject_id ORDER BY key")
    assert removed == [(f"{who:04}",) for who in people[:shared]]


def test_a_check_that_could_find_nobody_does_not_clear_a_benchmark(project, capsys):
    (names := project.folder / "famous.txt").write_text("Zed Quill\nYan Oster\n")

    def description():
        return json.loads((project.build(exclude=names).dataset / "dataset.json").read_text())

    assert [entry["name"] for entry in description()["benchmarks_cleared"]] == ["famous.txt"]
    for person in project.sources["list.csv"][:2]:
        person.name = f"n00{person.id}"
    numbered = description()
    reason = "2 of the subjects have numbers for names, and no faces were compared"
    assert numbered["benchmarks_cleared"] == []
    assert [entry["reason"] for entry in numbered["benchmarks_not_cleared"]] == [reason]
    assert f"not cleared of famous.txt: {reason}" in capsys.readouterr().err
    assert f"Not cleared of famous.txt: {reason}" in (project.work / "dataset/DATASHEET.md").read_text()


def test_a_nearly_black_picture_gets_no_confident_label(shots, options, tmp_path):
    def dark(who):
        return ImageEnhance.Brightness(shots[who][9]).enhance(0.03)

    # Each is somebody else's, so any confidence in it is misplaced.
    source = write_folders(
        tmp_path / "set", {f"P{who}": [*shots[who][:8], dark(who + 1)] for who in range(13, 25)}
    )
    rows = read_csv(pipeline.build(source, tmp_path / "work", **options).dataset / "manifest.csv")
    assert len(rows) >= 85
    assert [row["image"] for row in rows if row["image"].endswith("8.jpg")] == []


def wants_other_input(path):
    """Divide the input by 127.5, as if the network took pixels from 0 to 255 and were given -1 to 1."""
    model = onnx.load(path)
    name = model.graph.input[0].name
    for node in model.graph.node:
        node.input[:] = ["scaled" if value == name else value for value in node.input]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(127.5), "divisor"))
    model.graph.node.insert(0, onnx.helper.make_node("Div", [name, "divisor"], ["scaled"]))
    onnx.save(model, path)


def separates_nobody(path):
    """Hash some of the pixels."""
    graph = """<ir_version: 8, opset_import: ["": 18]>
    net (float[n, 3, 112, 112] x) => (float[n, 147] y) {
        factor = Constant <value_float = 100000.0> ()
        pooled = AveragePool <kernel_shape = [16, 16], strides = [16, 16]> (x)
        large = Mul(pooled, factor)
        hashed = Sin(large)
        y = Flatten(hashed)
    }"""
    onnx.save(onnx.parser.parse_model(graph), path)


@pytest.mark.parametrize("spoil", [wants_other_input, separates_nobody])
def test_a_recogniser_that_tells_nobody_apart_is_blamed(workspace, pack, tmp_path, spoil):
    spoilt = shutil.copytree(pack, tmp_path / "spoilt")
    spoil(spoilt / "dlib_resnet.onnx")
    with pytest.raises(pipeline.WebfaceError, match="pack's recogniser does not tell these people apart"):
        pipeline.build(None, workspace, pack=spoilt)
