"""The sweep of the whole-study benchmark in vectorbt. It runs without marules."""

import pandas as pd
import vectorbt

from benchmarks.peers.sweep import COST, WARM_UP, find_crossings
from benchmarks.timing import measure_best_time


def measure_rule_returns(dates, close, rules):
    """Return the per-bar returns of `rules` as bars x rules, and the best time in seconds to compute them."""
    close = pd.Series(close, dates)

    def run_sweep():
        above, below = find_crossings(close, rules)
        portfolio = vectorbt.Portfolio.from_signals(close.iloc[WARM_UP:], above.T, below.T, fees=COST, freq="1D")
        return portfolio.returns().to_numpy()[1:], portfolio.sharpe_ratio(), portfolio.max_drawdown()

    return run_sweep()[0], measure_best_time(run_sweep, 1, warm_up=False)
