"""Validates the fields of each bar against one another. An unusable open, high or low becomes absent (NaN)."""

import math
from dataclasses import replace

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray, IndexArray
from marules._internal.text import format_count
from marules.errors import DataError
from marules.prices.frequency import has_weekend_bars, infer_frequency
from marules.prices.history import Columns, History
from marules.prices.moves import has_volume_surge
from marules.prices.parsing.column_names import PRICE_COLUMNS

_OPEN_TOLERANCE = 1.01  # for rounding, and for opening auctions outside the range
_CLOSE_TOLERANCE = 1.10  # a futures settlement price can lie well outside the range
_OUTLIER_FACTOR = 3.0
_STALE_WINDOW = 60
_MAX_LISTED_DATES = 10


def check_positive_closes(history: History) -> None:
    """Raise DataError if a close or an adjusted close is infinite, zero or negative."""
    for role, name in (("close", "close"), ("adjusted", "adjusted close")):
        column = history.values.get(role)
        if column is not None and not (np.fmin.reduce(column) > 0 and np.fmax.reduce(column) < np.inf):
            raise _make_nonpositive_error(history, column, name)


def _make_nonpositive_error(history: History, column: FloatArray, name: str) -> DataError:
    rows = np.flatnonzero((column <= 0) | np.isinf(column))
    problem = f"the {name} is {column[rows[0]]:.6g}, and returns need finite prices above zero."
    if len(rows) == len(column) or (np.abs(column) < 1).all():
        return history.make_error(rows[0], f"{problem} Check that the column contains prices, not returns.")
    if _crosses_zero_gradually(column):
        return history.make_error(
            rows[0],
            f"{problem} Prices that drift through zero usually come from back-adjustment of futures by subtraction,"
            " which distorts the returns on all dates. Export the series with ratio (proportional) adjustment.",
        )
    remedies = []
    if len(rows) <= _MAX_LISTED_DATES:
        remedies.append(" ".join(f"--drop-date {history.format_option_date(row)}" for row in rows.tolist()))
    if rows[0]:
        remedies.append(f"--end {history.format_option_date(rows[0] - 1)}")
    if rows[-1] + 1 < len(column):
        remedies.append(f"--data-start {history.format_option_date(rows[-1] + 1)}")
    remedy = f"Give {' or '.join(remedies)}." if remedies else "Remove those rows."
    return history.make_error(rows[0], f"{problem} {remedy}")


def _crosses_zero_gradually(column: FloatArray) -> bool:
    """Return whether `column` stays negative for several bars, or is within a few usual moves of zero beside one."""
    is_negative = column < 0
    if (is_negative[2:] & is_negative[1:-1] & is_negative[:-2]).any():
        return True
    rows = np.flatnonzero(column <= 0)
    neighbors = column[np.clip(np.concatenate([rows - 1, rows + 1]), 0, len(column) - 1)]
    neighbors = neighbors[neighbors > 0]
    steps = np.abs(np.diff(column[np.isfinite(column) & (column > 0)]))
    return bool(len(neighbors) and len(steps) > 10 and neighbors.min() < 5 * np.median(steps))


def mask_nonpositive_fields(history: History) -> History:
    """Make each open, high or low that is zero, negative or infinite absent."""
    for name in PRICE_COLUMNS[:3]:
        column = history.values.get(name)
        if column is not None and (np.fmin.reduce(column) <= 0 or np.fmax.reduce(column) == np.inf):
            rows = np.flatnonzero((column <= 0) | np.isinf(column))
            history = _mask_rows(history, name, rows, "not a positive price")
    return history


def mask_stale_opens(history: History) -> History:
    """Make an open absent if it copies the previous close, as more than half of the latest 60 opens do."""
    if "open" not in history.values or history.provenance.is_continuous:
        return history
    rows = np.flatnonzero(history.values["open"][1:] == history.values["close"][:-1]) + 1
    if not len(rows):
        return history
    recent_counts = np.arange(1, len(rows) + 1) - np.searchsorted(rows, rows - _STALE_WINDOW, side="right")
    # Validated bars may be a slice, whose first bars were judged together with earlier ones.
    window_sizes = _STALE_WINDOW if history.provenance.is_validated else np.minimum(rows + 1, _STALE_WINDOW)
    stale_rows = rows[2 * recent_counts > window_sizes]
    if not len(stale_rows) or is_continuous_market(history):
        return history
    return _mask_rows(history, "open", stale_rows, "stale, a copy of the previous close")


def is_continuous_market(history: History) -> bool:
    """Return whether each bar of `history` begins when the previous one ends."""
    return infer_frequency(history.dates) == "intraday" or has_weekend_bars(history.dates)


def check_common_scale(history: History) -> None:
    """Raise DataError if many closes lie outside their range, as adjusted closes beside raw opens do."""
    if not {"open", "high", "low"} <= history.values.keys():
        return
    step = max(1, len(history.dates) // 2000)
    high, low, close = (history.values[name][::step] for name in PRICE_COLUMNS[1:])
    is_outside = (close > 1.02 * high) | (close < 0.98 * low)
    if np.count_nonzero(is_outside) > max(2, len(is_outside) / 5):
        index = int(is_outside.argmax())
        raise history.make_error(
            index * step,
            f"the close of {close[index]:.6g} lies outside the low and high of {low[index]:.6g} and {high[index]:.6g},"
            f" as on {is_outside.mean():.0%} of the bars. If only the close is adjusted, remove the other columns;"
            " otherwise give --trust-prices.",
        )


def find_inconsistent_rows(values: Columns) -> IndexArray:
    """Return the rows whose open or close is outside the range, or whose prices differ by _OUTLIER_FACTOR."""
    close = values["close"]
    opens = values.get("open", close)
    larger, smaller = np.fmax(opens, close), np.fmin(opens, close)
    high, low = values.get("high", larger), values.get("low", smaller)
    is_inconsistent = (larger > _OPEN_TOLERANCE * high) | (low > _OPEN_TOLERANCE * smaller)
    is_inconsistent |= np.fmax(high, larger) >= _OUTLIER_FACTOR * np.fmin(low, smaller)
    return np.flatnonzero(is_inconsistent)


def mask_inconsistent_fields(history: History, rows: IndexArray) -> History:
    """Make the opens, highs and lows at `rows` absent where the other fields or the previous close contradict them."""
    if not len(rows):
        return history
    close = history.values["close"][rows]
    previous_close = history.values["close"][np.maximum(rows - 1, 0)]
    opens, high, low = (
        history.values[name][rows] if name in history.values else np.full(len(rows), np.nan)
        for name in PRICE_COLUMNS[:3]
    )

    def mask_outliers(prices: FloatArray) -> BoolArray:
        distances = np.minimum(np.abs(np.log(prices / close)), np.abs(np.log(prices / previous_close)))
        is_outlier = distances >= math.log(_OUTLIER_FACTOR)
        for index in np.flatnonzero(is_outlier):
            is_outlier[index] = not has_volume_surge(history.values, rows[index], distances[index])
        return is_outlier

    is_bad_high = mask_outliers(high) | (close > _CLOSE_TOLERANCE * high)
    is_bad_low = mask_outliers(low) | (low > _CLOSE_TOLERANCE * close)
    is_inverted = (low > _OPEN_TOLERANCE * high) & ~is_bad_high & ~is_bad_low
    is_bad_high |= is_inverted & (close > high)
    is_bad_low |= is_inverted & (close < low)
    is_bad_open = (opens > _OPEN_TOLERANCE * high) & ~is_bad_high
    is_bad_open |= ((low > _OPEN_TOLERANCE * opens) & ~is_bad_low) | mask_outliers(opens)
    for name, is_bad in (("open", is_bad_open), ("high", is_bad_high), ("low", is_bad_low)):
        history = _mask_rows(history, name, rows[is_bad], "inconsistent with the bar's other prices")
    return history


def _mask_rows(history: History, name: str, rows: IndexArray, reason: str) -> History:
    """Make the field `name` absent at `rows`, and add a note that gives `reason`."""
    if not len(rows):
        return history
    column = history.values[name].copy()
    column[rows] = np.nan
    if len(rows) <= 3:
        dates = f"on {', '.join(map(history.format_date, rows))}"
    else:
        dates = f"from {history.format_date(rows[0])} to {history.format_date(rows[-1])}"
    note = f"Treated {format_count(len(rows), name)} as absent ({reason}), {dates}."
    return replace(history, values=history.values | {name: column}).add_note(note)
