"""Read a folder that holds a folder per person."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

from webface.crawler.sources.entries import Entry, OwnCells
from webface.crawler.sources.source import EntrySource
from webface.db.schema import SourceKind
from webface.errors import WebfaceError
from webface.util.console import log
from webface.util.files import entries_below, files_below, visible_entries
from webface.util.labels import SPLIT
from webface.util.person_folders import PersonFolder, person_folders
from webface.util.text import normalise_name
from webface.util.urls import is_image_name


class Folders(EntrySource):
    kind = SourceKind.FOLDERS

    @classmethod
    def open(cls, location: str) -> Self | None:
        return cls(location) if Path(location).is_dir() else None

    @cached_property
    def people(self) -> list[PersonFolder]:
        return list(person_folders(self.path))

    @property
    def takes_names(self) -> bool:
        return True

    def own_headings(self) -> list[str]:
        return list(dict.fromkeys(heading for person in self.people for heading in _own_columns(person)))

    def entries(self) -> Iterator[Entry]:
        """Yield each folder's person, with its name as their id. A file named `main` is their main photo."""
        root = self.path
        photos = skipped = 0
        if nested := next((person.path for person in self.people if person.path.parent != root), None):
            log(f"Each folder such as {_relative_name(nested, root)} is read as a person.")
        for person in self.people:
            folder, own = person.path, _own_columns(person) or None
            key = normalise_name(_relative_name(folder, folder.parent))
            name = normalise_name(key.replace("_", " ")) or key
            yield Entry(key, name)
            for file in files_below(folder):
                if file.suffix and not is_image_name(file.name):
                    skipped += 1
                    continue
                photos += 1
                is_main = file.stem.lower() == "main"
                image = _relative_name(file, root)
                yield Entry(key, name, location=str(file), image=image, main=is_main, tag_columns=own)
        if not photos:
            raise WebfaceError(f"{root} has no folder with photos in it. It needs a folder per person.")
        skipped += sum(
            1 for _ in files_below(root, skip={person.path for person in self.people}.__contains__)
        )
        if skipped:
            log(f"Skipped {skipped:,} files that are not images in a person's folder.")

    def fingerprint_files(self) -> Iterator[object]:
        for folder in filter(Path.is_dir, visible_entries(self.path)):
            yield folder.name, sorted(name for name, _ in entries_below(folder))


def _own_columns(person: PersonFolder) -> OwnCells:
    return {heading: cell for heading, cell in ((SPLIT, person.split), ("group", person.group)) if cell}


def _relative_name(path: Path, root: Path) -> str:
    try:
        return os.fsencode(path.relative_to(root).as_posix()).decode()
    except UnicodeDecodeError as error:
        raise WebfaceError(f"The name of {str(path)!a} is not UTF-8. Rename it.") from error
