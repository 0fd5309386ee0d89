"""Every option that a command accepts changes its result, and the repeat command reproduces that result."""

import json
import shlex
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

from marules.config.command import Command
from marules.config.options import get_options
from tests.support import make_random_bars, run_cli

RULE = "A.csv --strategy sma(2,10) --rules none"
MODEL = "A.csv --strategy least-squares --rules sma(1:3,5:15:5) --window 100 --refit 50"
PORTFOLIO = "A.csv B.csv C.csv --strategy sma(2,10) --rules none --portfolio equal"
POOLED = "A.csv B.csv --strategy least-squares --rules sma(1:3,5:15:5) --portfolio equal --window 100 --refit 50"
WEIGHTS = "A.csv B.csv --weights weights.csv"

# By option: the arguments of a backtest, and the further arguments that must change its result.
CASES = {
    "strategy": (RULE, "--strategy sma(2,20)"),
    "rules": (RULE, "--rules sma(2,10|20)"),
    "start": (RULE, "--start 2001"),
    "benchmark": (RULE, "--benchmark B.csv"),
    "holdout": (RULE, "--holdout 1y"),
    "periods": (RULE, "--periods 2001"),
    "seed": (MODEL, "--seed 1"),
    "training": (POOLED, "--training per-asset"),
    "window": (MODEL, "--window all"),
    "refit": (MODEL, "--refit yearly"),
    "horizon": (MODEL, "--horizon 5"),
    "fill": (RULE, "--fill close"),
    "cost": (RULE, "--cost costs.csv"),
    "slippage": (RULE, "--slippage 5bp"),
    "cash_rate": (RULE, "--cash-rate 3%"),
    "borrow_rate": (f"{RULE} --sides long-short", "--borrow-rate 3%"),
    "margin_rate": (f"{RULE} --leverage 2", "--margin-rate 9%"),
    "futures": (f"{RULE} --cash-rate 3%", "--futures"),
    "stop_loss": (RULE, "--stop-loss 0.5%"),
    "trailing_stop": (RULE, "--trailing-stop 1%"),
    "take_profit": (RULE, "--take-profit 1%"),
    "sides": (RULE, "--sides long-short"),
    "filter": (MODEL, "--filter 80"),
    "dead_zone": (MODEL, "--dead-zone 0.9"),
    "sizing": (RULE, "--sizing volatility"),
    "target_volatility": (f"{RULE} --sizing volatility", "--target-volatility 5%"),
    "leverage": (RULE, "--leverage 2"),
    "min_trade": (f"{RULE} --sizing volatility", "--min-trade 0"),
    "max_drift": (f"{RULE} --leverage 3", "--max-drift 1%"),
    "portfolio": (PORTFOLIO, "--portfolio A=50%,B=30%,C=20%"),
    "weights": (WEIGHTS, "--weights other-weights.csv"),
    "rebalance": (PORTFOLIO, "--rebalance never"),
    "top": (PORTFOLIO, "--top 1"),
    "safe_asset": (PORTFOLIO, "--safe-asset D.csv"),
    "portfolio_volatility": (PORTFOLIO, "--portfolio-volatility 3%"),
    "data_start": (RULE, "--data-start 2000-06"),
    "end": (RULE, "--end 2001"),
    "interval": (RULE, "--interval 1wk"),
    "price_column": (RULE, "--price-column open"),
    "drop_date": (RULE, "--drop-date 2001-03-01"),
}
# The reader's tests cover the options that only say how a file is written, or that admit a file that is refused.
UNTESTED_OPTIONS = {
    "date_column",
    "date_format",
    "decimal",
    "encoding",
    "symbol",
    "split",
    "trust_date",
    "trust_prices",
}


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    for seed, symbol in enumerate("ABCD"):
        make_random_bars(800, seed).to_csv(directory / f"{symbol}.csv")
    dates = make_random_bars(800).index[20::100]
    pd.DataFrame({"A": 0.6, "B": 0.3}, dates).to_csv(directory / "weights.csv")
    pd.DataFrame({"A": 0.2, "B": 0.7}, dates).to_csv(directory / "other-weights.csv")
    (directory / "costs.csv").write_text("symbol,cost\nA,0.5%\nB,0.2%\n")
    return directory


def run_and_read_files(arguments):
    run_cli(*arguments, "--no-report", "--json", "--out", "run")
    return {path.name: path.read_bytes() for path in Path("run").iterdir()}


@cache
def run_unchanged_backtest(*arguments):
    return json.loads(run_and_read_files(["backtest", *arguments])["result.json"])


def test_there_is_a_case_for_every_option_that_affects_a_result():
    names = {name for name, option in get_options(Command.BACKTEST).items() if option.affects_result}
    assert names - UNTESTED_OPTIONS - {"sources", "title"} == CASES.keys()


@pytest.mark.parametrize("name", CASES)
def test_an_option_changes_the_result_and_is_repeated(name, data_directory, monkeypatch):
    monkeypatch.chdir(data_directory)
    arguments, change = (text.split() for text in CASES[name])
    before = run_unchanged_backtest(*arguments)
    files = run_and_read_files(["backtest", *arguments, *change])
    after = json.loads(files["result.json"])
    assert (before["assets"], before.get("portfolio")) != (after["assets"], after.get("portfolio"))
    assert before["name"] != after["name"]
    assert run_and_read_files(shlex.split(after["repeat"])[1:]) == files
