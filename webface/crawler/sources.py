"""The crawl and import stages."""

from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import Engine, select

from webface.crawler.collect import collect_photos
from webface.crawler.listing import record_listing
from webface.crawler.lists.folders import read_folders
from webface.crawler.lists.numbered import with_names
from webface.crawler.lists.photo_list import read_photo_list
from webface.crawler.lists.recordio import read_records, record_file
from webface.crawler.lists.roster import Roster, read_roster
from webface.crawler.lists.sheet import Sheet, open_sheet
from webface.crawler.screening import reopen_links
from webface.crawler.sites.crawl import crawl_pages
from webface.crawler.sites.saved import holds_saved_pages, import_saved
from webface.crawler.web.fetcher import Fetcher
from webface.crawler.wikimedia.crawl import list_roster
from webface.crawler.wikimedia.lookups import forget_lookups
from webface.db import schema as s
from webface.db.catalog import count
from webface.db.staleness import CRAWLS_UNDER_WAY
from webface.db.workspace import Workspace, from_setting
from webface.progress import say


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
    sheet = open_sheet(given)
    return read_roster(sheet) if sheet.is_roster else sheet


def add_source(workspace: Workspace, source: Source) -> int:
    """Record its people and photos, and collect those. Return the number of photos asked for."""
    with Fetcher(workspace) as fetcher:
        source_id = list_source(workspace, fetcher, source, workspace.catalog)
        with workspace.catalog.begin() as db:
            reopen_links(db, source_id)
        collected = collect_photos(workspace, fetcher)
    if isinstance(source, Roster):
        forget_lookups(workspace)
    with workspace.catalog.connect() as db:
        if gone := count(db, select(s.links.c.id).where(s.links.c.source_id == source_id, ~s.links.c.listed)):
            where = ", but not in the dataset" if isinstance(source, Roster) else ""
            say(f"Photos that this source no longer lists stay in the workspace{where}: {gone:,}.")
    return collected


def list_source(workspace: Workspace, fetcher: Fetcher, source: Source, catalog: Engine) -> int:
    """Record its people and links in `catalog`, without fetching a photo. Return its id there."""
    if isinstance(source, Roster):
        return list_roster(workspace, source, catalog)
    if isinstance(source, Site):
        return crawl_pages(replace(workspace, catalog=catalog), fetcher, source.start)
    with catalog.begin() as db:
        if isinstance(source, SavedPages):
            return import_saved(db, source.path)
        if isinstance(source, Sheet):
            return record_listing(db, str(source.path), s.Kind.LIST, read_photo_list(source))
        entries = read_folders(source.path) if source.path.is_dir() else read_records(source.path)
        if (names := workspace.settings.names) != "none":
            entries = with_names(entries, from_setting(workspace.root, names))
        return record_listing(db, str(source.path), s.Kind.FOLDERS, entries)


def finish_sources(workspace: Workspace) -> int:
    """Go on with any crawl or import that was broken off, and return the number of photos asked for."""
    with workspace.catalog.connect() as db:
        unfinished = db.execute(CRAWLS_UNDER_WAY).all()
    crawled = sum(add_source(workspace, Site(source.location)) for source in unfinished)
    with Fetcher(workspace) as fetcher:
        return crawled + collect_photos(workspace, fetcher)
