"""Erase the people and photos on the blocklist, forgotten.csv, from a workspace.

The blocklist is written first, and every step is safe to repeat. The catalog is changed last, since it tells
the other steps what to delete. So if a command is killed, the next one finds the same work and finishes it.
"""

import re
from pathlib import PurePath

from sqlalchemy import Connection, delete, exists, insert, select, update

from webface.annotate.erasure_search import remove_from_reference
from webface.db import schema as s
from webface.db.blocklist_file import add_to_blocklist, is_enforced, set_enforced, workspace_blocklist
from webface.db.decisions import APPLIED_REFERENCES, JOURNAL_REFERENCES, resolve_decision_subjects
from webface.db.person_references import HASH_DIGITS, Reference
from webface.db.queries import load_sources
from webface.db.sql import count, is_in, row_count
from webface.db.subjects import derive_subjects
from webface.db.workspace import SETTINGS_FILE, Workspace
from webface.pipeline.erasure.file_cleanup import (
    clear_files,
    finish_clearing,
    require_rewritable,
    runs_trained_on,
)
from webface.pipeline.erasure.find_targets import ErasureTargets, find_targets
from webface.pipeline.erasure.receipt import begin_receipt, finish_receipts
from webface.pipeline.erasure.workspace_files import WorkspaceFiles, find_workspace_files
from webface.rules.blocklist import ListedPerson
from webface.rules.ids import is_global
from webface.rules.names import fold_name
from webface.rules.reasons import Reason
from webface.settings import load_settings, save_settings
from webface.util.console import log


def enforce_blocklist(workspace: Workspace) -> None:
    """Erase what the blocklist names, if anything may be left of it.

    That is so if the blocklist has changed, an erasure was interrupted, the catalog is new, or a crawl has
    met a copy of an erased photo.
    """
    root = workspace.root
    with workspace.catalog.connect() as db:
        new_copies = count(db, select(s.links.c.id).where(s.links.c.reason == Reason.FORGOTTEN))
        catalog_lacks_blocklist = not row_count(db, s.forgotten) and workspace_blocklist(root)
    if new_copies or catalog_lacks_blocklist or not is_enforced(root):
        log("Erasing what forgotten.csv names.")
        files = find_workspace_files(workspace)
        erase(workspace, find_targets(workspace, workspace_blocklist(root), files), files)


def erase(workspace: Workspace, targets: ErasureTargets, files: WorkspaceFiles) -> None:
    """Blocklist the targets, and erase them from the files, the settings, the decisions and the catalog."""
    root = workspace.root
    has_targets = bool(targets.people or targets.photos)
    if has_targets:
        require_rewritable(files)
    set_enforced(root, False)
    add_to_blocklist(root, targets.entries)
    if has_targets:
        begin_receipt(root, targets, runs_trained_on(targets.matcher, files))
        clear_files(workspace, targets.matcher, files)
        settings = load_settings(root / SETTINGS_FILE)
        namesakes = [key for key in settings.namesakes if key not in targets.keys]
        save_settings(root / SETTINGS_FILE, settings.changed({"namesakes": namesakes}))
        _erase_decisions(workspace, targets)
    with workspace.catalog.begin() as db:
        _erase_rows(db, targets)
        db.execute(delete(s.forgotten))
        if entries := workspace_blocklist(root):
            db.execute(insert(s.forgotten), [{"kind": kind, "hash": value} for kind, value in entries])
    resolve_decision_subjects(workspace.catalog)
    finish_clearing(workspace)
    finish_receipts(root)
    set_enforced(root, True)


def _erase_decisions(workspace: Workspace, targets: ErasureTargets) -> None:
    """Delete every decision on the erased people and photos, from the journal and from the catalog."""
    resolve_decision_subjects(workspace.catalog)
    with workspace.catalog.connect() as db:
        references = _references_to(db, targets)
    for key, reference in (*JOURNAL_REFERENCES, *APPLIED_REFERENCES):
        with workspace.catalog.begin() as db:
            is_target = is_in(reference, references) | is_in(key.table.c.sha256, targets.matcher.photos)
            db.execute(delete(key.table).where(is_target))


def _references_to(db: Connection, targets: ErasureTargets) -> set[str]:
    """Return the journal's references to the erased people, as JSON.

    One that fits no present subject counts if it has a name that is theirs alone, or only erased photos.
    """
    keys = targets.keys
    hash_prefixes = {sha256[:HASH_DIGITS] for sha256 in targets.matcher.photos}
    references = set()
    for key_column, reference_column in JOURNAL_REFERENCES:
        rows = select(key_column, reference_column).where(reference_column.is_not(None)).distinct()
        for key, text in db.execute(rows):
            reference = Reference.model_validate_json(text)
            by_name = targets.matcher.unique_names.intersection(reference.names)
            by_photos = reference.photos and hash_prefixes.issuperset(reference.photos)
            if key in keys or (not key and targets.people and (by_name or by_photos)):
                references.add(text)
    return references


def _erase_rows(db: Connection, targets: ErasureTargets) -> None:
    if targets.people:
        remove_from_reference(db, targets.subject_ids)
        _erase_mentions(db, targets)
    if targets.people or targets.photos:
        db.execute(update(s.exports).values(checksums_sha256=None, digests=None))
    by_location = is_in(s.given_faces.c.location, [link.location for link in targets.links])
    db.execute(
        delete(s.given_faces).where(by_location | is_in(s.given_faces.c.sha256, targets.matcher.photos))
    )
    db.execute(delete(s.links).where(is_in(s.links.c.id, [link.id for link in targets.links])))
    db.execute(delete(s.photos).where(is_in(s.photos.c.id, targets.photos)))
    db.execute(delete(s.listings).where(s.listings.c.subject_id.in_(targets.subject_ids)))
    # A source that is left empty goes too if it is their own page, or a file that is named after them.
    for source in load_sources(db, ~exists().where(s.listings.c.source_id == s.sources.c.id)):
        people = [person for person in targets.people if person.source == source.location]
        if any(source.kind == s.SourceKind.SITE or _source_is_named_after(person) for person in people):
            db.execute(delete(s.sources).where(s.sources.c.id == source.id))
    derive_subjects(db)


def _source_is_named_after(person: ListedPerson) -> bool:
    """Return whether their source's file name holds their name. A number or an erased name does not count."""
    has_name = bool(person.name and person.identity.name_hash)
    return has_name and fold_name(person.name) in fold_name(PurePath(person.source).name)


def _erase_mentions(db: Connection, targets: ErasureTargets) -> None:
    """Erase the people from what crawls have recorded. An interrupted crawl will start over."""
    db.execute(delete(s.api_responses))
    db.execute(delete(s.pages).where(s.pages.c.reason.is_(None)))
    # These rows quote the web, so they are searched as text: for whole words, and never for a bare number.
    spellings = [person.id for person in targets.people if is_global(person.id) and "://" not in person.id]
    spellings += [person.name for person in targets.people if person.identity.name_hash and person.name]
    words = "|".join(r"[\W_]+".join(map(re.escape, spelling.split())) for spelling in spellings)
    mention = re.compile(rf"(?<![^\W_])({words})(?![^\W_])", re.I)
    for page in db.execute(select(*s.pages.c["id", "url", "detail"])).all():
        text = f"{page.url} {page.detail or ''}"
        if (spellings and mention.search(text)) or any(map(targets.matcher.blocklist.has_page, text.split())):
            db.execute(delete(s.pages).where(s.pages.c.id == page.id))
    for address in (person.id.rstrip("/") + "/" for person in targets.people if "://" in person.id):
        is_below = (s.links.c.page + "/").startswith(address, autoescape=True)
        db.execute(update(s.links).where(is_below).values(page=None))
