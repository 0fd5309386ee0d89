"""Synthetic trials for the validation tests."""

import numpy as np
import pandas as pd

from marules.validation import Trials


def make_returns(bars=2000, drift=0.0004, count=20, foresight=0.0, seed=0):
    """Return benchmark returns, and trials that are in cash at random. The first avoids `foresight` of the falls."""
    rng = np.random.default_rng(seed)
    hold = rng.normal(drift, 0.01, bars)
    invested = (rng.random((count, bars // 10 + 1)) < 0.6).repeat(10, axis=1)[:, :bars]
    invested[0] &= (hold > 0) | (rng.random(bars) >= foresight)
    return hold, hold * invested


def record_trials(hold, returns, batch_size=1000, trials_class=Trials, cash=0.0, **settings):
    trials = trials_class(hold, cash, len(hold) / 252, **settings)
    for first in range(0, len(returns), batch_size):
        buffer = returns[first : first + batch_size].copy()
        trials.add([f"r{first + row}" for row in range(len(buffer))], buffer)
        buffer[:] = np.nan
    return trials


def make_dates(count):
    return pd.bdate_range("2000-01-03", periods=count)


def compute_sharpe(returns):
    return returns.mean() / returns.std(ddof=1) * 252**0.5
