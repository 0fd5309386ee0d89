import json
import shlex
import subprocess
import sys

import pandas as pd
import pytest

from marules import __version__
from marules.config.command import Command
from marules.rules import averages
from tests.support import make_random_bars, run_cli

SMALL_GRID = ["--rules", "sma(1|3,10:40:10)", "--no-report"]
SHORT_WINDOW = ["--window", "120"]
METRICS = {"total_return", "log_return", "cagr", "sharpe", "max_drawdown", "hit_rate", "ideal_profit_ratio", "trades"}


@pytest.fixture(autouse=True)
def price_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    make_random_bars(600).to_csv("prices.csv")


def parse_strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "command",
    [
        ["compare", "--combiners", "adaboost", *SHORT_WINDOW],
        ["backtest", "--strategy", "adaboost", *SHORT_WINDOW],
        ["sweep"],
    ],
)
def test_json_has_one_shape_and_is_what_the_run_directory_holds(command, tmp_path):
    printed = run_cli(*command, "prices.csv", *SMALL_GRID, "--json", "--out", "run").stdout
    assert printed == (tmp_path / "run/result.json").read_text()
    document = parse_strict_json(printed)
    (asset,) = document["assets"]
    assert (document["format"], asset["symbol"], asset["benchmark"]["name"], asset["rules"]["count"]) == (
        1,
        "prices",
        "hold",
        8,
    )
    assert all(entry.keys() >= METRICS for entry in asset["strategies"])
    assert asset["verdict"].keys() >= {"p_value", "beats_benchmark", "trials"}
    names = {entry["name"] for entry in asset["strategies"]}
    positions, returns = (pd.read_csv(f"run/{name}.csv") for name in ("positions", "returns"))
    assert (list(positions)[:2], set(positions.columns[2:]), list(returns)) == (
        ["date", "symbol"],
        names,
        [*positions, "hold"],
    )
    assert (len(positions), positions["date"][0]) == (asset["bars"], asset["start"])
    assert (1 + returns["hold"]).prod() - 1 == pytest.approx(asset["benchmark"]["total_return"])


def test_a_sweep_keeps_every_rules_metrics_and_the_bars_of_a_few():
    document = parse_strict_json(run_cli("sweep", "prices.csv", "--no-report", "--json", "--out", "run").stdout)[
        "assets"
    ][0]
    names = [entry["name"] for entry in document["strategies"]]
    assert len(names) == len(pd.read_csv("run/leaderboard.csv")) == 704
    assert list(pd.read_csv("run/positions.csv"))[2:] == [*names[:20], document["rules"]["median"]["name"]]


def test_the_leaderboard_states_its_assumptions_within_80_columns():
    text = run_cli("validate", "prices.csv", *SMALL_GRID, *SHORT_WINDOW, "--select", "walk-forward").stdout
    assert max(len(line) for line in text.splitlines()) <= 80
    for part in (
        "0.1% per side",
        "next open",
        "2002-04-19",
        "hold",
        "median rule",
        "in hindsight",
        "E632",
        "Reality Check",
    ):
        assert part in " ".join(text.split())
    assert "…" not in text


def test_the_command_in_a_result_repeats_the_run():
    options = ["--cost", "6%", "--strategy", "committee[filter=5]", "--cash-rate", "3%", "--periods", "2001,2002"]
    first = parse_strict_json(
        run_cli("backtest", "prices.csv", *SMALL_GRID, *SHORT_WINDOW, *options, "--title", "it's mine", "--json").stdout
    )
    assert parse_strict_json(run_cli(*shlex.split(first["repeat"])[1:], "--no-report", "--json").stdout) == first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "missing.csv"], "missing.csv"),
        (["compare", "prices.csv", "--combiners", "adabost"], "Did you mean 'adaboost'"),
        (["backtest", "prices.csv", "--strategy", "sma(5,900)"], "needs 902 bars"),
        (["backtest", "prices.csv", "--strategy", "committee", "--rules", "none"], "combines rules"),
        (["sweep", "zero.csv"], "above zero"),
        (["sweep", "prices.csv", "--start", "2002", "--end", "2001"], "is after --end"),
        (["sweep", "prices.csv", "--start", "2030"], "leaves under two bars"),
        (["sweep", "prices.csv", "--rules", "none"], "nothing to run"),
        (["sweep", "prices.csv", "--rules", "sma(1:9999,2:9999)"], "limit of 100,000 rules"),
        (["compare", "--strategy", "bayes"], "--strategy is not an option of compare, but of backtest"),
        (["sweep", "prices.csv", "--rebalance", "weekly"], "only with --portfolio"),
        (["signal", "prices.csv", "--strategy", "nope.toml"], "cannot read this study file"),
        (["report", "prices.csv"], "not a run directory"),
    ],
)
def test_bad_input_gets_a_short_message_and_status_2(arguments, message, tmp_path):
    bars = make_random_bars(300)
    bars.iloc[100] = -1
    bars.to_csv("zero.csv")
    result = run_cli(*arguments, status=2)
    assert result.stderr.startswith("error: ")
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["prices.csv", "zero.csv"]


def test_users_text_stays_text_in_the_terminal():
    make_random_bars(300).to_csv("[bold]x.csv")
    text = run_cli("sweep", "[bold]x.csv", *SMALL_GRID, "--title", "[red]\x1b[2J贵").stdout
    assert "[bold]x" in text
    assert "[red] [2J贵" in text


def test_the_signal_says_when_prices_are_stale():
    command = ["signal", "prices.csv", "--strategy", "sma(5,20)"]
    assert "Stale: the last price of prices is from 2002-04-19" in run_cli(*command).stdout
    (entry,) = parse_strict_json(run_cli(*command, "--json").stdout)["assets"]
    assert (entry["target"], entry["date"], entry["stale"]) == (max(entry["score"], 0), "2002-04-19", True)


def test_the_audit_exits_with_1_on_a_rule_with_look_ahead(monkeypatch):
    command = ["audit", "prices.csv", "--strategy", "sma(1,20)"]
    assert "No look-ahead" in run_cli(*command).stdout
    centered_average = averages.AverageKind(
        lambda close, length: pd.Series(close).rolling(length, 1, center=True).mean().to_numpy(), lambda length: 0
    )
    monkeypatch.setattr(averages, "AVERAGES", averages.AVERAGES | {"sma": centered_average})
    assert parse_strict_json(run_cli(*command, "--json", status=1).stdout)["moved"]["bar"] < "2000-03"


def test_help_imports_no_numpy():
    script = "import sys, marules.cli; marules.cli.main(['backtest', '--help'], standalone_mode=False)"
    script += "; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("False\n")


@pytest.mark.parametrize("command", Command)
def test_each_help_has_an_example(command):
    assert f"  marules {command} " in run_cli(command, "--help").stdout.partition("Example")[2]


def test_the_version_is_printed():
    assert __version__ in run_cli("--version").stdout


def test_the_shell_completes_commands_and_choices(monkeypatch):
    monkeypatch.setenv("_MAIN_COMPLETE", "bash_complete")
    for words, expected in ((["sw"], "plain,sweep\n"), (["sweep", "--fill", "c"], "plain,close\n")):
        monkeypatch.setenv("COMP_WORDS", " ".join(["main", *words]))
        monkeypatch.setenv("COMP_CWORD", str(len(words)))
        assert run_cli().stdout == expected


def test_the_signal_of_a_portfolio_gives_reasons_and_warns_once():
    make_random_bars(600, seed=1).to_csv("other.csv")
    options = ["--portfolio", "equal", "--rebalance", "daily"]
    text = run_cli("signal", "prices.csv", "other.csv", "--strategy", "always-long", *options).stdout
    assert "Reason" in text
    assert text.count("50.0%") == 2
    assert text.count("Stale:") == 1
    assert max(map(len, text.splitlines())) <= 80
