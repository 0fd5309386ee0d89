"""Turns a symbol, a file or a DataFrame into validated, adjusted bars, and reads users' other tables."""

from marules.prices.bars import Prices, find_halted_bars, get_columns
from marules.prices.date_options import parse_date
from marules.prices.frequency import Frequency, format_dates, has_weekend_bars, infer_frequency, to_epoch_integers
from marules.prices.intervals import (
    INTERVALS,
    compute_period_ids,
    get_interval_seconds,
    has_sunday_weeks,
    infer_interval,
)
from marules.prices.loader import load, read_prices
from marules.prices.options import LoadOptions
from marules.prices.parsing.column_names import PRICE_COLUMNS
from marules.prices.resample import predict_next_date, resample_prices
from marules.prices.sources import Source, expand_source
from marules.prices.timezones import convert_to_bar_clock, convert_to_utc
from marules.prices.yahoo.symbols import is_yahoo_symbol
lazy from marules.prices.dated_tables import DatedTable, read_dated_table
lazy from marules.prices.rates import check_rate_coverage, read_rates
lazy from marules.prices.symbol_tables import SymbolTable, read_symbol_table
lazy from marules.prices.yahoo.fetch import FetchResult, fetch_history

__all__ = [
    "INTERVALS",
    "PRICE_COLUMNS",
    "DatedTable",
    "FetchResult",
    "Frequency",
    "LoadOptions",
    "Prices",
    "Source",
    "SymbolTable",
    "check_rate_coverage",
    "compute_period_ids",
    "convert_to_bar_clock",
    "convert_to_utc",
    "expand_source",
    "fetch_history",
    "find_halted_bars",
    "format_dates",
    "get_columns",
    "get_interval_seconds",
    "has_sunday_weeks",
    "has_weekend_bars",
    "infer_frequency",
    "infer_interval",
    "is_yahoo_symbol",
    "load",
    "parse_date",
    "predict_next_date",
    "read_dated_table",
    "read_prices",
    "read_rates",
    "read_symbol_table",
    "resample_prices",
    "to_epoch_integers",
]
