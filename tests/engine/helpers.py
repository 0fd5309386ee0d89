"""Small studies and file helpers that the engine's tests share."""

import numpy as np
import pandas as pd

from tests.support import make_random_bars

SMALL_COMPARISON = {"rules": "sma(1|3,10:40:10)", "window": 120, "combiners": "committee,adaboost,forest(trees=5)"}


def get_summary(result):
    return result.to_dict()["assets"][0]


def get_details(result):
    return result.run.assets[0].details


def compute_sharpe(returns, start, cash_rate=0.0):
    """Return the yearly Sharpe ratio of the daily `returns` from the date `start` on, by the textbook formula."""
    previous_dates = returns.index.insert(0, returns.index[0] - pd.offsets.BDay())[:-1]
    days = pd.Series((returns.index - previous_dates).days, returns.index)[start:]
    excess_returns = returns[start:] - cash_rate * days / 365
    return excess_returns.mean() / excess_returns.std() * np.sqrt(len(days) / (days.sum() / 365.25))


def write_price_files(directory, count):
    """Write `count` random price files of different lengths to the new `directory`, and return it."""
    directory.mkdir()
    for seed in range(count):
        make_random_bars(500 + 10 * seed, seed).to_csv(directory / f"asset{seed}.csv")
    return directory


def read_saved_files(result, directory):
    """Save `result` in `directory` without a report, and return each file's bytes by name."""
    return {path.name: path.read_bytes() for path in result.save(directory, report=False).iterdir()}
