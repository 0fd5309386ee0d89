"""Number formats, shared by the terminal, HTML and PDF."""

import math

from marules.validation.wording import count_p_value_decimals

MISSING = "n/a"


def format_percent(value: float | None, digits: int = 1) -> str:
    """Format the fraction `value` as a percentage with `digits` decimals, or with none from 1,000%."""
    if value is None:
        return MISSING
    if abs(value) >= 1e7:
        return f"{100 * value:.2g}%"
    return f"{100 * value:z,.{digits if abs(value) < 10 else 0}f}%"


def format_number(value: float | None, digits: int = 2) -> str:
    """Format `value` with thousands separators and `digits` decimals, or in scientific notation from 1e9."""
    if value is None:
        return MISSING
    return f"{value:z,.{digits}f}" if abs(value) < 1e9 else f"{value:.3g}"


def format_integer(value: float | None) -> str:
    return format_number(value, 0)


def format_rate(value: float) -> str:
    """Format an option's value as a percentage, without trailing zeros."""
    return f"{100 * value:.6g}%"


def format_p_value(value: float | None) -> str:
    if value is None:
        return MISSING
    return "<0.001" if value < 0.001 else f"{value:.{count_p_value_decimals(value)}f}"


def format_price(value: float | None, reference: float | None = None) -> str:
    """Format `value` with at least two decimals, and enough to give `reference` five significant digits."""
    magnitude = abs(reference or value or 1)
    return format_number(value, max(2, 4 - math.floor(math.log10(magnitude))))
