"""Aggregates bars into a coarser interval."""

from calendar import FRIDAY, MONDAY, SUNDAY
from dataclasses import replace

import numpy as np
import pandas as pd

from marules._internal.arrays import IndexArray
from marules.errors import DataError, EmptyRangeError
from marules.prices.anomalies import find_large_moves
from marules.prices.bars import Prices, build_bars, get_columns
from marules.prices.fields import find_inconsistent_rows
from marules.prices.frequency import format_dates, has_weekend_bars, infer_frequency
from marules.prices.history import Columns, Provenance
from marules.prices.intervals import (
    compute_period_ids,
    get_interval_seconds,
    infer_interval,
    is_intraday,
    normalize_interval,
)

_DAY = pd.Timedelta(days=1)
_RECENT_BAR_COUNT = 20


def resample_prices(prices: Prices, interval: str) -> Prices:
    """Return `prices` as bars of `interval`, without an unfinished last period.

    An intraday bar is dated by the start of its period, and a longer one by the day of its last source bar. Raise
    DataError if the source bars are coarser than `interval`.
    """
    interval = normalize_interval(interval)
    source_interval = infer_interval(prices.bars.index)
    if (source_interval, interval) == ("1wk", "1mo"):
        prices = _date_weeks_by_close(prices)
    dates = prices.bars.index
    period_ids = compute_period_ids(dates, interval)
    first_rows = np.flatnonzero(np.diff(period_ids, prepend=period_ids[0] - 1))
    is_single_bar = len(dates) == 1
    if is_single_bar or (source_interval == interval and len(first_rows) == len(dates)):
        return prices
    _check_divisible(prices.symbol, source_interval, interval)
    last_rows = np.append(first_rows[1:], len(dates)) - 1
    labels = dates[first_rows].floor(_get_length(interval)) if is_intraday(interval) else dates[last_rows].normalize()
    values = _aggregate_columns(prices, first_rows, last_rows)
    bars = build_bars(labels, values)
    notes = [*prices.notes, f"Resampled to {interval} bars."]
    unfinished_bar = prices.unfinished_bar
    if not _is_last_period_finished(prices, interval):
        unfinished_start = format_dates(dates[first_rows[-1:]])[0]
        if len(bars) == 1:
            raise EmptyRangeError(f"{prices.symbol} has no finished {interval} bar. Give a shorter --interval.")
        unfinished_bar = bars.iloc[-1].rename(dates[-1])
        bars = bars.iloc[:-1]
        notes[-1] = f"Resampled to {interval} bars, without the unfinished one from {unfinished_start}."
    unusual_rows = np.concatenate([find_inconsistent_rows(values), find_large_moves(values)])
    provenance = Provenance(is_continuous=True, stamp_seconds=prices.provenance.stamp_seconds)
    provenance = provenance.mark_validated(labels.to_numpy()[unusual_rows])
    return replace(prices, bars=bars, notes=notes, provenance=provenance, unfinished_bar=unfinished_bar)


def _date_weeks_by_close(prices: Prices) -> Prices:
    """Return the weekly `prices` dated by Fridays if their dates may start the week, so no month gets a later close."""
    dates = prices.bars.index
    is_resampled = prices.provenance.is_continuous  # such bars are already dated by their last day
    if is_resampled or np.bincount(dates.day_of_week).argmax() not in (MONDAY, SUNDAY):
        return prices
    offsets = pd.to_timedelta((FRIDAY - dates.day_of_week) % 7, unit="D")
    gaps = dates[1:] - dates[:-1]
    is_whole_week = offsets < gaps.append(gaps[-1:])  # the source may continue with daily bars
    return replace(prices, bars=prices.bars.set_axis(dates.where(~is_whole_week, dates + offsets)))


def _get_length(interval: str) -> pd.Timedelta:
    return pd.Timedelta(seconds=get_interval_seconds(interval))


def _check_divisible(symbol: str, source_interval: str, interval: str) -> None:
    source_seconds, seconds = get_interval_seconds(source_interval), get_interval_seconds(interval)
    if source_seconds > seconds or (is_intraday(interval) and source_seconds >= 60 and seconds % source_seconds):
        raise DataError(
            f"{symbol} has {source_interval} bars, from which --interval {interval} cannot be built."
            " Give a multiple of the source's interval, or a source with finer bars."
        )


def _aggregate_columns(prices: Prices, first_rows: IndexArray, last_rows: IndexArray) -> Columns:
    """Return the columns of the periods that span `first_rows` to `last_rows`. A close replaces an absent price."""
    values = get_columns(prices.bars)
    close = values["close"]
    opens = np.where(np.isnan(values["open"]), close, values["open"])
    highs = np.fmax(values["high"], np.maximum(opens, close))
    lows = np.fmin(values["low"], np.minimum(opens, close))
    # No order can fill at a halted bar's price, so a period opens at its first traded bar.
    traded_rows = np.where(prices.halted, len(close), np.arange(len(close)))
    open_rows = np.minimum(np.minimum.reduceat(traded_rows, first_rows), last_rows)
    result = {
        "open": opens[open_rows],
        "high": np.fmax(np.fmax.reduceat(np.where(prices.halted, np.nan, highs), first_rows), close[last_rows]),
        "low": np.fmin(np.fmin.reduceat(np.where(prices.halted, np.nan, lows), first_rows), close[last_rows]),
        "close": close[last_rows],
    }
    if "volume" in values:
        has_volume = np.logical_or.reduceat(~np.isnan(values["volume"]), first_rows)
        result["volume"] = np.where(has_volume, np.add.reduceat(np.nan_to_num(values["volume"]), first_rows), np.nan)
    return result


def _is_last_period_finished(prices: Prices, interval: str) -> bool:
    """Return whether the bar after the last one of `prices` belongs to a later period of `interval`."""
    dates = prices.bars.index
    next_date = predict_next_date(dates)
    if prices.provenance.next_date is not None:
        next_date = max(next_date, prices.provenance.next_date)
    period_ids = compute_period_ids(dates.append(pd.DatetimeIndex([next_date])), interval)
    return bool(period_ids[-1] > period_ids[-2])


def predict_next_date(dates: pd.DatetimeIndex) -> pd.Timestamp:
    """Return the earliest time at which a bar could follow `dates`, given the market's trading days and hours."""
    last = dates[-1]
    recent_interval = infer_interval(dates[-_RECENT_BAR_COUNT:])
    if recent_interval == "1mo":
        return last + pd.DateOffset(months=1)
    if recent_interval == "1wk":
        return last + 7 * _DAY
    next_date = last + _get_length(recent_interval)
    if infer_frequency(dates) == "intraday" and _is_end_of_session(dates):
        next_date = max(next_date, last.normalize() + _DAY)
    if next_date.normalize() == last.normalize() or has_weekend_bars(dates):
        return next_date
    recent_weekdays = set(dates[dates.searchsorted(last - 28 * _DAY) :].day_of_week)
    is_short_history = last - dates[0] < 28 * _DAY
    trading_weekdays = recent_weekdays.union(range(5)) if is_short_history else recent_weekdays
    while next_date.day_of_week not in trading_weekdays:
        next_date = next_date.normalize() + _DAY
    return next_date


def _is_end_of_session(dates: pd.DatetimeIndex) -> bool:
    """Return whether the last of `dates` is as late in its day as the last bar a week (or else a day) earlier."""
    last_day = dates[-1].normalize()
    week_ago_row = dates.searchsorted(last_day - 6 * _DAY) - 1
    has_week_ago = week_ago_row >= 0 and dates[week_ago_row].normalize() == last_day - 7 * _DAY
    reference_row = week_ago_row if has_week_ago else dates.searchsorted(last_day) - 1
    return bool(reference_row >= 0 and dates[-1].time() >= dates[reference_row].time())
