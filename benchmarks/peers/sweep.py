"""A sweep of moving-average crossovers in NumPy, vectorbt and raptorbt. It runs without marules.

`rules` is a list of (fast, slow, band). A sweep gives the total returns, trade counts, Sharpe ratios and drawdowns.
"""

import importlib
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.timing import measure_best_time

COST = 0.001
WARM_UP = 199


def find_crossings(close, rules):
    """Return two arrays of rules x bars after the warm-up: where the gap is above the band, and where it is below."""
    pairs = {(fast, slow) for fast, slow, _ in rules}
    means = {
        length: close.rolling(length).mean().to_numpy() for length in {length for pair in pairs for length in pair}
    }
    gaps = {(fast, slow): means[fast] / means[slow] - 1 for fast, slow in pairs}
    above = np.array([gaps[fast, slow] > band + 1e-10 for fast, slow, band in rules])
    below = np.array([gaps[fast, slow] < -band - 1e-10 for fast, slow, band in rules])
    above[:, WARM_UP] = compute_positions(above[:, : WARM_UP + 1], below[:, : WARM_UP + 1])[:, -1]
    above[:, -1] = False
    below[:, -1] = True
    return above[:, WARM_UP:], below[:, WARM_UP:]


def compute_positions(above, below):
    """Return 1 where the latest crossing was `above`, and 0 elsewhere."""
    codes = np.where(above | below, 2 * np.arange(above.shape[1], dtype=np.int32) + above, 0)
    return np.maximum.accumulate(codes, axis=1) & 1


def sweep_with_numpy(numpy, close, rules):
    prices = close.to_numpy()[WARM_UP:]
    positions = compute_positions(*find_crossings(close, rules)).astype(np.int8)
    changes = np.diff(positions, axis=1, prepend=np.int8(0))
    growth = np.where(positions[:, :-1], prices[1:] / prices[:-1], 1.0)
    growth *= np.array([1, 1 / (1 + COST), 1 - COST])[changes[:, :-1]]
    growth[:, -1] *= np.where(positions[:, -2], 1 - COST, 1)
    equity = numpy.cumprod(growth, axis=1)
    drawdown = (equity / np.maximum(np.maximum.accumulate(equity, axis=1), 1)).min(axis=1) - 1
    sharpe = (growth.mean(axis=1) - 1) / growth.std(axis=1, ddof=1) * np.sqrt(252)
    return equity[:, -1] - 1, (changes > 0).sum(axis=1), sharpe, drawdown


def sweep_with_vectorbt(vectorbt, close, rules):
    above, below = find_crossings(close, rules)
    result = vectorbt.Portfolio.from_signals(close.iloc[WARM_UP:], above.T, below.T, fees=COST, freq="1D")
    return result.total_return(), result.trades.count(), result.sharpe_ratio(), result.max_drawdown()


def sweep_with_raptorbt(raptorbt, close, rules):
    crossings = zip(*find_crossings(close, rules), strict=True)
    items = [raptorbt.BatchSingleItem(str(index), *pair) for index, pair in enumerate(crossings)]
    config = raptorbt.BacktestConfig(initial_capital=1e12, fees=COST)
    timestamps = close.index[WARM_UP:].as_unit("ns").asi8
    prices = close.to_numpy()[WARM_UP:]
    results = raptorbt.batch_single_backtest(timestamps, *[prices] * 4, np.ones(len(prices)), items, config)
    metrics = [result.metrics for _, result in results]
    rows = [(row.total_return_pct / 100, row.total_trades, row.sharpe_ratio, row.max_drawdown_pct) for row in metrics]
    return np.array(rows).T


SWEEPS = {"numpy": sweep_with_numpy, "vectorbt": sweep_with_vectorbt, "raptorbt": sweep_with_raptorbt}


def measure_sweep(library, dates, close, rules):
    """Return the total returns, the trade counts and the best time in seconds of the sweep with `library`."""
    run_sweep = partial(SWEEPS[library], importlib.import_module(library), pd.Series(close, dates), rules)
    total_returns, trade_counts, *_ = run_sweep()
    return np.asarray(total_returns), np.asarray(trade_counts), measure_best_time(run_sweep, 3, warm_up=False)
