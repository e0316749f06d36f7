"""The crawl and import stages."""

from pathlib import Path

from sqlalchemy import select

from webface.crawler.collect import collect_photos, reopen_links
from webface.crawler.fetcher import Fetcher
from webface.crawler.folders import read_folders
from webface.crawler.listing import record_listing
from webface.crawler.photo_list import read_photo_list
from webface.crawler.site import crawl_pages
from webface.db import schema as s
from webface.db.catalog import count
from webface.db.staleness import CRAWLS_UNDER_WAY
from webface.db.workspace import Workspace
from webface.progress import say


def crawl_site(workspace: Workspace, start: str) -> int:
    """Add a site of person pages, and return the number of photos asked for."""
    with Fetcher(workspace.settings) as fetcher:
        return _collect_source(workspace, fetcher, crawl_pages(workspace, fetcher, start))


def import_path(workspace: Workspace, path: Path) -> int:
    """Add a photo list or a folder per person, and return the number of photos read."""
    entries = read_folders(path) if path.is_dir() else read_photo_list(path)
    with workspace.catalog.begin() as db:
        source = record_listing(db, str(path), entries)
    with Fetcher(workspace.settings) as fetcher:
        return _collect_source(workspace, fetcher, source)


def finish_sources(workspace: Workspace) -> int:
    """Go on with any crawl or import that was broken off, and return the number of photos asked for."""
    with workspace.catalog.connect() as db:
        unfinished = db.execute(CRAWLS_UNDER_WAY).all()
    crawled = sum(crawl_site(workspace, source.location) for source in unfinished)
    with Fetcher(workspace.settings) as fetcher:
        return crawled + collect_photos(workspace, fetcher)


def _collect_source(workspace: Workspace, fetcher: Fetcher, source_id: int) -> int:
    with workspace.catalog.begin() as db:
        reopen_links(db, source_id)
    collected = collect_photos(workspace, fetcher)
    with workspace.catalog.connect() as db:
        if unlisted := count(
            db, select(s.links.c.id).where(s.links.c.source_id == source_id, ~s.links.c.listed)
        ):
            say(f"Photos that this source no longer lists stay in the workspace: {unlisted:,}.")
    return collected
