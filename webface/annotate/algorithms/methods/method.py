"""The interface of a labelling method: how to choose a subject's seed, and how to label a photo's faces."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from webface.annotate.algorithms.calibration import Calibration
from webface.annotate.algorithms.clustering import CoTaggedSubject
from webface.annotate.algorithms.gallery import Gallery, NoSeed, Seed
from webface.annotate.algorithms.label_model import LabelModel, MeasureEvidence
from webface.annotate.algorithms.matching import Match
from webface.annotate.algorithms.seed_refinement import SubjectSeed
from webface.annotate.algorithms.seed_scoring import EmbeddedFace, MergedSeed
from webface.annotate.algorithms.source_noise import SourceNoise
from webface.util.arrays import Bools, Floats
from webface.vision.score_normalisation import Whitening


class GalleryTags(Protocol):
    """What the sources say about a gallery's photos. Each answer is looked up only if a method asks."""

    def is_sole_tag(self) -> Bools:
        """Return, for each face (n,), whether its photo tags nobody but the subject."""

    def co_tagged(self) -> list[CoTaggedSubject]:
        """Return the subjects who are tagged beside this one, and have a draft seed."""


class TaggedPhoto(NamedTuple):
    """One photo's n faces, and the seeds of the k people who are tagged in it."""

    faces: Sequence[EmbeddedFace]
    seeds: Sequence[MergedSeed]
    scores: Floats  # (n, k) cosine similarities; NaN where the person has no seed
    is_blocked: Bools  # (n, k) the pairs that a tag's box or a reviewer rules out
    noise: Sequence[SourceNoise]  # (k) of each tag's source, once that has been estimated


@dataclass(frozen=True)
class Method(ABC):
    # A calibrated method gets whitened embeddings, draft seeds, a label model and each source's noise.
    is_calibrated: ClassVar[bool] = False
    has_cleaning_steps: ClassVar[bool] = False

    calibration: Calibration | None = None
    label_model: LabelModel | None = None
    measure: MeasureEvidence | None = None

    @property
    def whitening(self) -> Whitening | None:
        return self.calibration.cohort.whitening if self.calibration else None

    @abstractmethod
    def seed(self, gallery: Gallery, tags: GalleryTags) -> Seed | NoSeed:
        """Choose which of the gallery's faces are the subject's."""

    @abstractmethod
    def seed_from_anchors(self, gallery: Gallery, anchors: Floats) -> Seed | NoSeed:
        """Build a seed around the embeddings (k, d) of the faces that a reviewer chose."""

    @abstractmethod
    def match(self, photos: Sequence[TaggedPhoto]) -> Iterable[list[Match]]:
        """Return, for each photo, each face's label or the reason why it gets none."""

    def draft_seed(self, gallery: Gallery) -> Seed | NoSeed:
        """Choose a seed from the gallery alone. Co-tagged subjects' seeds are then chosen against it."""
        raise NotImplementedError

    def refine(self, seeds: Sequence[SubjectSeed]) -> Sequence[SubjectSeed]:
        """Return the seeds with the members that they are to be stored with."""
        return seeds

    def source_noise(self, batches: Iterable[Sequence[TaggedPhoto]]) -> tuple[float, Floats]:
        """From a sample of a source's photos, estimate its share of wrong tags and each tag's confidence."""
        raise NotImplementedError
