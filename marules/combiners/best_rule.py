"""Selection of the single rule with the highest net return."""

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parameter_checks import check_choice, check_integer
from marules._internal.units import check_cost_rate
from marules.combiners.base import Combiner
from marules.resampling import PanelRows
from marules.rules import SignalMatrix
from marules.trading.policy import SIDES


class BestRule(Combiner):
    """The signal of the rule with the highest net return in training."""

    def __init__(self, cost: float = 0.001, sides: str = "long", horizon: int = 1) -> None:
        self.cost = cost
        self.sides = sides
        self.horizon = horizon

    def _check(self) -> None:
        check_cost_rate("cost", self.cost)
        check_choice("sides", self.sides, SIDES)
        check_integer("horizon", self.horizon)

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        net_returns = compute_net_returns(signals, returns / self.horizon, rows, self.cost, self.sides)
        self.weights_ = np.zeros(signals.rule_count)
        self.weights_[np.argmax(net_returns >= net_returns.max() - 1e-12)] = 1


def compute_net_returns(
    signals: SignalMatrix, returns: FloatArray, rows: IndexArray, cost: float, sides: str
) -> FloatArray:
    """Return each rule's sum of position · return − `cost` · |change of position|.

    A change counts only between rows that are adjacent in time, once per copy of the later row.
    """
    positions = np.asarray(rows)
    steps = positions[1:] - positions[:-1]
    switch_weights = np.zeros(len(positions))
    switch_weights[1:] = steps == 1
    if not steps.all():
        first_copies = np.concatenate([[0], np.flatnonzero(steps) + 1])
        switch_weights[first_copies] *= np.diff(first_copies, append=len(positions))
    if isinstance(rows, PanelRows):
        switch_weights *= rows.panel.cost_factors[positions]
    long_short = signals.dot(returns) - 2 * check_cost_rate("cost", cost) * signals.sum_at_switches(switch_weights)
    return long_short if sides == "long-short" else (long_short + returns.sum()) / 2
