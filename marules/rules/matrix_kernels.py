"""Products with switch points. Rule j is +1 on the rows [edges[k], edges[k+1]) for k = offsets[j], offsets[j]+2, ...

Indices are unsigned where that saves the check for a negative index.
"""

import math

import numpy as np
from numpy.typing import NDArray

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.jit import compile_kernel

type EdgeArray = NDArray[np.uint32]  # unsigned, so that indexing with an edge needs no check for a negative index

_EXACT_SUM_BITS = 51  # a partial sum is at most 3 times the total weight, which then fits the 53 bits of a float
_MIN_FLOAT = math.ulp(0.0)
_TIE_TOLERANCE = 1e-13  # a vote smaller than this is the rounding error of a tie


@compile_kernel
def sum_positive_runs(offsets: IndexArray, edges: EdgeArray, cumulative: FloatArray, out: FloatArray) -> None:
    """Write each rule's sum of v over its +1 rows to `out`, given `cumulative[t]` = v[0] + ... + v[t-1]."""
    for rule in range(len(out)):
        total = 0.0
        for run in range(np.uint64(offsets[rule] >> 1), np.uint64(offsets[rule + 1] >> 1)):
            index = np.uint64(run + run)
            total += cumulative[edges[index + np.uint64(1)]] - cumulative[edges[index]]
        out[rule] = total


@compile_kernel(allocates=True)
def multiply_transposed(offsets: IndexArray, edges: EdgeArray, vector: FloatArray) -> FloatArray:
    """Return Sᵀ·`vector`, one value per rule."""
    cumulative = np.empty(len(vector) + 1)
    total = cumulative[0] = 0.0
    for row in range(len(vector)):
        total += vector[row]
        cumulative[row + 1] = total
    out = np.empty(len(offsets) - 1)
    sum_positive_runs(offsets, edges, cumulative, out)
    for rule in range(len(out)):
        out[rule] = 2 * out[rule] - total
    return out


@compile_kernel(allocates=True)
def combine_rules(offsets: IndexArray, edges: EdgeArray, weights: FloatArray, row_count: int) -> FloatArray:
    """Return S·`weights`, one value per row. The result is exact for integer weights."""
    out = np.zeros(row_count + 1)
    total = 0.0
    for rule in range(len(weights)):
        step = 2 * weights[rule]
        if step != 0:
            total -= weights[rule]
            for run in range(np.uint64(offsets[rule] >> 1), np.uint64(offsets[rule + 1] >> 1)):
                index = np.uint64(run + run)
                out[edges[index]] += step
                out[edges[index + np.uint64(1)]] -= step
    for row in range(row_count):
        total += out[row]
        out[row] = total
    return out[:row_count]


@compile_kernel(allocates=True, error_model="numpy")
def compute_vote(offsets: IndexArray, edges: EdgeArray, weights: FloatArray, row_count: int) -> FloatArray:
    """Return S·`weights` / Σ|`weights`|, with a value for each row that depends on that row alone.

    The product is a running sum over the rows, so its rounding error would carry from one asset's later rows to the
    next asset's earlier ones. With `weights` rounded to 51 bits of their total, every partial sum is exact.
    """
    total_weight = 0.0
    for weight in weights:
        total_weight += abs(weight)
    unit = math.ldexp(1.0, math.frexp(total_weight)[1] - _EXACT_SUM_BITS) or _MIN_FLOAT
    rounded = np.empty(len(weights))
    for rule in range(len(weights)):
        rounded[rule] = np.rint(weights[rule] / unit)
    votes = combine_rules(offsets, edges, rounded, row_count)
    for row in range(row_count):
        vote = votes[row] * unit / (total_weight or 1.0)
        votes[row] = 0.0 if abs(vote) < _TIE_TOLERANCE else vote
    return votes


@compile_kernel(allocates=True)
def sum_at_switches(offsets: IndexArray, edges: EdgeArray, vector: FloatArray) -> FloatArray:
    """Return, per rule, the sum of `vector` over the rows at which the rule differs from the previous row."""
    padded = np.zeros(len(vector) + 1)  # an edge at either end is no switch
    for row in range(1, len(vector)):
        padded[row] = vector[row]
    out = np.empty(len(offsets) - 1)
    for rule in range(len(out)):
        total = 0.0
        for run in range(np.uint64(offsets[rule] >> 1), np.uint64(offsets[rule + 1] >> 1)):
            index = np.uint64(run + run)
            total += padded[edges[index]] + padded[edges[index + np.uint64(1)]]
        out[rule] = total
    return out
