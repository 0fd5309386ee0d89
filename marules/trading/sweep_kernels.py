"""Converts the switch points of a signal matrix to orders."""

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.jit import compile_kernel
from marules.rules.matrix_kernels import EdgeArray


@compile_kernel
def write_rule_orders(
    switches: tuple[IndexArray, EdgeArray, int],
    bearish_position: float,
    resize_indices: IndexArray,
    sizes: FloatArray,
    orders: tuple[IndexArray, IndexArray, FloatArray],
) -> int:
    """Write each rule's changes of side · size to `orders` (offsets, decision indices, targets); return their count.

    `switches` holds the matrix's offsets, edges and row count. The side is 1 or `bearish_position`, and `sizes[k]`
    applies from row `resize_indices[k]` on.
    """
    offsets, edges, row_count = switches
    order_offsets, decision_indices, targets = orders
    order_count = order_offsets[0] = 0
    for rule in range(len(offsets) - 1):
        edge_index = offsets[rule]
        resize_index = 0
        row = np.int64(0)
        previous_target = 0.0
        while row < row_count:
            if edge_index < offsets[rule + 1] and edges[edge_index] == row:
                edge_index += 1
            if resize_index < len(resize_indices) and resize_indices[resize_index] == row:
                resize_index += 1
            target = sizes[resize_index - 1] * (1.0 if edge_index & 1 else bearish_position)
            if target != previous_target:
                decision_indices[order_count] = row
                targets[order_count] = previous_target = target
                order_count += 1
            row = np.int64(edges[edge_index]) if edge_index < offsets[rule + 1] else np.int64(row_count)
            if resize_index < len(resize_indices) and resize_indices[resize_index] < row:
                row = resize_indices[resize_index]
        order_offsets[rule + 1] = order_count
    return order_count
