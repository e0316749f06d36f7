"""Erase what the list of the forgotten names.

The list is written first, and every step can be done twice. The catalog is changed last, since it says what
the others must delete. So whichever command comes after a kill finds the work again, and finishes it.
"""

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Connection, delete, exists, false, insert, or_, select, update

from webface.annotate.sightings import leave_cohort
from webface.crawler.wikimedia.choices import strike_choices
from webface.curate.export.folder import foreign_file
from webface.curate.export.papers import require_sound
from webface.curate.export.redaction import redact
from webface.db import journal
from webface.db import schema as s
from webface.db.catalog import compact, count, one_of
from webface.db.staleness import GIVEN, outdate_export, outdate_photos, recorded_inputs
from webface.db.workspace import SETTINGS_FILE, Workspace
from webface.errors import WebfaceError
from webface.files import write_whole
from webface.forgotten import add_to_list, is_enforced, listed_in, set_enforced
from webface.model.runs import PEOPLE, read_run
from webface.pipeline.erasure.belongings import Belongings, belongings
from webface.pipeline.erasure.receipt import begin_receipt, finish_receipts
from webface.pipeline.erasure.search import Found, find
from webface.pipeline.reporting.page import REPORT_FILE, write_report
from webface.progress import say
from webface.reasons import Reason
from webface.settings import load_settings, save_settings
from webface.tables import unescaped
from webface.vision.pool import pool_size


def enforce_list(workspace: Workspace) -> None:
    """Act on a list that is new or half enforced, and on copies that a crawl has just met."""
    with workspace.catalog.connect() as db:
        met = count(db, select(s.links.c.id).where(s.links.c.reason == Reason.FORGOTTEN))
    if met or not is_enforced(workspace.root):
        say("Erasing what forgotten.csv names.")
        held = belongings(workspace.root)
        erase(workspace, find(workspace, listed_in(workspace.root), held), held)


def require_rewritable(held: Belongings) -> None:
    for folder in held.exports:
        require_sound(folder)
        if name := foreign_file(folder):
            raise WebfaceError(
                f"The export {folder} must be written again, but it holds {name}, which would be lost. "
                "Move that away first."
            )


def erase(workspace: Workspace, found: Found, held: Belongings) -> None:
    root, is_anything = workspace.root, bool(found.subjects or found.photos)
    if is_anything:
        require_rewritable(held)
    set_enforced(root, False)
    add_to_list(root, found.marks)
    if is_anything:
        begin_receipt(root, found, runs_trained_on(found, held))
        _erase_files(workspace, found, held)
    with workspace.catalog.begin() as db:
        _erase_decisions(db, found)
    with workspace.catalog.begin() as db:
        _erase_rows(db, found)
        outdate_export(db)
        db.execute(delete(s.forgotten))
        if marks := listed_in(root):
            db.execute(insert(s.forgotten), [{"kind": kind, "hash": value} for kind, value in marks])
        has_report = recorded_inputs(db, GIVEN) is None and count(db, select(s.exports))
    compact(workspace.catalog)
    if has_report and not (root / REPORT_FILE).exists():
        write_report(workspace, root / REPORT_FILE)
    finish_receipts(root)
    set_enforced(root, True)


def runs_trained_on(found: Found, held: Belongings) -> list[Path]:
    """A run knows its people by name. If a single photo goes, any run may have seen it."""
    if not found.subjects:
        return held.runs
    known_as = found.exported_as | {one.name for one in found.subjects}
    return [run for run in held.runs if not known_as.isdisjoint(map(unescaped, _people_of(run)))]


def _people_of(run: Path) -> list[str]:
    return list(read_run(run).read(PEOPLE)) if (run / PEOPLE).exists() else []


def _erase_files(workspace: Workspace, found: Found, held: Belongings) -> None:
    root, hashes = workspace.root, found.hashes
    names, keys = {one.name for one in found.subjects}, found.keys
    for folder in held.exports:
        redact(
            folder,
            lambda face: face.id in found.exported_as or face.sha256 in hashes,
            _telltale(found),
            pool_size(workspace.settings.workers),
        )
    for run in runs_trained_on(found, held) if names else ():
        others = [one for one in _people_of(run) if unescaped(one) not in names | found.exported_as]
        write_whole(run / PEOPLE, json.dumps(others, indent=0).encode())

    with workspace.catalog.connect() as db:
        theirs = s.overlaps.c.subject_id.in_(found.ids)
        if count(db, select(s.overlaps).where(theirs)):  # a benchmark's photos of them
            shutil.rmtree(root / "cache" / "overlap", ignore_errors=True)
    leftovers = [*root.glob("cache/*.npy"), *root.glob("cache/*.partial"), *root.glob("cache/benchmark-*")]
    leftovers += [*root.glob(".*.partial"), *root.glob("photos/*/.*.partial")]
    for path in (*leftovers, *held.reports, *map(workspace.store.path, hashes)):
        path.unlink(missing_ok=True)
    strike_choices(root, keys)
    settings = load_settings(root / SETTINGS_FILE)
    others = [key for key in settings.namesakes if key not in keys]
    save_settings(root / SETTINGS_FILE, settings.changed({"namesakes": others}))


def _telltale(found: Found) -> Callable[[str], bool]:
    """Whether a cell is their id, a page of theirs or a photo's address, or ends by citing one of those."""
    whole = found.exported_as | {link.image for link in found.links}
    pages = tuple(f"{key.rstrip('/')}/" for key in found.exported_as if "://" in key)

    def tells(cell: str) -> bool:
        cited = re.sub(r"^(of|the same (shot|file) as) ", "", cell)
        is_merge = cell.startswith("into ") and any(f"({key})" in cell for key in found.exported_as)
        return cited in whole or cell.startswith(pages) or is_merge

    return tells


def _erase_decisions(db: Connection, found: Found) -> None:
    keys, hashes = found.keys, found.hashes
    for table in (journal.entries, journal.draws, s.decisions):
        as_other = table.c.other.in_(keys) if "other" in table.c else false()
        db.execute(delete(table).where(table.c.subject.in_(keys) | as_other | one_of(table.c.sha256, hashes)))


def _erase_rows(db: Connection, found: Found) -> None:
    ids, photo_ids = found.ids, select(s.photos.c.id).where(one_of(s.photos.c.id, found.photos))
    if ids:
        leave_cohort(db, ids)
        _erase_mentions(db, found)
    if ids or found.photos:
        outdate_photos(db, photo_ids.correlate(None))
        db.execute(update(s.exports).values(seal=None, prints=None))
    is_given = one_of(s.given_faces.c.location, [link.location for link in found.links])
    db.execute(delete(s.given_faces).where(is_given | one_of(s.given_faces.c.sha256, found.hashes)))
    db.execute(delete(s.links).where(one_of(s.links.c.id, [link.id for link in found.links])))
    db.execute(delete(s.photos).where(one_of(s.photos.c.id, found.photos)))
    db.execute(delete(s.subjects).where(s.subjects.c.id.in_(ids)))
    # A source can be their own page, or a folder that is named after them.
    in_use = or_(*(exists().where(table.c.source_id == s.sources.c.id) for table in (s.subjects, s.links)))
    db.execute(
        delete(s.sources).where(s.sources.c.id.in_([one.source_id for one in found.subjects]), ~in_use)
    )


def _erase_mentions(db: Connection, found: Found) -> None:
    """In what crawls have noted. One that was broken off will start again from its first page."""
    db.execute(delete(s.lookups))
    db.execute(delete(s.pages).where(s.pages.c.reason.is_(None)))
    spellings = {text for one in found.subjects for text in (one.key, one.name, one.name.replace(" ", "_"))}
    for text in spellings:
        db.execute(
            delete(s.pages).where(
                or_(*(one.contains(text, autoescape=True) for one in s.pages.c["url", "detail"]))
            )
        )
    for page in (one.key.rstrip("/") + "/" for one in found.subjects if "://" in one.key):
        db.execute(
            update(s.links).where((s.links.c.page + "/").startswith(page, autoescape=True)).values(page=None)
        )
