"""The exact posterior, by Cholesky factorisation: O(n³) time and O(n²) memory for n points."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import lapack

from marules._internal.arrays import FloatArray
from marules.errors import DataError
from marules.gp.input_pairs import DiagonalPairs, InputPairs, TrianglePairs
from marules.gp.kernel_algebra import Kernel
from marules.gp.linear_algebra import call_lapack, solve_lower_triangular

# Fractions of the mean variance that are added to the diagonal, in turn, until the factorisation succeeds.
_JITTERS = (1e-10, 1e-8, 1e-6, 1e-4, 1e-2)


class Projection(NamedTuple):
    """The posterior at some inputs. Its covariance is the prior's − reductionᵀ·reduction + additionᵀ·addition."""

    mean: FloatArray
    reduction: FloatArray
    addition: FloatArray


class PackedCholesky:
    """LLᵀ = K + jitter for `kernel` on `pairs`, in packed format. A kernel with enough noise gets no jitter."""

    def __init__(self, kernel: Kernel, pairs: TrianglePairs) -> None:
        self.size = len(pairs.x)
        self._diagonal_indices = pairs.diagonal_indices
        observed_variance = kernel.compute_covariance(DiagonalPairs(pairs.x, noise=True))
        noise_variance = observed_variance - kernel.compute_covariance(DiagonalPairs(pairs.x))
        scale = observed_variance.mean() or 1.0
        jitters = (0.0, *_JITTERS) if noise_variance.min() > _JITTERS[0] * scale else _JITTERS
        for jitter in jitters:
            self._jitter = jitter
            values, self._jacobian_product = kernel.evaluate_pairs(pairs)
            values[self._diagonal_indices] += jitter * scale
            self.packed, info = lapack.dpftrf(self.size, values, uplo="L", overwrite_a=True)
            self.log_determinant = math.nan if info else 2 * float(np.log(self.packed[self._diagonal_indices]).sum())
            if math.isfinite(self.log_determinant):
                return
        raise DataError(f"the covariances under {kernel} cannot be factorised. Scale x and the kernel nearer to 1.")

    def solve_system(self, right: FloatArray) -> FloatArray:
        """Return (LLᵀ)⁻¹·`right` for a vector `right`."""
        return call_lapack("dpftrs", self.size, self.packed, right[:, None], uplo="L")[:, 0]

    def unpack_factor(self) -> FloatArray:
        """Return L as a square array."""
        return np.tril(call_lapack("dtfttr", self.size, self.packed, uplo="L"))

    def compute_gradient(self, weights: FloatArray) -> FloatArray:
        """Return the gradient of ½·Σ W∘(K + jitter). `weights` is the symmetric W, packed, and is overwritten."""
        diagonal = weights[self._diagonal_indices]
        weights[self._diagonal_indices] = (diagonal + self._jitter * diagonal.mean()) / 2
        return np.array(self._jacobian_product(weights))


class ExactRegression:
    """Observations `y` at `x`, with the distances cached for evaluation under many kernels."""

    def __init__(self, x: FloatArray, y: FloatArray) -> None:
        self.pairs = TrianglePairs(x)
        self.y = y

    def _compute_loss_and_weights(self, cholesky: PackedCholesky) -> tuple[float, FloatArray]:
        weights = cholesky.solve_system(self.y)
        loss = (float(self.y @ weights) + cholesky.log_determinant + len(self.y) * math.log(2 * math.pi)) / 2
        return loss, weights

    def compute_loss(self, kernel: Kernel) -> tuple[float, FloatArray]:
        """Return the negative log marginal likelihood under `kernel`, and its gradient ½·Σ (K⁻¹ − ααᵀ)∘∂K, α = K⁻¹y."""
        cholesky = PackedCholesky(kernel, self.pairs)
        loss, weights = self._compute_loss_and_weights(cholesky)
        inverse = call_lapack("dpftri", cholesky.size, cholesky.packed, uplo="L", overwrite_a=True)
        difference = lapack.dsfrk(cholesky.size, 1, -1.0, weights[:, None], 1.0, inverse, uplo="L", overwrite_c=True)
        return loss, cholesky.compute_gradient(difference)

    def compute_posterior(self, kernel: Kernel) -> ExactPosterior:
        """Condition the prior `kernel` on the observations."""
        cholesky = PackedCholesky(kernel, self.pairs)
        loss, weights = self._compute_loss_and_weights(cholesky)
        return ExactPosterior(kernel, self.pairs.x, cholesky.unpack_factor(), weights, -loss)


class ExactPosterior(NamedTuple):
    """The posterior given observations y at `points`: `lower` is the Cholesky factor of K, and `weights` is K⁻¹y."""

    kernel: Kernel
    points: FloatArray
    lower: FloatArray
    weights: FloatArray
    log_likelihood: float

    def project_inputs(self, x: FloatArray) -> Projection:
        """Return the posterior at `x`."""
        cross_covariance = self.kernel.compute_covariance(InputPairs(x, self.points))
        reduction = solve_lower_triangular(self.lower, cross_covariance.T)
        return Projection(cross_covariance @ self.weights, reduction, np.empty((0, len(x))))

    def compute_leave_one_out(self) -> tuple[FloatArray, FloatArray]:
        """Return the error and the variance of each observation's prediction from all the others."""
        variance = 1 / np.diag(call_lapack("dpotri", self.lower, lower=True))
        return self.weights * variance, variance
