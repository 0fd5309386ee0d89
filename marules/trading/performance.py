"""The metrics of one strategy that depend on its fills. An undefined metric is NaN."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marules.trading.account import SimulationResult, simulate_buy_and_hold
from marules.trading.account_kernels import EQUITY_AFTER, PRICE, UNITS
from marules.trading.equity_curve import compute_ratio
from marules.trading.trades import compute_trade_columns

_MAX_BREAK_EVEN_COST = 0.05
_ROOT_TOLERANCE = 1e-7  # of the difference in log return
_MIN_BRACKET_WIDTH = 1e-8  # ends the search at a jump, where another cost changes the trades
_MIN_EQUITY = 1e-300  # keeps the logarithm of a ruined account finite


class ReturnSplit(NamedTuple):
    """Signed fractions of the initial equity. gross + costs + financing = total return; long + short = gross."""

    gross: float
    costs: float
    financing: float  # interest on cash, less margin interest, borrow fees and holding costs
    long: float
    short: float


def compute_return_split(simulation: SimulationResult) -> dict[str, float]:
    """Return the fields of `ReturnSplit` for `simulation`."""
    trades = compute_trade_columns(simulation)
    long = float(trades["gross"][trades["size"] > 0].sum())
    short = float(trades["gross"][trades["size"] < 0].sum())
    idle_interest = trades["idle_interest"].sum() if simulation.trade_count else simulation.equity[-1] - 1
    financing = float(trades["financing"].sum() + idle_interest)
    return ReturnSplit(long + short, 0.0 - float(trades["costs"].sum()), financing, long, short)._asdict()


def compute_trading_metrics(simulation: SimulationResult) -> dict[str, float]:
    """Return the mean exposure, the yearly turnover in multiples of equity, the win rate and the profit factor."""
    market = simulation.market
    fills = simulation.fills
    profits = compute_trade_columns(simulation)["profit"]
    traded_values = np.abs(np.diff(fills[:, UNITS], prepend=0.0)) * fills[:, PRICE]
    fill_equity = fills[:, EQUITY_AFTER]
    turnovers = np.divide(traded_values, fill_equity, out=np.zeros_like(traded_values), where=fill_equity > 0)
    equity = simulation.equity[:-1]
    exposures = np.divide(simulation.position_values[:-1], equity, out=np.zeros_like(equity), where=equity > 0)
    return {
        "exposure": float(np.abs(exposures).mean()),
        "turnover": float(turnovers.sum() * market.bars_per_year / len(market)),
        "win_rate": compute_ratio(int((profits > 0).sum()), len(profits)),
        "profit_factor": compute_ratio(profits[profits > 0].sum(), -profits[profits < 0].sum()),
    }


def find_break_even_cost(
    simulation: SimulationResult, compute_benchmark_equity: Callable[[float], float] | None = None
) -> float:
    """Return the cost per side at which the final equity of `simulation` falls to the benchmark's.

    `compute_benchmark_equity` maps a cost to the benchmark's final equity; the default is buy-and-hold's.
    """
    if compute_benchmark_equity is not None:
        return solve_break_even_cost(simulation.compute_final_equity, compute_benchmark_equity)
    cost_free_equity = simulate_buy_and_hold(simulation.market).compute_final_equity(0.0)

    def compute_buy_and_hold_equity(cost_rate: float) -> float:
        return cost_free_equity * (1 - cost_rate) / (1 + cost_rate)

    return solve_break_even_cost(simulation.compute_final_equity, compute_buy_and_hold_equity)


def solve_break_even_cost(
    compute_equity: Callable[[float], float], compute_benchmark_equity: Callable[[float], float]
) -> float:
    """Return the cost per side that makes two final equities equal; NaN unless it is between 0 and 5%."""

    def compute_lead(cost_rate: float) -> float:
        equity = max(compute_equity(cost_rate), _MIN_EQUITY)
        return float(np.log(equity) - np.log(max(compute_benchmark_equity(cost_rate), _MIN_EQUITY)))

    return _find_root(compute_lead, 0.0, _MAX_BREAK_EVEN_COST)


def _find_root(function: Callable[[float], float], low: float, high: float) -> float:
    """Return the root of a decreasing `function` between `low` and `high`, or NaN if they do not bracket one.

    The secant method takes few steps on a nearly linear function, and importing SciPy's solver would slow every
    backtest. A step bisects instead if it would leave the bracket, or if the previous two did not halve the residual.
    """
    previous, previous_value = low, function(low)
    if previous_value <= 1e-12:
        return np.nan
    root, value = high, function(high)
    if value >= 0:
        return np.nan
    residuals = [np.inf, np.inf]
    while abs(value) >= _ROOT_TOLERANCE and high - low > _MIN_BRACKET_WIDTH:
        secant = root - value * (root - previous) / (value - previous_value) if value != previous_value else np.nan
        is_converging = abs(value) <= residuals[-2] / 2
        residuals.append(abs(value))
        if abs(value) < abs(previous_value):
            previous, previous_value = root, value
        root = secant if is_converging and low < secant < high else (low + high) / 2
        value = function(root)
        low, high = (root, high) if value > 0 else (low, root)
    return root
