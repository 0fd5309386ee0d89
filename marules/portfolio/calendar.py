"""The calendar of a portfolio: one interval for all assets, the union of their dates, and the rebalancing dates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from marules._internal.arrays import IndexArray
from marules.errors import DataError
from marules.prices import (
    Prices,
    get_interval_seconds,
    has_sunday_weeks,
    infer_interval,
    predict_next_date,
    resample_prices,
)

MAX_CLOSURE = np.timedelta64(4, "D")  # a weekend and two holidays; a market that is silent for longer has ended

_PERIOD_BY_INTERVAL = frozendict({"1wk": "weekly", "1mo": "monthly"})
_MONTHS_PER_PERIOD = frozendict(monthly=1, quarterly=3, yearly=12)


def align_intervals(assets: Sequence[Prices]) -> list[Prices]:
    """Return `assets` at the coarsest of their intervals, and with one label for each week, month or instant."""
    check_week_labels(assets)
    intervals = [infer_interval(prices.bars.index) for prices in assets]
    coarsest = max(intervals, key=get_interval_seconds)
    aligned = [
        prices if interval == coarsest else resample_prices(prices, coarsest)
        for prices, interval in zip(assets, intervals, strict=True)
    ]
    if coarsest in _PERIOD_BY_INTERVAL:
        dates = build_union_calendar([prices.bars.index.values for prices in aligned])
        return [relabel_periods(prices, dates, coarsest) for prices in aligned]
    if coarsest != "1d" and len({prices.timezone for prices in aligned} - {None}) > 1:
        return [convert_clock_to_utc(prices) for prices in aligned]
    return aligned


def check_week_labels(assets: Sequence[Prices]) -> None:
    """Raise DataError if `assets` are matched by week, and only some of them are weekly sources dated by Sundays."""
    ambiguous = [prices for prices in assets if has_ambiguous_weeks(prices)]
    if not ambiguous or any(infer_interval(prices.bars.index) == "1mo" for prices in assets):
        return
    if others := [prices for prices in assets if prices not in ambiguous]:
        raise DataError(
            f"{ambiguous[0].symbol} has weekly bars dated by Sundays, which may start or end their week, so they cannot"
            f" be matched with those of {others[0].symbol}. Date them by Fridays: add 5 days if Sunday starts the week"
            " (investing.com), or subtract 2 if it ends it (pandas' resample('W')). Or give daily prices."
        )


def has_ambiguous_weeks(prices: Prices) -> bool:
    """Return whether the dates of `prices` are Sundays that may either start or end their week."""
    is_resampled = prices.provenance.is_continuous  # `resample_prices` dates each week by its last bar
    return not is_resampled and has_sunday_weeks(prices.bars.index)


def convert_clock_to_utc(prices: Prices) -> Prices:
    """Return the intraday `prices` with their bars labelled in UTC."""
    return replace(prices, bars=prices.bars.set_axis(prices.instants.rename(prices.bars.index.name)), timezone="UTC")


def match_periods(index: pd.DatetimeIndex, dates: np.ndarray, interval: str) -> np.ndarray:
    """Return, for each label of `index`, the last of `dates` in its week or month; or the label if there is none."""
    period = _PERIOD_BY_INTERVAL[interval]
    periods = _compute_calendar_periods(index.values, period)
    date_periods = _compute_calendar_periods(dates, period)
    rows = np.maximum(date_periods.searchsorted(periods, "right") - 1, 0)
    return np.where(date_periods[rows] == periods, dates[rows], index.values)


def relabel_periods(prices: Prices, dates: np.ndarray, interval: str) -> Prices:
    """Return the weekly or monthly `prices` with each bar labelled by the last of `dates` in its period."""
    index = prices.bars.index
    labels = match_periods(index, dates, interval)
    if np.array_equal(labels, index.values):
        return prices
    return replace(prices, bars=prices.bars.set_axis(pd.DatetimeIndex(labels, name=index.name)))


def label_by_last_bars(frame: pd.DataFrame, stops: pd.DatetimeIndex, dates: np.ndarray) -> pd.DataFrame:
    """Return `frame`, whose rows describe the periods from their labels to before `stops`, dated by their last bars.

    The row of a period that `dates` have begun but not finished is dropped. A period without a bar keeps its label.
    """
    starts = frame.index.values
    last_dates = dates[dates.searchsorted(stops.values) - 1]
    has_bar = (starts <= last_dates) & (last_dates < stops.values)
    is_unfinished = has_bar & (stops > predict_next_date(pd.DatetimeIndex(dates)))
    return frame.set_axis(pd.DatetimeIndex(np.where(has_bar, last_dates, starts)))[~is_unfinished]


def build_union_calendar(calendars: Sequence[np.ndarray]) -> np.ndarray:
    """Return the sorted dates that are in any of the sorted `calendars`."""
    union = calendars[0]
    for dates in calendars[1:]:
        if not np.array_equal(dates.view(np.int64), union[len(union) - len(dates) :].view(np.int64)):
            merged = np.concatenate([union, dates])
            merged.view(np.int64).sort(kind="stable")
            union = merged[np.append(True, merged[1:] != merged[:-1])]
    return union


def find_rebalance_rows(dates: np.ndarray, rebalance: str) -> IndexArray:
    """Return 0, and the index of the last of `dates` in each period of `rebalance`."""
    if rebalance == "never":
        return np.zeros(1, np.int64)
    next_date = predict_next_date(pd.DatetimeIndex(dates)).to_datetime64()  # so that the last date can end a period
    periods = _compute_calendar_periods(np.append(dates, next_date), rebalance)
    is_rebalance = periods[1:] != periods[:-1]
    is_rebalance[0] = True
    return np.flatnonzero(is_rebalance)


def _compute_calendar_periods(dates: np.ndarray, period: str) -> IndexArray:
    """Return an integer for each of `dates` that identifies its `period`. A week always runs from Monday to Sunday.

    `compute_period_ids` infers the week's first day from the spacing, which a union of weekly labels misrepresents.
    """
    days = dates.astype("datetime64[D]")
    if period == "daily":
        return days.view(np.int64)
    if period == "weekly":
        return (days.view(np.int64) + 3) // 7  # day 0 is a Thursday
    return days.astype("datetime64[M]").view(np.int64) // _MONTHS_PER_PERIOD[period]
