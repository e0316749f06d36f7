"""A roster of people, as a source. `crawler.wikimedia` finds them and their photos."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Self

from sqlalchemy import Engine

from webface.crawler.http.fetcher import Fetcher
from webface.crawler.lists.reader import open_list
from webface.crawler.lists.roster import Roster, read_roster
from webface.crawler.sources.source import Source, file_digest
from webface.crawler.wikimedia.ambiguous_csv import candidates_path
from webface.crawler.wikimedia.crawl import list_roster
from webface.db.schema import SourceKind
from webface.db.workspace import Workspace
from webface.errors import WebfaceError
from webface.settings import Settings
from webface.util.urls import host_of, is_loopback


class RosterSource(Source):
    kind = SourceKind.ROSTER
    is_crawled = True

    @classmethod
    def open(cls, location: str) -> Self | None:
        """Take any table that is no photo list. Reading it at once reports its mistakes before a crawl."""
        source = cls(location)
        return source if source.roster.people else None

    @cached_property
    def roster(self) -> Roster:
        return read_roster(open_list(self.path))

    def record(
        self, workspace: Workspace, fetcher: Fetcher, catalog: Engine, names: str | None = None
    ) -> int:
        self.require_settings(workspace.settings)
        return list_roster(workspace, self.roster, catalog)

    def fingerprint(self, workspace: Workspace, names: str | None) -> Iterator[object]:
        settings, choices = workspace.settings, candidates_path(workspace.root, self.path)
        yield file_digest(self.path), file_digest(choices), settings.category_depth, settings.gallery_limit

    def require_settings(self, settings: Settings) -> None:
        contact = settings.contact
        if not re.search(r"\w\.\w|User:", contact):
            raise WebfaceError(
                f"{self.path.name} is a roster, since no column holds photos. Those come from Wikimedia, "
                "which requires a way to reach you: add --contact with your e-mail address or web page."
            )
        if re.search(r"\bexample\.(org|com|net)\b", contact) and not is_loopback(
            host_of(settings.commons_api)
        ):
            raise WebfaceError(
                f"{contact} is only an example. Give Wikimedia your own address, with --contact."
            )

    def own_headings(self) -> list[str]:
        return self.roster.own_headings
