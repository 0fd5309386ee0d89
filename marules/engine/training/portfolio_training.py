"""Trains each combiner once on all the assets of a portfolio, and gives each asset its scores."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from marules._internal.arrays import IndexArray
from marules._internal.parallel import parallel_map
from marules._internal.progress import ProgressCallback, ignore_progress
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.asset.preparation import PooledScores
from marules.engine.asset.scoring_window import find_start_index, get_min_training_rows
from marules.engine.portfolio.sources import make_panel_asset
from marules.engine.strategies import Strategy, get_refit_bars, resolve_combiners, resolve_grid
from marules.engine.training.error_estimates import CombinerErrors, collect_errors
from marules.engine.training.model_selection import get_estimator_options, select_by_error
from marules.engine.training.pooled import PooledAsset, PooledTraining, PooledWalkForward, find_first_decision
from marules.engine.training.rule_importance import RuleWeights
from marules.errors import OptionError
from marules.portfolio.calendar import build_union_calendar
from marules.portfolio.risk_target import estimate_asset_volatility
from marules.prices import Prices
from marules.rules import AnyRule, build_signal_matrix


class JointTraining:
    """The walk-forward fits of the combiners of `study` on the pooled rows of `histories`."""

    def __init__(
        self,
        study: Study,
        command: Command,
        histories: Sequence[Prices],
        progress: ProgressCallback,
        delays_tables: bool = False,
    ) -> None:
        self.study = study
        self._command = command
        self._progress = progress
        self._calendar = pd.DatetimeIndex(build_union_calendar([prices.bars.index.values for prices in histories]))
        grids = [resolve_grid(study, prices, delays_tables) for prices in histories]
        self.rules = _check_same_rules(histories, grids)
        self._assets = list(parallel_map(self._build_pooled_asset, zip(histories, grids, strict=True)))
        mean_cost = float(np.mean([asset.cost for asset in self._assets]))
        execution = replace(study.execution, cost=mean_cost, slippage=0.0)
        self.combiners = resolve_combiners(replace(study, execution=execution), command)
        self._models: dict[str, Any] = {combiner.score_name: combiner.source for combiner in self.combiners}
        self._min_rows = get_min_training_rows(study, histories[0].bars)
        self._start_decision = self._find_start_decision(histories)
        self._refit = get_refit_bars(study, histories[0].bars.index)

    @cached_property
    def has_enough_rows(self) -> bool:
        """Whether the combiners can be trained. No other member may be used unless they can."""
        dates = np.unique(np.concatenate([asset.dates[asset.warm_up :] for asset in self._assets]))
        return len(dates) > self._min_rows + self.study.horizon

    @cached_property
    def _training(self) -> PooledTraining:
        study = self.study
        return PooledTraining(
            self._assets,
            window=None if study.has_expanding_window else study.window,
            refit=self._refit,
            min_rows=self._min_rows,
            horizon=study.horizon,
            seed=study.seed,
            first_decision=max(find_first_decision(self._assets, self._min_rows, study.horizon), self._start_decision),
        )

    @cached_property
    def results(self) -> dict[str, PooledWalkForward]:
        return self._training.run_walk_forward(self._models, self._progress)

    @cached_property
    def selected_combiners(self) -> IndexArray | None:
        """The index of the combiner that `--select` follows on each date of the calendar; None without a selection."""
        if not self.study.select or self._command.runs_one_strategy:
            return None
        decisions = range(self._training.first_decision, len(self._calendar))
        selected = select_by_error(
            self.study, self.combiners, self._estimate_selection_error, decisions, self._min_rows, self._progress
        )
        return np.append(np.zeros(self._training.first_decision, np.int64), selected)

    @cached_property
    def errors(self) -> dict[str, CombinerErrors]:
        """The error estimates on the pooled rows, by strategy name."""
        last_date = len(self._calendar) - 1
        all_estimates = self._training.estimate_errors(list(self._models.values()), last_date, self._progress)
        errors = {}
        for name, estimates in zip(self._models, all_estimates, strict=True):
            scores = self.results[name].scores
            window_error = self._training.compute_walk_forward_error(scores, last_date)
            total_error = self._training.compute_walk_forward_error(scores, last_date, whole_history=True)
            errors[name] = collect_errors(estimates, window_error, total_error)
        return {combiner.name: errors[combiner.score_name] for combiner in self.combiners}

    @cached_property
    def rule_weights(self) -> list[RuleWeights]:
        weights = []
        for combiner in self.combiners:
            result = self.results[combiner.score_name]
            weights.append(RuleWeights(combiner, self.rules, self._calendar[result.refit_dates], result.weights))
        return weights

    def compute_always_up_error(self) -> float:
        """Return the error rate of always predicting up, on the rows of the walk-forward errors."""
        scores = [np.ones(len(asset.close)) for asset in self._assets]
        return self._training.compute_walk_forward_error(scores, len(self._calendar) - 1)[0]

    def get_asset_scores(self, asset_index: int) -> PooledScores:
        """Return the scores of the history at `asset_index`."""
        asset = self._assets[asset_index]
        first_index = max(asset.warm_up, int(asset.dates.searchsorted(self._training.first_decision)))
        scores = {name: result.scores[asset_index] for name, result in self.results.items()}
        selected = None if self.selected_combiners is None else self.selected_combiners[asset.dates]
        return PooledScores(first_index, scores, selected)

    def _build_pooled_asset(self, item: tuple[Prices, Sequence[AnyRule]]) -> PooledAsset:
        prices, grid = item
        close = prices.bars["close"].to_numpy()
        asset = make_panel_asset(self.study, prices)
        return PooledAsset(
            signals=build_signal_matrix(close, grid),
            close=close,
            volatility=estimate_asset_volatility(asset),
            dates=self._calendar.values.searchsorted(asset.dates),
            warm_up=min(max(rule.warm_up for rule in grid), len(close)),
            cost=asset.execution.total_cost_rate,
        )

    def _find_start_decision(self, histories: Sequence[Prices]) -> int:
        """Return the first date on which any asset decides a target that `--start` scores."""
        lag = self.study.execution.execution_lag
        return min(
            int(asset.dates[max(find_start_index(self.study, prices) - lag, 0)])
            for asset, prices in zip(self._assets, histories, strict=True)
        )

    def _estimate_selection_error(self, combiner: Strategy, date: int) -> float | None:
        estimator = str(self.study.select)
        if estimator == "walk-forward":
            return self._training.compute_walk_forward_error(self.results[combiner.score_name].scores, date)[0]
        options = get_estimator_options(estimator)
        (estimates,) = self._training.estimate_errors([combiner.source], date, ignore_progress, **options)
        return getattr(estimates, estimator)


def _check_same_rules(histories: Sequence[Prices], grids: Sequence[Sequence[AnyRule]]) -> Sequence[AnyRule]:
    """Return the first of `grids`. Raise OptionError if it is empty, or if another asset has other rules."""
    expected_names = [rule.name for rule in grids[0]]
    if not expected_names:
        raise OptionError("a combiner combines rules, and --rules is none. Name a grid such as trend.")
    for prices, grid in zip(histories, grids, strict=True):
        if [rule.name for rule in grid] != expected_names:
            raise OptionError(
                f"pooled training needs the same rules on every asset, and {prices.symbol} has other rules than"
                f" {histories[0].symbol}. Pass --training per-asset."
            )
    return grids[0]
