"""Prepares the inputs of the tree kernels, and reads their node tables."""

import math
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.limits import check_memory
from marules._internal.parameter_checks import check_integer, check_number
from marules.combiners.base import normalize_weights
from marules.combiners.trees import ensemble_kernels, kernels
from marules.combiners.trees.kernels import LOCKSTEP_TREE_COUNT, NODE_DTYPE, NodeArray, RuleRuns, Workspace
from marules.combiners.trees.split_kernels import WORD_BITS, GrowthSettings, PackedArray
from marules.errors import OptionError
from marules.rules import SignalMatrix

_MAX_DEPTH = 200
_MIN_MERGED_ROW_COUNT = 200  # below this, merging equal rows costs more than it saves in scoring
_MAX_DENSE_BYTES = 4_000_000  # of the signals that are decoded at once for scoring
_MIN_ENSEMBLE_SIZE = 8  # fewer trees do not repay any preparation
_MIN_LOCKSTEP_EDGES_PER_ROW = 8  # with fewer edges, the passes over the rows dominate
_MAX_LOCKSTEP_SUM_COUNT = 1_000_000  # per tree: 8 MB
_MIN_TARGET_MAGNITUDE = 1e-280
_EMPTY_TABLE = np.zeros(0)
_ZERO_SEEDS = np.zeros(LOCKSTEP_TREE_COUNT, np.int64)


def check_tree_size(depth: Any, leaf: Any) -> None:
    """Raise `OptionError` unless `depth` and `leaf` are valid."""
    check_integer("depth", depth, maximum=_MAX_DEPTH)
    resolve_count("leaf", leaf, 1)


def check_holdout_share(name: str, value: Any) -> None:
    check_number(name, value, 0, 0.9)


def resolve_count(name: str, value: Any, total: int) -> int:
    """Return an integer `value` as it is, and a fraction as that share of `total`, rounded up."""
    if isinstance(value, float) and 0 < value <= 1:
        return math.ceil(round(value * total, 9)) or 1
    if isinstance(value, Integral):
        return check_integer(name, value)
    raise OptionError(f"{name} is {value!r}, and must be an integer such as 20, or a share such as 0.05.")


def make_settings(
    depth: int, min_leaf_size: int, candidate_count: int, max_draw_count: int, target: FloatArray | None
) -> GrowthSettings:
    """Return the settings for up to `max_draw_count` draws of a continuous `target`, or of labels for None."""
    count_bits = max_draw_count.bit_length()
    if target is None:
        return GrowthSettings(int(depth), min_leaf_size, candidate_count, WORD_BITS, 1.0, _tabulate_xlogx(count_bits))
    magnitude = max(target.max(), -target.min(), _MIN_TARGET_MAGNITUDE)
    target_unit = math.ldexp(1.0, 2 * count_bits + math.frexp(magnitude)[1] - 62)  # a sum times a count fits 63 bits
    return GrowthSettings(int(depth), min_leaf_size, candidate_count, count_bits, target_unit, _EMPTY_TABLE)


def pack_rows(target: np.ndarray, settings: GrowthSettings) -> PackedArray:
    """Return each value of `target` packed with a count of 1."""
    return ((target / settings.target_unit).astype(np.int64) << settings.count_bits) + 1


def sum_by_distinct_row(signals: SignalMatrix, packed_rows: PackedArray, rows: IndexArray) -> PackedArray:
    """Return the sum of `packed_rows` over `rows`, for each distinct row of `signals`."""
    distinct_signals, distinct_indices = signals.distinct_rows
    packed = np.zeros(len(distinct_signals), np.int64)
    np.add.at(packed, distinct_indices[rows], packed_rows[rows])
    return packed


def allocate_nodes(tree_count: int, settings: GrowthSettings, max_draw_count: int) -> NodeArray:
    """Return a zeroed node table with a row for each of `tree_count` trees."""
    leaf_count = max(min(2**settings.max_depth, max_draw_count // settings.min_leaf_size), 1)
    check_memory(4 * NODE_DTYPE.itemsize * tree_count * leaf_count, f"{tree_count:,} trees of {leaf_count:,} leaves")
    return np.zeros((tree_count, 2 * leaf_count - 1), NODE_DTYPE)


def allocate_workspace(
    distinct: SignalMatrix, settings: GrowthSettings, tree_count: int = 1, are_independent: bool = True
) -> Workspace:
    """Return the workspace for `tree_count` trees on the rows of `distinct`.

    Trees that `are_independent` of each other grow in lockstep where that is faster.
    """
    level_count = settings.max_depth + 1
    sums_often = tree_count >= _MIN_ENSEMBLE_SIZE and settings.candidate_count == distinct.rule_count
    runs = _select_fewest_runs(distinct) if sums_often else RuleRuns(distinct.offsets, distinct.edges, False)
    uses_lockstep = (
        sums_often
        and are_independent
        and len(runs.edges) >= _MIN_LOCKSTEP_EDGES_PER_ROW * len(distinct)
        and level_count * distinct.rule_count <= _MAX_LOCKSTEP_SUM_COUNT
    )
    slot_count = LOCKSTEP_TREE_COUNT if uses_lockstep else 1
    cumulative = np.zeros((len(distinct) + 1, slot_count), np.int64)
    return Workspace(
        node_indices=np.zeros((slot_count, len(distinct)), np.uint32),
        stacks=np.empty((slot_count, level_count, 4), np.int64),
        stack_rule_sums=np.empty((slot_count, level_count, settings.candidate_count), np.int64),
        stack_sizes=np.empty(slot_count, np.int64),
        node_counts=np.empty(slot_count, np.int64),
        rule_order=np.empty(distinct.rule_count, np.int64),
        cumulative=cumulative,
        flat_cumulative=cumulative.ravel(),
        deferred_sums=np.empty((distinct.rule_count, slot_count), np.int64),
        score_bounds=np.empty(settings.candidate_count, np.float32),
        runs=runs,
    )


def _select_fewest_runs(signals: SignalMatrix) -> RuleRuns:
    """Return the runs of the differences between neighbouring rules, unless those of `signals` itself are fewer."""
    runs = RuleRuns(np.empty_like(signals.offsets), np.empty(2 * len(signals.edges) + 2, np.uint32), True)
    ensemble_kernels.write_differences(signals.offsets, signals.edges, np.full((len(signals) + 1, 2), -2), runs)
    if runs.offsets[-1] < len(signals.edges):
        return runs._replace(edges=runs.edges[: runs.offsets[-1]])
    return RuleRuns(signals.offsets, signals.edges, False)


def grow_trees(
    distinct: SignalMatrix,
    packed_samples: PackedArray,
    settings: GrowthSettings,
    trees: NodeArray,
    workspace: Workspace,
    seeds: IndexArray = _ZERO_SEEDS,
) -> None:
    """Grow the zeroed `trees`, at most LOCKSTEP_TREE_COUNT, on `packed_samples` (trees x rows of `distinct`)."""
    while kernels.advance_trees(distinct.offsets, distinct.edges, packed_samples, settings, seeds, trees, workspace):
        totals = np.zeros(len(trees), np.int64)
        ensemble_kernels.sum_deferred_rules(workspace.runs, workspace.cumulative, totals, workspace.deferred_sums)


def sum_leaf_values(signals: SignalMatrix, trees: NodeArray, values: FloatArray) -> FloatArray:
    """Return, for each row of `signals`, the sum over `trees` of `values` (trees x nodes) at the leaf it reaches."""
    if not len(trees):
        return np.zeros(len(signals))
    distinct_indices = None
    if len(signals) >= _MIN_MERGED_ROW_COUNT and len(trees) > 1:
        signals, distinct_indices = signals.distinct_rows
    is_used = np.zeros(signals.rule_count, bool)
    is_used[trees["rule"]] = True
    used_rules = is_used.nonzero()[0]
    signal_indices = np.empty(signals.rule_count, np.int64)
    signal_indices[used_rules] = np.arange(len(used_rules))
    signals = signals.select_rules(used_rules)
    values = np.array(values, order="C")
    sums = np.zeros(len(signals))
    chunk_size = max(_MAX_DENSE_BYTES // signals.rule_count, 1)
    for start in range(0, len(signals), chunk_size):
        chunk = signals.slice_rows(start, min(start + chunk_size, len(signals)))
        node_indices = np.zeros(len(chunk), np.uint32)
        chunk_sums = sums[start : start + len(chunk)]
        ensemble_kernels.sum_leaf_values(chunk.to_dense().T, signal_indices, trees, values, node_indices, chunk_sums)
    return sums if distinct_indices is None else sums[distinct_indices]


def compute_importance(trees: NodeArray, rule_count: int) -> FloatArray:
    """Return each rule's share of the gain of all splits of `trees`."""
    return normalize_weights(np.bincount(trees["rule"].ravel(), trees["gain"].ravel(), rule_count).astype(np.float64))


@lru_cache(maxsize=8)
def _tabulate_xlogx(bit_count: int) -> FloatArray:
    """Return x·log x for each integer x of up to `bit_count` bits."""
    values = np.arange(float(2**bit_count))
    return values * np.log(np.maximum(values, 1))
