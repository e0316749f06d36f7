"""Whom or what the user means."""

import hashlib
import json
import re
from pathlib import Path

from rapidfuzz import process
from sqlalchemy import Connection, or_, select

from webface.addresses import is_url, web_address
from webface.db import schema as s
from webface.db.catalog import AnyRow, merged_into
from webface.errors import WebfaceError
from webface.forgotten import Mark, Marked, address_mark, person_marks, receipt_mark
from webface.names import name_words
from webface.pipeline.erasure.search import SUBJECTS, marks_of


class NobodyError(WebfaceError):
    """Raised for a name or id that no subject has."""


def marks_of_person(db: Connection, who: str) -> set[Marked]:
    everyone, into = db.execute(SUBJECTS).all(), merged_into(db)
    key, words = who.removeprefix("id:").strip(), None if who.startswith("id:") else _words(who)
    by_id = [one for one in everyone if one.key == key]
    by_id = by_id or [
        one for one in everyone if not marks_of(one).isdisjoint(person_marks(key, "0", one.source))
    ]
    by_name = [one for one in everyone if words and words in map(_words, _names(one))]
    people = {into.get(one.id, one.id): one for one in (*by_id, *by_name)}
    if not people:
        near = process.extract(who, sorted({one.name for one in everyone}), limit=3, score_cutoff=80)
        hint = f" Did you mean {' or '.join(name for name, _, _ in near)}?" if near else ""
        if db.scalar(select(s.forgotten.c.hash)):
            hint = f" They may have been forgotten already.{hint}"
        raise NobodyError(f"No subject has the name or id '{who}'.{hint}")
    if len(people) > 1:
        ids = "".join(
            f"\n  id:{one.key}{f'  (born {one.born})' if one.born else ''}" for one in people.values()
        )
        raise WebfaceError(f"'{who}' fits {len(people)} people, so nobody is forgotten. Give one of:{ids}")
    marks = set[Marked]().union(*(marks_of(one) for one in everyone if into.get(one.id, one.id) in people))
    return marks | {receipt_mark(marks)}


def marks_of_photo(db: Connection, given: str) -> set[Marked]:
    """`given` is its address or path, its hash or 16 digits of that, or a crop of it in an export."""
    path = Path(given).expanduser()
    places = {given, web_address(given) if is_url(given) else str(path.resolve())}
    listed = or_(*(column.in_(filter(None, places)) for column in s.links.c["location", "url", "image"]))
    stored = select(s.photos.c.sha256).distinct()
    hashes = set(db.scalars(stored.join(s.links).where(listed)))
    if not hashes and re.fullmatch("[0-9a-f]{16,64}", start := path.stem.lower()):
        hashes = set(db.scalars(stored.where(s.photos.c.sha256.between(start, f"{start}g"))))
    if not hashes and not is_url(given) and path.is_file():
        hashes = set(
            db.scalars(stored.where(s.photos.c.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()))
        )
    if len(hashes) > 1:
        raise WebfaceError(f"'{given}' fits {len(hashes)} photos. Give one of: {', '.join(sorted(hashes))}")
    unfetched = db.scalars(select(s.links.c.location).where(listed, s.links.c.url.is_not(None))).all()
    if not hashes and not unfetched:
        raise NobodyError(f"No photo here has the address, path or hash '{given}'.")
    return {(Mark.PHOTO, one) for one in hashes} | set(map(address_mark, unfetched))


def _names(subject: AnyRow) -> list[str]:
    return [subject.name, *json.loads(subject.aliases or "[]")]


def _words(name: str) -> list[str]:
    return name_words(name) or name.split()
