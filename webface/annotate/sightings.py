"""Find a listed person's face in photos that do not tag them. That is done only in order to erase it."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, delete, select, update

from webface.annotate.consensus import consensus_seed
from webface.annotate.evidence import load_cohort, load_evidence, load_gallery, load_thresholds
from webface.annotate.gallery import Seed
from webface.annotate.lessons import Lessons
from webface.annotate.seed import find_seed
from webface.arrays import Bools, Floats, unit
from webface.db import schema as s
from webface.db.catalog import count
from webface.db.staleness import outdate_assignments
from webface.reasons import Reason

_FALSE_SIGHTINGS = 0.1  # to expect in the whole catalog; each costs a photo
_BATCH = 10_000


Look = tuple[Floats, Bools]  # templates, and which of them are profiles


def faces_showing(db: Connection, looks: list[Look]) -> dict[int, int] | None:
    """The photo of each face. None if nothing says what they look like, or how alike strangers are."""
    thresholds, cohort = load_thresholds(db), load_cohort(db)
    if not (thresholds and cohort and looks):
        return None
    centres = unit(np.stack([templates.sum(axis=0) for templates, _ in looks]))
    label = s.assignments.c
    faces = select(s.faces.c.id, s.faces.c.photo_id, s.templates.c.vector, label.score, label.reason)
    faces = faces.select_from(s.faces.join(s.templates).outerjoin(s.assignments)).where(s.has_template)
    rate, found = _FALSE_SIGHTINGS / count(db, select(s.faces.c.id)), {}
    for batch in db.execute(faces).partitions(_BATCH):
        scores = (np.stack([face.vector for face in batch]) @ centres.T).max(axis=1)
        for at in np.flatnonzero(scores >= thresholds.accept).tolist():
            face_id, photo_id, _, own_score, reason = batch[at]
            is_anothers = not reason and own_score is not None and scores[at] < own_score + thresholds.margin
            if cohort.plain.chance(scores[at]) <= rate and not is_anothers:
                found[face_id] = photo_id
    return found


def leave_cohort(db: Connection, looks: list[Look]) -> None:
    """The calibration may keep their centre. If we cannot tell which it is, all of it goes."""
    if not (cohort := load_cohort(db)):
        return
    if not looks:
        db.execute(delete(s.calibration))
        return
    theirs = unit(np.stack([cohort.space.place(*look).sum(axis=0) for look in looks]))
    others = (cohort.centres @ theirs.T).max(axis=1) < cohort.frontal.level(0.001)
    db.execute(
        update(s.calibration).values(cohort=replace(cohort, centres=cohort.centres[others]).as_arrays())
    )
    rivalled = (
        select(s.faces.c.photo_id).join(s.assignments).where(s.assignments.c.reason == Reason.FITS_ANOTHER)
    )
    outdate_assignments(db, rivalled.correlate(None))


def looks_of(db: Connection, subject_ids: list[int], former_photos: list[int]) -> list[Look]:
    """`former_photos` were tagged with them before their source dropped those.

    Seeds are found anew, since an erasure or an edit just before outdates the stored ones.
    """
    lessons, thresholds, seeds = Lessons.load(db), load_thresholds(db), []
    for subject_id in subject_ids:
        evidence = load_evidence(db, subject_id, lessons)
        seeds.append((evidence.gallery, find_seed(db, subject_id, evidence, thresholds, lessons)))
    if thresholds and not subject_ids and len((gallery := load_gallery(db, former_photos)).photo):
        seeds.append((gallery, consensus_seed(gallery, thresholds)))
    return [
        (gallery.templates[members], gallery.is_profile[members])
        for gallery, seed in seeds
        if isinstance(seed, Seed)
        for members in (seed.members, *seed.other_looks)
    ]
