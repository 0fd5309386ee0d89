"""Discrete AdaBoost, with the rules as its weak learners."""

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parameter_checks import check_integer
from marules.combiners.adaboost_kernels import run_boosting
from marules.combiners.base import Combiner
from marules.rules import SignalMatrix

_MIN_MERGED_ROW_COUNT = 5000  # below this, merging equal rows costs more than it saves in a few rounds


class _Boosting(Combiner):
    """Σαh / Σ|α|. After a fit, `chosen_` and `alphas_` hold each round's rule and α."""

    def _fit_rounds(self, signals: SignalMatrix, returns: FloatArray, round_count: int, is_sequential: bool) -> None:
        if is_sequential or signals.row_count >= _MIN_MERGED_ROW_COUNT:
            signals, row_indices = signals.distinct_rows
        else:
            row_indices = np.arange(signals.row_count)
        chosen = np.empty(round_count, np.int64)
        alphas = np.empty(round_count)
        self.weights_ = np.zeros(signals.rule_count)
        outputs = chosen, alphas, self.weights_
        round_count = run_boosting(
            signals.offsets, signals.edges, signals.row_count, row_indices, returns, is_sequential, outputs
        )
        self.chosen_ = chosen[:round_count]
        self.alphas_ = alphas[:round_count]


class AdaBoost(_Boosting):
    """Each round takes the rule with the least weighted error, then raises the weights of its misclassified rows."""

    def __init__(self, rounds: int = 50) -> None:
        self.rounds = rounds

    def _check(self) -> None:
        check_integer("rounds", self.rounds)

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        self._fit_rounds(signals, returns, int(self.rounds), is_sequential=False)


class AdaBoostSequential(_Boosting):
    """AdaBoost's update, visiting each rule once in grid order; α is negative for a rule that has an error above ½."""

    light = False
    is_vote = False  # its αs of both signs nearly cancel

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        self._fit_rounds(signals, returns, signals.rule_count, is_sequential=True)
