"""Does any moving-average rule, or any combination of such rules, beat buy-and-hold after costs, or is it luck?"""

from marules.errors import MarulesError
lazy from marules import combiners, forecasting, gp, prices, resampling, rules, validation
lazy from marules.api.commands import audit, backtest, compare, forecast, load, open_run, runs, signal, sweep, validate
lazy from marules.api.evaluate import evaluate
lazy from marules.api.orders import orders
lazy from marules.api.result import Result

__version__ = "0.2.0"
__all__ = [
    "MarulesError",
    "Result",
    "audit",
    "backtest",
    "combiners",
    "compare",
    "evaluate",
    "forecast",
    "forecasting",
    "gp",
    "load",
    "open_run",
    "orders",
    "prices",
    "resampling",
    "rules",
    "runs",
    "signal",
    "sweep",
    "validate",
    "validation",
]


def __dir__() -> list[str]:
    """List the public names only, and not the internal subpackages that happen to be imported."""
    return __all__
