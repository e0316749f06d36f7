"""Read InsightFace's train.rec, in its flat layout or its old one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from webface.crawler.photo_checks import file_stamp
from webface.crawler.sources.entries import Entry
from webface.crawler.sources.source import EntrySource, file_digest
from webface.db.schema import SourceKind
from webface.errors import WebfaceError
from webface.util.files import read_lines
from webface.util.recordio import read_record


class RecordFile(EntrySource):
    kind = SourceKind.FOLDERS  # like a folder per person, it gives each image one label

    @classmethod
    def open(cls, location: str) -> Self | None:
        """Take a `.rec` file, or a folder that holds a `train.rec`."""
        files = (Path(location, "train.rec"), Path(location))
        return next((cls(str(file)) for file in files if file.suffix == ".rec" and file.is_file()), None)

    @property
    def fits_location(self) -> bool:
        return not self.path.is_dir()

    @property
    def takes_names(self) -> bool:
        return True

    def entries(self) -> Iterator[Entry]:
        """Yield each record, with its label as the id. It is cited by its .idx key, or its position."""
        path = self.path
        keys = _keys_by_offset(path.with_suffix(".idx"))
        images = 0
        with path.open("rb") as file:
            for position, offset in enumerate(iter(file.tell, path.stat().st_size)):
                try:
                    label, image = read_record(file)
                except ValueError as error:
                    raise WebfaceError(f"{path}, at byte {offset:,}: {error}.") from error
                if image:  # the old layout's header and ranges have none
                    images += 1
                    reference = f"{path.name}#{keys.get(offset, position)}"
                    yield Entry(str(label), str(label), location=f"{path}#{offset}", image=reference)
        if not images:
            raise WebfaceError(f"{path} holds no image.")

    def fingerprint_files(self) -> Iterator[object]:
        yield file_stamp(self.location), file_digest(self.path.with_suffix(".idx"))


def _keys_by_offset(index: Path) -> dict[int, int]:
    lines = (line.split() for line in read_lines(index)) if index.exists() else ()
    return {int(words[1]): int(words[0]) for words in lines if len(words) == 2 and "".join(words).isdecimal()}
