"""Bar intervals: their names, their lengths, and the calendar period of each bar."""

import re
from calendar import SUNDAY

import numpy as np
import pandas as pd

from marules._internal.arrays import IndexArray
from marules.errors import OptionError
from marules.prices.frequency import has_weekend_bars, infer_frequency, to_epoch_integers

INTERVALS = ("1m", "2m", "5m", "15m", "30m", "1h", "90m", "4h", "1d", "1wk", "1mo")
INTERVAL_BY_FREQUENCY = frozendict(daily="1d", weekly="1wk", monthly="1mo")
SECONDS_PER_DAY = 86_400

_SYNONYMS = frozendict({"hourly": "1h", "24h": "1d", "1w": "1wk", **INTERVAL_BY_FREQUENCY})
_NOMINAL_DAYS = frozendict({"1d": 1, "1wk": 7, "1mo": 30})
_SECONDS_PER_UNIT = frozendict(h=3600, m=60, s=1)


def normalize_interval(value: object) -> str:
    """Return the canonical name of the interval `value`: 1d, 1wk, 1mo, or minutes or hours that divide a day."""
    text = str(value).strip()
    interval = _SYNONYMS.get(text.lower(), text.lower())
    if interval in _NOMINAL_DAYS:
        return interval
    match = re.fullmatch(r"([1-9][0-9]{0,2})(h|m|min)", interval)
    if match and not text.endswith("M"):  # 1M often means a month
        seconds = int(match[1]) * _SECONDS_PER_UNIT[match[2][0]]
        if SECONDS_PER_DAY % seconds == 0:
            return format_interval(seconds)
    raise OptionError(
        f"--interval is {text!r}. Give 1d, 1wk, 1mo, or minutes or hours that divide a day, such as 5m or 4h."
    )


def is_intraday(interval: str) -> bool:
    """Return whether `interval` is shorter than a day."""
    return interval not in _NOMINAL_DAYS


def get_interval_seconds(interval: str) -> float:
    """Return the nominal length of `interval` in seconds."""
    if is_intraday(interval):
        return float(interval[:-1]) * _SECONDS_PER_UNIT[interval[-1]]
    return _NOMINAL_DAYS[interval] * SECONDS_PER_DAY


def format_interval(seconds: float) -> str:
    """Return the name of an intraday interval of `seconds`, in the largest unit that divides it."""
    unit = next((unit for unit, length in _SECONDS_PER_UNIT.items() if seconds % length == 0), "s")
    return f"{seconds / _SECONDS_PER_UNIT[unit]:g}{unit}"


def infer_interval(index: pd.DatetimeIndex) -> str:
    """Return the interval of the bars at `index`. If they are intraday, it is the commonest of the first 200 gaps."""
    frequency = infer_frequency(index)
    if frequency != "intraday":
        return INTERVAL_BY_FREQUENCY[frequency]
    timestamps, units_per_day = to_epoch_integers(index)
    gaps, counts = np.unique(np.diff(timestamps[:201]), return_counts=True)
    is_within_day = gaps < 0.8 * units_per_day
    return format_interval(int(gaps[counts[is_within_day].argmax()]) * SECONDS_PER_DAY / units_per_day)


def has_sunday_weeks(index: pd.DatetimeIndex) -> bool:
    """Return whether `index` has weekly bars dated by Sundays, which some sources start a week with and some end it."""
    return infer_interval(index) == "1wk" and bool(np.mean(index.day_of_week == SUNDAY) > 0.5)


def compute_period_ids(index: pd.DatetimeIndex, interval: str) -> IndexArray:
    """Return an integer for each bar of `index` that identifies the period of length `interval` that contains it.

    Intraday periods are aligned to midnight. A week runs from Monday to Sunday, except that Sunday begins the week for
    the daily or intraday bars of a market that is closed on Saturday.
    """
    if interval == "1mo":
        return index.to_numpy().astype("datetime64[M]").astype(np.int64)
    timestamps, units_per_day = to_epoch_integers(index)
    if interval == "1wk":
        starts_on_sunday = infer_frequency(index) in ("intraday", "daily") and not has_weekend_bars(index)
        return (timestamps // units_per_day + (4 if starts_on_sunday else 3)) // 7  # day 0 is a Thursday
    return timestamps // int(get_interval_seconds(interval) * (units_per_day // SECONDS_PER_DAY))
