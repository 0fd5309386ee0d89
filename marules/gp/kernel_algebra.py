"""Base classes of kernels: validated hyperparameters, their bounds and gradients, sums and products."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray
from marules.errors import OptionError, check_known_names
from marules.gp.input_pairs import InputPairs, to_points

# Maps weights over the pairs to the gradient of Σ weight·k with respect to the logs of the free hyperparameters.
type VectorJacobianProduct = Callable[[FloatArray], list[float]]
# Maps a hyperparameter's name to a function that computes the derivative of the shape with respect to its log.
type ShapeDerivatives = dict[str, Callable[[], FloatArray]]
type BoundedValue = tuple[float, float, float]  # value, lower bound, upper bound

_DEFAULT_BOUND_FACTOR = 1e5  # without `bounds`, a hyperparameter stays within this factor of its initial value
_MIN_VALUE = 1e-30
_MAX_VALUE = 1e30


class Kernel:
    """An immutable covariance function. `+` and `*` combine kernels, and a numeric factor scales the variance."""

    def evaluate_pairs(self, pairs: InputPairs) -> tuple[FloatArray, VectorJacobianProduct]:
        """Return a new array of the covariance of each of `pairs`, and its vector-Jacobian product."""
        raise NotImplementedError

    def compute_covariance(self, pairs: InputPairs) -> FloatArray:
        """Return a new array of the covariance of each of `pairs`."""
        return self.evaluate_pairs(pairs)[0]

    def get_free_parameters(self) -> list[BoundedValue]:
        """Return the value and the bounds of each hyperparameter that a fit may change."""
        raise NotImplementedError

    def replace_free_parameters(self, values: Iterator[float]) -> Kernel:
        """Return a copy whose free hyperparameters are the next `values`."""
        raise NotImplementedError

    def _scale_variance(self, factor: float) -> Kernel:
        raise NotImplementedError

    def __call__(self, x: ArrayLike, y: ArrayLike | None = None) -> FloatArray:
        """Return the covariance of observations at `x`, with noise; or of the latent function between `x` and `y`."""
        points = to_points(x)
        pairs = InputPairs(points, points, noise=True) if y is None else InputPairs(points, to_points(y))
        return self.compute_covariance(pairs)

    def __add__(self, other: Kernel) -> Kernel:
        if not isinstance(other, Kernel):
            return NotImplemented
        return Sum((*_get_operands(self, Sum), *_get_operands(other, Sum)))

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return Product((*_get_operands(self, Product), *_get_operands(other, Product)))
        return self._scale_variance(_check_positive("the factor of a kernel", other))

    __rmul__ = __mul__


@dataclass(frozen=True, repr=False)
class PrimitiveKernel(Kernel):
    """amplitude² times a shape. A subclass is a dataclass with a field `amplitude`, and implements `compute_shape`.

    `bounds` maps a hyperparameter's name to (low, high), or to "fixed".
    """

    bounds: Mapping[str, tuple[float, float] | Literal["fixed"]] = field(default_factory=dict, kw_only=True)
    constant_names: ClassVar[tuple[str, ...]] = ()  # fields that are never fitted

    def compute_shape(self, pairs: InputPairs) -> tuple[FloatArray, ShapeDerivatives]:
        """Return the covariance of each of `pairs` at amplitude 1, and its derivatives."""
        raise NotImplementedError

    def __post_init__(self) -> None:
        kernel_name = type(self).__name__
        values = {name: value for name, value in self.get_parameters().items() if name not in self.constant_names}
        for name, value in values.items():
            if not (name == "amplitude" and isinstance(value, Real) and value == 0):
                _check_positive(f"the {name} of {kernel_name}", value)
        if not isinstance(self.bounds, Mapping):
            raise OptionError(
                f"the bounds of {kernel_name} are {self.bounds!r}. Write them as {{'amplitude': (0.1, 10)}}."
            )
        check_known_names(f"hyperparameter of {kernel_name}", map(str, self.bounds), values)
        for name, bound in self.bounds.items():
            _check_bound(kernel_name, name, values[name], bound)

    def get_parameters(self) -> dict[str, float]:
        """Return every hyperparameter by name, including the constant ones."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.name != "bounds"}

    def _get_free_parameters_by_name(self) -> dict[str, BoundedValue]:
        free_parameters = {}
        for name, value in self.get_parameters().items():
            default_low = max(value / _DEFAULT_BOUND_FACTOR, _MIN_VALUE)
            default_high = min(value * _DEFAULT_BOUND_FACTOR, _MAX_VALUE)
            bound = self.bounds.get(name, (default_low, default_high))
            if value and name not in self.constant_names and not isinstance(bound, str):
                free_parameters[name] = (value, *bound)
        return free_parameters

    def evaluate_pairs(self, pairs: InputPairs) -> tuple[FloatArray, VectorJacobianProduct]:
        shape, derivatives = self.compute_shape(pairs)
        variance = float(self.get_parameters()["amplitude"]) ** 2

        def compute_gradient(weights: FloatArray) -> list[float]:
            gradient = []
            for name in self._get_free_parameters_by_name():
                factor, values = (2, shape) if name == "amplitude" else (1, derivatives[name]())
                # `vdot` would start NumPy's BLAS threads, which then compete with SciPy's for the cores.
                gradient.append(variance * (factor * float(np.einsum("i,i", weights.ravel(), values.ravel()))))
            return gradient

        return variance * shape, compute_gradient

    def get_free_parameters(self) -> list[BoundedValue]:
        return list(self._get_free_parameters_by_name().values())

    def replace_free_parameters(self, values: Iterator[float]) -> Kernel:
        changes: dict[str, Any] = {
            name: float(min(max(next(values), low), high))
            for name, (_, low, high) in self._get_free_parameters_by_name().items()
        }
        return replace(self, **changes)

    def _scale_variance(self, factor: float) -> Kernel:
        changes: dict[str, Any] = {"amplitude": self.get_parameters()["amplitude"] * math.sqrt(factor)}
        return replace(self, **changes)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value:.4g}" for name, value in self.get_parameters().items())
        return f"{type(self).__name__}({arguments})"


@dataclass(frozen=True, repr=False)
class _CompositeKernel(Kernel):
    operands: tuple[Kernel, ...]

    def get_free_parameters(self) -> list[BoundedValue]:
        return [parameter for operand in self.operands for parameter in operand.get_free_parameters()]

    def replace_free_parameters(self, values: Iterator[float]) -> Kernel:
        return type(self)(tuple(operand.replace_free_parameters(values) for operand in self.operands))


class Sum(_CompositeKernel):
    """The sum of several kernels."""

    def evaluate_pairs(self, pairs: InputPairs) -> tuple[FloatArray, VectorJacobianProduct]:
        total, first_product = self.operands[0].evaluate_pairs(pairs)
        jacobian_products = [first_product]
        for operand in self.operands[1:]:
            values, jacobian_product = operand.evaluate_pairs(pairs)
            total += values
            jacobian_products.append(jacobian_product)

        def compute_gradient(weights: FloatArray) -> list[float]:
            return [value for jacobian_product in jacobian_products for value in jacobian_product(weights)]

        return total, compute_gradient

    def _scale_variance(self, factor: float) -> Kernel:
        return Sum(tuple(operand._scale_variance(factor) for operand in self.operands))

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.operands))


class Product(_CompositeKernel):
    """The product of several kernels."""

    def evaluate_pairs(self, pairs: InputPairs) -> tuple[FloatArray, VectorJacobianProduct]:
        factors, jacobian_products = zip(*(operand.evaluate_pairs(pairs) for operand in self.operands), strict=True)

        def compute_gradient(weights: FloatArray) -> list[float]:
            gradient = []
            for index, jacobian_product in enumerate(jacobian_products):
                other_factors = factors[:index] + factors[index + 1 :]
                gradient += jacobian_product(math.prod(other_factors, start=weights))
            return gradient

        return math.prod(factors[1:], start=factors[0]), compute_gradient

    def _scale_variance(self, factor: float) -> Kernel:
        return Product((self.operands[0]._scale_variance(factor), *self.operands[1:]))

    def __repr__(self) -> str:
        return " * ".join(f"({operand!r})" if isinstance(operand, Sum) else repr(operand) for operand in self.operands)


def _get_operands(kernel: Kernel, composite_type: type[_CompositeKernel]) -> tuple[Kernel, ...]:
    return kernel.operands if isinstance(kernel, composite_type) else (kernel,)


def _check_positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not _MIN_VALUE <= float(value) <= _MAX_VALUE:
        raise OptionError(f"{name} is {value!r}, and must be one number from {_MIN_VALUE:g} to {_MAX_VALUE:g}.")
    return float(value)


def _check_bound(kernel_name: str, name: str, value: float, bound: Any) -> None:
    """Check that `bound` is "fixed", or a pair of positive numbers that encloses `value`."""
    if isinstance(bound, str) and bound == "fixed":
        return
    if not isinstance(bound, Sequence) or len(bound) != 2:
        raise OptionError(f"the bounds of {kernel_name}'s {name} are {bound!r}. Write (low, high) or 'fixed'.")
    low, high = (_check_positive(f"a bound of {kernel_name}'s {name}", limit) for limit in bound)
    if not low <= value <= high:
        raise OptionError(f"the {name} of {kernel_name} is {value:g}. Start it within its bounds, {bound}.")
