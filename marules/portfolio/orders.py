"""Converts target weights and current holdings into order quantities."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray

_ROUNDING_TOLERANCE = 1e-9  # a fraction of the capital, or of one unit
_MAX_COST_ITERATIONS = 100


@dataclass(frozen=True)
class OrderRules:
    """`min_order` is a fraction of the capital. Unless `uses_cash`, as with futures, cash does not limit purchases."""

    fractional: bool = False
    min_order: float = 0.0
    uses_cash: bool = True


class Account(NamedTuple):
    """An account worth `capital` in total. The arrays have one element per symbol."""

    capital: float
    quantities: FloatArray
    prices: FloatArray
    cost_rates: FloatArray

    def compute_costs(self, orders: FloatArray) -> float:
        """Return the transaction costs of the signed quantities `orders`."""
        return float(np.abs(orders) * self.prices @ self.cost_rates)

    def compute_cash(self, orders: FloatArray | None = None) -> float:
        """Return the cash balance, after the signed quantities `orders` if they are given."""
        cash = self.capital - float(self.quantities @ self.prices)
        return cash if orders is None else cash - float(orders @ self.prices) - self.compute_costs(orders)


def compute_order_quantities(account: Account, target_weights: FloatArray, rules: OrderRules) -> FloatArray:
    """Return the signed quantity to trade in each symbol, so that `account` holds `target_weights` after costs.

    The account borrows no more than the weights imply. A position whose target is 0 is always closed entirely.
    """
    min_value = max(rules.min_order, _ROUNDING_TOLERANCE) * account.capital
    is_closed = target_weights == 0
    differences = target_weights * account.capital - account.quantities * account.prices
    is_traded = is_closed | (np.abs(differences) >= min_value)
    if not rules.fractional:
        is_traded &= is_closed | (np.abs(differences) >= account.prices)
    orders = _solve_orders(account, target_weights, is_traded)
    if not rules.fractional:
        orders = _round_orders(orders, account.quantities, target_weights)
    if rules.uses_cash:
        equity = account.capital - account.compute_costs(orders)
        min_cash = min(1 - float(target_weights.sum()), 0.0) * equity
        orders = _limit_purchases(account, orders, target_weights > 0, min_cash, rules.fractional)
    is_small_purchase = (orders > 0) & ~is_closed & (orders * account.prices < min_value)
    return np.where(is_small_purchase, 0.0, orders)


def _solve_orders(account: Account, target_weights: FloatArray, is_traded: BoolArray) -> FloatArray:
    """Return the orders for the equity E' that solves E' = E − Σ c·|w·E' − V|, by fixed-point iteration."""
    equity = account.capital
    for _ in range(_MAX_COST_ITERATIONS):
        orders = np.where(is_traded, target_weights * equity / account.prices - account.quantities, 0.0)
        previous_equity = equity
        equity = max(account.capital - account.compute_costs(orders), 0.0)
        if equity == previous_equity:
            break
    return orders


def _round_orders(orders: FloatArray, quantities: FloatArray, target_weights: FloatArray) -> FloatArray:
    """Round `orders` to whole units, so that no position exceeds its target. Close one that would change its sign."""
    sides = np.sign(target_weights)
    rounded = sides * np.floor(sides * orders + _ROUNDING_TOLERANCE)
    is_closed = (sides == 0) | ((rounded != 0) & (sides * (quantities + rounded) < 0))
    return np.where(is_closed, -quantities, rounded)


def _limit_purchases(
    account: Account, orders: FloatArray, is_long: BoolArray, min_cash: float, fractional: bool
) -> FloatArray:
    """Reduce the purchases of long positions in proportion, until the cash after `orders` is at least `min_cash`."""
    shortfall = min_cash - account.compute_cash(orders)
    is_purchase = is_long & (orders > 0)
    outlay = float((orders * account.prices * (1 + account.cost_rates))[is_purchase].sum())
    if shortfall <= _ROUNDING_TOLERANCE * account.capital / 1000 or not outlay:
        return orders
    reduced = orders * max(1 - shortfall / outlay, 0.0)
    return np.where(is_purchase, reduced if fractional else np.floor(reduced), orders)
