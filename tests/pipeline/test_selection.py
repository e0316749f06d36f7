"""Quality, pose and tight crops, with real networks."""

import pytest
from PIL import ExifTags, Image, ImageFilter
from torch.utils.data import DataLoader

import webface
from tests.helpers import add, read_csv
from webface import pipeline
from webface.vision.quality import sharpness


def manifest(workspace):
    return {row["image"]: row for row in read_csv(workspace / "dataset/manifest.csv")}


def test_blurred_faces_come_last_and_each_limit_drops_with_its_reason(workspace, shots, tmp_path):
    photos = {f"{index}.jpg": (shot, "Al") for index, shot in enumerate(shots[30][:8])}
    photos["blurred.jpg"] = (shots[30][8].filter(ImageFilter.GaussianBlur(4)), "Al")
    assert "blurred.jpg" in add(workspace, tmp_path, photos)
    rows = read_csv(workspace / "dataset/manifest.csv")
    assert min(rows, key=lambda row: float(row["quality"]))["image"] == "blurred.jpg"

    for setting, limit, column, reason, sign in (
        ("min_quality", 0.5, "quality", "low_quality", 1),
        ("max_yaw", 15, "yaw", "high_yaw", -1),
        ("min_confidence", 0.99999, "confidence", "low_confidence", 1),
    ):
        limits = {"min_quality": 0, "max_yaw": 90, "min_confidence": 0, setting: limit}
        built = pipeline.build(None, workspace, min_images=1, **limits)
        assert [built.work[stage] for stage in ("detect", "embed", "seed", "assign")] == [0] * 4
        assert all(sign * float(row[column]) >= sign * limit for row in manifest(workspace).values())
        dropped = [row for row in read_csv(built.dataset / "findings.csv") if row["reason"] == reason]
        assert {(row["measure"], float(row["threshold"])) for row in dropped} == {(column, limit)}
        assert all(sign * float(row["score"]) < sign * limit for row in dropped)
    with pytest.raises(pipeline.WebfaceError, match="no confidence with --method paper"):
        pipeline.build(None, workspace, method="paper")


def test_the_edge_of_a_photo_does_not_make_a_blurred_face_sharp(shots):
    face = shots[30][0].resize((112, 112))
    blurred = face.filter(ImageFilter.GaussianBlur(3))
    blurred.paste(0, (0, 0, 40, 112))
    assert sharpness(blurred) < sharpness(face) / 3


def test_tight_crops_are_exported_as_they_came_unless_they_have_metadata(workspace, shots, tmp_path):
    tight = [shot.crop((40, 60, 264, 321)).resize((96, 112)) for shot in shots[30][:7]]
    photos = {f"{index}.{'png' if index else 'jpg'}": (image, "Al") for index, image in enumerate(tight)}
    add(workspace, tmp_path, photos)
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "private"
    tight[0].save(tmp_path / "0.jpg", exif=exif)
    dataset = pipeline.build(None, workspace).dataset

    def copied():
        rows = manifest(workspace)
        return {
            name
            for name in photos
            if (dataset / rows[name]["file"]).read_bytes() == (tmp_path / name).read_bytes()
        }

    assert copied() == photos.keys() - {"0.jpg"}
    assert manifest(workspace)["1.png"]["crop_nose_x"] == manifest(workspace)["1.png"]["nose_x"]
    pipeline.export(workspace, crop="loose")
    assert copied() == set()
    pipeline.export(workspace, crop="original")
    assert copied() == photos.keys()
    with pytest.raises(pipeline.WebfaceError, match="cannot be released"):
        pipeline.export(workspace, crop="original", format="folders", release="v1")


def test_a_workspace_and_its_export_give_a_data_loader_the_same_crops(built):
    workspace, export = webface.load(built), webface.load(built / "dataset")
    for crop, shape in (("loose", (3, 250, 250)), ("arcface", (3, 112, 112)), ("yi", (1, 100, 100))):
        (images, labels), (others, other_labels) = (
            next(iter(DataLoader(data.torch(crop=crop), batch_size=16))) for data in (workspace, export)
        )
        assert (images.shape[1:], labels.tolist()) == (shape, other_labels.tolist())
        assert (images - others).abs().mean() < 0.02 < images.std()
