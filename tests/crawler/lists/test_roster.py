import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import outside_file
from webface.crawler.lists.reader import open_list
from webface.crawler.lists.roster import RosterRow, read_roster
from webface.crawler.lists.sparql import sparql_rows
from webface.errors import WebfaceError

CLEAN = "name,qid,imdb,born\nZoë Test,,,1970-03-25\nBo Test,Q42,,\n,,nm0000001,\n"
PEOPLE = [RosterRow("Zoë Test", born="1970-03-25"), RosterRow("Bo Test", "Q42"), RosterRow(imdb="nm0000001")]


def read(folder, content, name="roster.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    sheet = open_list(folder / name)
    assert sheet.is_roster
    return read_roster(sheet).people


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", " ,\xa0"),
        CLEAN.replace("\n", ",,\r\n,,\r\n").encode("utf-8-sig"),
        "Names\n\n" + CLEAN,
        "From http://127.0.0.1/people\n" + CLEAN,
        "Our people, as of March\n# to do: more\n" + CLEAN + "# the end\n",
        CLEAN.replace("name,qid,imdb,born", "Full Name,Wikidata ID,IMDb_id,DOB"),
        CLEAN.replace("qid", "id").replace("Q42", "q42").replace("nm0", "NM0"),
        CLEAN.replace("Q42", "https://www.wikidata.org/wiki/Q42"),
        CLEAN.replace("imdb", "url").replace("nm0000001", "https://www.imdb.com/name/nm0000001/?ref_=x"),
        CLEAN.replace("1970-03-25", '"March 25, 1970"').replace("Bo Test", "Bo_Test"),
        CLEAN.replace(",\n", ",N/A\n"),
        CLEAN + CLEAN,
    ],
)
def test_a_roster_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == PEOPLE


@pytest.mark.parametrize(
    ("saved", "people"),
    [
        ("Al Test, Jr.\n\nQ42\nnm0000001\n", [RosterRow("Al Test, Jr."), RosterRow(qid="Q42"), PEOPLE[2]]),
        ("name\nAl Test, Jr.\n", [RosterRow("Al Test, Jr.")]),
        ("name\nAl Test\nTotal,1\n", [RosterRow("Al Test")]),
        ("Al Test,\nBo Test,Q42\n", [RosterRow("Al Test"), PEOPLE[1]]),
        ("Al Test\nBo Test;Q42\n", [RosterRow("Al Test"), PEOPLE[1]]),
        ("name,type,job\nAl Test,person,author\n", [RosterRow("Al Test")]),
        ("Full name,type\nAl Test,person\n", [RosterRow("Al Test")]),
        ("Name,Our list\nname,country\nAl Test,NZ\n", [RosterRow("Al Test")]),
        ("id,name,spouse\n7,Al Test,Q42\n", [RosterRow("Al Test")]),
        ("person,personLabel\nhttp://www.wikidata.org/entity/Q42,Bo Test\n", [PEOPLE[1]]),
        (
            "nconst\tprimaryName\tbirthYear\nnm0000001\tAl Test\t\\N\n",
            [RosterRow("Al Test", imdb="nm0000001")],
        ),
        ("keep,name,qid\n,Bo Test,Q43\nyes,Bo Test,Q42\n", [PEOPLE[1]]),
    ],
)
def test_rosters_without_a_header_or_in_other_layouts_are_read(tmp_path, saved, people):
    assert read(tmp_path, saved) == people


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("actor,film\nAl Test,A Film\n", "no 'name' column. Its columns seem to be: actor, film"),
        ("name,qid\nAl Test,42\n", "line 2: '42' is not an id"),
        ("name,born\n,1970\n", "line 2: it has no name"),
        ("name,born\nAl Test,3/4/1970\n", "line 2: born '3/4/1970' could be"),
        ("name,id,qid\nAl Test,Q41,Q42\n", "line 2: it gives both"),
        ("name,site\nAl Test,http://127.0.0.1/al\n", "addresses under 'site'"),
        ("keep,qid\n,Q42\n", "names nobody, with yes under keep"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, saved, message):
    with pytest.raises(WebfaceError, match=re.escape(message)):
        read(tmp_path, saved)


@pytest.mark.parametrize("cell", ["a/1.JPG", r"a\1.heic", "http://127.0.0.1/1.png?size=2"])
def test_a_list_with_photos_in_any_column_is_no_roster(tmp_path, cell):
    (tmp_path / "list.csv").write_text(f"name,qid,portrait\nAl Test,Q42,\nBo Test,Q43,{cell}\n")
    assert not open_list(tmp_path / "list.csv").is_roster


@given(st.text(alphabet='aQ1,;"\n\t#nm:/', max_size=40), st.sampled_from(["", "name,qid\n"]))
def test_any_text_gives_people_or_a_message(tmp_path_factory, text, header):
    try:
        results = [str(person) for person in read(tmp_path_factory.getbasetemp(), header + text)]
    except WebfaceError as error:
        results = ["roster.csv" in str(error)]
    assert all(results)


def test_a_querys_saved_results_are_a_roster(tmp_path):
    item = "http://www.wikidata.org/entity/Q42"
    for saved in ({"results": {"bindings": [{"actor": {"value": item}}]}}, [{"actor": item}]):
        assert read(tmp_path, json.dumps(saved), "query.json") == [RosterRow(qid="Q42")]
    with pytest.raises(WebfaceError, match="or it is cut off"):
        read(tmp_path, '{"results": {"bindings": [', "query.json")


def test_real_query_results():
    one_row = outside_file("recordings/wikimedia/sparql_one_row.json")
    assert read_roster(open_list(one_row)).people == [RosterRow(qid="Q5981474")]
    _, [row] = sparql_rows(outside_file("recordings/wikimedia/sparql_optional_values.json"))
    assert (row.cells["composerlabel"], row.cells["duration"]) == ("David Newman", "94")
    assert "genre" not in row.cells


def test_the_example_roster_gives_everyone_a_name_and_a_qid():
    people = read_roster(open_list(Path(__file__).parents[3] / "examples/roster.csv")).people
    assert len(people) >= 5
    assert all(person.name and person.qid for person in people)
