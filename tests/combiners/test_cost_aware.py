import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import marules
from marules.combiners import Committee, CostAware, build
from marules.errors import OptionError
from marules.trading.policy import PositionPolicy
from tests.combiners.samples import make_random_walk_sample
from tests.support import make_random_bars

LONG, LONG_SHORT = PositionPolicy(), PositionPolicy(sides="long-short")


def make_alternating_closes(moves, days=1):
    """Closes that rise and fall in turn, by the given shares."""
    growth = 1 + np.asarray(moves) * (-1.0) ** np.arange(len(moves))
    return pd.Series(100 * np.cumprod(growth), pd.date_range("2000-01-01", periods=len(moves), freq=f"{days}D"))


def compute_targets(scores, policy=LONG, close=None, **parameters):
    close = make_alternating_closes([0.01] * 200) if close is None else close
    return CostAware(**parameters).positions(np.array(scores, float), close, policy)


def test_weights_follow_gross_return_less_four_times_the_costs_in_standard_errors():
    X, y = [[1, 1, -1], [1, -1, -1], [1, 1, -1]], [0.02, -0.01, 0.02]
    utilities = np.array([0.03, 0.04 - 4 * 2 * 0.001, 0])
    assert_allclose(CostAware().fit(X, y).weights_, np.exp((utilities - 0.032) / 0.03))


def test_a_higher_cost_moves_weight_to_the_rule_that_switches_less():
    X, y = [[1, 1], [1, -1], [1, 1]], [0.02, -0.01, 0.02]
    assert [CostAware(cost=cost).fit(X, y).weights_.argmax() for cost in (0.001, 0.002)] == [1, 0]


def test_without_the_tilt_the_score_is_the_committees():
    X, y = make_random_walk_sample()
    assert_allclose(CostAware(tilt=0).fit(X, y).decision_function(X), Committee().fit(X, y).decision_function(X))


def test_overlapping_labels_give_about_the_weights_of_single_bars():
    close = make_random_bars(3000, seed=2)["close"]
    X = marules.rules.signals(close.to_frame(), "sma(10,100:200:50)").iloc[:-5]
    weights = [CostAware(horizon=h).fit(X, (close.shift(-h) / close - 1)[X.index]).weights_ for h in (1, 5)]
    assert_allclose(*weights, rtol=0.2)


@pytest.mark.parametrize(
    ("policy", "lean", "expected"),
    [(LONG, 1, [1, 1, 0.5, 0]), (LONG, 0, [1, 0.6, 0.25, 0]), (LONG_SHORT, 1, [1, 0.2, -0.5, -1])],
)
def test_the_vote_becomes_a_share_of_equity(policy, lean, expected):
    assert_allclose(compute_targets([1, 0.2, -0.5, -1], policy, lean=lean, patience=0), expected)


def test_it_is_flat_before_the_first_call_and_on_a_vote_that_is_unanimous_but_for_rounding():
    assert_array_equal(compute_targets([0, 0, 1, 0, -1 + 1e-15], patience=0), [0, 0, 1, 1, 0])


def test_the_position_shrinks_with_volatility_above_its_usual_level_and_never_grows_past_one():
    close = make_alternating_closes([0.01] * 3000 + [0.03] * 100)
    squares = close.pct_change() ** 2
    expected = np.sqrt(squares.ewm(span=1000).mean() / squares.ewm(span=60).mean()).iloc[-1]
    assert compute_targets([1], close=close)[0] == pytest.approx(expected, abs=0.005)
    assert expected < 0.6
    assert compute_targets([1], close=close, caution=0)[0] == 1
    assert compute_targets([1], close=make_alternating_closes([0.03] * 3000 + [0.01] * 100))[0] == 1


@pytest.mark.parametrize(
    ("score", "cost", "days", "bars"),
    [(-1, 0, 1, 1), (-1, 0.001, 1, 2), (-0.5, 0.001, 1, 4), (-1, 0.005, 1, 10), (-1, 0.005, 7, 4)],
)
def test_a_move_waits_until_the_gap_has_cost_as_much_as_closing_it(score, cost, days, bars):
    """At 1% a bar, a whole position is worth 0.01 / √365.25 = 0.000523 a day, or 0.00138 a week."""
    targets = compute_targets([1] + [score] * 20, close=make_alternating_closes([0.01] * 200, days), cost=cost)
    assert_array_equal(targets, [1] * bars + [1 + score] * (21 - bars))


def test_a_vote_that_flickers_around_the_position_is_never_traded():
    assert_array_equal(compute_targets([-0.5] + [-0.1, -0.9] * 50), 0.5)


def test_small_moves_are_skipped_unless_they_end_flat_or_full():
    assert_allclose(compute_targets([-0.12, -0.05, -0.02, 0.5, -0.95, -1], cost=0), [0.88, 0.88, 0.98, 1, 0.05, 0])


def test_prices_that_never_move_give_finite_targets():
    assert_array_equal(compute_targets([1, 1, 1], close=make_alternating_closes([0] * 10)), 1)


@pytest.mark.parametrize("freq", ["h", "B", "W", "ME"])
@pytest.mark.parametrize("policy", [LONG, LONG_SHORT], ids=["long", "long-short"])
def test_targets_use_no_leverage_and_no_later_close(freq, policy):
    close, scores = make_random_bars(600, freq=freq)["close"], np.sin(np.arange(500) / 20)
    targets = compute_targets(scores, policy, close)
    assert policy.bearish_position <= targets.min() < targets.max() <= 1
    for cut in (1, 137, 499):
        assert_array_equal(compute_targets(scores[:-cut], policy, close.iloc[:-cut]), targets[:-cut])


@pytest.mark.parametrize("sides", ["long", "long-short"])
def test_it_passes_the_audit(sides):
    assert marules.audit(make_random_bars(900), "cost-aware", cuts=3, sides=sides).passed


@pytest.mark.parametrize("seed", range(3))
def test_it_trades_less_as_the_cost_rises(seed):
    bars = make_random_bars(4000, seed, drift=0)
    runs = [marules.backtest(bars, cost=cost, refit=250) for cost in ("0%", "0.1%", "0.5%", "3%")]
    moves = [run.targets["cost-aware"].diff().dropna().abs() for run in runs]
    assert (np.diff([each.sum() for each in moves]) < 0).all()
    assert (np.diff([np.count_nonzero(each) for each in moves]) < 0).all()


def test_it_rarely_beats_holding_on_series_without_trend_or_drift():
    runs = (marules.backtest(make_random_bars(1500, seed, drift=0), rules="sma(1:2,50:200:50)") for seed in range(40))
    assert sum(run.verdict.beats_benchmark for run in runs) <= 2


@pytest.mark.parametrize("text", ["tilt=-1", "lean=much", "caution=true", "patience=1000", "cost=2", "sides=short"])
def test_a_bad_parameter_is_refused_by_name(text):
    with pytest.raises(OptionError, match=text.partition("=")[0]):
        build(f"cost-aware({text})")
