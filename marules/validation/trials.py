"""The record of every trial of a run on one asset, added in batches."""

import math
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marules._internal.arrays import BoolArray, FloatArray
from marules._internal.parallel import parallel_map
from marules.errors import DataError
from marules.validation.holdout import Holdout, HoldoutSelection
from marules.validation.schema import EvidenceDict
from marules.validation.significance.accumulators import SpaAccumulator
from marules.validation.significance.alpha import AlphaRegression
from marules.validation.significance.bootstrap import (
    AggregatedSeries,
    BootstrapDistribution,
    Combination,
    StationaryBootstrap,
    split_into_batches,
)
from marules.validation.significance.moments import compute_span_sharpes, compute_total_returns, find_ruined_rows
from marules.validation.significance.return_table import parse_cash_returns

TEST_NAMES = ("hold", "cash", "alpha")
_COMBINER_KINDS = ("combiner", "selection")
_MAX_PENDING_TRIALS = 1_024


class TrialMetrics(NamedTuple):
    """A value per trial. Sharpe ratios are per bar, and NaN without variance or after ruin."""

    sharpe: FloatArray
    recent_sharpe: FloatArray
    total_return: FloatArray
    is_ruined: BoolArray


class TrialBatch(NamedTuple):
    """What the tests need of some trials: their excess returns in cells, and their loadings in the alpha regression."""

    series: AggregatedSeries
    loadings: FloatArray
    is_ruined: BoolArray


class Trials:
    """`hold` and `cash` are the simple returns of the benchmark and of cash on the scored bars, which span `years`.

    Each trial enters three SPA tests. "cash" tests its return above cash. "hold" tests that return, scaled to the
    benchmark's volatility, less the benchmark's. "alpha" tests its intercept in `AlphaRegression`. A ruined trial is
    part of their null distributions but cannot pass. Memory grows by a few numbers per trial, and not with the bars.

    `dates` are those of the scored bars, and `benchmark_name` replaces "buy-and-hold" in the verdict. With a `holdout`,
    the verdict is on the trial that the earlier bars select.
    """

    def __init__(
        self,
        hold: ArrayLike,
        cash: ArrayLike,
        years: float,
        seed: int = 0,
        resamples: int = 1000,
        block: int | None = None,
        *,
        dates: ArrayLike | None = None,
        benchmark_name: str | None = None,
        holdout: Holdout | None = None,
    ) -> None:
        self.benchmark_returns = np.array(hold, np.float64)
        bar_count = self.benchmark_returns.size
        if self.benchmark_returns.ndim != 1 or not bar_count:
            raise DataError(
                f"hold has the shape {self.benchmark_returns.shape}, and needs one return for each scored bar."
            )
        self.dates = None if dates is None else pd.DatetimeIndex(dates)
        if self.dates is not None and len(self.dates) != bar_count:
            raise DataError(f"there are {len(self.dates):,} dates for {bar_count:,} bars. Give a date per bar.")
        self.cash_returns = parse_cash_returns(cash, bar_count, years)
        self.years = float(years)
        self.benchmark_name = benchmark_name
        self.bootstrap = StationaryBootstrap(bar_count, resamples, block, seed)
        self.benchmark = self.bootstrap.aggregate_series(self.benchmark_returns[None], self.cash_returns)
        self.recent_start_index = bar_count - math.ceil(bar_count / 3)
        self.holdout = None if holdout is None else HoldoutSelection(holdout, self.cash_returns, self.years, self.dates)
        self.names: list[str] = []
        self.combiner_ids: list[int] = []

        benchmark_varies = bool(self.benchmark.standard_deviation[0])
        self._regression = AlphaRegression(self.bootstrap, self.benchmark_returns - self.cash_returns, benchmark_varies)
        self._benchmark_loadings = self._regression.compute_loadings(self.benchmark_returns[None], self.cash_returns)
        self._accumulators = {name: SpaAccumulator(self.bootstrap) for name in TEST_NAMES}
        self._metrics: list[TrialMetrics] = []
        self._alphas: list[FloatArray] = []
        self._pending: list[TrialBatch] = []
        self._resampled_count = 0

    def __len__(self) -> int:
        return len(self.names)

    @property
    def metrics(self) -> TrialMetrics:
        return TrialMetrics(*map(np.concatenate, zip(*self._metrics, strict=True)))

    @property
    def alphas(self) -> FloatArray:
        """Each trial's regression intercept, per bar."""
        self._resample_pending()
        return np.concatenate(self._alphas)

    @property
    def annualization_factor(self) -> float:
        """The factor from a Sharpe ratio per bar to one per year."""
        return math.sqrt(self.bootstrap.bar_count / self.years)

    def add(self, names: Sequence[str], returns: ArrayLike, kind: str = "rule") -> range:
        """Record net simple `returns`, a row for each of `names`, and return the ids of these trials.

        The returns are not retained, so their array is reusable. `kind` tells combiners from other trials.
        """
        returns = np.asarray(returns, np.float64)
        if len(names) != len(returns):
            raise DataError(
                f"there are {len(names):,} names and {len(returns):,} rows of returns. Give a row per name."
            )
        trial_ids = range(len(self), len(self) + len(names))
        for start in range(0, len(names), _MAX_PENDING_TRIALS):
            rows = slice(start, start + _MAX_PENDING_TRIALS)
            series = self.bootstrap.aggregate_series(returns[rows], self.cash_returns)
            loadings = self._regression.compute_loadings(returns[rows], self.cash_returns)
            self.names.extend(names[rows])
            self._record_batch(returns[rows], TrialBatch(series, loadings, find_ruined_rows(returns[rows])))
            if len(self) - self._resampled_count >= _MAX_PENDING_TRIALS:
                self._resample_pending()
        if kind in _COMBINER_KINDS:
            self.combiner_ids.extend(trial_ids)
        return trial_ids

    def get_accumulators(self) -> dict[str, SpaAccumulator]:
        """Return the SPA test of each of `TEST_NAMES`, over every trial added so far."""
        self._resample_pending()
        return self._accumulators

    def compute_adjusted_p_values(self) -> dict[str, FloatArray]:
        """Return each trial's StepM-adjusted p-value in each test. As in Hansen's test, it is 1 without a lead."""
        return {
            test_name: np.where(accumulator.statistics > 0, accumulator.compute_p_values(), 1.0)
            for test_name, accumulator in self.get_accumulators().items()
        }

    def compute_recent_sharpes(self, returns: FloatArray) -> FloatArray:
        """Return the Sharpe ratio per bar of each row of `returns` on the last third of the bars."""
        return compute_span_sharpes(returns, self.cash_returns, self.recent_start_index, self.bootstrap.bar_count)

    def select_tested_trials(self) -> Trials:
        """Return the trials that the verdict tests: these or, with a holdout, the selected one on the holdout bars."""
        holdout = self.holdout
        if holdout is None:
            return self
        bars = slice(holdout.start_index, None)
        trials = Trials(
            self.benchmark_returns[bars],
            self.cash_returns[bars],
            holdout.years,
            self.bootstrap.seed,
            self.bootstrap.resample_count,
            dates=None if self.dates is None else self.dates[bars],
            benchmark_name=self.benchmark_name,
        )
        trials.add([self.names[holdout.selected_id]], holdout.selected_returns[None])
        return trials

    def export_evidence(self) -> EvidenceDict:
        """Return the null distributions of the verdict's tests, so that a saved run can be judged with other runs."""
        trials = self.select_tested_trials()
        bootstrap = trials.bootstrap
        key = None
        if trials.dates is not None:
            settings = bootstrap.seed, bootstrap.resample_count, bootstrap.block_length
            key = sha256(repr(settings).encode() + trials.dates.to_numpy("datetime64[us]").tobytes()).hexdigest()[:16]
        null_maxima = {
            # Only a positive statistic can pass. Rounding up keeps the p-values conservative.
            name: (np.ceil(accumulator.compute_null_maxima().astype(np.float64).clip(0) * 1000) / 1000).tolist()
            for name, accumulator in trials.get_accumulators().items()
        }
        return {
            "resampling_key": key,
            "bars": bootstrap.bar_count,
            "block": bootstrap.block_length,
            "trials": len(trials),
            "null_maxima": null_maxima,
        }

    def _record_batch(self, returns: FloatArray, batch: TrialBatch) -> None:
        metrics = TrialMetrics(
            sharpe=np.where(batch.is_ruined, np.nan, batch.series.sharpe),
            recent_sharpe=np.where(batch.is_ruined, np.nan, self.compute_recent_sharpes(returns)),
            total_return=np.where(batch.is_ruined, -1.0, compute_total_returns(returns)),
            is_ruined=batch.is_ruined,
        )
        self._metrics.append(metrics)
        self._pending.append(batch)
        if self.holdout:
            self.holdout.add_batch(returns)

    def _resample_pending(self) -> None:
        if not self._pending:
            return
        series = AggregatedSeries.concatenate_rows([batch.series for batch in self._pending])
        loadings = np.concatenate([batch.loadings for batch in self._pending])
        is_ruined = np.concatenate([batch.is_ruined for batch in self._pending])
        self._pending = []
        self._resampled_count = len(self)

        batches = split_into_batches(len(is_ruined))
        results = parallel_map(lambda rows: self._resample_batch(series.select_rows(rows), loadings[rows]), batches)
        for rows, distributions in zip(batches, results, strict=True):
            for test_name, distribution in zip(TEST_NAMES, distributions, strict=True):
                self._add_distribution(test_name, distribution, is_ruined[rows])

    def _resample_batch(self, series: AggregatedSeries, loadings: FloatArray) -> list[BootstrapDistribution]:
        """Return a distribution for each of `TEST_NAMES`. All three tested series share the regression's residual."""
        residuals = self._regression.subtract_fit(series, loadings)
        scales = self._compute_volatility_scales(series)
        ones = np.ones(len(scales))
        lead_loadings = scales[:, None] * loadings - np.outer(scales > 0, self._benchmark_loadings)
        combinations = [
            Combination(self._subtract_benchmark(series), scales, lead_loadings),
            Combination(series, ones, loadings),
            Combination(residuals, ones, np.zeros_like(loadings)),
        ]
        return self.bootstrap.resample_combinations(residuals, self._regression.factors.cell_sums, combinations)

    def _add_distribution(self, test_name: str, distribution: BootstrapDistribution, is_ruined: BoolArray) -> None:
        self._accumulators[test_name].add_batch(distribution, is_ruined)
        if test_name == "alpha":
            self._alphas.append(distribution.mean)

    def _compute_volatility_scales(self, series: AggregatedSeries) -> FloatArray:
        """Return the scales that give `series` the benchmark's volatility: 1 if it has none, 0 if a series has none."""
        deviations = series.standard_deviation
        target = self.benchmark.standard_deviation[0] or deviations
        return np.divide(target, deviations, out=np.zeros(len(deviations)), where=deviations > 0)

    def _subtract_benchmark(self, series: AggregatedSeries) -> AggregatedSeries:
        """Scale each of `series` to the benchmark's volatility, and subtract the benchmark.

        The standard deviation of the result is that before the subtraction. It is only the scale of rounding error.
        """
        scales = self._compute_volatility_scales(series)
        return AggregatedSeries(
            series.cell_sums * scales[:, None] - self.benchmark.cell_sums,
            series.mean * scales - (scales > 0) * self.benchmark.mean,
            series.standard_deviation * scales,
        )
