"""The interface of a source, which says who the people are, and which photos are tagged with them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from sqlalchemy import Engine

from webface.crawler.http.fetcher import Fetcher
from webface.crawler.record_entries import record_entries
from webface.crawler.sources.entries import Entry
from webface.crawler.sources.id_to_name import NamesFile
from webface.db.sources import update_source
from webface.db.workspace import Workspace, from_setting
from webface.rules.blocklist import BLOCKLIST_FILE
from webface.settings import Settings
from webface.util.files import sha256_of


@dataclass(frozen=True)
class Source(ABC):
    """Most kinds of source are an `EntrySource`, which needs only `open` and `entries`."""

    kind: ClassVar[str]  # as the catalog and `webface sources` have it
    is_crawled: ClassVar[bool] = False  # reading it takes the network, so it is for `crawl` and not `import`

    location: str  # a web address or an absolute path

    @classmethod
    @abstractmethod
    def open(cls, location: str) -> Self | None:
        """Return the source at the location, or None if what is there is of another kind."""

    @abstractmethod
    def record(
        self, workspace: Workspace, fetcher: Fetcher, catalog: Engine, names: str | None = None
    ) -> int:
        """Record its people, links and tags in `catalog`, without fetching a photo. Return its id there.

        `names` is the file, as a setting, that names its numbered people.
        """

    def fingerprint(self, workspace: Workspace, names: str | None) -> Iterator[object]:
        """Yield all that decides what it lists. A build reads it again when any of that has changed."""
        root = workspace.root
        yield file_digest(root / BLOCKLIST_FILE), names and file_digest(from_setting(root, names))
        yield from self.fingerprint_files()

    def fingerprint_files(self) -> Iterator[object]:
        """Yield the part of the fingerprint that comes from its own files. Its photos are checked apart."""
        yield file_digest(self.path)

    def require_settings(self, settings: Settings) -> None:  # noqa: B027
        """Raise an error if it cannot be read with these settings."""

    def own_headings(self) -> list[str]:
        """Return the headings of the user's own columns, which are kept for the manifest."""
        return []

    @property
    def takes_names(self) -> bool:
        """Whether it may give its people only by number, for a names file to name."""
        return False

    @property
    def fits_location(self) -> bool:
        """Tell apart, without reading anything, the classes that share a `kind`."""
        return True

    @property
    def path(self) -> Path:
        return Path(self.location)


class EntrySource(Source):
    """A source that can be read as a plain stream of entries."""

    @abstractmethod
    def entries(self) -> Iterable[Entry]:
        """Yield an entry for each name tag, and for any person who has no photo."""

    def record(
        self, workspace: Workspace, fetcher: Fetcher, catalog: Engine, names: str | None = None
    ) -> int:
        entries, headings = self.entries(), self.own_headings()
        file = NamesFile(from_setting(workspace.root, names)) if names else None
        with catalog.begin() as db:
            id_ = record_entries(db, self.location, self.kind, file.apply(entries) if file else entries)
            if file and file.was_used:
                headings = list(dict.fromkeys([*headings, *file.own_headings]))
            else:
                names = None
            update_source(db, id_, own_headings=headings or None, names=names)
            return id_


def file_digest(path: Path) -> str | None:
    """Return the file's SHA-256, or None if there is no such file."""
    return sha256_of(path) if path.is_file() else None
