"""Synthetic panels of correlated markets for the tests of pooled training."""

import numpy as np

from marules.engine.training.pooled import PooledAsset, PooledTraining, find_first_decision
from marules.rules import build_signal_matrix, grid

RULES = grid("sma(2:6:4,20:40:10)")
WARM_UP = max(rule.warm_up for rule in RULES)


def make_asset(close, dates=None, volatility=0.16, cost=0.001):
    """Return the pooled inputs of `close`, on the calendar indices `dates`."""
    dates = np.arange(len(close)) if dates is None else np.asarray(dates)
    return PooledAsset(build_signal_matrix(close, RULES), close, np.full(len(close), volatility), dates, WARM_UP, cost)


def make_closes(asset_count, bar_count, seed=0, correlation=0.5, trend=0.0):
    """Return assets x bars of closes with 1% noise a bar, and a hidden drift of ±`trend` that flips once in 60 bars."""
    rng = np.random.default_rng(seed)
    noise = np.sqrt(correlation) * rng.normal(size=bar_count)
    noise = noise + np.sqrt(1 - correlation) * rng.normal(size=(asset_count, bar_count))
    drift = trend * (-1.0) ** np.cumsum(rng.random((asset_count, bar_count)) < 1 / 60, axis=1)
    return 100 * np.exp(np.cumsum(0.01 * noise + drift, axis=1))


def make_training(assets, window=None, refit=100, horizon=1):
    first_decision = find_first_decision(assets, 100, horizon)
    return PooledTraining(assets, window, refit, 100, horizon, 0, first_decision)
