"""Synthetic prices that nothing was tuned to."""

import numpy as np
import pandas as pd

_MAX_DAILY_BARS = 60_000


def make_random_walk(bar_count, seed=0, choppy=False):
    """Return `bar_count` OHLC bars: daily ones or, above 60,000, one-minute ones.

    With `choppy`, 90% of each move is reversed in the next bar, so that signals switch often.
    """
    is_daily = bar_count <= _MAX_DAILY_BARS
    shocks = np.random.default_rng(seed).normal(0, 0.007 if is_daily else 0.0007, 2 * bar_count + 2)
    reversal = 0.9 if choppy else 0.0
    path = 100 * np.exp(np.cumsum(shocks[2:] - reversal * shocks[:-2]))
    opens = path[::2]
    closes = path[1::2]
    columns = {"open": opens, "high": np.maximum(opens, closes), "low": np.minimum(opens, closes), "close": closes}
    dates = pd.date_range(end="2020-12-31", periods=bar_count, freq="B" if is_daily else "min", name="date")
    return pd.DataFrame(columns, dates)
