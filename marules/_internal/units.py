"""Fractions and rates as users type them: 0.001, 0.1% and 10bp are equal."""

import math
import re
from decimal import Decimal
from typing import Any

from marules.errors import OptionError

FRACTION_PATTERN = re.compile(r"[-+]?[\d.,]+\s*(%|bps?)?")

_UNIT_DIVISORS = frozendict({"%": 100, "bps": 10_000, "bp": 10_000})


def parse_fraction(
    name: str, value: Any, unitless_limit: float = 1.0, minimum: float = 0.0, limit: float = 1.0
) -> float:
    """Parse `value`, the option `name`, as a fraction in [`minimum`, `limit`).

    A number without a unit must be below `unitless_limit` in magnitude; a larger one is probably a percentage.
    """
    text = str(value).strip().lower()
    unit = next((unit for unit in _UNIT_DIVISORS if text.endswith(unit)), "")
    try:
        fraction = float(Decimal(text.removesuffix(unit)) / _UNIT_DIVISORS.get(unit, 1))
    except ArithmeticError, ValueError:
        fraction = math.nan
    if not math.isfinite(fraction):
        raise OptionError(f"{name} is {value!r}. Write a number such as 0.001, 0.1% or 10bp.")
    is_in_range = minimum <= fraction < limit
    if not unit and abs(fraction) >= unitless_limit and minimum <= fraction / 100 < limit:
        alternative = f", or {100 * fraction:g}% if so" if is_in_range else ""
        raise OptionError(f"{name} {text} would mean {100 * fraction:g}%. Write {text}%{alternative}.")
    if not is_in_range:
        raise OptionError(f"{name} is {value}, and must be at least {100 * minimum:g}% and below {100 * limit:g}%.")
    return fraction


def check_cost_rate(name: str, value: Any) -> float:
    """Return the per-side cost `value` as a fraction in [0, 1). A number without a unit is always a fraction."""
    if type(value) is float and 0 <= value < 1:  # every refit checks its cost
        return value
    return parse_fraction(name, value, unitless_limit=math.inf)
