"""Name the columns of a photo list that has no header, by what their cells look like."""

import re
from collections import defaultdict
from collections.abc import Callable
from statistics import median

from webface.crawler.lists.columns import CHECKSUM, CORNERS
from webface.rules.ids import as_imdb_id, as_qid
from webface.util.labels import SPLIT, as_split, is_code, is_full_name, mostly
from webface.util.urls import is_image_name, is_url

_NUMBER = r"-?\d+(\.\d+)?"
_YEAR = re.compile(r"((19|20)\d\d)?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# A column is of the first kind that most of its cells are.
_KINDS: dict[str, Callable[[str], object]] = {
    "qid": lambda cell: as_qid(cell) and len(cell) > 2,
    "imdb": as_imdb_id,
    "url": is_url,
    "path": is_image_name,
    "checksum": CHECKSUM.fullmatch,
    "box": re.compile(rf"[\[(]?{_NUMBER}([ ,]+{_NUMBER}){{3}}[\])]?").fullmatch,
    "height width": re.compile(r"\d+ +\d+").fullmatch,
    "date": re.compile(
        rf"\d{{1,4}}([-/.])\d\d?\1\d{{2,4}}.*|\d{{4}}-\d\d|.*\b{_MONTH}\W.*\d\d.*", re.I
    ).fullmatch,
    "number": lambda cell: is_code(cell) or re.fullmatch(r"-?\d+([.,]\d+)?", cell),
    SPLIT: as_split,
    "text": bool,
}
_COORDINATE_COUNTS = (4, 10, 14)  # a box, five landmarks, or both

_Column = list[str]  # its cells in the first rows


def infer_header(columns: list[_Column]) -> tuple[str, ...]:
    """Return a heading for each column. Raise ValueError, with the cause, if that would be a guess."""
    of_kind = defaultdict[str, list[int]](list)
    for index, column in enumerate(columns):
        kinds = (kind for kind, test in _KINDS.items() if mostly(test, filter(None, column)))
        of_kind[next(kinds, "")].append(index)
    if not of_kind["url"] and len(of_kind["path"]) != 1:
        raise ValueError("its lines do not have one photo each")
    image = (of_kind["url"] or of_kind["path"])[0]

    roles = {
        kind: of_kind[kind][0]
        for kind in ("qid", "imdb", "checksum", "box", "height width", SPLIT)
        if of_kind[kind]
    }
    roles["image"] = image
    if "imdb" in roles and "box" in roles:
        roles["loose box"] = roles.pop("box")  # IMDb-Face's were drawn on the photos at another size
    numbers = of_kind["number"]
    if (name := _name_column(columns, of_kind["text"])) is not None:
        roles["name"] = name
    if (label := _label_column(columns, numbers, image, name)) is not None and not roles.keys() & {
        "qid",
        "imdb",
    }:
        roles["id"] = label
    coordinates = [index for index in numbers if index > image and index != label][:4]
    if _is_box([columns[index] for index in coordinates]):
        roles |= dict(zip(CORNERS, coordinates, strict=True))

    # A date that is ignored could let a minor in. Lists with hashes number their rows, which can look alike.
    unread = [] if "checksum" in roles else [index for index in numbers if name is not None or index != label]
    if dates := of_kind["date"] + [index for index in unread if all(map(_YEAR.fullmatch, columns[index]))]:
        raise ValueError(f"column {dates[0] + 1} has dates, which could be 'born' or 'taken'")
    headings = {index: role for role, index in roles.items()}
    return tuple(headings.get(index, f"column {index + 1}") for index in range(len(columns)))


def _name_column(columns: list[_Column], texts: list[int]) -> int | None:
    texts = [
        index for index in texts if mostly(lambda cell: len(cell) > 1 or not cell.isascii(), columns[index])
    ]
    names = [index for index in texts if mostly(is_full_name, columns[index])] or texts
    if len(names) > 1:
        raise ValueError(f"both column {names[0] + 1} and column {names[1] + 1} could be the name")
    return names[0] if names else None


def _label_column(columns: list[_Column], numbers: list[int], image: int, name: int | None) -> int | None:
    """Return the column of the person's number. It follows the photo, or else it comes just before."""
    if name is not None:  # then a number counts only if it goes with the name, and so tells namesakes apart
        for index in numbers:
            pairs = set(zip(columns[index], columns[name], strict=False))
            if 1 < len(pairs) == len(set(columns[index])) <= len(columns[index]) / 2:
                return index
        return None
    if freebase := [index for index in numbers if columns[index][0].startswith("m.0")]:
        return freebase[0]
    after = [index for index in numbers if index > image]
    is_box = len(after) in _COORDINATE_COUNTS or _is_box([columns[index] for index in after[:4]])
    if image + 1 in numbers and (len(after) - 1 in _COORDINATE_COUNTS or not is_box):
        return image + 1
    if image - 1 in numbers:
        column = columns[image - 1]
        counts_rows = image == 1 and len(set(column)) == len(column) and all(map(str.isdecimal, column))
        return None if counts_rows else image - 1
    return None


def _is_box(columns: list[_Column]) -> bool:
    """Return whether the columns are the left, top, right and bottom of boxes with a face's proportions."""
    rows = [
        map(float, row)
        for row in zip(*columns, strict=False)
        if all(re.fullmatch(_NUMBER, cell) for cell in row)
    ]
    if len(columns) != 4 or not rows:
        return False
    ratios = ((right - left) / (bottom - top) if bottom > top else 0 for left, top, right, bottom in rows)
    return 0.5 < median(ratios) < 2
