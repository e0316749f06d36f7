"""The assign stage: match each photo's faces to the seeds of the subjects tagged in it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from typing import NamedTuple

from sqlalchemy import Connection

from webface.annotate.algorithms.methods.method import Method
from webface.annotate.algorithms.methods.paper import Paper
from webface.annotate.algorithms.seed_scoring import EmbeddedFace, Scores
from webface.annotate.algorithms.source_noise import SourceNoise
from webface.annotate.calibrate import load_method
from webface.annotate.estimate_noise import update_source_noise
from webface.annotate.merge import merge_subjects
from webface.annotate.overrides import FaceOverride, load_face_overrides
from webface.annotate.tagged_photos import PhotoBatch, Tag
from webface.db import schema as s
from webface.db.invalidation import CatalogStep
from webface.db.pending_work import UNASSIGNED_FACES, StageInputs, begin_stage, has_work, record_inputs
from webface.db.queries import load_cohort
from webface.db.sql import add_rows
from webface.db.workspace import Storage
from webface.rules.confidence import rounded_confidence
from webface.rules.reasons import Reason
from webface.settings import Stage
from webface.util.batching import batched
from webface.util.console import progress_bar
from webface.vision.score_normalisation import Whitening

_BATCH = 2000  # photos


class Assignment(NamedTuple):
    """A row of `assignments`."""

    face_id: int
    subject_id: int | None = None
    score: float | None = None
    confidence: float | None = None
    reason: str | None = None
    reviewed: str | None = None


@dataclass(frozen=True)
class _Rules:
    """What decides the labels. It is the same for every photo."""

    method: Method
    whitening: Whitening | None  # that the seeds were made with
    noise_of: Mapping[int, SourceNoise]  # by source id
    keeps_labels: bool  # even those of a subject who has no seed
    overrides: dict[int, FaceOverride]  # by face id


def assign(workspace: Storage, inputs: StageInputs) -> int:
    """Merge subjects, label the faces that have no assignment, and return the number of their photos."""
    with workspace.catalog.begin() as db:
        begin_stage(db, Stage.ASSIGN, inputs.record)
        if not has_work(db, Stage.ASSIGN):
            return 0
        merge_subjects(db, load_cohort(db), inputs.steps["merges"])
        record_inputs(db, CatalogStep.MERGE, {"merges": inputs.steps["merges"]})
        seeded_by, keeps_labels = load_method(db), inputs.steps["keeps_labels"]
        # `--skip labels` keeps every tag, which is how the paper's method matches.
        method = Paper() if keeps_labels else seeded_by
        noise_of = update_source_noise(db, method, inputs.settings.max_wrong) if method.calibration else {}
        rules = _Rules(method, seeded_by.whitening, noise_of, keeps_labels, load_face_overrides(db))
        photo_ids = db.scalars(UNASSIGNED_FACES.with_only_columns(s.faces.c.photo_id).distinct()).all()
    with progress_bar("Assign", len(photo_ids)) as progress:
        for batch in batched(photo_ids, _BATCH):
            with workspace.catalog.begin() as db:
                add_rows(db, s.assignments, _assign_photos(db, batch, rules))
            progress.advance(len(batch))
    return len(photo_ids)


def _assign_photos(db: Connection, photo_ids: list[int], rules: _Rules) -> Iterator[Assignment]:
    """Yield an assignment for every face in these photos."""
    batch = PhotoBatch.load(db, photo_ids, rules.whitening)
    yield from (Assignment(face_id, reason=Reason.UNLISTED) for face_id in batch.untagged)
    yield from (Assignment(face_id, reason=Reason.PRUNED) for face_id in batch.pruned)

    overridden: dict[int, Assignment] = {}
    photos, blocks = [], []
    for photo_id, faces in batch.faces_in.items():
        tags = batch.tags_in[photo_id]
        decided = _apply_overrides(faces, tags, batch.scores, rules.overrides) if rules.overrides else {}
        overridden |= decided
        if candidates := [tag for tag in tags if not tag.seed.reason or rules.keeps_labels]:
            blocks.append(_why_blocked(faces, candidates, batch.outside_box, decided))
            photos.append(batch.tagged_photo(photo_id, candidates, blocks[-1], rules.noise_of))
        else:
            reason = tags[0].seed.reason
            yield from (Assignment(face.id, reason=reason) for face in faces if face.id not in decided)
    yield from overridden.values()

    for photo, matches, photo_blocks in zip(photos, rules.method.match(photos), blocks, strict=True):
        for face, match, face_blocks in zip(photo.faces, matches, photo_blocks, strict=True):
            if face.id not in overridden:
                person_id = photo.seeds[match.tag].id
                block = face_blocks[match.tag]
                reason = block if block == Reason.OUTSIDE_BOX else match.reason or block
                score = _nan_to_none(batch.scores[face.id, person_id])
                confidence = match.confidence and rounded_confidence(match.confidence)
                yield Assignment(face.id, person_id, score, confidence, reason)


def _apply_overrides(
    faces: Sequence[EmbeddedFace], tags: list[Tag], scores: Scores, overrides: dict[int, FaceOverride]
) -> dict[int, Assignment]:
    """Return, by face id, the assignments that reviewers have decided in one photo.

    Even a reviewer gives a name only where it is tagged, and to one face of the photo. A decision on the face
    itself wins over one on a near-duplicate, and then a later decision over an earlier one.
    """
    decided = [(face.id, overrides[face.id]) for face in faces if face.id in overrides]
    decided.sort(key=lambda pair: (pair[1].is_inherited, -pair[1].decision_id))
    tagged_people = {tag.seed.id for tag in tags}
    taken_people = set()
    assignments = {}
    for face_id, override in decided:
        person_id = override.person_id if override.person_id in tagged_people else None
        reason = None
        if override.rejects:
            reason = Reason.REJECTED
        elif not person_id:
            reason = Reason.NO_MATCH
        elif person_id in taken_people:
            reason = Reason.OUTMATCHED
        else:
            taken_people.add(person_id)
        score = _nan_to_none(scores[face_id, person_id]) if person_id else None
        reviewed = "copy" if override.is_inherited else "face"
        assignments[face_id] = Assignment(
            face_id, person_id, score, None if reason else 1.0, reason, reviewed
        )
    return assignments


def _why_blocked(
    faces: Sequence[EmbeddedFace],
    tags: list[Tag],
    outside_box: set[tuple[int, int]],
    decided: dict[int, Assignment],
) -> list[list[Reason | None]]:
    """Return, by face and tag, why the method may not match the two, if it may not."""
    taken_people = {row.subject_id for row in decided.values() if not row.reason}

    def why(face_id: int, person_id: int) -> Reason | None:
        if (person_id, face_id) in outside_box:
            return Reason.OUTSIDE_BOX
        return Reason.OUTMATCHED if face_id in decided or person_id in taken_people else None

    return [[why(face.id, tag.seed.id) for tag in tags] for face in faces]


def _nan_to_none(score: float) -> float | None:
    return None if isnan(score) else score
