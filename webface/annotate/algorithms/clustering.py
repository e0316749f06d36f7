"""Cluster a subject's gallery, and take the face that recurs as their seed. No single photo is trusted."""

from dataclasses import dataclass, replace

import numpy as np

from webface.annotate.algorithms.gallery import Gallery, NoSeed, Seed, seed_scores
from webface.rules.reasons import Reason
from webface.util.arrays import Bools, Floats, Ints, l2_normalise

_MAIN_PHOTO_BONUS = 2.0  # multiplies the support of a cluster that has a face in the main photo
_EQUAL_SUPPORT = 0.8  # a runner-up with this share of the best support makes the subject unsure
_MIN_SHARE = 0.25  # of the photos that a cluster must be in, unless it is in the main photo
_MAX_CLUSTERS = 4
_MAX_ITERATIONS = 5
_SELF_SIMILARITY = 0.999  # the least cosine of an embedding with itself, once it has been stored


@dataclass(frozen=True)
class Thresholds:
    """The calibrated cosine similarities, between whitened embeddings."""

    link: float  # two faces this similar are linked when a cluster is started
    accept: float  # a face this similar to a cluster's centroid joins it
    margin: float  # scores that differ by less are a tie
    cluster: float = np.inf  # two clusters whose centroids are this similar may be one person


@dataclass(frozen=True)
class CoTaggedSubject:
    """Somebody who is tagged in the same photos as the subject, and their draft seed."""

    centroid: Floats  # (d,)
    support: float
    tagged: Bools  # (n,) whether they are tagged in the photo of each of the gallery's faces


def consensus_seed(gallery: Gallery, thresholds: Thresholds, taken: Bools | None = None) -> Seed | NoSeed:
    """Return the cluster with the most support, among the faces that are not `taken` (n,) by others."""
    is_free = np.ones(len(gallery.photo), bool) if taken is None else ~taken
    clusters = find_clusters(gallery, thresholds, is_free)
    if not clusters:  # a few hard faces may still agree, but two could do so by chance
        weak = find_clusters(gallery, replace(thresholds, accept=thresholds.link), is_free)
        clusters = [cluster for cluster in weak if len(cluster.members) > 2]
    if not clusters:
        exception = "" if is_free.all() else ", apart from those of the other people tagged in them"
        return NoSeed(Reason.NO_SEED, f"no face is in two photos{exception}")

    best, *others = _join_same_person(gallery, clusters, thresholds.cluster)
    photo_count = len(np.unique(gallery.photo[is_free]))
    members = best.members
    runner_up = others[0].support / best.support if others else 0.0
    if runner_up >= _EQUAL_SUPPORT:
        counts = f"{len(members)} and {len(others[0].members)} of {photo_count} photos"
        return NoSeed(Reason.UNSURE, f"two different faces are about equally common, in {counts}")
    # Hard faces count here, though they are not similar enough to be members.
    scores = np.where(is_free, gallery.embeddings @ l2_normalise(gallery.embeddings[members].sum(axis=0)), -1)
    shown_in = max(len(members), len(gallery.best_in_each_photo(scores, thresholds.link)))
    if shown_in < _MIN_SHARE * photo_count and not gallery.in_main[members].any():
        return NoSeed(Reason.NO_SEED, f"the commonest face is in only {shown_in} of {photo_count} photos")
    return replace(best, runner_up=runner_up)


def anchored_seed(gallery: Gallery, anchors: Floats, thresholds: Thresholds) -> Seed | NoSeed:
    """Grow a seed from the embeddings (k, d) that a reviewer chose. No other cluster can outweigh it."""
    members = anchor_faces(gallery, anchors)
    is_free = ~np.isin(gallery.photo, gallery.photo[members])
    linked = gallery.best_in_each_photo((gallery.embeddings @ anchors.T).max(axis=1), thresholds.link)
    cluster = _refine(gallery, linked, is_free, thresholds.accept) if len(linked) else linked
    # A cluster can drift, from a few false links to somebody else who is in many of the photos.
    if (anchors @ l2_normalise(gallery.embeddings[cluster].sum(axis=0))).max() >= thresholds.accept:
        members = np.union1d(members, cluster)
    return as_anchored_seed(members)


def anchor_faces(gallery: Gallery, anchors: Floats) -> Ints:
    """Return the indices of the gallery's faces whose embeddings are these (k, d)."""
    return gallery.best_in_each_photo((gallery.embeddings @ anchors.T).max(axis=1), _SELF_SIMILARITY)


def as_anchored_seed(members: Ints) -> Seed | NoSeed:
    """Return a seed of these faces with infinite support, as a reviewer's choice has."""
    if not len(members):
        return NoSeed(Reason.NO_SEED, "no face is like the one that a reviewer chose")
    return Seed(members, np.inf)


def taken_by(co_tagged: list[CoTaggedSubject], gallery: Gallery, thresholds: Thresholds) -> Bools:
    """Return which faces (n,) belong to somebody else who is tagged in the same photo.

    They do if they match that person's draft seed, and it has about as much support as they have here.
    """
    taken = np.zeros(len(gallery.photo), bool)
    for other in co_tagged:
        if not (gallery.embeddings[other.tagged] @ other.centroid >= thresholds.accept).any():
            continue
        matches = gallery.best_in_each_photo(gallery.embeddings @ other.centroid, thresholds.accept)
        if other.support >= _EQUAL_SUPPORT * _support(gallery, matches):
            taken[matches[other.tagged[matches]]] = True
    return taken


def find_clusters(
    gallery: Gallery, thresholds: Thresholds, is_free: Bools | None = None, most: int = _MAX_CLUSTERS
) -> list[Seed]:
    """Return the few largest clusters among the faces that are free (n,), by descending support.

    A cluster has at least two faces, and at most one from each photo.
    """
    is_free = np.ones(len(gallery.photo), bool) if is_free is None else is_free.copy()
    if not is_free.any():
        return []
    similarity = gallery.embeddings @ gallery.embeddings.T
    is_linked = (similarity >= thresholds.link) & (gallery.photo[:, None] != gallery.photo)
    # Weighting a link by its strength starts a cluster at its centre, not on a face between two people.
    link_weights = (
        np.where(is_linked, similarity - thresholds.link + thresholds.margin, 0) / gallery.faces_in_photo
    )
    clusters = []
    for _ in range(most):
        degrees = (link_weights @ is_free) * is_free
        if not degrees.any():
            break
        start = int(degrees.argmax())
        linked = gallery.best_in_each_photo(np.where(is_free, similarity[start], -np.inf), thresholds.link)
        members = _refine(gallery, linked, is_free, thresholds.accept)
        if len(members) > 1:
            clusters.append(Seed(members, _support(gallery, members)))
        is_free[members] = is_free[start] = False
    return sorted(clusters, key=lambda cluster: -cluster.support)


def _refine(gallery: Gallery, members: Ints, is_free: Bools, threshold: float) -> Ints:
    """Choose a cluster's members again by their similarity to its centroid, until they stop changing."""
    for _ in range(_MAX_ITERATIONS):
        is_member = np.bincount(members, minlength=len(is_free)) > 0
        scores = seed_scores(gallery.embeddings, gallery.embeddings[members].sum(axis=0), is_member)
        chosen = gallery.best_in_each_photo(np.where(is_free, scores, -np.inf), threshold)
        if len(chosen) < 2 or np.array_equal(chosen, members):
            return chosen
        members = chosen
    return members


def _join_same_person(gallery: Gallery, clusters: list[Seed], threshold: float) -> list[Seed]:
    """Join to the first cluster those that show the same person, at another age or in profile, say.

    Their centroids must reach the threshold, and they must never share a photo, as a partner does.
    Return the joined seed, followed by the remaining clusters.
    """
    joined = [clusters[0].members]
    remaining = []
    for cluster in clusters[1:]:
        centroids = l2_normalise(
            np.stack([gallery.embeddings[members].sum(axis=0) for members in (cluster.members, *joined)])
        )
        shares_photo = np.isin(gallery.photo[cluster.members], gallery.photo[np.concatenate(joined)]).any()
        if (centroids[1:] @ centroids[0]).max() >= threshold and not shares_photo:
            joined.append(cluster.members)
        else:
            remaining.append(cluster)
    members = np.sort(np.concatenate(joined))
    return [Seed(members, _support(gallery, members)), *remaining]


def _support(gallery: Gallery, members: Ints) -> float:
    """Return the votes for a cluster. Each photo has one vote, which is divided among its faces."""
    votes = float((1 / gallery.faces_in_photo[members]).sum())
    return votes * _MAIN_PHOTO_BONUS if gallery.in_main[members].any() else votes
