"""Every data-snooping test of one run, from trials that are added in batches."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import BoolArray, FloatArray
from marules._internal.serialization import to_jsonable
from marules.validation.judgement import judge
from marules.validation.schema import (
    SIGNIFICANCE_LEVEL,
    ConfidenceSetDict,
    DeflatedSharpeDict,
    SpaDict,
    StepMDict,
    TestsDict,
)
from marules.validation.significance.accumulators import MAX_EXACT_TRIALS, RealityCheckAccumulator
from marules.validation.significance.bootstrap import AggregatedSeries, BootstrapDistribution, split_into_batches
from marules.validation.significance.correlation import compute_effective_count, normalize_rows
from marules.validation.significance.deflation import deflate_best_sharpe
from marules.validation.significance.direction import pesaran_timmermann
from marules.validation.significance.model_confidence_set import compute_confidence_set_p_values
from marules.validation.significance.moments import SegmentSums, sum_segments
from marules.validation.significance.overfitting import DEFAULT_SEGMENT_COUNT, estimate_overfitting
from marules.validation.trials import TrialBatch, Trials

_MAX_CONFIDENCE_SET_TRIALS = 1_000  # its work is quadratic in the number of trials
_MAX_LISTED_TRIALS = 20
_MAX_CORRELATION_SEGMENTS = 1_000


class DeepTrials(Trials):
    """`Trials` that also retain what `examine` needs: a few hundred bytes per trial, and the returns of the best."""

    def __init__(self, hold: ArrayLike, cash: ArrayLike, years: float, *args: Any, **kwargs: Any) -> None:
        super().__init__(hold, cash, years, *args, **kwargs)
        bar_count = self.bootstrap.bar_count
        self._reality_check = RealityCheckAccumulator(self.bootstrap.resample_count)
        self._overfitting_segment_count = max(1, min(DEFAULT_SEGMENT_COUNT, bar_count // 2 * 2))
        self._overfitting_sums: list[SegmentSums] = []
        self._correlation_segment_count = min(bar_count, _MAX_CORRELATION_SEGMENTS)
        self._gram_matrix = np.zeros((self._correlation_segment_count, self._correlation_segment_count))
        self._correlated_count = 0
        self._leaders = self.benchmark.select_rows(slice(0))
        self._leader_ids = np.empty(0, np.int64)
        self._best_excess_returns = np.zeros(bar_count)

    def examine(self, calls: Mapping[str, ArrayLike] | None = None, returns: ArrayLike = ()) -> dict[str, Any]:
        """Return the result of `run_tests`, with the verdict under the key "verdict"."""
        verdict = judge(self)
        return {**self.run_tests(calls, returns), "verdict": verdict.to_dict()}

    def run_tests(self, calls: Mapping[str, ArrayLike] | None = None, returns: ArrayLike = ()) -> TestsDict:
        """Run every test. `calls` maps strategy names to their predicted directions for the asset's `returns`."""
        p_values = self.compute_adjusted_p_values()
        sums = np.concatenate([part.sums for part in self._overfitting_sums])
        squares = np.concatenate([part.squares for part in self._overfitting_sums])
        return {
            "trials": len(self),
            "effective_trials": compute_effective_count(
                self._gram_matrix, self._correlated_count, self._correlation_segment_count
            ),
            "resamples": self.bootstrap.resample_count,
            "block": self.bootstrap.block_length,
            "level": SIGNIFICANCE_LEVEL,
            "spa": {name: self._summarize_spa(name, p_values[name]) for name in ("hold", "cash")},
            "reality_check": {
                "p_value": self._reality_check.compute_p_value(),
                "best": self.names[self._reality_check.best_index],
            },
            "stepm": self._summarize_stepm(np.maximum(p_values["hold"], p_values["cash"])),
            "confidence_set": self._compute_confidence_set(),
            "deflated_sharpe": self._compute_deflated_sharpe(),
            "overfitting": estimate_overfitting(sums, squares, self.bootstrap.bar_count).to_dict(),
            "direction": {name: pesaran_timmermann(sides, returns).to_dict() for name, sides in (calls or {}).items()},
        }

    def _record_batch(self, returns: FloatArray, batch: TrialBatch) -> None:
        super()._record_batch(returns, batch)
        first_id = len(self) - len(returns)
        aggregated = batch.series
        is_solvent = ~batch.is_ruined
        sums, squares, bar_counts = sum_segments(returns, self.cash_returns, self._overfitting_segment_count)
        self._overfitting_sums.append(SegmentSums(sums[is_solvent], squares[is_solvent], bar_counts))
        segments = sum_segments(returns, self.cash_returns, self._correlation_segment_count)
        normalized = normalize_rows((segments.sums / segments.bar_counts)[aggregated.standard_deviation > 0])
        self._gram_matrix += normalized.T @ normalized
        self._correlated_count += len(normalized)

        candidates = AggregatedSeries.concatenate_rows([self._leaders, aggregated.select_rows(is_solvent)])
        candidate_ids = np.concatenate([self._leader_ids, first_id + np.flatnonzero(is_solvent)])
        leader_count = min(_MAX_CONFIDENCE_SET_TRIALS, np.count_nonzero(candidates.standard_deviation))
        leaders = np.argsort(-candidates.sharpe, kind="stable")[:leader_count]
        self._leaders = candidates.select_rows(leaders)
        self._leader_ids = candidate_ids[leaders]
        if leader_count and self._leader_ids[0] >= first_id:
            self._best_excess_returns = returns[self._leader_ids[0] - first_id] - self.cash_returns

    def _add_distribution(self, test_name: str, distribution: BootstrapDistribution, is_ruined: BoolArray) -> None:
        super()._add_distribution(test_name, distribution, is_ruined)
        if test_name == "hold":
            self._reality_check.add_batch(distribution, is_ruined)

    def _summarize_spa(self, test_name: str, p_values: FloatArray) -> SpaDict:
        statistics = self.get_accumulators()[test_name].statistics
        best_id = int(statistics.argmax())
        return {
            "p_value": float(p_values.min()),
            "statistic": to_jsonable(statistics[best_id]),
            "best": self.names[best_id] if statistics[best_id] > -np.inf else None,
        }

    def _summarize_stepm(self, p_values: FloatArray) -> StepMDict:
        listed_ids = np.lexsort((-np.nan_to_num(self.metrics.sharpe, nan=-np.inf), p_values))[:_MAX_LISTED_TRIALS]
        summary: StepMDict = {
            "count": int(np.count_nonzero(p_values < SIGNIFICANCE_LEVEL)),
            "selected": [self.names[trial_id] for trial_id in listed_ids if p_values[trial_id] < SIGNIFICANCE_LEVEL],
            "p_values": {self.names[trial_id]: float(p_values[trial_id]) for trial_id in listed_ids},
        }
        if len(self) > MAX_EXACT_TRIALS:
            summary["used"] = MAX_EXACT_TRIALS
        return summary

    def _compute_confidence_set(self) -> ConfidenceSetDict:
        """Compare Sharpe ratios: the leading trials are scaled to the benchmark's volatility, and it competes too."""
        candidates = self._subtract_benchmark(AggregatedSeries.concatenate_rows([self.benchmark, self._leaders]))
        batches = map(candidates.select_rows, split_into_batches(len(candidates.mean)))
        p_values = compute_confidence_set_p_values(map(self.bootstrap.resample_means, batches))
        member_ids = self._leader_ids[p_values[1:] >= SIGNIFICANCE_LEVEL]
        summary: ConfidenceSetDict = {
            "count": len(member_ids),
            "of": len(self._leader_ids),
            "selected": [self.names[trial_id] for trial_id in member_ids[:_MAX_LISTED_TRIALS]],
            "includes_hold": bool(p_values[0] >= SIGNIFICANCE_LEVEL),
            "hold_p_value": float(p_values[0]),
        }
        if np.count_nonzero(~np.isnan(self.metrics.sharpe)) > _MAX_CONFIDENCE_SET_TRIALS:
            summary["used"] = _MAX_CONFIDENCE_SET_TRIALS
        return summary

    def _compute_deflated_sharpe(self) -> DeflatedSharpeDict:
        """Deflate the best Sharpe ratio, and annualize the result where the bars span at least a year."""
        result = deflate_best_sharpe(self.names, self.metrics.sharpe, self._best_excess_returns)
        annualization = self.annualization_factor if self.years >= 1 else np.nan
        return {
            **result.to_dict(),
            "sharpe": to_jsonable(result.sharpe * annualization),
            "threshold": to_jsonable(result.threshold * annualization),
        }
