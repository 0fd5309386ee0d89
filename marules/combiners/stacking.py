"""Stacked generalization: a logistic regression on the out-of-sample scores of other combiners."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parameter_checks import check_integer, check_number
from marules.combiners.base import Combiner, normalize_weights, sum_weighted_signals
from marules.combiners.inner_splits import split_forward
from marules.combiners.logistic import fit_logistic_regression
from marules.combiners.registry.factory import build_members
from marules.errors import OptionError
from marules.resampling import ModelGroup, Split, TrainingSample, fit_splits
from marules.rules import SignalMatrix
from marules.trading.direction import compute_direction_labels

_DEFAULT_BASES = ("committee", "adaboost", "least-squares", "tree")
_MIN_MERGED_ROW_COUNT = 20_000  # below this, merging equal rows costs more than it saves in scoring
_MIN_SCALE = 0.01  # limits the rescaling of a base whose out-of-sample scores are near 0


class Stacking(Combiner):
    """Logistic regression on the scores of other combiners, and with `signals=True` on the signals too.

    The rows are cut into `folds` + 1 blocks, and each but the first is scored by `bases` fitted on the earlier ones.
    The regression learns from those scores alone; then the bases are refitted on all rows, and kept in `models_`.
    """

    member_parameter = "bases"
    is_vote = False

    def __init__(
        self,
        bases: Any = _DEFAULT_BASES,
        folds: int = 4,
        signals: bool = False,
        penalty: float = 100.0,
        seed: int = 0,
        horizon: int = 1,
    ) -> None:
        self.bases = bases
        self.folds = folds
        self.signals = signals
        self.penalty = penalty
        self.seed = seed
        self.horizon = horizon

    @property
    def light(self) -> bool:
        return all(base.light for base in self._build_bases())

    def fit_each(self, samples: Iterable[TrainingSample]) -> Iterator[Self]:
        """Yield a fitted copy for each of `samples`, building the bases once."""
        base_group = ModelGroup(self._build_bases())
        for sample in samples:
            fitted = copy(self)
            fitted._fit_stack(fitted._validate_sample(*sample), base_group)
            yield fitted

    def _check(self) -> None:
        if not isinstance(self.bases, list | tuple) or not self.bases:
            raise OptionError(f"bases is {self.bases!r}, and must be a list of combiners, as in [committee,tree].")
        if not isinstance(self.signals, bool):
            raise OptionError(f"signals is {self.signals!r}, and must be true or false.")
        check_integer("folds", self.folds, maximum=1000)
        check_number("penalty", self.penalty, 1e-6, 1e15)
        check_integer("horizon", self.horizon)

    def _build_bases(self) -> list[Combiner]:
        return list(build_members(self).bases)

    def _count_fits(self) -> int:
        return (self.folds + 1) * sum(base._count_fits() if isinstance(base, Combiner) else 1 for base in self.bases)

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        self._fit_stack(TrainingSample(signals, returns, rows), ModelGroup(self._build_bases()))

    def _fit_stack(self, sample: TrainingSample, base_group: ModelGroup) -> None:
        base_count = len(base_group.models)
        self.models_ = list(next(base_group.fit_each([sample])))
        self.intercept_ = 0.0
        self.coef_ = np.full(base_count, 1 / base_count)
        self.signal_coef_ = np.zeros(sample.X.rule_count)
        scales = np.ones(base_count)
        if splits := split_forward(sample.rows, self.folds / (self.folds + 1), self.folds, self.horizon):
            test_rows, scores = _score_splits(base_group, sample, splits)
            scales = np.maximum(np.sqrt(np.mean(scores**2, axis=1)), _MIN_SCALE)
            test_signals = sample.X.select_rows(test_rows) if self.signals else None
            labels = compute_direction_labels(sample.y[test_rows])
            coefficients = fit_logistic_regression(scores / scales[:, None], test_signals, labels, self.penalty)
            self.intercept_ = float(coefficients[0])
            self.coef_ = coefficients[1 : 1 + base_count] / scales
            if self.signals:
                self.signal_coef_ = coefficients[1 + base_count :]
        base_weights = np.array([normalize_weights(model.weights_) for model in self.models_])
        self.weights_ = normalize_weights(np.abs(self.coef_ * scales) @ base_weights + np.abs(self.signal_coef_))

    def _score(self, signals: SignalMatrix) -> FloatArray:
        if len(signals) < _MIN_MERGED_ROW_COUNT:
            return self._score_rows(signals)
        distinct, distinct_indices = signals.distinct_rows
        return self._score_rows(distinct)[distinct_indices]

    def _score_rows(self, signals: SignalMatrix) -> FloatArray:
        votes = (self.coef_[:, None] * _score_bases(self.models_, signals)).sum(axis=0)
        signal_votes = sum_weighted_signals(signals, self.signal_coef_) if self.signals else 0.0
        return np.tanh((self.intercept_ + votes + signal_votes) / 2)


def _score_splits(bases: ModelGroup, sample: TrainingSample, splits: list[Split]) -> tuple[IndexArray, FloatArray]:
    """Return the sorted test rows of `splits`, and the out-of-sample scores of `bases` on them as bases x rows."""
    results = fit_splits(bases, sample.X, sample.y, splits, rows=sample.rows, evaluate=_score_bases)
    scores = np.hstack([result.output for result in results])
    test_rows = np.concatenate([test for _, test in splits])
    order = test_rows.argsort(kind="stable")  # the splits of a panel interleave
    return test_rows[order], scores.take(order, axis=1)


def _score_bases(models: Sequence[Combiner], signals: SignalMatrix) -> FloatArray:
    return np.array([model.decision_function(signals) for model in models])
