"""Splits a portfolio's total return by asset, by side, and into gross return, costs and financing."""

from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray
from marules.portfolio.account import PortfolioSimulation
from marules.trading.performance import ReturnSplit


class Attribution(NamedTuple):
    """Signed amounts per asset, in units of the initial equity. With `interest` they add up to the total return."""

    long: FloatArray
    short: FloatArray
    costs: FloatArray
    fees: FloatArray
    interest: float

    @property
    def contributions(self) -> FloatArray:
        """Each asset's profit after its costs and fees."""
        return self.long + self.short + self.costs + self.fees

    @property
    def return_split(self) -> ReturnSplit:
        long, short = float(self.long.sum()), float(self.short.sum())
        financing = float(self.fees.sum()) + self.interest
        return ReturnSplit(long + short, float(self.costs.sum()), financing, long, short)


def compute_attribution(simulation: PortfolioSimulation) -> Attribution:
    """Return the attribution of `simulation`.

    A ruined account's positions are valued at the prices of the ruin. It loses no more than its equity, so any deficit
    is credited to the losing positions in proportion to their losses.
    """
    account, holdings, units, marks, *_ = simulation.state
    sides = np.array(
        [holdings["long_flow"] + np.maximum(units, 0) * marks, holdings["short_flow"] + np.minimum(units, 0) * marks]
    )
    losses = np.minimum(sides, 0)
    if simulation.curve.is_ruined and losses.any():
        sides -= (account["cash"][0] + units @ marks) * losses / losses.sum()
    return Attribution(
        sides[0], sides[1], 0.0 - holdings["costs"], 0.0 - holdings["fees"], float(account["interest"][0])
    )
