"""Turn evidence into a log likelihood ratio: how much likelier it is for the subject than for an impostor.

A first logistic model reads only the score against the seed's centroid, and settles most faces. A second one
decides the doubtful faces, on evidence that takes a search of the dataset.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from webface.annotate.algorithms.evidence import Trial
from webface.util.arrays import Bools, Floats, Ints

_DOUBTFUL = -6.0, 8.0  # the first model's log likelihood ratios between which the second decides

MeasureEvidence = Callable[[Sequence[Trial]], Floats]


@dataclass(frozen=True)
class LabelModel:
    """The weights of the two models. Each ends with its intercept."""

    by_score: Floats  # (2,)
    by_evidence: Floats  # (5,)

    def first_ratios(self, scores: Floats) -> Floats:
        """Return the first model's log likelihood ratios (n,) for these scores."""
        ratios: Floats = scores * self.by_score[0] + self.by_score[1]
        return ratios

    def is_doubtful(self, scores: Floats) -> Bools:
        ratios = self.first_ratios(scores)
        return (ratios > _DOUBTFUL[0]) & (ratios < _DOUBTFUL[1])

    def log_ratios(
        self, scores: Floats, trials_at: Callable[[Ints], Sequence[Trial]], measure: MeasureEvidence
    ) -> tuple[Floats, Floats]:
        """Return the log likelihood ratios (n,), and the evidence (n, 4), which is 0 where none was needed.

        `trials_at` is given the indices of the doubtful scores, and returns their trials.
        """
        ratios = self.first_ratios(scores)
        evidence = np.zeros((len(scores), len(self.by_evidence) - 1))
        if len(doubtful := np.flatnonzero(self.is_doubtful(scores))):
            evidence[doubtful] = measure(trials_at(doubtful))
            ratios[doubtful] = evidence[doubtful] @ self.by_evidence[:-1] + self.by_evidence[-1]
        return ratios, evidence
