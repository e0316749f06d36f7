"""Crawl a site's pages. They are journalled as they come, so that a broken-off crawl goes on."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update
from sqlalchemy.dialects.sqlite import insert

from webface.crawler.addresses import host_of, web_address
from webface.crawler.fetcher import Answer, Ask, Fetcher
from webface.crawler.listing import Entry, record_listing, source_id
from webface.crawler.pages import Figure, Page, Person, read_page
from webface.db import schema as s
from webface.db.staleness import CRAWLS_UNDER_WAY
from webface.db.workspace import Workspace
from webface.errors import WebfaceError
from webface.progress import progress_bar
from webface.reasons import Reason

_PAGE_BYTES = 20_000_000
_LONGEST_GALLERY = 2000  # pages; a site can make up "next" links for ever
_UNREAD = s.pages.c.content.is_(None) & s.pages.c.reason.is_(None)

PageRow = Row[*tuple[Any, ...]]


class Role(StrEnum):
    START = "start"
    INDEX = "index"  # a later page of the start page's list
    PERSON = "person"
    GALLERY = "gallery"  # a later page of a person's


def crawl_pages(workspace: Workspace, fetcher: Fetcher, start: str) -> int:
    """Record the people that the start page links to, and their tagged photos. Return the source's id."""
    with workspace.catalog.begin() as db:
        source = source_id(db, start)
        ours = s.pages.c.source_id == source
        if not db.scalar(CRAWLS_UNDER_WAY.where(s.sources.c.id == source)):
            db.execute(delete(s.pages).where(ours))
            _queue(db, source, Role.START, start)

    with progress_bar("Read pages", 1) as bar:
        for _ in range(_LONGEST_GALLERY):
            with workspace.catalog.connect() as db:
                unread = {row.id: row for row in db.execute(select(s.pages).where(ours, _UNREAD))}
            if not unread:
                break
            asks = (
                Ask(row.id, row.url, host_of(start), _PAGE_BYTES, stay_on_host=row.role != Role.START)
                for row in unread.values()
            )
            for answer in fetcher.fetch(asks):
                with workspace.catalog.begin() as db:
                    bar.extend(_journal(db, unread[answer.id], answer))
                bar.advance(1)

    with workspace.catalog.begin() as db:
        endless = update(s.pages).where(ours, _UNREAD)
        db.execute(endless, {"reason": Reason.TOO_LARGE, "detail": f"past page {_LONGEST_GALLERY}"})
        problem = _why_nobody(db, source, start)
        if not problem:
            missed = select(s.pages).where(ours, s.pages.c.reason.in_([Reason.UNREACHABLE, Reason.REFUSED]))
            record_listing(db, start, _entries(db, source), is_whole=not db.scalar(missed))
        # A mistyped address gets its message, and should not haunt `status` afterwards.
        db.execute(delete(s.pages).where(ours if problem else ours & s.pages.c.reason.is_(None)))
    if problem:
        raise WebfaceError(problem)
    return source


def _queue(db: Connection, source: int, role: Role, url: str, owner: int | None = None) -> int:
    page = {"source_id": source, "role": role, "url": url, "owner": owner}
    return db.execute(insert(s.pages).on_conflict_do_nothing(), page).rowcount


def _journal(db: Connection, row: PageRow, answer: Answer) -> int:
    """Store what a page says, queue the pages that it leads to, and return how many are new."""
    record = update(s.pages).where(s.pages.c.id == row.id)
    if answer.reason:
        db.execute(record, {"reason": answer.reason, "detail": answer.detail})
        return 0
    page = read_page(web_address(answer.url) or row.url, answer.body, answer.encoding)
    if row.role == Role.PERSON and not page.person:
        db.execute(record, {"reason": Reason.NOT_A_PERSON})
        return 0
    if row.role == Role.GALLERY and page.person:
        owner_page = db.scalars(select(s.pages.c.content).where(s.pages.c.id == row.owner)).one()
        if page.person.name != owner_page["person"]["name"]:  # "next" led to the next person
            page.figures, page.next = [], None

    onward: list[tuple[Role, str | None]]
    if row.role in (Role.START, Role.INDEX):
        onward = [(Role.INDEX, page.next), *((Role.PERSON, url) for url in page.links if url != page.url)]
    else:
        onward = [(Role.GALLERY, page.next)]
    db.execute(record, {"content": page.model_dump() | {"links": []}})
    owner = row.id if row.role == Role.PERSON else row.owner
    return sum(
        _queue(db, row.source_id, role, url, owner)
        for role, url in onward
        if url and host_of(url) == host_of(page.url)
    )


def _why_nobody(db: Connection, source: int, start: str) -> str | None:
    pages = select(s.pages).where(s.pages.c.source_id == source)
    if db.scalar(pages.where(s.pages.c.role == Role.PERSON, s.pages.c.reason.is_(None))):
        return None
    if not (
        dropped := db.execute(pages.where(s.pages.c.reason.is_not(None)).order_by(s.pages.c.url)).first()
    ):
        return f"{start} links to no page on its own host. Start from a page that lists the people."
    cause = (dropped.detail or Reason(dropped.reason).meaning).rstrip(".")
    if dropped.role == Role.START:
        return f"{start} could not be read: {cause}."
    return f"{start} leads to no person page. For one, {dropped.url}: {cause}."


def _entries(db: Connection, source: int) -> Iterator[Entry]:
    read = select(s.pages).where(s.pages.c.source_id == source, s.pages.c.content.is_not(None))
    people: dict[str, Person] = {}  # by id, which is their page's address after redirects
    id_at: dict[str, str] = {}
    owners: dict[int, str] = {}
    for row in db.execute(read.where(s.pages.c.role == Role.PERSON)):
        key = owners[row.id] = id_at[_loosely(row.url)] = row.content["url"]
        id_at[_loosely(key)] = key
        people[key] = Person(**row.content["person"])

    for key, person in people.items():
        yield Entry(key, person.name, person.born, person.image, person.image, main=True, page=key)
    for row in db.execute(read.where(s.pages.c.role.in_([Role.PERSON, Role.GALLERY]))):
        page, owner = Page(**row.content), owners[row.owner or row.id]
        for figure in page.figures:
            for key in _tagged(figure, owner, people[owner].name, id_at):
                yield Entry(key, people[key].name, None, figure.image, figure.image, page=page.url)


def _tagged(figure: Figure, owner: str, owner_name: str, id_at: dict[str, str]) -> set[str]:
    """The listed people whom the caption links to. A page seldom links to itself, so its owner counts
    too, unless the caption links to others and leaves the owner's name out."""
    linked = {id_at[link] for link in map(_loosely, figure.links) if link in id_at}
    named = re.search(rf"(?<!\w){re.escape(owner_name)}(?!\w)", figure.caption, re.IGNORECASE)
    return linked | {owner} if named or not linked else linked


def _loosely(url: str) -> str:
    return url.removesuffix("index.html").rstrip("/")
