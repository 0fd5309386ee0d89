"""A table of target weights to its metrics, against vectorbt and bt; and the memory of a sweep over 500 assets.

All sides fill at the close without costs, since they model costs differently, and must agree on the total return and
the drawdown first. marules is timed twice: from loaded prices and a DataFrame of weights to the metrics, which is the
work that the peers do; and as the call `marules.backtest`, which also validates every price and runs the benchmark.
bt takes minutes on 500 assets, so it gets the first 250 dates unless `--full` is given, and marules the same.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import marules
from benchmarks.peers.portfolio import measure_portfolio
from benchmarks.processes import measure_process
from benchmarks.series import make_random_walk
from benchmarks.timing import (
    call_isolated_peer,
    find_data_path,
    format_duration,
    make_argument_parser,
    measure_best_time,
    print_comparison,
)
from marules.portfolio.account import simulate_portfolio
from marules.portfolio.calendar import build_union_calendar
from marules.portfolio.panel import PanelAsset, PricePanel
from marules.portfolio.weights_table import build_table_plan, check_weights, match_dates
from marules.trading.execution import ExecutionConfig
from marules.trading.metrics import compute_headline_metrics
from marules.trading.policy import PositionPolicy

ASSET_COUNT = 500
BAR_COUNT = 5_000


def simulate_weights(assets, weights):
    execution = ExecutionConfig("close", cost=0)
    panel_assets = [PanelAsset(symbol, bars, execution) for symbol, bars in assets.items()]
    calendar = build_union_calendar([asset.dates for asset in panel_assets])
    table = match_dates(check_weights("weights", weights, list(assets), PositionPolicy()), calendar, False, False)
    panel = PricePanel(panel_assets, calendar[calendar.searchsorted(table.dates[0]) :], execution)
    simulation = simulate_portfolio(panel, build_table_plan(table, panel))
    curve = simulation.curve
    return compute_headline_metrics(simulation.statistics, len(curve.returns), curve.years, curve.bars_per_year)


def backtest_weights(assets, weights):
    return marules.backtest(assets, weights=weights, fill="close", cost=0).leaderboard.iloc[0]


def make_random_weights(dates, symbols):
    values = np.random.default_rng(0).uniform(0.5, 1.5, (len(dates), len(symbols)))
    return pd.DataFrame(0.99 * values / values.sum(axis=1, keepdims=True), dates, symbols)


def compare_portfolios(job, assets, weights, repeats_by_library):
    close = pd.DataFrame({symbol: bars["close"] for symbol, bars in assets.items()})
    for library, repeats in repeats_by_library.items():
        arguments = (library, close.index.to_numpy(), close.to_numpy(), weights.index.to_numpy(), weights.to_numpy())
        if library == "bt":
            answer = measure_portfolio(*arguments, repeats)
        else:
            answer = call_isolated_peer("benchmarks.peers.portfolio:measure_portfolio", *arguments, repeats)
        if answer is None:
            continue
        for label, function in (("", simulate_weights), (", `marules.backtest`", backtest_weights)):
            metrics = function(assets, weights)
            np.testing.assert_allclose([metrics["total_return"], metrics["max_drawdown"]], answer[:2], atol=1e-6)
            own_seconds = measure_best_time(partial(function, assets, weights), 5 * repeats + 3, warm_up=False)
            print_comparison(job + label, own_seconds, library, answer[2])


def compare_funds(directory):
    assets = {
        path.stem: marules.load(path, data_start="2007-12-31", end="2024-12-31")
        for path in sorted(directory.glob("*.csv"))
    }
    dates = assets["SPY"].index
    month_ends = dates[:-1][dates.month[:-1] != dates.month[1:]]
    compare_portfolios(
        "8 funds, monthly weights", assets, make_random_weights(month_ends, list(assets)), {"vectorbt": 10, "bt": 2}
    )


def compare_random_walks(assets, bt_bar_count):
    weights = make_random_weights(next(iter(assets.values())).index[:-1], list(assets))
    compare_portfolios(f"{ASSET_COUNT} assets, {BAR_COUNT:,} daily weights", assets, weights, {"vectorbt": 1})
    shortened = {symbol: bars[:bt_bar_count] for symbol, bars in assets.items()}
    job = f"{ASSET_COUNT} assets, {bt_bar_count:,} daily weights"
    compare_portfolios(job, shortened, weights[: bt_bar_count - 1], {"bt": 0})


def measure_sweep_memory(assets):
    with tempfile.TemporaryDirectory() as directory:
        prices_directory = Path(directory) / "prices"
        prices_directory.mkdir()
        for symbol, bars in assets.items():
            bars.to_parquet(prices_directory / f"{symbol}.parquet")
        command = [sys.executable, "-m", "marules", "sweep", prices_directory, "--portfolio", "equal"]
        seconds, gigabytes = measure_process([*command, "--out", Path(directory) / "run"])
    job = f"`sweep --portfolio equal`, 704 rules, {ASSET_COUNT} assets"
    print(f"{job}: {format_duration(seconds)}, {gigabytes:.2f} GB at the peak")


if __name__ == "__main__":
    parser = make_argument_parser(__doc__)
    parser.add_argument("--full", action="store_true", help="give bt all 5,000 dates")
    parser.add_argument("--memory", action="store_true", help="measure the sweep instead, which takes minutes")
    options = parser.parse_args()
    random_assets = {f"A{seed:03}": marules.load(make_random_walk(BAR_COUNT, seed)) for seed in range(ASSET_COUNT)}
    if options.memory:
        measure_sweep_memory(random_assets)
    else:
        if funds_directory := find_data_path(options.data, "etfs"):
            compare_funds(funds_directory)
        compare_random_walks(random_assets, BAR_COUNT if options.full else 250)
