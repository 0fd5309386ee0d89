"""The base class of combiners: input validation, scikit-learn's conventions and the definition of a score."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from sklearn.exceptions import NotFittedError

from marules._internal.arrays import FloatArray, IndexArray, SignArray
from marules.combiners.parameters import ParameterMixin
from marules.errors import DataError
from marules.resampling import PanelRows, TrainingSample
from marules.rules import SignalMatrix
from marules.trading.direction import compute_direction_labels, compute_sides

MAX_SEED = 2**63


class Combiner(ParameterMixin):
    """Merges ±1 signals into one score in [−1, 1], whose sign is the side.

    A subclass implements `_fit` and, unless its score is a weighted vote, `_score`. `_fit` sets `weights_`, the
    importance of each rule, and must not mutate the objects that the combiner holds as parameters. A study fills the
    parameters named cost, sides, horizon and seed, unless the user set them.
    """

    batch_size: ClassVar[int] = 16  # the number of consecutive samples that `fit_each` receives at once
    member_parameter: ClassVar[str | None] = None  # the parameter that holds one or more other combiners
    weights_: FloatArray

    @property
    def light(self) -> bool:
        """Whether a fit spends too little time in kernels to gain from threads."""
        return True

    @property
    def is_vote(self) -> bool:
        """Whether the score is a vote share, which spans [−1, 1], and not a calibrated prediction near 0."""
        return True

    def _check(self) -> None:
        """Raise `OptionError` for an invalid parameter. Called when a study builds the combiner, and before a fit."""

    def _count_fits(self) -> int:
        """Return the number of elementary fits in one fit: more than 1 for an ensemble."""
        return 1

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        """Set `weights_` from `signals`, the `returns` that followed them, and their positions in time, `rows`."""
        raise NotImplementedError

    def _score(self, signals: SignalMatrix) -> FloatArray:
        """Return the vote of `signals`, weighted by `weights_`."""
        return signals.compute_vote(self.weights_)

    def fit(self, X: Any, y: ArrayLike, rows: ArrayLike | None = None) -> Self:
        """Fit on the signals `X` and the returns `y` that followed. `rows` are their sorted positions in time."""
        self._fit(*self._validate_sample(X, y, rows))
        return self

    def fit_each(self, samples: Iterable[TrainingSample]) -> Iterator[Self]:
        """Yield a fitted copy for each of `samples`. Override it to reuse work between consecutive refits."""
        return (copy(self).fit(*sample) for sample in samples)

    def decision_function(self, X: Any) -> FloatArray:
        """Return the score of each row of the signals `X`."""
        signals = self._validate_signals(X)
        if not signals.row_count:
            return np.zeros(0)
        return np.minimum(np.maximum(self._score(signals), -1.0), 1.0)

    def predict(self, X: Any) -> SignArray:
        """Return the side of each row of `X`. A score of 0 keeps the previous side, which is −1 at the start."""
        return compute_direction_labels(compute_sides(self.decision_function(X)))

    def score(self, X: Any, y: ArrayLike) -> float:
        """Return the hit rate of the predictions for `X` against the signs of the returns `y`."""
        return float(np.mean(self.predict(X) == compute_direction_labels(y)))

    def _validate_sample(self, X: Any, y: ArrayLike, rows: ArrayLike | None) -> TrainingSample:
        """Check the parameters and the arguments of `fit`, record the rules, and return the arguments converted."""
        self._check()
        signals = SignalMatrix.from_array(X)
        returns = np.array(y, np.float64)
        row_count = signals.row_count
        positions = np.arange(row_count) if rows is None else np.asarray(rows, np.int64)
        if not row_count or returns.shape != (row_count,) or positions.shape != (row_count,):
            raise DataError(f"there are {row_count:,} rows of signals, and y and rows need one value for each.")
        if np.count_nonzero(np.isfinite(returns)) < row_count:  # faster than `all` and `any` on one window
            raise DataError(f"y is missing at row {np.argmin(np.isfinite(returns))}. Drop that row from X and y.")
        if np.count_nonzero(positions[1:] < positions[:-1]):
            raise DataError("rows must be in time order. Sort X, y and rows together.")
        self.n_features_in_ = signals.rule_count
        self.rule_names_ = signals.names
        return TrainingSample(signals, returns, rows if isinstance(rows, PanelRows) else positions)

    def _validate_signals(self, X: Any) -> SignalMatrix:
        """Return `X` as a signal matrix, after checking that the combiner was fitted on the same rules."""
        self._check_fitted()
        signals = SignalMatrix.from_array(X)
        if signals.rule_count != self.n_features_in_:
            raise DataError(f"the model was fitted on {self.n_features_in_:,} rules, but X has {signals.rule_count:,}.")
        if signals.names is not self.rule_names_:
            _check_rule_names(signals.names, self.rule_names_)
        return signals

    def __copy__(self) -> Self:
        """Return a shallow copy, several times faster than the default: the refit loop makes one per fit."""
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted. Call fit first.")


def _check_rule_names(names: Sequence[str], fitted_names: Sequence[str]) -> None:
    """Raise `DataError` if `names` differ from `fitted_names`, unless either are the positional names of an array."""
    if list(names) == list(fitted_names):
        return
    if [f"x{index}" for index in range(len(names))] in (list(names), list(fitted_names)):
        return
    index = next(index for index, name in enumerate(names) if name != fitted_names[index])
    raise DataError(
        f"column {index} of X is {names[index]!r}, but was {fitted_names[index]!r} in fit."
        " Pass the same columns, in the same order."
    )


def sum_weighted_signals(signals: SignalMatrix, weights: FloatArray) -> FloatArray:
    """Return the product of `signals` and `weights`, with a value for each row that depends on that row alone."""
    return signals.compute_vote(weights) * np.abs(weights).sum()


def score_predicted_returns(predictions: FloatArray, standard_deviation: float) -> FloatArray:
    """Return the scores of the predicted returns `predictions`, given the `standard_deviation` of those in training."""
    return np.tanh(predictions / standard_deviation) if standard_deviation else np.sign(predictions)


def normalize_weights(weights: FloatArray) -> FloatArray:
    """Return the absolute values of `weights`, scaled to sum to 1 unless all are 0."""
    magnitudes = np.abs(weights)
    return magnitudes / (magnitudes.sum() or 1.0)
