"""Packs whose networks are not InsightFace's: other recognisers' inputs, pack.toml, and YuNet."""

import hashlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.vision.adapters import MEAN, STD, write_recogniser, write_unloadable_network, write_yunet
from webface import pipeline
from webface.errors import WebfaceError
from webface.vision.alignment import ARCFACE_LANDMARKS
from webface.vision.detector import Detector
from webface.vision.pack import open_pack
from webface.vision.worker import check_pack_runs, detect_faces

BGR_TOML = f'channel_order = "BGR"\nmean = {MEAN}\nstd = {STD}\n'


@pytest.fixture
def folder(pack, tmp_path):
    """A pack's folder with the sample detector, and no recogniser yet."""
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack/centerface.onnx").symlink_to(pack / "centerface.onnx")
    return tmp_path / "pack"


@pytest.fixture(scope="module")
def photo(shots, tmp_path_factory):
    """Two faces, tinted so that the order of the channels matters."""
    image = Image.new("L", (608, 344))
    image.paste(shots[1][0], (0, 0))
    image.paste(shots[2][0], (304, 0))
    path = tmp_path_factory.mktemp("photo") / "two.png"
    ImageOps.colorize(image, "black", "white", mid=(160, 120, 100)).save(path)
    return path


def features_of(folder, photo):
    [result] = detect_faces(open_pack(folder), "cpu", 40, True, [(0, photo)])
    assert len(result.features) == 2
    return result.features


@pytest.mark.parametrize(
    ("kind", "toml", "similarity"),
    [
        ("160", "", 0.998),
        ("224, in batches of 2", "", 0.998),
        ("any size", "height = 144\nwidth = 144", 0.998),
        ("112×96", "", 0.998),
        ("grey", "", 0.98),
        ("half precision", "", 0.9999),
        ("channels last, BGR", BGR_TOML, 0.99999),
    ],
)
def test_a_recogniser_is_shown_the_same_face_whatever_its_input(pack, folder, photo, kind, toml, similarity):
    write_recogniser(pack, kind, folder / "net.onnx")
    (folder / "pack.toml").write_text(toml)
    for face, standard in zip(features_of(folder, photo), features_of(pack, photo), strict=True):
        assert face.vector @ standard.vector > similarity
        assert (face.patch, face.sharpness) == (standard.patch, standard.sharpness)


def test_a_large_input_is_cropped_from_the_photo_and_not_enlarged(folder):
    write_unloadable_network(folder / "net.onnx", "3, 224, 224", 128)
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(224, 224, 3), dtype=np.uint8))
    crop = open_pack(folder).recogniser.preprocessing.crop(noise, 2 * ARCFACE_LANDMARKS)
    assert np.abs(np.asarray(crop, int) - noise).max() <= 1


def test_only_a_change_of_preprocessing_changes_the_recognisers_hash(folder):
    write_unloadable_network(folder / "net.onnx", "3, 112, 112", 128)

    def sha256(toml):
        (folder / "pack.toml").write_text(toml)
        return open_pack(folder).recogniser.sha256

    of_file = hashlib.sha256((folder / "net.onnx").read_bytes()).hexdigest()
    assert open_pack(folder).recogniser.sha256 == of_file
    assert sha256('# ours\nrecogniser = "net.onnx"\nmean = 127.5\nstd = [127.5, 127.5, 127.5]') == of_file
    edits = ['channel_order = "BGR"', "mean = 0\nstd = 127.5", "mean = 127.5\nstd = 128"]
    assert len({of_file, *map(sha256, edits)}) == 4


def test_a_corrected_pack_toml_embeds_again_and_detects_nothing(pack, folder, workspace):
    write_recogniser(pack, "channels last, BGR", folder / "net.onnx")
    (folder / "pack.toml").write_text("mean = 0\nstd = 100000")
    with pytest.raises(WebfaceError, match=r"does not tell these people apart.*pack\.toml"):
        pipeline.build(None, workspace, pack=folder)
    (folder / "pack.toml").write_text(BGR_TOML)
    work = pipeline.build(None, workspace).work
    assert work["embed"] > 0 == work["detect"]


def test_networks_for_age_gender_and_landmarks_are_never_the_recogniser(folder):
    others = {
        "genderage": ("3, 96, 96", 3),
        "2d106det": ("3, 192, 192", 212),
        "1k3d68": ("3, 192, 192", 3309),
    }
    for name, shapes in others.items():
        write_unloadable_network(folder / f"{name}.onnx", *shapes)
    with pytest.raises(WebfaceError, match="has no recogniser"):
        open_pack(folder)
    write_unloadable_network(folder / "net.onnx", "160, 160, 3", 512)
    assert open_pack(folder).recogniser.path.name == "net.onnx"
    for name in others:
        (folder / "pack.toml").write_text(f'recogniser = "{name}.onnx"')
        with pytest.raises(WebfaceError, match="is no recogniser"):
            open_pack(folder)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [(["3, 96, 96"], "96×96 or 192×192"), (["3, 160, 160", "1, 128, 128"], "any of 0.onnx, 1.onnx")],
)
def test_pack_toml_names_a_recogniser_that_is_in_doubt(folder, shapes, message):
    for number, shape in enumerate(shapes):
        write_unloadable_network(folder / f"{number}.onnx", shape, 128)
    with pytest.raises(WebfaceError, match=rf"{message}.*name it in pack\.toml"):
        open_pack(folder)
    (folder / "pack.toml").write_text('recogniser = "0.onnx"')
    assert open_pack(folder).recogniser.path.name == "0.onnx"


@pytest.mark.parametrize(
    ("shape", "toml", "message"),
    [
        ("3, 160, 160", "mean: 127.5", "is not valid TOML"),
        ("3, 160, 160", "size = 160", "No such key. The keys are detector, recogniser, height"),
        ("3, 160, 160", "mean = 127.5", "both mean and std"),
        ("3, 160, 160", "mean = 0.5\nstd = 0.5", "by 255"),
        ("3, 160, 160", "mean = [1, 2]\nstd = 1", "one for each of the three channels"),
        ("3, 160, 160", "mean = nan\nstd = 1", "finite"),
        ("3, 160, 160", 'channel_order = "GBR"', "channel_order = 'GBR'"),
        ("3, 160, 160", "height = 112", "takes 160 and 160"),
        ("3, 160, 160", 'recogniser = "gone.onnx"', "there is no file"),
        ("3, 160, 160", 'detector = "net.onnx"', "is no detector"),
        ("3, h, w", "height = 112", "Give height and width in pack.toml"),
        ("1, 128, 128", BGR_TOML, "takes grey images"),
    ],
)
def test_a_mistake_in_pack_toml_is_explained(folder, shape, toml, message):
    write_unloadable_network(folder / "net.onnx", shape, 128)
    (folder / "pack.toml").write_text(toml)
    with pytest.raises(WebfaceError, match=message):
        open_pack(folder)


@pytest.mark.parametrize("side", [320, "any"])
def test_yunets_outputs_decode_to_the_same_faces_at_any_size(pack, photo, tmp_path, side):
    write_yunet(pack, side, tmp_path / "yunet.onnx")
    (tmp_path / "net.onnx").symlink_to(pack / "dlib_resnet.onnx")
    check_pack_runs(open_pack(tmp_path), "cpu")
    image = Image.open(photo)
    yunet, scrfd = (Detector(open_pack(path).detector, "cpu").detect(image, 40) for path in (tmp_path, pack))
    assert len(yunet) == 2
    assert yunet == pytest.approx(scrfd, abs=0.01)
