from marules._internal.arrays import FloatArray, IndexArray
from marules.combiners.base import Combiner
from marules.rules import SignalMatrix
from marules.trading.direction import compute_direction_labels


class Bayes(Combiner):
    """The mean of the signals, each weighted by its count of correct training labels."""

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        self.weights_ = (len(returns) + signals.dot(compute_direction_labels(returns))) / 2
