import json
import shlex
import shutil
from pathlib import Path

import pytest

import marules
from tests.support import make_random_bars, run_cli

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def price_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for seed, symbol in enumerate(["AAA", "BBB"]):
        make_random_bars(400, seed).to_csv(f"{symbol}.csv")


def run_backtest(source, strategy, *arguments):
    return run_cli("backtest", source, "--strategy", strategy, "--rules", "none", "--no-report", *arguments).stdout


def test_runs_lists_the_figures_of_each_saved_run():
    document = json.loads(run_backtest("AAA.csv", "sma(5,20)", "--json", "--rules", "sma(1:5,10|20)"))
    (row,) = json.loads(run_cli("runs", "--json").stdout)["runs"]
    assert Path(row["path"]) == Path("reports", document["name"])
    assert (row["source"], row["strategy"], row["verdict"]) == ("AAA", "sma(5,20)", document["verdict"]["outcome"])
    assert row["sharpe"] == pytest.approx(document["assets"][0]["strategies"][0]["sharpe"])
    assert marules.runs().loc[row["path"], "sharpe"] == row["sharpe"]
    text = run_cli("runs").stdout
    assert all(part in text for part in (document["name"], row["date"], "sma(5,20)", f"{row['sharpe']:.2f}"))
    assert max(map(len, text.splitlines())) <= 80


def test_runs_lists_format_1_runs_and_names_a_damaged_one():
    shutil.copytree(STORED_DIRECTORY, "stored")
    shutil.copytree("stored/run-1", "stored/damaged")
    Path("stored/damaged/result.json").write_text("{")
    result = run_cli("runs", "stored", "--json", status=1)
    assert {row["command"] for row in json.loads(result.stdout)["runs"]} >= {"validate", "forecast"}
    assert "damaged" in result.stderr


def test_runs_explains_an_empty_or_missing_directory():
    assert "no saved runs" in run_cli("runs", ".").stdout
    assert marules.runs(".").empty
    assert json.loads(run_cli("runs", "--json").stdout)["runs"] == []
    assert "cannot list nowhere" in run_cli("runs", "nowhere", status=2).stderr


def test_the_terminal_counts_the_earlier_runs_on_the_same_symbol():
    assert "earlier run" not in run_backtest("AAA.csv", "sma(5,20)")
    assert "earlier run" not in run_backtest("AAA.csv", "sma(5,20)")
    assert "earlier run" not in run_backtest("BBB.csv", "sma(5,20)")
    text = run_backtest("AAA.csv", "sma(5,30)")
    assert "1 earlier run on AAA" in text
    _, name, *paths = shlex.split(text.splitlines()[-1])
    assert (name, set(map(Path, paths))) == ("evaluate", set(Path("reports").glob("AAA-*")))


def test_earlier_runs_count_if_they_share_any_symbol():
    run_backtest("AAA.csv", "sma(5,20)")
    date = make_random_bars(400).index[10].date()
    outputs = []
    for weight in (0.5, 0.6):
        Path("weights.csv").write_text(f"date,AAA,BBB\n{date},{weight},0.4\n")
        outputs.append(run_cli("backtest", "AAA.csv", "BBB.csv", "--weights", "weights.csv", "--no-report").stdout)
    assert "1 earlier run on these symbols" in outputs[0]
    assert "2 earlier runs on these symbols" in outputs[1]
    assert "2 earlier runs on BBB" in run_backtest("BBB.csv", "sma(5,20)")


def test_a_rerun_without_pdf_keeps_or_redraws_the_pdf():
    run_backtest("AAA.csv", "sma(5,20)", "--out", "run", "--pdf")
    first_pdf = Path("run/report.pdf").read_bytes()
    run_backtest("AAA.csv", "sma(5,20)", "--out", "run")
    assert Path("run/report.pdf").read_bytes() == first_pdf
    run_backtest("BBB.csv", "sma(5,20)", "--out", "run")
    assert Path("run/report.pdf").read_bytes() != first_pdf
