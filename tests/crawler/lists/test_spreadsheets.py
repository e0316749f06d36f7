from datetime import datetime

import pandas as pd
import pytest
import xlsxwriter

from webface.crawler.sources import open_source
from webface.crawler.sources.entries import Entry
from webface.crawler.sources.id_to_name import NamesFile
from webface.curate.exclude_lists import read_exclude_list
from webface.errors import WebfaceError

PEOPLE = pd.DataFrame(
    {"id": [45.0, 99.0], "Name": ["Zoë Test", "Bo Test"], "born": [datetime(1970, 3, 4), None]}, index=[5, 3]
)


@pytest.fixture(params=["xlsx", "parquet"])
def save(request, tmp_path):
    def save(frame):
        path = tmp_path / f"table.{request.param}"
        frame.to_excel(path) if request.param == "xlsx" else frame.to_parquet(path)
        return path

    return save


def test_every_table_can_be_a_workbook_or_parquet(save):
    first, second = open_source(
        str(save(PEOPLE.assign(image=["1.jpg", "2.jpg"], Score=[0.5, None])))
    ).entries()
    assert (first.id, first.name, first.born, first.tag_columns) == (
        "45",
        "Zoë Test",
        "1970-03-04",
        {"Score": "0.5"},
    )
    assert (second.born, second.tag_columns) == (None, None)

    path = save(PEOPLE)
    assert list(map(str, open_source(str(path)).roster.people)) == ["Zoë Test (born 1970-03-04)", "Bo Test"]
    assert read_exclude_list(path).names == ("Bo Test", "Zoë Test")
    assert next(NamesFile(path).apply([Entry("0000099", "0000099")])).name == "Bo Test"


def test_a_file_that_is_cut_off_is_refused(save):
    path = save(PEOPLE)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(WebfaceError, match="cannot be read as"):
        open_source(str(path))


def test_the_table_is_found_among_a_workbooks_sheets(tmp_path):
    def names(copy_is_hidden):
        with xlsxwriter.Workbook(tmp_path / "list.xlsx") as workbook:
            workbook.add_worksheet("About").write("A1", "Our photos")
            for name in ("Now", "Before"):
                sheet = workbook.add_worksheet(name)
                sheet.write_column("B2", ["image", "1.jpg", "2.jpg", "Total"])
                sheet.write("C2", "name")
                sheet.merge_range("C3:C4", "Al Test")
            if copy_is_hidden:
                sheet.hide()
        return [entry.name for entry in open_source(str(tmp_path / "list.xlsx")).entries()]

    assert names(copy_is_hidden=True) == ["Al Test"] * 2
    with pytest.raises(WebfaceError, match="each of the sheets 'Now' and 'Before'"):
        names(copy_is_hidden=False)
