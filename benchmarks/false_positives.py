"""How often the verdict's two tests pass, on simulated markets where the truth is known.

A series has 5,000 daily bars with a volatility of 1% a day: GARCH(1,1) (α 0.08, β 0.9), or with asymmetric volatility
GJR-GARCH (0.16 on falls, β 0.9, Student's t with 6 degrees of freedom). Its mean log return is constant, or a hidden
trend that changes sign once in 120 bars on average. A panel has 8 such markets of 2,500 bars, whose shocks have a
correlation of 0.3, traded long-short as an equal-risk portfolio of the `trend` grid.

`sweep` runs the default grid. Its winner is then backtested as if it had been chosen in advance.
`evaluate` is given 50 correlated strategies of pure noise. Each cell is the share of the simulations that pass.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd

import marules
from marules.validation.schema import SIGNIFICANCE_LEVEL

BAR_COUNT = 5000
PANEL_BAR_COUNT = 2500
PANEL_MARKET_COUNT = 8


class Case(NamedTuple):
    label: str
    drift: float = 0.0
    trend: float = 0.0
    is_asymmetric: bool = False
    cost: str = "0.1%"


SERIES_CASES = (
    Case("no trend, drift −0.08%", drift=-0.0008),
    Case("no trend, drift 0"),
    Case("no trend, drift +0.04%", drift=0.0004),
    Case("hidden trend of ±0.10%", trend=0.001),
    Case("hidden trend of ±0.15%", trend=0.0015),
)
ASYMMETRIC_CASES = tuple(
    Case(f"no trend, asymmetric volatility, cost {cost}", drift=0.00045, is_asymmetric=True, cost=cost)
    for cost in ("0.1%", "2bp", "0bp")
)
PANEL_CASES = (
    Case("panel, no trend, cost 2bp", drift=0.0002, cost="2bp"),
    Case("panel, no trend, asymmetric, cost 0.1%", drift=0.0003, is_asymmetric=True),
)


def simulate_noise(rng, bar_count, market_count, is_asymmetric, correlation=0.3):
    """Return log returns with a mean of 0 and clustered volatility (bars x markets)."""
    shape = bar_count, market_count + 1
    draws = rng.standard_t(6, shape) / 1.5**0.5 if is_asymmetric else rng.normal(size=shape)
    shocks = (
        draws[:, :1] if market_count == 1 else correlation**0.5 * draws[:, :1] + (1 - correlation) ** 0.5 * draws[:, 1:]
    )
    fall_weight, rise_weight = (0.16, 0.0) if is_asymmetric else (0.08, 0.08)
    noise = shocks.T.tolist()
    for values in noise:
        variance = 1e-4
        for bar, shock in enumerate(values):
            values[bar] = shock * variance**0.5
            variance = 2e-6 + (fall_weight if shock < 0 else rise_weight) * values[bar] ** 2 + 0.9 * variance
    return np.array(noise).T


def simulate_markets(rng, case, bar_count, market_count):
    """Return a DataFrame of closes for each of `market_count` symbols."""
    noise = simulate_noise(rng, bar_count, market_count, case.is_asymmetric)
    signs = rng.choice([-1, 1], market_count) * (-1) ** np.cumsum(rng.random(noise.shape) < 1 / 120, axis=0)
    closes = 100 * np.exp(np.cumsum(case.drift + case.trend * signs + noise, axis=0))
    dates = pd.bdate_range("2000-01-03", periods=bar_count, name="date")
    return {f"M{index}": pd.DataFrame({"close": close}, dates) for index, close in enumerate(closes.T)}


def list_passes(verdict):
    return [verdict.beats_benchmark, verdict.alpha_p_value < SIGNIFICANCE_LEVEL]


def run_sweep(rng, case):
    (prices,) = simulate_markets(rng, case, BAR_COUNT, 1).values()
    return list_passes(marules.sweep(prices, cost=case.cost, trust_prices=True).verdict)


def run_sweep_and_backtest(rng, case):
    (prices,) = simulate_markets(rng, case, BAR_COUNT, 1).values()
    options = {"cost": case.cost, "trust_prices": True}
    sweep = marules.sweep(prices, **options)
    winner = sweep.leaderboard.sharpe.idxmax()
    backtest = marules.backtest(prices, winner, rules="none", **options)
    return [*list_passes(sweep.verdict), backtest.verdict.beats_benchmark]


def run_portfolio_sweep(rng, case):
    markets = simulate_markets(rng, case, PANEL_BAR_COUNT, PANEL_MARKET_COUNT)
    options = {"portfolio": "equal-risk", "sides": "long-short", "futures": True, "cost": case.cost}
    return list_passes(marules.sweep(markets, "trend", trust_prices=True, **options).verdict)


def run_evaluate(rng, case):
    noise = simulate_noise(rng, PANEL_BAR_COUNT, 50, case.is_asymmetric)
    returns = pd.DataFrame(noise, pd.bdate_range("2000-01-03", periods=len(noise))).add_prefix("s")
    return list_passes(marules.evaluate(returns).verdict)


TABLES = {
    "series": (run_sweep_and_backtest, SERIES_CASES, ["the winner with `--rules none`"]),
    "asymmetric": (run_sweep, ASYMMETRIC_CASES, []),
    "panels": (run_portfolio_sweep, PANEL_CASES, []),
    "evaluate": (run_evaluate, (Case("`evaluate`, 50 noise strategies"),), []),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="the number of simulations of each case")
    parser.add_argument("--table", choices=TABLES, action="append", help="the tables to print; the default is all")
    arguments = parser.parse_args()
    for name in arguments.table or TABLES:
        simulate, cases, extra_columns = TABLES[name]
        columns = ["Sharpe test", "alpha test", *extra_columns]
        print(f"\n| {arguments.count} of each | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for index, case in enumerate(cases):
            passes = [simulate(np.random.default_rng([index, seed]), case) for seed in range(arguments.count)]
            print(f"| {case.label} |", " | ".join(f"{share:.1%}" for share in np.mean(passes, axis=0)), "|", flush=True)


if __name__ == "__main__":
    main()
