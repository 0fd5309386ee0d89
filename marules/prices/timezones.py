"""Conversion between instants and the naive local time in which bars are indexed.

A time zone is a string, so that it fits in `DataFrame.attrs`. It is an IANA name such as "Asia/Tokyo" or, for a source
that states only UTC offsets, the first offset in minutes followed by each change: "-300 2024-03-10T07:00:00=-240".
"""

import re
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

UTC = "UTC"

_OFFSETS_PATTERN = re.compile(r"-?\d+( \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d=-?\d+)*")


def is_iana_name(name: str) -> bool:
    """Return whether `name` is in the IANA time zone database."""
    try:
        ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        return False
    return True


def is_timezone(text: str) -> bool:
    """Return whether `text` is a time zone in either form."""
    return bool(_OFFSETS_PATTERN.fullmatch(text)) or is_iana_name(text)


def encode_offsets(local: pd.DatetimeIndex, utc: pd.DatetimeIndex) -> str:
    """Return the time zone in which the naive instants `utc` are the times `local`."""
    order = np.argsort(utc.asi8, kind="stable")
    instants = utc.to_numpy()[order]
    minutes = (local.to_numpy()[order] - instants) // np.timedelta64(1, "m")
    if not minutes.any():
        return UTC
    terms = [str(minutes[0])]
    for row in np.flatnonzero(np.diff(minutes)) + 1:
        # The source does not say when the offset changed between two bars, so the midpoint is assumed.
        midpoint = instants[row - 1] + (instants[row] - instants[row - 1]) // 2
        terms.append(f"{np.datetime_as_string(midpoint, 's')}={minutes[row]}")
    return " ".join(terms)


def _decode_offsets(timezone: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the UTC instants at which the offset of `timezone` changes, and the offsets before, between and after."""
    first_offset, *changes = timezone.split()
    pairs = [change.split("=") for change in changes]
    instants = np.array([instant for instant, _ in pairs], "datetime64[us]")
    offsets = np.array([int(first_offset), *(int(offset) for _, offset in pairs)], "timedelta64[m]")
    return instants, offsets


def convert_to_bar_clock(index: pd.DatetimeIndex, timezone: str | None) -> pd.DatetimeIndex:
    """Return `index` as naive times in `timezone`. If either has no time zone, the clock times are unchanged."""
    if index.tz is None:
        return index
    if timezone is None:
        return index.tz_localize(None)
    if timezone[0].isalpha():
        return index.tz_convert(timezone).tz_localize(None)
    instants, offsets = _decode_offsets(timezone)
    utc = index.tz_convert(None)
    return utc + offsets[np.searchsorted(instants, utc.to_numpy(), "right")]


def convert_to_utc(index: pd.DatetimeIndex, timezone: str | None) -> pd.DatetimeIndex:
    """Return the naive times `index`, which are in `timezone`, as naive UTC. A repeated hour is the earlier one."""
    if timezone is None or timezone == UTC:
        return index
    if timezone[0].isalpha():
        return index.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward").tz_convert(None)
    instants, offsets = _decode_offsets(timezone)
    local_changes = instants + np.maximum(offsets[:-1], offsets[1:])
    return index - offsets[np.searchsorted(local_changes, index.to_numpy(), "right")]
