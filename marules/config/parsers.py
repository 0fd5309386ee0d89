"""Parsers of option values, which may be command-line text, TOML values or Python objects.

Each takes the option's `name`, for error messages, and the `value`, and returns the value in its canonical form.
"""

import re
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from os import PathLike, fspath
from typing import Any

lazy import numpy as np
lazy import pandas as pd

from marules._internal.expression_parser import split_top_level
from marules._internal.parameter_checks import check_choice, check_integer, check_number
from marules._internal.units import FRACTION_PATTERN, parse_fraction
from marules.errors import OptionError
lazy from marules.prices import parse_date

_NUMBER_PATTERN = re.compile(rf"{FRACTION_PATTERN.pattern}|[-+]?[\d.]+e[-+]?\d+", re.IGNORECASE)
_WEIGHT_SEPARATOR_PATTERN = re.compile(r"[,;]|(?<=%)\s+")
_PATH_PATTERN = re.compile(r"[/\\]|\.[A-Za-z]+\d?$")
_WEIGHT_LIMITS = frozendict(unitless_limit=10.0, minimum=-10.0, limit=10.01)


def parse_choice(name: str, value: Any, *, choices: Sequence[str]) -> str:
    """Return the one of `choices` that `value` names, in any letter case and with any word separator."""
    return check_choice(name, re.sub(r"[\s_]+", "-", str(value).strip().lower()), choices)


def parse_number(name: str, value: Any, *, minimum: float, maximum: float) -> float:
    """Return a number or a numeric string as a float from `minimum` to `maximum`."""
    return check_number(name, _convert_text(value, float), minimum, maximum)


def parse_integer(name: str, value: Any, *, minimum: int, maximum: int) -> int:
    """Return an integer or a numeric string as an integer from `minimum` to `maximum`."""
    return check_integer(name, _convert_text(value, int), minimum, maximum)


def parse_boolean(name: str, value: Any) -> bool:
    if not isinstance(value, Hashable) or value not in (True, False):
        raise OptionError(f"{name} is {value!r}, and must be true or false.")
    return bool(value)


def parse_text(name: str, value: Any) -> str:
    """Return a string or a path as a string."""
    if not isinstance(value, str | PathLike) or "\0" in fspath(value):
        raise OptionError(f"{name} is {value!r}, and must be a string.")
    return str(fspath(value))


def pass_through(name: str, value: Any) -> Any:
    """Return `value` unchanged, for an option that the layer which uses it validates."""
    return value


def parse_integer_or_word(name: str, value: Any, *, word: str, minimum: int, maximum: int) -> int | str:
    """Return an integer, or `word` if `value` is that word."""
    if isinstance(value, str) and value.strip().lower() == word:
        return word
    try:
        return parse_integer(name, value, minimum=minimum, maximum=maximum)
    except OptionError as error:
        raise OptionError(f"{str(error).removesuffix('.')}, or {word!r}.") from None


def parse_start_date(name: str, value: Any) -> str:
    """Return the first day that `value` names in ISO format or, if it has a time of day, `value` as a string."""
    start = parse_date(value, name)
    text = str(value).strip()
    return (text if ":" in text else str(start)).removesuffix(" 00:00:00")


def parse_holdout(name: str, value: Any) -> str:
    """Return a date or a duration as a string, which `validation` resolves against the scored bars."""
    return str(value).strip().removesuffix(" 00:00:00")


def parse_cash_rate(name: str, value: Any) -> Any:
    """Return a constant yearly rate as a fraction, or the source of a series of rates."""
    if not _is_table(value) and (isinstance(value, Real) or _NUMBER_PATTERN.fullmatch(str(value).strip())):
        return parse_fraction(name, value, unitless_limit=0.25, minimum=-0.25)
    return parse_source(name, value)


def parse_cost(name: str, value: Any) -> Any:
    """Return one cost for all symbols as a fraction, or the source of a table of costs by symbol."""
    if isinstance(value, Mapping):
        return dict(value)
    if _is_table(value) or isinstance(value, PathLike) or (isinstance(value, str) and has_path_syntax(value)):
        return parse_source(name, value)
    return parse_fraction(name, value, unitless_limit=0.05)


def parse_allocation(name: str, value: Any, *, choices: Sequence[str]) -> str | frozendict[str, float]:
    """Return one of the allocation methods in `choices`, or fixed weights by name."""
    if _is_mapping(value) or "=" in str(value):
        return parse_fixed_weights(name, value)
    try:
        return parse_choice(name, value, choices=choices)
    except OptionError as error:
        raise OptionError(f"{error} Fixed weights are written as in SPY=60%,IEF=40%.") from None


def parse_benchmark(name: str, value: Any) -> Any:
    """Return one source, or fixed weights by name. A symbol such as `GC=F` is a source."""
    is_weights_text = isinstance(value, str) and re.search(r"=\s*[-+]?[\d.,]+\s*(%|bps?)?\s*([,;]|$)", value)
    if isinstance(value, Mapping) or is_weights_text:
        return parse_fixed_weights(name, value)
    return parse_source(name, value)


def parse_fixed_weights(name: str, value: Any) -> frozendict[str, float]:
    """Return the weights of a mapping, or of a string such as `SPY=60%,IEF=40%`."""
    pairs = value.items() if _is_mapping(value) else _split_weights(name, str(value))
    weights: dict[str, float] = {}
    for key, weight in pairs:
        symbol = str(key).strip()
        if symbol in weights:
            raise OptionError(f"{name} gives {symbol} twice. Keep one weight.")
        weights[symbol] = parse_fraction(f"{symbol} in {name}", weight, **_WEIGHT_LIMITS)
    if not any(weights.values()):
        raise OptionError(f"{name} has no weight other than 0. Write it as in SPY=60%,IEF=40%.")
    return frozendict(weights)


def parse_target_weights(name: str, value: Any) -> Any:
    """Return a function of all the prices, or the source of a table of weights."""
    if isinstance(value, Mapping):
        raise OptionError(f"{name} takes a table by date or a function. Give fixed weights to --portfolio.")
    return value if callable(value) else parse_source(name, value)


def parse_holdings(name: str, value: Any) -> Any:
    """Return quantities by symbol, or the source of a table of them."""
    return dict(value) if isinstance(value, Mapping) else parse_source(name, value)


def parse_sources(name: str, value: Any) -> tuple[Any, ...]:
    """Return the sources in `value`: one source, a list of sources, or a mapping from symbols to tables.

    Tables are not copied here, since the price reader copies them before the call returns.
    """
    if isinstance(value, Mapping):
        return tuple(_attach_symbol(symbol, table) for symbol, table in value.items())
    return tuple(item if _is_table(item) else parse_source("a source", item) for item in to_list(value))


def parse_source(name: str, value: Any) -> Any:
    """Return a path or a symbol as a string, or a DataFrame or Series."""
    if isinstance(value, str | PathLike):
        return parse_text(name, value)
    if _is_table(value):
        return copy_data(value)
    raise OptionError(
        f"{name} is of type {type(value).__name__}. Give a path, a symbol, or a DataFrame or Series with dates."
    )


def parse_periods(name: str, value: Any) -> tuple[str, ...]:
    """Return the validated `FROM..TO` strings of a list or of a comma-separated string."""
    periods = tuple(period for item in to_list(value) for period in split_top_level(parse_text(name, item)))
    for period in periods:
        parse_period(period)
    return periods


def parse_period(text: str) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return the first and last instant of `FROM..TO`, or of one year, month or day."""
    start_text, separator, end_text = text.partition("..")
    if separator and not (start_text and end_text):
        raise OptionError(f"the period {text} lacks a date. Give both, as in 2010..2018.")
    start = parse_date(start_text, "--periods")
    end = parse_date(end_text or start_text, "--periods", last=True)
    if start > end:
        raise OptionError(f"the period {text} ends before it begins. Swap its dates.")
    return start, end


def to_list(value: Any) -> list[Any]:
    """Return the items of a list or tuple, or a list of the one other `value`."""
    return list(value) if isinstance(value, list | tuple) else [value]


def has_path_syntax(text: str) -> bool:
    """Whether `text` has a directory separator or a file extension."""
    return _PATH_PATTERN.search(text) is not None


def is_data(value: Any) -> bool:
    """Whether `value` is a DataFrame, a Series or an array."""
    return _is_table(value) or isinstance(value, np.ndarray)


def copy_data(value: Any) -> Any:
    """Return a copy of a table or an array, so that the caller's later changes do not reach a lazy result."""
    return value.copy() if is_data(value) else value


def _split_weights(name: str, text: str) -> list[tuple[str, str]]:
    """Return the symbol and the weight of each `SYMBOL=WEIGHT` in `text`; a symbol may contain `=`."""
    pairs = []
    for part in filter(str.strip, _WEIGHT_SEPARATOR_PATTERN.split(text)):
        symbol, _, weight = part.rpartition("=")
        if not symbol.strip():
            raise OptionError(f"{name} has {part.strip()!r}, which is not SYMBOL=WEIGHT. Write SPY=60%,IEF=40.5%.")
        pairs.append((symbol, weight))
    return pairs


def _convert_text(value: Any, number_type: type[int | float]) -> Any:
    """Convert a numeric string to `number_type`; leave any other value for the range check to refuse."""
    try:
        return number_type(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _is_table(value: Any) -> bool:
    return not isinstance(value, str) and isinstance(value, pd.DataFrame | pd.Series)  # text does not import pandas


def _is_mapping(value: Any) -> bool:
    return isinstance(value, Mapping) or (_is_table(value) and value.ndim == 1)


def _attach_symbol(symbol: Any, table: Any) -> pd.DataFrame | pd.Series:
    """Return a view of `table` that has `symbol` in its `attrs`."""
    if not _is_table(table):
        raise OptionError(f"the prices of {symbol!r} must be a DataFrame or a Series. List files and symbols instead.")
    # Unlike `copy`, the constructors do not deep-copy `attrs`, which is most of the cost for hundreds of tables.
    view = pd.DataFrame(table, copy=False) if table.ndim == 2 else pd.Series(table, copy=False)
    view.attrs = {**table.attrs, "symbol": str(symbol)}
    return view
