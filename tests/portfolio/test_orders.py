import numpy as np
import pytest
from numpy.testing import assert_allclose

from marules.portfolio.orders import Account, OrderRules, compute_order_quantities


def compute_orders(weights, prices, quantities=None, capital=10_000.0, cost=0.0, **rules):
    quantities = np.zeros(len(prices)) if quantities is None else np.array(quantities, float)
    account = Account(capital, quantities, np.array(prices, float), np.full(len(prices), cost))
    return compute_order_quantities(account, np.array(weights, float), OrderRules(**rules)).tolist()


def test_a_purchase_leaves_room_for_its_cost():
    assert compute_orders([1], [100], cost=0.001) == [99]
    assert compute_orders([1], [100], cost=0.001, fractional=True) == pytest.approx([100 / 1.001])
    assert compute_orders([0.6, 0.4], [0.3, 0.1]) == [20_000, 40_000]


def test_whole_units_never_exceed_the_target_on_either_side():
    assert compute_orders([0.5, -0.5], [300, 300]) == [16, -16]
    assert compute_orders([0.5, -0.5], [300, 300], [30, -30]) == [-14, 14]


def test_a_difference_below_one_unit_or_the_minimum_order_is_skipped():
    assert compute_orders([0.5], [300], [17]) == [0]
    assert compute_orders([0.5, 0.4], [10, 10], [499.5, 390], fractional=True, min_order=0.001) == pytest.approx(
        [0, 10]
    )


def test_a_zero_target_closes_even_a_small_or_fractional_position():
    assert compute_orders([0, 0, 0], [10, 10, 10], [0.25, -3.5, 100], min_order=0.01) == [-0.25, 3.5, -100]


def test_a_skipped_sale_does_not_pay_for_a_purchase():
    orders = compute_orders([0.5, 0.5], [10, 10], [540, 0], fractional=True, min_order=0.05)
    assert orders == pytest.approx([0, 460])


def test_leverage_borrows_what_the_weights_imply_and_futures_use_no_cash():
    assert compute_orders([2], [100]) == [200]
    assert compute_orders([0.5, 0.5], [10, 10], [540, 0], min_order=0.05, uses_cash=False) == [0, 500]


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("fractional", [False, True])
def test_random_accounts_stay_within_their_cash_and_near_their_targets(seed, fractional):
    rng = np.random.default_rng(seed)
    prices = rng.uniform(1, 400, 8)
    weights, held_weights = rng.dirichlet(np.ones(8), 2) * (rng.random((2, 8)) < 0.8)
    weights[0] -= 0.3 * (seed % 2)
    weights /= weights.sum()
    account = Account(1e5, np.floor(1e5 * held_weights / prices), prices, rng.uniform(0, 0.01, 8))
    orders = compute_order_quantities(account, weights, OrderRules(fractional, 0.0 if fractional else 0.005))
    equity = 1e5 - np.sum(np.abs(orders) * prices * account.cost_rates)
    values = (account.quantities + orders) * prices
    assert values.sum() <= equity + 1e-6
    assert_allclose(values / equity, weights, atol=1e-9 if fractional else 0.015)
    assert fractional or (orders % 1 == 0).all()
