"""Each face's label, or its reason for being dropped: as of the last build, and with the decisions since."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, func, select

from webface.db import queries as q
from webface.db import schema as s
from webface.db.decision_journal import SAVED_DECISIONS
from webface.db.decisions import Decision, face_decisions
from webface.db.sql import Ids, fetch
from webface.review.serialisation import Json, decision_json, face_json, last_built_step, reason_json
from webface.review.visibility import is_visible_photo
from webface.rules.reasons import Reason

# The page shows a subject's exclusion once, on the subject. Their faces keep their label.
own_reason = func.coalesce(s.assignments.c.reason, q.filter_reason)
face_label = func.iif(q.is_labelled, s.assignments.c.subject_id, None)

# Unlike `q.assigned_faces`, this has the faces that `assign` has not reached.
visible_faces = (
    select(*s.faces.c["id", "photo_id", "x1", "y1", "x2", "y2"], s.photos.c.sha256)
    .add_columns(s.assignments.c.face_id.is_not(None).label("is_assigned"))
    .add_columns(*s.assignments.c["subject_id", "score", "reviewed"], s.assignments.c.confidence)
    .add_columns(face_label.label("label"), own_reason.label("reason"))
    .add_columns(q.filter_reason.label("filter_reason"))
    .add_columns(q.filter_detail.label("filter_detail"))
    .select_from(
        s.faces.join(s.photos)
        .outerjoin(s.assignments)
        .outerjoin(s.ineligible_photos)
        .outerjoin(s.curated_faces)
    )
    .where(is_visible_photo)
)


class BuiltFace(NamedTuple):
    """A face as the last build left it."""

    id: int
    photo_id: int
    sha256: str
    x1: float
    y1: float
    x2: float
    y2: float
    is_assigned: bool
    subject_id: int | None  # the nearest of the tagged subjects, even if the face did not get their name
    score: float | None  # its similarity to that subject's seed
    reviewed: str | None
    confidence: float | None
    label: int | None  # a person's id
    reason: str | None  # why it was dropped
    filter_reason: str | None  # why a filter drops it, whatever its label
    filter_detail: str | None

    @property
    def box(self) -> tuple[float, float, float, float]:
        return self.x1, self.y1, self.x2, self.y2


@dataclass
class FaceStatus:
    """A face as the page shows it. A decision since the last build may have changed its label and reason."""

    built: BuiltFace
    label: int | None
    reason: str | None
    is_stale: bool  # its outcome is unknown until the next build
    decision: Json | None = None

    @classmethod
    def as_built(cls, face: BuiltFace) -> Self:
        return cls(face, face.label, face.reason, is_stale=not face.is_assigned)

    def as_json(self) -> Json:
        face = self.built
        detail = face.filter_detail if self.reason == face.filter_reason else None
        return face_json(face.sha256, face.box) | {
            "score": face.score,
            "confidence": face.confidence,
            "out": reason_json(self.reason, detail),
            "decision": self.decision,
            "stale": self.is_stale,
        }


def load_built_faces(db: Connection, condition: ColumnElement[bool]) -> list[BuiltFace]:
    """Return the visible faces that meet the condition, by photo and from left to right."""
    return fetch(db, BuiltFace, visible_faces.where(condition).order_by(s.photos.c.sha256, s.faces.c.x1))


def face_statuses(db: Connection, photo_ids: Ids) -> list[FaceStatus]:
    """Return the faces in these photos, with the journal's decisions applied to them."""
    statuses = [FaceStatus.as_built(face) for face in load_built_faces(db, s.faces.c.photo_id.in_(photo_ids))]
    decisions = face_decisions(db, SAVED_DECISIONS, photo_ids)
    merges = q.load_merges(db) if decisions else q.Merges({})
    built_step = last_built_step(db)
    # By (photo, person). Only one face in a photo can have a name: the one that was accepted last.
    accepted_face_ids: dict[tuple[int, int | None], int] = {
        (decision.photo_id, merges.person_of(decision.subject_id)): decision.face_id
        for decision in sorted(decisions.values(), key=lambda decision: decision.id)
        if decision.kind != Decision.REJECT
    }
    for status in statuses:
        face = status.built
        if decision := decisions.get(face.id):
            status.decision = decision_json(decision, built_step)
            if decision.kind == Decision.REJECT:
                status.label, status.reason = None, Reason.REJECTED
            elif decision.step > built_step or status.is_stale or face.reason == Reason.REJECTED:
                status.label, status.reason = merges.person_of(decision.subject_id), face.filter_reason
            status.is_stale = False
        elif face.reviewed == "face":  # the decision that was built in has been undone
            status.label = status.reason = None
            status.is_stale = True
        if accepted_face_ids.get((face.photo_id, status.label), face.id) != face.id:
            status.label, status.reason = None, Reason.OUTMATCHED
    return statuses
