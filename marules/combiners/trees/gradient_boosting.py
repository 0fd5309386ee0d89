"""Gradient-boosted regression trees, with early stopping."""

import math

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parameter_checks import check_choice, check_integer, check_number
from marules.combiners.base import Combiner, score_predicted_returns
from marules.combiners.inner_splits import split_holdout
from marules.combiners.trees import builder
from marules.combiners.trees.boosting_kernels import BoostingSettings, BoostingState, boost_trees
from marules.resampling import Split
from marules.rules import SignalMatrix
from marules.trading.direction import compute_direction_labels

_EARLY_STOPPING_ROUNDS = 20  # consecutive trees without a new minimum of the holdout loss


class GradientBoosting(Combiner):
    """Small regression trees, each fitted to the residuals so far and shrunk by `rate`.

    The loss is "logistic" on the labels or "squared" on the returns. `stop` is the share of the rows, the latest, that
    chooses how many of the `trees` to grow; that many are then grown on all rows. `trees_` holds them.
    """

    light = False
    is_vote = False

    def __init__(
        self,
        trees: int = 200,
        depth: int = 2,
        leaf: float = 0.05,
        rate: float = 0.05,
        loss: str = "logistic",
        stop: float = 0.25,
        horizon: int = 1,
    ) -> None:
        self.trees = trees
        self.depth = depth
        self.leaf = leaf
        self.rate = rate
        self.loss = loss
        self.stop = stop
        self.horizon = horizon

    def _check(self) -> None:
        check_integer("trees", self.trees)
        builder.check_tree_size(self.depth, self.leaf)
        check_number("rate", self.rate, 1e-6, 1)
        check_choice("loss", self.loss, ("logistic", "squared"))
        builder.check_holdout_share("stop", self.stop)
        check_integer("horizon", self.horizon)

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        target = (compute_direction_labels(returns) + 1) / 2 if self.loss == "logistic" else returns
        train, holdout = split_holdout(rows, self.stop, self.horizon)
        self._grow_trees(signals, target, (train, holdout), self.trees)
        if len(holdout):
            self._grow_trees(signals, target, (np.arange(len(rows)), holdout[:0]), len(self.trees_))
        self.return_deviation_ = float(returns.std())
        self.weights_ = builder.compute_importance(self.trees_, signals.rule_count)

    def _grow_trees(self, signals: SignalMatrix, target: FloatArray, split: Split, max_tree_count: int) -> None:
        """Boost on the training rows of `split`, and keep the trees up to the minimum loss on its holdout."""
        train, holdout = split
        is_logistic = self.loss == "logistic"
        mean = float(target[train].sum() / len(train))
        self.start_ = math.log(max(mean, 1e-15) / max(1 - mean, 1e-15)) if is_logistic else mean
        min_leaf_size = builder.resolve_count("leaf", self.leaf, len(target))
        target_range = np.array([0.0, 1.0]) if is_logistic else target
        settings = builder.make_settings(self.depth, min_leaf_size, signals.rule_count, len(target), target_range)
        trees = builder.allocate_nodes(max_tree_count + 1, settings, len(target))
        packed_targets = builder.sum_by_distinct_row(signals, builder.pack_rows(target, settings), train)
        distinct = signals.distinct_rows.signals
        workspace = builder.allocate_workspace(distinct, settings, max_tree_count, are_independent=False)
        state = self._make_state(signals, packed_targets, holdout, target[holdout])
        loss_offset = 0.0 if is_logistic else float(target[holdout] @ target[holdout])
        stopping_rounds = _EARLY_STOPPING_ROUNDS if len(holdout) else 0
        boosting = BoostingSettings(float(self.rate), is_logistic, stopping_rounds, loss_offset)
        best_count = boost_trees(distinct.offsets, distinct.edges, state, (settings, boosting), trees, workspace)
        self.trees_ = trees[1 : best_count + 1]

    def _make_state(
        self, signals: SignalMatrix, packed_targets: np.ndarray, holdout: IndexArray, holdout_target: FloatArray
    ) -> BoostingState:
        """Return the state of the constant fit `start_` on the distinct rows of `signals`."""
        row_count = len(packed_targets)
        holdout_indices = signals.distinct_rows.indices[holdout]
        return BoostingState(
            packed_targets=packed_targets,
            holdout_counts=np.bincount(holdout_indices, minlength=row_count).astype(np.float64),
            holdout_sums=np.bincount(holdout_indices, holdout_target, row_count).astype(np.float64),
            outputs=np.full(row_count, self.start_),
            odds_against=np.full(row_count, math.exp(-self.start_) if self.loss == "logistic" else 1.0),
            predictions=np.zeros(row_count),
            packed_residuals=np.zeros((1, row_count), np.int64),
            seeds=np.zeros(1, np.int64),
        )

    def _score(self, signals: SignalMatrix) -> FloatArray:
        total = self.start_ + builder.sum_leaf_values(signals, self.trees_, self.trees_["value"])
        return np.tanh(total / 2) if self.loss == "logistic" else score_predicted_returns(total, self.return_deviation_)
