"""Read lists without a header: photo lists as datasets publish them, and rosters with a person to a line."""

import re
from functools import partial
from itertools import islice
from pathlib import Path

from webface.crawler.lists.inferred_columns import infer_header
from webface.crawler.lists.spaced import is_photo, is_spaced, spaced_records
from webface.errors import WebfaceError
from webface.rules.ids import is_qid_or_imdb_id
from webface.util.tables import Record, Records, Table, describe_columns, possible_readings, top_records

# A roster's columns are then "person 0", "person 1" and so on. Each may hold a name or an id.
PERSON_PREFIX = "person "

_SAMPLE_ROWS = 200


def headerless_table(path: Path) -> Table:
    """Return the file as a table, with a header that is inferred from its first lines."""
    readings = [partial(spaced_records, path)] if is_spaced(path) else possible_readings(path)
    samples = {records: top_records(records, _SAMPLE_ROWS) for records in readings}
    if not all(samples.values()):
        raise WebfaceError(f"{path} has no people in it. It is empty.")
    records = max(samples, key=lambda records: _fit(samples[records]))
    if _fit(samples[records])[0]:
        return _photo_table(path, records, samples[records])
    words = (word for _, cells in samples[records] for word in re.split(r"[\s,;|]", " ".join(cells)))
    if any(map(is_photo, words)):
        raise WebfaceError(f"{path} seems to list photos, but has no header with 'image' and 'name' in it.")
    return _roster_table(path, samples)


def _fit(sample: list[Record]) -> tuple[int, int]:
    """Rate a way to split the lines: by the rows with a photo and more, and then by their cells."""
    rows = [cells for _, cells in sample if any(map(is_photo, cells))]
    return sum(min(len(cells), 2) for cells in rows), sum(map(len, rows))


def _photo_table(path: Path, records: Records, sample: list[Record]) -> Table:
    rows = [(line, cells) for line, cells in sample if any(map(is_photo, cells))]
    width = max(len(cells) for _, cells in rows)
    rows = [(line, cells) for line, cells in rows if len(cells) > 1 or width == 1]  # a title may be a URL
    first_line = rows[0][0]
    above = [cells for line, cells in sample if line < first_line]
    # Unknown headings are still headings. To skip them could hide a column of ages or birth dates.
    if above and len(above[-1]) == width > 1 and not re.search(r"\d\d", "".join(above[-1])):
        return Table(path, records, tuple(above[-1]))
    columns = [[cells[index] for _, cells in rows if cells[index:]] for index in range(width)]
    try:
        return Table(path, records, infer_header(columns), first_line)
    except ValueError as error:
        raise WebfaceError(
            f"{path} has no header, and {error}. Add a first line that names the columns, such as 'image' "
            "and 'name'."
        ) from error


def _roster_table(path: Path, samples: dict[Records, list[Record]]) -> Table:
    """Read one person to a line. A name may hold a comma, so lines are split only into a name and ids."""
    for records, sample in samples.items():
        filled = [[cell for cell in cells if cell] for _, cells in sample]
        separates_an_id = any(len(cells) > 1 and any(map(is_qid_or_imdb_id, cells)) for cells in filled)
        if separates_an_id or all(len(cells) > 1 for _, cells in islice(records(), _SAMPLE_ROWS)):
            if any(sum(not is_qid_or_imdb_id(cell) for cell in cells) > 1 for cells in filled):
                columns = describe_columns(tuple(cell.casefold() for cell in sample[0][1]))
                raise WebfaceError(f"{path} has no 'name' column. {columns}.")
            width = max(len(cells) for _, cells in islice(records(), _SAMPLE_ROWS))
            return Table(
                path, records, tuple(f"{PERSON_PREFIX}{index}" for index in range(width)), sample[0][0]
            )
    records, sample = next(iter(samples.items()))
    return Table(path, records, (f"{PERSON_PREFIX}0",), sample[0][0])
