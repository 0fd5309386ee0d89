"""The model confidence set of Hansen, Lunde and Nason, with the range statistic."""

from collections.abc import Iterable

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.limits import check_memory
from marules.validation.significance.bootstrap import BootstrapDistribution
from marules.validation.significance.bootstrap_kernels import count_range_exceedances


def compute_confidence_set_p_values(distributions: Iterable[BootstrapDistribution]) -> FloatArray:
    """Return each trial's p-value: the highest significance level at which it stays in the set.

    The elimination order depends on the sample alone. In reverse order, each resample's range statistic needs only
    the pairs of the trial that is added, so the work is one pass over all pairs.
    """
    batches = [(distribution.mean, distribution.mean_shifts) for distribution in distributions]
    means, mean_shifts = map(np.concatenate, zip(*batches, strict=True))
    trial_count, resample_count = mean_shifts.shape
    check_memory(48.0 * trial_count**2, f"the confidence set of {trial_count:,} trials", "Use fewer trials.")
    largest_error = np.sqrt((mean_shifts**2).mean(axis=1)).max() or 1.0
    means = means / largest_error
    mean_shifts = mean_shifts / largest_error

    covariances = mean_shifts @ mean_shifts.T / resample_count
    variance_sums = np.add.outer(covariances.diagonal(), covariances.diagonal())
    difference_variances = variance_sums - 2 * covariances
    has_variance = difference_variances > 1e-10 * variance_sums
    scales = has_variance / np.sqrt(np.where(has_variance, difference_variances, 1))
    deficits = means - means[:, None]
    deterministic_statistics = np.where(deficits > 1e-6, np.inf, 0)
    order, statistics = _find_elimination_order(np.where(has_variance, deficits * scales, deterministic_statistics))

    exceedance_counts = np.zeros(trial_count, np.int64)
    ordered_scales = scales[np.ix_(order, order)].astype(np.float32)
    ranges = np.zeros(resample_count, np.float32)
    count_range_exceedances(
        mean_shifts[order].astype(np.float32), ordered_scales, statistics, ranges, exceedance_counts
    )
    p_values = np.empty(trial_count)
    p_values[order] = np.maximum.accumulate((exceedance_counts + 1) / (resample_count + 1))
    return p_values


def _find_elimination_order(deficits: FloatArray) -> tuple[IndexArray, FloatArray]:
    """Return the trial eliminated at each step, and its largest deficit against a remaining trial.

    `deficits[i, j]` is the number of standard errors by which trial i trails trial j. It is overwritten.
    """
    trial_count = len(deficits)
    order = np.empty(trial_count, np.int64)
    statistics = np.empty(trial_count)
    best_competitors = deficits.argmax(axis=1)
    largest_deficits = deficits.max(axis=1)
    is_eliminated = np.zeros(trial_count, bool)
    for step in range(trial_count):
        worst = largest_deficits.argmax()
        order[step] = worst
        statistics[step] = largest_deficits[worst]
        is_eliminated[worst] = True
        largest_deficits[worst] = -np.inf
        deficits[:, worst] = -np.inf
        stale = np.flatnonzero((best_competitors == worst) & ~is_eliminated)
        best_competitors[stale] = deficits[stale].argmax(axis=1)
        largest_deficits[stale] = deficits[stale].max(axis=1)
    return order, statistics
