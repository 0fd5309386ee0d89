import numpy as np
import pandas as pd
import pytest
from pytest import approx

import marules
from marules.engine.time_series import build_chart
from tests.engine.helpers import get_details, get_summary
from tests.support import make_random_bars

PRICES = make_random_bars(600, seed=2)
RULES = "sma(2|5,20|40|60)"


@pytest.fixture(scope="module")
def comparison():
    return marules.compare(PRICES, combiners="committee,bayes,best-rule", rules=RULES, window=400)


@pytest.mark.parametrize("every_bar", [False, True])
def test_downsampling_keeps_both_ends_and_the_extremes_of_every_series(every_bar):
    dates = pd.date_range("2000-01-01", periods=100_003, freq="min").to_numpy()
    first, second = np.zeros((2, len(dates)))
    first[[777, 50_001, 100_001]] = 5, -7, 3
    second[[12_345, 12_346, 12_347]] = np.nan, 9, -2
    chart = build_chart(dates, {"first": first, "second": second}, every_bar)
    assert len(chart["dates"]) <= 1_500
    assert chart["bar_count"] == 100_003
    assert (chart["dates"][0], chart["dates"][-1]) == ("2000-01-01 00:00:00", "2000-03-10 10:42:00")
    assert [value for value in chart["series"]["first"] if value] == [5, -7, 3]
    assert [value for value in chart["series"]["second"] if value] == [9, -2]


def test_a_daily_history_keeps_every_bar_and_each_of_many_assets_is_downsampled():
    prices = make_random_bars(21_000, drift=0)
    result = marules.backtest(prices, "sma(1,5)", rules="none")
    details = get_details(result)
    focus = details["focus"]
    assert details["equity"]["series"]["sma(1,5)"][1:] == approx(result.equity["sma(1,5)"].tolist(), rel=1e-5)
    assert focus["price"]["series"]["close"] == approx(prices["close"][4:].tolist(), rel=1e-5)
    changes = pd.Series(focus["position"]["series"]["sma(1,5)"], pd.to_datetime(focus["position"]["dates"]))
    assert changes.reindex(result.targets.index, method="ffill").tolist() == result.targets["sma(1,5)"].tolist()
    assert focus["marked"] == len(focus["trades"]) == 500 < focus["trade_count"]
    downsampled = get_details(marules.backtest([prices, prices], "sma(1,5)", rules="none"))["equity"]
    assert len(downsampled["dates"]) <= 1_500
    assert downsampled["bar_count"] == len(details["equity"]["dates"])


def test_the_cost_curve_passes_through_the_result_of_the_run():
    result = marules.backtest(PRICES, "sma(5,20)", rules="none")
    costs = get_details(result)["costs"]
    final_equity = {name: values[costs["costs"].index(0.001)] for name, values in costs["series"].items()}
    assert final_equity == approx((1 + result.leaderboard["total_return"]).to_dict(), 1e-5)


def test_a_cell_of_the_heat_map_has_its_rules_and_their_median_sharpe_ratio():
    result = marules.sweep(PRICES, "sma(2|5,20|40|60,band=0|1%)+momentum(10|30)")
    maps = get_details(result)["grid"]["maps"]
    entries = get_summary(result)["strategies"]
    assert (maps["sma"]["fast"], maps["sma"]["slow"]) == (["2", "5"], ["20", "40", "60"])
    names = sorted(entries[index]["name"] for index in maps["sma"]["rules"][1][0])
    assert names == ["sma(5,20)", "sma(5,20,band=0.01)"]
    assert maps["sma"]["sharpe"][1][0] == approx(result.leaderboard.loc[names, "sharpe"].mean(), 1e-5)
    assert (maps["momentum"]["fast"], maps["momentum"]["slow"]) == ([""], ["10", "30"])
    assert entries[maps["momentum"]["rules"][0][1][0]]["name"] == "momentum(30)"


def test_equal_weights_have_no_top_rule(comparison):
    importance = get_details(comparison)["leaning"]
    assert importance["committee"]["favourites"] == []
    assert importance["bayes"]["favourites"]
    assert np.allclose(importance["committee"]["shares"], 1 / 3, atol=1e-4)


def test_always_up_is_judged_on_the_rows_of_the_walk_forward_error(comparison):
    assert get_details(comparison)["always_up_error"] == approx(1 - get_summary(comparison)["always_up_hit_rate"])


def test_best_rule_trades_the_rule_that_it_is_said_to_pick(comparison):
    signals = marules.rules.signals(PRICES, RULES)
    picks = comparison.run.assets[0].get_table("picks")["best-rule"]
    assert picks.nunique() > 1
    daily_picks = picks.reindex(comparison.targets.index, method="ffill")
    expected = [max(signals.loc[date, name], 0) for date, name in daily_picks.items()]
    assert comparison.targets["best-rule"].tolist() == expected
    changes = picks[picks != picks.shift()]
    expected_changes = [{"from": str(date.date()), "name": name} for date, name in changes.items()]
    assert get_details(comparison)["leaning"]["best-rule"]["picks"] == expected_changes


def test_the_scores_are_the_mean_of_the_signals_under_the_rule_weights(comparison):
    signals = marules.rules.signals(PRICES, RULES)
    result = comparison.run.assets[0]
    scores = result.get_table("scores")["bayes"]
    weights = result.get_table("rule_weights").loc["bayes"].reindex(scores.index, method="ffill")
    weighted_sums = (weights * signals.loc[scores.index]).sum(axis="columns")
    assert scores.tolist() == approx((weighted_sums / weights.sum(axis="columns")).tolist())


def test_each_of_many_assets_has_its_rule_weights(comparison):
    sources = {"other": make_random_bars(500), "same": PRICES}
    result = marules.compare(sources, combiners="committee,bayes,best-rule", rules=RULES, window=400)
    expected = comparison.run.assets[0].get_table("rule_weights")
    pd.testing.assert_frame_equal(result.run.assets[1].get_table("rule_weights"), expected)
