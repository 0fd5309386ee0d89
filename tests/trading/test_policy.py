import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import marules
from marules.errors import OptionError
from marules.trading.direction import compute_sides
from marules.trading.policy import PositionPolicy
from tests.support import get_shared_path, make_random_bars

CLOSE = make_random_bars(30)["close"]


def compute_targets(scores, **settings):
    policy = PositionPolicy(**settings)
    return policy.compute_targets(policy.filter_scores(np.array(scores, float)), CLOSE).tolist()


def test_a_score_of_zero_keeps_the_side_and_before_any_prediction_there_is_none():
    assert compute_targets([0, 0.2, 0, -0.1, 0], sides="long-short") == [0, 1, 1, -1, -1]
    assert compute_targets([0, 0.2, 0, -0.1, 0]) == [0, 1, 1, 0, 0]


def test_the_filter_matches_a_plain_loop():
    scores, side, expected = np.random.default_rng(0).normal(size=600).round(1), 0, []
    for index, score in enumerate(scores):
        if score and (index < 100 or abs(score) >= np.percentile(np.abs(scores[index - 100 : index]), 30)):
            side = np.sign(score)
        expected.append(side)
    assert_array_equal(compute_sides(PositionPolicy(filter=30).filter_scores(scores)), expected)


def test_the_dead_zone_turns_the_side_only_beyond_its_far_edge():
    assert compute_targets([0.1, 0.3, -0.1, -0.3, 0.2, 0.25], dead_zone=0.2, sides="long-short") == [0, 1, 1, -1, -1, 1]


def test_sizing_by_score_skips_small_moves_but_never_an_exit():
    assert compute_targets([0.5, 0.55, 0.7, 0.95, 1, 0.05, -0.2], sizing="score") == [0.5, 0.5, 0.7, 0.95, 1, 0.05, 0]


def test_the_vote_share_is_half_in_at_a_tie():
    assert compute_targets([0, 0.5, -1], sizing="share") == [0.5, 0.75, 0]


def test_a_volatility_target_is_met_and_borrows_only_if_asked():
    prices = make_random_bars(3000)
    options = {"strategy": "always-long", "rules": "none"}
    result = marules.backtest(prices, target_volatility="8%", **options)
    assert result.metrics["volatility"].iloc[0] == approx(0.08, rel=0.1)
    assert marules.backtest(prices, target_volatility="30%", **options).targets.max().item() == 1
    assert 1.5 < marules.backtest(prices, target_volatility="30%", leverage=3, **options).targets.median().item() < 2.2


def test_a_signal_earns_only_later_returns():
    closes = pd.Series([100, 110, 99, 108.9, 98.01], pd.bdate_range("2024-01-01", periods=5))
    result = marules.backtest(closes, lambda bars: bars["close"].diff() > 0, fill="close", cost=0, rules="none")
    assert result.leaderboard["total_return"].iloc[0] == approx(-0.19)


def test_buy_and_hold_starts_when_the_strategy_does():
    closes = pd.Series([50, 80, 100, 110, 121], pd.bdate_range("2024-01-01", periods=5))
    assert_allclose(marules.backtest(closes, "sma(1,3)", fill="close", cost=0).leaderboard["total_return"], 0.21)


def test_a_leveraged_position_keeps_its_size():
    options = {"leverage": 2, "margin_rate": 0, "start": "2010", "rules": "none"}
    metrics = marules.backtest(get_shared_path("markets/spy.csv"), "always-long", **options).metrics.iloc[0]
    assert metrics["exposure"] == approx(2, abs=0.1)
    assert metrics["max_drawdown"] == approx(-0.59, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"leverage": 3},
        {"leverage": 0.5, "max_drift": "2%"},
        {"target_volatility": "5%"},
        {"leverage": 0.8, "sides": "long-short"},
    ],
)
def test_the_weight_held_stays_within_the_drift_limit_of_its_target(options):
    result = marules.backtest(make_random_bars(1000, drift=0.002), "sma(20,200)", fill="close", rules="none", **options)
    targets, weights = result.targets.iloc[:, 0], result.weights.iloc[:, 0]
    max_drift = 0.02 if "max_drift" in options else 0.1
    assert ((weights - targets).abs() <= max_drift * targets.abs() + 1e-12).all()
    assert (weights != targets).any()


@pytest.mark.parametrize("stop", ["stop_loss", "trailing_stop", "take_profit"])
def test_a_stop_on_a_strategy_that_could_never_re_enter_is_refused(stop):
    bars = make_random_bars(300)
    for strategy in ("always-long", pd.Series(1.0, bars.index)):
        with pytest.raises(OptionError, match="never re-enter"):
            marules.backtest(bars, strategy, **{stop: "10%"}).leaderboard  # noqa: B018


def test_a_stop_applies_to_a_signal_that_is_constant_over_a_short_history():
    closes = pd.Series([100.0, 100, 104, 110, 111, 112], pd.bdate_range("2020-01-06", periods=6))
    options = {"rules": "none", "cost": 0, "fill": "close", "take_profit": "10%"}
    trades = marules.backtest(closes, pd.Series(1.0, closes.index), **options).trades
    assert trades["reason"].tolist() == ["take-profit"]
    assert trades["exit_price"].item() == pytest.approx(110)
