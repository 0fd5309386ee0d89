"""Streaming forms of Hansen's SPA test, Romano and Wolf's StepM and White's Reality Check."""

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray
from marules.validation.significance.bootstrap import (
    BootstrapDistribution,
    StationaryBootstrap,
    compute_tail_probability,
)
from marules.validation.significance.bootstrap_kernels import Float32Array

MAX_EXACT_TRIALS = 2_500


class SpaAccumulator:
    """Keeps the null statistics of the `retained_count` leading trials, and only the maximum over all the others.

    The test of the best trial is exact for any number of trials. The p-value of a trial that was not retained is an
    upper bound. `recentering_threshold` defaults to Hansen's consistent choice.
    """

    def __init__(
        self,
        bootstrap: StationaryBootstrap,
        retained_count: int = MAX_EXACT_TRIALS,
        recentering_threshold: float | None = None,
    ) -> None:
        self._bootstrap = bootstrap
        self._retained_count = retained_count
        self._threshold = bootstrap.recentering_threshold if recentering_threshold is None else recentering_threshold
        self._statistics: list[FloatArray] = [np.empty(0)]
        self._retained_batches: list[tuple[FloatArray, Float32Array]] = [
            (np.empty(0), np.empty((0, bootstrap.resample_count), np.float32))
        ]
        self._discarded_maxima = np.full(bootstrap.resample_count, -np.inf, np.float32)

    @property
    def statistics(self) -> FloatArray:
        """The t-statistic of each trial, in the order of addition."""
        return np.concatenate(self._statistics)

    def add_batch(self, distribution: BootstrapDistribution, is_excluded: BoolArray | bool = False) -> None:
        """Add the trials of `distribution`. One that `is_excluded` enters the null distribution but cannot pass."""
        statistics = np.where(is_excluded, -np.inf, distribution.statistics)
        self._statistics.append(statistics)
        self._retained_batches.append((statistics, distribution.compute_null_statistics(self._threshold)))
        if sum(len(batch_statistics) for batch_statistics, _ in self._retained_batches) > 2 * self._retained_count:
            self._merge_batches()

    def compute_null_maxima(self) -> Float32Array:
        """Return the largest null statistic of each resample."""
        return np.maximum(self._merge_batches().max(axis=0, initial=-np.inf), self._discarded_maxima)

    def compute_p_values(self) -> FloatArray:
        """Return each trial's StepM-adjusted p-value. Their minimum is the p-value of the SPA test."""
        null_statistics = self._merge_batches()
        resample_count = self._bootstrap.resample_count
        statistics = self.statistics
        order = np.argsort(-statistics, kind="stable")
        ranked_statistics = statistics[order]

        exceedance_counts = resample_count - np.sort(self._discarded_maxima).searchsorted(ranked_statistics)
        # At each step, the maximum is over that trial and all those that rank below it.
        maxima = np.maximum(null_statistics, self._discarded_maxima)
        for rank in reversed(range(len(maxima) - 1)):  # several times as fast as `accumulate` along the first axis
            np.maximum(maxima[rank], maxima[rank + 1], out=maxima[rank])
        exceedance_counts[: len(maxima)] = np.count_nonzero(maxima >= ranked_statistics[: len(maxima), None], axis=1)

        step_p_values = (exceedance_counts + 1) / (resample_count + 1)
        for rank in np.flatnonzero(exceedance_counts == 0).tolist():
            tail_probability = compute_tail_probability(ranked_statistics[rank], self._bootstrap.block_count)
            bonferroni_bound = (len(order) - rank) * tail_probability
            step_p_values[rank] = min(step_p_values[rank], bonferroni_bound)
        p_values = np.empty(len(order))
        p_values[order] = np.maximum.accumulate(step_p_values)
        return p_values

    def _merge_batches(self) -> Float32Array:
        """Discard all but the leading trials, and return their null statistics in descending order of t-statistic."""
        if len(self._retained_batches) > 1:
            statistics, null_statistics = map(np.concatenate, zip(*self._retained_batches, strict=True))
            retained, discarded = np.split(np.argsort(-statistics, kind="stable"), [self._retained_count])
            batch_maxima = null_statistics[discarded].max(axis=0, initial=-np.inf)
            self._discarded_maxima = np.maximum(self._discarded_maxima, batch_maxima)
            self._retained_batches = [(statistics[retained], null_statistics[retained])]
        return self._retained_batches[0][1]


class RealityCheckAccumulator:
    """Compares the highest unstudentized mean with resamples that are each centred on their sample mean."""

    def __init__(self, resample_count: int) -> None:
        self.statistic = -np.inf
        self.best_index = 0
        self._trial_count = 0
        self._null_maxima = np.full(resample_count, -np.inf)

    def add_batch(self, distribution: BootstrapDistribution, is_excluded: BoolArray | bool = False) -> None:
        """Add the trials of `distribution`. One that `is_excluded` enters the null distribution but cannot pass."""
        means = np.where(is_excluded, -np.inf, distribution.mean)
        if means.max() > self.statistic:
            self.statistic = float(means.max())
            self.best_index = self._trial_count + int(means.argmax())
        self._trial_count += len(means)
        self._null_maxima = np.maximum(self._null_maxima, distribution.mean_shifts.max(axis=0))

    def compute_p_value(self) -> float:
        tolerance = 1e-5 * np.abs(self._null_maxima).mean()  # resamples are summed in single precision
        exceedance_count = int(np.count_nonzero(self._null_maxima >= self.statistic - tolerance))
        return (exceedance_count + 1) / (len(self._null_maxima) + 1)
