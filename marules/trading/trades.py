"""A strategy's trades. Amounts are in units of the initial equity, so that they add up to the equity curve."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from marules._internal.frames import build_frame
from marules.trading.account import SimulationResult
from marules.trading.step_kernels import REASONS
from marules.trading.trade_kernels import VALUE_COLUMNS, write_round_trips

_SIDE_NAMES = np.array(["short", "long"], object)
_REASON_NAMES = np.array(REASONS, object)


def compute_trade_columns(simulation: SimulationResult) -> dict[str, np.ndarray]:
    """Return the columns of the trade table. A trade runs from an entry until the position is next flat.

    1 + Σ profit + Σ idle_interest is the final equity.
    """
    market = simulation.market
    indices = np.empty((3, simulation.trade_count), np.int64)
    values = np.empty((len(VALUE_COLUMNS), simulation.trade_count))
    write_round_trips(market.prices, simulation.fills, simulation.equity[-1], indices, values)
    entry_indices, exit_indices, reasons = indices
    value_columns = dict(zip(VALUE_COLUMNS, values, strict=True))
    return {
        "side": _SIDE_NAMES[(value_columns["size"] > 0).view(np.int8)],
        "entry": market.dates[entry_indices],
        "exit": market.dates[exit_indices],
        "bars": exit_indices - entry_indices,
        "reason": _REASON_NAMES[reasons],
        **value_columns,
    }


def build_trade_table(simulations: Mapping[str, SimulationResult]) -> pd.DataFrame:
    """Return the trades of `simulations`, one strategy after another, with its name in the column `strategy`."""
    tables = [compute_trade_columns(simulation) for simulation in simulations.values()]
    names = np.repeat(np.array(list(simulations), object), [len(table["side"]) for table in tables])
    columns = tables[0]
    if len(tables) > 1:
        columns = {key: np.concatenate([table[key] for table in tables]) for key in columns}
    return build_frame({"strategy": names} | columns, pd.RangeIndex(len(names)))
