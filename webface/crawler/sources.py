"""The kinds of source, and how each is read."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import Engine

from webface.addresses import host_of, is_loopback
from webface.crawler.listing import record_listing
from webface.crawler.lists.folders import read_folders
from webface.crawler.lists.numbered import with_names
from webface.crawler.lists.photo_list import COLUMNS, read_photo_list
from webface.crawler.lists.recordio import read_records, record_file
from webface.crawler.lists.roster import Roster, read_roster
from webface.crawler.lists.sheet import Sheet, open_sheet
from webface.crawler.sites.crawl import crawl_pages
from webface.crawler.sites.saved import holds_saved_pages, import_saved
from webface.crawler.web.fetcher import Fetcher
from webface.crawler.wikimedia.crawl import list_roster
from webface.db import schema as s
from webface.db.workspace import Workspace, from_setting
from webface.errors import WebfaceError
from webface.settings import Settings


@dataclass(frozen=True)
class Site:
    start: str


@dataclass(frozen=True)
class SavedPages:
    path: Path


@dataclass(frozen=True)
class Folders:
    path: Path  # a folder per person, or a RecordIO file


Crawled = Roster | Site
Source = Crawled | Sheet | SavedPages | Folders  # a sheet is a photo list


def open_source(given: str | Path) -> Source:
    """Tell what a site's address, or an absolute path, holds."""
    if isinstance(given, str):
        return Site(given)
    if records := record_file(given):
        return Folders(records)
    if holds_saved_pages(given):
        return SavedPages(given)
    if given.is_dir():
        return Folders(given)
    return _open_table(given)


def reopen_source(location: str, kind: str) -> Source:
    """Open one that the workspace has already."""
    if kind == s.Kind.SITE:
        return Site(location)
    if kind == s.Kind.FOLDERS:
        return Folders(Path(location))
    return SavedPages(Path(location)) if kind == s.Kind.SAVED_PAGES else _open_table(Path(location))


def location_of(source: Source) -> str:
    return source.start if isinstance(source, Site) else str(source.path)


def kind_of(source: Source) -> s.Kind:
    kinds = {Roster: s.Kind.ROSTER, Site: s.Kind.SITE, SavedPages: s.Kind.SAVED_PAGES, Sheet: s.Kind.LIST}
    return kinds.get(type(source), s.Kind.FOLDERS)


def unused_columns(source: Source) -> list[str]:
    if isinstance(source, Sheet):
        return source.unused(COLUMNS)
    return source.unused if isinstance(source, Roster) else []


def require_contact(settings: Settings, source: Source | None) -> None:
    if not isinstance(source, Roster):
        return
    if not re.search(r"\w\.\w|User:", contact := settings.contact):
        raise WebfaceError(
            f"{source.path.name} is a roster, since no column holds photos. Those come from Wikimedia, "
            "which requires a way to reach you: add --contact with your e-mail address or web page."
        )
    if re.search(r"\bexample\.(org|com|net)\b", contact) and not is_loopback(host_of(settings.commons_api)):
        raise WebfaceError(f"{contact} is only an example. Give Wikimedia your own address, with --contact.")


def list_source(
    workspace: Workspace, fetcher: Fetcher, source: Source, catalog: Engine, names: str | None = None
) -> int:
    """Record its people and links in `catalog`, without fetching a photo. Return its id there."""
    if isinstance(source, Roster):
        require_contact(workspace.settings, source)
        return list_roster(workspace, source, catalog)
    if isinstance(source, Site):
        return crawl_pages(replace(workspace, catalog=catalog), fetcher, source.start)
    with catalog.begin() as db:
        if isinstance(source, SavedPages):
            return import_saved(db, source.path)
        if isinstance(source, Sheet):
            return record_listing(db, str(source.path), s.Kind.LIST, read_photo_list(source))
        entries = read_folders(source.path) if source.path.is_dir() else read_records(source.path)
        if names:
            entries = with_names(entries, from_setting(workspace.root, names))
        return record_listing(db, str(source.path), s.Kind.FOLDERS, entries)


def _open_table(path: Path) -> Roster | Sheet:
    sheet = open_sheet(path)
    return read_roster(sheet) if sheet.is_roster else sheet
