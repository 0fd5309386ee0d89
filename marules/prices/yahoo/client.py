"""Requests a symbol's whole history from Yahoo through yfinance, and translates its failures."""

import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from time import sleep
from typing import Any

import pandas as pd
lazy import yfinance as yf

from marules.errors import DataError
from marules.prices.intervals import is_intraday
from marules.prices.yahoo.cache import FIELDS, VOLUME, Download
from marules.prices.yahoo.finished_bars import select_finished_bars

_RETRY_DELAYS = (1, 2, 4)  # seconds
_CONFIG_LOCK = threading.Lock()  # yfinance's configuration is process-wide


class _RetryableError(DataError):
    """A failure that may not recur after a short delay."""


def get_current_time() -> pd.Timestamp:
    """Return the current time in UTC."""
    return pd.Timestamp.now("UTC")


def download_history(symbol: str, interval: str) -> Download:
    """Return every finished bar that Yahoo has for `symbol` at `interval`, retrying after transient failures."""
    for delay in _RETRY_DELAYS:
        try:
            return _download_once(symbol, interval)
        except _RetryableError:
            sleep(delay)
    return _download_once(symbol, interval)


def _download_once(symbol: str, interval: str) -> Download:
    request_time = get_current_time()
    with _CONFIG_LOCK:
        previous_setting = yf.config.debug.hide_exceptions
        yf.config.debug.hide_exceptions = False
        ticker = None
        try:
            yf.data.YfData.cache_get.cache_clear()  # it also caches failed responses
            ticker = yf.Ticker(symbol)
            frame, metadata = _request_history(ticker, interval)
        except Exception as error:  # a malformed response can raise any exception inside yfinance
            raise _translate_error(error, symbol, interval, ticker) from None
        finally:
            yf.config.debug.hide_exceptions = previous_setting
    download = select_finished_bars(frame, interval, metadata, request_time) if len(frame) else None
    if download is None or not download.frame["Close"].notna().any():
        raise DataError(f"{symbol}: Yahoo sent no finished {interval} bars. Try another --interval, or later.")
    return download


def _request_bars(ticker: Any, interval: str, **date_range: Any) -> pd.DataFrame:
    frame = ticker.history(interval=interval, auto_adjust=False, actions=True, keepna=True, **date_range)
    return frame.reindex(columns=[*FIELDS, VOLUME]).astype(float)


def _request_longest_range(ticker: Any, interval: str) -> pd.DataFrame:
    if not is_intraday(interval):
        try:
            return _request_bars(ticker, interval, start="1900-01-01")  # "max" is 99 years, and the S&P 500 is older
        except yf.exceptions.YFPricesMissingError as error:
            if not re.search(r"\d+ years", error.yahoo_reason or ""):
                raise
    return _request_bars(ticker, interval, period="max")


def _request_history(ticker: Any, interval: str) -> tuple[pd.DataFrame, Mapping[str, Any]]:
    """Return all bars of `ticker` at `interval`, and the metadata of the latest response."""
    try:
        frames = [_request_longest_range(ticker, interval)]
    except yf.exceptions.YFTzMissingError:
        _request_bars(ticker, interval, period="5d")  # needs no time zone, so it fails with Yahoo's own reason
        raise
    response_metadata = ticker.get_history_metadata()
    metadata = {key: response_metadata.get(key) for key in ("currentTradingPeriod", "regularMarketTime")}
    older_request_ages = (14, 21, 28) if interval == "1m" else ()  # one request covers 8 of the 30 days available
    for age_days in older_request_ages:
        start = get_current_time() - pd.Timedelta(days=age_days + 1)
        try:
            frames.append(_request_bars(ticker, interval, start=start, end=start + pd.Timedelta(days=7.5)))
        except yf.exceptions.YFPricesMissingError as error:
            if _is_server_error(error, ticker):  # otherwise the market was closed that week
                raise
    frame = pd.concat([frame for frame in frames if len(frame)] or frames[:1])
    return frame[~frame.index.duplicated()].sort_index().rename_axis("Date"), metadata


def _is_server_error(error: Exception, ticker: Any) -> bool:
    """Return whether `error`, a "missing" error of yfinance, came from a response that is no answer about `ticker`."""
    if reason := getattr(error, "yahoo_reason", None):
        return not re.search("no data found|not found|not available|doesn't exist", str(reason).lower())
    if isinstance(error, yf.exceptions.YFTzMissingError):
        return False
    with suppress(Exception):  # a malformed response can raise any exception inside yfinance
        return not ticker.get_history_metadata().get("exchangeTimezoneName")
    return True


def _translate_error(error: Exception, symbol: str, interval: str, ticker: Any) -> DataError:
    """Return the error that names the cause of `error`. It is a _RetryableError if the cause may be transient."""
    if isinstance(error, yf.exceptions.YFRateLimitError):
        return _RetryableError(f"{symbol}: Yahoo's rate limit refused the request. Wait a few minutes and try again.")
    reason = str(getattr(error, "yahoo_reason", None) or "")[:150]
    status_code = getattr(getattr(error, "response", None), "status_code", None)
    is_missing = isinstance(error, yf.exceptions.YFTickerMissingError) and not _is_server_error(error, ticker)
    if is_missing and re.search("not available|doesn't exist", reason):
        return DataError(f"{symbol}: Yahoo has no {interval} bars ({reason}). Try another --interval.")
    if is_missing and is_intraday(interval) and isinstance(error, yf.exceptions.YFPricesMissingError) and not reason:
        return DataError(f"{symbol}: Yahoo has no intraday bars for it, as for any mutual fund. Give --interval 1d.")
    if is_missing or status_code in (401, 404):
        return DataError(
            f"{symbol}: Yahoo has no prices for this symbol, and no file has that name."
            " Check how Yahoo spells it, as in BRK-B, SAP.DE, ^GSPC or BTC-USD."
        )
    if isinstance(error, OSError) and not isinstance(error, ValueError) and not status_code:
        return DataError(f"{symbol}: Yahoo cannot be reached. Check the network, or use a file or sample:nasdaq.")
    detail = reason or "its response could not be read"
    return _RetryableError(f"{symbol}: Yahoo had a server error ({detail}). Try again later.")
