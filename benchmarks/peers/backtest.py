"""One sma(50,200) backtest with its trade list in raptorbt, vectorbt and backtesting.py. It runs without marules.

Each function returns the metrics, and the trades as a DataFrame whose column `entry` has the bar indices.
"""

import importlib
import warnings
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.timing import measure_best_time

COST = 0.001


def compute_gap(bars):
    close = bars["close"]
    return (close.rolling(50).mean() - close.rolling(200).mean()).to_numpy()


def backtest_with_raptorbt(raptorbt, bars):
    prices = [bars[name].to_numpy() for name in ("open", "high", "low", "close")]
    gap = raptorbt.sma(prices[3], 50) - raptorbt.sma(prices[3], 200)
    config = raptorbt.BacktestConfig(initial_capital=1e12, fees=COST)
    timestamps = bars.index.asi8
    result = raptorbt.run_single_backtest(timestamps, *prices, np.ones(len(bars)), gap > 0, gap < 0, config=config)
    rows = [
        (trade.entry_idx, trade.exit_idx, trade.entry_price, trade.exit_price, trade.size, trade.fees, trade.pnl)
        for trade in result.trades()
    ]
    columns = ["entry", "exit", "entry_price", "exit_price", "size", "fees", "profit"]
    return result.metrics, pd.DataFrame(rows, columns=columns)


def backtest_with_vectorbt(vectorbt, bars):
    gap = compute_gap(bars)
    result = vectorbt.Portfolio.from_signals(bars["close"], gap > 0, gap < 0, fees=COST, freq="1D")
    metrics = result.total_return(), result.sharpe_ratio(), result.max_drawdown()
    return metrics, result.trades.records.rename(columns={"entry_idx": "entry"})


def backtest_with_backtesting(backtesting, bars):
    class Crossover(backtesting.Strategy):
        def init(self):
            self.gap = compute_gap(bars)

        def next(self):
            if self.gap[len(self.data) - 1] > 0 and not self.position:
                self.buy()
            elif self.gap[len(self.data) - 1] < 0:
                self.position.close()

    options = {"cash": 1e12, "commission": COST, "trade_on_close": True, "finalize_trades": True}
    result = backtesting.Backtest(bars.rename(columns=str.title), Crossover, **options).run()
    return result, result["_trades"].rename(columns={"EntryBar": "entry"})


BACKTESTS = {
    "raptorbt": backtest_with_raptorbt,
    "vectorbt": backtest_with_vectorbt,
    "backtesting": backtest_with_backtesting,
}


def measure_backtest(library, dates, columns, repeats):
    """Return the entry bars and the best time in seconds of the backtest with `library`."""
    warnings.simplefilter("ignore")
    bars = pd.DataFrame(columns, pd.DatetimeIndex(dates).as_unit("ns"))
    run_backtest = partial(BACKTESTS[library], importlib.import_module(library), bars)
    entry_indices = run_backtest()[1]["entry"].to_numpy()
    return entry_indices, measure_best_time(run_backtest, repeats, warm_up=False)
