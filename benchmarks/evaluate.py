"""`marules.evaluate` beside quantstats: from a Series of returns and a benchmark's to an HTML report on disk.

The strategy is sma(50,200) on the NASDAQ sample, and the benchmark is that index. Both sides are timed warm, in one
process, after checking that they agree on the total return, the maximum drawdown and the Sharpe ratio.
"""

import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import quantstats

import marules
from benchmarks.timing import make_argument_parser, measure_best_time, print_comparison


def check_agreement(returns, benchmark):
    result = marules.evaluate(returns, benchmark=benchmark)
    metrics = result.leaderboard.loc[returns.name]
    bars_per_year = result.to_dict()["assets"][0]["bars_per_year"]
    stats = quantstats.stats
    expected = [stats.comp(returns), stats.max_drawdown(returns), stats.sharpe(returns, periods=bars_per_year)]
    np.testing.assert_allclose(metrics[["total_return", "max_drawdown", "sharpe"]].astype(float), expected, rtol=1e-6)


def main():
    make_argument_parser(__doc__).parse_args()
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    table = marules.backtest("sample:nasdaq", "sma(50,200)", rules="none").returns
    returns, benchmark = table["sma(50,200)"], table["hold"].rename("NASDAQ")
    check_agreement(returns, benchmark)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory)
        seconds = measure_best_time(lambda: marules.evaluate(returns, benchmark=benchmark).save(path / "run"), 3)
        peer_seconds = measure_best_time(
            lambda: quantstats.reports.html(returns, benchmark, output=str(path / "quantstats.html")), 2
        )
    print_comparison(f"`evaluate` and its HTML report, {len(returns):,} bars", seconds, "quantstats", peer_seconds)


if __name__ == "__main__":
    main()
