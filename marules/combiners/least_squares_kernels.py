"""Ridge regression by conjugate gradients, on switch points."""

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.jit import compile_kernel
from marules.rules.matrix_kernels import EdgeArray, combine_rules, multiply_transposed

_RELATIVE_TOLERANCE = 1e-11
_MAX_ITERATIONS = 10_000


@compile_kernel(allocates=True, error_model="numpy")
def solve_ridge(
    offsets: IndexArray, edges: EdgeArray, counts: FloatArray, penalty: float, residual: FloatArray, weights: FloatArray
) -> bool:
    """Solve (Sᵀ·diag(`counts`)·S + `penalty`)·w = `residual` into the zeroed `weights`. Return whether it converged.

    `residual` is overwritten.
    """
    direction = np.empty(len(weights))
    squared_norm = 0.0
    for rule in range(len(weights)):
        direction[rule] = residual[rule]
        squared_norm += residual[rule] * residual[rule]
    threshold = squared_norm * _RELATIVE_TOLERANCE * _RELATIVE_TOLERANCE
    for _ in range(_MAX_ITERATIONS):
        if squared_norm <= threshold:
            return True
        predictions = combine_rules(offsets, edges, direction, len(counts))
        for row in range(len(counts)):
            predictions[row] *= counts[row]
        product = multiply_transposed(offsets, edges, predictions)
        curvature = 0.0
        for rule in range(len(weights)):
            product[rule] += penalty * direction[rule]
            curvature += product[rule] * direction[rule]
        step = squared_norm / curvature
        previous_norm = squared_norm
        squared_norm = 0.0
        for rule in range(len(weights)):
            weights[rule] += step * direction[rule]
            residual[rule] -= step * product[rule]
            squared_norm += residual[rule] * residual[rule]
        for rule in range(len(weights)):
            direction[rule] = residual[rule] + squared_norm / previous_norm * direction[rule]
    return False
