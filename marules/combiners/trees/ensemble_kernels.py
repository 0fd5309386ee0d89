"""The kernels around the tree grower: the samples of an ensemble's trees, and the sum of their predictions."""

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray, SignArray
from marules._internal.jit import compile_kernel
from marules.combiners.trees.kernels import NodeArray, NodeIndexArray, RuleRuns
from marules.combiners.trees.split_kernels import PackedArray
from marules.resampling.bootstrap_kernels import CountArray
from marules.rules.matrix_kernels import EdgeArray


@compile_kernel
def write_differences(offsets: IndexArray, edges: EdgeArray, last_rules: IndexArray, out: RuleRuns) -> None:
    """Write to `out` the runs whose sum is that of each rule less that of the previous one. A run may be reversed.

    Neighbouring rules share most edges, and those cancel. `last_rules` is −2 for the start and the stop at each row,
    and receives the latest rule that has that edge. `out` needs room for twice the edges, and two more.
    """
    new_offsets, new_edges, _ = out
    start_index = np.uint64(0)
    stop_index = np.uint64(1)
    new_offsets[0] = 0
    for rule in range(len(offsets) - 1):
        for index in range(np.uint64(offsets[rule] >> 1), np.uint64(offsets[rule + 1] >> 1)):
            new_edges[start_index] = start = edges[index + index]
            new_edges[stop_index] = stop = edges[index + index + np.uint64(1)]
            start_index += np.uint64(2 * (last_rules[start, 0] != rule - 1))
            stop_index += np.uint64(2 * (last_rules[stop, 1] != rule - 1))
            last_rules[start, 0] = last_rules[stop, 1] = rule
        for index in range(np.uint64(offsets[rule - 1] >> 1 if rule else 0), np.uint64(offsets[rule] >> 1)):
            new_edges[stop_index] = start = edges[index + index]
            new_edges[start_index] = stop = edges[index + index + np.uint64(1)]
            stop_index += np.uint64(2 * (last_rules[start, 0] != rule))
            start_index += np.uint64(2 * (last_rules[stop, 1] != rule))
        new_offsets[rule + 1] = start_index


@compile_kernel
def sum_deferred_rules(runs: RuleRuns, cumulative: PackedArray, totals: PackedArray, sums: PackedArray) -> None:
    """Write each rule's sum over its +1 rows to `sums` (rules x slots), from `cumulative` (rows + 1 x slots).

    `totals` is zeroed scratch space with an element per slot.
    """
    offsets, edges, are_differences = runs
    for rule in range(len(sums)):
        for run in range(np.uint64(offsets[rule] >> 1), np.uint64(offsets[rule + 1] >> 1)):
            start = edges[run + run]
            stop = edges[run + run + np.uint64(1)]
            for slot in range(len(totals)):
                totals[slot] += cumulative[stop, slot] - cumulative[start, slot]
        for slot in range(len(totals)):
            sums[rule, slot] = totals[slot]
            totals[slot] = totals[slot] if are_differences else 0


@compile_kernel
def sum_resamples(
    packed_rows: PackedArray,
    distinct_indices: IndexArray,
    row_units: IndexArray,
    counts: CountArray,
    scratch: PackedArray,
    out: PackedArray,
) -> None:
    """Write to `out` (resamples x distinct rows) the sums of `packed_rows` times their units' `counts`.

    `counts` is units x resamples. `scratch` has the transposed shape of `out`, so that the inner loop vectorizes; it is
    zero before and after the call.
    """
    resample_count = counts.shape[1]
    for row in range(len(packed_rows)):
        packed = packed_rows[row]
        distinct_index = np.uint64(distinct_indices[row])
        unit = np.uint64(row_units[row])
        for resample in range(resample_count):
            scratch[distinct_index, resample] += packed * np.int64(np.uint32(counts[unit, resample]))
    for row in range(len(scratch)):
        for resample in range(resample_count):
            out[resample, row] = scratch[row, resample]
            scratch[row, resample] = 0


@compile_kernel
def sum_leaf_values(
    signals: SignArray,
    signal_indices: IndexArray,
    trees: NodeArray,
    values: FloatArray,
    node_indices: NodeIndexArray,
    out: FloatArray,
) -> None:
    """Add to `out`, for each of `trees`, the entry of `values` (trees x nodes) for the leaf that each row reaches.

    `signals[signal_indices[rule]]` is a rule's signal, and `node_indices` is scratch space with a zero for each row.
    """
    for tree in range(len(trees)):
        nodes = trees[tree]
        for node in range(len(nodes)):
            child = np.uint32(nodes[node].child)
            if child > 0:
                signal = signals[signal_indices[nodes[node].rule]]
                for row in range(len(out)):
                    reached = np.uint32(child + np.uint32(signal[row] > 0))
                    node_indices[row] = reached if node_indices[row] == np.uint32(node) else node_indices[row]
        for row in range(len(out)):
            out[row] += values[tree, node_indices[row]]
            node_indices[row] = 0
