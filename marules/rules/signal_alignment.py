"""Determines when each dated value of a custom signal is known, on the clock of the bars."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from marules import prices
from marules._internal.arrays import BoolArray
from marules.errors import DataError

_DAY = pd.Timedelta(days=1)
_MAX_PERIOD = 370 * _DAY  # dates that are further apart are events, even if they are evenly spaced
_MIN_PERIOD_RATIO = 1.5  # a signal is coarser than the bars if its period is this many times their interval
_PERIOD_TOLERANCE = 0.15  # months last 28 to 33 days between trading days
_MIN_REGULAR_FRACTION = 0.7  # four in five gaps between business days are one day
_MONTH_END_DAYS = 4  # a month's last trading day is among its last four days
_MAX_OVERRUN_BARS = 5
_MIN_EVENTS_FOR_REFUSAL = 20  # with fewer irregular dates, their spacing does not show whether the signal has ended


class SignalSchedule(NamedTuple):
    """The `labels` of a signal on the bars' clock, and the date from which the value of each may be used.

    `period` is the spacing of the labels if it is regular. `note` describes a delay, if there is one.
    """

    labels: pd.DatetimeIndex
    effective_dates: pd.DatetimeIndex
    period: pd.Timedelta | None
    note: str | None = None


def build_schedule(name: str, index: pd.DatetimeIndex, bars: pd.DataFrame) -> SignalSchedule:
    """Return the schedule of the signal `name`, whose sorted dates are `index`.

    A regularly spaced signal that is coarser than `bars` summarises periods, and pandas labels most periods by their
    start. Each value therefore takes effect at the next label, unless the labels are Fridays or month ends.
    """
    if index.equals(bars.index):
        return SignalSchedule(index, index, None)
    bar_interval = _compute_gaps(bars.index).median()
    labels = _convert_time_zone(name, index, bars.attrs.get("timezone"), is_intraday=bar_interval < _DAY)
    labels = _remove_bar_times(labels, bars.attrs.get("stamp_seconds", 0))
    period = _find_period(labels, has_frequency=index.freq is not None)
    if period is None or not period >= _MIN_PERIOD_RATIO * bar_interval:
        return SignalSchedule(labels, labels, period)
    if _are_period_ends(_get_calendar_dates(index, labels), period):
        # On intraday bars, such a label closes its period only when its day ends.
        return SignalSchedule(labels, labels + _DAY if bar_interval < _DAY else labels, period)
    last_period = _compute_gaps(labels).max() if period > 7 * _DAY else period
    effective_dates = labels[1:].append(labels[-1:] + last_period)
    note = (
        "its dates are regularly spaced and coarser than the bars, so each value takes effect at the next date, when"
        " its period is complete. If each is known on its own date, reindex the signal to the bars."
    )
    return SignalSchedule(labels, effective_dates, period, note)


def check_coverage(name: str, schedule: SignalSchedule, is_known: BoolArray, dates: pd.DatetimeIndex) -> list[str]:
    """Refuse a signal that ends well before the last of `dates`, and return a note if it ends a little before.

    `is_known` marks the labels that have a value.
    """
    known_indices = np.flatnonzero(is_known)
    # A sparse signal uses NaN for "no change", so it reaches as far as its labels do.
    is_sparse = len(known_indices) < 2 or np.mean(np.diff(known_indices) == 1) < _MIN_REGULAR_FRACTION
    last_index = len(is_known) - 1 if is_sparse else known_indices[-1]
    last_label = schedule.labels[last_index]
    end = max(schedule.effective_dates[last_index], last_label + (schedule.period or pd.Timedelta(0)))
    overrun_count = len(dates) - dates.searchsorted(end, side="right")
    if not overrun_count:
        return []
    label_text, last_bar_text = prices.format_dates(pd.DatetimeIndex([last_label, dates[-1]]))
    gaps = _compute_gaps(schedule.labels[: last_index + 1])
    if schedule.period is None:
        has_ended = len(gaps) >= _MIN_EVENTS_FOR_REFUSAL and dates[-1] - end > 3 * gaps.max()
    else:
        has_ended = dates[-1] - end > schedule.period
    if has_ended and overrun_count > _MAX_OVERRUN_BARS:
        raise DataError(
            f"{name}: the signal ends on {label_text}, but the prices continue to {last_bar_text}. Pass --end"
            f" {label_text.replace(' ', 'T')}, or extend the signal."
        )
    return [f"{name}: its last value, of {label_text}, is kept until {last_bar_text}."]


def _compute_gaps(dates: pd.DatetimeIndex) -> pd.TimedeltaIndex:
    return dates[1:] - dates[:-1]


def _convert_time_zone(name: str, index: pd.DatetimeIndex, timezone: str | None, is_intraday: bool) -> pd.DatetimeIndex:
    """Return `index` as naive dates on the clock of bars in `timezone`, which is None if their source states none."""
    if index.tz is None:
        return index
    if is_intraday and timezone is None:
        raise DataError(
            f"{name}: the signal's times are in {index.tz}, but the prices state no time zone. Localize the prices, or"
            " convert the signal to their zone and remove it: `signal.tz_convert(zone).tz_localize(None)`."
        )
    if timezone is not None:
        return prices.convert_to_bar_clock(index, timezone)
    local_dates = index.tz_localize(None)
    if local_dates.is_normalized:
        return local_dates
    utc_times = index.tz_convert(None)
    # The midnights of a zone west of Greenwich, restated in any other, are always the same morning hour in UTC.
    are_midnights = utc_times.hour.max() < 12 and utc_times.hour.max() - utc_times.hour.min() <= 1
    return utc_times.normalize() if are_midnights else utc_times


def _remove_bar_times(labels: pd.DatetimeIndex, stamp_seconds: int) -> pd.DatetimeIndex:
    """Return `labels` without the times of day up to `stamp_seconds`, which the loader removed from daily bars."""
    days = labels.normalize()
    return labels.where(labels - days > pd.Timedelta(seconds=stamp_seconds), days)


def _find_period(labels: pd.DatetimeIndex, has_frequency: bool) -> pd.Timedelta | None:
    """Return the usual gap between `labels` if they are regularly spaced, apart from weekends, holidays and nights."""
    gaps = _compute_gaps(labels)
    if len(gaps) < (1 if has_frequency else 2):
        return None
    period = gaps.sort_values()[len(gaps) // 3]
    if not pd.Timedelta(0) < period <= _MAX_PERIOD:
        return None
    ratios = np.asarray(gaps / period)
    regular_fraction = np.mean(np.abs(ratios - 1) <= _PERIOD_TOLERANCE)
    # A session may hold only two intraday periods. The gaps between sessions are then multiples of the period.
    is_on_grid = period <= _DAY and np.mean(ratios % 1 == 0) >= 0.9 and regular_fraction > 1 / 3
    return period if regular_fraction >= _MIN_REGULAR_FRACTION or is_on_grid else None


def _get_calendar_dates(index: pd.DatetimeIndex, labels: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Return the days that `index` names, whose times on the bars' clock are `labels`.

    Other times are rounded up, since midnight on a month's first day is in the previous month in zones further west.
    """
    local_dates = index.tz_localize(None)
    return local_dates if index.tz is None or local_dates.is_normalized else labels.ceil("D")


def _are_period_ends(labels: pd.DatetimeIndex, period: pd.Timedelta) -> bool:
    """Return whether `labels` are Fridays or month ends, apart from holidays and an unfinished last period."""
    if period < 6 * _DAY:
        return False
    is_month_end = labels.days_in_month - labels.day < _MONTH_END_DAYS
    is_friday = labels.day_of_week == 4
    return bool(max(np.mean(is_month_end), np.mean(is_friday)) >= _MIN_REGULAR_FRACTION)
