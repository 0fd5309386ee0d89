"""Parameter validation. Each error names the parameter, its value and the valid range."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from marules.errors import OptionError, make_unknown_name_error


def check_integer(name: str, value: Any, minimum: int = 1, maximum: float = 1_000_000) -> int:
    """Return `value` as an int, or raise OptionError unless it is an integer in [`minimum`, `maximum`]."""
    is_integer = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not is_integer or not minimum <= int(value) <= maximum:
        valid_range = f"from {minimum:,} to {maximum:,}" if maximum < math.inf else f"of at least {minimum:,}"
        raise OptionError(f"{name} is {value!r}, and must be an integer {valid_range}.")
    return int(value)


def check_integers(minimum: int, **values: Any) -> None:
    """Raise OptionError unless each of `values` is an integer of at least `minimum`."""
    for name, value in values.items():
        check_integer(name, value, minimum, math.inf)


def check_number(name: str, value: Any, minimum: float, maximum: float) -> float:
    """Return `value` as a float, or raise OptionError unless it is a real number in [`minimum`, `maximum`]."""
    is_real = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not is_real or not minimum <= value <= maximum:
        raise OptionError(f"{name} is {value!r}, and must be a number from {minimum:g} to {maximum:g}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value`, or raise OptionError unless it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise make_unknown_name_error(name, str(value), choices)
    return value
