"""The loss functions of the error estimates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray
from marules.errors import OptionError, make_unknown_name_error
from marules.trading.direction import compute_direction_labels

type LossFunction = Callable[[Any, Any], Any]

_MAX_DISTINCT_VALUES = 3_000


class Loss(NamedTuple):
    """`function` returns a loss per row, from labels and predictions to which `transform` has been applied."""

    function: LossFunction
    transform: Callable[[Any], Any] = np.asarray

    def __call__(self, y: np.ndarray, predictions: np.ndarray) -> FloatArray:
        losses = np.asarray(self.function(self.transform(y), self.transform(predictions)), np.float64)
        if losses.shape != y.shape:
            raise OptionError(
                f"the loss returned the shape {losses.shape} for {len(y):,} rows. It must return a value per row, as"
                " lambda y, prediction: abs(y - prediction) does."
            )
        return losses

    def compute_no_information_rate(self, y: np.ndarray, predictions: np.ndarray) -> float:
        """Return γ, the mean loss over all pairings of `y` and `predictions`."""
        if self.function is _compute_squared_error:
            return float(np.var(y) + np.var(predictions) + (np.mean(y) - np.mean(predictions)) ** 2)
        labels, label_frequencies = _compute_distribution(self.transform(y))
        predicted_values, predicted_frequencies = _compute_distribution(self.transform(predictions))
        mean_losses = [self(labels, np.full(len(labels), value)) @ label_frequencies for value in predicted_values]
        return float(predicted_frequencies @ mean_losses)


def _compute_distribution(values: np.ndarray) -> tuple[np.ndarray, FloatArray]:
    """Return the distinct `values` and their frequencies, or evenly spaced quantiles if there are too many."""
    distinct_values, counts = np.unique(values, return_counts=True)
    if len(distinct_values) <= _MAX_DISTINCT_VALUES:
        return distinct_values, counts / len(values)
    ranks = (2 * np.arange(_MAX_DISTINCT_VALUES) + 1) * len(values) // (2 * _MAX_DISTINCT_VALUES)
    return np.sort(values)[ranks], np.full(_MAX_DISTINCT_VALUES, 1 / _MAX_DISTINCT_VALUES)


def _convert_to_floats(values: Any) -> FloatArray:
    return np.asarray(values, np.float64)


def _compute_squared_error(y: FloatArray, predictions: FloatArray) -> FloatArray:
    return (y - predictions) ** 2


_NAMED_LOSSES = frozendict(
    {
        "squared": Loss(_compute_squared_error, _convert_to_floats),
        "absolute": Loss(lambda y, predictions: np.abs(y - predictions), _convert_to_floats),
        "sign": Loss(lambda y, predictions: y * predictions <= 0, lambda values: np.sign(_convert_to_floats(values))),
        "label": Loss(np.not_equal, compute_direction_labels),
        "zero-one": Loss(np.not_equal),
    }
)


def resolve_loss(loss: str | LossFunction) -> Loss:
    """Return the loss that `loss` names, or wrap a function of labels and predictions."""
    if callable(loss):
        return Loss(loss)
    if loss not in _NAMED_LOSSES:
        raise make_unknown_name_error("loss", str(loss), _NAMED_LOSSES)
    return _NAMED_LOSSES[loss]
