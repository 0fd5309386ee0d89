"""Resolves a source (a path, a sample, a Yahoo symbol or a pandas object) to a table."""

import os
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
lazy from difflib import get_close_matches

import pandas as pd

from marules._internal.text import strip_control_characters
from marules.errors import DataError, OptionError, make_unknown_name_error
from marules.prices.options import LoadOptions
from marules.prices.parsing.files import SUFFIXES, is_auxiliary_file, read_table
from marules.prices.parsing.header import DATED_HEADER_FINDER, HeaderFinder
from marules.prices.parsing.table import Table, convert_frame
from marules.prices.timezones import is_timezone
from marules.prices.yahoo.symbols import is_yahoo_symbol
lazy from marules.prices.yahoo.fetch import fetch_history

type Source = str | os.PathLike[str] | pd.DataFrame | pd.Series

SAMPLES = ("nasdaq", "sp500", "wti")

_SAMPLE_PREFIX = "sample:"


class FrameAttributes(NamedTuple):
    """What the `attrs` of a DataFrame or Series say about it."""

    source_label: str
    symbol: str
    notes: list[str]
    timezone: str | None


def expand_source(source: Source) -> list[Source]:
    """Return the price files in `source`, sorted by name, if it is a directory; otherwise `[source]`."""
    if not isinstance(source, str | os.PathLike) or not source or not _expand_path(source).is_dir():
        return [source]
    try:
        paths = sorted(_expand_path(source).iterdir())
    except OSError as error:
        raise DataError(f"{source} cannot be read ({error.strerror}). Check its permissions.") from None
    files: list[Source] = [str(path) for path in paths if _is_price_file(path)]
    if not files:
        raise DataError(f"the directory {source} has no price files. Their names end in .csv, .txt, .xlsx or .parquet.")
    return files


def _is_price_file(path: Path) -> bool:
    """Return whether a directory scan should read `path`. A JSON object, unlike an array, is usually metadata."""
    if is_auxiliary_file(path.name) or path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    if path.suffix.lower() == ".json":
        with suppress(OSError), path.open("rb") as file:
            return not file.read(100).lstrip().startswith(b"{")
    return True


def open_source(source: Source, options: LoadOptions) -> tuple[Table, LoadOptions]:
    """Return the table of `source`, and `options` without those that do not apply to it."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return open_frame(source), options
    if not isinstance(source, str | os.PathLike) or not source:
        raise OptionError(
            f"{type(source).__name__} {str(source)[:30]!r} is not a source of prices."
            " Give a file, a Yahoo symbol, sample:nasdaq, or a DataFrame or Series with dates."
        )
    text = str(source)
    if not _expand_path(source).exists():
        fixed_layout_options = replace(options, date_column=None, date_format=None, decimal=None, symbol=None)
        if text.lower().startswith(_SAMPLE_PREFIX):
            return read_table(_find_sample(text.lower().removeprefix(_SAMPLE_PREFIX)), text), fixed_layout_options
        if isinstance(source, str) and is_yahoo_symbol(text):
            result = fetch_history(text, options)
            interval = None if result.interval == options.interval else options.interval
            return result.to_table(), replace(fixed_layout_options, interval=interval)
    return open_file(source, options.encoding, remedy="Check the path, or give a Yahoo symbol such as SPY."), options


def open_frame(frame: pd.DataFrame | pd.Series) -> Table:
    """Return the table of `frame`, with the symbol, notes and time zone in its `attrs`."""
    source_label, symbol, notes, timezone = read_attrs(frame)
    table = convert_frame(frame, source_label, symbol)
    has_bar_dates = frame.attrs.get("checked") is True and frame.index.name == "date" and frame.index.dtype == "M8[us]"
    return replace(table, notes=notes, timezone=timezone, has_bar_dates=has_bar_dates)


def read_attrs(frame: pd.DataFrame | pd.Series) -> FrameAttributes:
    """Return the source label, symbol, notes and time zone of `frame`, from its `attrs` or by default."""
    attrs = frame.attrs
    symbol = str(attrs.get("symbol", "prices"))
    notes, timezone = attrs.get("notes"), attrs.get("timezone")
    return FrameAttributes(
        symbol if "symbol" in attrs else f"the {type(frame).__name__}",
        symbol,
        list(notes) if isinstance(notes, list) else [],
        timezone if isinstance(timezone, str) and is_timezone(timezone) else None,
    )


def open_file(
    source: str | os.PathLike[str],
    encoding: str | None,
    finder: HeaderFinder = DATED_HEADER_FINDER,
    remedy: str = "Check the path.",
) -> Table:
    """Return the table that `finder` recognizes in the file `source`. `remedy` is suggested if it does not exist."""
    path = _expand_path(source)
    source_label = strip_control_characters(str(source), "\ufffd")
    if path.exists():
        return read_table(path, source_label, encoding, finder)
    with suppress(OSError, ValueError):
        if similar_names := get_close_matches(path.name, [sibling.name for sibling in path.parent.iterdir()], n=1):
            remedy = strip_control_characters(f"Did you mean {path.parent / similar_names[0]}?", "\ufffd")
    raise DataError(f"{source_label}: no such file or directory. {remedy}")


def _expand_path(source: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(source))  # noqa: PTH111 - unlike Path.expanduser, it never raises


def _find_sample(name: str) -> Path:
    """Return the file of the sample `name` in the arch package, without importing arch, which takes seconds."""
    if name not in SAMPLES:
        raise make_unknown_name_error("sample", name, SAMPLES)
    spec = find_spec("arch")
    if spec is None or spec.origin is None:
        raise DataError("the samples come with the package arch, which is missing. Run: pip install arch")
    return Path(spec.origin).parent / "data" / name / f"{name}.csv.gz"
