"""Measures a bar's move against the moves, ranges and volumes of the bars around it. Moves are log ratios."""

import math

import numpy as np

from marules._internal.arrays import FloatArray
from marules.prices.history import Columns

WINDOW = 20  # bars on each side

_MAX_TRADED_MOVE = math.log(3)
_VOLUME_SURGE_FACTOR = 4.0
_LEAD_BAR_COUNT = 3


def compute_close_moves(values: Columns, rows: slice) -> FloatArray:
    """Return the move from the previous close to the close for `rows`, which must start at 1 or later."""
    close = values["close"]
    return np.log(close[rows] / close[rows.start - 1 : rows.stop - 1])


def compute_gaps(values: Columns, rows: slice) -> FloatArray:
    """Return the part of each move in `rows` that did not trade within the bar.

    That is the move from the previous close to the open; without an open, to the nearer end of the bar's range; and
    without a range, to the close. A price that only copies the previous close is no evidence of trading.
    """
    close_moves = compute_close_moves(values, rows)
    previous_close = values["close"][rows.start - 1 : rows.stop - 1]
    absent = np.full(len(close_moves), np.nan)
    opens, highs, lows = (
        np.log(values[name][rows] / previous_close) if name in values else absent for name in ("open", "high", "low")
    )
    nearer_ends = np.where(close_moves < 0, highs, lows)
    range_gaps = np.where(nearer_ends * close_moves < 0, 0.0, nearer_ends)
    is_range_copied = np.abs(nearer_ends) < 1e-9
    gaps = np.where(np.isnan(range_gaps) | is_range_copied, close_moves, range_gaps)
    has_open = ~np.isnan(opens) & ~(np.isnan(range_gaps) & (np.abs(opens) < 1e-9))
    gaps = np.where(has_open, opens, gaps)
    is_implausible = (np.abs(close_moves) >= _MAX_TRADED_MOVE) & (2 * np.abs(gaps) < np.abs(close_moves))
    return np.where(is_implausible, close_moves, gaps)


def compute_gap(values: Columns, row: int) -> float:
    """Return the gap into `row`, as `compute_gaps` defines it."""
    return float(compute_gaps(values, slice(row, row + 1))[0])


def _get_window(values: Columns, row: int) -> slice:
    return slice(max(1, row - WINDOW), min(len(values["close"]), row + WINDOW + 1))


def _compute_median_size(moves: FloatArray, window: slice, row: int) -> float:
    """Return the median size of the `moves` in `window`, except those into `row` and its neighbors; 0 if none."""
    sizes = np.abs(moves[np.abs(np.arange(window.start, window.stop) - row) > 1])
    sizes = np.sort(sizes[~np.isnan(sizes)])
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0


def compute_usual_move(values: Columns, row: int) -> float:
    """Return the median size of the close-to-close moves around `row`."""
    window = _get_window(values, row)
    return _compute_median_size(compute_close_moves(values, window), window, row)


def compute_usual_gap(values: Columns, row: int) -> float:
    """Return the median size of the gaps around `row`."""
    window = _get_window(values, row)
    return _compute_median_size(compute_gaps(values, window), window, row)


def has_ordinary_range(values: Columns, row: int) -> bool:
    """Return whether `row` has a range from low to high, and it is at most three times the median around it."""
    if "high" not in values or "low" not in values:
        return False
    window = _get_window(values, row)
    ranges = np.log(values["high"][window] / values["low"][window])
    return bool(0 < ranges[row - window.start] <= 3 * _compute_median_size(ranges, window, row))


def has_volume_evidence(values: Columns, row: int) -> bool:
    """Return whether `row` and some bar shortly before it have volume."""
    if "volume" not in values:
        return False
    volume = values["volume"]
    return bool(volume[row] > 0 and (volume[max(0, row - WINDOW) : row] > 0).any())


def has_volume_surge(values: Columns, row: int, move: float) -> bool:
    """Return whether the volume of `row` is far above both that of earlier bars and what a split of `move` explains."""
    if not has_volume_evidence(values, row):
        return False
    earlier = values["volume"][max(0, row - WINDOW) : row]
    earlier = earlier[earlier > 0]
    split_neutral_volume = values["volume"][row] * math.exp(-abs(move))
    # The maximum excludes erratic series. It omits the last bars, since heavy trading may begin before the gap.
    usual_peak = earlier[:-_LEAD_BAR_COUNT].max(initial=0)
    return bool(split_neutral_volume >= max(_VOLUME_SURGE_FACTOR * np.median(earlier), usual_peak))
