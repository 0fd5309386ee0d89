"""The marginal likelihood of Linear + RBF + White over distinct rows of ±1, and its derivatives.

Both kernels depend only on the Hamming distance, so each is a table over that distance. In units of the noise variance
σ², the mean returns of the distinct rows have the covariance C = table[distance] + diag(1 / count), and the optimal σ²
has a closed form. That leaves three hyperparameters: the variances of Linear and of RBF at a row, divided by σ², and
the length of RBF, divided by the square root of the number of rules.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray, IndexArray
from marules.combiners.gaussian_process import kernels, lapack
from marules.combiners.gaussian_process.basis import MAX_BASIS_ROWS
from marules.combiners.gaussian_process.kernels import DistanceArray, MatrixArray
from marules.gp.linear_algebra import iterate_blocks

LOWER_BOUNDS = np.array([1e-5, 1e-5, 0.01])
UPPER_BOUNDS = np.array([1e5, 1e5, 100.0])

_MIN_SINGLE_PRECISION_ROWS = 200  # smaller factorisations gain nothing from single precision
_MAX_SINGLE_PRECISION_CONDITION = 1e4
_MIN_EXPONENT = -50  # keeps products in single precision from being subnormal, which is slow
_PROBE_COUNT = 64
_SUM_BUFFER_SIZE = 40_000  # fits the processor cache


class Solution(NamedTuple):
    """The model at one value of the `hyperparameters`."""

    hyperparameters: FloatArray
    lower: MatrixArray  # LLᵀ = C
    weights: FloatArray  # C⁻¹·means
    noise_variance: float  # σ²
    gain: float  # the log likelihood minus that of pure noise


class Likelihood:
    """The likelihood of `returns`, each observed at the basis row given by `basis_indices`."""

    def __init__(
        self, distances: DistanceArray, rule_count: int, basis_indices: IndexArray, returns: FloatArray
    ) -> None:
        self.distances = distances
        self.observation_count = len(returns)
        self.counts = np.bincount(basis_indices).astype(np.float64)
        self.means = np.bincount(basis_indices, returns) / self.counts
        self.within_squares = float(np.sum((returns - self.means[basis_indices]) ** 2))
        self.total_variance = float(np.mean(returns**2)) or 1e-30
        self.min_variance = 1e-12 * self.total_variance
        self.noise_log_likelihood = -len(returns) * (1 + math.log(2 * math.pi * self.total_variance)) / 2
        self.rule_count = rule_count
        self.linear_table = 1 - _scale_distances(rule_count)

    def compute_rbf_table(self, length: float | FloatArray) -> FloatArray:
        """Return the RBF kernel of variance 1 by distance; a row per length if `length` is an array."""
        return _compute_rbf_table(self.rule_count, length)

    def get_grid_tables(self, lengths: tuple[float, ...]) -> FloatArray:
        """Return `compute_rbf_table` of `lengths`, which are the same in every fit."""
        return _compute_grid_tables(self.rule_count, lengths)

    def compute_table(self, hyperparameters: FloatArray) -> FloatArray:
        """Return the covariance of the latent function by distance, in units of σ²."""
        linear_variance, rbf_variance, length = hyperparameters
        return linear_variance * self.linear_table + rbf_variance * self.compute_rbf_table(length)

    def select_precision(self, hyperparameters: FloatArray) -> type[np.floating]:
        """Return single precision if C is large and well conditioned at `hyperparameters`, and otherwise double."""
        condition_bound = hyperparameters[:2].sum() * self.observation_count
        is_large = len(self.counts) >= _MIN_SINGLE_PRECISION_ROWS
        return np.float32 if is_large and condition_bound <= _MAX_SINGLE_PRECISION_CONDITION else np.float64

    def solve_model(self, hyperparameters: FloatArray, needs_double: bool = False) -> Solution:
        """Factorise C at `hyperparameters`, in double precision if `needs_double`."""
        table = self.compute_table(hyperparameters)
        size = len(self.counts)
        matrix = np.empty((size, size), np.float64 if needs_double else self.select_precision(hyperparameters))
        kernels.fill_from_table(self.distances, table.astype(matrix.dtype), matrix)
        matrix.reshape(-1)[:: size + 1] += 1 / self.counts
        lower = matrix.T
        lapack.factorize_in_place(lower)
        scale = math.sqrt(self.total_variance)  # keeps any unit of the returns within single precision's range
        whitened = lapack.solve_triangular(lower, self.means / scale)
        weights = scale * lapack.solve_triangular(lower, whitened, transpose=True).astype(np.float64)
        squares = float(weights @ self.means) + self.within_squares
        variance = max(squares / self.observation_count, self.min_variance)
        log_determinant = float(np.log(lower.diagonal().astype(np.float64) ** 2 * self.counts).sum())
        variance_term = self.observation_count * (math.log(variance / self.total_variance) - 1)
        return Solution(
            hyperparameters, lower, weights, variance, -(squares / variance + variance_term + log_determinant) / 2
        )

    def sum_inverse_by_distance(self, lower: MatrixArray, is_estimated: bool) -> FloatArray:
        """Return the entries of C⁻¹ summed by distance, whose product with a table T is the trace of C⁻¹·T[distance].

        `lower` is L. If `is_estimated`, C⁻¹ = E[L⁻ᵀzzᵀL⁻¹] is averaged over fixed random signs z (Hutchinson's
        estimator). With p probes, that moves the maximum by about 1/√p of a standard error.
        """
        if is_estimated:
            probes = _draw_probes()[: len(self.counts)]
            inverse = lapack.compute_gram_matrix(lapack.solve_triangular(lower, probes, transpose=True))
        else:
            inverse = lapack.compute_inverse(lower)
        sums = np.zeros(self.rule_count + 1)
        kernels.sum_by_distance(self.distances, inverse.T, sums)
        return sums

    def sum_products_by_distance(self, vector: FloatArray) -> FloatArray:
        """Return the entries of `vector`·`vector`ᵀ summed by distance."""
        sums = np.zeros(self.rule_count + 1)
        kernels.sum_products_by_distance(self.distances, vector, sums)
        return sums

    def multiply_tables(self, tables: FloatArray, vector: FloatArray, precision: type[np.floating]) -> FloatArray:
        """Return the matrix whose column k is `tables[k]`[distance]·`vector`, computed in `precision`."""
        products = np.empty((len(vector), len(tables)))
        sums = np.empty((max(_SUM_BUFFER_SIZE // tables.shape[1], 1), tables.shape[1]), precision)
        columns = np.array(tables.T, precision, order="C")
        terms = vector.astype(precision)
        for block in iterate_blocks(len(vector), len(sums)):
            distances = self.distances[block]
            kernels.sum_rows_by_distance(distances, terms, sums)
            products[block] = sums[: len(distances)] @ columns
        return products


def _scale_distances(rule_count: int) -> FloatArray:
    """Return r² / (2·`rule_count`), which is 1 − x·x′ / `rule_count`, for each Hamming distance."""
    return np.arange(rule_count + 1, dtype=np.float64) * (2 / rule_count)


def _compute_rbf_table(rule_count: int, length: ArrayLike) -> FloatArray:
    return np.exp(np.maximum(np.multiply.outer(-1 / np.square(length), _scale_distances(rule_count)), _MIN_EXPONENT))


_compute_grid_tables = lru_cache(maxsize=2)(_compute_rbf_table)


@cache
def _draw_probes() -> MatrixArray:
    """Return random signs Z with a row per basis row, scaled so that the expected value of ZZᵀ is the identity."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (MAX_BASIS_ROWS, _PROBE_COUNT))
    return np.asfortranarray(signs / math.sqrt(_PROBE_COUNT), np.float32)
