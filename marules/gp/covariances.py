"""The primitive kernels. Below, r is the distance between two inputs, a the amplitude and l the length."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
lazy from scipy.special import kv

from marules._internal.arrays import FloatArray
from marules.errors import DataError, OptionError
from marules.gp.input_pairs import InputPairs
from marules.gp.kernel_algebra import PrimitiveKernel, ShapeDerivatives

_MAX_NU = 25  # above it the Bessel function overflows near r = 0, and the kernel is almost RBF


def _compute_floored_exp(exponent: FloatArray) -> FloatArray:
    """Return exp(`exponent`), in place, with a floor of 1e-100: near-underflow values slow down a factorisation."""
    return np.exp(np.maximum(exponent, -230.0, out=exponent), out=exponent)


def _compute_rbf(pairs: InputPairs, length: float) -> tuple[FloatArray, ShapeDerivatives]:
    shape = _compute_floored_exp(pairs.squared_distances * (-0.5 / length**2))
    return shape, {"length": lambda: shape * pairs.squared_distances * length**-2}


@dataclass(frozen=True, repr=False)
class RBF(PrimitiveKernel):
    """a²·exp(−r² / 2l²): smooth functions."""

    length: float = 1.0
    amplitude: float = 1.0

    def compute_shape(self, pairs: InputPairs) -> tuple[FloatArray, ShapeDerivatives]:
        return _compute_rbf(pairs, self.length)


@dataclass(frozen=True, repr=False)
class Linear(PrimitiveKernel):
    """a²·x·x′: straight lines through the origin."""

    amplitude: float = 1.0

    def compute_shape(self, pairs: InputPairs) -> tuple[FloatArray, ShapeDerivatives]:
        return pairs.dot_products, {}


@dataclass(frozen=True, repr=False)
class Wiener(PrimitiveKernel):
    """a²·min(x, x′), multiplied over the dimensions: a random walk that is 0 at x = 0."""

    amplitude: float = 1.0

    def compute_shape(self, pairs: InputPairs) -> tuple[FloatArray, ShapeDerivatives]:
        if (minimum := min(pairs.x.min(), pairs.y.min())) < 0:
            raise DataError(f"Wiener needs inputs of 0 or more, and one is {minimum:g}. Count x from its start.")
        return pairs.minimum_products, {}


@dataclass(frozen=True, repr=False)
class White(PrimitiveKernel):
    """a² for an observation with itself: noise, which is not part of the latent function."""

    amplitude: float = 1.0

    def compute_shape(self, pairs: InputPairs) -> tuple[FloatArray, ShapeDerivatives]:
        return pairs.identity, {}


@dataclass(frozen=True, repr=False)
class Periodic(PrimitiveKernel):
    """a²·exp(−2·Σ sin²(π(xᵢ − x′ᵢ) / period) / l²): functions that repeat along each dimension."""

    length: float = 1.0
    period: float = 1.0
    amplitude: float = 1.0

    def compute_shape(self, pairs: InputPairs) -> tuple[FloatArray, ShapeDerivatives]:
        # With u, v the phases, 2·sin²((u − v) / 2) = 1 − cos u·cos v − sin u·sin v: a sine per point, not per pair.
        u, v = ((points - pairs.x[0]) * (2 * math.pi / self.period) for points in (pairs.x, pairs.y))
        cos_u, sin_u, cos_v, sin_v = np.cos(u), np.sin(u), np.cos(v), np.sin(v)
        phase_distance = np.maximum(
            u.shape[1] - pairs.multiply_features(np.hstack([cos_u, sin_u]), np.hstack([cos_v, sin_v])), 0
        )
        shape = _compute_floored_exp(phase_distance / -(self.length**2))

        def compute_period_derivative() -> FloatArray:
            left = np.hstack([u * sin_u, -u * cos_u, -sin_u, cos_u])
            right = np.hstack([cos_v, sin_v, v * cos_v, v * sin_v])
            return shape * pairs.multiply_features(left / self.length**2, right)  # Σ (u − v)·sin(u − v) / l²

        return shape, {
            "length": lambda: shape * phase_distance * (2 / self.length**2),
            "period": compute_period_derivative,
        }


@dataclass(frozen=True, repr=False)
class RationalQuadratic(PrimitiveKernel):
    """a²·(1 + r² / 2αl²)^−α: a mixture of RBF kernels of many lengths."""

    length: float = 1.0
    alpha: float = 1.0
    amplitude: float = 1.0

    def compute_shape(self, pairs: InputPairs) -> tuple[FloatArray, ShapeDerivatives]:
        ratio = pairs.squared_distances / (2 * self.alpha * self.length**2)
        log_base = np.log1p(ratio)
        shape = _compute_floored_exp(-self.alpha * log_base)
        return shape, {
            "length": lambda: 2 * self.alpha * shape * ratio / (1 + ratio),
            "alpha": lambda: self.alpha * shape * (ratio / (1 + ratio) - log_base),
        }


@dataclass(frozen=True, repr=False)
class Matern(PrimitiveKernel):
    """a²·2^(1−ν)·z^ν·K_ν(z) / Γ(ν) with z = √(2ν)·r / l: rough for a small ν, RBF for ν = inf. ν is never fitted."""

    length: float = 1.0
    nu: float = 1.5
    amplitude: float = 1.0
    constant_names = ("nu",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.nu, Real) or not (0.01 <= self.nu <= _MAX_NU or self.nu == math.inf):
            raise OptionError(f"the nu of Matern is {self.nu!r}, and must be from 0.01 to {_MAX_NU}, or inf.")

    def compute_shape(self, pairs: InputPairs) -> tuple[FloatArray, ShapeDerivatives]:
        if self.nu == math.inf:
            return _compute_rbf(pairs, self.length)
        z = pairs.distances * (math.sqrt(2 * self.nu) / self.length)
        if self.nu not in (0.5, 1.5, 2.5):
            return self._compute_bessel_shape(z)
        decay = _compute_floored_exp(-z)
        if self.nu == 0.5:
            return decay, {"length": lambda: z * decay}
        if self.nu == 1.5:
            return (1 + z) * decay, {"length": lambda: z * z * decay}
        return (1 + z + z * z / 3) * decay, {"length": lambda: z * z * (1 + z) * decay / 3}

    def _compute_bessel_shape(self, z: FloatArray) -> tuple[FloatArray, ShapeDerivatives]:
        is_distinct = z > 0
        clipped_z = np.clip(z, 10 ** (-250 / max(self.nu, 1)), 700)
        prefactor = 2 ** (1 - self.nu) / math.gamma(self.nu) * clipped_z**self.nu
        shape = np.where(is_distinct, prefactor * kv(self.nu, clipped_z), 1.0)
        return shape, {"length": lambda: is_distinct * prefactor * clipped_z * kv(self.nu - 1, clipped_z)}
