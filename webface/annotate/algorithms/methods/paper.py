"""The method of Yi et al. 2014. It trusts the main photo and every tag, and needs no threshold."""

from collections.abc import Iterator, Sequence

import numpy as np

from webface.annotate.algorithms.clustering import anchor_faces, as_anchored_seed
from webface.annotate.algorithms.gallery import Gallery, NoSeed, Seed
from webface.annotate.algorithms.matching import IMPOSSIBLE, Match, match_by_similarity
from webface.annotate.algorithms.methods.method import GalleryTags, Method, TaggedPhoto
from webface.rules.reasons import Reason
from webface.util.arrays import Floats


class Paper(Method):
    def seed(self, gallery: Gallery, tags: GalleryTags) -> Seed | NoSeed:
        """Take the main photo's single face, and the faces of one-face photos that tag nobody else."""
        is_alone = gallery.faces_in_photo == 1
        if not (is_alone & gallery.in_main).any():
            detail = "no main photo with exactly one face, which the paper's method needs"
            return NoSeed(Reason.NO_SEED, detail)
        return Seed(np.flatnonzero(is_alone & (gallery.in_main | tags.is_sole_tag())))

    def seed_from_anchors(self, gallery: Gallery, anchors: Floats) -> Seed | NoSeed:
        return as_anchored_seed(anchor_faces(gallery, anchors))

    def match(self, photos: Sequence[TaggedPhoto]) -> Iterator[list[Match]]:
        """Give each tag a face, however low the similarity. A person with no seed prefers the largest."""
        for photo in photos:
            areas = np.array([[face.area] for face in photo.faces])
            scores = np.where(np.isnan(photo.scores), areas / areas.max() - 2, photo.scores)
            yield match_by_similarity(np.where(photo.is_blocked, IMPOSSIBLE, scores))
