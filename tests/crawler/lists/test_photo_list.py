import csv
import io
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import outside_file
from webface.crawler.lists.reader import open_list
from webface.crawler.sources.photo_list import read_photo_list
from webface.errors import WebfaceError
from webface.rules.tag_boxes import TagBox

CLEAN = "image,name,id,main,born\na/1.jpg,Zoë Test,p1,yes,1970-03-25\na/2.jpg,Bo Test,p2,,\n"


def read(folder, content):
    path = folder / "photos.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [replace(entry, line=None) for entry in read_photo_list(open_list(path))]


def test_paths_start_from_the_list_and_the_name_is_the_id_without_one(tmp_path):
    local, remote = read(
        tmp_path, "image,name,license\n../x.jpg,Al Test,CC0\nhttp://127.0.0.1/a b.jpg#x,al  test,\n"
    )
    assert (local.location, local.image, local.id, local.license) == (
        str(tmp_path.parent / "x.jpg"),
        "../x.jpg",
        "Al Test",
        "CC0",
    )
    assert (remote.location, remote.id) == ("http://127.0.0.1/a%20b.jpg", "Al Test")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "My photos, March\n\n" + CLEAN,
        "Photo\n" + CLEAN,
        f"```csv\n{CLEAN}# checked, twice\nTotal:,2 rows\n```\n",
        CLEAN.replace("image,name,id,main,born", "Image URL,Full name,ID,main,Date of birth"),
        CLEAN.replace("image,", "picture,"),
        CLEAN + "\ufeff" + CLEAN.splitlines()[0],
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("image,name,id,main,born", "Image,NAME,Id,Main,Born").replace("yes", "TRUE"),
        CLEAN.replace("1970-03-25", "25/03/1970"),
        CLEAN.replace("ë", "e\u0308"),
    ],
)
def test_a_list_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    "written",
    [
        r"zoë\1.jpg",
        r".\ZOË\1.JPG",
        "zoe\u0308/1.jpg",
        r"C:\Users\me\faces\zoë\1.jpg",
        r"\\server\share\zoë\1.jpg",
        "file:///C:/faces/zo%C3%AB/1.jpg",
    ],
)
def test_paths_from_other_machines_lead_to_the_same_file(tmp_path, written):
    (tmp_path / "zoë").mkdir()
    (tmp_path / "zoë/1.jpg").touch()
    assert read(tmp_path, f"image,name\n{written},Al\n")[0].location == str(tmp_path / "zoë/1.jpg")


def test_no_file_stands_in_for_a_missing_one_of_the_same_name(tmp_path):
    (tmp_path / "al").mkdir()
    (tmp_path / "al/1.jpg").touch()
    (tmp_path / "2.jpg").touch()
    _, missing = read(tmp_path, "image,name\nC:\\x\\al\\1.jpg,Al\nC:\\x\\bo\\2.jpg,Bo\n")
    assert missing.location == str(tmp_path / "bo/2.jpg")


@pytest.mark.parametrize(("other", "iso"), [("25/03/1970", "1970-04-03"), ("3/25/1970", "1970-03-04")])
def test_a_date_in_either_order_is_read_like_the_others_in_its_column(tmp_path, other, iso):
    assert read(tmp_path, f"image,name,taken\na,Al,03/04/1970\nb,Al,{other}\n")[0].taken == iso


URL, HASH = "http://127.0.0.1/1.jpg", "ab" * 32
FACESCRUB = f"Al Test\t1\t2\t{URL}\t10,20,30,40\t{HASH}\n"


@pytest.mark.parametrize(
    "saved",
    [
        FACESCRUB,
        "FaceScrub\tactors\n\n" + FACESCRUB.replace("\t1\t", "\t1.0\t"),
        "name\timage_id\tface_id\turl\tbbox\tsha256\n" + FACESCRUB,
        f'Al Test,1,2,{URL},"10,20,30,40",{HASH.upper()}\n',
        f"image;name;x1;y1;x2;y2;sha256\n{URL};Al Test;10;20,0;30;40;{HASH}\n",
    ],
)
def test_facescrubs_layout_and_our_own_give_a_box_and_a_checksum(tmp_path, saved):
    [entry] = read(tmp_path, saved)
    assert (entry.id, entry.location, entry.checksum) == ("Al Test", URL, HASH)
    assert entry.region == TagBox(10, 20, 30, 40)


@pytest.mark.parametrize(
    ("saved", "frame"),
    [
        (
            f"name,index,image,rect,height width,url\nAl_Test,nm0000001,1.jpg,1 2 3 4,99 77,{URL}",
            (77, 99, True),
        ),
        (f"Al_Test,nm0000001,1.jpg,1 2 3 4,99 77,{URL}", (77, 99, True)),
        (f"Al_Test\tnm0000001\t1.jpg\t1 2 3 4\t{URL}", (None, None, False)),
    ],
)
def test_imdb_faces_layout_gives_an_id_and_a_box_on_a_picture_of_its_own_size(tmp_path, saved, frame):
    [entry] = read(tmp_path, saved)
    assert (entry.id, entry.name, entry.location) == ("nm0000001", "Al Test", URL)
    assert entry.region == TagBox(1, 2, 3, 4, *frame)


def test_real_rows_of_facescrub_and_imdb_face(tmp_path):
    scrub = read(tmp_path, outside_file("recordings/lists/facescrub_actors.sample.txt").read_bytes())
    assert [entry.name for entry in scrub] == ["Alec Baldwin"] * 8
    assert (scrub[3].region, scrub[3].checksum[:8]) == (TagBox(78, 21, 236, 179), "b75fc209")
    assert scrub[3].location.endswith("/rtactor/40/31/40316_pro.jpg")
    [row] = read(tmp_path, outside_file("recordings/lists/imdb_face_5col.sample.tsv").read_bytes())
    assert (row.id, row.name, row.region[:4]) == ("nm0385722", "Terence Bernie Hines", (127, 113, 209, 190))
    assert row.location.endswith("MDE@._V1_.jpg")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("image,who\na.jpg,Al\n", "no 'name' column. Its columns seem to be: image, who"),
        ("a.jpg,Al,Example\n", "has no header, and both column 2 and column 3 could be the name"),
        ("url,file,name\na.jpg,b.jpg,Al\n", "'url' and 'file' could both be the image"),
        ('image,name,box\na.jpg,Al,"9,9,5,5"\n', "line 2: the box '9,9,5,5' is not x1,y1,x2,y2"),
        ("image,name,sha256\na.jpg,Al,abc\n", "line 2: the checksum 'abc' is no SHA-256"),
        (
            "image,name,taken\na,Al,13/1/2000\nb,Al,1/13/2000\nc,Al,1/2/2000\n",
            "line 4: taken '1/2/2000' could be",
        ),
        ("", "It is empty"),
        ("image,name\n", "no rows"),
        ("image,name,name\na.jpg,Al,Bo\n", "two columns named 'name'"),
        ("image,name\na.jpg,\n", "line 2: the name is empty"),
        ("image,name\na.jpg,Test, Al\n", "line 2: more cells than columns"),
        ('image,name\na.jpg,"Al\nb.jpg,Bo\n', "line 2: a quotation mark is not closed"),
        (CLEAN.replace("yes", "maybe"), "line 2: main is 'maybe'"),
        (
            CLEAN.replace("1970-03-25", "03/04/1970"),
            "line 2: born '03/04/1970' could be 1970-03-04 or 1970-04-03",
        ),
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_its_cause(tmp_path, saved, message):
    with pytest.raises(WebfaceError, match=re.escape(message)):
        read(tmp_path, saved)


@given(
    names=st.lists(st.from_regex(r"[A-Zé李][a-z,;\"'=|]{0,8}[a-z]", fullmatch=True), min_size=1, unique=True),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_names_survive_any_dialect(tmp_path_factory, names, delimiter, quoting):
    text = io.StringIO()
    rows = [["image", "name"], *(["a.jpg", name] for name in names)]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
    assert [entry.name for entry in read(tmp_path_factory.mktemp("dialect"), text.getvalue())] == names


@given(st.text(alphabet='ab1,;"\n\r\0 :/[', max_size=40))
def test_any_text_gives_entries_or_a_message(tmp_path_factory, text):
    try:
        entries = read(tmp_path_factory.mktemp("dialect"), f"image,name,born\n{text}")
    except WebfaceError as error:
        entries = None
        message = str(error)
    assert all(entry.name and entry.location for entry in entries) if entries else "photos.csv" in message


@pytest.mark.parametrize("heading", ["age", "Age (years)", "age_in_years", "Age at photo"])
def test_an_age_under_18_is_refused_under_any_usual_heading(tmp_path, heading):
    (tmp_path / "list.csv").write_text(f"image,name,{heading}\na.jpg,Al,12\n")
    with pytest.raises(WebfaceError, match="'age' says 12"):
        list(read_photo_list(open_list(tmp_path / "list.csv")))
