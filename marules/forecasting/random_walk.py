"""Wiener + Linear + White on the times t = 1..n, fitted exactly in O(n log n).

The eigenvectors of the matrix min(t, t′) are sines. In their basis K = σ²·(D + b·uuᵀ), where D = Λ + ρ is diagonal and
u is t itself. Given the noise ratio ρ, the optimal σ and b have closed forms, so the search is one-dimensional.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray

MIN_DEVIATION = 1e-9  # the standard deviation assigned to a constant price

_LOG_RATIO_STEP = 0.125
_NOISE_RATIOS = np.append(0.0, np.exp(np.arange(-9.0, 19.0, _LOG_RATIO_STEP)))


class RandomWalkFit(NamedTuple):
    """A fitted window. With g = `weights`·(its log returns), the posterior mean at a time T ≥ n is (1 + bT)·g."""

    step_variance: float  # σ²
    drift_ratio: float  # b
    noise_ratio: float  # ρ
    effective_length: float  # uᵀD⁻¹u: the equivalent number of noiseless steps
    weights: FloatArray
    log_likelihood: float

    def compute_change_variance(self, bars: FloatArray | float) -> FloatArray | float:
        """Return the variance of the latent function's change over the next `bars` bars."""
        drift_term = bars**2 * self.drift_ratio / (1 + self.drift_ratio * self.effective_length)
        return self.step_variance * (bars + drift_term)


class _NoiseGrid(NamedTuple):
    """The terms that depend on the window's length and on the noise ratio (one row each), but not on the prices."""

    eigenvalues: FloatArray  # Λ
    times: FloatArray  # u, in the sine basis
    inverse_diagonals: FloatArray  # D⁻¹
    log_determinants: FloatArray
    effective_lengths: FloatArray


def fit_random_walk(returns: FloatArray, has_drift: bool = True, has_noise: bool = True) -> RandomWalkFit:
    """Maximise the marginal likelihood of the cumulated log `returns`.

    `has_drift` includes the Linear term, and `has_noise` the White term.
    """
    path = _transform_to_sines(np.cumsum(returns))
    grid = _build_search_grid(len(returns))
    noise_ratio = _interpolate_best_ratio(_compute_profile_loss(grid, path, has_drift)[0]) if has_noise else 0.0
    optimum = _build_noise_grid(grid.eigenvalues, grid.times, np.array([noise_ratio]))
    loss, variance, drift_ratio = (float(values[0]) for values in _compute_profile_loss(optimum, path, has_drift))
    effective_length = float(optimum.effective_lengths[0])
    path_weights = _transform_from_sines(optimum.inverse_diagonals[0] * grid.times)
    weights = to_return_weights(path_weights / (1 + drift_ratio * effective_length))
    return RandomWalkFit(variance, drift_ratio, noise_ratio, effective_length, weights, -loss)


def to_return_weights(path_weights: FloatArray) -> FloatArray:
    """Convert `path_weights`, on a path that starts from 0, to the equivalent weights on its steps."""
    return np.cumsum(path_weights[::-1], axis=0)[::-1]


def _build_noise_grid(eigenvalues: FloatArray, times: FloatArray, noise_ratios: FloatArray) -> _NoiseGrid:
    inverse = 1 / (eigenvalues + noise_ratios[:, None])
    return _NoiseGrid(eigenvalues, times, inverse, -np.log(inverse).sum(axis=1), inverse @ times**2)


@lru_cache(maxsize=2)
def _build_search_grid(size: int) -> _NoiseGrid:
    eigenvalues = (2 * np.sin(np.arange(1, 2 * size, 2) * (math.pi / (4 * size + 2)))) ** -2
    return _build_noise_grid(eigenvalues, _transform_to_sines(np.arange(1.0, size + 1)), _NOISE_RATIOS)


def _compute_profile_loss(
    grid: _NoiseGrid, path: FloatArray, has_drift: bool
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return, for each noise ratio of `grid`, the negative log likelihood at the optimal σ² and b, then σ² and b."""
    size = len(path)
    total_squares = grid.inverse_diagonals @ path**2
    drift_squares = (grid.inverse_diagonals @ (path * grid.times)) ** 2 / grid.effective_lengths
    # The drift has a positive variance only if its direction explains more than an average direction does.
    uses_drift = (drift_squares * size > total_squares) & has_drift
    variance = np.where(uses_drift, (total_squares - drift_squares) / (size - 1), total_squares / size)
    min_variance = np.maximum(1e-14 * total_squares, MIN_DEVIATION**2 / (1 + 1 / grid.inverse_diagonals[:, -1]))
    variance = np.maximum(variance, min_variance)
    inflation = np.where(uses_drift, np.maximum(drift_squares / variance, 1), 1)  # 1 + b·uᵀD⁻¹u
    quadratic_term = (np.maximum(total_squares - drift_squares, 0) + drift_squares / inflation) / variance
    loss = (quadratic_term + size * np.log(2 * math.pi * variance) + grid.log_determinants + np.log(inflation)) / 2
    return loss, variance, (inflation - 1) / grid.effective_lengths


def _interpolate_best_ratio(losses: FloatArray) -> float:
    """Return the noise ratio at the vertex of the parabola through the lowest of `losses` and its neighbours."""
    index = int(losses.argmin())
    if not 1 < index < len(losses) - 1:
        return float(_NOISE_RATIOS[index])
    before, best, after = losses[index - 1 : index + 2]
    log_offset = _LOG_RATIO_STEP * (before - after) / (2 * ((before - best) + (after - best)))
    return float(_NOISE_RATIOS[index] * math.exp(log_offset))


def _transform_to_sines(values: FloatArray) -> FloatArray:
    """Return the coordinates of `values` in the normalised eigenvectors sin((2k − 1)·t·π / (2n + 1))."""
    size = len(values)
    return np.fft.rfft(np.append(0.0, values), 4 * size + 2).imag[1 : 2 * size : 2] * (-2 / math.sqrt(2 * size + 1))


def _transform_from_sines(coordinates: FloatArray) -> FloatArray:
    size = len(coordinates)
    padded = np.zeros(4 * size + 2)
    padded[1 : 2 * size : 2] = coordinates
    return np.fft.rfft(padded).imag[1 : size + 1] * (-2 / math.sqrt(2 * size + 1))
