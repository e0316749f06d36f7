import re

import pytest

from webface.crawler.sources.entries import Entry
from webface.crawler.sources.id_to_name import NamesFile
from webface.errors import WebfaceError


def apply(folder, text, ids=("0000045", "0000099")):
    (folder / "names.csv").write_text(text)
    return list(NamesFile(folder / "names.csv").apply(Entry(id_, id_) for id_ in ids))


@pytest.mark.parametrize(
    "text",
    [
        "0000045 Al_Test\n0000099 Bo Test\n",
        "45 Al_Test f\n99 Bo_Test m\n",
        "45,Al Test,f\n99,Bo Test,m\nTotal,2\n",
        "45;Al;Test\n99;Bo;Test\n",
        "Al Test\t45\nBo Test\t99\n",
        "number,who\n45.0,Al Test\nnm0000099,Bo Test\n",
        "label,name\n45,Al Test\n99,Bo Test\n",
        "ID,First name,Last name\n45,Al,Test\n99,Bo,Test\n",
        "id,name,page\n45,Al Test,http://127.0.0.1/al\n99,Bo Test,\n",
    ],
)
def test_a_names_file_is_read_in_any_usual_layout(tmp_path, text):
    assert [entry.name for entry in apply(tmp_path, text)] == ["Al Test", "Bo Test"]


@pytest.mark.parametrize(
    ("id_", "text", "own"),
    [
        ("n000001", 'Class_ID, Name, Flag, Gender\nn000001, "Al_Test",1, m,\n', {"Flag": "1", "Gender": "m"}),
        ("m.0a_f", 'm.0a_f\t"Alain Test"@fr\nm.0a_f\t"Al Test"@en\nm.0a_f\t"Alf"@de\n', None),
        ("xyz", "id,name,Set\nxyz,Al Test,dev\n", {"split": "val"}),
    ],
)
def test_ids_need_not_be_numbers_and_other_columns_are_kept(tmp_path, id_, text, own):
    assert apply(tmp_path, text, [id_]) == [Entry(id_, "Al Test", person_columns=own)]


def test_a_name_keeps_its_comma_and_a_birth_date_is_used(tmp_path):
    assert apply(tmp_path, "45,Al Test, Jr.\n99,Bo Test\n")[0].name == "Al Test, Jr."
    assert apply(tmp_path, "id,name,DOB\n45,Al,2020-03-25\n99,Bo,\n")[0].born == "2020-03-25"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("45 Al\n45 Bo\n", "line 2: 45 has two names"),
        ("Al Test\nBo Test\n", "no line with a number and then a name"),
        ("id,gender\n45,f\n99,m\n100,m\n", "no header with 'id' and 'name'"),
        ("0 Al\n1 Bo\n", "seems to number people in another way"),
        ("id,name,age\n45,Al,12\n", "line 2: the column 'age' says 12"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, text, message):
    with pytest.raises(WebfaceError, match=re.escape(message)):
        apply(tmp_path, text)
