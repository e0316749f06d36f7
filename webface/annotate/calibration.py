"""Thresholds from the data at hand. No cosine means the same under two packs."""

from statistics import NormalDist

import numpy as np

from webface.annotate.consensus import Thresholds, consensus_seed
from webface.annotate.gallery import Gallery, Seed, seed_scores
from webface.arrays import Floats, Ints, unit
from webface.errors import WebfaceError

_LINK_RATE = 0.01  # a vote may be wrong this often: it takes many to make a seed
_LINK_FACES = 2000  # in the sample whose pairs set the link threshold
_LEAST_TRIALS = 100
_TIE = 0.25  # of the spread of strangers' scores


class TooFewFacesError(WebfaceError):
    """Raised by `calibrate`. Nothing is labelled, since any threshold would be a guess."""

    def __init__(self, trials: int) -> None:
        super().__init__(
            f"Too few faces to calibrate the thresholds: they give {trials} comparisons between different "
            f"people, and {_LEAST_TRIALS} are needed. Add people or photos, or use --method paper, "
            "which needs no threshold."
        )


def calibrate(galleries: list[Gallery], false_match_rate: float) -> tuple[Thresholds, int]:
    """Thresholds for a sample of subjects' galleries, and the number of trials behind `accept`."""
    pairs = _stranger_pairs(galleries)
    if len(pairs) < _LEAST_TRIALS:
        raise TooFewFacesError(len(pairs))
    # From the quartiles, since the tail also holds one person under two names.
    low, middle, high = np.quantile(pairs, [0.25, 0.5, 0.75])
    spread = float(high - low) / (2 * NormalDist().inv_cdf(0.75))
    link = float(middle) + NormalDist().inv_cdf(1 - _LINK_RATE) * spread

    rough = Thresholds(link, link, _TIE * spread)
    seeds = [(gallery, consensus_seed(gallery, rough)) for gallery in galleries]
    seeded = [(gallery, seed.members) for gallery, seed in seeds if isinstance(seed, Seed)]
    strangers = stranger_trials(seeded) if seeded else np.empty(0)
    if len(strangers) < _LEAST_TRIALS:
        raise TooFewFacesError(len(strangers))
    accept = float(np.quantile(strangers, 1 - false_match_rate))
    return Thresholds(link, accept, rough.margin, _kin(seeded, accept)), len(strangers)


def _kin(seeded: list[tuple[Gallery, Ints]], accept: float) -> float:
    """The cosine that few strangers' centres reach. With too few to tell, it is what a face needs."""
    centres = unit(np.stack([gallery.templates[members].sum(axis=0) for gallery, members in seeded]))
    pairs = (centres @ centres.T)[np.triu_indices(len(centres), 1)]
    return (
        float(np.quantile(pairs, 1 - _LINK_RATE))
        if len(pairs) >= 10 / _LINK_RATE
        else max(accept, *pairs, -1)
    )


def _stranger_pairs(galleries: list[Gallery]) -> Floats:
    """Cosines of faces that share a photo, and of faces under different subjects' tags."""
    if not galleries:
        return np.empty(0)
    each = max(_LINK_FACES // len(galleries), 1)
    templates = np.concatenate([gallery.templates[:each] for gallery in galleries])
    photo = np.concatenate([gallery.photo[:each] for gallery in galleries])
    subject = np.concatenate([np.full(len(g.photo[:each]), at) for at, g in enumerate(galleries)])
    strangers = (subject[:, None] != subject) | (photo[:, None] == photo)
    scores: Floats = (templates @ templates.T)[np.triu(strangers, 1)]
    return scores


def stranger_trials(seeded: list[tuple[Gallery, Ints]]) -> Floats:
    """Each seed's scores with faces known to be other people's.

    Those are the members of other seeds, and whoever stands beside one of its own members.
    """
    faces = [gallery.templates[members] for gallery, members in seeded]
    centres = unit(np.stack([own.sum(axis=0) for own in faces]))
    own = np.concatenate([seed_scores(f, f.sum(axis=0), np.ones(len(f), bool)) for f in faces])
    # Seeds as alike as one person's faces are one person with two pages.
    other_person = centres @ centres.T < np.quantile(own, 0.25)
    trials = []
    for at, (gallery, members) in enumerate(seeded):
        trials.append((faces[at] @ centres[other_person[at]].T).ravel())
        beside = np.isin(gallery.photo, gallery.photo[members])
        beside[members] = False
        trials.append(gallery.templates[beside] @ centres[at])
    strangers = np.concatenate(trials)
    # A poster or a mirror can put the subject beside themselves.
    return strangers[strangers < np.median(own)]
