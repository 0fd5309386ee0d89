import shutil
from pathlib import Path

import pandas as pd
import pytest

import marules
from marules.errors import MarulesError
from tests.support import make_random_bars, run_cli

BARS = make_random_bars(900)
GRID = "sma(2:10:2,20:100:20)"
METRICS = ["total_return", "sharpe", "max_drawdown"]
STORED_RUN = Path(__file__).parents[1] / "stored/run-1"
MARKETS = {"A": BARS, "B": make_random_bars(900, seed=1)}
# These span one change of daylight-saving time, so their wall-clock span is an hour longer than the elapsed one.
HOURLY_BARS = BARS.set_axis(pd.date_range("2020-03-01", periods=900, freq="h", tz="America/New_York"))
RATES = pd.Series(range(900), BARS.index) / 200 + 1


@pytest.mark.parametrize(
    "make_result",
    [
        lambda: marules.backtest(BARS, "sma(2,20)", rules=GRID, cash_rate=RATES),
        lambda: marules.compare(BARS, combiners=["committee", "bayes"], rules=GRID, cash_rate="4%"),
        lambda: marules.sweep(BARS, GRID, benchmark=MARKETS["B"], holdout="1y"),
        lambda: marules.sweep(MARKETS, GRID),
        lambda: marules.backtest(HOURLY_BARS, "sma(2,20)", rules="none"),
    ],
)
def test_a_saved_returns_file_is_treated_as_its_run(tmp_path, make_result):
    original = make_result()
    result = marules.evaluate(original.save(tmp_path / "run", report=False) / "returns.csv")
    assert result.verdict == original.verdict
    leaderboard = result.leaderboard[METRICS]
    pd.testing.assert_frame_equal(leaderboard, original.metrics.loc[leaderboard.index, METRICS], check_index_type=False)
    assert marules.open_run(result.save(tmp_path / "evaluation")).verdict.trials == original.verdict.trials


def test_a_portfolio_run_is_evaluated_as_its_portfolio(tmp_path):
    original = marules.backtest(MARKETS, "sma(2,20)", rules=GRID, portfolio="equal")
    result = marules.evaluate(original.save(tmp_path / "run", report=False))
    assert result.verdict == original.verdict
    expected = original.to_dict()["portfolio"]["strategies"][0]
    assert result.leaderboard.loc["sma(2,20)", METRICS].tolist() == pytest.approx([expected[key] for key in METRICS])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A sweep, and a backtest of its winner that was declared as chosen in advance."""
    directory = tmp_path_factory.mktemp("runs")
    sweep = marules.sweep(BARS, GRID)
    backtest = marules.backtest(BARS, sweep.verdict.winner, rules="none")
    return sweep.save(directory / "sweep", report=False), backtest.save(directory / "backtest", report=False)


def test_several_runs_get_one_verdict_that_counts_their_grids(runs, tmp_path):
    result = marules.evaluate([*runs, runs[0] / "returns.csv"])
    assert (result.verdict.trials, result.verdict.runs) == (26, 2)
    assert result.verdict.p_value >= min(marules.open_run(run).verdict.p_value for run in runs)
    assert [(row["name"], row["trials"]) for row in result.to_dict()["assets"][0]["runs"]] == [
        ("sweep", 25),
        ("backtest", 1),
    ]
    assert result.leaderboard.shape[0] == 3
    assert "backtest" in run_cli("evaluate", *runs, "--out", tmp_path / "joint").stdout


def test_a_run_of_format_1_gives_its_own_figures_and_counts_conservatively_among_others(runs):
    stored = marules.open_run(STORED_RUN)
    result = marules.evaluate(STORED_RUN / "returns.csv")
    assert (result.verdict.p_value, result.verdict.trials) == (stored.verdict.p_value, stored.verdict.trials)
    leaderboard = result.leaderboard[METRICS]
    assert leaderboard.to_numpy() == pytest.approx(
        stored.metrics.loc[leaderboard.index, METRICS].to_numpy(), nan_ok=True
    )
    joint = marules.evaluate([STORED_RUN, runs[0]]).verdict
    assert joint.trials == stored.verdict.trials + 25
    assert (
        'saved with run-1, so each trial there counts as independent, which errs toward "could be luck"' in joint.text
    )


def test_edited_returns_do_not_get_the_verdict_of_the_run(runs, tmp_path):
    path = shutil.copytree(runs[1], tmp_path / "edited") / "returns.csv"
    table = pd.read_csv(path)
    table.iloc[5, 2] += 0.5
    table.to_csv(path, index=False)
    with pytest.raises(MarulesError, match=r"does not match|damaged"):
        marules.evaluate(path)


@pytest.mark.parametrize(
    "options", [{"benchmark": BARS}, {"start": "2002-01-01"}, {"cash_rate": "2%"}, {"unit": "percent"}]
)
def test_an_option_that_cannot_apply_to_a_saved_run_is_refused(runs, options):
    with pytest.raises(MarulesError, match="has no effect"):
        marules.evaluate(runs[0], **options)


def test_only_saved_runs_with_returns_can_be_evaluated_together(runs):
    with pytest.raises(MarulesError, match="other sources are not"):
        marules.evaluate([runs[0], BARS])
    with pytest.raises(MarulesError, match="is a forecast"):
        marules.evaluate([runs[0], STORED_RUN.with_name("forecast-1")])


def test_a_directory_of_runs_counts_each_trial_once_even_after_an_evaluation_was_saved_there(runs, tmp_path):
    for run in (*runs, STORED_RUN.with_name("forecast-1")):
        shutil.copytree(run, tmp_path / run.name)
    result = marules.evaluate(tmp_path)
    result.save(tmp_path / "joint", report=False)
    assert marules.evaluate(tmp_path).verdict == result.verdict
    assert result.verdict.trials == 26


def test_the_output_directory_cannot_be_a_run_that_is_evaluated(runs):
    assert "would replace" in run_cli("evaluate", runs[1] / "returns.csv", "--out", runs[1], status=2).output
    assert (runs[1] / "trades.csv").exists()


@pytest.mark.parametrize("asset_count", [1, 2])
def test_a_run_with_a_holdout_keeps_its_ranking(tmp_path, asset_count):
    sources = [make_random_bars(900, seed) for seed in range(asset_count)]
    original = marules.sweep(sources, "sma(2:10:4,20|40)", holdout="18mo")
    assert not original.leaderboard["sharpe"][:6].is_monotonic_decreasing
    result = marules.evaluate(original.save(tmp_path / "run", report=False))
    columns = ["selection_sharpe", "holdout_sharpe"]
    leaderboard = result.leaderboard[result.leaderboard.index.get_level_values("name") != "hold"]
    pd.testing.assert_frame_equal(leaderboard[columns], original.leaderboard[columns], check_index_type=False)
    assert "on the earlier bars alone" in (result.save(tmp_path / "evaluation") / "report.html").read_text()


def test_several_runs_do_not_claim_the_ranking_or_p_value_of_one_holdout(tmp_path):
    runs = [marules.sweep(make_random_bars(900, seed), "sma(2,20|40)", holdout="18mo") for seed in range(2)]
    result = marules.evaluate([run.save(tmp_path / str(index), report=False) for index, run in enumerate(runs)])
    html = (result.save(tmp_path / "evaluation") / "report.html").read_text()
    assert "Holdout, " in html
    assert "Ranked on the bars before" not in html
    assert "single-trial p-value" not in html


def test_a_copied_returns_file_can_name_its_benchmark_column(tmp_path):
    original = marules.backtest(BARS, "sma(2,20)", rules="none")
    path = shutil.copy(original.save(tmp_path / "run", report=False) / "returns.csv", tmp_path / "copy.csv")
    for source in (path, original.returns):
        result = marules.evaluate(source, benchmark="hold", offline=True)
        assert result.leaderboard["total_return"].to_dict() == pytest.approx(
            original.leaderboard["total_return"].to_dict()
        )
