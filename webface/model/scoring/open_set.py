"""BLUFR's metrics: the verification rate (VR) over all pairs, and open-set identification (DIR)."""

from dataclasses import dataclass

import numpy as np

from webface.model.protocols.benchmark import Trial, Trials
from webface.model.scoring.blocks import count_pairs, genuine_blocks, top_impostor_scores
from webface.model.scoring.rates import tar_at_far
from webface.model.scoring.schemes import Scorer, fold_scorers
from webface.util.arrays import Floats, Ints

VR_FAR, DIR_FAR = 1e-3, 1e-2
_ROC_FARS = np.logspace(-6, -2, 41)


@dataclass(frozen=True)
class TrialResult:
    """One trial's rates, as fractions. A rate is None if there are too few impostors to measure it."""

    vr: float | None
    dir: float | None  # the detection and identification rate at rank 1
    roc: list[float | None]  # the true-accept rate at each of `_ROC_FARS`
    genuine_pairs: int


@dataclass(frozen=True)
class OpenSetResult:
    """One scheme on BLUFR. VR and DIR are in percent: the trials' mean minus their standard deviation."""

    trials: list[TrialResult]

    @property
    def vr(self) -> float | None:
        return _mean_minus_deviation([trial.vr for trial in self.trials])

    @property
    def dir(self) -> float | None:
        return _mean_minus_deviation([trial.dir for trial in self.trials])

    @property
    def genuine_pairs(self) -> float:
        return float(np.mean([trial.genuine_pairs for trial in self.trials]))

    def roc(self) -> tuple[Floats, Floats]:
        """Return false-accept rates, and the trials' mean true-accept rate at each, as fractions."""
        return _ROC_FARS, np.array([trial.roc for trial in self.trials], float).mean(axis=0)


def run_trials(embeddings: Floats, protocol: Trials, scorers: dict[str, Scorer]) -> dict[str, OpenSetResult]:
    """Return the result of each scheme in `scorers`, and of D and E if every trial can fit them."""
    people = protocol.people
    results: dict[str, list[TrialResult]] = {}
    for trial in protocol.trials:
        train = trial.train[~np.isin(people[trial.train], people[trial.test])]
        for scheme, scorer in (scorers | fold_scorers(embeddings[train], people[train])).items():
            left, right = (factor.astype(np.float32) for factor in scorer(embeddings))
            results.setdefault(scheme, []).append(_run_trial(left, right, people, trial))
    return {
        scheme: OpenSetResult(trials)
        for scheme, trials in results.items()
        if len(trials) == len(protocol.trials)
    }


def _run_trial(left: Floats, right: Floats, people: Ints, trial: Trial) -> TrialResult:
    test = trial.test[np.argsort(people[trial.test], kind="stable")]
    tested = left[test], right[test], people[test]
    genuine = np.concatenate(list(genuine_blocks(*tested)))
    _, impostor_count = count_pairs(people[test])
    top_impostors = top_impostor_scores(*tested, int(_ROC_FARS[-1] * impostor_count) + 2)
    vr, *roc = (tar_at_far(genuine, top_impostors, impostor_count, far) for far in (VR_FAR, *_ROC_FARS))

    scores = left[trial.probes] @ right[trial.gallery].T
    top_scores = scores.max(axis=1)
    top_people = people[trial.gallery][scores.argmax(axis=1)]
    is_enrolled = np.isin(people[trial.probes], people[trial.gallery])
    # An enrolled probe whose top match is the wrong person is a miss at every threshold.
    genuine_probes = np.where(top_people == people[trial.probes], top_scores, -np.inf)[is_enrolled]
    impostor_probes = np.sort(top_scores[~is_enrolled])[::-1]
    identification_rate = tar_at_far(genuine_probes, impostor_probes, len(impostor_probes), DIR_FAR)
    return TrialResult(vr, identification_rate, roc, len(genuine))


def _mean_minus_deviation(rates: list[float | None]) -> float | None:
    percentages = 100 * np.array(rates, float)
    if np.isnan(percentages).any():  # a trial had too few impostors for this false-accept rate
        return None
    return float(percentages.mean() - (percentages.std(ddof=1) if len(percentages) > 1 else 0))
