"""AdaBoost on switch points: a round costs one pass over the rows and a few look-ups per rule."""

import math

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.jit import compile_kernel
from marules.rules.matrix_kernels import EdgeArray

_TIE_TOLERANCE = 1e-12
_MIN_ERROR = 1e-10
_ONE = np.uint64(1)
_TWO = np.uint64(2)


@compile_kernel(allocates=True, error_model="numpy")
def run_boosting(
    offsets: IndexArray,
    edges: EdgeArray,
    row_count: int,
    row_indices: IndexArray,
    returns: FloatArray,
    is_sequential: bool,
    outputs: tuple[IndexArray, FloatArray, FloatArray],
) -> int:
    """Write each round's rule and α, and add each rule's Σα, to `outputs`. Return the number of rounds that ran.

    `row_indices` has the row of the signals for each of `returns`. A round takes the rule with the least weighted error
    or, if `is_sequential`, the next rule.
    """
    chosen, alphas, rule_weights = outputs
    falls = np.zeros(row_count)  # the weight of each row's −1 labels
    rises = np.zeros(row_count)
    for index in range(len(returns)):
        rises[np.uint64(row_indices[index])] += returns[index] > 0
        falls[np.uint64(row_indices[index])] += returns[index] <= 0
    cumulative = np.zeros(row_count + 1)
    rule_sums = np.zeros(len(rule_weights))
    rule = -1
    correct_factor = error_factor = 1.0
    for round_index in range(len(alphas)):
        # One pass reweights the rows by the previous round's rule, and sums them.
        label_sum = total_weight = 0.0
        edge_index = offsets[rule] if round_index else 0
        edge_stop = offsets[rule + 1] if round_index else 0
        rise_factor, fall_factor = error_factor, correct_factor
        row = np.uint64(0)
        while row < row_count:
            stop = np.uint64(edges[edge_index] if edge_index < edge_stop else row_count)
            while row < stop:
                rise = rises[row] = rises[row] * rise_factor
                fall = falls[row] = falls[row] * fall_factor
                label_sum += rise - fall
                total_weight += rise + fall
                row += _ONE
                cumulative[row] = label_sum
            edge_index += 1
            rise_factor, fall_factor = fall_factor, rise_factor

        # A rule's error is (1 − Σ weight·label·signal) / 2, so the least error has the largest sum over its +1 rows.
        first_rule = round_index if is_sequential else 0
        max_sum = -math.inf
        for rule in range(first_rule, first_rule + 1 if is_sequential else len(rule_sums)):
            rule_sum = 0.0
            run = np.uint64(offsets[rule])
            run_stop = np.uint64(offsets[rule + 1])
            while run < run_stop:
                rule_sum += cumulative[edges[run + _ONE]] - cumulative[edges[run]]
                run += _TWO
            rule_sums[rule] = rule_sum
            max_sum = rule_sum if rule_sum > max_sum else max_sum
        rule = first_rule
        while rule_sums[rule] < max_sum - _TIE_TOLERANCE * total_weight:
            rule += 1
        error = 0.5 - (rule_sums[rule] - label_sum / 2) / total_weight
        if not is_sequential and error >= 0.5 - _TIE_TOLERANCE:
            return round_index
        error = _MIN_ERROR if error < _MIN_ERROR else error
        error = 1 - _MIN_ERROR if error > 1 - _MIN_ERROR else error
        chosen[round_index] = rule
        alphas[round_index] = 0.5 * math.log((1 - error) / error)
        rule_weights[rule] += alphas[round_index]
        correct_factor = 0.5 / (1 - error) / total_weight  # exp(−α), normalized
        error_factor = 0.5 / error / total_weight
    return len(alphas)
