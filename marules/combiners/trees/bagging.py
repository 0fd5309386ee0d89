"""Votes of models that are each fitted on a block resample of the rows."""

import math
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import lru_cache
from typing import Any, Self

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.limits import check_memory
from marules._internal.parameter_checks import check_integer
from marules.combiners.base import MAX_SEED, Combiner, normalize_weights
from marules.combiners.registry.factory import build_members
from marules.combiners.trees import builder
from marules.combiners.trees.ensemble_kernels import sum_resamples
from marules.combiners.trees.kernels import LOCKSTEP_TREE_COUNT
from marules.combiners.trees.tree import Tree
from marules.resampling import Bootstrap, Timeline, TrainingSample, fit_splits
from marules.resampling.bootstrap_kernels import CountArray
from marules.rules import SignalMatrix
from marules.trading.direction import compute_direction_labels

type DrawFunction = Callable[[Bootstrap, int], list[CountArray]]


class _VotingEnsemble(Combiner):
    """The share of models that predict a rise, less the share that predict a fall."""

    light = False
    block: int
    seed: int
    horizon: int

    @property
    def oob_error_(self) -> float:
        """The error rate of the out-of-bag vote, in which a tie counts as half an error. Computed on access."""
        self._check_fitted()
        signals, returns, rows = self._sample
        votes = np.zeros(len(rows))
        has_vote = np.zeros(len(rows), bool)
        for index, (_, test) in enumerate(self._bootstrap.split(rows, groups=rows)):
            votes[test] += self._sum_votes(signals, slice(index, index + 1))[test]
            has_vote[test] = True
        agreement = np.sign(votes[has_vote]) * compute_direction_labels(returns[has_vote])
        return float(1 - agreement.mean()) / 2 if has_vote.any() else math.nan

    def fit_each(self, samples: Iterable[TrainingSample]) -> Iterator[Self]:
        """Yield a fitted copy for each of `samples`. Consecutive samples of one size share their resamples."""
        draw_resamples = lru_cache(maxsize=1)(_draw_resamples)
        for sample in samples:
            fitted = copy(self)
            fitted._fit_ensemble(fitted._validate_sample(*sample), draw_resamples)
            yield fitted

    def _get_model_count(self) -> int:
        raise NotImplementedError

    def _build_base(self) -> Combiner:
        """Return the unfitted model of which the ensemble consists."""
        raise NotImplementedError

    def _get_candidate_count(self, rule_count: int) -> int:
        """Return how many of `rule_count` rules a tree tries at each node."""
        return rule_count

    def _check(self) -> None:
        check_integer("block", self.block)
        check_integer("seed", self.seed, minimum=0, maximum=MAX_SEED)
        check_integer("horizon", self.horizon)
        self._get_model_count()
        self._get_candidate_count(1)

    def _count_fits(self) -> int:
        return self._get_model_count()

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        self._fit_ensemble(TrainingSample(signals, returns, rows), _draw_resamples)

    def _fit_ensemble(self, sample: TrainingSample, draw_resamples: DrawFunction) -> None:
        base = self._build_base()
        self._sample = sample
        self._bootstrap = Bootstrap(self._get_model_count(), self.block, self.seed, self.horizon)
        self.models_: list[Combiner] = []
        if type(base) is Tree and not base.prune:
            self._grow_trees(base, draw_resamples)
        else:
            self._fit_members(base)

    def _grow_trees(self, base: Tree, draw_resamples: DrawFunction) -> None:
        """Grow a copy of `base` on each resample, from draw counts instead of copied rows."""
        signals, returns, rows = self._sample
        tree_count = self._bootstrap.resamples
        timeline = Timeline.from_rows(rows, rows)
        row_units = timeline.row_units
        chunks = draw_resamples(self._bootstrap, timeline.unit_count)
        max_draw_count = len(rows)
        if timeline.unit_count < len(rows):  # the dates of a panel differ in their row counts
            unit_sizes = np.bincount(row_units).astype(np.float64)
            max_draw_count = int(max((unit_sizes @ counts).max() for counts in chunks))
        settings = base.make_settings(returns, self._get_candidate_count(signals.rule_count), max_draw_count)
        packed_rows = builder.pack_rows(base.convert_target(returns), settings)
        distinct, distinct_indices = signals.distinct_rows
        seeds = _draw_tree_seeds(self.seed, tree_count)
        self.trees_ = builder.allocate_nodes(tree_count, settings, max_draw_count)
        workspace = builder.allocate_workspace(distinct, settings, tree_count)
        samples = np.empty((LOCKSTEP_TREE_COUNT, len(distinct)), np.int64)
        scratch = np.zeros((len(distinct), LOCKSTEP_TREE_COUNT), np.int64)
        for first, counts in zip(range(0, tree_count, LOCKSTEP_TREE_COUNT), chunks, strict=True):
            sum_resamples(packed_rows, distinct_indices, row_units, counts, scratch, samples)
            chunk = slice(first, first + LOCKSTEP_TREE_COUNT)
            builder.grow_trees(distinct, samples, settings, self.trees_[chunk], workspace, seeds[chunk])
        self.weights_ = builder.compute_importance(self.trees_, signals.rule_count)

    def _fit_members(self, base: Combiner) -> None:
        """Fit a copy of `base` on the rows of each resample."""
        signals, returns, rows = self._sample
        splits = ((train, test[:0]) for train, test in self._bootstrap.split(rows, groups=rows))
        results = fit_splits(base, signals, returns, splits, rows=rows, evaluate=lambda fitted, _: fitted)
        self.models_ = [result.output for result in results]
        self.weights_ = normalize_weights(np.sum([normalize_weights(model.weights_) for model in self.models_], axis=0))

    def _score(self, signals: SignalMatrix) -> FloatArray:
        return self._sum_votes(signals, slice(None)) / self._bootstrap.resamples

    def _sum_votes(self, signals: SignalMatrix, members: slice) -> FloatArray:
        """Return, for each row of `signals`, the sum of the signs of the scores of the `members`."""
        if self.models_:
            return np.sum([np.sign(model.decision_function(signals)) for model in self.models_[members]], axis=0)
        trees = self.trees_[members]
        return builder.sum_leaf_values(signals, trees, np.sign(trees["value"]))


class Bagging(_VotingEnsemble):
    """The vote of `models` copies of `base`: any combiner or scikit-learn estimator, by default an unpruned tree."""

    member_parameter = "base"

    def __init__(self, base: Any = None, models: int = 100, block: int = 20, seed: int = 0, horizon: int = 1) -> None:
        self.base = base
        self.models = models
        self.block = block
        self.seed = seed
        self.horizon = horizon

    def _get_model_count(self) -> int:
        return check_integer("models", self.models)

    def _build_base(self) -> Combiner:
        return Tree(prune=0) if self.base is None else build_members(self).base

    def _count_fits(self) -> int:
        return self.models * (self.base._count_fits() if isinstance(self.base, Combiner) else 1)


class Forest(_VotingEnsemble):
    """Bagged, unpruned trees that try a fresh sample of the rules at each node.

    `rules` is the size of that sample, or its share; by default, the square root of the number of rules.
    """

    def __init__(
        self,
        trees: int = 200,
        depth: int = 3,
        leaf: float = 0.05,
        rules: float | None = None,
        target: str = "labels",
        block: int = 20,
        seed: int = 0,
        horizon: int = 1,
    ) -> None:
        self.trees = trees
        self.depth = depth
        self.leaf = leaf
        self.rules = rules
        self.target = target
        self.block = block
        self.seed = seed
        self.horizon = horizon

    def _check(self) -> None:
        super()._check()
        self._build_base()._check()

    def _get_model_count(self) -> int:
        return check_integer("trees", self.trees)

    def _build_base(self) -> Combiner:
        return Tree(self.depth, self.leaf, self.target, prune=0)

    def _get_candidate_count(self, rule_count: int) -> int:
        if self.rules is None:
            return math.ceil(math.sqrt(rule_count))
        return min(builder.resolve_count("rules", self.rules, rule_count), rule_count)


@lru_cache(maxsize=2)
def _draw_tree_seeds(seed: int, tree_count: int) -> IndexArray:
    return np.random.default_rng([seed, 1]).integers(2**63, size=tree_count)


def _draw_resamples(bootstrap: Bootstrap, unit_count: int) -> list[CountArray]:
    """Return the draw counts of `bootstrap` on `unit_count` units, in chunks of units x resamples."""
    check_memory(12 * bootstrap.resamples * unit_count, f"{bootstrap.resamples:,} resamples of {unit_count:,} rows")
    counts = np.concatenate(list(bootstrap.iterate_draw_counts(unit_count)))
    starts = range(0, len(counts), LOCKSTEP_TREE_COUNT)
    return [np.ascontiguousarray(counts[start : start + LOCKSTEP_TREE_COUNT].T) for start in starts]
