"""Synthetic price tables, and helpers that read them through the command line."""

import io
import re
import shlex

import numpy as np
import pandas as pd

from tests.support import make_random_bars, run_cli

PRICES = ["open", "high", "low", "close"]


def make_table(**columns):
    """Return a DataFrame of `columns` on business days from 2024-01-02. An underscore in a name becomes a space."""
    row_count = len(next(iter(columns.values())))
    frame = pd.DataFrame(columns, pd.bdate_range("2024-01-02", periods=row_count, name="Date"))
    return frame.rename(columns=lambda name: name.replace("_", " "))


def make_traded_bars(count=200, seed=0):
    """Return a quiet random walk with volume."""
    volume = np.random.default_rng(seed).lognormal(13, 0.3, count).round()
    return make_random_bars(count, seed).assign(volume=volume)


def scale_prices(bars, rows, factor, columns=PRICES):
    """Return a copy of `bars` with those of `columns` that it has multiplied by `factor` at `rows`."""
    scaled = bars.copy()
    scaled.iloc[rows, [index for index, name in enumerate(bars) if name in columns]] *= factor
    return scaled


def get_date(bars, row):
    return str(bars.index[row].date())


def get_refusal(*arguments):
    """Return the message with which `marules prices` refuses `arguments`."""
    return run_cli("prices", *arguments, status=2).stderr


def extract_options(message, *flags):
    """Return each of `flags` in `message` with its value, split as a shell would split the pasted text."""
    pattern = f"(?:{'|'.join(flags)}) (?:'[^']*'|[^\\s;,]*[^\\s;,.])"
    return shlex.split(" ".join(re.findall(pattern, message)))


def print_prices(*arguments):
    """Return the output of `marules prices` for `arguments` as a DataFrame by date."""
    return pd.read_csv(io.StringIO(run_cli("prices", *arguments).stdout), index_col="date", parse_dates=True)


def get_notes(bars):
    return " ".join(bars.attrs["notes"])
