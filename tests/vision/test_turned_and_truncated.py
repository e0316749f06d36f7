"""Photos that are stored turned, and JPEGs that lack their last bytes, from the source to the export."""

import shutil
from base64 import b64decode

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageOps

from tests.helpers import findings, saved, write_list
from webface import pipeline
from webface.crawler.http.messages import FetchResponse
from webface.crawler.photo_checks import check_download
from webface.dataset.manifest import read_manifest
from webface.db.workspace import read_workspace
from webface.demo.sample_data import load_portraits
from webface.pipeline.reporting.tables import sample_faces
from webface.review.thumbnails import Box, render_thumbnail
from webface.vision.alignment import arcface_crop, quarter_turns
from webface.vision.boxes import BOX, LANDMARKS
from webface.vision.crop_specs import ALIGNED_CROPS
from webface.vision.crops import render_crops
from webface.vision.detector import Detector
from webface.vision.images import BrokenImageError, decode, decode_with_mask
from webface.vision.orientation import detect_in_any_orientation
from webface.vision.pack import open_pack
from webface.vision.thumbnails import face_thumbnail
from webface.vision.truncated_jpeg import may_cut_a_face
from webface.vision.worker import detect_faces

TURNED = ["90.jpg", "180.jpg", "270.jpg", "stale-tag.jpg"]
TRUNCATED = ["lacks-2.jpg", "lacks-20.jpg", "progressive.jpg"]


def exif_orientation(value):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = value
    return exif


def landmarks_of(face):
    return face[LANDMARKS].reshape(5, 2)


def correlation(*files):
    """How alike two encoded images of one size are."""
    return np.corrcoef([np.ravel(decode(file)) for file in files])[0, 1]


@pytest.fixture(scope="module")
def detector(pack):
    return Detector(open_pack(pack).detector, "cpu")


@pytest.fixture(scope="module")
def originals(shots):
    return dict(zip([*TURNED, *TRUNCATED, "aligned.jpg", "whole.jpg", "cut.jpg"], shots[20], strict=True))


@pytest.fixture(scope="module")
def work(built, originals, detector, tmp_path_factory):
    """The album's workspace, with one more person's turned and truncated photos."""
    [face] = detector.detect(originals["aligned.jpg"], 40)
    files = {
        **{
            f"{angle}.jpg": saved(originals[f"{angle}.jpg"].rotate(angle, expand=True))
            for angle in (90, 180, 270)
        },
        "stale-tag.jpg": saved(originals["stale-tag.jpg"], exif=exif_orientation(6)),
        "lacks-2.jpg": saved(originals["lacks-2.jpg"])[:-2],
        "lacks-20.jpg": saved(originals["lacks-20.jpg"])[:-20],
        "progressive.jpg": saved(originals["progressive.jpg"], progressive=True)[:-20],
        "aligned.jpg": saved(arcface_crop(originals["aligned.jpg"], landmarks_of(face)), quality=95)[:-20],
        "whole.jpg": saved(originals["whole.jpg"]),
    }
    # So few pixels are missing from this one that it decodes, but they are the mouth's.
    tall = saved(ImageOps.expand(originals["cut.jpg"].crop((0, 0, 304, 272)), (0, 640, 0, 0), "grey"))
    files["cut.jpg"] = tall[:-1500]
    folder = tmp_path_factory.mktemp("turned")
    for name, data in files.items():
        (folder / name).write_bytes(data)
    source = write_list(folder / "photos.csv", [[name, "Al"] for name in files], ("image", "name"))
    root = shutil.copytree(built, folder / "work")
    pipeline.build(source, root, skip=["duplicates"])
    return root


@pytest.fixture(scope="module")
def exported(work):
    """Each exported face and its crop's file, by the name of its photo."""
    rows = read_manifest(work / "dataset/manifest.csv")
    return {face.image: (face, work / "dataset" / file) for file, face in rows}


@pytest.fixture(scope="module")
def upright(exported, originals, detector):
    """The faces as they are detected in the whole, upright photos."""
    faces = {name: detector.detect(originals[name], 40)[0] for name in [*TURNED, *TRUNCATED]}
    return {
        name: exported[name][0].model_copy(update={"box": face[BOX], "landmarks": face[LANDMARKS]})
        for name, face in faces.items()
    }


@pytest.mark.parametrize("name", [*TURNED, *TRUNCATED])
def test_a_turned_or_truncated_photo_is_exported_like_the_original(exported, upright, originals, name):
    [expected] = render_crops([upright[name].crop_job(saved(originals[name]), "loose")])
    assert correlation(exported[name][1], expected) > 0.8


def test_the_copy_of_a_truncated_aligned_crop_opens_in_any_loader(exported):
    with Image.open(exported["aligned.jpg"][1]) as crop:
        assert np.shape(crop) == (112, 112, 3)


@pytest.mark.parametrize("kind", ["loose", *ALIGNED_CROPS])
def test_each_kind_of_crop_and_its_landmarks_are_upright(work, exported, upright, originals, kind):
    for name in TURNED:
        face, _ = exported[name]
        jobs = [face.crop_job(work.parent / name, kind), upright[name].crop_job(saved(originals[name]), kind)]
        assert correlation(*render_crops(jobs)) > 0.8
        assert face.crop_landmarks(kind) == pytest.approx(upright[name].crop_landmarks(kind), abs=5)


def test_review_and_report_thumbnails_are_upright(work, exported, upright, originals, monkeypatch):
    monkeypatch.setattr("webface.pipeline.reporting.tables._SHOWN_SUBJECTS", 20)
    monkeypatch.setattr("webface.pipeline.reporting.tables._SHOWN_FACES", 20)
    with read_workspace(work) as workspace, workspace.catalog.connect() as db:
        in_report = [b64decode(thumbnail) for thumbnail in dict(sample_faces(db, workspace.store))["Al"]]
        for name in TURNED:
            face, _ = exported[name]
            box = Box(**dict(zip(("x1", "y1", "x2", "y2"), face.box, strict=True)))
            expected = face_thumbnail(saved(originals[name]), upright[name].box, 0)
            assert correlation(render_thumbnail(workspace, face.sha256, box), expected) > 0.8
            assert max(correlation(thumbnail, expected) for thumbnail in in_report) > 0.8


def test_every_face_of_a_turned_group_is_found_where_it_is(detector, shots):
    group = Image.new("RGB", (1200, 700), "grey")
    for index, who in enumerate((20, 21, 22)):
        group.paste(shots[who][0], (400 * index, 100 * index))
    for turns in (1, 2, 3):
        faces = detect_in_any_orientation(detector, group.rotate(90 * turns, expand=True), 40)
        assert [quarter_turns(landmarks_of(face)) for face in faces] == [4 - turns] * 3


def test_hard_upright_faces_are_neither_turned_nor_lost(detector):
    for portraits in list(load_portraits().values())[:10]:
        masked, in_sunglasses, tight = (portraits[0].crop((6, 20, 86, 108)) for _ in range(3))
        ImageDraw.Draw(masked).rectangle((0, 44, 80, 88), "black")
        ImageDraw.Draw(in_sunglasses).rectangle((8, 22, 72, 40), "black")
        for crop in (masked, in_sunglasses, tight.resize((64, 64))):
            assert np.array_equal(detect_in_any_orientation(detector, crop, 40), detector.detect(crop, 40))


def test_an_image_of_an_aligned_crops_size_is_never_turned(pack, detector, originals):
    [face] = detector.detect(originals["whole.jpg"], 40)
    crop = saved(arcface_crop(originals["whole.jpg"], landmarks_of(face)).rotate(180))
    [photo] = detect_faces(open_pack(pack), "cpu", 40, False, [(1, crop)])
    assert {quarter_turns(landmarks_of(face)) for face in photo.detections} == {0}


def test_an_ordinary_photo_and_one_with_no_face_are_scanned_once(detector, originals, monkeypatch):
    scanned, detect = [], detector.detect
    monkeypatch.setattr(detector, "detect", lambda image, size: scanned.append(image) or detect(image, size))
    photos = [originals["whole.jpg"], Image.effect_mandelbrot((900, 600), (-2, -1, 1, 1), 50).convert("RGB")]
    assert [len(detect_in_any_orientation(detector, photo, 40)) for photo in photos] == [1, 0]
    assert scanned == photos


def test_a_jpeg_that_is_cut_through_the_face_is_dropped(work):
    assert findings(work)["cut.jpg"] == ("broken_image", "it is cut off")


def test_a_tight_crop_may_lack_its_last_bytes(detector):
    for portraits in list(load_portraits().values())[:5]:
        data = saved(portraits[0].crop((6, 20, 86, 108)).resize((64, 64)), quality=95)
        image, missing = decode_with_mask(data[:-20])
        boxes = detector.detect(image, 40)[:, BOX]
        assert (len(boxes), may_cut_a_face(missing, boxes)) == (1, False)


def test_a_truncated_download_is_stored(originals):
    data = saved(originals["whole.jpg"])[:-20]
    assert check_download(FetchResponse(1, body=data), None).data == data


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("encoding", [{}, {"restart_marker_rows": 1}, {"exif": exif_orientation(6)}])
def test_the_mask_covers_the_pixels_that_a_truncated_jpeg_lacks(mode, encoding):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(320, 96, 3), dtype=np.uint8))
    data = saved(noise.convert(mode), **encoding)
    for lacking in (1, 2, 3, 20, 400):
        image, missing = decode_with_mask(data[:-lacking])
        changed = (np.asarray(image) != np.asarray(decode(data))).any(axis=2)
        assert (changed & ~np.asarray(missing)).mean() < 0.002


@pytest.mark.parametrize("progressive", [False, True])
def test_half_a_jpeg_is_a_broken_image(originals, progressive):
    data = saved(originals["whole.jpg"], progressive=progressive)
    with pytest.raises(BrokenImageError):
        decode(data[: len(data) // 2])
