"""`findings.csv`: each tag or label of the sources that did not make it into the dataset, and why."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, case, func, select

from webface.curate.export.manifest_rows import CITED_LINK, IS_LISTED_ONCE, IS_PHOTO_AVAILABLE
from webface.dataset.manifest import ManifestRow
from webface.db import queries as q
from webface.db import schema as s
from webface.db.pending_work import Inputs, recorded_inputs
from webface.rules.confidence import rounded_confidence
from webface.rules.reasons import Reason
from webface.settings import Stage
from webface.util.tables import csv_line
from webface.vision.quality import yaw_degrees

_HEADER = csv_line(
    ["image", "id", "name", "reason", "detail", "sha256", "cites", "measure", "score", "threshold"]
)
_link, _tag, _cited = s.links.alias("link"), s.tags.alias("tag"), s.links.alias("cited")
_person = q.person_of(_tag.c.subject_id)
# The face that is labelled with the tagged person or, failing that, matches them best.
_candidate_face, _candidate_label = s.faces.alias(), s.assignments.alias()
_BEST_FACE = (
    select(_candidate_face.c.id)
    .join_from(_candidate_face, _candidate_label)
    .where(_candidate_face.c.photo_id == _link.c.photo_id, _candidate_label.c.subject_id + 0 == _person)
    .order_by(_candidate_label.c.reason.is_not(None), _candidate_label.c.score.desc())
    .limit(1)
    .correlate(_link, _tag)
    .scalar_subquery()
)
_label = s.assignments.c
_tag_exclusion = s.exclusions.alias()  # of the tagged subject, whether or not a face has their label
# A quick test for the usual case: the tag's face is in the dataset, and its photo has one link.
_IS_EXPORTED = (
    q.dataset_faces.add_columns(_label.face_id)
    .where(s.faces.c.photo_id == _link.c.photo_id, _label.subject_id + 0 == _tag.c.subject_id)
    .where(IS_LISTED_ONCE)
    .correlate(_link, _tag)
    .exists()
)
_failure = func.coalesce(_link.c.reason, s.photos.c.reason)
# Why a tag gave no face: the first of these that applies, as (condition, reason, detail).
_OUTCOME_RULES = (
    (_failure.is_not(None), _failure, func.coalesce(_link.c.detail, s.photos.c.detail)),
    (_label.face_id.is_(None) & s.seeds.c.reason.is_not(None), s.seeds.c.reason, s.seeds.c.detail),
    (
        _label.face_id.is_(None),
        Reason.NO_MATCH.value,
        "the same file is listed under other subjects, whom its faces match better",
    ),
    (q.face_reason.is_not(None), q.face_reason, q.face_detail),
    (_cited.c.location != _link.c.location, Reason.DUPLICATE.value, "the same file as " + _cited.c.image),
)
_reason = case(*((condition, reason) for condition, reason, _ in _OUTCOME_RULES))
_TAG_OUTCOMES = (
    select(_link.c.image, *s.subjects.c["key", "name"], _tag_exclusion.c.reason)
    .add_columns(_reason, case(*((condition, detail) for condition, _, detail in _OUTCOME_RULES)))
    .add_columns(
        s.photos.c.sha256, func.iif(_reason == s.curated_faces.c.reason, s.curated_faces.c.cites, None)
    )
    .add_columns(_tag.c.link_id, _tag.c.listing_id, _link.c.source_id, _label.face_id)
    .add_columns(_label.confidence, s.face_measures.c.quality, s.faces.c.yaw)
    .select_from(_tag.join(_link).join(s.subjects, s.subjects.c.id == _tag.c.subject_id + 0))
    .outerjoin(s.photos, s.photos.c.id == _link.c.photo_id)
    .outerjoin(s.seeds, s.seeds.c.subject_id == s.subjects.c.id)
    .outerjoin(_tag_exclusion, _tag_exclusion.c.subject_id == s.subjects.c.id)
    .outerjoin(s.faces, s.faces.c.id == _BEST_FACE)
    .outerjoin(s.assignments, _label.face_id == s.faces.c.id)
    .outerjoin(s.ineligible_photos, s.ineligible_photos.c.photo_id == s.faces.c.photo_id)
    .outerjoin(s.curated_faces, s.curated_faces.c.face_id == s.faces.c.id)
    .outerjoin(s.face_measures, s.face_measures.c.face_id == s.faces.c.id)
    .outerjoin(s.exclusions, q.labels_excluded_subject)
    .outerjoin(_cited, _cited.c.id == func.iif(_label.reason.is_(None), CITED_LINK, None))
    .where(_link.c.reason.is_not(None) | ~_IS_EXPORTED, _reason.is_not(None))
    .order_by(_link.c.image, s.subjects.c.key, s.photos.c.sha256, _reason, _link.c.location)
)

# For a dataset that is rebuilt from links: the reason and detail of each face whose photo is unavailable.
_rebuilt_face = s.given_faces.c
_not_collected = func.iif(
    _rebuilt_face.location.is_(None), Reason.MISSING_FILE.value, Reason.WRONG_CHECKSUM.value
)
_not_stored = func.iif(s.photos.c.pruned, Reason.PRUNED.value, _not_collected)
MISSING_FACES = (
    select(func.coalesce(s.ineligible_photos.c.reason, s.links.c.reason, _not_stored).label("reason"))
    .add_columns(func.coalesce(s.ineligible_photos.c.detail, s.links.c.detail))
    .select_from(s.given_faces)
    .outerjoin(s.links, s.links.c.location == _rebuilt_face.location)
    .outerjoin(s.photos, s.photos.c.sha256 == _rebuilt_face.sha256)
    .outerjoin(s.ineligible_photos, s.ineligible_photos.c.photo_id == s.photos.c.id)
    .where(~IS_PHOTO_AVAILABLE)
)


class TagOutcome(NamedTuple):
    """A tag that gave the dataset no face."""

    image: str
    key: str
    name: str
    subject_reason: str | None  # why the tagged subject was dropped, if they were
    reason: str
    detail: str | None
    sha256: str | None
    cites: str | None
    link_id: int
    listing_id: int
    source_id: int
    face_id: int | None  # of the face that matches the tagged person best
    confidence: float | None
    quality: float | None
    yaw: float | None


class AppliedThresholds(NamedTuple):
    """The thresholds that `findings.csv` reports."""

    by_source: dict[int, float]  # the confidence that a label needs
    settings: Inputs  # of the curate stage

    def test_of(self, tag: TagOutcome) -> tuple[str, float | None, float | None] | tuple[None, None, None]:
        """Return the measure that explains the tag's outcome, its face's value, and the threshold."""
        match tag.reason:
            case Reason.LOW_QUALITY:
                return "quality", tag.quality, self.settings["min_quality"]
            case Reason.HIGH_YAW:
                return "yaw", tag.yaw and yaw_degrees(tag.yaw), self.settings["max_yaw"]
            case Reason.LOW_CONFIDENCE:
                return "confidence", tag.confidence, self.settings["min_confidence"]
        if tag.confidence is None:
            return None, None, None
        return "confidence", tag.confidence, self.by_source.get(tag.source_id)


def load_thresholds(db: Connection) -> AppliedThresholds:
    rows = db.execute(select(*s.source_noise.c["source_id", "min_confidence"]))
    by_source = {source_id: rounded_confidence(threshold) for source_id, threshold in rows}
    return AppliedThresholds(by_source, recorded_inputs(db, Stage.CURATE) or {})


def tag_outcomes(db: Connection) -> Iterable[TagOutcome]:
    """Return the outcomes as a stream. The query does nearly all of its work before this returns."""
    return map(TagOutcome._make, db.execute(_TAG_OUTCOMES))


def findings_lines(
    wait_for_outcomes: Callable[[], Iterable[TagOutcome]], thresholds: AppliedThresholds
) -> Iterator[str]:
    """Yield the lines of `findings.csv`."""
    yield _HEADER
    for tag in wait_for_outcomes():
        if Reason.MINOR not in (tag.reason, tag.subject_reason):  # minors are counted, and never named
            yield csv_line(
                [
                    tag.image,
                    tag.key,
                    tag.name,
                    tag.reason,
                    tag.detail,
                    tag.sha256,
                    tag.cites,
                    *thresholds.test_of(tag),
                ]
            )


def missing_face_lines(db: Connection) -> Iterator[str]:
    """Yield the lines of a rebuilt dataset's `findings.csv`: the faces whose photos are gone or changed."""
    yield _HEADER
    rows = db.execute(MISSING_FACES.add_columns(s.given_faces.c.face).order_by(s.given_faces.c.id))
    for reason, detail, face_json in rows:
        face = ManifestRow.model_validate_json(face_json)
        if reason != Reason.MINOR:
            yield csv_line([face.image, face.id, face.name, reason, detail, face.sha256, *[None] * 4])
