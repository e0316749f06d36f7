"""Read a folder that holds a list of photos for each person, as VGGFace does."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from webface.crawler.lists.reader import open_list
from webface.crawler.sources.entries import Entry
from webface.crawler.sources.photo_list import read_photo_list
from webface.crawler.sources.source import EntrySource, file_digest
from webface.db.schema import SourceKind
from webface.errors import WebfaceError
from webface.util.files import visible_entries
from webface.util.labels import is_full_name, mostly


class ListFolder(EntrySource):
    kind = SourceKind.LIST

    @classmethod
    def open(cls, location: str) -> Self | None:
        """Take a folder of nothing but files such as Ada_Example.txt."""
        files = visible_entries(Path(location)) if Path(location).is_dir() else []
        are_lists = all(file.suffix == ".txt" for file in files)
        return cls(location) if are_lists and mostly(is_full_name, (file.stem for file in files)) else None

    @property
    def fits_location(self) -> bool:
        return self.path.is_dir()

    def entries(self) -> Iterator[Entry]:
        for file in visible_entries(self.path):
            table = open_list(file)
            if table.headings:
                raise WebfaceError(
                    f"{file} has a header, so it is no person's list of photos. Give it alone."
                )
            # The file's name says who it is, whatever its lines hold.
            rows = [replace(row, cells=row.cells | {"file name": file.stem}) for row in table.rows]
            columns = {
                heading: "" if name in ("id", "name") else name for heading, name in table.columns.items()
            }
            yield from read_photo_list(replace(table, rows=rows, columns=columns | {"file name": "name"}))

    def fingerprint_files(self) -> Iterator[object]:
        yield [(file.name, file_digest(file)) for file in visible_entries(self.path)]
