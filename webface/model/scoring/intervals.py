"""The confidence interval of a difference between two networks, or between two sets of training runs."""

import numpy as np
from scipy.special import stdtrit

from webface.util.arrays import Floats


def difference_interval(figures: Floats, baseline: Floats) -> tuple[float, float, float]:
    """Return the mean gain over the baseline, and the ends of its 95% interval. Both are (runs, folds).

    The variance is the sum of what the folds add, which both sides share, and what each side's runs add.
    With one run a side, only the folds count. The degrees of freedom are Welch and Satterthwaite's. A run's
    noise on a single fold is in both parts, which errs on the wide side.
    """
    by_fold = figures.mean(axis=0) - baseline.mean(axis=0)
    samples = [sample for sample in (by_fold, figures.mean(axis=1), baseline.mean(axis=1)) if len(sample) > 1]
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    mean = float(by_fold.mean())
    if not variances.any():
        return mean, mean, mean
    freedom = variances.sum() ** 2 / (variances**2 / [len(sample) - 1 for sample in samples]).sum()
    half_width = float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))
    return mean, mean - half_width, mean + half_width
