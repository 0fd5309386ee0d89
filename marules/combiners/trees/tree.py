from collections.abc import Iterator

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parameter_checks import check_choice, check_integer
from marules.combiners.base import Combiner, score_predicted_returns
from marules.combiners.inner_splits import split_holdout
from marules.combiners.trees import builder
from marules.combiners.trees.kernels import NodeArray, NodeIndexArray
from marules.combiners.trees.split_kernels import GrowthSettings
from marules.rules import SignalMatrix
from marules.trading.direction import compute_direction_labels

_PREDICTION_NAMES = frozendict({1: "up", -1: "down", 0: "no call"})


class Tree(Combiner):
    """One decision tree, split by information gain (`target="labels"`) or by variance reduction ("returns").

    `leaf` is the fewest rows in a leaf, or their share. `prune` is the share of the rows, the latest, that is the
    holdout: a split stays only if it lowers the squared error there.
    """

    is_vote = False

    def __init__(
        self, depth: int = 3, leaf: float = 0.05, target: str = "labels", prune: float = 0.25, horizon: int = 1
    ) -> None:
        self.depth = depth
        self.leaf = leaf
        self.target = target
        self.prune = prune
        self.horizon = horizon

    def _check(self) -> None:
        builder.check_tree_size(self.depth, self.leaf)
        check_choice("target", self.target, ("labels", "returns"))
        builder.check_holdout_share("prune", self.prune)
        check_integer("horizon", self.horizon)

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        train, holdout = split_holdout(rows, self.prune, self.horizon)
        target = self.convert_target(returns)
        settings = self.make_settings(returns, signals.rule_count, len(rows))
        packed = builder.sum_by_distinct_row(signals, builder.pack_rows(target, settings), train)
        distinct, distinct_indices = signals.distinct_rows
        self.trees_ = builder.allocate_nodes(1, settings, len(rows))
        workspace = builder.allocate_workspace(distinct, settings)
        builder.grow_trees(distinct, packed[None], settings, self.trees_, workspace)
        if len(holdout):
            _prune_tree(self.trees_[0], workspace.node_indices[0, distinct_indices[holdout]], target[holdout])
        self.return_deviation_ = float(returns.std()) if self.target == "returns" else 0.0
        self.weights_ = builder.compute_importance(self.trees_, signals.rule_count)

    def convert_target(self, returns: FloatArray) -> np.ndarray:
        """Return what the tree fits: `returns` or their labels."""
        return returns if self.target == "returns" else compute_direction_labels(returns)

    def make_settings(self, returns: FloatArray, candidate_count: int, max_draw_count: int) -> GrowthSettings:
        """Return the grower's settings for samples of up to `max_draw_count` draws from `returns`."""
        min_leaf_size = builder.resolve_count("leaf", self.leaf, len(returns))
        continuous_target = returns if self.target == "returns" else None
        return builder.make_settings(self.depth, min_leaf_size, candidate_count, max_draw_count, continuous_target)

    def _score(self, signals: SignalMatrix) -> FloatArray:
        means = builder.sum_leaf_values(signals, self.trees_, self.trees_["value"])
        return means if self.target == "labels" else score_predicted_returns(means, self.return_deviation_)

    def describe(self) -> str:
        """Return the fitted tree as indented text, in the names of the rules."""
        self._check_fitted()
        return "\n".join(self._format_node(0, "all rows", ""))

    def _format_node(self, node: int, title: str, indent: str) -> Iterator[str]:
        rule, child, count, value, _ = self.trees_[0, node].item()
        statistic = f"{(1 + value) / 2:.1%} rose" if self.target == "labels" else f"mean return {value:+.3%}"
        prediction = "" if child else f" -> {_PREDICTION_NAMES[np.sign(value)]}"
        yield f"{indent}{title}: {count:,} rows, {statistic}{prediction}"
        if child:
            yield from self._format_node(child + 1, f"{self.rule_names_[rule]} is +1", indent + "  ")
            yield from self._format_node(child, f"{self.rule_names_[rule]} is -1", indent + "  ")


def _prune_tree(nodes: NodeArray, leaf_indices: NodeIndexArray, target: FloatArray) -> None:
    """Replace by a leaf, bottom up, each subtree of `nodes` that does not lower the squared error on the holdout."""
    counts = np.bincount(leaf_indices, minlength=len(nodes)).tolist()
    sums = np.bincount(leaf_indices, target, len(nodes)).tolist()
    children = nodes["child"].tolist()
    values = nodes["value"].tolist()
    errors = [0.0] * len(nodes)  # the squared error, less Σy²
    is_pruned = [False] * len(nodes)
    for node, child in reversed(list(enumerate(children))):
        if child:
            counts[node] = counts[child] + counts[child + 1]
            sums[node] = sums[child] + sums[child + 1]
        errors[node] = values[node] * (counts[node] * values[node] - 2 * sums[node])
        if child:
            subtree_error = errors[child] + errors[child + 1]
            is_pruned[node] = errors[node] - subtree_error <= 1e-12 * abs(subtree_error)
            errors[node] = min(errors[node], subtree_error)
    for node, child in enumerate(children):
        if child and is_pruned[node]:
            is_pruned[child] = is_pruned[child + 1] = True
    nodes["child"][is_pruned] = nodes["gain"][is_pruned] = 0
