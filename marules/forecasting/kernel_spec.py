"""Parses kernel expressions such as `wiener + rbf(length=60) * periodic + white`. The text is never evaluated."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.expression_parser import parse_call, split_top_level
from marules.errors import OptionError, check_known_names
from marules.forecasting.random_walk import MIN_DEVIATION
from marules.gp import RBF, Kernel, Linear, Matern, Periodic, RationalQuadratic, White, Wiener
from marules.gp.kernel_algebra import PrimitiveKernel

KERNEL_TYPES: dict[str, Callable[..., PrimitiveKernel]] = {
    "wiener": Wiener,
    "linear": Linear,
    "white": White,
    "rbf": RBF,
    "matern": Matern,
    "periodic": Periodic,
    "rational-quadratic": RationalQuadratic,
}
_ALIASES = frozendict(rq="rational-quadratic", rationalquadratic="rational-quadratic")
_MAX_PRIMITIVES = 12
_MAX_CHARACTERS = 500


class PrimitiveSpec(NamedTuple):
    """A primitive kernel, and the hyperparameters that the user has fixed."""

    name: str
    fixed_values: dict[str, float]

    def iterate_primitives(self) -> Iterator[PrimitiveSpec]:
        yield self

    def build_kernel(self, initial_values: dict[str, float]) -> Kernel:
        """Return the kernel whose free hyperparameters start from `initial_values`."""
        kernel_type = KERNEL_TYPES[self.name]
        bounds = {name: "fixed" for name in self.fixed_values if name not in kernel_type().constant_names}
        return kernel_type(**initial_values | self.fixed_values, bounds=bounds)

    def build_initial_kernel(self, returns: FloatArray, is_scaled: bool) -> Kernel:
        """Return a starting point for a fit to `returns`. Unless `is_scaled`, its variance is about 1."""
        size = len(returns)
        deviation = max(math.sqrt(np.mean(returns**2)), MIN_DEVIATION)
        values = {}
        if "length" in KERNEL_TYPES[self.name]().get_parameters():
            values["length"] = size / (50 if is_scaled else 2)
        relative_amplitudes = {"wiener": 1, "linear": 1 / math.sqrt(size), "white": 0.3}
        relative_amplitude = relative_amplitudes.get(self.name, math.sqrt(size / 50))
        if self.name == "periodic":
            period, cycle_amplitude = _find_strongest_cycle(returns)
            values = {"length": 2.0, "period": period}
            relative_amplitude = max(1.5 * cycle_amplitude / deviation, 0.01)
        unit_amplitude = {"wiener": 1 / math.sqrt(size), "linear": 1 / size}.get(self.name, 1.0)
        values["amplitude"] = deviation * relative_amplitude if is_scaled else unit_amplitude
        return self.build_kernel(values)

    def __str__(self) -> str:
        arguments = ",".join(f"{name}={value:.12g}" for name, value in self.fixed_values.items())
        return f"{self.name}({arguments})" if arguments else self.name


class KernelSpec(NamedTuple):
    """A sum of products, whose factors are primitive kernels or parenthesised sums."""

    terms: list[list[PrimitiveSpec | KernelSpec]]

    def iterate_primitives(self) -> Iterator[PrimitiveSpec]:
        """Yield the primitive kernels at every depth, from left to right."""
        for term in self.terms:
            for factor in term:
                yield from factor.iterate_primitives()

    def is_random_walk(self) -> bool:
        """Return whether this is Wiener plus at most one Linear and one White, with no fixed hyperparameter."""
        if not all(len(term) == 1 and isinstance(term[0], PrimitiveSpec) for term in self.terms):
            return False
        names = {primitive.name for primitive in self.iterate_primitives() if not primitive.fixed_values}
        return len(names) == len(self.terms) and {"wiener"} <= names <= {"wiener", "linear", "white"}

    def build_initial_kernel(self, returns: FloatArray, is_scaled: bool = True) -> Kernel:
        """Return a starting point for a fit to `returns`. In a product, only the first factor is scaled to them."""
        products = []
        for first, *others in self.terms:
            factors = [factor.build_initial_kernel(returns, is_scaled=False) for factor in others]
            products.append(reduce(operator.mul, factors, first.build_initial_kernel(returns, is_scaled)))
        return reduce(operator.add, products)

    def __str__(self) -> str:
        return "+".join("*".join(map(_format_factor, term)) for term in self.terms)


def parse_kernel(text: str) -> KernelSpec:
    """Return the specification of the kernel expression `text`."""
    if not isinstance(text, str) or len(text) > _MAX_CHARACTERS or text.count("(") > 2 * _MAX_PRIMITIVES:
        raise OptionError("the kernel must be a short text, such as wiener+linear+white.")
    spec = _parse_sum(text.lower())
    if len(list(spec.iterate_primitives())) > _MAX_PRIMITIVES:
        raise OptionError(f"the kernel {text!r} has too many parts. Use at most {_MAX_PRIMITIVES}.")
    return spec


def _parse_sum(text: str) -> KernelSpec:
    terms = _split_operands(text, "+")
    return KernelSpec([[_parse_factor(factor) for factor in _split_operands(term, "*")] for term in terms])


def _split_operands(text: str, symbol: str) -> list[str]:
    operands = split_top_level(text, symbol)
    # `split_top_level` drops empty operands, so rejoin the others to detect one.
    if not operands or "".join(symbol.join(operands).split()) != "".join(text.split()):
        raise OptionError(f"a part of the kernel is missing in {text!r}. Write it as in wiener+linear+white.")
    return operands


def _parse_factor(text: str) -> PrimitiveSpec | KernelSpec:
    if text.startswith("(") and text.endswith(")"):
        return _parse_sum(text[1:-1])
    try:
        name, argument_text = parse_call(text)
        pairs = [argument.split("=") for argument in split_top_level(argument_text, ",")]
        fixed_values = {key.strip(): float(value) for key, value in pairs}
    except ValueError:
        raise OptionError(f"cannot parse {text!r} in the kernel. Write it as in wiener+rbf(length=60)+white.") from None
    if len(fixed_values) < len(pairs):
        raise OptionError(f"{text!r} in the kernel repeats a parameter. Give each one once.")
    name = _ALIASES.get(name, name.replace("_", "-"))
    check_known_names("kernel", [name], KERNEL_TYPES)
    check_known_names(f"parameter of {name}", fixed_values, KERNEL_TYPES[name]().get_parameters())
    spec = PrimitiveSpec(name, fixed_values)
    spec.build_kernel({})  # validates the values
    return spec


def _format_factor(factor: PrimitiveSpec | KernelSpec) -> str:
    return f"({factor})" if isinstance(factor, KernelSpec) else str(factor)


def _find_strongest_cycle(returns: FloatArray) -> tuple[float, float]:
    """Return the period, and the amplitude in log price, of the highest peak of the periodogram of `returns`.

    The likelihood has too many local maxima in the period for a gradient search to find it.
    """
    oversampling = 8
    size = len(returns)
    magnitudes = np.abs(np.fft.rfft(returns - returns.mean(), oversampling * size))
    peak_index = 2 * oversampling + int(magnitudes[2 * oversampling :].argmax())
    period = oversampling * size / peak_index
    return period, float(magnitudes[peak_index]) / size / math.sin(math.pi / period)
