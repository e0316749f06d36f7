"""The default method. It seeds from the face that recurs, and labels by each label's probability."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.special import expit, logit

from webface.annotate.algorithms.clustering import Thresholds, anchored_seed, consensus_seed, taken_by
from webface.annotate.algorithms.evidence import OTHER_CENTROID, Trial
from webface.annotate.algorithms.gallery import Gallery, NoSeed, Seed
from webface.annotate.algorithms.matching import IMPOSSIBLE, Match, match_above_threshold
from webface.annotate.algorithms.methods.method import GalleryTags, Method, TaggedPhoto
from webface.annotate.algorithms.seed_refinement import SubjectSeed, refine_seeds
from webface.annotate.algorithms.source_noise import wrong_tag_share
from webface.rules.reasons import Reason
from webface.util.arrays import Bools, Floats, Ints

_TIE = np.log(2)  # two matchings are tied unless one is twice as likely


class Consensus(Method):
    is_calibrated = True
    has_cleaning_steps = True

    def draft_seed(self, gallery: Gallery) -> Seed | NoSeed:
        return consensus_seed(gallery, self._thresholds)

    def seed(self, gallery: Gallery, tags: GalleryTags) -> Seed | NoSeed:
        """Take the best-supported cluster among the faces that no co-tagged subject's draft takes."""
        return consensus_seed(
            gallery, self._thresholds, taken_by(tags.co_tagged(), gallery, self._thresholds)
        )

    def seed_from_anchors(self, gallery: Gallery, anchors: Floats) -> Seed | NoSeed:
        return anchored_seed(gallery, anchors, self._thresholds)

    def refine(self, seeds: Sequence[SubjectSeed]) -> Sequence[SubjectSeed]:
        if not seeds:
            return seeds
        assert self.label_model
        assert self.measure
        return refine_seeds(seeds, self.label_model, self.measure)

    def source_noise(self, batches: Iterable[Sequence[TaggedPhoto]]) -> tuple[float, Floats]:
        ratios = [
            unblocked + IMPOSSIBLE * photo.is_blocked
            for photos in batches
            for photo, (unblocked, _) in zip(photos, self._log_ratios(photos), strict=True)
        ]
        wrong_tags = wrong_tag_share(
            np.array([tag for photo in ratios for tag in np.logaddexp.reduce(photo)])
        )
        best_faces = np.array([tag for photo in ratios for tag in photo.max(axis=0)])
        return wrong_tags, expit(best_faces - logit(wrong_tags))

    def match(self, photos: Sequence[TaggedPhoto]) -> Iterator[list[Match]]:
        """Match faces to tags one to one, where the label is likely enough. Either may stay unmatched."""
        for photo, (ratios, fits_another) in zip(photos, self._log_ratios(photos), strict=True):
            wrong_tags, min_confidence = logit(photo.noise).T
            log_odds = ratios - wrong_tags
            confidences = expit(log_odds).tolist()
            excess = log_odds - min_confidence + IMPOSSIBLE * photo.is_blocked
            yield [
                Match(
                    tag,
                    Reason.FITS_ANOTHER if reason == Reason.NO_MATCH and fits_another[face, tag] else reason,
                    confidences[face][tag],
                )
                for face, (tag, reason, _) in enumerate(match_above_threshold(excess, _TIE))
            ]

    def _log_ratios(self, photos: Sequence[TaggedPhoto]) -> Iterator[tuple[Floats, Bools]]:
        """Yield two arrays (faces, tags) for each photo.

        The first has the log likelihood ratios of "the tag is right, and means this face" to "the tag is
        wrong". The second says whether the face clearly fits another subject better.
        """
        if not photos:
            return
        assert self.label_model
        assert self.measure
        sizes = [photo.scores.size for photo in photos]
        starts = np.cumsum([0, *sizes]).tolist()
        scores = np.concatenate([photo.scores.ravel() for photo in photos])
        photo_of = np.repeat(np.arange(len(photos)), sizes)

        def trials_at(indices: Ints) -> list[Trial]:
            trials = []
            for index in indices:
                photo = photos[photo_of[index]]
                face, tag = divmod(index - starts[photo_of[index]], len(photo.seeds))
                seed = photo.seeds[tag]
                trials.append(
                    Trial(photo.faces[face].embedding, scores[index], seed.load_faces(), seed.subject_ids)
                )
            return trials

        ratios, evidence = self.label_model.log_ratios(scores, trials_at, self.measure)
        fits_another = evidence[:, OTHER_CENTROID] > np.maximum(scores, self._thresholds.accept)
        for photo, start, end in zip(photos, starts, starts[1:], strict=False):
            shape = photo.scores.shape
            log_ratios = ratios[start:end].reshape(shape)
            if len(photo.faces) > 1:  # a right tag is as likely to mean any face that is not ruled out
                log_ratios -= np.log(np.maximum((~photo.is_blocked).sum(axis=0), 1))
            yield log_ratios, fits_another[start:end].reshape(shape)

    @property
    def _thresholds(self) -> Thresholds:
        assert self.calibration, "a workspace with a tagged face is calibrated before it is seeded"
        return self.calibration.thresholds
