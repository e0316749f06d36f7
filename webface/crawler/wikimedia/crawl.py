"""Crawl a roster: find its people on Wikidata, and record their photos on Commons as links."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date

from sqlalchemy import Connection, Engine, select

from webface.crawler.blocklist_check import load_blocklist
from webface.crawler.lists.roster import Roster, RosterRow
from webface.crawler.record_entries import record_dropped, record_entries
from webface.crawler.sources.entries import Dropped, Entry, OwnCells
from webface.crawler.wikimedia.ambiguous_csv import CandidatesFile, candidates_path
from webface.crawler.wikimedia.api import ApiClient, ApiError
from webface.crawler.wikimedia.resolve import Resolution, resolve
from webface.crawler.wikimedia.response_cache import ITEMS_PER_REQUEST, ResponseCache
from webface.crawler.wikimedia.thumbnails import is_original
from webface.crawler.wikimedia.wikidata import WikidataItem
from webface.db import schema as s
from webface.db.sources import update_source
from webface.db.workspace import Workspace
from webface.errors import WebfaceError
from webface.rules.ages import is_minor
from webface.rules.blocklist import Blocklist
from webface.rules.dates import most_precise, share_a_day
from webface.rules.reasons import Reason
from webface.util.batching import batched
from webface.util.console import log, progress_bar

ROSTER_ROW_ROLE = "row"  # the role under which a roster's unresolved row is recorded as dropped
_MAX_ROWS_LOGGED = 20


def list_roster(workspace: Workspace, roster: Roster, catalog: Engine) -> int:
    """Record the roster's people and their photos in `catalog`, and return the source's id there.

    The photos of minors and of people on the blocklist are not looked up.
    """
    with workspace.catalog.connect() as db:
        blocklist = load_blocklist(db)
        stored_originals = _stored_originals(db)
    with ApiClient(workspace) as api:
        cache = ResponseCache(workspace, api)
        candidates = CandidatesFile(candidates_path(workspace.root, roster.path))
        people, own_columns, unresolved = _resolve_rows(cache, roster, candidates, blocklist)
        _report_unresolved(unresolved, candidates)
        if not people:
            raise WebfaceError(f"No row of {roster.path} has been resolved to a person yet.")
        dropped = [
            Dropped(ROSTER_ROW_ROLE, str(resolution.row), resolution.reason, resolution.detail)
            for resolution in unresolved
            if resolution.reason
        ]
        eligible = [
            person
            for person in people.values()
            if not is_minor(person.born, person.died, date.today()) and not blocklist.has_id(person.qid)
        ]
        with progress_bar("List photos", len(eligible)) as bar:
            for person in eligible:
                cache.fetch_gallery(person)
                dropped += cache.cached_gallery(person).dropped
                bar.advance(1)

    is_complete = all(drop.reason != Reason.UNREACHABLE for drop in dropped)
    with catalog.begin() as db:
        entries = _entries(cache, people, own_columns, stored_originals)
        source = record_entries(db, str(roster.path), s.SourceKind.ROSTER, entries, is_complete)
        update_source(db, source, own_headings=roster.own_headings or None)
        record_dropped(db, source, dropped)
    return source


def _resolve_rows(
    cache: ResponseCache, roster: Roster, candidates: CandidatesFile, blocklist: Blocklist
) -> tuple[dict[str, WikidataItem], dict[str, OwnCells], list[Resolution]]:
    """Return the people whom the roster means and their own columns, by QID, and the unresolved rows."""
    people: dict[str, WikidataItem] = {}
    own_columns: dict[str, OwnCells] = {}
    unresolved = []
    with progress_bar("Find people", len(roster.people)) as bar:
        for batch in batched(roster.people, ITEMS_PER_REQUEST):
            with suppress(ApiError):  # a prefetch: if it fails, each row makes a request of its own
                cache.items(row.qid for row in batch if row.qid)
            for row in batch:
                resolution = resolve(cache, row, candidates.chosen_qids(row))
                if resolution.reason:
                    # A row whose candidates have all been forgotten leaves no trace.
                    allowed = [person for person in resolution.people if not blocklist.has_id(person.qid)]
                    if allowed or not resolution.people:
                        unresolved.append(replace(resolution, people=allowed))
                else:
                    for person in resolution.people:
                        people[person.qid] = _complete_from_row(people.get(person.qid, person), row)
                        own_columns[person.qid] = row.own_columns | own_columns.get(person.qid, {})
                bar.advance(1)
    return people, own_columns, unresolved


def _report_unresolved(unresolved: list[Resolution], candidates: CandidatesFile) -> None:
    """Log the first unresolved rows, and write the candidates for the ambiguous ones to their file."""
    for resolution in unresolved[:_MAX_ROWS_LOGGED]:
        log(f"Line {resolution.row.line}, {resolution.row}: {resolution.reason} ({resolution.detail}).")
    if (not_logged := len(unresolved) - _MAX_ROWS_LOGGED) > 0:
        log(f"... and {not_logged:,} more rows. `webface crawl --dry-run` lists them all.")
    if ambiguous := [resolution for resolution in unresolved if resolution.reason == Reason.AMBIGUOUS]:
        candidates.add(ambiguous)
        log(
            f"The candidates are in {candidates.path}. Write yes under keep beside those you mean, and run "
            "this again."
        )


def _complete_from_row(person: WikidataItem, row: RosterRow) -> WikidataItem:
    """Fill in a name and a birth date from the roster. The more precise date counts, or else the later."""
    births = most_precise(filter(None, (person.born, row.born)))
    # Wikidata's query service writes a year or a decade as a 1 January, which makes it no more precise.
    if person.born and row.born and row.born.endswith("-01-01") and share_a_day(row.born, person.born):
        births = [person.born]
    born = births[-1] if births else None
    return person.model_copy(update={"name": person.name or row.name or person.qid, "born": born})


def _stored_originals(db: Connection) -> set[str]:
    """Return the versions of the files whose stored photo is the original, and not a thumbnail."""
    return {
        location
        for table in (s.links, s.withdrawn)
        for location in db.scalars(
            select(table.c.location).where(table.c.photo_id.is_not(None), is_original(table))
        )
    }


def _entries(
    cache: ResponseCache,
    people: dict[str, WikidataItem],
    own_columns: dict[str, OwnCells],
    stored_originals: set[str],
) -> Iterator[Entry]:
    """Yield an entry for each person, and one for each listed person in each photo of their gallery."""
    for person in people.values():
        yield Entry(
            person.qid,
            person.name,
            born=person.born,
            died=person.died,
            aliases=person.aliases,
            person_columns=own_columns[person.qid],
        )
        for file in cache.cached_gallery(person).files:
            photo = file.model_dump(include={"page", "license", "author", "taken"})
            # A stored photo keeps the address of its own bytes, from which a release is rebuilt.
            url = file.url if file.version in stored_originals else file.thumbnail or file.url
            # "Depicts" statements are mostly absent or incomplete, so the gallery's owner is always tagged.
            for qid in {person.qid, *file.depicts} & people.keys():
                yield Entry(
                    qid,
                    people[qid].name,
                    location=file.version,
                    url=url,
                    image=url,
                    main=file.main and qid == person.qid,
                    region=file.depicts.get(qid),
                    **photo,
                )
