"""Test helpers: synthetic prices, paths of real price files, and an in-process command-line runner."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

lazy from marules.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def get_shared_path(name):
    """Return the path of the real data file `name`, or skip the test if it is absent."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"real prices are not part of the project, and ../shared/data/{name} is absent")
    return path


def make_random_bars(count, seed=0, drift=0.0003, freq="B"):
    """Return `count` OHLC bars of a geometric random walk with a mean log return of `drift` per bar."""
    rng = np.random.default_rng(seed)
    path = 100 * np.exp(np.cumsum(rng.normal(drift / 2, 0.007, 2 * count)))
    opens = path[::2]
    closes = path[1::2]
    high_factors, low_factors = np.exp(np.abs(rng.normal(0, 0.004, (2, count))))
    return pd.DataFrame(
        {
            "open": opens,
            "high": np.maximum(opens, closes) * high_factors,
            "low": np.minimum(opens, closes) / low_factors,
            "close": closes,
        },
        index=pd.date_range("2000-01-03", periods=count, freq=freq, name="date"),
    )


def make_bars(closes, freq="B", **columns):
    """Return bars with `closes` and whichever of open, high and low are in `columns`; the others are NaN."""
    dates = pd.date_range("2024-01-01", periods=len(closes), freq=freq, name="date")
    return pd.DataFrame({"close": closes, **columns}, dates).reindex(columns=["open", "high", "low", "close"]) * 1.0


def run_cli(*arguments, status=0):
    """Run the command line in this process with `arguments`, and assert that its exit status is `status`."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
