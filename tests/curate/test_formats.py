"""Each export format, as read by the program that it is meant for."""

import hashlib
import io
import json
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.helpers import contents, read_csv, webface, write_list
from webface import pipeline
from webface.dataset.formats import FORMATS
from webface.dataset.verification_set import draw_pairs
from webface.util.recordio import pack_record, read_record
from webface.vision.alignment import ARCFACE_LANDMARKS
from webface.vision.detector import Detector
from webface.vision.pack import open_pack

MAGIC = bytes.fromhex("0a23d7ce")


def labels(export):
    """The class of each of the manifest's rows."""
    classes = {row["id"]: int(row["class"]) for row in read_csv(export / "classes.csv")}
    return [classes[row["id"]] for row in read_csv(export / "manifest.csv")]


def test_webdataset_reads_shuffled_shards(workspace, monkeypatch):
    import webdataset

    monkeypatch.setattr("webface.dataset.formats.webdataset.SHARD_SIZE", 40)
    export = pipeline.export(workspace, format="webdataset").dataset
    shards = sorted(map(str, export.glob("*.tar")))
    samples = list(
        webdataset.WebDataset(shards, shardshuffle=False).decode("pil").to_tuple("jpg", "cls", "json")
    )
    assert (len(shards), {image.size for image, _, _ in samples}) == (3, {(112, 112)})
    assert [label for _, label, _ in samples] == labels(export) != sorted(labels(export))
    assert [metadata["name"] for *_, metadata in samples] == [
        row["name"] for row in read_csv(export / "manifest.csv")
    ]


def test_hugging_face_reads_an_imagefolder_whatever_the_names(synthetic, new_photos, tmp_path):
    import datasets

    names = {20: "dev test", 21: "007", 22: "NA"}
    rows = [row for face, name in names.items() for row in new_photos(face, name)]
    pipeline.build(write_list(tmp_path / "more.csv", rows, ["image", "name"]), synthetic)
    export = pipeline.export(synthetic, format="imagefolder", crop="yi").dataset
    loaded = datasets.load_dataset("imagefolder", data_dir=str(export), cache_dir=str(tmp_path / "cache"))
    assert list(loaded) == ["train"]
    assert Counter(loaded["train"]["label"]) == Counter(labels(export))
    assert set(names.values()) < set(loaded["train"]["name"])
    assert {(row["image"].size, row["image"].mode, row["license"]) for row in loaded["train"]} == {
        ((100, 100), "L", "unknown")
    }


@pytest.mark.parametrize("export_format", FORMATS)
def test_every_export_has_valid_metadata_and_the_same_bytes_each_time(workspace, tmp_path, export_format):
    import mlcroissant

    export = pipeline.export(workspace, format=export_format).dataset
    croissant = mlcroissant.Dataset(export / "croissant.json")
    assert croissant.metadata.issues.errors == set()
    names = [record["faces/name"].decode() for record in croissant.records("faces")]
    assert names == [row["name"] for row in read_csv(export / "manifest.csv")] != []

    files = contents(export)
    checksums = dict(line.split("  ")[::-1] for line in files.pop("SHA256SUMS").decode().splitlines())
    assert checksums == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert {row["license"] for row in read_csv(export / "attribution.csv")} == {"unknown"}
    assert any(data.count(b"JFIF") for data in files.values()) == (export_format != "links")
    assert pipeline.export(workspace, format=export_format).work == {"export": 0}
    if export_format == "webdataset":  # a tar file could hold times and owners
        pipeline.init(workspace, workers=1)
        assert contents(
            pipeline.export(workspace, format=export_format, out=tmp_path / "again").dataset
        ) == contents(export)


def test_records_are_what_mxnet_writes():
    """These bytes are from MXNet 1.9.1's MXRecordIO and pack(IRHeader(0, 7, 3, 0), image)."""
    image = MAGIC + b"x" + MAGIC + b"abc" + MAGIC + b"yz"
    assert pack_record(3, 7, image).hex() == (
        "0a23d7ce18000020000000000000e04003000000000000000000000000000000"
        "0a23d7ce08000040780a23d7ce6162630a23d7ce02000060797a0000"
    )


@given(st.lists(st.sampled_from([MAGIC, b"\x0a", b"abc", b"\0\0\0\0"])).map(b"".join), st.integers(0, 10**6))
def test_any_image_comes_back_from_its_record(image, label):
    assert read_record(io.BytesIO(pack_record(0, label, image))) == (label, image)


def test_recordio_holds_aligned_faces_under_their_labels_and_says_what_to_configure(workspace, pack):
    stdout, export = webface("export", "--format", "recordio", "-w", workspace).stdout, workspace / "dataset"
    assert f"num_classes = 11, num_image = {len(labels(export))}" in stdout
    assert ((export / "property").read_text(), set(labels(export))) == ("11,112,112", set(range(11)))
    detector, errors = Detector(open_pack(pack).detector, "cpu"), []
    with (export / "train.rec").open("rb") as records:
        for key, (line, label) in enumerate(
            zip((export / "train.idx").read_text().splitlines(), labels(export), strict=True)
        ):
            assert line == f"{key}\t{records.tell()}"
            record = read_record(records)
            assert record[0] == label
            if key < 10:
                detections = detector.detect(Image.open(io.BytesIO(record[1])), 40)
                errors.append(np.abs(detections[0, 4:14] - ARCFACE_LANDMARKS.ravel()).mean())
    assert np.median(errors) < 4


def test_held_out_people_make_a_verification_set_that_evaluate_reads(workspace, pack):
    with pytest.raises(pipeline.WebfaceError, match="too few for ten folds"):
        pipeline.export(workspace, hold_out=0.0001)
    export = pipeline.export(workspace, hold_out=0.4).dataset
    trained, held_out = (
        {row["id"] for row in read_csv(export / name)} for name in ("manifest.csv", "verification.csv")
    )
    assert (len(trained | held_out), trained & held_out) == (11, set())
    # A trainer takes every folder for a class.
    classes = {row["file"].split("/")[0] for row in read_csv(export / "manifest.csv")}
    assert {path.name for path in export.iterdir() if path.is_dir()} == classes
    assert {path.parent.name for path in export.rglob("*.jpg")} == classes
    images, is_same = pickle.loads((export / "verification.bin").read_bytes())
    assert {float(tenth.mean()) for tenth in np.split(np.array(is_same), 10)} == {0.5}
    assert {Image.open(io.BytesIO(image)).size for image in images} == {(112, 112)}

    run = pipeline.train(export, workspace, model="lenet5", epochs=0)
    scored = pipeline.evaluate(
        [pack, run.folder], workspace, held_out=export, bins=[export / "verification.bin"]
    ).as_json()
    assert min(scored[key]["A"]["accuracy"] for key in ("held-out", "verification.bin")) > 97
    assert len(scored["held-out"]["A"]["folds"]) == 10
    assert scored["others"][0]["benchmarks"]["held-out"]["cleared"] is True
    assert json.loads((export / "dataset.json").read_text())["held_out"]["pairs"] == len(is_same)


@given(st.lists(st.integers(1, 30), max_size=45))
def test_pairs_are_balanced_never_repeat_and_keep_folds_apart_where_they_can(counts):
    sizes = {f"p{index}": count for index, count in enumerate(counts)}
    pairs = draw_pairs(sizes)
    half = len(pairs) // 20
    assert [person == other for (person, _), (other, _) in pairs] == ([True] * half + [False] * half) * 10
    assert len(set(map(frozenset, pairs))) == len(pairs)
    assert all(first != second for first, second in pairs)
    assert all(1 <= number <= sizes[name] for pair in pairs for name, number in pair)
    if sum(count > 1 for count in counts) >= 20:
        folds = [
            {name for pair in pairs[fold * 2 * half :][: 2 * half] for name, _ in pair} for fold in range(10)
        ]
        assert sum(map(len, folds)) == len(set().union(*folds)) >= 20
