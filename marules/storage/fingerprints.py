"""The hashes that identify prices, studies and runs."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

import marules
from marules._internal.text import sanitize_file_name
from marules.combiners import fingerprint_object
from marules.config.strategy_specs import LabeledStrategy
from marules.prices import Prices

type HashPart = str | np.ndarray | pd.Index

_RUN_NAME_HASH_LENGTH = 10


def hash_parts(parts: Iterable[HashPart]) -> str:
    """Return the SHA-256 of `parts` in hexadecimal. An index is hashed as timestamps in microseconds."""
    digest = sha256()
    for part in parts:
        if isinstance(part, pd.Index):
            part = part.to_numpy().astype("datetime64[us]").view(np.int64)
        digest.update(part.encode(errors="replace") if isinstance(part, str) else np.ascontiguousarray(part).data)
        digest.update(b"\0")
    return digest.hexdigest()


def hash_prices(prices: Prices, extra_parts: Iterable[HashPart] = ()) -> str:
    """Hash the symbol, time zone and bars of `prices`, and `extra_parts`, such as the cash rates and custom signals."""
    bars = prices.bars
    columns = [bars[column].to_numpy() for column in bars]
    return hash_parts([prices.symbol, prices.timezone or "", bars.index, *columns, *extra_parts])


def hash_study(command: str, options: Mapping[str, Any], data_hash: str) -> str:
    """Hash `command`, `options`, `data_hash` and the version: two runs with equal hashes have equal results.

    The `sources` option is left out, since `data_hash` identifies the prices wherever they came from.
    """
    option_parts = [f"{name}={_fingerprint_option(value)}" for name, value in options.items() if name != "sources"]
    return hash_parts([command, *option_parts, data_hash, marules.__version__])


def _fingerprint_option(value: Any) -> str:
    """Return text that differs for any two values of an option, including the user code that they refer to."""
    if isinstance(value, list | tuple):
        return repr([_fingerprint_option(item) for item in value])
    if isinstance(value, LabeledStrategy):
        return repr((value.label, _fingerprint_option(value.spec)))
    return fingerprint_object(value)


def make_run_name(command: str, options: Mapping[str, Any], symbols: Sequence[str], data_hash: str) -> str:
    """Return the default name of the run directory, such as `SPY-compare-839da67010`."""
    subject = symbols[0] if len(symbols) == 1 else f"{len(symbols)}-assets"
    study_hash = hash_study(command, options, data_hash)[:_RUN_NAME_HASH_LENGTH]
    return f"{sanitize_file_name(subject)}-{command}-{study_hash}"
