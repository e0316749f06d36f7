"""Find who is in each photo of a list without names: by a label, the photo's folder or the list's name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from webface.crawler.lists.reader import ListFile
from webface.errors import WebfaceError
from webface.util.labels import as_split, is_code, is_full_name, mostly
from webface.util.tables import TableRow, describe_columns
from webface.util.urls import is_url

_LABEL_COLUMNS = ("id", "imdb", "qid")
_MANY_ROWS = 10_000  # in a shuffled list of a large dataset, a person is slow to recur
_GENERIC_FOLDER = re.compile(r"\.*|\w:|(images?|imgs?|photos?|pictures?|faces?|data)", re.I)


def with_names(table: ListFile) -> Iterator[TableRow]:
    """Yield the rows, each with a name. That is a mere number if the list has nothing better."""
    column = next(filter(table.has, _LABEL_COLUMNS), None)
    if len(table.headings) > 1 and (not column or _id_numbers_rows(table)):
        columns = describe_columns(tuple(filter(None, table.columns)))
        raise WebfaceError(f"{table.path} has no 'name' column. {columns}.")
    folder_of = _folder_of_label(table, column) if column else {}
    for row in table:
        with table.reporting_line(row):
            person = _labelled(table, row, column, folder_of) if column else _unlabelled(table, row)
        yield TableRow(row.line, row.cells | person)


def _id_numbers_rows(table: ListFile) -> bool:
    """Return whether a column called just "id" never repeats, and so stands for no person."""
    ids = [row.cells.get("id") for row in islice(table.rows, _MANY_ROWS)]
    return table.columns.get("id") == "id" and 2 < len(ids) == len(set(ids))


def _labelled(table: ListFile, row: TableRow, column: str, folder_of: dict[str, str]) -> dict[str, str]:
    if not (label := _label(row, column)):
        raise ValueError(f"the {column} is empty")
    folder = folder_of.get(label, label)
    if column == "id" and not table.headings:  # the folder 0000045 means more than the class number 0
        return {"id": folder, "name": folder}
    return {column: label, "name": label if is_code(folder) else folder}


def _unlabelled(table: ListFile, row: TableRow) -> dict[str, str]:
    """Name the person by the photo's folder, by its file as LFW does, or by the list as VGGFace does."""
    image = row.cells.get("image", "")
    numbered_file = None if is_url(image) else re.search(r"([^/\\]+)[ _]\d+\.\w+$", image)
    others = (numbered_file[1] if numbered_file else "", table.path.stem)
    if not (person := _folder(row) or next(filter(is_full_name, others), None)):
        raise ValueError("nothing says who is in the photo. Add a 'name' column, with a header")
    return {"id": person, "name": person}


def _folder_of_label(table: ListFile, column: str) -> dict[str, str]:
    """Return the folder with most of each label's photos, if the labels have a folder each."""
    counts = defaultdict[str, Counter[str]](Counter)
    for row in table:
        counts[_label(row, column)][_folder(row)] += 1
    folder_of = {
        label: min(folders, key=lambda name: (-folders[name], name)) for label, folders in counts.items()
    }
    has_own_folders = len(set(folder_of.values()) - {""}) == len(folder_of) > 1
    return folder_of if has_own_folders and mostly(is_code, folder_of) else {}


def _label(row: TableRow, column: str) -> str:
    return re.sub(r"^(\d+)\.0+$", r"\1", row.cells.get(column, ""))  # MXNet writes labels as floats


def _folder(row: TableRow) -> str:
    """Return the name of the photo's folder, or "" if that cannot be a person's."""
    image = row.cells.get("image", "")
    folder = image.replace("\\", "/").rpartition("/")[0].rpartition("/")[2]
    return "" if is_url(image) or as_split(folder) or _GENERIC_FOLDER.fullmatch(folder) else folder
