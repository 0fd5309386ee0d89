"""Seeded random inputs for the account."""

from dataclasses import replace

import numpy as np

from marules.trading.execution import FILL_MODES, ExecutionConfig
from marules.trading.market import Market
from tests.support import make_random_bars


def make_random_execution(seed, rng):
    stops = rng.choice([0, 0.01, 0.03], 3) * (seed % 3 > 0)
    fill = FILL_MODES[seed // 3 % 3]
    execution = ExecutionConfig(fill, 0.002, rng.choice([0, 0.001]), rng.choice([0, 0.05]), 0.03, *stops)
    return replace(execution, futures=seed % 5 == 0, holding_cost=0.02 * (seed % 7 < 2))


def make_random_targets(count, rng):
    return np.repeat(rng.choice([-1, -0.4, 0, 0.5, 1, 1.5], count), rng.integers(1, 12, count))[:count]


def remove_random_prices(bars, rng):
    bars.loc[rng.random(len(bars)) < 0.2, "open"] = np.nan
    bars.loc[rng.random(len(bars)) < 0.1, ["open", "high", "low"]] = np.nan
    return bars


def make_random_case(seed):
    """Return a market of 300 bars, and a target for each bar."""
    rng = np.random.default_rng(seed)
    bars = remove_random_prices(make_random_bars(300, seed), rng)
    execution = make_random_execution(seed, rng)
    targets = make_random_targets(300, rng)
    return Market(bars, 5, execution, rng.choice([0, 0.04])), targets


def add_halts(bars, rng):
    """Return `bars` with a volume, and with a few runs of halted bars."""
    values = bars.assign(volume=1.0).to_numpy().copy()
    for start in np.sort(rng.integers(1, len(bars), len(bars) // 30)):
        values[start : start + rng.integers(1, 8)] = [*[values[start - 1, 3]] * 4, 0]
    is_halted = values[:, 4] == 0
    for index in np.flatnonzero(is_halted):
        values[index, :4] = values[index - 1, 3]
    return type(bars)(values, bars.index, [*bars.columns, "volume"])
