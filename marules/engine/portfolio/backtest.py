"""Backtests a study as a portfolio: its assets' targets, or the user's weights, in one account."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules._internal.progress import ProgressCallback
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.evaluation import Evaluation, PortfolioMember
from marules.engine.portfolio.benchmark import backtest_benchmark
from marules.engine.portfolio.inputs import PortfolioInputs
from marules.engine.portfolio.result import PortfolioStrategyResult
from marules.engine.portfolio.sources import make_panel_asset
from marules.engine.rule_sweep import EmptySweepResult, SweepResult
from marules.engine.strategy_result import StrategyResult
from marules.errors import DataError
from marules.portfolio.account import simulate_portfolio
from marules.portfolio.allocation import AllocationConfig, Allocator
from marules.portfolio.calendar import build_union_calendar
from marules.portfolio.panel import PricePanel
from marules.portfolio.targets import AssetOrders, merge_orders
from marules.portfolio.weights_table import WeightsTable, build_table_plan
from marules.prices import Prices, check_rate_coverage, format_dates
from marules.results import TableName
from marules.results.details import AssetDetails
from marules.results.schema import BENCHMARK_NAME, StrategyKind, SummaryExtras
from marules.rules import compute_strengths
from marules.trading.account import build_orders
from marules.trading.market import Market
from marules.trading.next_position import NextPosition
from marules.validation.schema import PORTFOLIO_SYMBOL
lazy from marules.engine.portfolio.charts import build_portfolio_details
lazy from marules.engine.portfolio.notes import list_portfolio_notes
lazy from marules.engine.portfolio.sweep import PortfolioSweepResult
lazy from marules.portfolio.next_positions import compute_next_positions, find_last_change_dates

WEIGHTS_NAME = "weights"

_MIN_SCORED_BARS = 2
_MAX_SWEEP_WEIGHTS = 10_000_000  # of the rules of a sweep, only as many have their weights kept as fit in this


class PortfolioPosition(NamedTuple):
    """The next position in one symbol. `score` is None for the safe asset and for the user's weights."""

    prices: Prices
    cost_rate: float
    position: NextPosition
    score: float | None
    since: np.datetime64  # the date of the last change of its target


class PortfolioEvaluation(Evaluation):
    """The portfolio of `inputs`. `members` has an entry for each of `inputs.prices`."""

    table_names: tuple[TableName, ...] = ("leaderboard", "returns", "weights")

    def __init__(
        self,
        study: Study,
        command: Command,
        inputs: PortfolioInputs,
        members: Sequence[PortfolioMember],
        progress: ProgressCallback,
    ) -> None:
        super().__init__(study, command, PORTFOLIO_SYMBOL, progress)
        self.inputs = inputs
        # An asset whose history is too short for some strategy never becomes live. The keys index the panel.
        strategy_count = max((len(member.targets) for member in members), default=0)
        self.members = {index: member for index, member in enumerate(members) if len(member.targets) == strategy_count}
        if not command.runs_one_strategy:
            self.members = self._select_members_with_all_rules()
        self._check_strategy_names()
        self._panel_assets = [make_panel_asset(study, prices) for prices in inputs.traded]
        self._calendar = build_union_calendar([asset.dates for asset in self._panel_assets])
        self._safe_index = -1 if inputs.safe_asset is None else len(inputs.assets)
        if inputs.weights is None:
            self.allocator = self._build_allocator(
                {index: member.asset.market for index, member in self.members.items()}
            )
            self._table_plan = None
        else:
            panel = self._build_panel(self._find_first_table_row(inputs.weights))
            first_rows = panel.dates.searchsorted([asset.dates[0] for asset in panel.assets])
            first_rows[len(inputs.assets) :] = len(panel.dates)
            self.allocator = Allocator(panel, first_rows, AllocationConfig())
            self._table_plan = build_table_plan(inputs.weights, panel, self._safe_index)
        self._rate_notes: list[str] = []  # members check the rates, and carry their notes, themselves
        if isinstance(study.cash_rate, pd.Series) and not members:
            scored_dates = pd.DatetimeIndex(self.allocator.panel.curve_dates[1:])
            self._rate_notes = [*study.cash_rate.attrs["notes"], *check_rate_coverage(study.cash_rate, scored_dates)]
        if inputs.benchmark is not None:
            _ = self.benchmark  # a benchmark that does not cover the dates is refused at the call

    @cached_property
    def benchmark(self) -> PortfolioStrategyResult:
        panel = self.allocator.panel
        if self.inputs.benchmark is not None:
            return backtest_benchmark(
                self.inputs.benchmark, self.study, panel.curve_dates, self.inputs.assets[0].timezone
            )
        simulation = simulate_portfolio(panel, self.allocator.build_benchmark_plan(self.study.policy))
        label = None if self._table_plan is None else "equal weights"
        return PortfolioStrategyResult.from_simulation(BENCHMARK_NAME, "benchmark", simulation, label=label)

    @cached_property
    def strategies(self) -> list[PortfolioStrategyResult]:
        if self._table_plan is not None:
            simulation = simulate_portfolio(self.allocator.panel, self._table_plan)
            return [PortfolioStrategyResult.from_simulation(WEIGHTS_NAME, "signal", simulation)]
        return [self._backtest_strategy(name) for name in next(iter(self.members.values())).targets]

    @cached_property
    def sweep(self) -> SweepResult:
        assets = {index: member.asset for index, member in self._select_members_with_all_rules().items()}
        if not any(asset.rules for asset in assets.values()):
            return EmptySweepResult(len(self.allocator.panel.cash_returns))
        allocator = self.allocator
        if len(assets) < len(self.members) or any(asset.trial_market is not asset.market for asset in assets.values()):
            markets = {index: asset.trial_market for index, asset in assets.items()}
            allocator = self._build_allocator(markets, allocator.panel)
        return PortfolioSweepResult(assets, allocator, self.benchmark.curve, self.progress)

    @cached_property
    def notes(self) -> list[str]:
        return list_portfolio_notes(self.study, self.inputs, self.allocator, self._get_focus()) + self._rate_notes

    def build_table(self, name: TableName) -> pd.DataFrame:
        if name != "weights":
            return super().build_table(name)
        panel = self.allocator.panel
        strategies: Sequence[StrategyResult] = self.strategies
        if not strategies:
            strategies = self.ranked_strategies[: max(_MAX_SWEEP_WEIGHTS // panel.close.size, 1)]
        columns = {
            strategy.name: strategy.simulation.compute_weights()[1:].T.ravel()
            for strategy in strategies
            if isinstance(strategy, PortfolioStrategyResult)
        }
        symbol_codes, date_codes = np.indices((len(panel.assets), len(panel.cash_returns)), np.int32).reshape(2, -1)
        levels = [pd.Index(panel.symbols), pd.DatetimeIndex(panel.curve_dates[1:])]
        index = pd.MultiIndex(levels, [symbol_codes, date_codes], names=["symbol", "date"], verify_integrity=False)
        return pd.DataFrame(columns, index, copy=False)

    def build_summary_extras(self) -> SummaryExtras:
        latest_weights = self._get_focus().simulation.compute_weights()[-1] + 0.0
        return {"weights": dict(zip(self.inputs.symbols, latest_weights.tolist(), strict=True))}

    def extend_details(self, details: AssetDetails) -> None:
        details["portfolio"] = build_portfolio_details(self._get_focus())

    def get_next_positions(self, strategy: PortfolioStrategyResult) -> list[PortfolioPosition]:
        """Return the position of `strategy` in each traded symbol after its next fill."""
        positions = []
        change_dates = find_last_change_dates(strategy.simulation)
        for index, position in enumerate(compute_next_positions(strategy.simulation)):
            score = float(self.members[index].scores[strategy.name][-1]) if index in self.members else None
            cost_rate = self._panel_assets[index].execution.total_cost_rate
            positions.append(
                PortfolioPosition(self.inputs.traded[index], cost_rate, position, score, change_dates[index])
            )
        return positions

    def _check_strategy_names(self) -> None:
        """Refuse a signal function whose columns differ between assets, since each column is one portfolio."""
        symbols_by_names = {frozenset(member.targets): member.asset.prices.symbol for member in self.members.values()}
        if len(symbols_by_names) > 1:
            (names, symbol), (other_names, other_symbol), *_ = symbols_by_names.items()
            raise DataError(
                f"the signal has the column {min(names - other_names)!r} for {symbol}, but not for {other_symbol}."
                " A portfolio needs the same columns for every asset. Return a Series, or rename the columns."
            )

    def _get_focus(self) -> PortfolioStrategyResult:
        strategy = self.ranked_strategies[0]
        assert isinstance(strategy, PortfolioStrategyResult)
        return strategy

    def _select_members_with_all_rules(self) -> dict[int, PortfolioMember]:
        rule_count = max((len(member.asset.rules) for member in self.members.values()), default=0)
        return {index: member for index, member in self.members.items() if len(member.asset.rules) == rule_count}

    def _build_panel(self, first_row: int) -> PricePanel:
        """Return the panel whose first decision is at `first_row` of the calendar."""
        return PricePanel(self._panel_assets, self._calendar[first_row:], self.study.execution, self.study.cash_rate)

    def _find_first_table_row(self, table: WeightsTable) -> int:
        """Return the calendar row of the first decision of `table`, which `--start` may postpone."""
        lag = self.study.execution.execution_lag
        first_row = int(self._calendar.searchsorted(table.dates[0]))
        if self.study.start:
            start = self.inputs.assets[0].resolve_date(self.study.start, "--start").to_datetime64()
            first_row = max(first_row, int(self._calendar.searchsorted(start)) - lag)
        latest_row = len(self._calendar) - lag - _MIN_SCORED_BARS
        if not self.command.saves_run and latest_row >= 0:
            return min(first_row, latest_row)  # the next position needs no history, so the account starts in cash
        if first_row > latest_row:
            first_date, last_date = format_dates(pd.DatetimeIndex(self._calendar[[first_row, -1]]))
            raise DataError(
                f"{table.label}: a first decision on {first_date} leaves under two bars, as the last is on {last_date}."
                " Give earlier weights, or an earlier --start."
            )
        return first_row

    def _build_allocator(self, markets: dict[int, Market], panel: PricePanel | None = None) -> Allocator:
        """Return the allocator of the assets in `markets`, from their first scored bar; on `panel` if it fits."""
        study = self.study
        # Fixed weights describe another portfolio while one of their assets is absent, so they wait for all.
        select_start = min if self.inputs.fixed_shares is None else max
        first_scored_date = select_start(market.dates[1] for market in markets.values())
        first_row = int(self._calendar.searchsorted(first_scored_date)) - study.execution.execution_lag
        if panel is None or panel.dates[0] != self._calendar[first_row]:
            panel = self._build_panel(first_row)
        first_rows = np.full(len(panel.assets), len(panel.dates))
        for index, market in markets.items():
            first_rows[index] = panel.dates.searchsorted(panel.assets[index].dates[market.first_decision_index])
        method = str(study.portfolio) if self.inputs.fixed_shares is None else self.inputs.fixed_shares
        config = AllocationConfig(method, study.rebalance, study.top, study.portfolio_volatility, self._safe_index)
        return Allocator(panel, first_rows, config)

    def _backtest_strategy(self, name: str) -> PortfolioStrategyResult:
        panel = self.allocator.panel
        has_stops = self.study.execution.has_stops
        orders = [
            AssetOrders(
                index,
                build_orders(member.targets[name], member.sides[name] if has_stops else None),
                panel.find_rows(index, member.asset.market.first_decision_index),
            )
            for index, member in self.members.items()
        ]
        (changes,) = merge_orders(orders, len(panel.dates))
        member = next(iter(self.members.values()))
        strategy = next((strategy for strategy in member.asset.strategies if strategy.name == name), None)
        policy = strategy.policy if strategy else self.study.policy
        strengths = self._sample_strengths(name) if self.study.top else None
        plan = self.allocator.build_plan(changes, policy, member.drift_limits[name], strengths)
        kind: StrategyKind = strategy.kind if strategy else "selection"
        source = strategy.source if strategy else None
        return PortfolioStrategyResult.from_simulation(name, kind, simulate_portfolio(panel, plan), source)

    def _sample_strengths(self, name: str) -> FloatArray:
        """Return the gap of the rule `name`, or else the strategy's score, as rebalancings x assets."""
        panel = self.allocator.panel
        dates = panel.dates[self.allocator.rows]
        strengths = np.zeros((len(dates), len(panel.assets)))
        for index, member in self.members.items():
            asset = member.asset
            bar_indices = panel.assets[index].find_latest_bars(dates)
            rules = [
                strategy.source for strategy in asset.strategies if (strategy.name, strategy.kind) == (name, "rule")
            ]
            if rules:
                strengths[:, index] = compute_strengths(asset.close.to_numpy(), rules, bar_indices)[0]
            else:
                strengths[:, index] = member.scores[name].take(
                    bar_indices - asset.market.first_decision_index, mode="clip"
                )
        return strengths
