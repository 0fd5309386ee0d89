"""Parses dates as users type them in options."""

import re
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd

from marules.errors import OptionError
from marules.prices.timezones import convert_to_bar_clock

_DAY_AND_MONTH_PATTERN = re.compile(r"(\d\d?)[-/. ](\d\d?)[-/. ](\d{4}|\d\d)(?!\d)")
_YEAR_FIRST_PATTERN = re.compile(r"(\d{4})[-/. ](\d\d?)(?:[-/. ](\d\d?))?(?!\d)")


def parse_date(value: Any, option: str, *, last: bool = False, timezone: str | None = None) -> pd.Timestamp:
    """Return the first instant of the year, month or day that `value` names or, with `last`, its last instant.

    A `value` with a time of day is that instant. If it has a UTC offset, it is converted to `timezone`. The result is
    naive. `option` names the value in error messages.
    """
    parsed = _parse_period_or_instant(value, option)
    if isinstance(parsed, pd.Period):
        return parsed.asfreq("us", "end" if last else "start").to_timestamp()
    return convert_to_bar_clock(pd.DatetimeIndex([parsed]), timezone)[0].as_unit("us")


def has_utc_offset(value: Any, option: str) -> bool:
    """Return whether `value`, the value of `option`, is a time with a UTC offset."""
    parsed = _parse_period_or_instant(value, option)
    return isinstance(parsed, pd.Timestamp) and parsed.tz is not None


def _parse_period_or_instant(value: Any, option: str) -> pd.Period | pd.Timestamp:
    text = str(value).strip()
    if isinstance(value, datetime | np.datetime64) and not pd.isna(value) and ":" in text:
        return pd.Timestamp(value)
    try:
        text = _convert_to_iso(text, option)
        if not re.search(r"(?<!\d)[1-9]\d{3}(?!\d)", text):
            raise ValueError(text)
        return pd.Timestamp(text) if ":" in text else pd.Period(text)
    except OptionError:
        raise
    except ValueError, OverflowError:
        raise OptionError(f"{option} is {value!r}, which is not a date. Write it as 2020-12-31.") from None


def _convert_to_iso(text: str, option: str) -> str:
    """Return `text` with a leading numeric date rewritten as YYYY-MM-DD. Raise OptionError if it is ambiguous."""
    if re.fullmatch(r"\d{6}|\d{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}".rstrip("-")
    if match := _DAY_AND_MONTH_PATTERN.match(text):
        first, second, year = int(match[1]), int(match[2]), match[3]
        if len(year) == 2 or (first != second and max(first, second) <= 12):
            raise OptionError(f"{option} {text} can be read in more than one way. Write it as YYYY-MM-DD.")
        return f"{year}-{min(first, second):02}-{max(first, second):02}{text[match.end() :]}"
    if match := _YEAR_FIRST_PATTERN.match(text):
        date(int(match[1]), int(match[2]), int(match[3] or 1))  # raises ValueError, where pandas would swap fields
        return "-".join(part.zfill(2) for part in match.groups() if part) + text[match.end() :]
    return text
