"""Backtests every rule of a grid."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from marules._internal.arrays import FloatArray
from marules.engine.asset.preparation import PreparedAsset
from marules.engine.asset.strategy_backtest import backtest_swept_rule
from marules.engine.ranking import get_comparable_sharpes, rank_strategies
from marules.engine.strategy_result import AssetStrategyResult, StrategyResult
from marules.rules import AnyRule, build_signal_matrix
from marules.trading.account import simulate_buy_and_hold
from marules.trading.metrics import compute_asset_metrics
from marules.trading.sweep import RuleSweep


class SweepResult(ABC):
    """The results of `rules`, which may be empty, on the trial bars. Each part is computed on first use."""

    def __init__(self, rules: Sequence[AnyRule]) -> None:
        self.rules = rules
        self.names = [rule.name for rule in rules]

    @cached_property
    @abstractmethod
    def metrics(self) -> dict[str, FloatArray]:
        """Each metric of `StrategyResult.metrics`, with a value per rule."""

    @property
    @abstractmethod
    def bar_count(self) -> int:
        """The number of trial bars, which are the last of the scored bars."""

    @abstractmethod
    def backtest_rule(self, index: int) -> StrategyResult:
        """Return the result of the rule at `index`, with every bar."""

    @abstractmethod
    def sample_equity(self) -> tuple[np.ndarray, FloatArray]:
        """Return some evenly spaced dates, and the rules' equity on them (rules x dates)."""

    @abstractmethod
    def iterate_returns(self) -> Iterator[tuple[slice, FloatArray]]:
        """Yield consecutive slices of the rules with their returns (rules x trial bars)."""

    @cached_property
    def best_index(self) -> int:
        """The rule with the highest Sharpe ratio over all the trial bars."""
        return int(rank_strategies(self.metrics)[0])

    @cached_property
    def median_index(self) -> int:
        """The median among the rules that have a Sharpe ratio or are ruined."""
        sharpes = get_comparable_sharpes(self.metrics)
        return int(np.argsort(-sharpes, kind="stable")[np.count_nonzero(~np.isnan(sharpes)) // 2])


class EmptySweepResult(SweepResult):
    """A grid without rules, on `bar_count` trial bars."""

    def __init__(self, bar_count: int) -> None:
        super().__init__(())
        self._bar_count = bar_count

    @cached_property
    def metrics(self) -> dict[str, FloatArray]:
        return {}

    @property
    def bar_count(self) -> int:
        return self._bar_count

    def backtest_rule(self, index: int) -> StrategyResult:
        raise IndexError(index)

    def sample_equity(self) -> tuple[np.ndarray, FloatArray]:
        return np.empty(0, "datetime64[us]"), np.empty((0, 0))

    def iterate_returns(self) -> Iterator[tuple[slice, FloatArray]]:
        return iter(())


class AssetSweepResult(SweepResult):
    """The rule grid on one asset."""

    def __init__(self, asset: PreparedAsset) -> None:
        super().__init__(asset.rules)
        self.asset = asset

    @cached_property
    def simulator(self) -> RuleSweep:
        asset = self.asset
        # The sweep copies its rows, so the whole matrix is retained only if combiners need it too.
        signals = asset.signals if asset.combiners else build_signal_matrix(asset.close.to_numpy(), asset.rules)
        return RuleSweep(asset.trial_market, signals, asset.study.policy, asset.close)

    @cached_property
    def metrics(self) -> dict[str, FloatArray]:
        return compute_asset_metrics(self.asset.trial_market, self.simulator.statistics, self.simulator.count_hits())

    @property
    def bar_count(self) -> int:
        return len(self.asset.trial_market)

    def backtest_rule(self, index: int) -> AssetStrategyResult:
        return backtest_swept_rule(self.names[index], self.rules[index], self.simulator, index)

    def sample_equity(self) -> tuple[np.ndarray, FloatArray]:
        """The equity starts at buy-and-hold's on the first trial bar, so that both fit one chart."""
        market, trial_market = self.asset.market, self.asset.trial_market
        bar_indices, equity = self.simulator.sample_equity()
        initial_equity = simulate_buy_and_hold(market).equity[trial_market.first_index - market.first_index]
        return trial_market.dates[bar_indices], equity * initial_equity

    def iterate_returns(self) -> Iterator[tuple[slice, FloatArray]]:
        return self.simulator.iterate_returns() if self.rules else iter(())
