"""Take the cohort: the part of the calibration by which folders, merges and benchmarks are judged."""

import numpy as np

from webface.annotate.calibration import stranger_trials
from webface.annotate.consensus import Thresholds, consensus_seed
from webface.annotate.gallery import Gallery, Seed, seed_scores
from webface.arrays import unit
from webface.vision.cohort import Cohort, Tail
from webface.vision.space import Space

_LEAST_TRIALS = 1000  # for a pose to have a tail of its own


def survey(galleries: list[Gallery], thresholds: Thresholds) -> Cohort:
    """From the galleries that gave these thresholds."""
    rough = Thresholds(thresholds.link, min(thresholds.link, thresholds.accept), thresholds.margin)
    seeded = [
        (gallery, seed.members)
        for gallery in galleries
        if isinstance(seed := consensus_seed(gallery, thresholds), Seed)
        or isinstance(seed := consensus_seed(gallery, rough), Seed)
    ]
    templates = np.concatenate([gallery.templates for gallery, _ in seeded])
    profile = np.concatenate([gallery.is_profile for gallery, _ in seeded])
    person = np.concatenate(
        [
            np.where(np.isin(np.arange(len(one.photo)), members), at, -1)
            for at, (one, members) in enumerate(seeded)
        ]
    )
    space = Space.fit(templates, profile, person)

    faces = [space.place(one.templates[members], one.is_profile[members]) for one, members in seeded]
    totals, sizes = np.stack([own.sum(axis=0) for own in faces]), np.array([len(own) for own in faces])
    own = np.concatenate([seed_scores(f, f.sum(axis=0), np.ones(len(f), bool)) for f in faces])
    pair = np.median(((totals**2).sum(axis=1) - sizes) / (sizes * (sizes - 1)))

    centres, known = unit(totals), person >= 0
    is_stranger = (centres @ centres.T < np.median(own)) & ~np.eye(len(centres), dtype=bool)
    scores = space.place(templates[known], profile[known]) @ centres.T
    trials = [
        scores[is_stranger[person[known]] & (profile[known] == pose)[:, None]] for pose in (False, True)
    ]
    plain, everyone = stranger_trials(seeded), np.concatenate(trials)
    # With a single subject, the only strangers are those beside them.
    everyone = everyone if len(everyone) else space.place(templates[~known], profile[~known]) @ centres[0]
    frontal, turned = (Tail.of(some if len(some) >= _LEAST_TRIALS else everyone) for some in trials)
    return Cohort(space, centres, Tail.of(plain), frontal, turned, float(np.median(own)), float(pair))
