"""One backtest with its trade list, against raptorbt, vectorbt and backtesting.py.

Each side starts from a DataFrame of a synthetic random walk, trades sma(50,200) at the signal's close for 0.1% a side,
and gives its metrics and its trades as a DataFrame. The entries must fall on the same bars first. marules starts from
the DataFrame that `marules.load` returns.
"""

from functools import partial

import numpy as np

import marules
from benchmarks.peers.backtest import COST, measure_backtest
from benchmarks.series import make_random_walk
from benchmarks.timing import call_isolated_peer, make_argument_parser, measure_best_time, print_comparison


def run_backtest(bars):
    result = marules.backtest(bars, "sma(50,200)", fill="close", cost=COST)
    return result.leaderboard, result.trades


def compare_backtests(bar_count, repeats, libraries):
    bars = marules.load(make_random_walk(bar_count))
    entry_indices = bars.index.get_indexer(run_backtest(bars)[1]["entry"])
    columns = {name: bars[name].to_numpy() for name in bars}
    for library in libraries:
        arguments = (library, bars.index.to_numpy(), columns, repeats if library == "raptorbt" else 3)
        if library == "backtesting":
            answer = measure_backtest(*arguments)
        else:
            answer = call_isolated_peer("benchmarks.peers.backtest:measure_backtest", *arguments)
        if answer is not None:
            np.testing.assert_array_equal(answer[0], entry_indices)
            own_seconds = measure_best_time(partial(run_backtest, bars), repeats)
            print_comparison(f"backtest, {bar_count:,} bars", own_seconds, library, answer[1])


if __name__ == "__main__":
    make_argument_parser(__doc__).parse_args()
    compare_backtests(5_000, 200, ("raptorbt", "vectorbt", "backtesting"))
    compare_backtests(1_000_000, 7, ("raptorbt", "vectorbt"))
