"""The identity of strategies, and what the verdict says of a user's signals."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from sklearn.linear_model import Ridge

import marules
from marules.errors import OptionError
from marules.report.asset_view import AssetView
from marules.report.tables.significance import build_data_snooping_table
from tests.engine.helpers import compute_sharpe, get_summary
from tests.report.samples import format_terminal_output
from tests.support import make_random_bars

PRICES = make_random_bars(900, seed=3)
NEXT_BAR_RISES = PRICES["close"].shift(-1) > PRICES["close"]


def make_momentum(length, name=None):
    def momentum(bars):
        return np.sign(bars["close"].diff(length))

    momentum.__name__ = name or "<lambda>"
    return momentum


@pytest.mark.parametrize(
    ("strategy", "rules"),
    [
        ("gp-trend", "sma(1,20)+gp-trend"),
        (make_momentum(5), [make_momentum(40)]),
        (make_momentum(5, "sma(1,20)"), "sma(1,20|30)"),
    ],
    ids=["built-in-signal", "two-lambdas", "named-as-a-rule"],
)
def test_a_strategy_named_as_a_rule_is_a_trial_of_its_own(strategy, rules):
    result = marules.backtest(PRICES, strategy, rules=rules)
    summary = get_summary(result)
    assert result.verdict.trials == summary["rules"]["count"] + 1
    assert result.verdict.sharpe == approx(compute_sharpe(result.returns.iloc[:, 0], summary["trials_start"]))


@pytest.mark.parametrize(
    "name", ["strategy", "entry", "exit", "slope", "name", "date", "symbol", "hold", "median rule"]
)
def test_a_signal_may_have_any_name(name, tmp_path):
    expected = marules.backtest(PRICES, make_momentum(5, "plain"), rules="none")
    result = marules.backtest(PRICES, make_momentum(5, name), rules="none")
    reopened = marules.open_run(result.save(tmp_path / "run", report=False))
    assert reopened.returns.columns[0].startswith(name)
    assert_frame_equal(reopened.returns, result.returns, check_index_type=False, check_freq=False)
    assert reopened.returns.to_numpy().tolist() == expected.returns.to_numpy().tolist()
    assert len(reopened.trades) == len(expected.trades)
    sweep = marules.open_run(marules.sweep(PRICES, [make_momentum(5, name)]).save(tmp_path / "sweep", report=False))
    assert sweep.returns.to_numpy().tolist() == expected.returns.to_numpy().tolist()


def test_objects_with_the_same_name_are_numbered_and_keep_their_own_results():
    combiners = [make_momentum(5), make_momentum(40), Ridge(alpha=1), Ridge(alpha=1e6)]
    targets = marules.compare(PRICES, combiners=combiners, rules="sma(1|3,10|20)", window=100).targets
    assert targets.columns[:2].tolist() == ["signal", "signal (2)"]
    assert len(targets.T.drop_duplicates()) == 4


def test_a_display_name_replaces_the_name_and_the_rule_still_counts_once():
    result = marules.backtest(PRICES, "Fast cross=sma(5,20)", rules="sma(5,20|30)")
    entry = get_summary(result)["strategies"][0]
    assert (entry["name"], entry["spec"]) == ("Fast cross", "sma(5,20)")
    assert (result.verdict.trials, result.verdict.focus) == (2, "Fast cross")
    assert result.returns.columns.tolist() == ["Fast cross", "hold"]


def test_changing_an_estimator_after_the_call_does_not_change_its_result():
    options = {"rules": "sma(1|3,10|20)", "window": 100}
    model = Ridge()
    results = [marules.backtest(PRICES, model.set_params(alpha=alpha), **options) for alpha in (1.0, 1e6)]
    assert results[0].to_dict() == marules.backtest(PRICES, Ridge(alpha=1.0), **options).to_dict()
    assert results[0].to_dict()["name"] != results[1].to_dict()["name"]


def test_changing_the_state_of_a_function_after_the_call_does_not_change_its_result():
    settings = {"shift": -1}

    def shifted_rise(bars):
        return (bars["close"].diff() > 0).shift(settings["shift"], fill_value=False)

    as_strategy = marules.backtest(PRICES, shifted_rise, rules="none", fill="close")
    as_rule = marules.backtest(PRICES, "sma(5,20)", rules=[shifted_rise], fill="close")
    settings["shift"] = 0
    assert as_strategy.verdict.outcome == "failed the audit"
    assert get_summary(as_rule)["rules"]["median_sharpe"] > 5


def test_changing_a_table_after_the_call_does_not_change_the_result():
    signal = np.sign(PRICES["close"].diff(5))
    expected = marules.backtest(PRICES, "sma(5,20)", rules=[signal.copy()]).to_dict()
    result = marules.backtest(PRICES, "sma(5,20)", rules=[signal])
    signal.iloc[100:] = 1
    assert result.to_dict() == expected


def peek(bars):
    return bars["close"].shift(-1) > bars["close"]


@pytest.mark.parametrize(
    "run",
    [
        lambda: marules.backtest(PRICES, peek, fill="close"),
        lambda: marules.sweep(PRICES, [peek, "sma(1,20)"], fill="close"),
        lambda: marules.backtest(PRICES, "best-rule", rules=[peek, "sma(1,20)"], window=100, fill="close"),
        lambda: marules.backtest([PRICES, make_random_bars(900)], peek, rules="none", fill="close"),
        lambda: marules.backtest([PRICES, make_random_bars(900)], peek, rules="none", fill="close", portfolio="equal"),
    ],
    ids=["strategy", "rule", "combined", "many-assets", "portfolio"],
)
def test_no_verdict_passes_on_a_function_that_reads_the_next_bar(run):
    result = run()
    assert result.leaderboard["sharpe"].max() > 5
    assert (result.verdict.beats_benchmark, result.verdict.outcome) == (False, "failed the audit")


def test_validate_reports_no_test_after_a_failed_audit():
    result = marules.validate(PRICES, combiners={"p": peek}, rules="none", fill="close")
    assert (result.verdict.outcome, result.tests) == ("failed the audit", {})
    assert "SPA" not in format_terminal_output(result)


def test_a_failed_audit_on_one_asset_hides_the_tests_of_the_others():
    def peek_at_long_histories(bars):
        return peek(bars) if bars.index[0] == PRICES.index[0] else bars["close"].diff() > 0

    sources = {"long": PRICES, "short": make_random_bars(900)[100:]}
    run = marules.validate(sources, combiners={"p": peek_at_long_histories}, rules="none", fill="close").run
    assert [build_data_snooping_table(AssetView(run.metadata, asset)) for asset in run.assets] == [None, None]


def test_a_causal_function_passes_the_audit_and_keeps_its_verdict():
    regimes = np.repeat(np.resize([0.004, -0.004], 15), 60)
    prices = PRICES.mul(np.exp(np.cumsum(regimes)), axis="index")
    verdict = marules.backtest(prices, make_momentum(10), rules="none").verdict
    assert verdict.beats_benchmark
    assert verdict.audit


def test_a_pass_on_a_table_states_the_result_one_bar_later():
    verdict = marules.backtest(PRICES, NEXT_BAR_RISES, rules="none", fill="close").verdict
    delayed_signal = NEXT_BAR_RISES.shift(fill_value=NEXT_BAR_RISES.iloc[0])
    expected = marules.backtest(PRICES, delayed_signal, rules="none", fill="close").leaderboard["sharpe"].iloc[0]
    assert verdict.beats_benchmark
    assert verdict.delayed["sharpe"] == approx(expected)
    assert f"{expected:.2f}" in verdict.text


def test_the_audit_covers_the_strategy_of_a_portfolio():
    sources = {"A": PRICES, "B": make_random_bars(900)[100:].drop(PRICES.index[100::7])}
    result = marules.audit(sources, "adaboost", rules="sma(1|3,10|20)", portfolio="equal", cuts=2)
    assert result.passed
    assert result.reruns >= 3  # a cut at the first target leaves too few bars to score
    assert marules.audit(sources, peek, portfolio="equal", cuts=4).moved.column.startswith("peek on ")


@pytest.mark.parametrize(
    "options",
    [
        {"portfolio": "equal", "top": 1, "safe_asset": "C", "rebalance": "weekly"},
        {"portfolio": "equal-risk", "portfolio_volatility": "10%", "sides": "long-short", "fill": "next-close"},
        {"portfolio": "A=50%,B=30%,C=20%", "fill": "close", "trailing_stop": "3%"},
        {"portfolio": "inverse-volatility"},
    ],
)
def test_every_allocation_passes_the_audit(options):
    sources = {"A": PRICES, "B": make_random_bars(900)[300:].drop(PRICES.index[300::7]), "C": make_random_bars(900, 1)}
    result = marules.audit(sources, "momentum(20)", cuts=8, **options)
    assert result.passed, result.text
    assert result.reruns >= 18


def test_the_audit_covers_a_weights_function():
    sources = {"A": PRICES, "B": make_random_bars(900)}

    def make_weights(shift):
        return lambda closes: (closes.pct_change().shift(shift) > 0) / 2

    assert marules.audit(sources, weights=make_weights(0), cuts=3).passed
    assert marules.audit(
        sources, weights=lambda closes: make_weights(0)(closes.resample("ME").last().to_period()), cuts=3
    ).passed
    assert not marules.audit(sources, weights=make_weights(-1), cuts=3).passed
    assert marules.backtest(sources, weights=make_weights(-1), fill="close").verdict.outcome == "failed the audit"
    with pytest.raises(marules.MarulesError, match="Audit the function"):
        marules.audit(sources, weights=pd.DataFrame({"A": 1.0}, PRICES.index))


@pytest.mark.parametrize("options", [{"cost": "9%"}, {"slippage": "9%"}, {"cash_rate": "20%"}, {"futures": True}])
def test_the_options_that_an_audit_refuses_do_not_change_its_targets(options):
    def compute_positions(**account_options):
        sizing = {"target_volatility": "10%", "stop_loss": "2%", "take_profit": "3%"}
        return marules.backtest(PRICES, "sma(5,20)", rules="none", **sizing, **account_options).targets

    assert_frame_equal(compute_positions(**options), compute_positions())
    with pytest.raises(OptionError, match="has no effect"):
        marules.audit(PRICES, "sma(5,20)", **options)
