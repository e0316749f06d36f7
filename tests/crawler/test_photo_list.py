import csv
import io
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webface.crawler.photo_list import read_photo_list
from webface.errors import WebfaceError

CLEAN = "image,name,id,main,born\na/1.jpg,Zoë Test,p1,yes,1970-03-25\na/2.jpg,Bo Test,p2,,\n"


def read(folder, content):
    path = folder / "photos.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [replace(entry, line=None) for entry in read_photo_list(path)]


def test_paths_start_from_the_list_and_the_name_is_the_id_without_one(tmp_path):
    one, two = read(
        tmp_path, "image,name,license\n../x.jpg,Al Test,CC0\nhttp://127.0.0.1/a b.jpg#x,al  test,\n"
    )
    assert (one.location, one.image, one.id, one.license) == (
        str(tmp_path.parent / "x.jpg"),
        "../x.jpg",
        "Al Test",
        "CC0",
    )
    assert (two.location, two.id) == ("http://127.0.0.1/a%20b.jpg", "Al Test")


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
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("image,name,id,main,born", "Image,NAME,Id,Main,Born").replace("yes", "TRUE"),
        CLEAN.replace("1970-03-25", "25/03/1970"),
        CLEAN.replace("ë", "e\u0308"),
    ],
)
def test_a_list_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, CLEAN)


def test_windows_paths_lead_to_the_same_files(tmp_path):
    assert read(tmp_path, CLEAN.replace("/", "\\"))[0].location == str(tmp_path / "a" / "1.jpg")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("image,person\na.jpg,Al\n", "no 'name' column. Its columns seem to be: image, person"),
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
    assert [entry.name for entry in read(tmp_path_factory.getbasetemp(), text.getvalue())] == names


@given(st.text(alphabet='ab1,;"\n\r\0 :/[', max_size=40))
def test_any_text_gives_entries_or_a_message(tmp_path_factory, text):
    try:
        entries = read(tmp_path_factory.getbasetemp(), f"image,name,born\n{text}")
    except WebfaceError as error:
        entries = None
        message = str(error)
    assert all(entry.name and entry.location for entry in entries) if entries else "photos.csv" in message
