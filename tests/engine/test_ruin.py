import json

import numpy as np
import pytest

import marules
from tests.engine.helpers import get_details, get_summary, read_saved_files
from tests.report.samples import format_terminal_output
from tests.support import make_bars, make_random_bars


def make_crash_bars(crash_index=900):
    """Return a steady rise in which one bar falls 15%, which ruins a long position at a leverage of 8."""
    log_returns = np.random.default_rng(0).normal(0.002, 0.002, 1_000)
    log_returns[crash_index] = np.log(0.85)
    return make_bars(100 * np.exp(np.cumsum(log_returns)))


RUINOUS = {"leverage": 8, "fill": "close", "trust_prices": True}


def test_a_ruined_rule_is_marked_ranks_last_and_counts_as_a_trial(tmp_path):
    prices = make_crash_bars()

    def exits_before_the_crash(bars):
        return np.arange(len(bars)) < 800

    def never_enters(bars):
        return np.zeros(len(bars), bool)

    result = marules.sweep(prices, ["sma(2|5,20|50)", never_enters, exits_before_the_crash], **RUINOUS)
    leaderboard = result.leaderboard
    assert leaderboard.index[:2].tolist() == ["exits_before_the_crash", "never_enters"]
    assert leaderboard["ruined"].tolist() == [False, False, True, True, True, True]
    assert leaderboard["sharpe"][2:].isna().all()
    assert (leaderboard["total_return"][2:] == -1).all()
    assert (result.verdict.trials, result.verdict.winner) == (6, "exits_before_the_crash")
    grid = get_summary(result)["rules"]
    assert (grid["median_sharpe"], grid["median"]["ruined"]) == (None, True)
    assert get_details(result)["grid"]["maps"]["sma"]["sharpe"] == [[None, None], [None, None]]
    files = read_saved_files(result, tmp_path / "run")
    assert not any(b"-inf" in content.lower() for content in files.values())
    assert json.loads(files["result.json"])["assets"][0]["strategies"][-1]["ruined"] is True


@pytest.mark.parametrize("crash_index", [100, 900], ids=["before-the-trial-bars", "within-them"])
def test_a_ruined_strategy_has_no_verdict_and_no_metrics_after_its_ruin(crash_index):
    result = marules.backtest(
        make_crash_bars(crash_index), "sma(2,20)", periods="2024..2027-06,2027-08..2028", **RUINOUS
    )
    assert (result.verdict.outcome, result.verdict.sharpe, result.verdict.beats_benchmark) == ("ruined", None, False)
    during, after = get_summary(result)["strategies"][0]["by_period"].values()
    assert (during["sharpe"], during["log_return"], during["max_drawdown"]) == (None, None, -1)
    assert (after["sharpe"], after["cagr"], after["max_drawdown"]) == (None, None, None)


def test_ruin_on_one_asset_ranks_a_strategy_last_across_assets():
    sources = {"crash": make_crash_bars(), "rise": make_random_bars(1_000, drift=0.004)}
    rows = marules.compare(sources, combiners="sma(2,20)[leverage=8],sma(2,20)", rules="none", trust_prices=True)
    last_row = rows.to_dict()["across"]["strategies"][-1]
    assert (last_row["name"], last_row["ruined_assets"], last_row["assets"]) == ("sma(2,20)[leverage=8]", 1, 1)


def test_a_strategy_that_is_ruined_on_every_asset_has_a_row_across_assets():
    sources = {"early": make_crash_bars(100), "late": make_crash_bars()}
    result = marules.backtest(sources, "sma(2,20)", leverage=8, rules="none", trust_prices=True)
    across = result.to_dict()["across"]
    expected = {"name": "sma(2,20)", "assets": 0, "mean_sharpe": None, "above_holding": 0, "ruined_assets": 2}
    assert across["strategies"][-1] == expected
    assert [(row["best"]["ruined"], row["benchmark"]["ruined"]) for row in across["assets"]] == [(True, False)] * 2
    assert "sma(2,20) n/a 0 0 2" in format_terminal_output(result)


def test_the_leaderboard_has_no_ruined_column_without_ruin():
    assert "ruined" not in marules.backtest(make_random_bars(100), "sma(2,9)").leaderboard
