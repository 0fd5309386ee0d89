"""Reads the strategies and the benchmark of `evaluate` as equity curves, and aligns them on dates."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.text import format_count
from marules.engine.evaluate.units import (
    FRACTIONS,
    PERCENT,
    PRICES,
    convert_to_equity,
    count_months_per_bar,
    detect_unit,
    make_ambiguous_unit_error,
)
from marules.errors import DataError, OptionError
from marules.portfolio.calendar import has_ambiguous_weeks
from marules.prices import (
    LoadOptions,
    compute_period_ids,
    convert_to_utc,
    expand_source,
    format_dates,
    has_sunday_weeks,
    infer_frequency,
    parse_date,
    read_dated_table,
    read_prices,
)
from marules.results.schema import BENCHMARK_NAME

MIN_BARS = 3

_RESERVED_NAMES = (BENCHMARK_NAME, "date", "symbol")  # columns of returns.csv
_BAR_FIELDS = frozenset({"open", "high", "low", "volume", "adj close", "adj_close"})
_MAX_MARKET_CLOSURE = pd.Timedelta(days=4)
_MAX_SPACING_RATIO = 1.7  # a five-day market has 1.4 times the mean spacing of a seven-day one


class EquityTable(NamedTuple):
    """The `equity` of some strategies by date, NaN where one has no value. `timezone` is that of intraday dates."""

    label: str
    equity: pd.DataFrame
    notes: Sequence[str] = ()
    timezone: str | None = None
    has_ambiguous_weeks: bool = False  # the dates are Sundays, which may start or end their week


def read_equity(source: Any, options: LoadOptions, unit: str | None, prefer_detection: bool = False) -> EquityTable:
    """Read `source`: a table of returns or prices in `unit`, or any source of bars, whose closes are the equity.

    With `prefer_detection`, `unit` applies only if the table is ambiguous.
    """
    if isinstance(source, str) and not Path(source).expanduser().is_file():
        return _read_closes(source, options, None if prefer_detection else unit)
    table = read_dated_table(source, options, content="returns")
    fields = {str(name).casefold() for name in table.frame}
    if "close" in fields and fields & _BAR_FIELDS:
        return _read_closes(source, options, None if prefer_detection else unit)
    notes = list(table.notes)
    if empty_columns := [str(name) for name, column in table.frame.items() if column.isna().all()]:
        notes.append(f"{table.label}: dropped the empty columns {', '.join(empty_columns)}.")
        table = replace(table, frame=table.frame.drop(columns=empty_columns))
    if len(table.frame) < MIN_BARS or table.frame.empty:
        raise DataError(f"{table.label} has {format_count(len(table.frame), 'row')}, and needs at least {MIN_BARS}.")
    if unit is None or prefer_detection:
        detected_unit = detect_unit(table)
        if unit == PERCENT and detected_unit == FRACTIONS and table.percent_columns != set(table.frame):
            raise OptionError(
                f"--benchmark {table.label} may be in fractions, or in percent like the strategies. Give it as prices,"
                " with % signs, or as a column of the strategies' table."
            )
        unit = detected_unit or unit
        if detected_unit == PRICES:
            notes.append(f"{table.label} holds prices or account values, which were converted to returns.")
    if unit is None:
        raise make_ambiguous_unit_error(table)
    equity = convert_to_equity(table, unit).rename(columns=str)
    if equity.shape[1] == 1 and isinstance(symbol := getattr(source, "attrs", {}).get("symbol"), str):
        equity.columns = [symbol]
    return EquityTable(table.label, equity, notes, table.timezone, has_sunday_weeks(pd.DatetimeIndex(equity.index)))


def join_tables(tables: Sequence[EquityTable]) -> EquityTable:
    """Return the columns of all `tables` on the union of their dates, under unique names."""
    first = tables[0]
    for table in tables[1:]:
        _check_week_labels(first, table)
    dates = pd.DatetimeIndex(first.equity.index)
    frames = [first.equity, *(_relabel_dates(table, dates, first.timezone) for table in tables[1:])]
    equity = pd.concat(frames, axis=1, sort=True)
    equity.columns = make_unique_names(equity.columns)
    label = first.label if len(tables) == 1 else format_count(len(tables), "source")
    return first._replace(label=label, equity=equity, notes=[note for table in tables for note in table.notes])


def make_unique_names(names: Iterable[str]) -> list[str]:
    """Return `names`, with a number appended to any that is repeated or is a fixed column of the saved tables."""
    unique_names = dict.fromkeys(_RESERVED_NAMES)
    for name in names:
        candidates = chain([name], (f"{name} ({number})" for number in count(2)))
        unique_names[next(candidate for candidate in candidates if candidate not in unique_names)] = None
    return list(unique_names)[len(_RESERVED_NAMES) :]


def select_shared_span(table: EquityTable, start: str | None = None, end: str | None = None) -> EquityTable:
    """Return the dates of `table` that all its columns span, from the bar `start` to the bar `end`, without gaps.

    A column keeps its equity on a date that it lacks, as an asset does while its market is closed.
    """
    equity = table.equity.dropna(how="all")
    has_value = equity.notna().to_numpy()
    first_indices = has_value.argmax(axis=0)
    stop_indices = len(equity) - has_value[::-1].argmax(axis=0)
    dates = pd.DatetimeIndex(equity.index)
    requested_first = 0
    requested_stop = len(dates)
    if start:
        requested_first = max(int(dates.searchsorted(parse_date(start, "--start", timezone=table.timezone))) - 1, 0)
    if end:
        requested_stop = int(dates.searchsorted(parse_date(end, "--end", last=True, timezone=table.timezone), "right"))
    first, stop = max(first_indices.max(), requested_first), min(stop_indices.min(), requested_stop)
    latest, earliest = equity.columns[first_indices.argmax()], equity.columns[stop_indices.argmin()]
    first_date, last_date = format_dates(dates[[first_indices.max(), stop_indices.min() - 1]])
    if stop - first <= MIN_BARS:
        remedy = "Change --start or --end" if start or end else "Evaluate series that overlap"
        raise DataError(
            f"{table.label}: fewer than {MIN_BARS} bars are left to score, as {latest} begins on {first_date} and"
            f" {earliest} ends on {last_date}. {remedy}."
        )
    notes = list(table.notes)
    if first > requested_first:
        notes.append(f"All series are scored from {first_date}, where {latest} begins.")
    if stop < requested_stop:
        notes.append(f"All series are scored up to {last_date}, where {earliest} ends.")
    missing_counts = (~has_value[first + 1 : stop]).sum(axis=0)
    if missing_counts.any():
        notes.append(_describe_gaps(table.label, equity.columns, missing_counts, stop - first - 1))
    equity = equity.ffill().iloc[first:stop]
    if (ruined := equity.columns[equity.iloc[0] == 0]).size:
        raise DataError(f"{table.label}: {ruined[0]} has lost everything before the first scored bar. Start earlier.")
    return table._replace(equity=equity / equity.iloc[0], notes=notes)


def sample_benchmark(benchmark: EquityTable, strategies: EquityTable) -> pd.Series:
    """Return the equity of the one column of `benchmark` on the dates of `strategies`, NaN outside its own span."""
    if benchmark.equity.shape[1] != 1:
        names = ", ".join(benchmark.equity.columns[:5])
        raise OptionError(f"--benchmark {benchmark.label} has several columns ({names}). Give a source with one.")
    _check_week_labels(strategies, benchmark)
    dates = pd.DatetimeIndex(strategies.equity.index)
    equity = _relabel_dates(benchmark, dates, strategies.timezone).iloc[:, 0].dropna()
    if _compute_mean_spacing(equity.index) > _MAX_SPACING_RATIO * _compute_mean_spacing(dates):
        raise DataError(
            f"--benchmark {benchmark.label} has fewer bars per year than {strategies.label}. Give a benchmark with the"
            " same interval, or a shorter one."
        )
    # A period that ends on a weekend or a holiday is covered by the last close before it.
    tolerance = min(_MAX_MARKET_CLOSURE, _compute_mean_spacing(dates) / 2)
    return equity.reindex(dates, method="ffill").where(dates <= equity.index[-1] + tolerance)


def combine_benchmarks(equity: pd.DataFrame, weights: Sequence[float], cash_returns: FloatArray) -> FloatArray:
    """Return the equity of fixed `weights` in the columns of `equity`, rebalanced monthly at no cost."""
    holdings = np.column_stack([equity.to_numpy(), np.cumprod(np.append(1, 1 + cash_returns))])
    shares = np.array([*weights, 1 - sum(weights)])
    months = compute_period_ids(pd.DatetimeIndex(equity.index[1:]), "1mo")
    rebalancing_indices = months.searchsorted(months)  # the close before each bar's month
    growth = np.maximum((holdings[1:] / holdings[rebalancing_indices]) @ shares, 0)
    month_ids = np.unique(months, return_inverse=True)[1]
    month_growth = growth[np.flatnonzero(np.diff(months))]
    return np.append(1, np.cumprod(np.append(1, month_growth))[month_ids] * growth)


def _read_closes(source: Any, options: LoadOptions, unit: str | None) -> EquityTable:
    histories = [prices for item in expand_source(source) for prices in read_prices(item, options, strict=False)]
    label = ", ".join(prices.symbol for prices in histories)
    if unit not in (None, PRICES):
        raise OptionError(f"{label} is a source of prices. Remove --unit {unit}.")
    tables = []
    for prices in histories:
        notes = [f"{prices.symbol}: {note}" for note in prices.notes]
        equity = prices.bars["close"].to_frame(prices.symbol)
        tables.append(EquityTable(prices.symbol, equity, notes, prices.timezone, has_ambiguous_weeks(prices)))
    return join_tables(tables)._replace(label=label)


def _check_week_labels(first: EquityTable, second: EquityTable) -> None:
    """Raise DataError if the two tables are matched by week, and only one of them has ambiguous Sunday labels."""
    is_monthly = any(infer_frequency(table.equity.index) == "monthly" for table in (first, second))
    if is_monthly or first.has_ambiguous_weeks == second.has_ambiguous_weeks:
        return
    ambiguous, other = (first, second) if first.has_ambiguous_weeks else (second, first)
    raise DataError(
        f"{ambiguous.label} has weekly rows dated by Sundays, which may start or end their week, so they cannot be"
        f" matched with those of {other.label}. Date them by Mondays: add 1 day if Sunday starts the week"
        " (investing.com), or subtract 6 if it ends it (pandas' resample('W'))."
    )


def _relabel_dates(table: EquityTable, dates: pd.DatetimeIndex, timezone: str | None) -> pd.DataFrame:
    """Return the equity of `table` on the clock of `dates`, and with their labels for the same weeks or months."""
    own_dates = pd.DatetimeIndex(table.equity.index)
    frequency = infer_frequency(dates)
    if frequency == "intraday":
        if timezone is None or table.timezone in (None, timezone):
            return table.equity
        instants = convert_to_utc(dates, timezone)
        own_instants = convert_to_utc(own_dates, table.timezone)
        offsets = (dates - instants)[instants.searchsorted(own_instants).clip(max=len(dates) - 1)]
        return table.equity.set_axis(own_instants + offsets)
    if frequency == "daily":
        if infer_frequency(own_dates) == "intraday":
            return table.equity.groupby(own_dates.normalize()).last()
        return table.equity
    is_labelled_by_start = bool(
        np.median(dates.day) <= 3 if frequency == "monthly" else np.median(dates.day_of_week) == 0
    )
    is_finer = _MAX_SPACING_RATIO * _compute_mean_spacing(own_dates) < _compute_mean_spacing(dates)
    if is_finer and not is_labelled_by_start:
        return table.equity

    def assign_periods(index: pd.DatetimeIndex) -> IndexArray:
        if frequency == "weekly":
            return compute_period_ids(index, "1wk")
        month_count = count_months_per_bar(dates)
        first_month = compute_period_ids(dates[:1], "1mo")[0] - (0 if is_labelled_by_start else month_count - 1)
        return (compute_period_ids(index, "1mo") - first_month) // month_count

    period_ids = assign_periods(own_dates)
    equity = table.equity.groupby(period_ids).last()
    if is_finer and assign_periods(own_dates[-1:] + _MAX_MARKET_CLOSURE)[0] == period_ids[-1]:
        equity = equity[:-1]  # the last period is unfinished
    labels = pd.Series(dates, assign_periods(dates)).groupby(level=0).last()
    own_labels = pd.Series(own_dates, period_ids).groupby(level=0).last()
    return equity.set_axis(pd.DatetimeIndex(labels.reindex(equity.index).fillna(own_labels)))


def _describe_gaps(label: str, names: pd.Index, missing_counts: np.ndarray, bar_count: int) -> str:
    """Return a note on the dates that columns lack, or raise DataError if one lacks too many to have their interval."""
    name, missing_count = names[missing_counts.argmax()], int(missing_counts.max())
    if bar_count > _MAX_SPACING_RATIO * (bar_count - missing_count):
        raise DataError(
            f"{label}: {name} has no value on {missing_count:,} of {bar_count:,} dates. Give all series the same"
            " interval, and write 0 for a bar in cash."
        )
    others = int(np.count_nonzero(missing_counts)) - 1
    return (
        f"{name} has no value on {format_count(missing_count, 'date')}"
        + (f", and {format_count(others, 'other column')} on no more" if others else "")
        + ". Its equity is unchanged on those dates."
    )


def _compute_mean_spacing(dates: pd.Index) -> pd.Timedelta:
    return (dates[-1] - dates[0]) / max(len(dates) - 1, 1)
