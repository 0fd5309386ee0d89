import random
import shlex

import pytest

import marules
from marules.cli import main
from marules.cli.options import resolve_arguments
from marules.config.command import Command
from marules.config.serialization import format_repeat_command, serialize_options
from marules.config.study import assemble_study
from marules.errors import OptionError
from tests.config.helpers import build_study
from tests.support import make_random_bars

OPTION_VALUES = {
    "sources": [["a.csv", "it's.csv"], "SPY"],
    "strategy": ["sma(5,20)", "committee[filter=5]", "Golden cross=sma(50,200)", "gp-trend"],
    "combiners": ["none", "Vote=committee,forest(trees=3,depth=2)", ["sma(1,9)", "bayes"]],
    "rules": ["none", ["sma(1,9)", "ema(2,9)"], []],
    "start": [2001, "2001-02-03 10:00+09:00"],
    "periods": ["2001..2002,2003"],
    "cash_rate": [0.0123456789012345, "-1%", "rates.csv"],
    "cost": [1 / 3000, "7%", 0, "costs.csv"],
    "window": [1000, 50, "all"],
    "refit": [21, "yearly"],
    "training": ["pooled", "per-asset"],
    "portfolio": ["equal", "equal-risk", {"GC=F": 1 / 3, "SPY": -0.25}],
    "weights": ["weights.csv"],
    "rebalance": ["monthly", "daily"],
    "portfolio_volatility": ["10%"],
    "benchmark": ["GC=F", "SPY=60%,IEF=40%"],
    "sizing": ["sign", "score", "volatility"],
    "target_volatility": ["10%", "250%"],
    "leverage": [1.23456789012345, 10],
    "stop_loss": [1e-7],
    "margin_rate": [0, "30%"],
    "futures": [True],
    "holdout": ["5y", 2015],
    "title": ["--pdf", "python: a 'title'", ""],
    "split": [["2020-01-02:4", "2021-01-04:1/10"]],
    "drop_date": ["2020-01-02", ["2020-01-02", "2020-01-03"]],
    "interval": ["1d", "monthly"],
}


def parse_command_line(line):
    _, name, *arguments = shlex.split(line)
    context = main.get_command(None, name).make_context(name, arguments)
    return assemble_study(resolve_arguments(Command(name), context.params))


@pytest.mark.parametrize("command", [Command.BACKTEST, Command.COMPARE, Command.SWEEP])
def test_the_repeat_command_builds_the_same_study(command):
    generator = random.Random(0)
    accepted_count = 0
    for _ in range(600):
        names = generator.sample(list(OPTION_VALUES), generator.randint(1, 7))
        try:
            study = build_study(command, **{name: generator.choice(OPTION_VALUES[name]) for name in names})
        except OptionError:
            continue
        options = study.get_result_options()
        line = format_repeat_command(command, options)
        assert serialize_options(parse_command_line(line).get_result_options()) == serialize_options(options), line
        accepted_count += 1
    assert accepted_count > 100


def test_the_repeat_command_states_only_what_differs_from_the_implied_defaults():
    study = build_study(Command.BACKTEST, sources="x", portfolio="equal-risk", window=1000, cost="5bp", jobs=2)
    expected = "marules backtest x --window 1000 --portfolio equal-risk --cost 0.05%"
    assert format_repeat_command(Command.BACKTEST, study.get_result_options()) == expected


def test_a_study_with_a_python_object_has_no_repeat_command():
    options = build_study(Command.BACKTEST, strategy={"Mine": abs}).get_result_options()
    assert format_repeat_command(Command.BACKTEST, options) is None
    assert serialize_options(options)["strategy"].startswith("Mine=python:abs")


def test_data_is_stored_by_type_and_still_identifies_the_run():
    close = make_random_bars(100)["close"]
    documents = [marules.backtest(close, close.diff(lag) > 0, rules="none").to_dict() for lag in (1, 2)]
    assert documents[0]["study"]["sources"] == [documents[0]["study"]["strategy"]] == ["python:Series"]
    assert documents[0]["name"] != documents[1]["name"]


def test_naming_a_table_leaves_the_callers_table_unchanged():
    tables = {"A": make_random_bars(10), "B": make_random_bars(10)["close"]}
    sources = build_study(Command.BACKTEST, sources=tables).sources
    assert [source.attrs for source in sources] == [{"symbol": "A"}, {"symbol": "B"}]
    assert [table.attrs for table in tables.values()] == [{}, {}]
