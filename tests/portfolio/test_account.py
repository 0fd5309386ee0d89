from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from marules.portfolio.account import PortfolioPlan, simulate_portfolio
from marules.portfolio.attribution import compute_attribution
from marules.portfolio.calendar import build_union_calendar
from marules.portfolio.decision_kernels import RebalanceSchedule
from marules.portfolio.next_positions import compute_next_positions
from marules.portfolio.panel import PanelAsset, PricePanel
from marules.portfolio.targets import AssetOrders, merge_orders
from marules.trading.account import build_orders, simulate_strategy
from marules.trading.execution import ExecutionConfig
from marules.trading.next_position import get_next_position
from marules.trading.performance import compute_return_split
from marules.trading.step_kernels import DriftLimit
from tests.portfolio.reference import simulate_reference_portfolio
from tests.support import make_bars, make_random_bars
from tests.trading.cases import (
    add_halts,
    make_random_case,
    make_random_execution,
    make_random_targets,
    remove_random_prices,
)


def make_plan(targets, shares_by_row, band=0.0, **options):
    rows = np.arange(len(targets))
    orders = [AssetOrders(index, build_orders(column), rows) for index, column in enumerate(targets.T)]
    schedule = RebalanceSchedule(np.array(list(shares_by_row)), np.array(list(shares_by_row.values()), float), band)
    return PortfolioPlan(*merge_orders(orders, len(rows)), schedule, **options)


def simulate_closes(closes, targets, shares_by_row, cost=0.0, **options):
    execution = ExecutionConfig("close", cost, margin_rate=0)
    assets = [PanelAsset(str(index), make_bars(column), execution) for index, column in enumerate(closes)]
    plan = make_plan(np.array(targets, float).T, shares_by_row, **options)
    return simulate_portfolio(PricePanel(assets, assets[0].dates, execution), plan)


def make_random_panel(seed):
    """Return five assets with their own calendars and costs, halts, a late listing and a delisting."""
    rng = np.random.default_rng(seed)
    execution = make_random_execution(seed, rng)
    histories = [make_random_bars(100, 10 * seed + index) for index in range(4)]
    histories = [
        histories[0],
        histories[1][25:],
        histories[2][:60],
        make_random_bars(140, seed, freq="D"),
        histories[3],
    ]
    assets = []
    for index, history in enumerate(histories):
        is_open = np.append(rng.random(len(history) - 1) < 0.9, True)
        bars = add_halts(remove_random_prices(history[is_open], rng), rng)
        costs = {"cost": rng.choice([0, 0.001, 0.01]), "holding_cost": rng.choice([0, 0.02])}
        assets.append(PanelAsset(str(index), bars, replace(execution, **costs)))
    return PricePanel(assets, build_union_calendar([asset.dates for asset in assets]), execution, rng.choice([0, 0.04]))


@pytest.mark.parametrize("seed", range(54))
def test_random_portfolios_agree_with_the_reference_account(seed):
    rng = np.random.default_rng(seed)
    panel = make_random_panel(seed)
    row_count = len(panel.dates)
    targets = np.column_stack([make_random_targets(row_count, rng) for _ in panel.assets])
    targets[panel.dates < panel.assets[1].dates[0], 1] = 0
    safe_index = 4 if seed % 2 else -1
    targets[:, 4] *= safe_index < 0
    shares_by_row = {row: rng.choice([0, 0.2, 0.5], 5) for row in range(0, row_count, 17)}
    max_drift = 0.01 if seed % 4 < 2 else np.inf
    plan = make_plan(targets, shares_by_row, drift_limit=DriftLimit(max_drift, False), safe_index=safe_index)
    simulation = simulate_portfolio(panel, plan)
    expected_equity, expected_profits = simulate_reference_portfolio(
        panel, targets, shares_by_row, max_drift, safe_index
    )
    assert_allclose(simulation.curve.equity, expected_equity, rtol=1e-10)
    attribution = compute_attribution(simulation)
    assert_allclose(attribution.contributions, expected_profits, atol=1e-10)
    assert attribution.contributions.sum() + attribution.interest == approx(expected_equity[-1] - 1, abs=1e-10)


@pytest.mark.parametrize("seed", range(72))
def test_a_portfolio_of_one_asset_equals_its_plain_backtest(seed):
    market, targets = make_random_case(seed)
    bars = market.bars
    if seed >= 54:  # volatile enough for ruin
        bars, targets = (bars / 100) ** 6, 4 * targets
    market = replace(market, bars=add_halts(bars, np.random.default_rng(seed)))
    targets = targets[market.first_decision_index :]
    drift_limit = DriftLimit(0.02, seed % 2 == 0)
    expected = simulate_strategy(market, targets, drift_limit)
    asset = PanelAsset("asset", market.bars, market.execution)
    panel = PricePanel([asset], asset.dates[market.first_decision_index :], market.execution, market.cash_rate)
    simulation = simulate_portfolio(panel, make_plan(targets[:, None], {0: [1]}, drift_limit=drift_limit))
    assert_allclose(simulation.curve.equity, expected.equity, rtol=1e-8)
    assert_allclose(simulation.statistics, expected.statistics, rtol=1e-8)
    assert_allclose(simulation.compute_weights()[:, 0], expected.weights, atol=1e-8)
    assert compute_next_positions(simulation)[0] == approx(get_next_position(expected))
    split = compute_attribution(simulation).return_split
    assert split.gross + split.costs + split.financing == approx(expected.equity[-1] - 1)
    assert expected.is_ruined or split._asdict() == approx(compute_return_split(expected), abs=1e-9)


def test_a_rebalancing_pays_costs_on_what_it_trades():
    simulation = simulate_closes([[100, 140, 140, 140], [100] * 4], [[1] * 4] * 2, {0: [0.5] * 2, 1: [0.5] * 2}, 0.01)
    # From 0.7 and 0.5, the two assets trade 0.2 together, whatever the equity after costs.
    assert_allclose(simulation.curve.equity[1:3], np.array([1.2, 1.2 - 0.01 * 0.2]) / 1.01)


def test_a_short_that_loses_more_than_its_share_is_charged_in_full():
    simulation = simulate_closes([[100, 224, 224], [100] * 3], [[-1] * 3, [1] * 3], {0: [0.5, 0.5]})
    assert simulation.curve.equity[-1] == approx(1 - 0.5 * 1.24)


def test_only_the_whole_account_can_be_ruined():
    simulation = simulate_closes([[100, 350, 100], [100, 110, 900]], [[-1] * 3, [1] * 3], {0: [0.5, 0.5]})
    assert simulation.curve.equity.tolist() == [1, 0, 0]
    assert_allclose(compute_attribution(simulation).contributions, [-1.05, 0.05])
    assert compute_next_positions(simulation)[0].reason == "ruin"


def test_between_rebalancings_only_the_safe_asset_moves_with_a_changed_target():
    closes = [[100, 100, 100, 100], [100, 200, 200, 200], [100] * 4]
    targets = [[1, 1, 0, 0], [1] * 4, [0] * 4]
    weights = simulate_closes(closes, targets, {0: [0.5, 0.5, 0]}, safe_index=2).compute_weights()
    assert_allclose(weights, [[1 / 2, 1 / 2, 0], [1 / 3, 2 / 3, 0], [0, 2 / 3, 1 / 3], [0, 2 / 3, 1 / 3]], atol=1e-12)


def test_a_weight_outside_its_band_is_traded_to_the_edge_and_an_exit_is_complete():
    shares_by_row = {row: [0.5] for row in range(6)}
    simulation = simulate_closes([[100] * 6], [[1, 0.95, 0.5, -0.5, 0, 0]], shares_by_row, band=0.1)
    assert_allclose(simulation.compute_weights()[:, 0], [0.45, 0.45, 0.3, -0.2, 0, 0])
