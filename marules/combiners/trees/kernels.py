"""The one tree grower. It works on the distinct rows of the signals, each with a draw count and a target sum.

Both are packed into one integer: the count in the low bits, and the sum, in fixed point, above them. So one cumulative
sum serves both, a node's sums are its parent's minus its sibling's, and rules that split a node alike tie exactly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marules._internal.arrays import IndexArray
from marules._internal.jit import compile_kernel
from marules.combiners.trees.split_kernels import BoundArray, GrowthSettings, PackedArray, find_best_split
from marules.rules.matrix_kernels import EdgeArray

# A split sends the rows on which `rule` is −1 to the node `child`, and the others to `child` + 1. A leaf has `child` 0.
# The root comes first, and every child after its parent.
NODE_DTYPE = np.dtype([("rule", "i8"), ("child", "i8"), ("count", "i8"), ("value", "f8"), ("gain", "f8")])

type NodeArray = NDArray[np.void]
type NodeIndexArray = NDArray[np.uint32]  # the node that each row has reached

LOCKSTEP_TREE_COUNT = 32

_LCG_MULTIPLIER = 6364136223846793005  # Knuth's 64-bit linear congruential generator
_LCG_INCREMENT = 1442695040888963407

# The columns of the stack of nodes that wait to be split.
_NODE, _DEPTH, _PACKED_SUM, _SUMS_STATUS = range(4)
_SUMS_MISSING, _SUMS_DEFERRED, _SUMS_READY = range(3)


class RuleRuns(NamedTuple):
    """The runs over which each rule is summed: its own or, if `are_differences`, those of `write_differences`."""

    offsets: IndexArray
    edges: EdgeArray
    are_differences: bool


class Workspace(NamedTuple):
    """The state of the trees that are being grown. Each array but `rule_order` has one slot per concurrent tree.

    With several slots, the trees advance in lockstep, and `sum_deferred_rules` sums the rules for all at once.
    """

    node_indices: NodeIndexArray  # slots x distinct rows
    stacks: PackedArray  # slots x levels x 4
    stack_rule_sums: PackedArray  # slots x levels x candidates
    stack_sizes: IndexArray
    node_counts: IndexArray
    rule_order: IndexArray
    cumulative: PackedArray  # (distinct rows + 1) x slots
    flat_cumulative: PackedArray  # a view of it, for a single slot
    deferred_sums: PackedArray  # rules x slots
    score_bounds: BoundArray  # one per candidate
    runs: RuleRuns


@compile_kernel(inline="always")
def _split_node(
    offsets: IndexArray, edges: EdgeArray, rule: int, node: int, child: int, node_indices: NodeIndexArray
) -> None:
    """Move the rows of `node` to `child` + 1 where `rule` is +1, and to `child` elsewhere."""
    parent = np.uint32(node)
    for run in range(offsets[rule] >> 1, offsets[rule + 1] >> 1):
        for row in range(np.uint64(edges[2 * run]), np.uint64(edges[2 * run + 1])):
            node_indices[row] = np.uint32(child + 1) if node_indices[row] == parent else node_indices[row]
    for row in range(len(node_indices)):
        node_indices[row] = np.uint32(child) if node_indices[row] == parent else node_indices[row]


@compile_kernel(inline="always")
def _sample_rules(rule_order: IndexArray, candidate_count: int, state: int) -> int:
    """Move a random sample of `candidate_count` rules to the front of `rule_order`. Return the generator's `state`."""
    for index in range(candidate_count):
        state = state * _LCG_MULTIPLIER + _LCG_INCREMENT
        other = index + (((state >> 32) & 0xFFFFFFFF) * (len(rule_order) - index) >> 32)
        rule = rule_order[other]
        rule_order[other] = rule_order[index]
        rule_order[index] = rule
    return state


@compile_kernel(inline="always")
def _accumulate_node(
    packed: PackedArray, node_indices: NodeIndexArray, node: int, cumulative: PackedArray, slot: int
) -> None:
    """Write the cumulative sum of `packed` over the rows of `node` to `cumulative[1:, slot]`."""
    total = 0
    for row in range(len(packed)):
        total += packed[row] & -np.int64(node_indices[row] == node)
        cumulative[row + 1, slot] = total


@compile_kernel(inline="always")
def _sum_candidates(runs: RuleRuns, cumulative: PackedArray, rule_order: IndexArray, rule_sums: PackedArray) -> None:
    """Write to `rule_sums` the packed sum over the +1 rows of each of the first rules of `rule_order`."""
    offsets, edges, are_differences = runs
    total = 0
    for index in range(len(rule_sums)):
        rule = np.uint64(rule_order[index])
        total = total if are_differences else 0
        edge_index = np.uint64(offsets[rule])
        stop = np.uint64(offsets[rule + np.uint64(1)])
        while edge_index < stop:
            total += cumulative[edges[edge_index + np.uint64(1)]] - cumulative[edges[edge_index]]
            edge_index += np.uint64(2)
        rule_sums[index] = total


@compile_kernel(inline="always")
def _is_pure(
    packed: PackedArray, node_indices: NodeIndexArray, node: int, node_sum: int, settings: GrowthSettings
) -> bool:
    """Return whether `node` has one label or, for a continuous target, the same mean in all of its distinct rows."""
    bits = settings.count_bits
    count_mask = (1 << bits) - 1
    count = node_sum & count_mask
    total = node_sum >> bits
    if len(settings.xlogx):
        return total * total == count * count
    row = 0
    while row < len(packed) and (
        node_indices[row] != node or (packed[row] >> bits) * count == total * (packed[row] & count_mask)
    ):
        row += 1
    return row == len(packed)


@compile_kernel(inline="always")
def _push_node(stack: PackedArray, level: int, node: int, depth: int, node_sum: int) -> None:
    stack[level, _NODE] = node
    stack[level, _DEPTH] = depth
    stack[level, _PACKED_SUM] = node_sum
    stack[level, _SUMS_STATUS] = _SUMS_MISSING


@compile_kernel(error_model="numpy")
def advance_trees(
    offsets: IndexArray,
    edges: EdgeArray,
    packed_samples: PackedArray,
    settings: GrowthSettings,
    seeds: IndexArray,
    trees: NodeArray,
    workspace: Workspace,
) -> bool:
    """Grow each of `trees` depth first, on its row of `packed_samples` (trees x distinct rows) and with its seed.

    Return whether any tree waits for `sum_deferred_rules`; the next call then resumes it. A single tree leaves the leaf
    of each row, also of rows with a count of 0, in `workspace.node_indices`.
    """
    rule_order = workspace.rule_order
    samples_rules = settings.candidate_count < len(rule_order)
    defers_sums = len(workspace.stacks) > 1
    is_waiting = False
    for tree in range(len(trees)):
        slot = tree if defers_sums else 0
        nodes = trees[tree]
        packed = packed_samples[tree]
        node_indices = workspace.node_indices[slot]
        stack = workspace.stacks[slot]
        stack_rule_sums = workspace.stack_rule_sums[slot]
        random_state = seeds[tree]
        if not nodes[0].count:
            root_sum = 0
            for row in range(len(packed)):
                root_sum += packed[row]
                node_indices[row] = 0
            for rule in range(len(rule_order)):
                rule_order[rule] = rule
            _push_node(stack, 0, 0, 0, root_sum)
            workspace.stack_sizes[slot] = workspace.node_counts[slot] = 1

        while workspace.stack_sizes[slot]:
            level = workspace.stack_sizes[slot] = workspace.stack_sizes[slot] - 1
            node = stack[level, _NODE]
            depth = stack[level, _DEPTH]
            node_sum = stack[level, _PACKED_SUM]
            count = node_sum & ((1 << settings.count_bits) - 1)
            nodes[node].count = count
            nodes[node].value = (node_sum >> settings.count_bits) * settings.target_unit / count
            if depth == settings.max_depth or count < 2 * settings.min_leaf_size:
                continue
            if _is_pure(packed, node_indices, node, node_sum, settings):
                continue

            rule_sums = stack_rule_sums[level]
            if stack[level, _SUMS_STATUS] == _SUMS_MISSING:
                _accumulate_node(packed, node_indices, node, workspace.cumulative, slot)
                if defers_sums:
                    stack[level, _SUMS_STATUS] = _SUMS_DEFERRED
                    workspace.stack_sizes[slot] += 1
                    is_waiting = True
                    break
                if samples_rules:
                    random_state = _sample_rules(rule_order, settings.candidate_count, random_state)
                _sum_candidates(workspace.runs, workspace.flat_cumulative, rule_order, rule_sums)
            elif stack[level, _SUMS_STATUS] == _SUMS_DEFERRED:
                for rule in range(len(rule_sums)):
                    rule_sums[rule] = workspace.deferred_sums[rule, slot]
            if stack[level, _SUMS_STATUS] != _SUMS_READY and not samples_rules and node > 0 and node & 1 == 0:
                for rule in range(len(rule_sums)):  # its sibling is next, and holds the parent's sums
                    stack_rule_sums[level - 1, rule] -= rule_sums[rule]
                stack[level - 1, _SUMS_STATUS] = _SUMS_READY
            best_index, gain = find_best_split(rule_sums, node_sum, settings, workspace.score_bounds)
            if best_index < 0:
                continue

            child = workspace.node_counts[slot]
            nodes[node].rule = rule_order[best_index]
            nodes[node].child = child
            nodes[node].gain = gain
            if len(trees) == 1 or depth + 1 < settings.max_depth:
                _split_node(offsets, edges, rule_order[best_index], node, child, node_indices)
            _push_node(stack, level, child, depth + 1, node_sum - rule_sums[best_index])
            _push_node(stack, level + 1, child + 1, depth + 1, rule_sums[best_index])
            workspace.stack_sizes[slot] += 2
            workspace.node_counts[slot] += 2
    return is_waiting
