"""The user's own target weights: a table with a row per rebalancing and a column per symbol."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.text import format_count
from marules.errors import DataError
from marules.portfolio.account import PortfolioPlan
from marules.portfolio.calendar import match_periods
from marules.portfolio.decision_kernels import RebalanceSchedule
from marules.portfolio.panel import PricePanel
from marules.portfolio.targets import make_unit_targets
from marules.prices import compute_period_ids, format_dates, get_interval_seconds, infer_interval
from marules.trading.policy import PositionPolicy

GROSS_TOLERANCE = 1e-3  # weights that were rounded for a spreadsheet may add up to slightly more than the limit
_MAX_LISTED_SYMBOLS = 12
_MIN_MONTH_START_ROWS = 3
_MONTH_START_FRACTION = 0.9  # on a five-day market, about 0.7 of the months' first trading days are day 1


class WeightsTable(NamedTuple):
    """Checked `weights` (`dates` x the run's assets), each row decided at the close of its date."""

    label: str
    dates: np.ndarray
    weights: FloatArray


def match_symbol(name: str, symbols: Sequence[str]) -> int | None:
    """Return the index of `name` in `symbols`, exactly or else in any letter case; None unless one matches."""
    if name in symbols:
        return symbols.index(name)
    matches = [index for index, symbol in enumerate(symbols) if symbol.casefold() == name.strip().casefold()]
    return matches[0] if len(matches) == 1 else None


def check_weights(label: str, frame: pd.DataFrame, symbols: Sequence[str], policy: PositionPolicy) -> WeightsTable:
    """Return the weights of `frame` with a column per entry of `symbols`, or raise DataError for the first fault."""
    columns = _match_columns(label, [str(name) for name in frame.columns], symbols)
    values = frame.to_numpy(np.float64)
    dates = frame.index.values
    gross_exposures = np.abs(values).sum(axis=1)
    if not np.isfinite(gross_exposures).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise DataError(
            f"{label}, {_format_date(dates[row])}: the weight of {frame.columns[column]} is missing."
            " Write 0 for an asset that is not held."
        )
    if policy.sides == "long" and values.min(initial=0) < 0:
        row, column = np.argwhere(values < 0)[0]
        raise DataError(
            f"{label}, {_format_date(dates[row])}: {frame.columns[column]} has the negative weight"
            f" {values[row, column]:g}. Pass --sides long-short to allow short positions."
        )
    if len(rows := np.flatnonzero(gross_exposures > policy.leverage * (1 + GROSS_TOLERANCE))):
        largest = gross_exposures.max()
        remedy = f"Pass --leverage {np.ceil(largest * 100 - 1e-6) / 100:g} to allow every row."
        if largest > 10:
            remedy = "If these are percentages, write 60% or 0.6 instead of 60."
        raise DataError(
            f"{label}, {_format_date(dates[rows[0]])}: the gross exposure is {gross_exposures[rows[0]]:.4g}, above the"
            f" leverage limit of {policy.leverage:g}. {remedy}"
        )
    if columns == list(range(len(symbols))):
        return WeightsTable(label, dates, np.require(values, requirements=("C", "W")))
    weights = np.zeros((len(values), len(symbols)))
    weights[:, columns] = values
    return WeightsTable(label, dates, weights)


def check_not_period_starts(label: str, index: pd.DatetimeIndex, frequency: Any, calendar: np.ndarray) -> None:
    """Raise DataError if `index` may label periods of several bars of `calendar` by their start, as pandas does.

    `frequency` is the `freq` of the index that the user gave, or None.
    """
    if _are_month_starts(index, calendar):
        cause = "its dates are the first days of months, which is how resample('MS') labels data"
    elif _is_labelled_by_start(frequency, calendar):
        cause = f"its index has the frequency {frequency.freqstr}, whose start resample() uses to label data"
    else:
        return
    unit = "D" if index.is_normalized else "s"
    raise DataError(
        f"{label}: {cause} up to the period's end, so a row may use later prices. If a row summarizes its period, date"
        " it by the period's last bar. If it is known on its own date, date it one bar later, or in Python pass"
        f" `weights.to_period('{unit}')`."
    )


def match_dates(table: WeightsTable, calendar: np.ndarray, cuts_start: bool, cuts_end: bool) -> WeightsTable:
    """Return `table` on the dates of `calendar`. On weekly or monthly bars, a date matches the bar of its period.

    Rows beyond an end of `calendar` are dropped if the user cut the prices there, as `cuts_start` and `cuts_end` say.
    """
    dates = table.dates
    if (interval := infer_interval(pd.DatetimeIndex(calendar))) in ("1wk", "1mo"):
        dates = match_periods(pd.DatetimeIndex(dates), calendar, interval)
        if len(rows := np.flatnonzero(dates[1:] == dates[:-1])):
            raise DataError(
                f"{table.label}: {_format_date(table.dates[rows[0]])} and {_format_date(table.dates[rows[0] + 1])} fall"
                f" in one bar of {interval}. Give one row per bar, or use finer prices."
            )
    start = dates.searchsorted(calendar[0]) if cuts_start else 0
    stop = dates.searchsorted(calendar[-1], "right") if cuts_end else len(dates)
    if start < stop:
        dates = dates[start:stop]
        table = table._replace(weights=table.weights[start:stop])
    latest_rows = calendar.searchsorted(dates, "right") - 1
    if len(rows := np.flatnonzero(calendar[latest_rows] != dates)):
        latest_row = latest_rows[rows[0]]
        remedy = f"The prices begin on {_format_date(calendar[0])}."
        if dates[rows[0]] > calendar[-1]:
            last_date = _format_date(calendar[-1])
            remedy = f"The prices end on {last_date}. Pass --end {last_date} to ignore the later rows."
        elif latest_row >= 0:
            remedy = (
                f"The adjacent bars are on {_format_date(calendar[latest_row])} and"
                f" {_format_date(calendar[latest_row + 1])}. Date each row by a bar at whose close it is known: for a"
                " row that summarizes a period, the period's last bar."
            )
        others = f" ({format_count(len(rows) - 1, 'other row')} too)" if len(rows) > 1 else ""
        raise DataError(f"{table.label}: no asset has a price on {_format_date(dates[rows[0]])}{others}. {remedy}")
    return table._replace(dates=calendar[latest_rows])


def build_table_plan(table: WeightsTable, panel: PricePanel, safe_index: int = -1) -> PortfolioPlan:
    """Return the plan that rebalances at each row of `table`. The latest row by the panel's first date applies then."""
    if table.dates[0] > panel.dates[0]:
        weights = np.vstack([np.zeros(len(panel.assets)), table.weights])
        table = table._replace(dates=np.append(panel.dates[:1], table.dates), weights=weights)
    first_row = table.dates.searchsorted(panel.dates[0], "right") - 1
    rows: IndexArray = panel.dates.searchsorted(table.dates[first_row:])
    weights = table.weights[first_row:]
    for index, asset in enumerate(panel.assets):
        if asset.dates[0] > panel.dates[0]:
            early_rows = np.flatnonzero(weights[: panel.dates[rows].searchsorted(asset.dates[0]), index])
            if len(early_rows):
                raise DataError(
                    f"{table.label}, {_format_date(table.dates[first_row + early_rows[0]])}: {asset.symbol} has a"
                    f" weight, but no price until {_format_date(asset.dates[0])}. Set it to 0 before that date."
                )
    asset_indices = np.arange(len(panel.assets))
    changes = make_unit_targets(asset_indices[asset_indices != safe_index], len(panel.dates))
    return PortfolioPlan(changes, RebalanceSchedule(rows, weights, is_signal=True), safe_index=safe_index)


def _are_month_starts(index: pd.DatetimeIndex, calendar: np.ndarray) -> bool:
    """Return whether nearly all of `index` is midnight on a month's day 1, in steps longer than the bars."""
    is_month_start = (index.day == 1) & (index == index.normalize())
    if len(index) < _MIN_MONTH_START_ROWS or is_month_start.mean() <= _MONTH_START_FRACTION:
        return False
    bar_dates = pd.DatetimeIndex(calendar)
    if infer_interval(bar_dates) != "1mo":
        return True
    return _count_months_per_step(index[is_month_start]) > _count_months_per_step(bar_dates)


def _count_months_per_step(index: pd.DatetimeIndex) -> int:
    return int(np.gcd.reduce(np.diff(compute_period_ids(index, "1mo"))))


def _is_labelled_by_start(frequency: Any, calendar: np.ndarray) -> bool:
    """Return whether `frequency` spans several bars of `calendar`, and `resample` labels its periods by their start.

    Single days are exempt, since a date without a time is decided at its last bar.
    """
    bar_seconds = get_interval_seconds(infer_interval(pd.DatetimeIndex(calendar)))
    if isinstance(frequency, pd.offsets.Tick):
        return pd.Timedelta(frequency).total_seconds() > bar_seconds
    if isinstance(frequency, pd.offsets.Day):
        return frequency.n > 1 and frequency.n * get_interval_seconds("1d") > bar_seconds
    return isinstance(frequency, pd.offsets.SemiMonthBegin) and bar_seconds < get_interval_seconds("1mo")


def _match_columns(label: str, names: Sequence[str], symbols: Sequence[str]) -> list[int]:
    indices = {symbol: index for index, symbol in enumerate(symbols)}
    columns = []
    for name in names:
        index = indices[name] if name in indices else match_symbol(name, symbols)
        if index is None:
            listed = ", ".join(symbols[:_MAX_LISTED_SYMBOLS]) + (", ..." if len(symbols) > _MAX_LISTED_SYMBOLS else "")
            raise DataError(
                f"{label} has weights for {name}, which is not among the run's symbols ({listed})."
                " Add its prices as a source, or remove the column."
            )
        columns.append(index)
    if len(set(columns)) < len(columns):
        repeated = next(index for index in columns if columns.count(index) > 1)
        raise DataError(f"{label} has several columns for {symbols[repeated]}. Keep one.")
    return columns


def _format_date(date: Any) -> str:
    return format_dates(pd.DatetimeIndex([date]))[0]
