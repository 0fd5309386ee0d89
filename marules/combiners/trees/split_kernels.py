"""Finds the rule that splits a node best, from each rule's packed sum over its +1 rows (see `kernels`)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marules._internal.arrays import FloatArray
from marules._internal.jit import compile_kernel

type PackedArray = NDArray[np.int64]
type BoundArray = NDArray[np.float32]

WORD_BITS = 32

_LOG_2 = math.log(2)
# The information of n labels with the mean m is n·(m²/2 + m⁴/12 + ...), and the remaining coefficients sum to this.
_INFORMATION_TAIL = np.float32(_LOG_2 - 7 / 12)
_BOUND_FACTOR = np.float32(1 + 1e-5)  # covers the rounding error of a bound in single precision
_SCORE_TOLERANCE = 1e-6  # covers the rounding error of an information gain


class GrowthSettings(NamedTuple):
    """The limits of a tree, and the packing of its rows.

    With a table of x·log x in `xlogx`, the target is ±1, `count_bits` is WORD_BITS and the criterion is information
    gain. With an empty table it is variance reduction.
    """

    max_depth: int
    min_leaf_size: int
    candidate_count: int  # the number of rules tried at each node
    count_bits: int
    target_unit: float  # the target value of the fixed point's lowest bit
    xlogx: FloatArray


@compile_kernel(inline="always")
def _compute_entropy(xlogx: FloatArray, count: int, total: int) -> float:
    """Return `count` times the entropy of labels whose sum is `total`."""
    positive_count = (count + total) >> 1
    return xlogx[np.uint64(count)] - (xlogx[np.uint64(positive_count)] + xlogx[np.uint64(count - positive_count)])


@compile_kernel(error_model="numpy", fastmath={"contract"}, no_cpython_wrapper=True)
def _write_score_bounds(rule_sums: PackedArray, node_sum: int, settings: GrowthSettings, out: BoundArray) -> None:
    """Write an upper bound on the score of the two children of each of `rule_sums`, or −1 if one is too small.

    It reads the sums as pairs of 32-bit words, so that it vectorizes. The score is in the unit of the high word.
    """
    uses_entropy = len(settings.xlogx) > 0
    slack = np.float32(0 if uses_entropy else 2)  # covers the part of a sum that is in the low word
    square_weight = np.float32(1 / 2 if uses_entropy else 1)
    quartic_weight = np.float32(1 / 12 if uses_entropy else 0)
    sextic_weight = _INFORMATION_TAIL if uses_entropy else np.float32(0)
    count_mask = np.int32((1 << settings.count_bits) - 1)
    count = np.int32(node_sum & count_mask)
    total = np.int32(node_sum >> WORD_BITS)
    min_count = np.int32(settings.min_leaf_size)
    words = rule_sums.view(np.int32)
    for index in range(len(rule_sums)):
        up_count = np.int32(words[2 * index] & count_mask)
        up_total = words[2 * index + 1]
        down_count = np.int32(count - up_count)
        bound = np.float32(0)
        for size, child_total in ((up_count, up_total), (down_count, np.int32(total - up_total))):
            mean = (abs(np.float32(child_total)) + slack) / np.float32(size)
            square = mean * mean
            bound += np.float32(size) * square * (square_weight + square * (quartic_weight + square * sextic_weight))
        out[index] = bound * _BOUND_FACTOR if (up_count >= min_count) & (down_count >= min_count) else np.float32(-1)


@compile_kernel(inline="always")
def find_best_split(
    rule_sums: PackedArray, node_sum: int, settings: GrowthSettings, bounds: BoundArray
) -> tuple[int, float]:
    """Return the index of the first of `rule_sums` with the highest gain, or −1 if none is allowed, and that gain.

    A gain is the score of the two children less that of the node. It is computed only where the upper bound, for which
    `bounds` is scratch space, reaches the best so far.
    """
    _write_score_bounds(rule_sums, node_sum, settings, bounds)
    bits = settings.count_bits
    count_mask = (1 << bits) - 1
    count = node_sum & count_mask
    total = node_sum >> bits
    uses_entropy = len(settings.xlogx) > 0
    node_entropy = _compute_entropy(settings.xlogx, count, total) if uses_entropy else 0.0
    high_word_scale = 1 << (WORD_BITS - bits)
    score_unit = settings.target_unit * high_word_scale
    scaled_total = total / high_word_scale
    node_score = count * _LOG_2 - node_entropy if uses_entropy else scaled_total * scaled_total / count
    best_index = -1
    best_gain = -1.0
    min_bound = np.float32(0)
    for index in range(len(rule_sums)):
        if bounds[index] < min_bound:
            continue
        up_count = rule_sums[index] & count_mask
        up_total = rule_sums[index] >> bits
        down_count = count - up_count
        if uses_entropy:
            up_entropy = _compute_entropy(settings.xlogx, up_count, up_total)
            gain = node_entropy - (up_entropy + _compute_entropy(settings.xlogx, down_count, total - up_total))
            gain = gain if gain > 0 else 0.0
        else:
            difference = (up_total * down_count - (total - up_total) * up_count) * settings.target_unit
            gain = difference * difference / (np.float64(up_count * down_count) * count)
        if gain > best_gain:
            best_index = index
            best_gain = gain
            min_bound = np.float32(node_score + gain / score_unit / score_unit - _SCORE_TOLERANCE)
    return best_index, best_gain
