"""Backtests every rule of a grid as a portfolio."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.parallel import parallel_map
from marules._internal.progress import ProgressCallback
from marules.engine.asset.preparation import PreparedAsset
from marules.engine.portfolio.result import PortfolioStrategyResult
from marules.engine.rule_sweep import SweepResult
from marules.portfolio.account import PortfolioSimulation, simulate_portfolio
from marules.portfolio.allocation import Allocator
from marules.portfolio.targets import AssetOrders, merge_orders
from marules.rules import build_signal_matrix, compute_strengths
from marules.trading.calendar import compute_bars_per_year, compute_year_count
from marules.trading.equity_curve import EquityCurve
from marules.trading.metrics import compute_headline_metrics
from marules.trading.sweep import EQUITY_SAMPLE_COUNT, RuleSweep, split_into_chunks

_MAX_CACHED_RETURNS = 16_000_000
_VALUES_PER_ORDER = 4


class _RuleChunk(NamedTuple):
    returns: FloatArray
    statistics: FloatArray


class PortfolioSweepResult(SweepResult):
    """The grid of `assets`, which are keyed by their index in the panel of `allocator`, on that panel's dates."""

    def __init__(
        self,
        assets: Mapping[int, PreparedAsset],
        allocator: Allocator,
        benchmark_curve: EquityCurve,
        progress: ProgressCallback,
    ) -> None:
        first_asset = next(iter(assets.values()))
        super().__init__(first_asset.rules)
        self._assets = assets
        self._allocator = allocator
        self._policy = first_asset.study.policy
        self._benchmark_curve = benchmark_curve
        self._progress = progress
        self._cached_chunks: dict[int, _RuleChunk] = {}

    @property
    def bar_count(self) -> int:
        return len(self._allocator.panel.cash_returns)

    @cached_property
    def metrics(self) -> dict[str, FloatArray]:
        dates = self._allocator.panel.curve_instants
        statistics = np.concatenate([self._get_chunk(rule_slice).statistics for rule_slice in self._rule_slices])
        years, bars_per_year = compute_year_count(dates), compute_bars_per_year(dates)
        return compute_headline_metrics(statistics, self.bar_count, years, bars_per_year)

    def backtest_rule(self, index: int) -> PortfolioStrategyResult:
        (simulation,) = self._simulate_rules(slice(index, index + 1))
        return PortfolioStrategyResult.from_simulation(self.names[index], "rule", simulation, self.rules[index])

    def sample_equity(self) -> tuple[np.ndarray, FloatArray]:
        """The equity starts at the benchmark's on the first trial bar, so that both fit one chart."""
        indices = np.unique(np.linspace(0, self.bar_count - 1, EQUITY_SAMPLE_COUNT).astype(int))
        samples = [np.cumprod(1 + returns, axis=1)[:, indices] for _, returns in self.iterate_returns()]
        initial_equity = self._benchmark_curve.equity[-self.bar_count - 1]
        return self._allocator.panel.curve_dates[indices + 1], initial_equity * np.concatenate(samples)

    def iterate_returns(self) -> Iterator[tuple[slice, FloatArray]]:
        for rule_slice in self._rule_slices:
            yield rule_slice, self._get_chunk(rule_slice).returns.copy()

    @cached_property
    def _sweeps(self) -> list[RuleSweep]:
        def build_sweep(asset: PreparedAsset) -> RuleSweep:
            signals = build_signal_matrix(asset.close.to_numpy(), asset.rules)
            return RuleSweep(asset.trial_market, signals, self._policy, asset.close)

        return list(parallel_map(build_sweep, self._assets.values()))

    @cached_property
    def _decision_rows(self) -> list[np.ndarray]:
        panel = self._allocator.panel
        return [
            panel.find_rows(index, asset.trial_market.first_decision_index) for index, asset in self._assets.items()
        ]

    @cached_property
    def _rule_slices(self) -> list[slice]:
        if not self.rules:
            return []
        value_count = self.bar_count + _VALUES_PER_ORDER * sum(sweep.mean_order_count for sweep in self._sweeps)
        if self._allocator.config.top:
            value_count += self._allocator.is_live.size
        return split_into_chunks(len(self.rules), value_count)

    def _get_chunk(self, rule_slice: slice) -> _RuleChunk:
        if rule_slice.start in self._cached_chunks:
            return self._cached_chunks[rule_slice.start]
        self._progress("simulating the rules as portfolios", rule_slice.start, len(self.rules))
        rows = [(simulation.curve.returns, simulation.statistics) for simulation in self._simulate_rules(rule_slice)]
        chunk = _RuleChunk(*map(np.array, zip(*rows, strict=True)))
        if rule_slice.start * self.bar_count < _MAX_CACHED_RETURNS:
            self._cached_chunks[rule_slice.start] = chunk
        return chunk

    def _simulate_rules(self, rule_slice: slice) -> Iterator[PortfolioSimulation]:
        allocator = self._allocator
        orders = [
            AssetOrders(index, sweep.build_orders(rule_slice), rows)
            for index, sweep, rows in zip(self._assets, self._sweeps, self._decision_rows, strict=True)
        ]
        rule_changes = merge_orders(orders, len(allocator.panel.dates))
        strengths = self._compute_strengths(rule_slice) if allocator.config.top else [None] * len(rule_changes)

        def simulate_rule(index: int) -> PortfolioSimulation:
            plan = allocator.build_plan(
                rule_changes[index], self._policy, self._policy.get_drift_limit(), strengths[index]
            )
            return simulate_portfolio(allocator.panel, plan)

        return parallel_map(simulate_rule, range(len(rule_changes)))

    def _compute_strengths(self, rule_slice: slice) -> FloatArray:
        """Return the strengths of the rules in `rule_slice`, as rules x rebalancings x assets."""
        allocator = self._allocator
        dates = allocator.panel.dates[allocator.rows]
        strengths = np.zeros((len(self.rules[rule_slice]), *allocator.is_live.shape))
        for index, asset in self._assets.items():
            bar_indices = allocator.panel.assets[index].find_latest_bars(dates)
            strengths[:, :, index] = compute_strengths(asset.close.to_numpy(), asset.rules[rule_slice], bar_indices)
        return strengths
