"""Regresses log price on time over one window, both relative to the window's first close."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parameter_checks import check_integer
from marules.errors import LimitError
from marules.forecasting.kernel_spec import KERNEL_TYPES, KernelSpec, parse_kernel
from marules.forecasting.random_walk import MIN_DEVIATION, fit_random_walk, to_return_weights
from marules.forecasting.windows import MAX_WINDOW, MIN_WINDOW
from marules.gp import Kernel
from marules.gp.exact import ExactRegression
from marules.gp.input_pairs import to_points
from marules.gp.linear_algebra import solve_lower_triangular
from marules.gp.optimizer import optimize_hyperparameters
from marules.gp.process import MAX_EXACT_POINTS

# The level of each interval in percent, and its half-width in standard deviations.
INTERVAL_Z_SCORES = frozendict({level: NormalDist().inv_cdf(0.5 + level / 200) for level in (50, 80, 95)})
AUTO_KERNELS = (
    "wiener+white",
    "wiener+linear+white",
    "wiener+matern+white",
    "wiener+periodic+white",
    "matern(nu=0.5)+white",
)


class Forecaster(NamedTuple):
    """A fitted kernel. The inputs are the same in every window, so a forecast is a weighted sum of its returns."""

    name: str
    kernel: Kernel
    log_likelihood: float
    parameter_count: int  # the number of fitted hyperparameters
    weights: FloatArray  # returns x steps ahead; gives the mean change in log price from the last close
    deviations: FloatArray  # the standard deviation of a new observation at each step ahead

    @property
    def evidence(self) -> float:
        """The log marginal likelihood with the hyperparameters integrated out, by Schwarz's approximation (BIC).

        Without this penalty, a kernel with a free period is selected on most random walks.
        """
        return self.log_likelihood - self.parameter_count * math.log(len(self.weights)) / 2


@dataclass(frozen=True)
class ForecastModel:
    """`kernel` is a kernel expression or "auto", and `window` is the maximum number of closes in a fit."""

    kernel: str
    window: int

    def __post_init__(self) -> None:
        check_integer("window", self.window, MIN_WINDOW, MAX_WINDOW)
        if not self.is_random_walk() and self.window > MAX_EXACT_POINTS:
            raise LimitError(
                f"window is {self.window:,}, and the limit for the kernel {self.kernel} is {MAX_EXACT_POINTS:,}."
            )

    def parse_candidates(self) -> list[KernelSpec]:
        """Return the kernels to fit: several for "auto", and otherwise one."""
        is_auto = str(self.kernel).strip().lower() == "auto"
        return [parse_kernel(text) for text in (AUTO_KERNELS if is_auto else [self.kernel])]

    def is_random_walk(self) -> bool:
        """Return whether every candidate has the O(n log n) solver, about 1,000 times as fast as the dense one."""
        return all(spec.is_random_walk() for spec in self.parse_candidates())

    def fit(self, returns: FloatArray, steps: IndexArray) -> list[Forecaster]:
        """Fit each candidate to one window's log `returns`, to forecast `steps` ahead. Highest evidence first."""
        forecasters = []
        for spec in self.parse_candidates():
            fit_kernel = _fit_random_walk_kernel if spec.is_random_walk() else _fit_dense_kernel
            forecasters.append(fit_kernel(spec, returns, steps))
        return sorted(forecasters, key=lambda forecaster: -forecaster.evidence)


def _fit_random_walk_kernel(spec: KernelSpec, returns: FloatArray, steps: IndexArray) -> Forecaster:
    names = [primitive.name for primitive in spec.iterate_primitives()]
    fit = fit_random_walk(returns, has_drift="linear" in names, has_noise="white" in names)
    variance_ratios = {"wiener": 1.0, "linear": fit.drift_ratio, "white": fit.noise_ratio}
    terms = [KERNEL_TYPES[name](amplitude=math.sqrt(variance_ratios[name] * fit.step_variance)) for name in names]
    times = (len(returns) + steps).astype(np.float64)
    weights = np.outer(fit.weights, 1 + fit.drift_ratio * times) - 1
    variance = fit.compute_change_variance(times - fit.effective_length) + fit.noise_ratio * fit.step_variance
    return Forecaster(str(spec), sum(terms[1:], terms[0]), fit.log_likelihood, len(names), weights, np.sqrt(variance))


def _fit_dense_kernel(spec: KernelSpec, returns: FloatArray, steps: IndexArray) -> Forecaster:
    # The first close is the origin. As an observation, it would make the likelihood unbounded at zero noise.
    regression = ExactRegression(to_points(np.arange(1, len(returns) + 1)), np.cumsum(returns))
    initial_kernel = spec.build_initial_kernel(returns)
    kernel = optimize_hyperparameters(regression.compute_loss, initial_kernel, tolerance=0.1)
    posterior = regression.compute_posterior(kernel)
    future_times = to_points(len(returns) + steps)
    reduction = posterior.project_inputs(future_times).reduction
    weights = to_return_weights(solve_lower_triangular(posterior.lower, reduction, transpose=True)) - 1
    variance = kernel(future_times).diagonal() - (reduction**2).sum(axis=0)
    deviations = np.sqrt(np.maximum(variance, MIN_DEVIATION**2))
    parameter_count = len(initial_kernel.get_free_parameters())
    return Forecaster(str(spec), kernel, posterior.log_likelihood, parameter_count, weights, deviations)
