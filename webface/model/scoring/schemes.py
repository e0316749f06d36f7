"""Yi et al.'s five ways to score a pair of templates.

Each turns templates (n, d) into two matrices, such that left[i] @ right[j] scores i against j. Scoring all
pairs is then one product, and the mean score between two videos is the product of their frames' means.
"""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from webface.arrays import Floats, Ints
from webface.errors import WebfaceError
from webface.files import write_whole
from webface.model.scoring.joint_bayesian import JointBayesian
from webface.model.scoring.pca import Pca

Scorer = Callable[[Floats], tuple[Floats, Floats]]

SCHEMES = {
    "A": "cosine",
    "B": "PCA on the training set, cosine",
    "C": "Joint Bayesian on the training set",
    "D": "PCA on the training folds, cosine",
    "E": "Joint Bayesian on the training folds",
}

_VARIANCE, _MOST_DIMENSIONS = 0.99, 256
_FACES_PER_DIMENSION = 8  # beyond each person's first; with fewer, Sε is mostly noise


def cosine(templates: Floats) -> tuple[Floats, Floats]:
    unit = templates / np.linalg.norm(templates, axis=1, keepdims=True).clip(min=1e-12)
    return unit, unit


@dataclass(frozen=True)
class Fit:
    """What is learned from labelled templates: schemes B and C on the training set, D and E on folds."""

    pca: Pca
    joint: JointBayesian

    @classmethod
    def of(cls, templates: Floats, people: Ints) -> "Fit":
        repeats = len(people) - len(np.unique(people))
        pca = Pca.of(templates, min(max(repeats // _FACES_PER_DIMENSION, 2), _MOST_DIMENSIONS), _VARIANCE)
        return cls(pca, JointBayesian.of(pca.project(templates), people))

    def cosine(self, templates: Floats) -> tuple[Floats, Floats]:
        return cosine(self.pca.project(templates))

    def likelihood_ratio(self, templates: Floats) -> tuple[Floats, Floats]:
        return self.joint.sides(self.pca.project(templates))

    def save(self, path: Path) -> None:
        data = io.BytesIO()
        np.savez(data, **vars(self.pca), **vars(self.joint))
        write_whole(path, data.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Fit":
        try:
            with np.load(path) as saved:
                return cls(
                    Pca(saved["mean"], saved["axes"]), JointBayesian(saved["between"], saved["within"])
                )
        except (KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise WebfaceError(f"{path} is damaged: {error}") from error


def fixed_scorers(trained: Fit | None) -> dict[str, Scorer]:
    """The schemes that learn nothing from the benchmark. A pack has no training set, so no B or C."""
    return {"A": cosine} | ({"B": trained.cosine, "C": trained.likelihood_ratio} if trained else {})


def fold_scorers(templates: Floats, people: Ints) -> dict[str, Scorer]:
    """Schemes D and E, if anyone here has two faces to learn from."""
    if len(np.unique(people)) in (1, len(people)):
        return {}
    fit = Fit.of(templates, people)
    return {"D": fit.cosine, "E": fit.likelihood_ratio}
