"""The layouts of well-known datasets' lists, with made-up rows."""

import hashlib
import re
import shutil

import pytest

from tests.helpers import EVERYBODY, outcomes, plain_jpeg
from webface import pipeline
from webface.crawler.sources import open_source
from webface.errors import WebfaceError
from webface.rules.tag_boxes import TagBox

URL, MD5 = "http://127.0.0.1/1.jpg", "ab" * 16
NAMED = [("Al Test", "Al Test"), ("Bo Test", "Bo Test")]
BY_FOLDER = [("Al_Test", "Al Test"), ("Bo_Test", "Bo Test")]
LANDMARKS = "38 51 73 51 56 71 41 92 70 92"


def read(folder, text, name="list.txt"):
    (folder / name).write_text(text)
    return list(open_source(str(folder / name)).entries())


def numbered(*ids):
    return [(id_, id_.replace("_", " ")) for id_ in ids]


LISTS = {
    "CelebA": ("000001.jpg 2880\n000002.jpg 1937\n", numbered("2880", "1937")),
    "CelebA under a header": ("image name\n1.jpg 2880\n2.jpg  1937\n", numbered("2880", "1937")),
    "a header with commas": ("image,name\n1.jpg Al Test\n2.jpg Bo Test\n", NAMED),
    "CelebA as CSV": ("image_id,identity\n1.jpg,2880\n2.jpg,7\n", numbered("2880", "7")),
    "washed CASIA": ("0000045\\001.jpg 0\r\n0000099\\001.jpg 1\r\n", numbered("0000045", "0000099")),
    "InsightFace": ("1\t/data/a/1.jpg\t0\n1\t/data/a/2.jpg\t1\n", numbered("0", "1")),
    "im2rec": ("0\t7.000000\t1.jpg\n1\t8.000000\t2.jpg\n", numbered("7", "8")),
    "Glint": (f"a/1.jpg 5 {LANDMARKS}\na/2.jpg 6 {LANDMARKS}\n", numbered("5", "6")),
    "landmarks alone": (f"Al_Test/1.jpg {LANDMARKS}\nBo_Test/1.jpg {LANDMARKS}\n", BY_FOLDER),
    "VGGFace2": ("n000002/0001_01.jpg\nn000003/0001_01.jpg\n", numbered("n000002", "n000003")),
    "C-MS-Celeb": ("m.0a_f m.0a_f/0-FaceId-0.jpg\nm.0b m.0a_f/1-FaceId-0.jpg\n", numbered("m.0a_f", "m.0b")),
    "MS-Celeb": (f"m.0a\t1\t{URL}\nm.0b\t1\t{URL}\n", numbered("m.0a", "m.0b")),
    "RFW": ("m.0a_0001.jpg\t0\nm.0b_0001.jpg\t1\n", numbered("0", "1")),
    "LFW": ("Al_Test_0001.jpg\nlfw/Bo_Test/Bo_Test_0001.jpg\n", BY_FOLDER),
    "paths with spaces": ("Al Test/my 1.jpg 0\nBo Test/1.jpg 1\n", NAMED),
    "names first": (f"Al Test {URL}\nBo Test {URL}\n", NAMED),
    "names and more": ("1.jpg,Al Test,f\n2.jpg,Bo Test,m\n", NAMED),
    "UMDFaces": (
        "SUBJECT_ID,FILE,YAW\n1,al_test/1.jpg,3\n2,bo_test/1.jpg,4\n",
        [("1", "al test"), ("2", "bo test")],
    ),
    "numbered rows": ("#,name,image,note\n1,Al Test,1.jpg\n2,Bo Test,2.jpg\n", NAMED),
    "a total": ("image,name\n1.jpg,Al Test\n2.jpg,Bo Test\nTotal,2\n", NAMED),
}


@pytest.mark.parametrize("layout", LISTS)
def test_a_published_list_gives_its_people(tmp_path, layout):
    text, people = LISTS[layout]
    assert [(entry.id, entry.name) for entry in read(tmp_path, text)] == people


@pytest.mark.parametrize(
    ("text", "is_exact"),
    [
        (
            f"# {URL}\n#\tperson\timagenum\turl\trect\tmd5sum\nAl Test\t1\t{URL}\t10,20,30,40\t{MD5}",
            True,
        ),
        (f"# person imagenum url rect md5sum\nAl Test 1 {URL} 10,20,30,40 {MD5}", True),
        (f"Al Test\t1\t{URL}\t10,20,30,40\t{MD5}", True),
        (f"name,url,FACE_X,FACE_Y,FACE_WIDTH,FACE_HEIGHT,File hash\nAl Test,{URL},10,20,20,20,{MD5}", False),
        (f"1\t{URL}\tAl_Test\t10\t20\t30\t40\t{MD5}", False),
    ],
)
def test_a_published_box_and_hash_are_read(tmp_path, text, is_exact):
    [entry] = read(tmp_path, text)
    assert (entry.name, entry.location, entry.checksum) == ("Al Test", URL, MD5)
    assert entry.region == TagBox(10, 20, 30, 40, is_exact=is_exact)


def test_a_photo_that_fails_its_published_hash_is_dropped(tmp_path):
    for shade in (1, 2):
        (tmp_path / f"{shade}.jpg").write_bytes(plain_jpeg(shade * 90))
    md5 = hashlib.md5(plain_jpeg(90)).hexdigest()
    (tmp_path / "list.txt").write_text(f"person\turl\tmd5sum\nAl\t1.jpg\t{md5}\nAl\t2.jpg\t{md5}\n")
    pipeline.init(tmp_path / "work", **EVERYBODY)
    pipeline.import_(tmp_path / "list.txt", tmp_path / "work")
    assert outcomes(tmp_path / "work") == {"1.jpg": None, "2.jpg": "wrong_checksum"}


def test_vggfaces_lists_are_named_after_their_people(tmp_path):
    lines = f"00000001 {URL} 10.5 20 30 40 3.00 4.1 1\n00000002 {URL}?2 10.5 20 30 40 3.00 4.1 0\n"
    assert {entry.name for entry in read(tmp_path, lines, "Al_Test.txt")} == {"Al Test"}
    for name in ("Bo_Test", "Cher"):
        (tmp_path / f"{name}.txt").write_text(lines)
    entries = list(open_source(str(tmp_path)).entries())
    assert [entry.name for entry in entries[::2]] == ["Al Test", "Bo Test", "Cher"]
    assert entries[0].region == TagBox(10.5, 20, 30, 40, is_exact=False)


@pytest.mark.parametrize("written", ["al/1.jpg", "al\\1.jpg", "/elsewhere/data/img/aligned/al/1.jpg"])
def test_photos_are_found_in_a_folder_below_the_list(tmp_path, written):
    (tmp_path / "img/aligned/al").mkdir(parents=True)
    (tmp_path / "img/aligned/al/1.jpg").touch()
    assert read(tmp_path, f"{written} 7\n")[0].location == str(tmp_path / "img/aligned/al/1.jpg")


def test_of_two_folders_with_the_photos_neither_is_guessed(tmp_path):
    for folder in ("aligned", "wild"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "1.jpg").touch()
    with pytest.raises(WebfaceError, match=r"are in both .*aligned and .*wild"):
        read(tmp_path, "1.jpg 7\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.jpg,Al Test,2015-03-01\n", "column 3 has dates"),
        ("1.jpg Al_Test 2015\n", "column 3 has dates"),
        ("picture,who,age\n1.jpg,Al Test,12\n", "no 'name' column"),
        ("id,image,who\n1,1.jpg,Al\n2,2.jpg,Al\n3,3.jpg,Bo\n", "no 'name' column"),
        ("a/1.jpg b/1.jpg 0\n", "do not have one photo each"),
        ("images/1.jpg\n", "line 1: nothing says who is in the photo"),
    ],
)
def test_what_would_be_a_guess_is_refused(tmp_path, text, message):
    with pytest.raises(WebfaceError, match=re.escape(message)):
        read(tmp_path, text)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_is_to_be_unpacked(tmp_path, kind):
    (tmp_path / "people/Al").mkdir(parents=True)
    with pytest.raises(WebfaceError, match="Unpack it"):
        open_source(shutil.make_archive(tmp_path / "set", kind, tmp_path / "people"))


@pytest.mark.parametrize(
    "layout",
    [
        {"raw/lfw/Al_Test/1.jpg": None, "raw/lfw/Bo_Test/2019/1.jpg": None},
        {"set/train/Al_Test/1.jpg": {"split": "train"}, "set/Validation/Bo_Test/1.jpg": {"split": "val"}},
        {"test/data/north/Al_Test/1.jpg": {"split": "test", "group": "north"}}
        | {"test/data/south/Bo_Test/1.jpg": {"split": "test", "group": "south"}},
        {"Al_Test/0/1.jpg": None, "Bo_Test/1/1.jpg": None},
        {"Al_Test/premiere/1.jpg": None, "Al_Test/2019/1.jpg": None},
    ],
)
def test_the_person_is_the_folder_with_their_name_at_any_depth(tmp_path, layout):
    for file in (*layout, "meta/notes.txt"):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    entries = [entry for entry in open_source(str(tmp_path)).entries() if entry.image]
    assert {entry.image: entry.tag_columns for entry in entries} == layout
    assert all(entry.id == re.search(r"\w+_Test", entry.image)[0] for entry in entries)


def test_a_person_called_val_is_no_split(tmp_path):
    for file in ("Al/1.jpg", "Bo/1.jpg", "Val/2019/1.jpg"):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).touch()
    assert {entry.name for entry in open_source(str(tmp_path)).entries()} == {"Al", "Bo", "Val"}
