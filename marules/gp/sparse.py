"""Titsias's variational approximation with m inducing points: O(n·m²) time, and O(m²) memory besides the data."""

import math
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray
from marules.gp.exact import Projection
from marules.gp.input_pairs import DiagonalPairs, InputPairs
from marules.gp.kernel_algebra import Kernel
from marules.gp.linear_algebra import call_lapack, iterate_blocks

_JITTER = 1e-9  # the fraction of the mean variance that is added to the diagonal of the inducing points' covariance
_NUGGET = 1e-8  # the fraction that is added to the noise variance, by which the bound divides


def select_inducing_points(x: FloatArray, count: int) -> FloatArray:
    """Return at most `count` distinct points of `x` by farthest-point sampling."""
    indices = [0]
    nearest_distances = np.full(len(x), np.inf)
    while len(indices) < count:
        differences = x - x[indices[-1]]
        np.minimum(nearest_distances, np.einsum("ij,ij->i", differences, differences), out=nearest_distances)
        if not nearest_distances.any():
            break
        indices.append(int(nearest_distances.argmax()))
    return x[indices]


class SparseRegression(NamedTuple):
    """Observations `y` at `x`, approximated through `inducing_points`."""

    x: FloatArray
    y: FloatArray
    inducing_points: FloatArray

    def compute_loss(self, kernel: Kernel) -> tuple[float, FloatArray]:
        """Return the negative lower bound on the log marginal likelihood under `kernel`, and its gradient."""
        posterior = self.compute_posterior(kernel)
        return -posterior.log_likelihood, posterior.compute_gradient()

    def compute_posterior(self, kernel: Kernel) -> SparsePosterior:
        """Condition the prior `kernel` on the observations."""
        return SparsePosterior(kernel, self.x, self.y, self.inducing_points)


class SparsePosterior:
    """The variational posterior.

    LLᵀ is the covariance of the inducing points u, the features are V = L⁻¹·K(u, x), and s is the noise variance.
    The precision of the feature weights is B = I + V·diag(1/s)·Vᵀ.
    """

    def __init__(self, kernel: Kernel, x: FloatArray, y: FloatArray, inducing_points: FloatArray) -> None:
        self.kernel = kernel
        self.x = x
        self.y = y
        self.inducing_points = inducing_points
        self.latent_variance = kernel.compute_covariance(DiagonalPairs(x))
        observed_variance = kernel.compute_covariance(DiagonalPairs(x, noise=True))
        self.noise_variance = observed_variance - self.latent_variance + _NUGGET * (observed_variance.mean() or 1.0)
        inducing_covariance = kernel.compute_covariance(InputPairs(inducing_points, inducing_points))
        identity = np.eye(len(inducing_points))
        jitter = _JITTER * (inducing_covariance.diagonal().mean() or 1.0)
        lower = np.linalg.cholesky(inducing_covariance + jitter * identity)
        self.inverse_lower = call_lapack("dtrtri", lower, lower=True)

        self.precision = identity.copy()
        projected_y = np.zeros(len(inducing_points))
        noise_deviation = np.sqrt(self.noise_variance)
        for block in iterate_blocks(len(x)):
            scaled_features = self._compute_features(x[block]) / noise_deviation[block]
            self.precision += scaled_features @ scaled_features.T
            projected_y += scaled_features @ (y[block] / noise_deviation[block])
        eigenvalues, eigenvectors = np.linalg.eigh(self.precision)
        eigenvalues = np.maximum(eigenvalues, 1.0)  # an eigenvalue below 1 is rounding error
        self.covariance_root = (eigenvectors / np.sqrt(eigenvalues)).T  # Rᵀ·R = B⁻¹
        whitened_y = self.covariance_root @ projected_y
        self.mean_weights = self.covariance_root.T @ whitened_y

        quadratic_term = y @ (y / self.noise_variance) - whitened_y @ whitened_y
        trace_term = (self.latent_variance / self.noise_variance).sum() - np.trace(self.precision - identity)
        log_determinant = np.log(2 * math.pi * self.noise_variance).sum() + np.log(eigenvalues).sum()
        self.log_likelihood = -float(quadratic_term + trace_term + log_determinant) / 2

    def _compute_features(self, x: FloatArray) -> FloatArray:
        return self.inverse_lower @ self.kernel.compute_covariance(InputPairs(self.inducing_points, x))

    def _backpropagate_weights(self, pairs: InputPairs, weights: FloatArray) -> list[float]:
        _, jacobian_product = self.kernel.evaluate_pairs(pairs)
        return jacobian_product(weights)

    def compute_gradient(self) -> FloatArray:
        """Return the gradient of the negative bound, by the chain rule through each covariance that it uses."""
        identity = np.eye(len(self.inducing_points))
        covariance_change = self.covariance_root.T @ self.covariance_root - identity
        correction_matrix = self.inverse_lower.T @ covariance_change
        weights = self.inverse_lower.T @ self.mean_weights
        gradient = np.zeros(len(self.kernel.get_free_parameters()))
        noise_gradient = np.empty(len(self.x))
        for block in iterate_blocks(len(self.x)):
            pairs = InputPairs(self.inducing_points, self.x[block])
            cross_covariance, jacobian_product = self.kernel.evaluate_pairs(pairs)
            features = self.inverse_lower @ cross_covariance
            noise = self.noise_variance[block]
            correction = correction_matrix @ features
            scaled_residuals = (self.y[block] - self.mean_weights @ features) / noise
            variance = self.latent_variance[block] + np.einsum("ij,ij->j", cross_covariance, correction)
            noise_gradient[block] = (1 / noise - scaled_residuals**2 - variance / noise**2) / 2
            gradient += jacobian_product(correction / noise - np.outer(weights, scaled_residuals))

        middle = self.precision - identity + covariance_change + np.outer(self.mean_weights, self.mean_weights)
        inducing_gradient = self.inverse_lower.T @ middle @ self.inverse_lower / 2
        inducing_gradient += _JITTER * inducing_gradient.diagonal().mean() * identity
        observed_gradient = noise_gradient + _NUGGET * noise_gradient.mean()
        latent_gradient = 0.5 / self.noise_variance - noise_gradient
        gradient += self._backpropagate_weights(
            InputPairs(self.inducing_points, self.inducing_points), inducing_gradient
        )
        gradient += self._backpropagate_weights(DiagonalPairs(self.x, noise=True), observed_gradient)
        return gradient + self._backpropagate_weights(DiagonalPairs(self.x), latent_gradient)

    def project_inputs(self, x: FloatArray) -> Projection:
        """Return the posterior at `x`."""
        features = self._compute_features(x)
        return Projection(self.mean_weights @ features, features, self.covariance_root @ features)

    def compute_leave_one_out(self) -> tuple[FloatArray, FloatArray]:
        """Return the error and the variance of each observation's prediction from all the others."""
        error, variance = np.empty((2, len(self.x)))
        for block in iterate_blocks(len(self.x)):
            mean, reduction, addition = self.project_inputs(self.x[block])
            leverage = (addition**2).sum(axis=0) / self.noise_variance[block]
            residual_fraction = np.maximum(1 - leverage, np.finfo(float).eps)
            unexplained_variance = np.maximum(self.latent_variance[block] - (reduction**2).sum(axis=0), 0)
            error[block] = (self.y[block] - mean) / residual_fraction
            variance[block] = self.noise_variance[block] / residual_fraction + unexplained_variance
        return error, variance
