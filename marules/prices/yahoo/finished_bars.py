"""Decides which downloaded bars are final, since Yahoo sends the running one without a flag."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from marules._internal.arrays import BoolArray
from marules.prices.intervals import get_interval_seconds, is_intraday
from marules.prices.yahoo.cache import Download

_MAX_CACHE_AGE = pd.Timedelta(hours=6)
_MIN_CACHE_AGE = pd.Timedelta(minutes=1)
_QUOTE_DELAY = pd.Timedelta(minutes=20)
_CLOSING_TOLERANCE = pd.Timedelta(seconds=30)  # a session's last trade may just precede its end
_DAY = pd.Timedelta(days=1)


def select_finished_bars(
    frame: pd.DataFrame, interval: str, metadata: Mapping[str, Any], request_time: pd.Timestamp
) -> Download:
    """Return the bars of `frame` that were final at `request_time`, and when to download again."""
    starts = frame.index
    session_end = (metadata.get("currentTradingPeriod") or {}).get("regular", {}).get("end")
    session_end = session_end.tz_convert(starts.tz) if isinstance(session_end, pd.Timestamp) else None
    if is_intraday(interval):
        max_age = pd.Timedelta(seconds=get_interval_seconds(interval))
        ends = starts + max_age
        is_finished = _mask_finished_intraday(
            starts, ends, session_end, metadata.get("regularMarketTime"), request_time
        )
    else:
        max_age = _MAX_CACHE_AGE
        ends = _compute_daily_ends(starts, session_end)
        is_finished = ends <= request_time
    finished = frame[is_finished]
    pending_ends = [max(end.tz_convert("UTC"), request_time + _MIN_CACHE_AGE) for end in ends[~is_finished]]
    expires = min([request_time + max_age, *pending_ends])
    if len(finished) and pd.isna(finished["Close"].iloc[-1]):  # Yahoo fills in such a bar some time after the close
        expires = request_time
    return Download(finished, request_time, expires)


def _compute_daily_ends(starts: pd.DatetimeIndex, session_end: pd.Timestamp | None) -> pd.DatetimeIndex:
    """Return when each daily bar is final: at midnight or, in the current session, when its closing quote is in."""
    days = starts.tz_localize(None).normalize()
    ends = (days + _DAY).tz_localize(starts.tz, ambiguous=False, nonexistent="shift_forward")
    if session_end is None:
        return ends
    is_current = (days == session_end.tz_localize(None).normalize()) & (starts < session_end)
    return ends.where(~(is_current & (ends > session_end + _QUOTE_DELAY)), session_end + _QUOTE_DELAY)


def _mask_finished_intraday(
    starts: pd.DatetimeIndex,
    ends: pd.DatetimeIndex,
    session_end: pd.Timestamp | None,
    quote_time: Any,
    request_time: pd.Timestamp,
) -> BoolArray:
    """Return whether the latest quote, at `quote_time`, is past each bar's end or its session's. It may be delayed."""
    quote_time = min(quote_time, request_time) if isinstance(quote_time, pd.Timestamp) else request_time - _QUOTE_DELAY
    is_finished = ends <= quote_time
    if session_end is None:
        return is_finished
    if quote_time >= session_end - _CLOSING_TOLERANCE and request_time >= session_end:
        is_finished |= starts < session_end
    is_earlier_session = (ends <= request_time - _QUOTE_DELAY) & (starts < session_end - _DAY)
    return is_finished | is_earlier_session
