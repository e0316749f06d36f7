"""Merge the subjects who are one person. The assign stage does this before it labels their faces."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from webface.annotate.algorithms.merging import NEIGHBOURS, CandidatePair, MergeVerdict, candidate_pairs
from webface.db import schema as s
from webface.db.decisions import Decision, pair_decisions
from webface.db.sql import add_rows, fetch, is_in
from webface.rules.dates import share_a_year
from webface.rules.ids import QID
from webface.rules.names import are_near, spellings
from webface.util.arrays import Floats, Ints, l2_normalise
from webface.vision.nearest_neighbours import update_neighbours
from webface.vision.score_normalisation import Cohort

_FALSE_MATCH_RATE = 0.001  # of the threshold that a pair must pass to be a candidate at all


class _SeededSubject(NamedTuple):
    id: int
    key: str
    name: str
    born: str | None
    aliases: str | None
    total: Floats  # (d,) the sum of the seed's embeddings; None if there is no seed
    nearest: list[int] | None  # the ids of the subjects with the nearest seeds, as last stored
    seed_size: int


class _Groups:
    """A partition of the subjects into people. It starts with the merges that reviewers have decided."""

    def __init__(self, db: Connection, subject_ids: Iterable[int]) -> None:
        self.members_of = {subject_id: [subject_id] for subject_id in subject_ids}
        self.merged_by_reviewer = set[int]()  # those who took the other's name
        self._apart = set[frozenset[int]]()
        for decision in pair_decisions(db):
            pair = decision.subject_id, decision.other_id
            if decision.kind == Decision.APART:
                self._apart.add(frozenset(pair))
            elif not self.are_joined(*pair) and not self.are_kept_apart(*pair):
                self.join(*pair)
                self.merged_by_reviewer.add(decision.subject_id)

    def pairs_across(self, first: int, second: int) -> Iterable[tuple[int, int]]:
        """Return every pair of a subject in the first's group and one in the second's."""
        return product(self.members_of[first], self.members_of[second])

    def are_joined(self, first: int, second: int) -> bool:
        return self.members_of[first] is self.members_of[second]

    def are_kept_apart(self, first: int, second: int) -> bool:
        return any(frozenset(pair) in self._apart for pair in self.pairs_across(first, second))

    def join(self, first: int, second: int) -> None:
        members = self.members_of[first] + self.members_of[second]
        self.members_of |= dict.fromkeys(members, members)


def merge_subjects(db: Connection, cohort: Cohort | None, merge_by_face: bool) -> None:
    """Bring `merges` and `lookalikes` up to date. Without `merge_by_face`, only reviewers merge subjects."""
    subjects = _load_subjects(db)
    groups = _Groups(db, subjects)
    similarity_of: dict[int, float | None] = dict.fromkeys(groups.merged_by_reviewer)
    lookalikes = []

    seeded = [subject for subject in subjects.values() if subject.total is not None]
    for pair in _similar_pairs(db, seeded, cohort) if cohort else ():
        ids = pair.first, pair.second
        if groups.are_joined(*ids):
            continue
        is_same_face = pair.verdict == MergeVerdict.SAME_PERSON
        is_kept_apart = groups.are_kept_apart(*ids)
        conflict = None
        if pair.verdict != MergeVerdict.LOOKALIKES:
            conflicts = (_conflict(db, subjects[a], subjects[b]) for a, b in groups.pairs_across(*ids))
            conflict = next(filter(None, conflicts), None)
        if is_same_face and merge_by_face and not conflict and not is_kept_apart:
            groups.join(*ids)
            for subject_id in ids:
                similarity_of.setdefault(subject_id, pair.similarity)
        elif merge_by_face or not is_same_face:
            # A conflict settles a doubtful pair. It is worth a review only if the faces clearly match.
            needs_review = is_same_face or (pair.verdict == MergeVerdict.DOUBTFUL and not conflict)
            lookalikes.append(
                {
                    "subject_id": pair.first,
                    "other_id": pair.second,
                    "similarity": pair.similarity,
                    "doubtful": needs_review and not is_kept_apart,
                    "detail": conflict,
                }
            )

    _store_merges(db, subjects, groups, similarity_of)
    db.execute(delete(s.lookalikes))
    if lookalikes:
        db.execute(insert(s.lookalikes), lookalikes)


def _load_subjects(db: Connection) -> dict[int, _SeededSubject]:
    is_member = (s.seed_faces.c.subject_id == s.subjects.c.id) & ~s.seed_faces.c.is_copy
    seed_size = select(func.count()).where(is_member).scalar_subquery()
    query = (
        select(s.subjects, *s.seeds.c["total", "nearest"], seed_size.label("seed_size"))
        .outerjoin_from(s.subjects, s.seeds)
        .order_by(s.subjects.c.key)
    )
    return {subject.id: subject for subject in fetch(db, _SeededSubject, query)}


def _store_merges(
    db: Connection,
    subjects: dict[int, _SeededSubject],
    groups: _Groups,
    similarity_of: dict[int, float | None],
) -> None:
    """Merge each group into the subject whom a reviewer chose, or else the one with the largest seed.

    Only the rows that differ are written, since each invalidates that person's assignments.
    """

    def rank(subject_id: int) -> tuple[bool, int, str]:
        subject = subjects[subject_id]
        return subject_id in groups.merged_by_reviewer, -subject.seed_size, subject.key

    rows = {
        (subject_id, person_id, similarity_of.get(subject_id))
        for subject_id in subjects
        if (person_id := min(groups.members_of[subject_id], key=rank)) != subject_id
    }
    stored = {tuple(row) for row in db.execute(select(s.merges))}
    stale_ids = [subject_id for subject_id, _, _ in stored - rows]
    db.execute(delete(s.merges).where(is_in(s.merges.c.subject_id, stale_ids)))
    add_rows(db, s.merges, rows - stored)


def _similar_pairs(db: Connection, subjects: Sequence[_SeededSubject], cohort: Cohort) -> list[CandidatePair]:
    """Return the pairs of subject ids whose seeds are more similar than impostors'."""

    @cache
    def same_name(first: int, second: int) -> bool:
        names = (spellings(subjects[index].name, subjects[index].aliases) for index in (first, second))
        return any(are_near(a, b) for a, b in product(*names))

    if not subjects:
        return []
    centroids = l2_normalise(np.stack([subject.total for subject in subjects]))
    sizes = np.array([subject.seed_size for subject in subjects])
    # A centroid of few faces is noisy. Correcting for that brings one person's two seeds to a similarity
    # near 1, whatever their sizes. The impostor threshold, which is for one face, gets the same correction.
    corrected = (centroids / cohort.centroid_reliability(sizes)[:, None]).astype(np.float32)
    min_impostor_score = cohort.impostors.threshold(_FALSE_MATCH_RATE) / float(
        cohort.centroid_reliability(np.array(1))
    )
    scores, neighbours = _update_nearest(db, subjects, corrected)
    return [
        replace(pair, first=subjects[pair.first].id, second=subjects[pair.second].id)
        for pair in candidate_pairs(scores, neighbours, min_impostor_score, same_name)
    ]


def _update_nearest(
    db: Connection, subjects: Sequence[_SeededSubject], centroids: Floats
) -> tuple[Floats, Ints]:
    """Update each seed's stored nearest neighbours. Return their scores and their indices, each (n, k)."""
    ids = np.array([subject.id for subject in subjects])
    index_of = {subject.id: index for index, subject in enumerate(subjects)}
    k = min(NEIGHBOURS, len(subjects))
    stored = [subject.nearest or [] for subject in subjects]
    previous = [
        [index_of.get(subject_id, -1) for subject_id in nearest] if len(nearest) == k else [-1] * k
        for nearest in stored
    ]
    is_new = np.array([not nearest for nearest in stored])
    scores, neighbours = update_neighbours(centroids, np.array(previous), is_new)
    changed = [
        {"subject": subject.id, "nearest": nearest}
        for subject, nearest in zip(subjects, ids[neighbours].tolist(), strict=True)
        if nearest != subject.nearest
    ]
    if changed:
        db.execute(update(s.seeds).where(s.seeds.c.subject_id == bindparam("subject")), changed)
    return scores, neighbours


def _conflict(db: Connection, first: _SeededSubject, second: _SeededSubject) -> str | None:
    """Return why two subjects cannot be one person, however similar. Twins are the usual case."""
    if first.born and second.born and not share_a_year(first.born, second.born):
        return f"born {first.born} and {second.born}"
    if all(re.fullmatch(QID, subject.key) for subject in (first, second)):
        return "two people on Wikidata"
    face_by_photo = select(s.faces.c.photo_id, s.faces.c.id).join_from(s.seed_faces, s.faces)
    first_faces, second_faces = (
        dict(db.execute(face_by_photo.where(s.seed_faces.c.subject_id == subject.id)).all())
        for subject in (first, second)
    )
    shared_photos = first_faces.keys() & second_faces.keys()
    side_by_side = Counter(first_faces[photo_id] != second_faces[photo_id] for photo_id in shared_photos)
    return "they are side by side in a photo" if side_by_side[True] > side_by_side[False] else None
