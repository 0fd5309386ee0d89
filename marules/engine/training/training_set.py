"""The rows that combiners are trained on for one asset."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules.config.study import Study
from marules.engine.asset.preparation import PreparedAsset
from marules.engine.asset.scoring_window import get_min_training_rows
from marules.engine.strategies import get_refit_bars
from marules.rules import SignalMatrix


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Row t pairs the signals at the close of bar `warm_up + t` with the return over the next `study.horizon` bars.

    `returns` is NaN for the last rows, whose horizon has not ended. Scoring begins at `first_decision_row`.
    """

    study: Study
    signals: SignalMatrix
    returns: FloatArray
    warm_up: int
    min_rows: int
    refit: int
    first_decision_row: int

    @classmethod
    def from_asset(cls, asset: PreparedAsset) -> Self:
        close = asset.close.to_numpy()
        horizon = asset.study.horizon
        returns = np.append(close[horizon:] / close[:-horizon] - 1, np.full(horizon, np.nan))
        warm_up = asset.rule_warm_up
        return cls(
            study=asset.study,
            signals=asset.signals.slice_from(warm_up),
            returns=returns[warm_up:],
            warm_up=warm_up,
            min_rows=get_min_training_rows(asset.study, asset.bars),
            refit=get_refit_bars(asset.study, asset.bars.index),
            first_decision_row=asset.market.first_decision_index - warm_up,
        )

    @property
    def last_row(self) -> int:
        return len(self.returns) - 1

    def get_window_rows(self, decision_row: int) -> IndexArray:
        """Return the latest `study.window` rows whose returns are known at the close of `decision_row`."""
        stop = decision_row - self.study.horizon + 1
        return np.arange(max(stop - self.study.window, 0), stop)
