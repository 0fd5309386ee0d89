"""What a portfolio holds after its last close, and what it will hold after its next fill."""

import numpy as np

from marules.portfolio.account import PortfolioSimulation, run_portfolio_account
from marules.portfolio.targets import expand_shares, sample_targets
from marules.trading.next_position import NextPosition, compute_stop_prices
from marules.trading.step_kernels import END_OF_DATA, REASONS


def compute_next_positions(simulation: PortfolioSimulation) -> list[NextPosition]:
    """Return the next position of each asset of `simulation`."""
    panel, plan = simulation.panel, simulation.plan
    run = run_portfolio_account(panel, plan, liquidates=False)
    if run.equity[-1] == 0:
        return [NextPosition(0.0, 0.0, False, "ruin")] * len(panel.assets)
    holdings = run.state.holdings
    close = panel.close[-1]
    values = run.state.units * close
    held_weights = values / (run.state.account["cash"][0] + values.sum())
    is_due = holdings["is_forced"] | (holdings["requested"] != holdings["filled"])
    weights = np.where(is_due, holdings["requested"], held_weights)
    if plan.safe_index >= 0 and is_due[plan.safe_index]:
        weights[plan.safe_index] = max(1 - weights.sum(), 0.0)

    positions = []
    for index, holding in enumerate(holdings):
        weight, held_weight = float(weights[index]) + 0.0, float(held_weights[index]) + 0.0
        trades = bool(is_due[index]) and weight != held_weight
        if holding["last_row"] < len(panel.dates) or holding["reason"] == END_OF_DATA:
            reason = "delisted"
        else:
            reason = REASONS[holding["reason"]] if trades or holding["is_blocked"] else "hold"
        is_open = weight * held_weight > 0
        entry_price, best_price = (holding["entry_price"], holding["best_price"]) if is_open else (close[index],) * 2
        stop_prices = compute_stop_prices(panel.execution, weight * (index != plan.safe_index), entry_price, best_price)
        positions.append(NextPosition(weight, held_weight, trades, reason, *stop_prices))
    return positions


def find_last_change_dates(simulation: PortfolioSimulation) -> np.ndarray:
    """Return the date on which each asset's target, its selection by rank, or its weight in a table last changed."""
    panel, plan = simulation.panel, simulation.plan
    row_count, asset_count = panel.close.shape
    shares = expand_shares(plan.schedule.shares, plan.schedule.rows, row_count)
    targets = sample_targets(plan.changes, np.arange(row_count), asset_count)
    targets *= shares if plan.schedule.is_signal else shares != 0
    has_changed = np.vstack([np.ones(asset_count, np.bool_), targets[1:] != targets[:-1]])
    rows = row_count - 1 - has_changed[::-1].argmax(axis=0)
    if plan.safe_index >= 0:
        rows[plan.safe_index] = rows.max()
    return panel.dates[rows]
