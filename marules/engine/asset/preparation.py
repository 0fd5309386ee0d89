"""The input of every stage for one asset: its prices, strategies, rules and scored bars."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.limits import check_memory
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.asset import scoring_window
from marules.engine.custom_inputs import has_signal_tables
from marules.engine.strategies import Strategy, resolve_grid, resolve_strategies
from marules.prices import Prices, check_rate_coverage
from marules.rules import AnyRule, CustomSignal, SignalMatrix, build_signal_matrix
from marules.trading.market import Market
from marules.trading.step_kernels import DriftLimit
lazy from marules.engine.portfolio.benchmark import Benchmark
lazy from marules.engine.portfolio.sources import apply_cost_table

type OptionalBenchmark = (
    Benchmark | None
)  # NamedTuple evaluates annotations, but not an alias, so the import stays lazy

_BYTES_PER_BAR = 40  # for each strategy whose every bar is kept
_SWEEP_STRATEGY_COUNT = 21  # the top rules and the median rule


class PooledScores(NamedTuple):
    """One asset's share of pooled training, with a value per bar that is valid from `first_index` on."""

    first_index: int
    scores: dict[str, FloatArray]  # by `Strategy.score_name`
    selected_combiners: IndexArray | None  # the choice of `--select`


class AssetInputs(NamedTuple):
    """All that one asset needs besides the study. With `delays_tables`, precomputed signals act one bar later."""

    prices: Prices
    benchmark: OptionalBenchmark = None
    pooled: PooledScores | None = None
    delays_tables: bool = False


@dataclass(frozen=True, eq=False)
class PreparedAsset:
    """An asset that is ready to trade. `market` has the scored bars, and `strategies` those that fit the history.

    `resolved_grid` is None if the scoring window did not need the rules: one rule's backtest never resolves the grid
    until its verdict is requested.
    """

    study: Study
    command: Command
    inputs: AssetInputs
    strategies: Sequence[Strategy]
    market: Market
    window_notes: Sequence[str]
    resolved_grid: Sequence[AnyRule] | None

    @property
    def prices(self) -> Prices:
        return self.inputs.prices

    @property
    def bars(self) -> pd.DataFrame:
        return self.prices.bars

    @property
    def is_scored(self) -> bool:
        """False for an asset of a portfolio whose history is too short, which has no strategies and no rules."""
        return self.market.first_index < len(self.bars)

    @cached_property
    def close(self) -> pd.Series:
        """The closes, indexed by instants so that the time between bars is elapsed time."""
        close = self.bars["close"]
        return close if self.prices.timezone is None else close.set_axis(self.prices.instants)

    @cached_property
    def combiners(self) -> list[Strategy]:
        return [strategy for strategy in self.strategies if strategy.kind == "combiner"]

    @cached_property
    def grid(self) -> Sequence[AnyRule]:
        if self.resolved_grid is None:
            return resolve_grid(self.study, self.prices, self.inputs.delays_tables)
        return self.resolved_grid

    @cached_property
    def rules(self) -> Sequence[AnyRule]:
        """The rules of the grid that the history is long enough for."""
        return scoring_window.select_fitting_rules(self.study, self.grid, len(self.bars))

    @cached_property
    def rule_warm_up(self) -> int:
        return max((rule.warm_up for rule in self.rules), default=0)

    @cached_property
    def signals(self) -> SignalMatrix:
        """The signals of `rules`, with a row for every bar."""
        return build_signal_matrix(self.close.to_numpy(), self.rules)

    @cached_property
    def trial_market(self) -> Market:
        """The scored bars that the strategies and the rules all share, on which the verdict compares them."""
        first_index = scoring_window.find_first_scored_index(self.study, self.prices, self.rule_warm_up)
        return self.market if first_index <= self.market.first_index else replace(self.market, first_index=first_index)

    @cached_property
    def notes(self) -> list[str]:
        notes = [*self.prices.notes, *self.window_notes]
        if self.command.runs_one_strategy:
            notes += scoring_window.describe_omitted_rules(self.study, self.grid, self.rules, len(self.bars))
        if self.study.execution.fill == "next-open" and (count := self.market.missing_open_count):
            notes.append(f"{count:,} of the {len(self.market):,} scored bars have no open, and trade at their close.")
        if isinstance(self.study.cash_rate, pd.Series):
            notes += self.study.cash_rate.attrs["notes"]
        for source in (*(strategy.source for strategy in self.strategies), *self.rules):
            if isinstance(source, CustomSignal):
                notes += source.notes
        if has_signal_tables(self.study):
            notes.append(
                "A precomputed signal is taken on trust. Pass its function, to have it audited for look-ahead."
            )
        return list(dict.fromkeys(notes))

    def compute_fill_delay_days(self) -> float | None:
        """Return the median days from a decision to its fill, if most fills are at the next close, against expectation.

        That is so for `next-open` on closes alone, and for `next-close` on bars of more than a day.
        """
        fill = self.study.execution.fill
        delay_days = float(np.median(np.diff(self.market.dates) / np.timedelta64(1, "D")))
        lacks_opens = fill == "next-open" and 2 * self.market.missing_open_count > len(self.market)
        return delay_days if lacks_opens or (fill == "next-close" and delay_days > 1) else None

    def get_drift_limit(self, name: str) -> DriftLimit:
        """Return the drift limit of the strategy `name`. A selection among the strategies has the study's."""
        limits = (strategy.drift_limit for strategy in self.strategies if strategy.name == name)
        return next(limits, self.study.policy.get_drift_limit())

    def get_spec(self, name: str) -> str | None:
        """Return the own name of the strategy that has the display name `name`; None if `name` is no display name."""
        return next((strategy.spec for strategy in self.strategies if strategy.name == name), None)

    def find_grid_indices(self) -> dict[str, int]:
        """Return the index in `rules` of each strategy, by name, that is one of them under the study's policy."""
        return {
            strategy.name: self.rules.index(strategy.source)
            for strategy in self.strategies
            if strategy.kind == "rule" and strategy.policy == self.study.policy and strategy.source in self.rules
        }


def prepare_asset(study: Study, command: Command, inputs: AssetInputs) -> PreparedAsset:
    """Resolve the strategies of `study` on the asset `inputs`, and plan the scored bars.

    The study's cash rates and cost table must have been read, by `read_study_tables`.
    """
    prices = inputs.prices
    if study.cost_table is not None:
        study = apply_cost_table(study, prices.symbol)
    requested = resolve_strategies(study, command, prices, inputs.delays_tables)
    scores_grid = not command.runs_one_strategy
    needs_grid = scores_grid or any(strategy.kind == "combiner" for strategy in requested)
    grid = resolve_grid(study, prices, inputs.delays_tables) if needs_grid else None
    pooled_warm_up = inputs.pooled.first_index if inputs.pooled else None
    window = scoring_window.plan_scoring_window(study, prices, requested, grid or (), scores_grid, pooled_warm_up)
    bar_count = len(prices.bars)
    strategy_count = len(window.strategies) or _SWEEP_STRATEGY_COUNT
    job = f"{strategy_count} strategies on {bar_count:,} bars"
    check_memory(_BYTES_PER_BAR * bar_count * (strategy_count + 2), job)
    market = Market(prices.bars, window.first_index, study.execution, study.cash_rate, prices.timezone)
    notes = window.notes
    if isinstance(study.cash_rate, pd.Series):
        notes = notes + check_rate_coverage(study.cash_rate, prices.bars.index[window.first_index :])
    return PreparedAsset(study, command, inputs, window.strategies, market, notes, grid)
