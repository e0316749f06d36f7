"""Find a listed person's face in photos that do not tag them. That is done only in order to erase it."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, delete, select, update

from webface.annotate.evidence import load_cohort, load_evidence, load_thresholds
from webface.annotate.gallery import Seed
from webface.annotate.lessons import Lessons
from webface.annotate.seed import find_seed
from webface.arrays import Bools, Floats, unit
from webface.db import schema as s
from webface.db.catalog import count

_FALSE_SIGHTINGS = 0.1  # to expect in the whole catalog; each costs a photo
_BATCH = 10_000


def photos_showing(db: Connection, subject_ids: list[int]) -> set[int] | None:
    """None if nothing says what they look like, or how alike strangers are."""
    thresholds, cohort, looks = load_thresholds(db), load_cohort(db), _looks(db, subject_ids)
    if not (thresholds and cohort and looks):
        return None
    centres = unit(np.stack([templates.sum(axis=0) for templates, _ in looks]))
    label = s.assignments.c
    faces = select(s.faces.c.photo_id, s.templates.c.vector, label.score, label.reason)
    faces = faces.select_from(s.faces.join(s.templates).outerjoin(s.assignments)).where(s.has_template)
    rate, found = _FALSE_SIGHTINGS / count(db, select(s.faces.c.id)), set()
    for batch in db.execute(faces).partitions(_BATCH):
        scores = (np.stack([face.vector for face in batch]) @ centres.T).max(axis=1)
        for at in np.flatnonzero(scores >= thresholds.accept).tolist():
            photo_id, _, own_score, reason = batch[at]
            is_anothers = not reason and own_score is not None and scores[at] < own_score + thresholds.margin
            if cohort.plain.chance(scores[at]) <= rate and not is_anothers:
                found.add(photo_id)
    return found


def leave_cohort(db: Connection, subject_ids: list[int]) -> None:
    """The calibration may keep their centre. If we cannot tell which it is, all of it goes."""
    if not (cohort := load_cohort(db)):
        return
    if not (looks := _looks(db, subject_ids)):
        db.execute(delete(s.calibration))
        return
    theirs = unit(np.stack([cohort.space.place(*look).sum(axis=0) for look in looks]))
    others = (cohort.centres @ theirs.T).max(axis=1) < cohort.frontal.level(0.001)
    db.execute(
        update(s.calibration).values(cohort=replace(cohort, centres=cohort.centres[others]).as_arrays())
    )


def _looks(db: Connection, subject_ids: list[int]) -> list[tuple[Floats, Bools]]:
    """Templates and poses. Seeds are found anew, since an erasure just before outdates the stored ones."""
    lessons, thresholds, looks = Lessons.load(db), load_thresholds(db), []
    for subject_id in subject_ids:
        evidence = load_evidence(db, subject_id, lessons)
        if isinstance(seed := find_seed(db, subject_id, evidence, thresholds, lessons), Seed):
            gallery = evidence.gallery
            looks += [
                (gallery.templates[one], gallery.is_profile[one]) for one in (seed.members, *seed.other_looks)
            ]
    return looks
