"""The position policy: how scores become sides, and sides become targets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules.trading.direction import compute_sides, forward_fill
from marules.trading.policy_kernels import apply_min_trade, apply_percentile_filter
from marules.trading.step_kernels import DriftLimit
from marules.trading.volatility import estimate_volatility

SIDES = ("long", "long-short")
SIZINGS = ("sign", "score", "share", "volatility")
FILTER_WINDOW = 100


@dataclass(frozen=True)
class PositionPolicy:
    sides: str = "long"
    filter: float = 0.0  # the percentile of recent absolute scores that a new one must reach
    dead_zone: float = 0.0  # the absolute score that a new one must exceed
    sizing: str | None = None  # None selects the strategy's default
    target_volatility: float = 0.1
    leverage: float = 1.0  # the size of a full position
    min_trade: float = 0.1  # the smallest change of target that is traded, as a fraction of equity
    max_drift: float = 0.1  # the fraction of its target by which a sized position may drift

    @property
    def bearish_position(self) -> float:
        """The position, per unit of size, that a negative score stands for."""
        return -1.0 if self.sides == "long-short" else 0.0

    def get_drift_limit(self, default_sizing: str = "sign") -> DriftLimit:
        """Return the drift limit of a strategy. A target of ±1 under `sign` sizing keeps its units."""
        return DriftLimit(float(self.max_drift), (self.sizing or default_sizing) == "sign" and self.leverage == 1)

    def filter_scores(self, scores: FloatArray) -> FloatArray:
        """Return each score that passes the percentile filter and the dead zone, and elsewhere the last that did."""
        if self.filter:
            scores = forward_fill(scores, apply_percentile_filter(np.abs(scores), float(self.filter), FILTER_WINDOW))
        if self.dead_zone:
            scores = forward_fill(scores, np.abs(scores) > self.dead_zone)
        return scores

    def compute_sizes(self, close: pd.Series, count: int) -> FloatArray:
        """Return the size of a full position at each of the last `count` closes, or a single size if it is constant."""
        if self.sizing != "volatility":
            return np.full(1, float(self.leverage))
        with np.errstate(divide="ignore"):
            sizes = np.minimum(self.target_volatility / estimate_volatility(close), self.leverage)
        return self._skip_small_changes(np.nan_to_num(sizes))[-count:]

    def compute_targets(
        self, filtered_scores: FloatArray, close: pd.Series, default_sizing: str = "sign"
    ) -> FloatArray:
        """Return fractions of equity for `filtered_scores`, which align with the last values of `close`."""
        sizing = self.sizing or default_sizing
        if sizing == "share" and self.sides == "long":
            return self._skip_small_changes(self.leverage * ((filtered_scores + 1) / 2))
        if sizing in ("score", "share"):
            return self._skip_small_changes(self.leverage * np.maximum(filtered_scores, self.bearish_position))
        sides = np.maximum(compute_sides(filtered_scores), self.bearish_position)
        return sides * self.compute_sizes(close, len(filtered_scores))

    def _skip_small_changes(self, targets: FloatArray) -> FloatArray:
        return apply_min_trade(targets, float(self.min_trade), float(self.leverage))
