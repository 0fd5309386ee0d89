"""The benchmark that `--benchmark` chooses: one source, or fixed weights. Single assets use it too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from marules.config.study import Study
from marules.engine.portfolio.result import PortfolioStrategyResult
from marules.engine.portfolio.sources import make_panel_asset, resolve_named_source
from marules.errors import DataError, OptionError
from marules.portfolio.account import PortfolioPlan, simulate_portfolio
from marules.portfolio.calendar import (
    MAX_CLOSURE,
    build_union_calendar,
    check_week_labels,
    find_rebalance_rows,
    relabel_periods,
)
from marules.portfolio.decision_kernels import RebalanceSchedule
from marules.portfolio.panel import PricePanel
from marules.portfolio.targets import make_unit_targets
from marules.prices import (
    Prices,
    convert_to_bar_clock,
    format_dates,
    get_interval_seconds,
    infer_interval,
    resample_prices,
)
from marules.results.schema import BENCHMARK_NAME
from marules.trading.calendar import compute_accrual, convert_to_instants
from marules.trading.equity_curve import EquityCurve
from marules.trading.metric_kernels import TRADE_COUNT
from marules.trading.metrics import compute_statistics
lazy from marules.storage.fingerprints import hash_prices


@dataclass(frozen=True, eq=False)
class Benchmark:
    """`assets` at fixed `weights`. `is_own` is true if they are all among the run's own symbols."""

    label: str
    assets: Sequence[Prices]
    weights: Sequence[float]
    is_own: bool

    @property
    def hash_parts(self) -> list[str]:
        return [hash_prices(prices, [repr(weight)]) for prices, weight in zip(self.assets, self.weights, strict=True)]

    @property
    def notes(self) -> list[str]:
        """The notes from reading the benchmark's prices, unless they are the run's own."""
        assets = () if self.is_own else self.assets
        return [f"Benchmark {prices.symbol}: {note}" for prices in assets for note in prices.notes]


def resolve_benchmark(study: Study, own_prices: Sequence[Prices]) -> Benchmark | None:
    """Return the benchmark that `study` chooses, if any. Its names match `own_prices` before any other source."""
    if study.benchmark is None:
        return None
    pairs = study.benchmark.items() if isinstance(study.benchmark, Mapping) else [(study.benchmark, 1.0)]
    assets = [resolve_named_source(study, source, own_prices, "--benchmark") for source, _ in pairs]
    weights = [float(weight) for _, weight in pairs]
    if len({prices.symbol for prices in assets}) < len(assets):
        raise OptionError("--benchmark names a symbol twice. Give it one weight.")
    for prices in own_prices:
        check_week_labels([prices, *assets])
    label = assets[0].symbol
    if weights != [1.0]:
        label = ", ".join(f"{100 * weight:g}% {prices.symbol}" for prices, weight in zip(assets, weights, strict=True))
    return Benchmark(label, assets, weights, all(prices in own_prices for prices in assets))


def backtest_benchmark(
    benchmark: Benchmark, study: Study, dates: np.ndarray, timezone: str | None = None
) -> PortfolioStrategyResult:
    """Return `benchmark` on `dates`, which begin at the close before the first scored bar and are in `timezone`.

    It trades on its own bars with the study's costs, and is rebalanced monthly or less often, as `--rebalance` says.
    """
    assets = [_align_prices(prices, dates, timezone) for prices in benchmark.assets]
    calendar = build_union_calendar([dates, *(prices.bars.index.values for prices in assets)])
    calendar = calendar[calendar.searchsorted(dates[0]) : calendar.searchsorted(dates[-1], "right")]
    execution = replace(study.execution, futures=study.execution.futures and benchmark.is_own)
    if execution.execution_lag > 1:  # fixed weights need no prices, so any earlier date serves for the first decision
        calendar = np.append(calendar[0] - np.timedelta64(1, "s"), calendar)
    panel = PricePanel([make_panel_asset(study, prices) for prices in assets], calendar, execution, study.cash_rate)
    rebalance = "monthly" if study.rebalance == "daily" else study.rebalance
    rows = find_rebalance_rows(panel.instants, "never" if benchmark.weights == [1.0] else rebalance)
    plan = PortfolioPlan(
        make_unit_targets(np.arange(len(assets)), len(calendar)),
        RebalanceSchedule(rows, np.tile(benchmark.weights, (len(rows), 1))),
        uses_stops=False,
        enters_at_latest_close=True,
    )
    simulation = simulate_portfolio(panel, plan)
    equity = simulation.curve.equity[simulation.curve.dates.searchsorted(dates)]
    cash_returns = compute_accrual(convert_to_instants(dates, timezone), study.cash_rate)
    returns, statistics = compute_statistics(equity, cash_returns, int(simulation.statistics[TRADE_COUNT]))
    curve = EquityCurve(dates, equity, returns, cash_returns, timezone)
    return PortfolioStrategyResult(BENCHMARK_NAME, "benchmark", curve, statistics, simulation, label=benchmark.label)


def _align_prices(prices: Prices, dates: np.ndarray, timezone: str | None) -> Prices:
    """Return `prices` at the interval and on the clock of `dates`, or raise DataError if they do not cover them."""
    interval = infer_interval(pd.DatetimeIndex(dates))
    own_interval = infer_interval(prices.bars.index)
    if get_interval_seconds(own_interval) > get_interval_seconds(interval):
        raise DataError(
            f"the benchmark {prices.symbol} has {own_interval} bars, and the run has {interval} bars."
            f" Pass --interval {own_interval}, or choose a benchmark with finer bars."
        )
    if own_interval != interval:
        prices = resample_prices(prices, interval)
    if interval in ("1wk", "1mo"):
        prices = relabel_periods(prices, dates, interval)
    elif interval != "1d" and timezone and prices.timezone not in (None, timezone):
        index = convert_to_bar_clock(prices.instants.tz_localize("UTC"), timezone)
        prices = replace(prices, bars=prices.bars.set_axis(index), timezone=timezone)

    own_dates = prices.bars.index.values
    if own_dates[0] > dates[1] or own_dates[-1] < dates[-1] - MAX_CLOSURE:
        own_start, own_second, own_end = format_dates(pd.DatetimeIndex(own_dates[[0, min(1, len(own_dates) - 1), -1]]))
        start, end = format_dates(pd.DatetimeIndex(dates[[1, -1]]))
        remedy = f"--start {own_second}" if own_dates[0] > dates[1] else f"--end {own_end}"
        raise DataError(
            f"the benchmark {prices.symbol} runs from {own_start} to {own_end}, which does not cover the scored bars,"
            f" {start} to {end}. Pass {remedy}, or choose another benchmark."
        )
    return prices
