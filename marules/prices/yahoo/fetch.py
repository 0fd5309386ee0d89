"""Chooses between the cache and a download, and keeps the more complete of the two."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from marules._internal.text import sanitize_file_name
from marules.errors import DataError, OptionError, StorageError
from marules.prices.adjustments import apply_adjusted_close
from marules.prices.bars import Prices, build_bars
from marules.prices.intervals import get_interval_seconds, is_intraday
from marules.prices.options import LoadOptions
from marules.prices.parsing.histories import parse_histories
from marules.prices.parsing.table import Table, convert_frame
from marules.prices.resample import resample_prices
from marules.prices.yahoo import client
from marules.prices.yahoo.cache import FIELDS, VOLUME, Download, get_cache_path, read_cache, write_cache
from marules.prices.yahoo.currencies import repair_currency_closes
from marules.prices.yahoo.symbols import is_yahoo_symbol
lazy from marules._internal.atomic_io import open_atomic

_INTRADAY_INTERVALS = ("1h", "30m", "15m", "5m", "2m", "1m")  # by how far back Yahoo keeps them; 90m is native too


@dataclass(frozen=True)
class FetchResult:
    """A symbol's history as Yahoo sent it. `failure` says why it is an older download, or is not in the cache."""

    symbol: str
    frame: pd.DataFrame
    interval: str
    download_time: pd.Timestamp
    notes: list[str] = field(default_factory=list)
    failure: str | None = None

    def to_table(self) -> Table:
        """Return the history as a table for the price parser."""
        notes = ["Intraday prices are not adjusted for dividends."] if is_intraday(self.interval) else []
        next_date = None
        if self.interval == "1d" and pd.notna(self.frame["Close"].iloc[-1]):
            # The days before the download are complete, so a week that ended in a holiday is known to be finished.
            download_day = self.download_time.tz_convert(self.frame.index.tz).tz_localize(None).normalize()
            is_recent = download_day - self.frame.index[-1].tz_localize(None) <= pd.Timedelta(days=5)
            next_date = pd.offsets.BDay().rollforward(download_day) if is_recent else None
            next_date = download_day if is_recent and (self.frame.index[-7:].day_of_week >= 5).any() else next_date
        table = convert_frame(self.frame, self.symbol, self.symbol)
        return replace(table, notes=[*self.notes, *notes], is_download=True, next_date=next_date)

    def select_date_range(self, options: LoadOptions) -> Self:
        """Return only the bars from --data-start to --end, resampled if --interval is not the one downloaded."""
        if options.interval not in (None, self.interval):
            return replace(self, frame=self._resample_frame(options), interval=options.interval or self.interval)
        dates = self.frame.index.tz_localize(None)
        frame = self.frame[
            options.mask_date_range(dates, str(self.frame.index.tz)) & self.frame["Close"].notna().to_numpy()
        ]
        if frame.empty:
            raise options.make_empty_range_error(self.symbol, dates)
        return replace(self, frame=frame)

    def _resample_frame(self, options: LoadOptions) -> pd.DataFrame:
        """Return the adjusted bars at the interval of `options`, under Yahoo's column names."""
        table = self.to_table()
        (history,) = parse_histories(table, LoadOptions(data_start=options.data_start, end=options.end))
        provenance = replace(history.provenance, next_date=history.provenance.next_date or table.next_date)
        history = apply_adjusted_close(repair_currency_closes(replace(history, provenance=provenance)))
        prices = Prices(self.symbol, build_bars(history.dates, history.values), provenance=history.provenance)
        frame = resample_prices(prices, options.interval or self.interval).bars.rename(columns=str.title)
        frame.insert(4, "Adj Close", frame["Close"])
        return frame.tz_localize(history.timezone, ambiguous=True, nonexistent="shift_forward").rename_axis("Date")

    def write_csv(self, output_directory: Path) -> Path:
        """Write SYMBOL.csv to `output_directory`, with raw and adjusted prices so that it loads as the symbol does."""
        path = output_directory / f"{sanitize_file_name(self.symbol)}.csv"
        try:
            with open_atomic(path) as file:
                frame = self.frame if is_intraday(self.interval) else self.frame.tz_localize(None)
                frame.to_csv(file, lineterminator="\n")
        except OSError as error:
            raise StorageError(f"{path} cannot be written ({error.strerror}). Choose another directory.") from None
        return path


def fetch_history(symbol: str, options: LoadOptions) -> FetchResult:
    """Return the whole history of the Yahoo `symbol`, from the cache while that is fresh.

    Weekly and monthly bars are downloaded as daily ones, because Yahoo's own apply dividends a bar late.
    """
    if not is_yahoo_symbol(symbol):
        raise OptionError(f"{symbol!r} is not a Yahoo symbol. Write one such as SPY, SAP.DE, ^GSPC or BTC-USD.")
    symbol = symbol.upper()
    interval = _select_download_interval(options.interval or "1d")
    try:
        return _fetch_interval(symbol, interval, options)
    except DataError as error:
        # A cache of format 1 may have Yahoo's own weekly or monthly bars.
        if options.interval in (None, interval) or not (
            cached := read_cache(get_cache_path(symbol, options.interval or interval))
        ):
            raise
        failure = None if options.offline else str(error)
        return _make_stale_result(symbol, options.interval or interval, cached, failure)


def _select_download_interval(interval: str) -> str:
    """Return the interval to request from Yahoo in order to build bars of `interval`."""
    if not is_intraday(interval):
        return "1d"
    if interval == "90m":
        return interval
    seconds = get_interval_seconds(interval)
    return next(native for native in _INTRADAY_INTERVALS if seconds % get_interval_seconds(native) == 0)


def _fetch_interval(symbol: str, interval: str, options: LoadOptions) -> FetchResult:
    path = get_cache_path(symbol, interval)
    cached = read_cache(path)
    if cached and options.offline:
        return _make_stale_result(symbol, interval, cached, None)
    if options.offline:
        raise DataError(
            f"{symbol} is not a file, and the cache has no readable {interval} history of it."
            " Run once without --offline."
        )
    if cached and not options.refresh and _is_fresh(cached, options):
        return FetchResult(symbol, cached.frame, interval, cached.fetched)
    try:
        download = client.download_history(symbol, interval)
        cached = read_cache(path)  # another process may have written it meanwhile
        if cached:
            _check_complete(download, cached, symbol, interval)
            download = _prepend_older_bars(download, cached) if is_intraday(interval) else download
    except DataError as error:
        if not cached:
            raise
        return _make_stale_result(symbol, interval, cached, str(error))
    result = FetchResult(symbol, download.frame, interval, download.fetched)
    try:
        write_cache(path, download)
    except OSError as error:
        failure = (
            f"{symbol}: the download could not be cached in {path.parent} ({error.strerror or error})."
            " Free some space, or set MARULES_CACHE to another directory."
        )
        return replace(result, notes=[failure], failure=failure)
    return result


def _make_stale_result(symbol: str, interval: str, cached: Download, failure: str | None) -> FetchResult:
    note = (
        f"Used the cached history, downloaded on {cached.fetched.date()}; it ends on {cached.frame.index[-1].date()}."
    )
    return FetchResult(symbol, cached.frame, interval, cached.fetched, [failure, note] if failure else [note], failure)


def _is_fresh(cached: Download, options: LoadOptions) -> bool:
    """Return whether `cached` has not expired, or already has a close after --end."""
    last = options.parse_date_range(str(cached.frame.index.tz))[1]
    last_close_date = cached.frame["Close"].last_valid_index()
    if last is not None and last_close_date is not None and last < last_close_date.tz_localize(None):
        return True
    return bool(cached.fetched <= client.get_current_time() < cached.expires)


def _check_complete(download: Download, cached: Download, symbol: str, interval: str) -> None:
    """Raise DataError if `download` lacks bars that `cached` has and that Yahoo should still serve."""
    old_dates, new_dates = cached.frame["Close"].dropna().index, download.frame["Close"].dropna().index
    if is_intraday(interval):
        expected_count = (old_dates >= new_dates[0]).sum()
        is_truncated = not len(old_dates.intersection(new_dates)) and len(new_dates) < len(old_dates) / 10
    else:
        # A request for 99 years starts later each time.
        first_expected = max(old_dates[0], download.fetched - pd.DateOffset(years=98))
        expected_count = (old_dates >= first_expected).sum()
        is_truncated = new_dates[0] > first_expected + pd.Timedelta(days=31)
    if is_truncated or new_dates[-1] < old_dates[-1] or (new_dates <= old_dates[-1]).sum() < 0.98 * expected_count:
        raise DataError(
            f"{symbol}: Yahoo sent only {len(new_dates):,} bars, {new_dates[0].date()} to {new_dates[-1].date()},"
            f" so the cached {len(old_dates):,} were kept. To accept fewer, delete {get_cache_path(symbol, interval)}."
        )


def _prepend_older_bars(download: Download, cached: Download) -> Download:
    """Return the intraday `download` preceded by the bars of `cached` that Yahoo no longer serves, if they overlap."""
    ratios = (download.frame["Close"] / cached.frame["Close"].tz_convert(download.frame.index.tz)).dropna()
    if ratios.empty:
        return download
    split_factor = np.median(ratios)  # a split since `cached` shows in the bars that both have
    older = cached.frame[cached.frame.index < download.frame.index[0]].tz_convert(download.frame.index.tz)
    older = older.reindex(columns=[*FIELDS, VOLUME]) * ([split_factor] * len(FIELDS) + [1 / split_factor])
    return replace(download, frame=pd.concat([older, download.frame]))
