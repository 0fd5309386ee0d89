"""The combiner that aims at net return, mostly through position sizing."""

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parameter_checks import check_choice, check_integer, check_number
from marules._internal.units import check_cost_rate
from marules.combiners.base import Combiner
from marules.combiners.best_rule import compute_net_returns
from marules.combiners.cost_aware_kernels import apply_no_trade_band
from marules.rules import SignalMatrix
from marules.trading.calendar import compute_elapsed_years
from marules.trading.direction import compute_sides
from marules.trading.policy import SIDES, PositionPolicy
from marules.trading.volatility import estimate_volatility

_COST_WEIGHT = 4  # a rule's gross return is mostly noise, while its transaction costs persist
_LONG_RUN_SPAN = 1000  # in bars


class CostAware(Combiner):
    """A vote tilted by net return, used as the position, scaled down in high volatility, with a no-trade band.

    Each of `tilt`, `lean`, `caution` and `patience` is the strength of one part, and 0 turns that part off.
    """

    def __init__(
        self,
        tilt: float = 1.0,
        lean: float = 1.0,
        caution: float = 1.0,
        patience: float = 1.0,
        cost: float = 0.001,
        sides: str = "long",
        horizon: int = 1,
    ) -> None:
        self.tilt = tilt
        self.lean = lean
        self.caution = caution
        self.patience = patience
        self.cost = cost
        self.sides = sides
        self.horizon = horizon

    def _check(self) -> None:
        for name in ("tilt", "lean", "caution", "patience"):
            check_number(name, getattr(self, name), 0, 100)
        check_cost_rate("cost", self.cost)
        check_choice("sides", self.sides, SIDES)
        check_integer("horizon", self.horizon)

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        discounted_returns = returns / self.horizon / _COST_WEIGHT
        utilities = _COST_WEIGHT * compute_net_returns(signals, discounted_returns, rows, self.cost, self.sides)
        standard_error = np.sqrt(returns @ returns / self.horizon)  # the standard error of buy-and-hold's summed return
        self.weights_ = np.exp(self.tilt * (utilities - utilities.max()) / (standard_error or 1.0))

    def positions(self, scores: FloatArray, close: pd.Series, policy: PositionPolicy) -> FloatArray:
        """Return the targets under `policy` for `scores`, which belong to the last bars of `close`."""
        self._check()
        scored_bars = slice(len(close) - len(scores), None)
        volatility = estimate_volatility(close)
        long_run_volatility = estimate_volatility(close, _LONG_RUN_SPAN)
        is_elevated = volatility > long_run_volatility
        volatility_scale = np.divide(long_run_volatility, volatility, out=np.ones(len(close)), where=is_elevated)

        exposures = scores if policy.bearish_position else np.minimum((1 + self.lean) * (1 + scores) / 2, 1)
        exposures = np.where(compute_sides(scores) != 0, exposures, 0.0)  # flat until the first non-zero score
        desired = np.round(exposures * volatility_scale[scored_bars] ** self.caution, 2)
        desired += 0.0  # turns −0.0 into 0.0

        # The return per bar of a full position at a yearly Sharpe ratio of 1.
        expected_returns = np.nan_to_num(volatility * _compute_years_per_bar(close))[scored_bars]
        cost_threshold = self.patience * check_cost_rate("cost", self.cost)
        return apply_no_trade_band(desired, expected_returns, cost_threshold, float(policy.min_trade))


def _compute_years_per_bar(close: pd.Series) -> FloatArray:
    """Return the mean bar length in years, up to each bar of `close`."""
    return compute_elapsed_years(close.index.to_numpy()) / np.maximum(np.arange(len(close)), 1)
