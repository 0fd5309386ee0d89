from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

from marules.rules import SignalMatrix
from marules.trading.account import simulate_strategy
from marules.trading.account_kernels import REASON, TARGET, TIME
from marules.trading.execution import ExecutionConfig
from marules.trading.market import Market
from marules.trading.metric_kernels import MAX_DRAWDOWN
from marules.trading.next_position import get_next_position
from marules.trading.performance import compute_return_split
from marules.trading.policy import PositionPolicy
from marules.trading.step_kernels import DRIFT, SIGNAL, DriftLimit
from marules.trading.sweep import RuleSweep
from marules.trading.trades import build_trade_table
from tests.support import make_bars
from tests.trading.cases import add_halts, make_random_case
from tests.trading.reference import simulate_reference


def simulate_closes(closes, targets, cash_rate=0.0, **execution):
    bars = closes if isinstance(closes, pd.DataFrame) else make_bars(closes)
    market = Market(bars, 1, ExecutionConfig(**{"fill": "close", "cost": 0} | execution), cash_rate)
    return simulate_strategy(market, np.array(targets, float))


def list_trades(simulation):
    return build_trade_table({"strategy": simulation})


@pytest.mark.parametrize("seed", range(90))
def test_random_strategies_agree_with_the_reference_account(seed):
    market, targets = make_random_case(seed)
    drift_limit = DriftLimit([np.inf, 0.005, 0.02, 0.005][seed % 4], seed % 4 < 3)
    simulation = simulate_strategy(market, targets[market.first_decision_index :], drift_limit)
    expected_equity, expected_trade_count = simulate_reference(market, targets, drift_limit)
    equity = simulation.equity
    assert_allclose(equity, [1, *expected_equity], rtol=1e-11)
    assert simulation.trade_count == expected_trade_count
    assert simulation.statistics[MAX_DRAWDOWN] == approx(min(equity / np.maximum.accumulate(equity)) - 1)
    trades = list_trades(simulation)
    assert 1 + trades["profit"].sum() + trades["idle_interest"].sum() == approx(equity[-1], rel=1e-11)
    assert_allclose(trades["gross"] - trades["costs"] + trades["financing"], trades["profit"], atol=1e-12)


def test_ruin_within_a_bar_agrees_with_the_reference_account():
    ruin_count = 0
    for seed in range(36):
        market, targets = make_random_case(seed)
        execution = replace(market.execution, holding_cost=0.0)
        market = replace(market, bars=(market.bars / 100) ** 6, execution=execution)
        simulation = simulate_strategy(market, 4 * targets[market.first_decision_index :], DriftLimit(0.1))
        expected_equity, _ = simulate_reference(market, 4 * targets, DriftLimit(0.1))
        assert_allclose(simulation.equity, [1, *expected_equity], rtol=1e-8)
        split = compute_return_split(simulation)
        assert split["gross"] + split["costs"] + split["financing"] == approx(simulation.equity[-1] - 1)
        ruin_count += simulation.is_ruined
    assert 5 <= ruin_count < 36


@pytest.mark.parametrize("seed", range(18))
def test_the_next_position_and_the_last_weight_are_those_of_a_longer_backtest(seed):
    market, targets = make_random_case(seed)
    market = replace(market, execution=replace(market.execution, futures=False))
    drift_limit = DriftLimit(0.02)
    longer = simulate_strategy(market, targets[market.first_decision_index :], drift_limit)
    for stop in range(20, 290, 5):
        truncated = replace(market, bars=market.bars[:stop])
        simulation = simulate_strategy(truncated, targets[market.first_decision_index : stop], drift_limit)
        assert_allclose(simulation.weights, longer.weights[: len(truncated) + 1], atol=1e-12)
        position = get_next_position(simulation)
        fill_index = len(truncated) + market.execution.fill_delay
        fills = longer.fills[longer.fills[:, TIME] // 2 == fill_index]
        is_order = np.isin(fills[:, REASON], [SIGNAL, DRIFT])
        if is_order.all():
            assert position.trades == bool(len(fills))
            assert position.target_weight == (fills[-1, TARGET] if len(fills) else position.held_weight)


@pytest.mark.parametrize("seed", [1, 2, 4, 5, 7, 8, 10, 11, 13])
def test_targets_after_stops_do_not_depend_on_later_bars(seed):
    market, targets = make_random_case(seed)
    expected = simulate_strategy(market, targets[market.first_decision_index :]).targets
    for stop in range(20, 300, 3):
        truncated = Market(market.bars[:stop], market.first_index, market.execution, market.cash_rate)
        actual = simulate_strategy(truncated, targets[market.first_decision_index : stop]).targets
        assert_array_equal(actual, expected[: stop - market.first_index])


@pytest.mark.parametrize("seed", range(9))
def test_a_sweep_gives_each_rule_the_returns_of_its_own_backtest(seed):
    market, _ = make_random_case(seed)
    close = market.bars["close"]
    signals = np.repeat(np.random.default_rng(seed).choice([-1.0, 1.0], (300, 6)), 7, axis=0)[:300]
    policy = PositionPolicy(
        "long-short" if seed > 4 else "long", sizing="volatility" if seed % 2 else None, min_trade=0.02
    )
    sweep = RuleSweep(market, SignalMatrix.from_array(signals), policy, close)
    returns = np.concatenate([chunk for _, chunk in sweep.iterate_returns()])
    if seed % 3 == 0:  # without the statistics that the returns leave behind
        sweep = RuleSweep(market, SignalMatrix.from_array(signals), policy, close)
    statistics = sweep.statistics
    bar_indices, sampled_equity = sweep.sample_equity()
    for rule in range(6):
        targets = policy.compute_targets(signals[market.first_decision_index :, rule], close)
        expected = simulate_strategy(market, targets, policy.get_drift_limit())
        assert_array_equal(returns[rule], expected.returns)
        assert_array_equal(statistics[rule], expected.statistics)
        assert_array_equal(sweep.simulate_rule(rule).targets, expected.targets)
        assert_array_equal(sampled_equity[rule], expected.equity[bar_indices])


def test_both_the_entry_and_the_exit_pay_costs():
    trade = list_trades(simulate_closes([100, 101, 101], [1, 0, 0], cost=0.006)).iloc[0]
    scale = 10 * 100.6  # the equity that buys ten units
    assert (scale * trade["costs"], scale * trade["profit"]) == approx((6.00 + 6.06, -2.06))


def test_buy_and_hold_pays_once_to_enter_and_once_to_exit():
    assert_allclose(simulate_closes([100] * 4, [1] * 4, cost=0.001).equity, [1, 1 / 1.001, 1 / 1.001, 0.999 / 1.001])


def test_a_full_short_keeps_its_units_while_its_target_is_unchanged():
    assert_allclose(simulate_closes([100, 80, 100], [-1] * 3).equity, [1, 1.2, 1])


def test_a_trade_that_is_open_at_the_end_is_listed():
    trade = list_trades(simulate_closes([100, 105, 90], [1] * 3)).iloc[0]
    assert (trade["profit"], trade["best_excursion"], trade["worst_excursion"]) == approx((-0.1, 0.05, -0.1))
    assert trade["reason"] == "end-of-data"


def test_a_gap_through_a_stop_fills_at_the_open():
    bars = make_bars([50, 45, 60], open=[50, 44, 60], high=[50, 46, 60], low=[50, 43, 60])
    simulation = simulate_closes(bars, [1, 1, 1], stop_loss=0.04)
    assert_allclose(simulation.equity, [1, 0.88, 0.88])
    assert list_trades(simulation)[["exit_price", "reason"]].to_numpy().tolist() == [[44, "stop-loss"]]


def test_a_bar_that_touches_both_stop_loss_and_take_profit_fills_the_stop_loss():
    bars = make_bars([100, 108, 108], open=[100, 100, 108], high=[100, 120, 108], low=[100, 90, 108])
    assert simulate_closes(bars, [1, 1, 1], stop_loss=0.05, take_profit=0.05).equity[-1] == approx(0.95)


def test_after_a_stop_the_strategy_waits_for_a_new_signal():
    simulation = simulate_closes([100, 90, 95, 96, 97, 98], [1, 1, 0.5, 0, 1, 1], stop_loss=0.05)
    assert simulation.targets.tolist() == [0, 0, 0, 1, 1]
    assert simulation.equity[-1] == approx(0.9 * 98 / 97)


def test_equity_that_reaches_zero_stays_zero():
    simulation = simulate_closes([100, 150, 250, 90, 120], [-1, -1, -1, 1, 1])
    assert simulation.equity.tolist() == [1, 0.5, 0, 0, 0]
    assert simulation.returns.tolist() == [-0.5, -1, 0, 0]
    assert simulation.targets.tolist() == [-1, 0, 0, 0]
    assert list_trades(simulation)[["profit", "gross", "reason"]].to_numpy().tolist() == [[-1, -1, "ruin"]]


@pytest.mark.parametrize(
    ("target", "bar", "exit_price"),
    [
        (5, {"open": 70, "high": 100, "low": 70}, 70),
        (5, {"open": 99, "high": 101, "low": 79}, 79),
        (-2, {"open": 100, "high": 151, "low": 99}, 151),
    ],
)
def test_a_price_within_a_bar_ruins_the_account_even_if_the_close_recovers(target, bar, exit_price):
    bars = make_bars([100] * 4, **{name: [100, price, 100, 100] for name, price in bar.items()})
    simulation = simulate_closes(bars, [target] * 4, margin_rate=0)
    assert simulation.equity.tolist() == [1, 0, 0, 0]
    assert list_trades(simulation)[["exit_price", "reason"]].to_numpy().tolist() == [[exit_price, "ruin"]]


def test_a_stop_above_the_ruin_price_saves_the_account():
    bars = make_bars([100] * 3, open=[100, 99, 100], high=[100] * 3, low=[100, 70, 100])
    assert simulate_closes(bars, [5] * 3, margin_rate=0, stop_loss=0.1).equity[-1] == approx(0.5)


@pytest.mark.parametrize(
    ("target", "stop", "extreme", "price"),
    [
        (1, "take_profit", "high", 1.21),
        (1, "stop_loss", "low", 0.99),
        (-1, "stop_loss", "high", 1.21),
        (-1, "take_profit", "low", 0.99),
        (1, "trailing_stop", "low", 0.99),
    ],
)
def test_a_price_that_equals_a_level_touches_it(target, stop, extreme, price):
    bars = make_bars([1.1] * 3, open=[1.1] * 3, **{extreme: [1.1, price, 1.1]})
    trade = list_trades(simulate_closes(bars, [target] * 3, **{stop: 0.1})).iloc[0]
    assert (trade["reason"], trade["exit_price"]) == (stop.replace("_", "-"), approx(price))


def test_a_drifted_position_is_traded_back_to_its_target():
    market = Market(make_bars([100, 105, 150, 150]), 1, ExecutionConfig("close", 0, margin_rate=0))
    simulation = simulate_strategy(market, np.full(4, 2.0), DriftLimit(0.1))
    assert_allclose(simulation.weights, [2, 2.1 / 1.1, 2, 2])
    assert_allclose(simulation.equity, [1, 1.1, 2, 2])


def test_a_target_that_never_reaches_zero_re_enters_when_its_score_changes_side():
    market = Market(make_bars([100, 90, 90, 90, 90]), 1, ExecutionConfig("close", 0, stop_loss=0.05))
    simulation = simulate_strategy(market, np.array([0.8, 0.8, 0.7, 0.4, 0.4]), sides=np.array([1, 1, 1, -1, -1]))
    assert simulation.targets.tolist() == [0, 0, 0.4, 0.4]
    assert_allclose(simulation.weights, [0.8, 0, 0, 0.4, 0.4])


def test_the_next_position_has_the_stop_prices_of_the_open_trade():
    bars = make_bars([100, 120, 115], high=[100, 125, 116])
    position = get_next_position(simulate_closes(bars, [1] * 3, trailing_stop=0.1, take_profit=0.5))
    assert position == (1, 1, False, "hold", 112.5, 150)
    assert get_next_position(simulate_closes(bars, [1] * 3, trailing_stop=0.05)) == (
        0,
        0,
        False,
        "trailing-stop",
        None,
        None,
    )


def test_the_return_splits_into_gross_costs_and_financing_and_by_side():
    split = compute_return_split(simulate_closes([100, 110, 99], [1, -1, -1], borrow_rate=0.365))
    assert split == approx({"gross": 0.21, "costs": 0, "financing": -0.0011, "long": 0.1, "short": 0.11})


def test_cash_earns_the_rate_known_at_the_start_by_calendar_days():
    bars = make_bars([100] * 3).set_axis(pd.DatetimeIndex(["2024-01-05", "2024-01-08", "2024-01-09"]))
    rates = pd.Series([0.0365, 0.073], pd.DatetimeIndex(["2024-01-01", "2024-01-08"]))
    assert_allclose(simulate_closes(bars, [0, 0, 0], rates).returns, [0.0003, 0.0002])


@pytest.mark.parametrize("seed", range(36))
def test_halted_markets_agree_with_the_reference_account(seed):
    market, targets = make_random_case(seed)
    bars = add_halts(market.bars, np.random.default_rng(seed))
    market = replace(market, bars=bars)
    simulation = simulate_strategy(market, targets[market.first_decision_index :], DriftLimit(0.01))
    expected_equity, _ = simulate_reference(market, targets, DriftLimit(0.01), (bars["volume"] == 0).to_numpy())
    assert_allclose(simulation.equity, [1, *expected_equity], rtol=1e-11)


@pytest.mark.parametrize("fill", ["next-open", "next-close"])
def test_a_sale_during_a_halt_fills_when_trading_resumes(fill):
    closes = [100, 100, 110, *[110] * 19, 70, 70]
    bars = make_bars(closes, open=closes, high=closes, low=closes).assign(volume=[1.0] * 3 + [0.0] * 19 + [1.0] * 2)
    market = Market(bars, 2, ExecutionConfig(fill, 0))
    simulation = simulate_strategy(market, np.where(np.arange(24) < 2, 1.0, 0.0)[market.first_decision_index :])
    assert list_trades(simulation)[["exit_price", "exit"]].to_numpy().tolist() == [[70, bars.index[22]]]
