import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules.combiners.base import Combiner
from marules.rules import SignalMatrix


class Committee(Combiner):
    """The plain mean of the signals."""

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        self.weights_ = np.ones(signals.rule_count)
