import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks.stock import Stock
from webface.demo.sample_data import load_portraits
from webface.vision.boxes import LANDMARKS, iou_and_containment
from webface.vision.detector import Detector
from webface.vision.images import decode
from webface.vision.pack import open_pack
from webface.vision.recogniser import Recogniser


@pytest.fixture(scope="module")
def networks(pack):
    return open_pack(pack)


@pytest.fixture(scope="module")
def detector(networks):
    return Detector(networks.detector, "cpu")


@pytest.fixture(scope="module")
def recogniser(networks):
    return Recogniser(networks.recogniser, "cpu")


@pytest.fixture(scope="module")
def portraits():
    return [shots[0] for shots in load_portraits().values()]


def test_detections_and_embeddings_match_stock_insightfaces(pack, site, detector, recogniser):
    stock = Stock(pack)
    pairs = [
        (decode(photo), face) for photo in sorted(site.glob("photos/00*")) for face in stock.faces(photo)
    ]
    assert len(pairs) >= 10
    for image, face in pairs:
        assert max(iou_and_containment(face.bbox, ours)[0] for ours in detector.detect(image, 40)) > 0.6
        assert recogniser.embed(image, face.kps[None])[0] @ face.normed_embedding >= 0.999


def test_the_sample_pack_tells_people_apart(detector, recogniser):
    embeddings = []
    for shots in list(load_portraits().values())[:15]:
        for image in (ImageOps.expand(shot, 30) for shot in shots[:2]):
            embeddings.append(
                recogniser.embed(image, detector.detect(image, 40)[:, LANDMARKS].reshape(-1, 5, 2))[0]
            )
    similarities = np.array(embeddings) @ np.array(embeddings).T - np.eye(30)
    assert (similarities.argmax(axis=1) // 2 == np.arange(30) // 2).all()


@pytest.mark.parametrize("scale", [0.7, 1, 4, 12])
def test_a_face_that_fills_the_frame_is_found(detector, portraits, scale):
    for portrait in portraits[:8]:
        tight = ImageOps.scale(portrait.crop((6, 20, 86, 108)), scale)
        [face] = detector.detect(tight, 40)
        assert iou_and_containment([0, 0, *tight.size], face)[0] > 0.4


def test_most_masked_faces_that_fill_the_frame_are_found(detector, portraits):
    crops = [portrait.crop((6, 20, 86, 108)) for portrait in portraits[:12]]
    for crop in crops:
        ImageDraw.Draw(crop).rectangle((0, 44, 80, 88), "black")
    assert sum(len(detector.detect(crop, 40)) == 1 for crop in crops) >= 6


def test_each_face_of_a_huge_photo_is_found_once_wherever_the_tiles_are_cut(detector, portraits):
    photo = Image.new("RGB", (5200, 1500), "grey")
    centres = []
    for index, left in enumerate(range(2300, 3500, 110)):
        photo.paste(portraits[index], (left, 40))
        centres.append((left + 46, 96))
    photo.paste(ImageOps.scale(portraits[20], 11), (2400, 220))
    centres.append((2906, 900))
    faces = detector.detect(photo, 40)
    assert len(faces) == len(centres)
    assert all(sum(x1 < x < x2 and y1 < y < y2 for x1, y1, x2, y2 in faces[:, :4]) == 1 for x, y in centres)


def test_faces_under_the_minimum_size_are_left_out(detector, portraits):
    photo = Image.new("RGB", (400, 200), "grey")
    photo.paste(portraits[0], (40, 40))
    photo.paste(ImageOps.scale(portraits[1], 0.32), (250, 80))
    assert [len(detector.detect(photo, size)) for size in (20, 40, 200)] == [2, 1, 0]


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (200_000, 2)])
def test_a_sliver_of_an_image_has_no_face(detector, size):
    assert detector.detect(Image.new("RGB", size), 40).shape == (0, 15)


def test_an_embedding_does_not_depend_on_the_faces_in_its_batch(recogniser, portraits):
    crops = [portrait.convert("RGB").resize((112, 112)) for portrait in portraits[:19]]
    alone = np.concatenate([recogniser.embed_crops([crop]) for crop in crops])
    assert np.array_equal(recogniser.embed_crops(crops), alone)


def test_padding_inputs_for_a_gpu_gives_the_same_faces(detector, recogniser, portraits, monkeypatch):
    photo = ImageOps.expand(ImageOps.scale(portraits[0], 2), 45)
    [face] = detector.detect(photo, 40)
    landmarks = face[LANDMARKS].reshape(1, 5, 2)
    embedding = recogniser.embed(photo, landmarks)
    monkeypatch.setattr(detector, "_pad_to_multiple", 128)
    monkeypatch.setattr(recogniser, "_pads_batches", True)
    [padded] = detector.detect(photo, 40)
    assert iou_and_containment(face, padded)[0] > 0.9
    assert np.array_equal(recogniser.embed(photo, landmarks), embedding)
