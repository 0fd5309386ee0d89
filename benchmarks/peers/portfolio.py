"""A table of target weights in vectorbt and bt, filled at the close without costs. It runs without marules.

Each function returns the total return, the Sharpe ratio and the maximum drawdown.
"""

import importlib
import time
import warnings
from functools import partial

import pandas as pd

from benchmarks.timing import measure_best_time


def backtest_with_vectorbt(vectorbt, close, weights):
    result = vectorbt.Portfolio.from_orders(
        close,
        weights.reindex(close.index),
        size_type="targetpercent",
        group_by=True,
        cash_sharing=True,
        call_seq="auto",
        freq="1D",
    )
    return result.total_return(), result.sharpe_ratio(), result.max_drawdown()


def backtest_with_bt(bt, close, weights):
    strategy = bt.Strategy("weights", [bt.algos.WeighTarget(weights), bt.algos.Rebalance()])
    backtest = bt.Backtest(strategy, close, integer_positions=False, progress_bar=False)
    backtest.run()
    return backtest.stats.total_return, backtest.stats.daily_sharpe, backtest.stats.max_drawdown


BACKTESTS = {"vectorbt": backtest_with_vectorbt, "bt": backtest_with_bt}


def measure_portfolio(library, dates, close, weight_dates, weights, repeats):
    """Return the total return, the drawdown and the best time in seconds with `library`; one run if `repeats` is 0."""
    warnings.simplefilter("ignore")
    symbols = [f"asset {index}" for index in range(close.shape[1])]
    tables = pd.DataFrame(close, dates, symbols), pd.DataFrame(weights, weight_dates, symbols)
    run_backtest = partial(BACKTESTS[library], importlib.import_module(library), *tables)
    start_time = time.perf_counter()
    total_return, _, max_drawdown = run_backtest()
    seconds = measure_best_time(run_backtest, repeats, warm_up=False) if repeats else time.perf_counter() - start_time
    return float(total_return), float(max_drawdown), seconds
