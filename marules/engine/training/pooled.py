"""Pooled training: one model for all assets, refitted on every row whose label is known at the decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.limits import check_memory
from marules._internal.progress import ProgressCallback, ignore_progress
from marules.combiners.walk_forward import fit_models
from marules.engine.training.error_estimates import ErrorRate
from marules.engine.training.label_errors import estimate_label_errors
from marules.errors import DataError
from marules.resampling import Panel, PanelRows, Timeline, WalkForward
from marules.rules import SignalMatrix
from marules.trading.direction import compute_direction_labels, compute_sides
lazy from marules.validation import ErrorEstimates

# Returns are scaled to this yearly volatility, that of a stock index, so that a penalty that suits one asset's returns
# also suits the pooled ones.
_REFERENCE_VOLATILITY = 0.16
_NEVER = np.iinfo(np.int64).max  # the label end of a row that is scored but never trained on
_MAX_DATES_PER_BAR = 4  # this and the next limit the span of a label, which a long closure would stretch
_MAX_CLOSURE_DATES = 60
_BYTES_PER_ROW = 250


class PooledAsset(NamedTuple):
    """One asset's inputs, with a row or value per bar. `dates` index the calendar that all assets share."""

    signals: SignalMatrix
    close: FloatArray
    volatility: FloatArray  # yearly, known at each close; NaN where unknown
    dates: IndexArray
    warm_up: int
    cost: float  # per side


class PooledWalkForward(NamedTuple):
    """A combiner's scores for each bar of each asset, and the date and rule weights of each refit."""

    scores: list[FloatArray]  # 0 before the asset's warm-up ends, and before the first decision
    refit_dates: IndexArray
    weights: FloatArray  # refits x rules


def find_first_decision(assets: Sequence[PooledAsset], min_rows: int, horizon: int) -> int:
    """Return the first date on which the labels of `min_rows` dates of `assets` can be known."""
    dates = np.unique(np.concatenate([asset.dates[asset.warm_up :] for asset in assets]))
    if len(dates) <= min_rows + horizon:
        raise DataError(
            f"pooled training needs {min_rows + horizon + 1:,} dates after the rules' warm-up, and the assets have"
            f" {len(dates):,}. Use a longer history, or shorter rules."
        )
    return int(dates[min_rows + horizon])


@dataclass(frozen=True, eq=False)
class PooledTraining:
    """The rows of `assets`, one asset after another. `window`, `refit` and `min_rows` count dates.

    A row pairs an asset's signals at a close with its return over the next `horizon` bars, scaled by its volatility at
    that close. A combiner's `cost` is taken as that of an asset with the mean cost.
    """

    assets: Sequence[PooledAsset]
    window: int | None
    refit: int
    min_rows: int
    horizon: int
    seed: int
    first_decision: int

    def run_walk_forward(self, models: Mapping[str, Any], progress: ProgressCallback) -> dict[str, PooledWalkForward]:
        """Return the walk-forward result of each of `models`, which are unfitted combiners by name."""
        splitter = WalkForward(self.window, self.refit, self.min_rows, self.horizon, self.first_decision)
        dates = self._timeline.times
        refit_dates = dates[dates >= self.first_decision][:: self.refit]
        if not len(self._find_known_rows(self.first_decision)):
            raise DataError(
                "no asset has a known return and volatility before the first decision. Use a later --start."
            )
        results = fit_models(models, self._signals, self._returns, splitter, progress, self._rows)
        return {
            name: PooledWalkForward(self._split_by_asset(scores), refit_dates, weights)
            for name, (scores, weights) in results.items()
        }

    def estimate_errors(
        self,
        models: Sequence[Any],
        date: int,
        progress: ProgressCallback = ignore_progress,
        cv: bool = True,
        bootstrap: bool = True,
    ) -> list[ErrorEstimates]:
        """Estimate the 0/1 loss of each of `models` on the training window at `date`, by `cv`, `bootstrap` or both."""
        rows = self._find_known_rows(date)
        estimate = partial(estimate_label_errors, horizon=self.horizon, seed=self.seed, cv=cv, bootstrap=bootstrap)
        return estimate(
            models, self._signals.select_rows(rows), self._returns[rows], self._rows[rows], progress=progress
        )

    def compute_walk_forward_error(
        self, scores: Sequence[FloatArray], date: int, whole_history: bool = False
    ) -> ErrorRate:
        """Return the error rate of `scores` on the training window at `date` or, if `whole_history`, before `date`.

        The standard error is clustered by blocks of `horizon` dates, since the assets' errors are correlated.
        """
        rows = self._timeline.get_known_rows(date, self.horizon, None if whole_history else self.window)
        dates = self._rows.panel.dates[rows]
        rows = rows[dates >= self.first_decision]
        if not len(rows):
            return ErrorRate(np.nan, np.nan)
        sides = [compute_sides(values[asset.warm_up :]) for asset, values in zip(self.assets, scores, strict=True)]
        is_wrong = np.concatenate(sides)[rows] != compute_direction_labels(self._returns[rows])
        error_rate = is_wrong.mean()
        block_sums = np.bincount(self._timeline.row_times[rows] // self.horizon, is_wrong - error_rate)
        return ErrorRate(float(error_rate), float(np.sqrt(block_sums @ block_sums) / len(rows)))

    @cached_property
    def _signals(self) -> SignalMatrix:
        if any(list(asset.signals.names) != list(self.assets[0].signals.names) for asset in self.assets):
            raise DataError("pooled training needs the same rules on every asset. Use --training per-asset.")
        row_count = sum(len(asset.close) for asset in self.assets)
        edge_count = sum(len(asset.signals.edges) for asset in self.assets)
        remedy = "Use fewer assets or rules, or --training per-asset."
        check_memory(_BYTES_PER_ROW * row_count + 24 * edge_count, f"pooled training on {row_count:,} rows", remedy)
        return SignalMatrix.stack_rows([asset.signals.slice_from(asset.warm_up) for asset in self.assets])

    @cached_property
    def _returns(self) -> FloatArray:
        """NaN where the horizon has not ended or the volatility is unknown."""
        parts = []
        for asset in self.assets:
            returns = np.full(len(asset.close), np.nan)
            returns[: -self.horizon] = asset.close[self.horizon :] / asset.close[: -self.horizon] - 1
            parts.append((returns * _REFERENCE_VOLATILITY / asset.volatility)[asset.warm_up :])
        return np.concatenate(parts)

    @cached_property
    def _rows(self) -> PanelRows:
        mean_cost = np.mean([asset.cost for asset in self.assets])
        date_parts, label_end_parts, cost_factor_parts = [], [], []
        for asset in self.assets:
            dates = asset.dates[asset.warm_up :]
            label_ends = np.full(len(dates), _NEVER)
            label_ends[: -self.horizon] = dates[self.horizon :]
            relative_cost = asset.cost / mean_cost if mean_cost else 1.0
            cost_factors = np.nan_to_num(relative_cost * _REFERENCE_VOLATILITY / asset.volatility[asset.warm_up :])
            cost_factors[:1] = 0  # a signal that differs from the previous asset's last one is not a trade
            date_parts.append(dates)
            label_end_parts.append(label_ends)
            cost_factor_parts.append(cost_factors)
        panel = Panel(*map(np.concatenate, (date_parts, label_end_parts, cost_factor_parts)))
        spans_closure = panel.label_ends - panel.dates > _MAX_DATES_PER_BAR * self.horizon + _MAX_CLOSURE_DATES
        panel.label_ends[spans_closure | ~np.isfinite(self._returns)] = _NEVER
        return PanelRows.from_indices(panel, np.arange(len(panel.dates)))

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline.from_rows(self._rows, self._rows)

    def _find_known_rows(self, date: int) -> IndexArray:
        return self._timeline.get_known_rows(date, self.horizon, self.window)

    def _split_by_asset(self, row_values: FloatArray) -> list[FloatArray]:
        """Return `row_values` as a value per bar of each asset, 0 in its warm-up."""
        row_starts = np.cumsum([len(asset.close) - asset.warm_up for asset in self.assets[:-1]], dtype=np.int64)
        parts = zip(self.assets, np.split(row_values, row_starts), strict=True)
        return [np.concatenate([np.zeros(asset.warm_up), values]) for asset, values in parts]
