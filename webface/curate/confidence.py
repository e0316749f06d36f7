"""How likely each label is to be right, from how many strangers were tried and how well they can score."""

import numpy as np
from scipy.optimize import isotonic_regression
from sqlalchemy import Connection, exists, select

from webface.arrays import Floats
from webface.db import schema as s
from webface.vision.align import PROFILE_TURN


def confidences(db: Connection) -> dict[int, float]:
    """By face. Faces that were judged by different rules are reckoned apart."""
    is_filed = exists().where(
        s.links.c.photo_id == s.faces.c.photo_id,
        s.links.c.source_id == s.sources.c.id,
        s.sources.c.kind == s.Kind.FOLDERS,
    )
    tried = select(s.faces.c.id, s.assignments.c.chance, s.assignments.c.reason.is_(None))
    tried = tried.join_from(s.assignments, s.faces).where(s.assignments.c.chance.is_not(None))
    is_frontal = s.faces.c.turn.is_not(None) & (s.faces.c.turn < PROFILE_TURN)
    vouched_for = select(s.assignments.c.face_id).where(s.assignments.c.reviewed.is_not(None))
    found = dict.fromkeys(db.scalars(vouched_for.where(s.assignments.c.reason.is_(None))), 1.0)
    for rule in (~is_filed, is_filed & is_frontal, is_filed & ~is_frontal):
        ids, chances, labelled = np.array([*map(tuple, db.execute(tried.where(rule)))]).reshape(-1, 3).T
        kept = labelled > 0
        doubts = doubt(chances[kept], chances[~kept])
        found |= dict(zip(ids[kept].astype(int).tolist(), (1 - doubts).round(5).tolist(), strict=True))
    return found


def doubt(passed: Floats, failed: Floats) -> Floats:
    """The probability (n,) that each passed face is a stranger's. Each face comes as the chance that a
    stranger would do as well.

    Strangers' chances are spread evenly from 0 to 1, and the right faces' are small. So those above a half
    are half of the strangers, and the rest of them lie as thickly among the passed.
    """
    strangers = 2 * np.count_nonzero(failed > 0.5) + 1
    chances, place, counts = np.unique(passed, return_inverse=True, return_counts=True)
    if not len(chances):
        return passed
    share = strangers * np.diff(chances, prepend=0) / counts
    doubts: Floats = isotonic_regression(share, weights=counts).x.clip(0, 1)[place]
    return doubts
