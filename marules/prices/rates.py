"""Reads and validates interest rates for cash."""

import re

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules.errors import DataError
from marules.prices.history import History
from marules.prices.options import LoadOptions
from marules.prices.parsing.cells import format_names, is_text
from marules.prices.parsing.column_names import PRICE_COLUMNS
from marules.prices.parsing.histories import parse_histories
from marules.prices.parsing.table import Table
from marules.prices.sources import Source, open_source

_NOTE_PREFIX = "Cash rates: "  # they are shown beside the notes on the prices
# Limits in percent a year. A rate written with a % sign is subject only to the first.
_MAX_RATE = 200.0
_MAX_UNMARKED_RATE = 30.0
_MIN_UNMARKED_PEAK = 0.3
_QUOTE_STEP = 0.001
_NEAR_ZERO_PERIOD = (pd.Timestamp("2008-09-01"), pd.Timestamp("2022-06-30"))
# The term in days of each series that quotes Treasury bills as discount rates, by its Yahoo or FRED name.
_BILL_TERMS = frozendict(
    IRX=91, DTB3=91, WTB3MS=91, TB3MS=91, DTB4WK=28, WTB4WK=28, TB4WK=28,
    DTB6=182, WTB6MS=182, TB6MS=182, DTB1YR=364, WTB1YR=364, TB1YR=364,
)  # fmt: skip
_YIELD_NAMES = frozenset({*_BILL_TERMS, "FVX", "TNX", "TYX"})  # with Yahoo's 5, 10 and 30-year Treasury yields
_CURRENT_RATE_AGE = np.timedelta64(31, "D")
_MAX_RATE_AGE = pd.Timedelta(days=183)
_MAX_GAP = np.timedelta64(366, "D")


def read_rates(source: Source, options: LoadOptions = LoadOptions()) -> pd.Series:
    """Return yearly rates in percent by date from `source`: a file, a Series or a Yahoo symbol.

    Treasury-bill discount quotes are converted to the rate that cash earns. `attrs` has the notes and the time zone.
    """
    # The other options describe the prices. A rate from before --data-start may still be in force.
    table, _ = open_source(source, LoadOptions(end=options.end, offline=options.offline, refresh=options.refresh))
    history, *others = _parse_rate_histories(table, options)
    if others:
        symbols = format_names([history.symbol, *(other.symbol for other in others)])
        raise DataError(f"{table.source_label} has several rates: {symbols}. Keep one.")
    percent = history.values["close"]
    series_name = _find_yield_name(history)
    term_days = _BILL_TERMS.get(series_name)
    is_marked = (table.is_download and bool(term_days)) or _has_percent_signs(table)
    _check_not_prices(history, is_known_rate=is_marked or bool(series_name), is_download=table.is_download)
    _check_units(history, is_marked)
    if term_days:
        percent = _convert_discount_rates(percent, term_days)
        history = history.add_note(f"Converted {term_days}-day bill discount quotes to the rate that cash earns.")
    rates = pd.Series(percent, history.dates, name="rate", copy=True)
    if options.end is not None:
        # The first later rate is kept as evidence that the series covers --end. It is never in force.
        rates = rates.iloc[: rates.index.searchsorted(options.parse_date_range(history.timezone)[1], "right") + 1]
    notes = [f"{_NOTE_PREFIX}{note.removeprefix(_NOTE_PREFIX)}" for note in history.notes]
    rates.attrs = {"notes": notes, "timezone": history.timezone}
    return rates


def _parse_rate_histories(table: Table, options: LoadOptions) -> list[History]:
    """Parse `table`, with the price files' --date-format and --decimal only if it cannot be parsed without them."""
    try:
        return parse_histories(table, LoadOptions(), unit="%")
    except DataError:
        if not (options.date_format or options.decimal):
            raise
    return parse_histories(table, LoadOptions(date_format=options.date_format, decimal=options.decimal), "%")


def _has_percent_signs(table: Table) -> bool:
    in_cells = any(str(column.iloc[0]).rstrip().endswith("%") for column in table.columns[:2] if is_text(column))
    return in_cells or any("%" in name for name in table.names[:2])


def _find_yield_name(history: History) -> str:
    """Return the one of _YIELD_NAMES that the column name or the symbol of `history` contains, or ""."""
    words = re.findall("[A-Z0-9]+", f"{history.names.get('close', '')} {history.symbol}".upper())
    return next((word for word in words if word in _YIELD_NAMES), "")


def _convert_discount_rates(percent: FloatArray, term_days: int) -> FloatArray:
    """Return the yearly rate that, compounded bar by bar, earns what a bill of `term_days` quoted at `percent` does."""
    return -100 * np.log1p(-percent / 100 * term_days / 360) * 365 / term_days


def _check_not_prices(history: History, is_known_rate: bool, is_download: bool) -> None:
    """Raise DataError if `history` has the fields of a price history. `is_known_rate` is by its name or a % sign."""
    values = history.values
    close = values["close"]
    # Yahoo's yield indices have a range too, with a volume of 0 and at most three decimals.
    has_yield_layout = "volume" in values and _has_quote_precision(close)
    has_range = any((np.abs(values[name] - close) > 0).any() for name in values.keys() & PRICE_COLUMNS[:3])
    remedy = "Give yearly rates in percent, such as ^IRX or FRED's DTB3."
    if "volume" in values and np.mean(values["volume"] > 0) > 0.25:
        evidence = "has trading volume"
    elif "dividend" in values and (values["dividend"] > 0).any():
        evidence = "has dividends"
    elif "adjusted" in values and (np.abs(values["adjusted"] - close) > _QUOTE_STEP).any():
        evidence = "has an adjusted close that differs from its close"
    elif is_download and not is_known_rate:
        evidence = "is not one of Yahoo's Treasury yields"
    elif has_range and not is_known_rate and not has_yield_layout:
        evidence = "has opens, highs or lows"
        remedy += " If these are rates, keep only the dates and one column of rates."
    else:
        return
    raise DataError(f"{history.source_label} {evidence}, so it looks like prices and not interest rates. {remedy}")


def _has_quote_precision(percent: FloatArray) -> bool:
    """Return whether `percent` has at most three decimals, allowing for Yahoo's single-precision floats."""
    return np.allclose(percent, np.round(percent, 3), rtol=1e-7, atol=1e-7)


def _check_units(history: History, is_marked: bool) -> None:
    """Raise DataError if the values of `history` look like prices or fractions. `is_marked`: its unit is stated."""
    percent = history.values["close"]
    limit = _MAX_RATE if is_marked else _MAX_UNMARKED_RATE
    if (is_implausible := (percent <= -100) | (percent > limit)).any():
        row = int(is_implausible.argmax())
        raise history.make_error(
            row,
            f"the rate is {percent[row]:.6g}% a year, which looks like a price. Give yearly rates in percent, such as"
            f" 4.5. Rates from {_MAX_UNMARKED_RATE:g}% to {_MAX_RATE:g}% need a % sign.",
        )
    row = int(np.abs(percent).argmax())
    if not is_marked and 0 < abs(percent[row]) < _MIN_UNMARKED_PEAK and not _is_near_zero_series(history):
        raise history.make_error(
            row,
            f"the largest rate is {percent[row]:.6g}, which looks like a fraction. Give yearly rates in percent"
            f" ({100 * percent[row]:.6g} for {100 * percent[row]:.6g}%), or add a % sign if they are this small.",
        )


def _is_near_zero_series(history: History) -> bool:
    """Return whether `history` looks like quotes in percent from the years of near-zero rates."""
    percent = history.values["close"]
    is_in_period = _NEAR_ZERO_PERIOD[0] <= history.dates[0] and history.dates[-1] <= _NEAR_ZERO_PERIOD[1]
    return is_in_period and _has_quote_precision(percent) and len(np.unique(percent)) > 2


def check_rate_coverage(rates: pd.Series, dates: pd.DatetimeIndex) -> list[str]:
    """Raise DataError unless `rates` cover `dates`. Return a note if the last rate stays in force over a month.

    A table that lists only changes of rate may end as long before `dates` as twice its own longest gap. A single row
    is a constant rate.
    """
    index = rates.index
    if index[0] > dates[0]:
        later_dates = dates[dates >= index[0]]
        start = (
            f"--start {(later_dates[1].normalize() + pd.Timedelta(days=1)).date()}"
            if len(later_dates) > 2
            else "earlier rates"
        )
        raise DataError(
            f"the cash rates begin on {index[0].date()}, after the backtest does ({dates[0].date()})."
            f" Give {start}, or a constant rate."
        )
    if len(index) == 1:
        return []
    gaps = np.diff(index.to_numpy())
    is_frequent = 2 * np.count_nonzero(gaps <= _CURRENT_RATE_AGE) > len(gaps)
    last_rate_age = dates[-1] - index[-1]
    if last_rate_age > _MAX_RATE_AGE and (is_frequent or last_rate_age > 2 * gaps.max()):
        end = f"--end {index[-1].date()}, " if index[-1] > dates[0] else ""
        raise DataError(
            f"the cash rates end on {index[-1].date()}, long before the prices do ({dates[-1].date()})."
            f" Give {end}later rates or a constant rate."
        )
    for row in np.flatnonzero(gaps > _MAX_GAP):
        if is_frequent and index[row + 1] > dates[0] and index[row] + _MAX_RATE_AGE < dates[-1]:
            raise DataError(
                f"there are no cash rates between {index[row].date()} and {index[row + 1].date()}."
                " Fill that gap, or give a constant rate."
            )
    if last_rate_age > _CURRENT_RATE_AGE:
        return [f"The cash rates end on {index[-1].date()}; the last one stays in force until {dates[-1].date()}."]
    return []
