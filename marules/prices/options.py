"""The options that control how a source is read."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import BoolArray
from marules.errors import DataError, EmptyRangeError, OptionError
from marules.prices.date_options import parse_date
from marules.prices.intervals import normalize_interval
from marules.prices.timezones import UTC

_TEXT_OPTIONS = ("data_start", "end", "date_column", "price_column", "date_format", "symbol", "encoding")
_SPLIT_PATTERN = re.compile(r"(?s)(.*?T\d\d:\d\d:\d\d(?:\.\d+)?|[^:]*):?(.*)")


class Split(NamedTuple):
    """A value of --split."""

    text: str
    date: pd.Timestamp  # the first day at the new price
    ratio: float  # new shares per old share


@dataclass(frozen=True)
class LoadOptions:
    """How to read a source. Each field is the command-line option of the same name."""

    data_start: str | None = None
    end: str | None = None
    interval: str | None = None
    offline: bool = False
    refresh: bool = False
    date_column: str | None = None
    price_column: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    symbol: str | None = None
    split: tuple[str, ...] = ()
    trust_prices: bool = False
    encoding: str | None = None
    trust_date: tuple[str, ...] = ()
    drop_date: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in _TEXT_OPTIONS:
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))
        for name in ("split", "trust_date", "drop_date"):
            object.__setattr__(self, name, _convert_to_strings(getattr(self, name)))
        object.__setattr__(self, "interval", normalize_interval(self.interval) if self.interval else None)
        self._validate_values()

    def _validate_values(self) -> None:
        for name in ("offline", "refresh", "trust_prices"):
            if getattr(self, name) not in (True, False):
                raise OptionError(f"{name} is {getattr(self, name)!r}, and must be true or false.")
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"--decimal is {self.decimal!r}, and must be '.' or ','.")
        if self.offline and self.refresh:
            raise OptionError("--offline forbids a download and --refresh requires one. Give only one of them.")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        first, last = self.parse_date_range(UTC)
        if first is not None and last is not None and first > last:
            raise OptionError(f"--data-start {self.data_start} is after --end {self.end}. Swap them.")
        self.parse_splits()
        for option, values in (("--trust-date", self.trust_date), ("--drop-date", self.drop_date)):
            for value in values:
                parse_date(value, option)

    def parse_date_range(self, timezone: str | None = None) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
        """Return the first and last instant to keep, as naive times in `timezone`. None is unbounded."""
        first = None if self.data_start is None else parse_date(self.data_start, "--data-start", timezone=timezone)
        last = None if self.end is None else parse_date(self.end, "--end", last=True, timezone=timezone)
        return first, last

    def mask_date_range(self, dates: pd.DatetimeIndex, timezone: str | None = None) -> BoolArray:
        """Return whether each of `dates`, which are in `timezone`, lies from --data-start to --end."""
        first, last = self.parse_date_range(timezone)
        mask = np.ones(len(dates), bool)
        if first is not None:
            mask &= dates >= first
        if last is not None:
            mask &= dates <= last
        return mask

    def make_empty_range_error(self, source_label: str, dates: pd.DatetimeIndex) -> EmptyRangeError:
        """Return the error for a date range that contains none of `dates`."""
        bounds = {"--data-start": self.data_start, "--end": self.end}
        description = " and ".join(f"{option} {value}" for option, value in bounds.items() if value)
        return EmptyRangeError(
            f"{source_label} runs from {dates.min().date()} to {dates.max().date()}, and has no prices within"
            f" {description}. Widen the range."
        )

    def parse_splits(self) -> list[Split]:
        """Return the values of --split, parsed."""
        return [_parse_split(text) for text in dict.fromkeys(self.split)]


@dataclass
class OptionLog:
    """Which values of --split, --drop-date and --trust-date applied to a history. Keys are written "--split VALUE"."""

    strict: bool
    matched: set[str] = field(default_factory=set)
    errors: dict[str, str] = field(default_factory=dict)

    def report_mismatch(self, key: str, error: OptionError) -> None:
        """Raise `error` if `strict`, and otherwise record its message under `key`."""
        if self.strict:
            raise error
        self.errors[key] = str(error)


def retry_with_inferred_formats[Value](parse: Callable[[LoadOptions], Value], options: LoadOptions) -> Value:
    """Return `parse(options)` or, if that fails, its result without --date-format and --decimal.

    Those options apply to all files of a run, and a table of weights or costs may be written differently.
    """
    try:
        return parse(options)
    except DataError:
        fallbacks = (
            replace(options, date_format=None),
            replace(options, decimal=None),
            replace(options, date_format=None, decimal=None),
        )
        for fallback in dict.fromkeys(fallback for fallback in fallbacks if fallback != options):
            with suppress(DataError):
                return parse(fallback)
        raise


def _convert_to_strings(value: Any) -> tuple[str, ...]:
    """Return the value of a repeatable option, which may be None, one item or several, as a tuple of strings."""
    if isinstance(value, list | tuple | pd.Index | np.ndarray):
        return tuple(map(str, value))
    return (str(value),) if value else ()


def _check_encoding(encoding: str) -> None:
    try:
        b"Date".decode(encoding, errors="replace")
    except LookupError, ValueError:
        raise OptionError(
            f"--encoding is {encoding!r}, which is not a text encoding. Give one such as utf-8, cp1252 or shift_jis."
        ) from None


def _parse_split(text: str) -> Split:
    date_text, ratio_text = _SPLIT_PATTERN.findall(text)[0]
    try:
        terms = list(map(float, re.split(r"[:/]|-?for-?", ratio_text)))
        ratio = terms[0] / terms[1] if len(terms) == 2 else terms[0]
    except ValueError, ZeroDivisionError:
        terms, ratio = [], math.nan
    if not 0 < ratio < math.inf or len(terms) > 2:
        raise OptionError(
            f"--split is {text!r}. Write DATE:RATIO, such as 2020-08-31:4, or 2011-05-09:1/10 for a reverse split."
        )
    return Split(text, parse_date(date_text, "--split"), ratio)
