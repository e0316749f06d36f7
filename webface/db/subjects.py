"""Derive the subjects from all the sources' listings. The order in which those were read plays no part."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import combinations
from typing import Any, NamedTuple
from uuid import uuid4

from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from webface.db import schema as s
from webface.db.invalidation import CatalogStep
from webface.db.pending_work import Inputs, record_inputs, recorded_inputs
from webface.db.person_references import make_references, resolve_references
from webface.db.queries import last_year
from webface.db.sources import source_names
from webface.db.sql import fetch, is_in
from webface.rules.ages import YOUNG, is_minor, is_young
from webface.rules.dates import most_precise
from webface.rules.ids import is_global
from webface.util.console import log

_Values = dict[str, Any]  # of a row of `subjects`, by column


class _Listing(NamedTuple):
    """A row of `listings`, with the kind of its source."""

    id: int
    source_id: int
    kind: str
    subject_id: int  # None until `group_listings` has seen it
    own_id: str
    name: str
    id_hash: str
    name_hash: str
    pair_hash: str
    global_hashes: str
    name_is_id: bool
    born: str | None
    died: str | None
    aliases: str | None
    opt_out: str | None


_LISTINGS = (
    select(s.listings, s.sources.c.kind)
    .join(s.sources)
    .order_by(s.listings.c.global_hashes, s.listings.c.id_hash, s.sources.c.location)
)
_MERGES = select(*s.merges.c["subject_id", "into_id"])


def derive_subjects(db: Connection) -> None:
    """Derive the subjects again if a listing or a merge has changed, or a birthday has changed an `Age`."""
    if recorded_inputs(db, CatalogStep.SUBJECTS) != _age_counts(db):
        group_listings(db)
        describe_subjects(db)


def group_listings(db: Connection) -> None:
    """Give each listing its subject. A subject keeps its row while it keeps a listing."""
    changes = []
    used_ids = set[int]()
    last_id = max(db.scalars(select(s.subjects.c.id)), default=0)
    for group in _group_by_person(fetch(db, _Listing, _LISTINGS)):
        subject_id = min({listing.subject_id for listing in group} - used_ids - {None}, default=None)
        if not subject_id:
            subject_id = last_id = last_id + 1
            db.execute(insert(s.subjects), {"id": subject_id, "key": uuid4().hex, "name": ""})
        used_ids.add(subject_id)
        changes += [
            {"listing": listing.id, "subject_id": subject_id}
            for listing in group
            if listing.subject_id != subject_id
        ]
    if changes:
        db.execute(update(s.listings).where(s.listings.c.id == bindparam("listing")), changes)
        db.execute(update(s.tags).where(s.tags.c.listing_id == bindparam("listing")), changes)
    db.execute(delete(s.subjects).where(~is_in(s.subjects.c.id, used_ids)))


def describe_subjects(db: Connection) -> None:
    """Work out each subject's key, name and dates from their listings. A minor's listings are blanked."""
    listings_of = defaultdict(list)
    for listing in fetch(db, _Listing, _LISTINGS):
        listings_of[listing.subject_id].append(listing)
    sources = source_names(db)
    subjects = {subject_id: _combine(listings, sources) for subject_id, listings in listings_of.items()}
    minors = _find_minors(db, subjects, listings_of)
    for subject_id, values in subjects.items():
        if subject_id in minors and values["conflict"] and values["name"]:
            log(f"Warning: {values['name']} is left out as under 18, though born {values['conflict']}.")
        if subject_id in minors or not values["name"]:
            key = f"minor-{listings_of[subject_id][0].pair_hash[:12]}"
            values |= {"key": key, "name": "", "aliases": None, "opt_out": None, "age": s.Age.MINOR}
    _make_keys_unique(subjects, listings_of, sources)
    _store(db, subjects)

    lists_minor = is_in(s.listings.c.subject_id, minors)
    blank = {"own_id": "", "name": "", "aliases": None, "opt_out": None, "own_columns": None}
    db.execute(update(s.listings).where(lists_minor).values(blank))
    # Any row about a minor's photo may speak of them, as a caption does.
    minors_links = select(s.tags.c.link_id).where(is_in(s.tags.c.subject_id, minors)).correlate(None)
    db.execute(update(s.tags).where(s.tags.c.link_id.in_(minors_links)).values(own_columns=None))
    # Whoever turns out to be an adult gets their name back: a source without a stamp is read again.
    to_reread = select(s.listings.c.source_id).where(~lists_minor, s.listings.c.name == "")
    db.execute(update(s.sources).where(s.sources.c.id.in_(to_reread)).values(stamp=""))
    record_inputs(db, CatalogStep.SUBJECTS, _age_counts(db))


def _group_by_person(listings: Sequence[_Listing]) -> list[list[_Listing]]:
    """Group the listings that share a global id, or that share both another id and a name."""
    people: DisjointSet[int] = DisjointSet(range(len(listings)))
    first_with: dict[object, int] = {}
    for index, listing in enumerate(listings):
        for global_id in listing.global_hashes.split():
            people.merge(index, first_with.setdefault(global_id, index))

    def has_global_id(index: int) -> bool:
        return any(listings[member].global_hashes for member in people.subset(index))

    for index, listing in enumerate(listings):
        first = first_with.setdefault((listing.id_hash, listing.name_hash), index)
        # Two different global ids are two people, whatever else agrees.
        if first != index and listing.name_hash and not (has_global_id(index) and has_global_id(first)):
            people.merge(index, first)
    return [[listings[index] for index in sorted(group)] for group in people.subsets()]


def _combine(listings: list[_Listing], sources: dict[int, str]) -> _Values:
    """Combine one person's listings. Where dates conflict, take the later birth and the earlier death.

    Those make the person youngest, and so protect a minor best.
    """
    # The best name comes first: a real one before a bare number, and a roster's before another source's.
    named = sorted(
        (listing for listing in listings if listing.name),
        key=lambda listing: (not listing.name_hash, listing.kind != s.SourceKind.ROSTER, listing.name),
    )
    names = [listing.name for listing in named]
    names += [alias for listing in named for alias in json.loads(listing.aliases or "[]")]
    aliases = list(dict.fromkeys(names))[1:]
    ids = [listing.own_id for listing in named]

    births = most_precise(listing.born for listing in listings if listing.born)
    deaths = most_precise(listing.died for listing in listings if listing.died)
    born = births[-1] if births else None
    died = deaths[0] if deaths else None
    stated_births = {
        f"{listing.born} in {sources[listing.source_id]}" for listing in listings if listing.born in births
    }
    age = None
    if is_minor(born, died, date.today()):
        age = s.Age.MINOR
    elif is_young(born, died, date.today()):
        age = s.Age.YOUNG
    return {
        "key": min(ids, key=lambda id_: (not is_global(id_), id_), default=""),
        "name": names[0] if names else "",
        "born": born,
        "died": died,
        "aliases": json.dumps(aliases, ensure_ascii=False) if aliases else None,
        "opt_out": min((listing.opt_out for listing in listings if listing.opt_out), default=None),
        "age": age,
        "conflict": " and ".join(sorted(stated_births)) if len(births) > 1 else None,
    }


def _find_minors(
    db: Connection, subjects: dict[int, _Values], listings_of: dict[int, list[_Listing]]
) -> set[int]:
    """Return the subjects who are minors by their dates, and those who seem to be one under another id.

    A subject with no date of birth is linked to a minor by name or by face; any subject by a reviewer.
    """
    minors = {subject_id for subject_id, values in subjects.items() if values["age"] == s.Age.MINOR}
    if not minors:
        return minors
    undated = {subject_id for subject_id, values in subjects.items() if not values["born"]}
    people: DisjointSet[int] = DisjointSet(subjects)
    by_name = defaultdict(list)
    for listings in listings_of.values():
        for listing in listings:
            if listing.name_hash:
                by_name[listing.name_hash].append(listing)
    for name_hash in {listing.name_hash for minor_id in minors for listing in listings_of[minor_id]}:
        for first, second in combinations(by_name[name_hash], 2):
            pair = {first.subject_id, second.subject_id}
            name_suffices = first.source_id != second.source_id and (first.name_is_id or second.name_is_id)
            if name_suffices and pair & undated and pair & minors:
                people.merge(first.subject_id, second.subject_id)
    for subject_id, minor_id in _matched_by_face(db, minors):
        if subject_id in undated and minor_id in minors:
            people.merge(subject_id, minor_id)
    for subject_id, person_id in db.execute(_MERGES.where(s.merges.c.similarity.is_(None))):
        people.merge(subject_id, person_id)  # a reviewer's merge holds even against their dates
    return {subject_id for minor_id in minors for subject_id in people.subset(minor_id)}


def _matched_by_face(db: Connection, minors: set[int]) -> list[tuple[int, int]]:
    """Return (subject id, minor's id) for each subject who is, or once was, merged with a minor by face.

    Erasing their faces will end that merge, so each pair is recorded in `minor_matches`.
    """
    groups = defaultdict[int, set[int]](set)
    for subject_id, person_id in db.execute(_MERGES.where(s.merges.c.similarity.is_not(None))):
        groups[person_id] |= {subject_id, person_id}
    pairs = [
        (subject_id, minor_id)
        for group in groups.values()
        for minor_id in group & minors
        for subject_id in group - minors
    ]
    reference_of = make_references(db, {subject_id for pair in pairs for subject_id in pair}, named=False)
    for subject_id, minor_id in pairs:
        row = {"subject": reference_of.get(subject_id), "minor": reference_of.get(minor_id)}
        db.execute(insert(s.minor_matches).prefix_with("OR IGNORE"), row)
    recorded = db.execute(select(s.minor_matches)).all()
    id_of = resolve_references(db, (reference for row in recorded for reference in row))
    return pairs + [
        (id_of[subject], id_of[minor]) for subject, minor in recorded if subject in id_of and minor in id_of
    ]


def _make_keys_unique(
    subjects: dict[int, _Values], listings_of: dict[int, list[_Listing]], sources: dict[int, str]
) -> None:
    """Append "@source" to the key of every subject who shares one, even the first, and "#n" if need be."""
    while True:
        key_counts = Counter(values["key"] for values in subjects.values())
        if len(key_counts) == len(subjects):
            return
        uses = Counter[str]()
        for subject_id, values in subjects.items():
            if key_counts[values["key"]] > 1:
                source = min(sources[listing.source_id] for listing in listings_of[subject_id])
                key = f"{values['key']}@{source}"
                uses[key] += 1
                values["key"] = f"{key}#{uses[key]}" if uses[key] > 1 else key


def _store(db: Connection, subjects: dict[int, _Values]) -> None:
    """Write the subjects whose values differ from those stored."""
    stored = {row.id: row._asdict() for row in db.execute(select(s.subjects))}
    changed = {id_: values for id_, values in subjects.items() if not values.items() <= stored[id_].items()}
    statement = update(s.subjects).where(s.subjects.c.id == bindparam("subject"))
    # Keys are unique and two subjects may be swapping theirs, so each first gets a temporary one.
    if rekeyed := [id_ for id_, values in changed.items() if values["key"] != stored[id_]["key"]]:
        db.execute(statement, [{"subject": id_, "key": uuid4().hex} for id_ in rekeyed])
    if changed:
        db.execute(
            statement, [{"subject": id_, "erased": False, **values} for id_, values in changed.items()]
        )


def _age_counts(db: Connection) -> Inputs:
    """Count the listings of minors and of young people today. A birthday that matters changes a count."""
    today = date.today()
    is_recent = last_year(s.listings.c.born) >= today.year - YOUNG - 1
    dates = db.execute(select(*s.listings.c["born", "died"]).where(is_recent)).all()
    return {
        "minor": sum(is_minor(born, died, today) for born, died in dates),
        "young": sum(is_young(born, died, today) for born, died in dates),
    }
