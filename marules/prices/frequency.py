"""The spacing of bars. It is inferred from the first bars, so that later ones never change a decision."""

import math
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from marules._internal.arrays import IndexArray

type Frequency = Literal["intraday", "daily", "weekly", "monthly"]

# The range of gaps between bars of each frequency, in days.
GAP_RANGES: frozendict[Frequency, tuple[float, float]] = frozendict(
    {"intraday": (0.0, 0.8), "daily": (0.8, 4.5), "weekly": (4.5, 20.0), "monthly": (20.0, math.inf)}
)

_INITIAL_BAR_COUNT = 11
_UNITS_PER_SECOND = frozendict(s=1, ms=10**3, us=10**6, ns=10**9)


def to_epoch_integers(index: pd.DatetimeIndex) -> tuple[IndexArray, int]:
    """Return `index` as integers since 1970, and the number of those units in a day."""
    return index.asi8, 86_400 * _UNITS_PER_SECOND[index.unit]


def infer_frequency(index: pd.DatetimeIndex) -> Frequency:
    """Return the frequency of `index`, from the median of its first ten gaps."""
    timestamps, units_per_day = to_epoch_integers(index)
    gaps = sorted(later - earlier for earlier, later in pairwise(timestamps[:_INITIAL_BAR_COUNT].tolist()))
    median_days = gaps[(len(gaps) - 1) // 2] / units_per_day if gaps else 1.0
    return next(frequency for frequency, (_, limit) in GAP_RANGES.items() if median_days < limit)


def has_weekend_bars(index: pd.DatetimeIndex) -> bool:
    """Return whether the first week of `index` has bars on both Saturday and Sunday, as a seven-day market does."""
    if not len(index):
        return False
    timestamps, units_per_day = to_epoch_integers(index)
    week_end = (timestamps[0] // units_per_day + 7) * units_per_day
    weekdays = (timestamps[: np.searchsorted(timestamps, week_end)] // units_per_day + 3) % 7
    return bool((weekdays == 5).any() and (weekdays == 6).any())


def convert_to_coarsest_unit(index: pd.DatetimeIndex) -> np.ndarray:
    """Return `index` as datetime64 in days, seconds or microseconds: the first unit that keeps every time of day."""
    timestamps, units_per_day = to_epoch_integers(index)
    if not (timestamps % units_per_day).any():
        return index.to_numpy().astype("datetime64[D]")
    has_fractions = (timestamps % (units_per_day // 86_400)).any()
    return index.to_numpy().astype("datetime64[us]" if has_fractions else "datetime64[s]")


def format_dates(index: pd.DatetimeIndex) -> list[str]:
    """Return `index` as ISO strings, with the time of day only if some bar has one."""
    timestamps = convert_to_coarsest_unit(index)
    texts = np.datetime_as_string(timestamps).tolist()
    return texts if timestamps.dtype == "datetime64[D]" else [text.replace("T", " ") for text in texts]
