import random
import shlex
from pathlib import Path

import pytest

import marules
from marules.config.command import Command
from marules.config.options import get_study_options
from marules.errors import MarulesError, OptionError
from tests.config.helpers import build_study
from tests.support import make_random_bars, run_cli

STRATEGIES_DIRECTORY = Path(__file__).parents[2] / "strategies"
OFFLINE_STUDIES = [path for path in sorted(STRATEGIES_DIRECTORY.glob("*.toml")) if "sample:" in path.read_text("utf-8")]
TOML_VALUES = [
    *["0", "1", "-1", "25", "0.5", "1e400", "nan", "true", "2000-03-01", "12:00:00", "[]", "[1]", "[['a']]", "{a=1}"],
    *["''", "'1%'", "'x/y'", "'sma(2,9)'", "'committee[a]'", '"\\u0000"', "'none'", "'equal'", "'~x/y'"],
]


def write_study_file(directory, text):
    path = directory / "study.toml"
    path.write_text(text, "utf-8")
    return path


def test_options_override_a_file_whose_paths_are_relative_to_it(tmp_path):
    text = '\ufeffsource = ["data/a.csv", "b.csv", "BRK-B", "sample:wti"]\ncash-rate = "r.csv"\nCost = "5bp"\nrefit = 5'
    study = build_study(Command.COMPARE, study=write_study_file(tmp_path, text + "\nstart = 2001-02-03"), refit=10)
    assert study.sources == (str(tmp_path / "data/a.csv"), str(tmp_path / "b.csv"), "BRK-B", "sample:wti")
    assert (study.cash_rate, study.start) == (str(tmp_path / "r.csv"), "2001-02-03")
    assert (study.execution.cost, study.refit) == (0.0005, 10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stop-los = '5%'", "unknown key 'stop-los'. Did you mean 'stop-loss'"),
        ("cost = 0.1%", "not valid TOML.*line 1"),
        ("format = 2", "Upgrade"),
        ("stop-loss = '5%'\nstop_loss = '6%'", "twice"),
    ],
)
def test_an_invalid_study_file_names_its_cause(tmp_path, text, message):
    with pytest.raises(OptionError, match=message):
        build_study(Command.BACKTEST, study=write_study_file(tmp_path, text))


def test_any_study_file_runs_or_raises_a_marules_error(tmp_path):
    generator = random.Random(0)
    prices = make_random_bars(120)
    keys = [name for name in get_study_options() if name not in ("sources", "scheduler")]
    success_count = 0
    for _ in range(700):
        entries = {"rules": "'sma(2,5|9)'", "strategy": "'sma(2,5)'"}
        entries[generator.choice(keys)] = generator.choice(TOML_VALUES)
        path = write_study_file(tmp_path, "\n".join(f"{key} = {value}" for key, value in entries.items()))
        try:
            success_count += len(marules.backtest(prices, study=path, offline=True).leaderboard) == 2
        except MarulesError:
            continue
    assert success_count > 50


@pytest.mark.parametrize("path", OFFLINE_STUDIES, ids=lambda path: path.stem)
def test_each_ready_study_runs_with_the_command_in_its_comment(path, tmp_path):
    comment = next(line for line in path.read_text("utf-8").splitlines() if line.startswith("#   marules "))
    arguments = shlex.split(comment.removeprefix("#").partition("  (")[0])[1:]
    arguments = [path if argument.endswith(".toml") else argument for argument in arguments]
    assert "Verdict: " in run_cli(*arguments, "--no-report", "--out", tmp_path / "run").stdout


def test_keys_that_have_no_effect_on_a_command_are_skipped(tmp_path):
    path = write_study_file(tmp_path, "strategy = 'bayes'\nwindow = 50\nborrow-rate = '1%'\nsides = 'long-short'")
    study = build_study(Command.SWEEP, study=path, sides="long")
    assert study.get_result_options() == build_study(Command.SWEEP).get_result_options()


def test_an_invalid_value_is_named_by_its_file_and_key(tmp_path):
    with pytest.raises(OptionError, match=r"study\.toml: stop-loss 5 would mean 500%"):
        build_study(Command.BACKTEST, study=write_study_file(tmp_path, "stop-loss = 5"))


def test_a_name_in_a_file_is_a_path_only_if_it_looks_like_one_or_exists(tmp_path):
    text = "portfolio = {'data/a.csv' = '60%', 'VOD.L' = 0, long_bonds = 0.4}\nsafe-asset = 'TLT'\ncost = 'costs.csv'"
    study = build_study(Command.BACKTEST, study=write_study_file(tmp_path, text))
    assert study.portfolio == {str(tmp_path / "data/a.csv"): 0.6, "VOD.L": 0, "long_bonds": 0.4}
    assert (study.safe_asset, study.cost_table) == ("TLT", str(tmp_path / "costs.csv"))


@pytest.mark.parametrize(
    ("command", "text"),
    [
        (Command.BACKTEST, "strategy = 'sklearn.linear_model:Ridge'"),
        (Command.SIGNAL, "strategy = {Mine = 'bagging(sklearn.linear_model:Ridge)[filter=5]'}"),
        (Command.COMPARE, "combiners = ['bayes', 'Mine=sklearn.linear_model:Ridge']"),
        (Command.SWEEP, "scheduler = 'tcp://127.0.0.1:8786'"),
    ],
)
def test_a_study_file_imports_or_connects_only_if_it_is_trusted(tmp_path, command, text):
    path = write_study_file(tmp_path, text)
    with pytest.raises(OptionError, match="pass --trust-study"):
        build_study(command, study=path)
    study = build_study(command, study=path, trust_study=True)
    assert study.strategy or study.combiners or study.runtime.scheduler


@pytest.mark.parametrize("text", ["checkpoint = 'cache'", "trust-study = true", "study = 'other.toml'"])
def test_a_study_file_cannot_trust_itself_or_name_a_checkpoint(tmp_path, text):
    with pytest.raises(OptionError, match="a study file cannot set"):
        build_study(Command.BACKTEST, study=write_study_file(tmp_path, text), trust_study=True)
