"""Detects irregular spacing: a lasting change of interval, and long gaps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import IndexArray
from marules.prices.frequency import GAP_RANGES, infer_frequency, to_epoch_integers
from marules.prices.history import History
from marules.prices.intervals import (
    INTERVAL_BY_FREQUENCY,
    SECONDS_PER_DAY,
    format_interval,
    get_interval_seconds,
    infer_interval,
    is_intraday,
)

_WINDOW_GAP_COUNT = 19  # a change counts once it lasts 20 bars
# How many gaps of a window must match. Nights, weekends and holidays account for the others.
_MIN_MATCHING_GAPS = frozendict(intraday=15, daily=17, weekly=19, monthly=19)
_MAX_GAP_DAYS = frozendict(intraday=14, daily=30, weekly=60, monthly=100)


class _Regime(NamedTuple):
    """An interval other than the initial one, and the rows at which its first and last stretch begin."""

    interval: str
    first_row: int
    last_row: int


def check_constant_interval(history: History, target_interval: str | None) -> None:
    """Raise DataError if the interval of `history` changes, unless resampling to `target_interval` covers both."""
    regimes = list(_iterate_regimes(history.dates))
    if not regimes:
        return
    initial_interval = infer_interval(history.dates[:_WINDOW_GAP_COUNT])
    coarsest = max([initial_interval, *(regime.interval for regime in regimes)], key=get_interval_seconds)
    if target_interval and get_interval_seconds(target_interval) >= get_interval_seconds(coarsest):
        return
    first = min(regimes, key=lambda regime: regime.first_row)
    start_row = 0
    while regimes:
        start_row += max(1, *(regime.last_row for regime in regimes))
        regimes = list(_iterate_regimes(history.dates[start_row:]))
    if is_intraday(coarsest) and (
        get_interval_seconds(coarsest) < 60 or SECONDS_PER_DAY % get_interval_seconds(coarsest)
    ):
        coarsest = "1d"
    raise history.make_error(
        first.first_row,
        f"the interval changes from {initial_interval} to {first.interval} bars. Give --data-start"
        f" {history.format_option_date(start_row)} to keep the last stretch, or --interval {coarsest} to resample.",
    )


def _iterate_regimes(index: pd.DatetimeIndex) -> Iterator[_Regime]:
    """Yield each interval other than the initial one that lasts for a whole window of `index`."""
    timestamps, units_per_day = to_epoch_integers(index)
    gaps = timestamps[1:] - timestamps[:-1]
    initial_frequency = infer_frequency(index)
    lower, upper = GAP_RANGES[initial_frequency]
    rows = np.flatnonzero((gaps < int(lower * units_per_day)) | (gaps >= int(min(upper, 1e4) * units_per_day)))
    gap_days = gaps[rows] / units_per_day
    for frequency, (lower, upper) in GAP_RANGES.items():
        matching_rows = rows[(gap_days >= lower) & (gap_days < upper)]
        if frequency != initial_frequency and (starts := _find_stretches(matching_rows, _MIN_MATCHING_GAPS[frequency])):
            yield _Regime(
                INTERVAL_BY_FREQUENCY.get(frequency) or infer_interval(index[starts[0] :][:_WINDOW_GAP_COUNT]), *starts
            )
    if initial_frequency == "intraday":
        yield from _iterate_intraday_regimes(gaps, units_per_day)


def _iterate_intraday_regimes(gaps: IndexArray, units_per_day: int) -> Iterator[_Regime]:
    """Yield each other intraday interval in `gaps`. Ticks and sparse bars have no initial interval to depart from."""
    initial_gaps, counts = np.unique(gaps[:10], return_counts=True)
    if counts.max() < 7:
        return
    rows = np.flatnonzero(gaps != initial_gaps[counts.argmax()])
    rows = rows[(gaps[rows] < GAP_RANGES["intraday"][1] * units_per_day) & (gaps[rows] % (units_per_day // 1440) == 0)]
    other_gaps = gaps[rows]
    values, counts = np.unique(other_gaps, return_counts=True)
    for gap in values[counts >= _MIN_MATCHING_GAPS["intraday"]].tolist():
        if starts := _find_stretches(rows[other_gaps == gap], _MIN_MATCHING_GAPS["intraday"]):
            yield _Regime(format_interval(gap * SECONDS_PER_DAY / units_per_day), *starts)


def _find_stretches(rows: IndexArray, min_count: int) -> tuple[int, int] | None:
    """Return where the first and last stretch begin in which each window contains `min_count` of `rows`, or None."""
    if len(rows) < min_count:
        return None
    spans = rows[min_count - 1 :] - rows[: len(rows) - min_count + 1]
    window_starts = rows[np.flatnonzero(spans < _WINDOW_GAP_COUNT)]
    if not len(window_starts):
        return None
    stretch_starts = window_starts[np.diff(window_starts, prepend=-2 * _WINDOW_GAP_COUNT) > _WINDOW_GAP_COUNT]
    return int(stretch_starts[0]), int(stretch_starts[-1])


def get_max_gap(index: pd.DatetimeIndex) -> int:
    """Return the longest gap, in the unit of `index`, that holidays can explain at its frequency."""
    return _MAX_GAP_DAYS[infer_frequency(index)] * to_epoch_integers(index)[1]


def describe_longest_gap(index: pd.DatetimeIndex) -> list[str]:
    """Return a note on the longest gap in `index`, if it exceeds `get_max_gap`."""
    gaps = index.asi8[1:] - index.asi8[:-1]
    if len(gaps) and gaps[row := int(gaps.argmax())] > get_max_gap(index):
        return [f"There are no bars between {index[row].date()} and {index[row + 1].date()}."]
    return []
