"""Moving-average rules, grids of rules, and the matrix of their ±1 signals."""

from marules.rules.averages import average
from marules.rules.builder import AnyRule, build_signal_matrix, compute_strengths, resolve_rules, signals
from marules.rules.custom_signals import CustomSignal
from marules.rules.families import FAMILIES, Rule
from marules.rules.grids import grid, is_rule, rule
from marules.rules.matrix import SignalMatrix

__all__ = [
    "FAMILIES",
    "AnyRule",
    "CustomSignal",
    "Rule",
    "SignalMatrix",
    "average",
    "build_signal_matrix",
    "compute_strengths",
    "grid",
    "is_rule",
    "resolve_rules",
    "rule",
    "signals",
]
