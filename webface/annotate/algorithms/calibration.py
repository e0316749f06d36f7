"""Calibrate the whitening and the seeds' thresholds on the dataset's own faces.

A cosine similarity means something different under each pack, so no threshold is a constant.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from webface.annotate.algorithms.clustering import Thresholds, find_clusters
from webface.annotate.algorithms.gallery import Gallery, seed_scores
from webface.errors import WebfaceError
from webface.util.arrays import Bools, Floats, Ints, l2_normalise
from webface.vision.score_normalisation import Cohort, ImpostorScores, Whitening

_LINK_RATE = 0.01  # the false match rate of a link; it can be high, since a seed needs many links
_LINK_FACES = 2000  # the size of the sample whose pairs set the link threshold
_MARGIN = 0.25  # in standard deviations of the impostor scores
_MIN_IMPOSTOR_SCORES = 100
_MIN_VARIANCE = 0.01  # of unit embeddings; that of the most crowded working pack is about 0.15
_MIN_MATCHING = 3 * _LINK_RATE  # the share of the pairs under one tag that must be linked
_IMPOSTOR_SEEDS = 500  # against which the sample's faces are scored

# Fewer people than this understate how alike two people can be. Their impostor scores are then made normal,
# with a standard deviation of at least this share of the genuine score.
_FEW_PEOPLE = 20
_MIN_DEVIATION = 0.15

SeededGallery = tuple[Gallery, Ints]  # a gallery, and the indices of its seed's faces


class Calibration(NamedTuple):
    thresholds: Thresholds
    cohort: Cohort
    comparisons: int  # the number of impostor scores behind them


class CalibrationError(WebfaceError):
    """Raised by `calibrate`. Nothing is labelled, since any threshold would be a guess."""


def calibrate(galleries: list[Gallery], false_match_rate: float) -> Calibration:
    """Calibrate on a sample of galleries, with the pack's own embeddings.

    Their largest clusters give a first whitening. The clusters that are found with it give the final one.
    """
    _require_variation(galleries)
    normalised = _centred(galleries)
    impostor_pairs, same_tag_pairs = _pair_scores(normalised)
    _require_comparisons(len(impostor_pairs))
    _require_separation(impostor_pairs, same_tag_pairs)
    impostor_pairs -= np.median(impostor_pairs)
    link, deviation = _link_threshold(impostor_pairs)
    accept = min(link + deviation, float(np.quantile(impostor_pairs, 1 - _LINK_RATE / 10)))
    thresholds = Thresholds(link, accept, _MARGIN * deviation)
    for _ in range(2):
        seeds = [find_clusters(gallery, thresholds, most=1) for gallery in normalised]
        members_of = {index: seed[0].members for index, seed in enumerate(seeds) if seed}
        if not members_of:
            raise CalibrationError(
                "Too few faces to calibrate the thresholds: the pack finds no face in two photos under one "
                "name. Add photos, try another pack, or use --method paper, which needs no threshold."
            )
        whitening = _fit_whitening(galleries, members_of)
        normalised = [gallery.whitened(whitening) for gallery in galleries]
        seeded = [(normalised[index], members) for index, members in members_of.items()]
        raw = [(galleries[index], members) for index, members in members_of.items()]
        calibration = _measure(seeded, raw, whitening, false_match_rate)
        thresholds = calibration.thresholds
    return calibration


def debias_impostor_scores(impostors: Floats, people: int, genuine_score: float) -> Floats:
    """Correct whitened impostor scores (n,) for having come from the people whom the whitening was fitted to.

    Subtracting their mean puts them on opposite sides of it, whereas an outsider scores 0 on average.
    """
    deviations = impostors - np.median(impostors)
    if people >= _FEW_PEOPLE:
        return deviations
    deviation = max(float(deviations.std()), _MIN_DEVIATION * genuine_score)
    normal: Floats = deviation * ndtri((deviations.argsort().argsort() + 1) / (len(deviations) + 1))
    return normal


def _require_comparisons(comparisons: int) -> None:
    if comparisons < _MIN_IMPOSTOR_SCORES:
        raise CalibrationError(
            f"Too few faces to calibrate the thresholds: they give {comparisons} comparisons between "
            f"different people, and {_MIN_IMPOSTOR_SCORES} are needed. Add people or photos, or use "
            "--method paper, which needs no threshold."
        )


def _require_variation(galleries: list[Gallery]) -> None:
    """Raise an error if the embeddings hardly differ, as happens when the input's scale is wrong."""
    embeddings = [gallery.embeddings for gallery in galleries]
    if len(galleries) > 1 and not np.concatenate(embeddings).var(axis=0).sum() > _MIN_VARIANCE:
        raise _bad_pack_error("it gives every face nearly the same embedding")


def _require_separation(impostors: Floats, same_tag: Floats) -> None:
    """Raise an error if faces under one tag match hardly more often than those of different people."""
    if len(same_tag) < _MIN_IMPOSTOR_SCORES:
        return
    if (same_tag > _link_threshold(impostors)[0]).mean() < _MIN_MATCHING:
        raise _bad_pack_error("faces under one name are hardly more alike than faces under different names")


def _bad_pack_error(symptom: str) -> CalibrationError:
    return CalibrationError(
        f"The pack's recogniser does not tell these people apart: {symptom}. Check that it is a face "
        "recogniser. Unless it takes RGB pixels from -1 to 1, as InsightFace's do, give its mean, std and "
        "channel_order in the pack's pack.toml. If the pack works on other photos, check the tags."
    )


def _centred(galleries: list[Gallery]) -> list[Gallery]:
    """Subtract the mean of all the embeddings, which can be most of their length."""
    mean = np.concatenate([gallery.embeddings for gallery in galleries]).mean(axis=0) if galleries else 0
    return [replace(gallery, embeddings=l2_normalise(gallery.embeddings - mean)) for gallery in galleries]


def _pair_scores(galleries: list[Gallery]) -> tuple[Floats, Floats]:
    """Return the cosines of pairs of faces: the impostors', and the others, which lie under one tag.

    Two faces are impostors if they share a photo, or are in different subjects' galleries.
    """
    if not galleries:
        return np.empty(0), np.empty(0)
    galleries = galleries[:_IMPOSTOR_SEEDS]
    limit = _LINK_FACES // len(galleries)
    embeddings = np.concatenate([gallery.embeddings[:limit] for gallery in galleries])
    photo = np.concatenate([gallery.photo[:limit] for gallery in galleries])
    subject = np.repeat(np.arange(len(galleries)), [len(gallery.photo[:limit]) for gallery in galleries])
    is_impostor_pair = (subject[:, None] != subject) | (photo[:, None] == photo)
    scores = embeddings @ embeddings.T
    return scores[np.triu(is_impostor_pair, 1)], scores[np.triu(~is_impostor_pair, 1)]


def _link_threshold(impostors: Floats) -> tuple[float, float]:
    """Return the score that `_LINK_RATE` of these impostors reach, and their standard deviation."""
    # Fit a normal to the quartiles, since the tail also holds pairs of one person under two names.
    lower, median, upper = np.quantile(impostors, [0.25, 0.5, 0.75])
    deviation = float(upper - lower) / (2 * float(ndtri(0.75)))
    # If the scores have two modes, as a weak pack gives men and women, that overshoots the tail itself.
    fitted = float(median + ndtri(1 - _LINK_RATE) * deviation)
    return min(fitted, float(np.quantile(impostors, 1 - _LINK_RATE))), deviation


def _fit_whitening(galleries: list[Gallery], members_of: dict[int, Ints]) -> Whitening:
    """Fit the whitening, given the seeds' members by the index of their gallery."""
    labels = [np.full(len(gallery.photo), -1) for gallery in galleries]
    for index, members in members_of.items():
        labels[index][members] = index
    embeddings = np.concatenate([gallery.embeddings for gallery in galleries])
    is_profile = np.concatenate([gallery.is_profile for gallery in galleries])
    return Whitening.fit(embeddings, is_profile, np.concatenate(labels))


def _measure(
    seeded: list[SeededGallery], raw: list[SeededGallery], whitening: Whitening, false_match_rate: float
) -> Calibration:
    """Measure the genuine and the impostor scores of whitened seeds, and set the thresholds by them.

    `raw` has the same seeds, with the pack's own embeddings.
    """
    seeded, raw = seeded[:_IMPOSTOR_SEEDS], raw[:_IMPOSTOR_SEEDS]
    seed_faces = [gallery.embeddings[members] for gallery, members in seeded]
    sums = np.stack([faces.sum(axis=0) for faces in seed_faces])
    sizes = np.array([len(faces) for faces in seed_faces])
    genuine = np.concatenate([seed_scores(*pair, 1.0) for pair in zip(seed_faces, sums, strict=True)])
    genuine_score = float(np.median(genuine))
    # The squared length of a sum of n unit vectors is n plus the cosines of all their ordered pairs.
    pair_score = float(np.median(((sums**2).sum(axis=1) - sizes) / (sizes * (sizes - 1))))

    centroids = l2_normalise(sums)
    # Two seeds that are as similar as one person's faces are one person with two pages.
    are_different = centroids @ centroids.T < np.quantile(genuine, 0.25)
    scores, raw_scores = _impostor_scores(seeded, are_different), _impostor_scores(raw, are_different)
    # A poster or a mirror can put the subject beside themselves.
    scores, raw_scores = scores[scores < genuine_score], raw_scores[scores < genuine_score]
    _require_comparisons(len(scores))
    scores = debias_impostor_scores(scores, len(seeded), genuine_score)
    cohort = Cohort(
        whitening, ImpostorScores.of(scores), ImpostorScores.of(raw_scores), genuine_score, pair_score
    )

    link, deviation = _link_threshold(scores)
    thresholds = Thresholds(link, float(np.quantile(scores, 1 - false_match_rate)), _MARGIN * deviation)
    cluster = max(link, cohort.impostors.threshold(_LINK_RATE))
    return Calibration(replace(thresholds, cluster=cluster), cohort, len(scores))


def _impostor_scores(seeded: list[SeededGallery], are_different: Bools) -> Floats:
    """Return the cosines between each seed's centroid and the faces known to be other people's.

    Those are the members of other seeds, and the faces that share a photo with one of its members.
    """
    centroids = l2_normalise(
        np.stack([gallery.embeddings[members].sum(axis=0) for gallery, members in seeded])
    )
    parts = []
    for index, (gallery, members) in enumerate(seeded):
        parts.append((gallery.embeddings[members] @ centroids[are_different[index]].T).ravel())
        is_bystander = np.isin(gallery.photo, gallery.photo[members])
        is_bystander[members] = False
        parts.append(gallery.embeddings[is_bystander] @ centroids[index])
    return np.concatenate(parts)
