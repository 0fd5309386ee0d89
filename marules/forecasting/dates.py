"""Estimates the dates of future bars from the recent pattern. Holidays are not modelled."""

import numpy as np
import pandas as pd

_DAY = pd.Timedelta(days=1)
_WEEK = pd.Timedelta(weeks=1)
_DAYS_PER_MONTH = 365.25 / 12
_RECENT_WEEKS = 8


def estimate_future_dates(dates: pd.DatetimeIndex, count: int) -> pd.DatetimeIndex:
    """Return the `count` dates that follow `dates` (at least two), in local time."""
    local_dates = dates.tz_localize(None)
    interval = pd.Series(local_dates[-200:]).diff().median()
    if interval > 26 * _DAY:
        future_dates = _extend_monthly(local_dates, round(interval / _DAY / _DAYS_PER_MONTH), count)
    elif interval > 5 * _DAY:
        future_dates = _extend_weekly(local_dates, round(interval / _WEEK), count)
    else:
        future_dates = _repeat_weekly_schedule(local_dates, interval, count)
    return future_dates.tz_localize(dates.tz, ambiguous=np.zeros(count, bool), nonexistent="shift_forward")


def _extend_monthly(dates: pd.DatetimeIndex, months: int, count: int) -> pd.DatetimeIndex:
    recent = dates[-13:]
    is_month_end = np.median(recent.days_in_month - recent.day) < 3
    day = 31 if is_month_end else int(np.median(recent.day))
    return pd.DatetimeIndex([dates[-1] + pd.DateOffset(months=months * step, day=day) for step in range(1, count + 1)])


def _extend_weekly(dates: pd.DatetimeIndex, weeks: int, count: int) -> pd.DatetimeIndex:
    modal_weekday = np.bincount(dates[-_RECENT_WEEKS:].day_of_week).argmax()
    start = dates[-1] + (modal_weekday - dates[-1].day_of_week) * _DAY
    return pd.date_range(start, periods=count + 1, freq=weeks * _WEEK)[1:]


def _repeat_weekly_schedule(dates: pd.DatetimeIndex, interval: pd.Timedelta, count: int) -> pd.DatetimeIndex:
    """Repeat each time of the week that had a bar in at least half of the recent weeks."""
    last_date = dates[-1]
    week_count = min((last_date - dates[0] + interval) // _WEEK, _RECENT_WEEKS)
    ages = last_date - dates[dates > last_date - week_count * _WEEK]
    offset_counts = (_WEEK - ages % _WEEK).value_counts()
    offsets = offset_counts.index[offset_counts >= week_count / 2].sort_values()
    if not len(offsets) or 2 * len(offsets) * week_count < len(ages):  # under a week of history, or irregular times
        return pd.date_range(last_date, periods=count + 1, freq=interval)[1:]
    week_indices, offset_indices = np.divmod(np.arange(count), len(offsets))
    return last_date + offsets[offset_indices] + pd.to_timedelta(7 * week_indices, unit="D")
