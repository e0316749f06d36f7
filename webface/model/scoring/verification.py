"""Cross-validated verification, as LFW defines it: a fold's threshold and models come from the others."""

from dataclasses import dataclass

import numpy as np

from webface.model.protocols.benchmark import Pairs
from webface.model.scoring.groups import GroupRates, OperatingPoint, operating_far
from webface.model.scoring.rates import best_threshold, roc, tar_at_far
from webface.model.scoring.schemes import Scorer, fold_scorers
from webface.util.arrays import Bools, Floats, Ints

FARS = (0.03, 0.1, 1)  # the false-accept rates, in percent, at which the true-accept rate is reported
_SAMPLES = 200


@dataclass(frozen=True)
class VerificationResult:
    """One scheme's scores on one benchmark's pairs. The metrics are in percent."""

    pairs: Pairs
    scores: Floats  # (pairs,): each from the fold in which the pair was tested
    thresholds: Floats  # (folds,)

    @property
    def is_correct(self) -> Bools:
        """For each pair, whether its fold's threshold classifies it correctly."""
        is_correct: Bools = (self.scores >= self.thresholds[self.pairs.folds]) == self.pairs.same
        return is_correct

    @property
    def fold_accuracies(self) -> Floats:
        return 100 * np.bincount(self.pairs.folds, self.is_correct) / np.bincount(self.pairs.folds)

    @property
    def accuracy(self) -> float:
        return float(self.fold_accuracies.mean())

    @property
    def standard_error(self) -> float:
        return _standard_error(self.fold_accuracies)

    def tar(self, far: float) -> float | None:
        """Return the true-accept rate at a false-accept rate, over the pairs of all folds together."""
        impostors = np.sort(self.scores[~self.pairs.same])[::-1]
        rate = tar_at_far(self.scores[self.pairs.same], impostors, len(impostors), far / 100)
        return None if rate is None else 100 * rate

    def roc(self) -> tuple[Floats, Floats]:
        """Return the false-accept and the true-accept rates, as fractions."""
        return roc(self.scores, self.pairs.same)

    def sampled_accuracy(self, count: int) -> tuple[float, float] | None:
        """Return the accuracy's mean and standard deviation over random, balanced samples of `count` pairs.

        Return None if the benchmark has too few pairs.
        """
        matched = self.is_correct[self.pairs.same]
        mismatched = self.is_correct[~self.pairs.same]
        if count // 2 > min(len(matched), len(mismatched)):
            return None
        rng = np.random.default_rng(0)
        accuracies = [
            100 * np.mean([rng.choice(kind, count // 2, replace=False) for kind in (matched, mismatched)])
            for _ in range(_SAMPLES)
        ]
        return float(np.mean(accuracies)), float(np.std(accuracies, ddof=1))

    @property
    def operating_point(self) -> OperatingPoint:
        """One threshold for the pairs of all folds, and each group's rates there."""
        same, groups = self.pairs.same, self.pairs.groups
        far, false_accepts = operating_far(int((~same).sum()))
        threshold = float(np.sort(self.scores[~same])[-false_accepts])
        is_accepted = self.scores >= threshold
        kinds = same, ~same, same & is_accepted, ~same & is_accepted
        rates = {
            group: GroupRates.count(*(int(kind[groups == group].sum()) for kind in kinds))
            for group in sorted({*map(str, () if groups is None else groups)} - {""})
        }
        return OperatingPoint(far, threshold, rates)


def verify(
    embeddings: Floats, pairs: Pairs, scorers: dict[str, Scorer], fit_on_folds: bool = True
) -> dict[str, VerificationResult]:
    """Return the result of each scheme in `scorers`, from the embeddings (images, d).

    `fit_on_folds` adds schemes D and E, provided that every fold can fit them.
    """
    fold_count = int(pairs.folds.max()) + 1
    fixed_scores = {scheme: _score_pairs(scorer, embeddings, pairs) for scheme, scorer in scorers.items()}
    test_scores: dict[str, Floats] = {}
    thresholds: dict[str, list[float]] = {}
    for fold in range(fold_count):
        is_test = pairs.folds == fold
        fitted_scores = _fit_and_score(embeddings, pairs, is_test) if fit_on_folds else {}
        for scheme, scores in (fixed_scores | fitted_scores).items():
            test_scores.setdefault(scheme, np.zeros(len(is_test)))[is_test] = scores[is_test]
            thresholds.setdefault(scheme, []).append(best_threshold(scores[~is_test], pairs.same[~is_test]))
    return {
        scheme: VerificationResult(pairs, test_scores[scheme], np.array(fold_thresholds))
        for scheme, fold_thresholds in thresholds.items()
        if len(fold_thresholds) == fold_count
    }


def _fit_and_score(embeddings: Floats, pairs: Pairs, is_test: Bools) -> dict[str, Floats]:
    """Return all pairs' scores by D and E, fitted on no person of a test pair, even if folds share people."""
    if pairs.people is None:
        return {}
    people = np.repeat(pairs.people, _template_sizes(pairs, len(embeddings)))
    is_train = ~np.isin(people, pairs.people[pairs.templates[is_test]])
    scorers = fold_scorers(embeddings[is_train], people[is_train])
    return {scheme: _score_pairs(scorer, embeddings, pairs) for scheme, scorer in scorers.items()}


def _score_pairs(scorer: Scorer, embeddings: Floats, pairs: Pairs) -> Floats:
    """Return each pair's score: the mean over every image of one template against each of the other's."""
    sizes = _template_sizes(pairs, len(embeddings))[:, None]
    left, right = (np.add.reduceat(factor, pairs.template_starts) / sizes for factor in scorer(embeddings))
    scores: Floats = np.einsum("ij,ij->i", left[pairs.templates[:, 0]], right[pairs.templates[:, 1]])
    return scores


def _template_sizes(pairs: Pairs, images: int) -> Ints:
    return np.diff(pairs.template_starts, append=images)


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
