"""The pairs of inputs at which a kernel is evaluated, with their cached distances and dot products."""

from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.linalg.blas import dgemm
lazy from scipy.spatial.distance import cdist

from marules._internal.arrays import FloatArray
from marules.errors import DataError
from marules.gp.linear_algebra import call_lapack

_MAX_MAGNITUDE = 1e50  # the square of a product of two such numbers is still finite


def to_finite_array(name: str, values: ArrayLike) -> FloatArray:
    """Return a validated float copy of `values`. `name` identifies the argument in errors."""
    try:
        array = np.array(values, np.float64, ndmin=1)
    except TypeError, ValueError:
        raise DataError(f"{name} must hold numbers only, in rows of equal length.") from None
    is_valid = np.abs(array) <= _MAX_MAGNITUDE
    if not is_valid.all():
        index = tuple(np.argwhere(~is_valid)[0])
        raise DataError(f"{name} holds {array[index]} at row {index[0]}. Drop that row, or scale {name}.")
    return array


def to_points(x: ArrayLike) -> FloatArray:
    """Return `x` with one row per point. A flat array holds one-dimensional points."""
    array = to_finite_array("x", x)
    if array.ndim > 2 or not array.size:
        raise DataError(f"x needs a row per point and a column per dimension, but its shape is {array.shape}.")
    return array.reshape(len(array), -1)


class InputPairs:
    """Every point of `x` with every point of `y`, as a matrix. With `noise`, both are the same observations."""

    def __init__(self, x: FloatArray, y: FloatArray, noise: bool = False) -> None:
        if x.shape[1] != y.shape[1]:
            raise DataError(f"inputs of {x.shape[1]} and of {y.shape[1]} dimensions cannot be compared.")
        self.x = x
        self.y = y
        self.noise = noise

    def _pack_matrix(self, matrix: Any) -> FloatArray:
        return matrix

    def multiply_features(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """Return, per pair, the dot product of the features `left` of x and the features `right` of y."""
        return self._pack_matrix(left @ right.T)

    @cached_property
    def dot_products(self) -> FloatArray:
        return self.multiply_features(self.x, self.y)

    @cached_property
    def squared_distances(self) -> FloatArray:
        return self._pack_matrix(cdist(self.x, self.y, "sqeuclidean"))

    @cached_property
    def distances(self) -> FloatArray:
        return np.sqrt(self.squared_distances)

    @cached_property
    def minimum_products(self) -> FloatArray:
        """min(x, y), multiplied over the dimensions."""
        return self._pack_matrix(reduce(np.multiply, map(np.minimum.outer, self.x.T, self.y.T, strict=True)))

    @cached_property
    def identity(self) -> FloatArray:
        """1 where an observation is paired with itself, and 0 elsewhere."""
        return self._pack_matrix(np.eye(len(self.x)) if self.noise else np.zeros((len(self.x), len(self.y))))


class TrianglePairs(InputPairs):
    """Each pair of observations once, in LAPACK's rectangular full packed format, which halves the work."""

    def __init__(self, x: FloatArray) -> None:
        super().__init__(x, x, noise=True)
        self.diagonal_indices = np.flatnonzero(self.identity != 0)

    def _pack_matrix(self, matrix: Any) -> FloatArray:
        return call_lapack("dtrttf", matrix.T, uplo="L")

    def multiply_features(self, left: FloatArray, right: FloatArray) -> FloatArray:
        # SciPy's BLAS rather than NumPy's, so that the same threads serve this product and the factorisations.
        return self._pack_matrix(dgemm(1.0, right, left, trans_b=True).T)


class DiagonalPairs(InputPairs):
    """Each point of `x` with itself."""

    def __init__(self, x: FloatArray, noise: bool = False) -> None:
        super().__init__(x, x, noise)
        self.squared_distances = np.zeros(len(x))
        self.identity = np.full(len(x), float(noise))

    def multiply_features(self, left: FloatArray, right: FloatArray) -> FloatArray:
        return np.einsum("ij,ij->i", left, right)

    @cached_property
    def minimum_products(self) -> FloatArray:
        return self.x.prod(axis=1)
