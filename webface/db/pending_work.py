"""What each stage has still to do, and the record of the inputs that it last ran on.

A derived row is deleted in the transaction that invalidates it (see `invalidation`). So a stage's work is
just the rows that are missing, every command resumes, and a second run finds nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, exists, insert, select, update

from webface.db import queries as q
from webface.db import schema as s
from webface.db.invalidation import CHANGED_PHOTOS, CURATED, CatalogStep
from webface.db.queries import photos_of
from webface.db.sql import Ids, row_count
from webface.rules.reasons import Reason
from webface.settings import Settings, Stage

Inputs = Mapping[str, Any]  # JSON

# The name of the row in `stages` that describes the links export which a workspace rebuilds.
REBUILT_FROM = "given"
# And of the one that says why the curate stage could not clear a benchmark, by the hash of its names.
POWERLESS_CHECKS = "powerless_checks"


@dataclass(frozen=True)
class StageInputs:
    """All that a stage is handed, besides the catalog and the files that its settings name."""

    settings: Settings  # only those that are declared for it
    steps: Mapping[str, bool]  # whether each of its cleaning steps is on
    record: Inputs  # of all that its results depend on; they are invalidated when this changes


CRAWLS_UNDER_WAY = select(s.sources).where(
    exists().where(s.pages.c.source_id == s.sources.c.id, s.pages.c.reason.is_(None))
)
UNCOLLECTED_LINKS = select(s.links.c.id).where(s.links.c.photo_id.is_(None), s.links.c.reason.is_(None))
UNDETECTED_PHOTOS = select(s.photos.c.id).where(~s.photos.c.searched)
UNEMBEDDED_FACES = select(s.faces.c.id).where(
    ~exists().where(s.embeddings.c.face_id == s.faces.c.id)
    | ~exists().where(s.face_measures.c.face_id == s.faces.c.id)
)
UNDRAFTED_SUBJECTS = select(s.subjects.c.id).where(
    ~exists().where(s.draft_seeds.c.subject_id == s.subjects.c.id)
)
UNSEEDED_SUBJECTS = select(s.subjects.c.id).where(~exists().where(s.seeds.c.subject_id == s.subjects.c.id))
UNASSIGNED_FACES = select(s.faces.c.id).where(~exists().where(s.assignments.c.face_id == s.faces.c.id))

# A stage is complete when it has written a row of the other tables for every row of the first.
_INPUT_AND_OUTPUT = {
    Stage.EMBED: (s.faces, s.embeddings, s.face_measures),
    Stage.SEED: (s.subjects, s.seeds),
    Stage.ASSIGN: (s.faces, s.assignments),
}
CALIBRATED = (s.calibration, s.reference_centroids, s.reference_faces, s.source_noise)
_TABLES_WRITTEN = {
    Stage.DETECT: [s.faces, s.duplicate_searches],
    Stage.EMBED: [s.minor_faces, s.embeddings, s.face_measures],
    Stage.SEED: [*CALIBRATED, s.draft_seeds, s.seeds],
    Stage.ASSIGN: [s.assignments, s.near_duplicates, s.merges, s.lookalikes, s.source_noise],
    Stage.CURATE: [*CURATED],
}


def recorded_inputs(db: Connection, stage: str) -> Inputs | None:
    """Return the inputs that a stage or step last ran on, or None if it must run again."""
    inputs: Inputs | None = db.scalar(select(s.stages.c.inputs).where(s.stages.c.name == stage))
    return inputs


def has_work(db: Connection, stage: Stage) -> bool:
    """Return whether any of the stage's rows are missing. A change of settings is not considered."""
    if recorded_inputs(db, stage) is None or (
        stage == Stage.ASSIGN and not recorded_inputs(db, CatalogStep.MERGE)
    ):
        return True
    if stage == Stage.DETECT:
        return bool(db.scalar(select(UNDETECTED_PHOTOS.exists())))
    return len({row_count(db, table) for table in _INPUT_AND_OUTPUT.get(stage, ())}) > 1


def begin_stage(db: Connection, stage: Stage, inputs: Inputs) -> None:
    """Record the stage's inputs. If they have changed, delete its rows and those of every later stage."""
    if recorded_inputs(db, stage) == inputs:
        return
    stages = list(Stage)
    for invalidated in reversed(stages[stages.index(stage) :]):
        for table in _TABLES_WRITTEN[invalidated]:
            db.execute(delete(table))
    if stage == Stage.DETECT:
        db.execute(
            update(s.photos).where(~s.photos.c.pruned).values(searched=False, reason=None, detail=None)
        )
    if stage in (Stage.DETECT, Stage.EMBED):  # neither can be redone for a photo whose file is pruned
        db.execute(
            delete(s.faces).where(s.faces.c.photo_id.in_(select(s.photos.c.id).where(s.photos.c.pruned)))
        )
        db.execute(
            update(s.photos)
            .where(s.photos.c.pruned, s.photos.c.reason.is_(None))
            .values(reason=Reason.PRUNED)
        )
    db.execute(delete(s.stages).where(s.stages.c.name.in_([stage, CatalogStep.CURATE, CatalogStep.EXPORT])))
    db.execute(insert(s.stages).values(name=stage, inputs=inputs))


def record_inputs(db: Connection, name: str, inputs: Inputs) -> None:
    """Record the inputs that a step has run on, without invalidating anything."""
    if recorded_inputs(db, name) != inputs:
        db.execute(insert(s.stages).prefix_with("OR REPLACE").values(name=name, inputs=inputs))


def invalidate_photos(db: Connection, photo_ids: Ids) -> None:
    """Invalidate these photos' assignments, and the seeds of the subjects who are tagged in them."""
    ids = select(s.photos.c.id).where(s.photos.c.id.in_(photo_ids))
    db.execute(insert(CHANGED_PHOTOS).from_select(["id"], ids))


def invalidate_co_tagged(db: Connection, subject_ids: Ids) -> None:
    """Invalidate the seeds that depend on these subjects' drafts: those of all who share a photo with one."""
    co_tagged = select(s.tags.c.subject_id).select_from(q.tagged_links)
    co_tagged = co_tagged.where(s.links.c.photo_id.in_(photos_of(subject_ids)))
    db.execute(delete(s.seeds).where(s.seeds.c.subject_id.in_(co_tagged)))


def invalidate_assignments(db: Connection, photo_ids: Ids) -> None:
    """Invalidate the assignments of the faces in these photos, and leave the seeds."""
    faces = select(s.faces.c.id).where(s.faces.c.photo_id.in_(photo_ids))
    db.execute(delete(s.assignments).where(s.assignments.c.face_id.in_(faces)))
