import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from pytest import approx
from sklearn.linear_model import Ridge

import marules
from marules.combiners import COMBINERS, AdaBoost
from marules.errors import DataError, OptionError
from marules.trading.direction import compute_direction_labels, compute_sides
from tests.engine.helpers import get_summary
from tests.support import make_random_bars

PRICES = make_random_bars(700, seed=4)
SMALL_STUDY = {"rules": "sma(1|3,10:40:10,band=0|0.01)", "window": 120, "refit": 40}
TWO_COMBINERS = ["committee", "adaboost"]


@pytest.mark.parametrize(
    "options",
    [
        {"combiners": [*COMBINERS, "gp-trend", "macd", Ridge()]},
        {
            "combiners": TWO_COMBINERS,
            "horizon": 5,
            "select": "e632",
            "fill": "next-close",
            "filter": 20,
            "sides": "long-short",
        },
        {
            "combiners": TWO_COMBINERS,
            "select": "walk-forward",
            "target_volatility": "8%",
            "trailing_stop": "2%",
            "start": "2001",
        },
        {"combiners": ["stacking"], "rules": SMALL_STUDY["rules"] + "+gp-trend", "dead_zone": 0.02, "sizing": "score"},
    ],
    ids=["every-strategy", "horizon", "stops", "stacked-trend"],
)
def test_later_prices_never_change_earlier_targets(options):
    expected = marules.compare(PRICES, **SMALL_STUDY | options).targets
    for bar_index in np.random.default_rng(0).integers(300, 699, 3):
        altered = PRICES.copy()
        altered.iloc[bar_index + 1 :] *= 1.2 * np.exp(-0.01 * np.arange(699 - bar_index))[:, None]
        for prices in (altered, PRICES[: bar_index + 1]):
            targets = marules.compare(prices, **SMALL_STUDY | options).targets
            assert_frame_equal(
                targets[: PRICES.index[bar_index]], expected[: PRICES.index[bar_index]], check_exact=True
            )


@pytest.mark.parametrize("horizon", [1, 4])
def test_walk_forward_matches_a_plain_loop(horizon):
    signals = marules.rules.signals(PRICES, SMALL_STUDY["rules"])
    returns = PRICES["close"].pct_change(horizon).shift(-horizon)[signals.index].to_numpy()
    first, scores = 120 + horizon - 1, []
    for bar_index in range(first, len(signals), 40):
        training_rows = slice(bar_index - horizon + 1 - 120, bar_index - horizon + 1)
        scores += [
            *AdaBoost()
            .fit(signals[training_rows], returns[training_rows])
            .decision_function(signals[bar_index : bar_index + 40])
        ]
    result = marules.backtest(PRICES, "adaboost", sides="long-short", horizon=horizon, **SMALL_STUDY)
    assert result.targets.index[0] == signals.index[first + 1]
    assert_array_equal(result.targets["adaboost"], compute_sides(np.array(scores))[1:])
    is_wrong = (compute_sides(np.array(scores)) != compute_direction_labels(returns[first:]))[:-horizon]
    assert result.errors.loc["adaboost", "walk_forward"] == approx(is_wrong[-120:].mean())
    assert result.errors.loc["adaboost", "walk_forward_all"] == approx(is_wrong.mean())


def test_a_runs_errors_are_those_of_the_latest_window():
    signals = marules.rules.signals(PRICES, SMALL_STUDY["rules"])[-121:-1]
    returns = PRICES["close"].pct_change()[-120:]
    expected = marules.validation.estimate_error(AdaBoost(), signals, returns, loss="label", resamples=50, block=20)
    actual = (
        marules.backtest(PRICES, "adaboost", **SMALL_STUDY).errors.iloc[0].drop(["walk_forward", "walk_forward_all"])
    )
    assert actual.to_dict() == approx({name: getattr(expected, name) for name in actual.index})


def test_changing_the_prices_after_a_call_does_not_change_its_result():
    prices = PRICES.copy()
    result = marules.backtest(prices, "sma(5,20)")
    prices.iloc[400:] = 1.0
    assert_frame_equal(result.leaderboard, marules.backtest(PRICES, "sma(5,20)").leaderboard)


def test_a_file_of_rates_is_in_percent(tmp_path):
    (tmp_path / "bills.csv").write_text(pd.Series(3.65, PRICES.index, name="rate").to_csv())
    from_file, constant = (
        marules.backtest(PRICES, "sma(5,20)", cash_rate=rate) for rate in (tmp_path / "bills.csv", "3.65%")
    )
    assert_frame_equal(from_file.returns, constant.returns)
    assert constant.returns.iloc[:, 0].mode().item() == approx(0.0001)


def test_a_selection_trades_the_selected_combiner():
    result = marules.compare(PRICES, combiners=["committee", "adaboost", "best-rule"], select="cv", **SMALL_STUDY)
    changes = get_summary(result)["selection"]
    assert len(changes) > 1
    for change, end in zip(changes, [*(change["from"] for change in changes[1:]), None], strict=True):
        rows = result.targets[change["from"] : end][:-1]
        assert_array_equal(rows["select(cv)"], rows[change["name"]])
    assert result.verdict.trials == 16 + 4


def test_one_year_of_bars_runs_the_rules_and_says_what_the_combiners_need():
    summary = get_summary(marules.compare(make_random_bars(252)))
    assert (summary["bars"], summary["rules"]["count"], summary["benchmark"]["cagr"]) == (52, 704, None)
    assert {entry["kind"] for entry in summary["strategies"]} == {"rule"}
    assert "The combiners were left out: they need 452 bars, and there are 252." in summary["notes"]
    assert "too short" in summary["verdict"]["text"].lower()


def test_only_the_rules_that_fit_are_run():
    summary = get_summary(marules.sweep(make_random_bars(100)))
    assert summary["rules"]["count"] == 5 * 44
    assert "484 of the 704 rules were left out" in summary["notes"][0]


@pytest.mark.parametrize(
    ("count", "freq", "scored", "rules"), [(504, "B", 54, 704), (240, "ME", 194, 99), (300, "W", 156, 352)]
)
def test_combiners_start_once_enough_rows_exist(count, freq, scored, rules):
    summary = get_summary(marules.compare(make_random_bars(count, freq=freq), combiners=TWO_COMBINERS))
    assert (summary["bars"], summary["rules"]["count"], summary["verdict"]["trials"]) == (scored, rules, rules + 2)
    assert all(0 < error < 1 for entry in summary["strategies"] for error in entry["errors"].values())


def test_too_few_bars_say_how_many_are_needed():
    with pytest.raises(DataError, match=r"sma\(50,200\) needs 202 bars, and there are 150"):
        marules.backtest(make_random_bars(150), "sma(50,200)")


def test_a_backtest_keeps_its_own_window_and_is_judged_on_the_grids():
    summary = get_summary(marules.backtest(PRICES, "sma(5,20)"))
    assert (summary["bars"], summary["trials_start"]) == (680, str(PRICES.index[200].date()))
    assert (summary["verdict"]["trials"], summary["verdict"]["focus"]) == (705, "sma(5,20)")
    assert marules.backtest(PRICES, "sma(5,50)").verdict.trials == 704
    assert marules.backtest(PRICES, "sma(5,50)", rules="none").verdict.trials == 1


def test_the_verdict_of_a_sweep_is_that_of_its_returns_added_one_at_a_time():
    result = marules.sweep(PRICES, SMALL_STUDY["rules"])
    returns, summary = result.returns, get_summary(result)
    trials = marules.validation.Trials(returns.pop("hold"), 0.0, summary["years"])
    for name, column in returns.items():
        trials.add([name], column.to_numpy()[None])
    expected = marules.validation.judge(trials)
    assert (result.verdict.trials, result.verdict.winner) == (16, expected.winner)
    assert result.verdict.p_value == expected.p_value


def test_the_metrics_are_those_of_the_summary_without_computing_the_verdict():
    steps = []
    result = marules.sweep(PRICES, progress=lambda description, completed, total: steps.append(description))
    metrics = result.metrics
    assert not steps
    assert_frame_equal(metrics, result.run.assets[0].materialize_parts().metrics)
    assert steps


def test_a_result_pickles_with_every_part():
    result = marules.compare(PRICES, combiners=TWO_COMBINERS, progress=lambda *arguments: None, **SMALL_STUDY)
    restored = pickle.loads(pickle.dumps(result))
    assert restored.to_dict() == result.to_dict()
    assert restored.run.assets[0].details == result.run.assets[0].details
    assert_frame_equal(restored.trades, result.trades)


def test_a_custom_signal_trades_alone_as_the_same_rule_does_and_joins_the_grid():
    def crossover(bars):
        return np.sign(bars["close"].rolling(5).mean() - bars["close"].rolling(20).mean())

    rule = marules.backtest(PRICES, "sma(5,20)").leaderboard
    for signal in (crossover, crossover(PRICES).to_frame("mine")):
        assert_allclose(marules.backtest(PRICES, signal).leaderboard, rule)
    mixed = marules.backtest(PRICES, "committee", rules=[crossover, "sma(1,10|20)"]).targets
    assert_frame_equal(mixed, marules.backtest(PRICES, "committee", rules="sma(5,20)+sma(1,10|20)").targets)


def test_a_strategy_may_have_a_policy_of_its_own():
    both = marules.compare(PRICES, combiners="committee, committee[Dead_Zone=0.5]", **SMALL_STUDY).targets
    assert_array_equal(
        both["committee[dead-zone=0.5]"],
        marules.backtest(PRICES, "committee", dead_zone=0.5, **SMALL_STUDY).targets["committee"],
    )
    assert not both.iloc[:, 0].equals(both.iloc[:, 1])


def test_sub_periods_add_up_to_the_whole():
    entry = get_summary(marules.backtest(PRICES, "sma(5,20)", periods="1990,2000..2001-06,2001-07..2003"))[
        "strategies"
    ][0]
    empty, *parts = entry["by_period"].values()
    assert empty is None
    assert sum(part["log_return"] for part in parts) == approx(entry["log_return"])


def test_the_audit_passes_a_combiner_and_detects_look_ahead():
    assert marules.audit(PRICES, "adaboost", cuts=3, **SMALL_STUDY).passed
    audit = marules.audit(PRICES, lambda bars: bars["close"].shift(-1) > bars["close"])
    assert not audit.passed
    assert str(audit.moved.bar.date()) in audit.text
    with pytest.raises(OptionError, match="Audit the function"):
        marules.audit(PRICES, pd.Series(1, PRICES.index))


def test_a_period_has_the_metrics_of_its_returns():
    result = marules.backtest(PRICES, "sma(5,20)", periods="2001,2002-03")
    year, month = get_summary(result)["strategies"][0]["by_period"].values()
    equity = result.equity["sma(5,20)"]["2000-12-29":"2001"]
    assert year["cagr"] == approx((equity.iloc[-1] / equity.iloc[0]) ** (365.25 / 367) - 1)
    assert year["max_drawdown"] == approx((equity / equity.cummax()).min() - 1)
    assert (month["bars"], month["cagr"]) == (21, None)


def test_the_return_splits_into_gross_costs_and_financing_and_into_long_and_short():
    row = marules.backtest(PRICES, "sma(5,20)", sides="long-short", cash_rate="3%").metrics.iloc[0]
    assert row["gross_return"] + row["cost_return"] + row["financing_return"] == approx(row["total_return"])
    assert row["long_return"] + row["short_return"] == approx(row["gross_return"])
    assert row["cost_return"] < 0 < row["financing_return"]


def test_the_leaderboard_of_a_sweep_has_a_column_per_rule_parameter():
    leaderboard = marules.sweep(PRICES, "sma(2|5,20,band=0|1%)+momentum(30)").leaderboard
    assert leaderboard.loc["sma(5,20,band=0.01)", ["family", "fast", "slow", "band"]].tolist() == ["sma", 5, 20, 0.01]
    assert leaderboard.loc["momentum(30)", ["fast", "slow"]].isna().all()


def test_the_notes_on_the_cash_rates_reach_the_result(tmp_path):
    rates = pd.Series(5.25, PRICES.index, name="DTB3")
    rates.to_csv(tmp_path / "bills.csv")
    expected = marules.prices.read_rates(tmp_path / "bills.csv", marules.prices.LoadOptions()).attrs["notes"]
    assert expected
    assert set(expected) <= set(marules.backtest(PRICES, "sma(5,20)", cash_rate=tmp_path / "bills.csv").notes)


def test_a_chosen_benchmark_replaces_buy_and_hold():
    other = make_random_bars(700, seed=9)
    result = marules.backtest({"A": PRICES}, "sma(5,20)", rules="none", benchmark=other["close"].rename("Index"))
    expected = marules.backtest(other["close"], "sma(5,20)", rules="none")
    assert_allclose(result.returns["hold"], expected.returns["hold"], atol=1e-14)
    assert result.verdict.benchmark_sharpe == approx(expected.verdict.benchmark_sharpe)
    assert get_summary(result)["benchmark"]["label"] == "Index"
    assert "Index" in result.verdict.text
    with pytest.raises(DataError, match="benchmark"):
        marules.backtest(PRICES, "sma(5,20)", benchmark=other[200:])


def test_a_benchmark_may_be_one_of_many_assets():
    sources = {"A": PRICES, "B": make_random_bars(700, seed=9)}
    returns = marules.backtest(sources, "sma(5,20)", rules="none", benchmark="B").returns["hold"]
    expected = marules.backtest(sources["B"], "sma(5,20)").returns["hold"]
    assert_allclose([returns["A"], returns["B"]], [expected, expected], atol=1e-14)


@pytest.mark.parametrize(
    ("columns", "freq", "fill", "expected"),
    [("close", "ME", "next-open", 31), ("close", "ME", "close", None), (slice(None), "W", "next-close", 7)],
)
def test_the_summary_says_how_late_a_fill_at_the_next_close_is(columns, freq, fill, expected):
    prices = make_random_bars(120, freq=freq).loc[:, columns]
    assert (
        get_summary(marules.backtest(prices, "sma(1,10)", rules="none", fill=fill)).get("fill_delay_days") == expected
    )
