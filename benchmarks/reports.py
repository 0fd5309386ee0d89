"""Reports: against quantstats' tear sheet, and on a long history against a short one.

Both sides write one HTML file for sma(50,200) against buy-and-hold on the sample, after a check that they find the
same total return and maximum drawdown. quantstats is given the returns. marules starts from the prices, so its time
includes the backtest, every metric and the verdict over 704 rules. Imports are not timed.

The second part renders the report of a saved backtest, as `marules report` does, on 1,000,000 and on 5,000 random
one-minute bars. A further row adds the work that is done once, when a run is saved: downsampling the series, and
computing what only the charts need, such as the return at other costs. That work grows with the number of bars.
"""

import logging
import tempfile
import warnings
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import quantstats

import marules
from benchmarks.timing import make_argument_parser, measure_best_time, print_comparison
from marules.report import render_documents

RULE = "sma(50,200)"


def render_html(result):
    return render_documents(result.run)["report.html"]


def compare_with_quantstats(output_directory):
    prices = marules.load("sample:nasdaq")
    result = marules.backtest(prices, RULE)
    returns, benchmark_returns = result.returns[RULE], result.returns["hold"]
    peer_metrics = [quantstats.stats.comp(returns), quantstats.stats.max_drawdown(returns)]
    assert np.allclose(peer_metrics, result.leaderboard.loc[RULE, ["total_return", "max_drawdown"]].astype(float))

    def write_own_report():
        (output_directory / "marules.html").write_bytes(render_html(marules.backtest(prices, RULE)))

    def write_peer_report():
        quantstats.reports.html(returns, benchmark_returns, output=str(output_directory / "quantstats.html"))

    mpl.use("agg")
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # quantstats asks for Arial
    with warnings.catch_warnings(action="ignore"):
        peer_seconds = measure_best_time(write_peer_report, 2)
    print_comparison("One strategy's HTML report", measure_best_time(write_own_report, 3), "quantstats", peer_seconds)


def measure_saved_report(output_directory, bar_count):
    """Return the seconds to compute the chart data, the seconds to render, and the size of the report in bytes."""
    walk = 100 * np.exp(np.random.default_rng(0).normal(0, 0.0005, bar_count).cumsum())
    close = pd.Series(walk, pd.date_range("2020-01-01", periods=bar_count, freq="min"))
    result = marules.backtest(close, RULE, rules="none", cost="1bp")
    result.to_dict()
    data_seconds = measure_best_time(lambda: result.run.assets[0].details, 1, warm_up=False)
    run_directory = result.save(output_directory / str(bar_count), report=False)

    def render_saved_run():
        return render_html(marules.open_run(run_directory))

    return data_seconds, measure_best_time(render_saved_run, 3), len(render_saved_run())


def main():
    make_argument_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as directory:
        compare_with_quantstats(Path(directory))
        short_data_seconds, short_seconds, _ = measure_saved_report(Path(directory), 5_000)
        long_data_seconds, long_seconds, size = measure_saved_report(Path(directory), 1_000_000)
    baseline = "the same on 5,000"
    print_comparison("A report on 1,000,000 bars", long_seconds, baseline, short_seconds)
    print_comparison(
        "The same, with its chart data", long_data_seconds + long_seconds, baseline, short_data_seconds + short_seconds
    )
    print(f"The report on 1,000,000 bars has {size / 1e6:.2f} MB.")


if __name__ == "__main__":
    main()
