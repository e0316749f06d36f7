"""Build the review queue: the questions for a reviewer, ranked by the expected gain from an answer.

Gain is measured in faces added to the dataset. Removing a wrong label counts as many faces.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil, prod
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select

from webface.curate.filters.overlap import OverlapMatch
from webface.db import queries as q
from webface.db import schema as s
from webface.rules.reasons import Reason

_WRONG_LABEL_COST = 100.0  # in faces
_FACE_SHARE = 0.1  # of the dataset's faces, the least confident, that are asked about
_MAX_FACE_QUESTIONS = 10_000  # once those are answered, a build brings the next
_NEAR_MISS_CONFIDENCE = 0.05  # a face that gets no label is a near miss from here on
_CONTESTED_SUPPORT = 0.5  # a runner-up with this share of a seed's support contests it


class Question(NamedTuple):
    """A row of the `questions` table, with its gain in place of its rank."""

    gain: float
    kind: s.QuestionKind
    subject_id: int
    other_id: int | None = None
    face_id: int | None = None
    photo_id: int | None = None
    name: str | None = None  # in a benchmark


@dataclass(frozen=True)
class SubjectOutcomes:
    """What the filters have left of each subject, by id."""

    images: Mapping[int, int]  # for every subject, dropped or not
    reasons: Mapping[int, str]  # for the dropped ones
    min_images: int

    @property
    def dataset_size(self) -> int:
        return sum(images for subject_id, images in self.images.items() if subject_id not in self.reasons)

    def could_be_kept(self, subject_id: int, *ignoring: Reason) -> bool:
        """Return whether the subject is kept, or dropped only for too few images or one of these reasons."""
        return self.reasons.get(subject_id) in (None, Reason.TOO_FEW, *ignoring)


def rank_questions(db: Connection, outcomes: SubjectOutcomes, matches: list[OverlapMatch]) -> list[Question]:
    """Return all the questions, the highest gain first. Ties follow hashes and keys, never row ids."""
    questions = [
        *_seed_questions(db, outcomes),
        *_face_questions(db, outcomes),
        *_near_miss_questions(db, outcomes),
        *_merge_questions(db, outcomes),
        *_age_questions(db, outcomes),
        *_overlap_questions(outcomes, matches),
    ]
    return sorted(questions, key=lambda question: -question.gain)


def _seed_questions(db: Connection, outcomes: SubjectOutcomes) -> Iterator[Question]:
    """Ask which face is the subject's, where there is no seed or a strong runner-up."""
    photo_count = (
        select(func.count(s.photos.c.id.distinct()))
        .select_from(q.tagged_links.join(s.photos))
        .where(s.tags.c.subject_id == s.seeds.c.subject_id, s.photos.c.reason.is_(None))
        .scalar_subquery()
    )
    seeds = (
        select(s.seeds.c.subject_id, s.seeds.c.runner_up, photo_count)
        .join(s.subjects)
        .where(s.seeds.c.reason.is_not(None) | (s.seeds.c.runner_up >= _CONTESTED_SUPPORT))
        .order_by(s.subjects.c.key)
    )
    for subject_id, runner_up, photos in db.execute(seeds):
        if photos >= outcomes.min_images and outcomes.could_be_kept(
            subject_id, Reason.UNSURE, Reason.NO_SEED
        ):
            if runner_up is None or subject_id in outcomes.reasons:
                gain = photos / 2
            else:
                gain = _WRONG_LABEL_COST * outcomes.images[subject_id] * runner_up / 10
            yield Question(gain, s.QuestionKind.SEED, subject_id)


def _face_questions(db: Connection, outcomes: SubjectOutcomes) -> Iterator[Question]:
    """Ask about the least confident labels that no reviewer has seen."""
    label = s.assignments.c
    faces = (
        q.dataset_faces.add_columns(label.face_id, label.subject_id, label.confidence)
        .where(label.reviewed.is_(None))
        .order_by(label.confidence.nulls_last(), label.score)
        .order_by(s.photos.c.sha256, s.faces.c.x1)
        .limit(min(ceil(_FACE_SHARE * outcomes.dataset_size), _MAX_FACE_QUESTIONS))
    )
    for face_id, subject_id, confidence in db.execute(faces):
        error = 0 if confidence is None else 1 - confidence
        yield Question(_WRONG_LABEL_COST * error, s.QuestionKind.FACE, subject_id, face_id=face_id)


def _near_miss_questions(db: Connection, outcomes: SubjectOutcomes) -> Iterator[Question]:
    """Ask about narrowly rejected faces, where enough of them would lift a subject to the minimum."""
    for subject_id, confidences in _near_misses(db).items():
        needed = outcomes.min_images - outcomes.images[subject_id]
        if len(confidences) < needed:
            continue
        p_right = list(confidences.values())
        # The subject is gained only if the best of the other faces are right too.
        gain_if_right = outcomes.min_images * prod(p_right[: needed - 1]) / needed
        for face_id, probability in confidences.items():
            gain = gain_if_right * min(probability, p_right[needed - 1])
            yield Question(gain, s.QuestionKind.NEAR_MISS, subject_id, face_id=face_id)


def _near_misses(db: Connection) -> dict[int, dict[int, float]]:
    """Return the near misses of the subjects with too few images, as {subject id: {face id: confidence}}.

    Each is the best face in a photo that gave the subject none. The likeliest come first.
    """
    label, other_label, other_face = s.assignments.c, s.assignments.alias(), s.faces.alias()
    photo_gave_a_face = exists().where(
        other_face.c.photo_id == s.faces.c.photo_id,
        other_label.c.face_id == other_face.c.id,
        other_label.c.subject_id + 0 == label.subject_id,
        other_label.c.reason.is_(None),
    )
    is_ineligible = exists().where(s.ineligible_photos.c.photo_id == s.photos.c.id)
    misses = (
        select(label.subject_id, s.faces.c.photo_id, s.faces.c.id, label.confidence)
        .select_from(s.exclusions.join(s.assignments, label.subject_id == s.exclusions.c.subject_id))
        .join(s.faces)
        .join(s.photos)
        .where(s.exclusions.c.reason == Reason.TOO_FEW, label.reason.is_not(None))
        .where(label.confidence >= _NEAR_MISS_CONFIDENCE)
        .where(~photo_gave_a_face, label.reviewed.is_(None), ~is_ineligible)
        .order_by(label.confidence.desc(), label.score.desc(), s.photos.c.sha256)
    )
    best_in_photo: dict[int, dict[int, tuple[int, float]]] = defaultdict(dict)
    for subject_id, photo_id, face_id, confidence in db.execute(misses):
        best_in_photo[subject_id].setdefault(photo_id, (face_id, confidence))
    return {subject_id: dict(faces.values()) for subject_id, faces in best_in_photo.items()}


def _merge_questions(db: Connection, outcomes: SubjectOutcomes) -> Iterator[Question]:
    """Ask whether two look-alikes are one person."""
    merges = q.load_merges(db)
    pairs = (
        select(*s.lookalikes.c["subject_id", "other_id", "similarity"])
        .join(s.subjects, s.subjects.c.id == s.lookalikes.c.subject_id)
        .where(s.lookalikes.c.doubtful)
        .order_by(s.lookalikes.c.similarity.desc(), s.subjects.c.key)
    )
    seen: set[frozenset[int]] = set()
    for *subject_ids, similarity in db.execute(pairs):
        people = smaller, larger = sorted(map(merges.person_of, subject_ids), key=outcomes.images.__getitem__)
        # A merge with somebody who is in a benchmark matters too, since it would drop the other.
        matters = any(map(outcomes.could_be_kept, people)) and all(
            outcomes.could_be_kept(person_id, Reason.OVERLAP) for person_id in people
        )
        if matters and smaller != larger and frozenset(people) not in seen:
            seen.add(frozenset(people))
            gain = min(similarity, 1) * max(outcomes.images[smaller], 1)
            yield Question(gain, s.QuestionKind.MERGE, smaller, larger)


def _age_questions(db: Connection, outcomes: SubjectOutcomes) -> Iterator[Question]:
    """Ask about the photos that may show a minor, and would otherwise give the dataset a face."""
    labels = (
        select(s.ineligible_photos.c.photo_id, s.assignments.c.subject_id)
        .select_from(
            s.ineligible_photos.join(s.photos).join(s.faces).join(s.assignments).outerjoin(s.curated_faces)
        )
        .where(s.ineligible_photos.c.reason == Reason.AGE_UNSURE, q.is_labelled)
        .where(s.curated_faces.c.reason.is_(None))
        .order_by(s.photos.c.sha256, s.faces.c.x1)
    )
    subjects_by_photo = defaultdict(list)
    for photo_id, subject_id in db.execute(labels):
        if outcomes.could_be_kept(subject_id):
            subjects_by_photo[photo_id].append(subject_id)
    for photo_id, subject_ids in subjects_by_photo.items():
        yield Question(len(subject_ids) / 2, s.QuestionKind.AGE, subject_ids[0], photo_id=photo_id)


def _overlap_questions(outcomes: SubjectOutcomes, matches: list[OverlapMatch]) -> Iterator[Question]:
    """Ask about each uncertain benchmark match, unless a certain one removes that person anyway."""
    removed = {match.subject_id for match in matches if match.removes and not match.uncertainty}
    for match in matches:
        person_id = match.subject_id
        if match.uncertainty and person_id not in removed:
            images = outcomes.images[person_id]
            if images >= outcomes.min_images and outcomes.could_be_kept(person_id, Reason.OVERLAP):
                yield Question(match.uncertainty * images, s.QuestionKind.OVERLAP, person_id, name=match.name)
