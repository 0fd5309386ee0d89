"""Reads a portfolio's inputs: its assets on one interval, the safe asset, the benchmark and the user's weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules._internal.limits import MAX_ASSETS
from marules._internal.text import format_count
from marules.config.study import Study
from marules.engine.portfolio.benchmark import Benchmark, resolve_benchmark
from marules.engine.portfolio.sources import check_not_cash, get_table_options, resolve_named_source
from marules.errors import DataError, LimitError, OptionError
from marules.portfolio.calendar import align_intervals, build_union_calendar, label_by_last_bars, match_periods
from marules.portfolio.weights_table import (
    GROSS_TOLERANCE,
    WeightsTable,
    check_not_period_starts,
    check_weights,
    match_dates,
)
from marules.prices import (
    Prices,
    convert_to_bar_clock,
    convert_to_utc,
    infer_frequency,
    infer_interval,
    read_dated_table,
)
lazy from marules.engine.sources import SourceReader
lazy from marules.storage.fingerprints import hash_parts, hash_prices

_ONE_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True, eq=False)
class PortfolioInputs:
    """`assets` are allocated among. `fixed_shares`, and the columns of `weights`, follow `traded`."""

    assets: Sequence[Prices]
    safe_asset: Prices | None = None
    fixed_shares: FloatArray | None = None
    weights: WeightsTable | None = None
    benchmark: Benchmark | None = None
    notes: Sequence[str] = ()

    @property
    def prices(self) -> Sequence[Prices]:
        """The assets that a strategy runs on; none if the user gives the weights."""
        return self.assets if self.weights is None else ()

    @property
    def traded(self) -> list[Prices]:
        return [*self.assets] if self.safe_asset is None else [*self.assets, self.safe_asset]

    @property
    def symbols(self) -> list[str]:
        return [prices.symbol for prices in self.traded]

    @property
    def hash_parts(self) -> list[str]:
        """The hashes of the data that no asset's own hash covers."""
        parts = [hash_prices(prices) for prices in self.traded[len(self.prices) :]]
        if self.weights is not None:
            parts.append(hash_parts([pd.DatetimeIndex(self.weights.dates), self.weights.weights]))
        return [*parts, *(self.benchmark.hash_parts if self.benchmark else ())]

    def delay_weights(self) -> PortfolioInputs:
        """Return these inputs with the user's weights one bar later. The account is in cash on the first bar."""
        if self.weights is None:
            return self
        calendar = _build_calendar(self.traded)
        rows = calendar.searchsorted(self.weights.dates) + 1
        rows = rows[rows < len(calendar)]
        dates = np.append(self.weights.dates[:1], calendar[rows])
        weights = np.vstack([np.zeros(len(self.traded)), self.weights.weights[: len(rows)]])
        return replace(self, weights=self.weights._replace(dates=dates, weights=weights))


def load_portfolio_inputs(study: Study, reader: SourceReader) -> PortfolioInputs:
    """Read the sources of `reader` and the other inputs of the portfolio `study`. Any failure stops the run."""
    _check_allocation(study)
    own_prices = _read_all_sources(reader)
    assets, shares, notes = own_prices, None, []
    if reader.omitted_sources:
        notes.append(f"Left out, because they have no bar in the date range: {', '.join(reader.omitted_sources)}.")
    if isinstance(study.portfolio, Mapping):
        assets, shares = _resolve_fixed_weights(study, study.portfolio, own_prices)
        if unused := [prices.symbol for prices in own_prices if prices not in assets]:
            notes.append(f"Left out, because --portfolio gives them no weight: {', '.join(unused)}.")
    known_prices = list(dict.fromkeys([*own_prices, *assets]))
    safe_asset = None
    if study.safe_asset is not None:
        safe_asset = resolve_named_source(study, study.safe_asset, known_prices, "--safe-asset")
        if shares is not None:
            shares = np.append(shares[[prices is not safe_asset for prices in assets]], 0.0)
        assets = [prices for prices in assets if prices is not safe_asset]
        if not assets:
            raise OptionError(f"--safe-asset {safe_asset.symbol} is the portfolio's only asset. Name another source.")
    if study.top and study.top > len(assets) + len(reader.omitted_sources):
        raise OptionError(
            f"--top is {study.top}, but the portfolio has {format_count(len(assets), 'asset')}. Lower it."
        )

    traded = align_intervals(assets if safe_asset is None else [*assets, safe_asset])
    weights = None
    if study.weights is not None:
        weights, weight_notes = _load_weights(study, traded)
        notes += weight_notes
    benchmark = resolve_benchmark(study, known_prices)
    return PortfolioInputs(traded[: len(assets)], traded[-1] if safe_asset else None, shares, weights, benchmark, notes)


def build_close_table(assets: Sequence[Prices]) -> pd.DataFrame:
    """Return the closes of `assets` (dates x symbols). A closed market keeps its last; before listing, NaN."""
    dates = _build_calendar(assets)
    columns = [
        np.append(np.nan, prices.bars["close"].to_numpy())[prices.bars.index.values.searchsorted(dates, "right")]
        for prices in assets
    ]
    symbols = [prices.symbol for prices in assets]
    return pd.DataFrame(np.transpose(columns), pd.DatetimeIndex(dates, name="date"), symbols, copy=False)


def evaluate_weights_function(function: Callable[[pd.DataFrame], Any], closes: pd.DataFrame) -> pd.DataFrame:
    """Return the weights that `function` gives for `closes`, each row dated by the bar at which it is decided."""
    calendar = closes.index.values  # read first, since `function` may modify `closes`
    return _date_periods(_call_weights_function(function, closes), calendar)


def _call_weights_function(function: Callable[[pd.DataFrame], Any], closes: pd.DataFrame) -> pd.DataFrame:
    weights = function(closes)
    if not isinstance(weights, pd.DataFrame):
        raise OptionError(
            f"the weights function returned a {type(weights).__name__}. It must return a DataFrame with a row per"
            " rebalancing date and a column per symbol."
        )
    return weights


def _check_allocation(study: Study) -> None:
    if study.portfolio_volatility and study.rebalance == "never":
        raise OptionError("--portfolio-volatility rescales at each rebalancing, and --rebalance is never. Remove one.")
    if not isinstance(study.portfolio, Mapping):
        return
    for source in study.sources:  # by default, the names of the fixed weights
        check_not_cash(source, "--portfolio")
    if study.top:
        raise OptionError("--top cannot rank fixed weights. Use --portfolio equal, inverse-volatility or equal-risk.")
    if study.policy.sides == "long" and (shorts := [name for name, weight in study.portfolio.items() if weight < 0]):
        raise OptionError(f"--portfolio gives {shorts[0]} a negative weight. Pass --sides long-short to allow it.")
    if (gross_exposure := sum(map(abs, study.portfolio.values()))) > 1 + GROSS_TOLERANCE:
        raise OptionError(
            f"the absolute weights of --portfolio add up to {100 * gross_exposure:g}%. Scale them to at most 100%;"
            " --leverage then multiplies them."
        )


def _read_all_sources(reader: SourceReader) -> list[Prices]:
    assets = []
    for prices in reader:
        if reader.source_count > MAX_ASSETS:
            raise LimitError(f"the portfolio has {reader.source_count:,} assets, and the limit is {MAX_ASSETS:,}.")
        if reader.failures:
            break
        assets.append(prices)
    if reader.failures:
        failure = reader.failures[0]
        raise DataError(f"the portfolio needs every source, and {failure['source']} failed: {failure['error']}")
    return assets


def _resolve_fixed_weights(
    study: Study, weights: Mapping[str, float], own_prices: Sequence[Prices]
) -> tuple[list[Prices], FloatArray]:
    assets: list[Prices] = []
    for name in weights:
        prices = resolve_named_source(study, name, own_prices, "--portfolio")
        if any(prices.symbol == other.symbol for other in assets):
            raise OptionError(f"--portfolio names {prices.symbol} twice. Give it one weight.")
        assets.append(prices)
    return assets, np.array(list(weights.values()), np.float64)


def _load_weights(study: Study, traded: Sequence[Prices]) -> tuple[WeightsTable, list[str]]:
    calendar = _build_calendar(traded)
    source = study.weights
    if callable(source):
        source = _call_weights_function(source, build_close_table(traded))
    source_index = source.index if isinstance(source, pd.DataFrame | pd.Series) else None
    has_periods = isinstance(source_index, pd.PeriodIndex)
    if has_periods:
        source = _date_periods(pd.DataFrame(source), calendar)
    table = read_dated_table(source, get_table_options(study), content="weights")
    if not has_periods:
        frequency = getattr(source_index, "freq", None)
        check_not_period_starts(table.label, pd.DatetimeIndex(table.frame.index), frequency, calendar)

    def convert_clock(index: pd.DatetimeIndex) -> pd.DatetimeIndex:
        if not table.timezone:
            return index
        instants = convert_to_utc(index, table.timezone).tz_localize("UTC")
        return convert_to_bar_clock(instants, traded[0].timezone or table.timezone)

    frame = table.frame
    if infer_frequency(traded[0].bars.index) == "intraday":
        index = pd.DatetimeIndex(frame.index)
        frame = frame.set_axis(convert_clock(index))
        if index.is_normalized:
            frame = label_by_last_bars(frame, convert_clock(index + _ONE_DAY), calendar)
    if frame.empty:
        raise DataError(f"{table.label} has no row for a finished period. Give earlier weights.")
    weights = check_weights(table.label, frame, [prices.symbol for prices in traded], study.policy)
    weights = match_dates(weights, calendar, bool(study.data.data_start), bool(study.data.end))
    return weights, list(table.notes)


def _date_periods(frame: pd.DataFrame, calendar: np.ndarray) -> pd.DataFrame:
    """Return `frame` with each row that names a period, or a whole day of intraday bars, dated by its last bar."""
    index = frame.index
    if isinstance(index, pd.PeriodIndex):
        return label_by_last_bars(frame.set_axis(index.start_time), (index + 1).start_time, calendar)
    if not isinstance(index, pd.DatetimeIndex) or index.tz is not None or not index.is_normalized:
        return frame
    interval = infer_interval(pd.DatetimeIndex(calendar))
    if interval in ("1wk", "1mo"):
        labels = pd.DatetimeIndex(match_periods(index, calendar, interval))
        return frame.set_axis(labels) if labels.is_unique else frame
    return frame if interval == "1d" else label_by_last_bars(frame, index + _ONE_DAY, calendar)


def _build_calendar(assets: Sequence[Prices]) -> np.ndarray:
    return build_union_calendar([prices.bars.index.values for prices in assets])
