"""Bounded maximisation of the marginal likelihood over a kernel's hyperparameters."""

from collections.abc import Callable
from operator import itemgetter

import numpy as np
lazy from scipy.optimize import minimize

from marules._internal.arrays import FloatArray
from marules.gp.kernel_algebra import Kernel

type LossFunction = Callable[[Kernel], tuple[float, FloatArray]]

_RESTART_DEVIATION = 1.5  # the standard deviation of a restart's offset in each log hyperparameter


def optimize_hyperparameters(
    compute_loss: LossFunction,
    kernel: Kernel,
    tolerance: float,
    restarts: int = 0,
    seed: int = 0,
    approximate_loss: LossFunction | None = None,
) -> Kernel:
    """Return the kernel with the lowest loss among descents from `kernel` and from `restarts` random points near it.

    A descent stops when no partial derivative exceeds `tolerance`, or a step gains less than `tolerance` / 1000.
    If `approximate_loss` is given, the descents use it, and the best result is refined on `compute_loss`.
    """
    if not kernel.get_free_parameters():
        return kernel
    initial, low, high = np.log(kernel.get_free_parameters()).T
    offsets = np.random.default_rng(seed).normal(0, _RESTART_DEVIATION, (restarts, len(initial)))
    starts = np.clip([initial, *(initial + offsets)], low, high)
    minima = [_minimize_loss(approximate_loss or compute_loss, kernel, start, tolerance) for start in starts]
    _, log_values = min(minima, key=itemgetter(0))
    if approximate_loss:
        _, log_values = _minimize_loss(compute_loss, kernel, log_values, 100 * tolerance)
    return _replace_log_parameters(kernel, log_values)


def _replace_log_parameters(kernel: Kernel, log_values: FloatArray) -> Kernel:
    return kernel.replace_free_parameters(iter(np.exp(log_values)))


def _minimize_loss(
    compute_loss: LossFunction, kernel: Kernel, start: FloatArray, tolerance: float
) -> tuple[float, FloatArray]:
    """Run L-BFGS-B from the log hyperparameters `start`, and return the final loss and log hyperparameters."""
    initial_loss, initial_gradient = compute_loss(_replace_log_parameters(kernel, start))
    # The first step of L-BFGS-B equals the gradient. Unscaled, it reaches the bounds, where the loss is flat.
    scale = max(float(np.abs(initial_gradient).max()), 1.0)

    def compute_scaled_loss(log_values: FloatArray) -> tuple[float, FloatArray]:
        if np.array_equal(log_values, start):
            return 0.0, initial_gradient / scale
        loss, gradient = compute_loss(_replace_log_parameters(kernel, log_values))
        return (loss - initial_loss) / scale, gradient / scale

    options = {"gtol": tolerance / scale, "ftol": tolerance / scale / 1000, "maxfun": 500, "maxcor": 20}
    bounds = np.log(kernel.get_free_parameters())[:, 1:]
    result = minimize(compute_scaled_loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return initial_loss + result.fun * scale, result.x
