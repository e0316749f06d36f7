"""Read sources into the catalog: the one that a command names, and any that has changed on disk."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, delete, select

from webface.crawler.change_detection import is_reachable, reopen_changed_files
from webface.crawler.deferred_downloads import is_deferred
from webface.crawler.http.fetcher import Fetcher
from webface.crawler.link_eligibility import retry_links
from webface.crawler.lists.columns import likely_meant
from webface.crawler.record_entries import ensure_source
from webface.crawler.source_replacement import REPLACES_NOTHING, has_facts
from webface.crawler.sources import reopen_source, stored_source
from webface.crawler.sources.source import Source
from webface.db import queries as q
from webface.db import schema as s
from webface.db.pending_work import CRAWLS_UNDER_WAY
from webface.db.rows import SourceRow
from webface.db.sources import source_names, update_source
from webface.db.workspace import SETTINGS_FILE, Workspace
from webface.errors import QuestionError, WebfaceError
from webface.rules.reasons import Reason
from webface.settings import save_settings
from webface.util.console import log
from webface.util.labels import is_code, mostly
from webface.util.urls import normalise_url

_IS_LOCAL = s.sources.c.kind.not_in([s.SourceKind.SITE, s.SourceKind.LINKS])


@dataclass(frozen=True)
class SourceRequest:
    """The source that a command names, with the options that go with it."""

    source: Source
    replace: str | None = None  # the name of the source that it replaces, or "none"
    has_names_option: bool = False  # --names came with it


def find_source(db: Connection, name: str) -> int:
    """Return the id of the source with this name, path or URL."""
    names = source_names(db)
    path = Path(name).expanduser()
    locations = filter(None, {name, normalise_url(name), str(path.absolute()), str(path.resolve())})
    ids = [id_ for id_, source_name in names.items() if source_name == name]
    ids += db.scalars(select(s.sources.c.id).where(s.sources.c.location.in_(locations)))
    if not ids:
        choices = ", ".join(sorted(names.values())) or "none"
        raise WebfaceError(f"The workspace has no source named '{name}'. Its sources are: {choices}.")
    return ids[0]


def read_requested(
    workspace: Workspace, fetcher: Fetcher, request: SourceRequest, may_fail: bool = False
) -> bool:
    """Read the source that a command names, and return whether a roster was crawled.

    With `may_fail`, a failed crawl of a source that was read before is only a warning.
    """
    source = request.source
    with workspace.catalog.begin() as db:
        replaced_id = None
        if request.replace:
            replaced_id = REPLACES_NOTHING if request.replace == "none" else find_source(db, request.replace)
        id_ = ensure_source(db, source.location, source.kind)
        update_source(db, id_, replaces=REPLACES_NOTHING if replaced_id == id_ else replaced_id)
        names_file = _names_file_for(db, workspace, request, id_, replaced_id)
        was_read = has_facts(db, id_)
    try:
        return _read(workspace, fetcher, source, names_file, may_fail and was_read)
    except WebfaceError as error:
        with workspace.catalog.begin() as db:
            can_resume = db.scalar(CRAWLS_UNDER_WAY.where(s.sources.c.id == id_))
            if isinstance(error, QuestionError) or not can_resume:
                update_source(db, id_, replaces=None)
                db.execute(delete(s.pages).where(s.pages.c.source_id == id_, s.pages.c.reason.is_(None)))
                if not has_facts(db, id_) and not was_read:
                    db.execute(delete(s.sources).where(s.sources.c.id == id_))
            other_files = [file for other_id, file in _stored_names_files(db).items() if other_id != id_]
        # Restore the setting, or the failed source's names file would name another dataset's people.
        if request.has_names_option and other_files:
            settings = workspace.settings.changed({"names": other_files[0] or "none"})
            save_settings(workspace.root / SETTINGS_FILE, settings)
        raise


def read_changed(workspace: Workspace, fetcher: Fetcher, skip: str | None) -> bool:
    """Read the local sources that have changed, but not `skip`, and resume any unfinished crawl of a site.

    Return whether a roster was crawled.
    """
    crawled_roster = False
    with workspace.catalog.begin() as db:
        rows = q.load_sources(db, _IS_LOCAL)
        names_files = _current_names_files(db, workspace.settings.names, has_named_source=skip is not None)
        interrupted = db.scalars(CRAWLS_UNDER_WAY.with_only_columns(s.sources.c.location)).all()
        has_deferred_pages = s.sources.c.id.in_(select(s.pages.c.source_id).where(is_deferred(s.pages)))
        deferred = {row.location for row in q.load_sources(db, has_deferred_pages)} - {*interrupted}
    for row in rows:
        if row.location == skip:
            continue
        if not is_reachable(path := Path(row.location)):
            log(
                f"Warning: the source {path} cannot be reached, so it keeps its last state. If it has "
                "moved, give its new path. If it is gone for good, use `webface sources --remove`."
            )
        elif has_changed(workspace, row, names_files.get(row.id)):
            log(f"Reading {path} again.")
            source = reopen_source(row.location, row.kind)
            crawled_roster |= _read(workspace, fetcher, source, names_files.get(row.id), may_fail=True)
        else:
            stamp = row.stamp or _source_stamp(workspace, stored_source(row.location, row.kind), None)
            with workspace.catalog.begin() as db:
                update_source(db, row.id, stamp=stamp)
                reopen_changed_files(db, row.id)
    for location in (*interrupted, *sorted(deferred)):
        if location != skip or location in interrupted:
            site = reopen_source(location, s.SourceKind.SITE)
            _read(workspace, fetcher, site, None, may_fail=location in deferred)
    return crawled_roster


def read_unstamped(workspace: Workspace, fetcher: Fetcher) -> None:
    """Read the local sources whose stamp was cleared, to restore the name of somebody taken for a minor."""
    with workspace.catalog.connect() as db:
        rows = q.load_sources(db, _IS_LOCAL, s.sources.c.stamp == "", s.sources.c.kind != s.SourceKind.ROSTER)
    for row in rows:
        if is_reachable(Path(row.location)):
            _read(workspace, fetcher, reopen_source(row.location, row.kind), row.names, may_fail=True)


def has_changed(workspace: Workspace, source: SourceRow, names_file: str | None) -> bool:
    """Return whether a local source, or anything else that decides what it lists, has changed."""
    if source.kind == s.SourceKind.ROSTER and source.stamp is None:
        return False  # format 6 stored no stamp, which is no reason to crawl again
    return source.stamp != _source_stamp(workspace, stored_source(source.location, source.kind), names_file)


def _read(
    workspace: Workspace, fetcher: Fetcher, source: Source, names_file: str | None, may_fail: bool
) -> bool:
    """Record the source's facts and its stamp. Return whether a roster was crawled."""
    is_roster = source.kind == s.SourceKind.ROSTER
    # The stamp is taken first, so that an edit made during the reading is noticed next time.
    stamp = None if source.is_crawled else _source_stamp(workspace, source, names_file)
    try:
        id_ = source.record(workspace, fetcher, workspace.catalog, names_file)
    except WebfaceError as error:
        if not (may_fail and source.is_crawled) or isinstance(error, QuestionError):
            raise
        log(f"Warning: {error} The source keeps its last state.")
        return False
    with workspace.catalog.begin() as db:
        unreachable = select(s.pages.c.id).where(
            s.pages.c.source_id == id_, s.pages.c.reason == Reason.UNREACHABLE
        )
        # A roster's stamp is taken last, since the crawl writes its file of choices.
        if is_roster and not db.scalar(unreachable):
            stamp = _source_stamp(workspace, source, None)
        if stamp:
            update_source(db, id_, stamp=stamp)
        _warn_of_misspelt_headings(db, id_)
        retry_links(db, id_)
    return is_roster


def _source_stamp(workspace: Workspace, source: Source, names_file: str | None) -> str:
    """Return a digest of the source's fingerprint."""
    digest = hashlib.sha256()
    for part in source.fingerprint(workspace, names_file):
        digest.update(repr(part).encode())
    return digest.hexdigest()


def _warn_of_misspelt_headings(db: Connection, id_: int) -> None:
    """Warn once of own columns that were probably meant to be known ones, such as 'licnese'."""
    row = db.execute(select(s.sources).where(s.sources.c.id == id_)).one()
    meant = {heading: likely_meant(heading) for heading in row.own_headings or ()}
    misspelt = ", ".join(f"'{heading}' as '{column}'" for heading, column in meant.items() if column) or None
    if misspelt and misspelt != row.unused:
        log(f"Warning: webface does not read {misspelt}. If it should, correct the heading.")
    update_source(db, id_, unused=misspelt)


# A names file belongs to one numbered dataset. It would misname the people of another.


def _stored_names_files(db: Connection) -> dict[int, str | None]:
    """Return the names file with which each numbered dataset was last read, by source id."""
    sources = q.load_sources(db, s.sources.c.kind.in_([s.SourceKind.FOLDERS, s.SourceKind.LIST]))
    return {source.id: source.names for source in sources if source.names or _is_numbered(db, source)}


def _is_numbered(db: Connection, source: SourceRow) -> bool:
    """Return whether a source gives its people only by number, as CASIA-WebFace does."""
    people = select(s.listings).where(s.listings.c.source_id == source.id, s.listings.c.name != "")
    if source.kind == s.SourceKind.FOLDERS:
        return any(map(is_code, db.scalars(people.with_only_columns(s.listings.c.own_id)).all()))
    names = db.scalars(people.with_only_columns(s.listings.c.name))
    return mostly(is_code, (name.partition(" ")[0] for name in names))


def _names_file_for(
    db: Connection, workspace: Workspace, request: SourceRequest, id_: int, replaced_id: int | None
) -> str | None:
    """Return the names file with which to read the source that a command names."""
    if not request.source.takes_names:
        return None
    stored = _stored_names_files(db)
    if request.has_names_option or stored.keys() <= {id_, replaced_id}:
        return None if workspace.settings.names == "none" else workspace.settings.names
    return stored.get(id_) or stored.get(replaced_id or REPLACES_NOTHING)


def _current_names_files(db: Connection, setting: str, has_named_source: bool) -> dict[int, str | None]:
    """Return each numbered dataset's names file. A single one follows the setting; several keep their own."""
    stored = _stored_names_files(db)
    if len(stored) == 1:
        return dict.fromkeys(stored, None if setting == "none" else setting)
    if stored and setting not in ("none", *stored.values()) and not has_named_source:
        raise WebfaceError(
            f"The workspace has several numbered datasets. Say which of them {setting} names: "
            "`webface build SOURCE --names FILE`."
        )
    return stored
