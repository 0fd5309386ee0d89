"""The signal functions and tables of signals that a study holds."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from marules.config.strategy_specs import remove_label
from marules.config.study import Study
from marules.prices import Prices
from marules.rules import CustomSignal, resolve_rules

type SignalUsage = Literal["rule", "strategy"]
type SignalFunction = Callable[[pd.DataFrame], pd.DataFrame]


def list_custom_specs(study: Study) -> list[tuple[Any, SignalUsage]]:
    """Return the functions and tables among the strategies and rules of `study`, each with its usage."""
    specs: list[tuple[Any, SignalUsage]] = [
        (remove_label(spec), "strategy") for spec in (study.strategy, *(study.combiners or ()))
    ]
    specs += [(spec, "rule") for spec in (study.rules if isinstance(study.rules, list) else [study.rules])]
    return [(spec, usage) for spec, usage in specs if not isinstance(spec, str | None) and not hasattr(spec, "fit")]


def list_strategy_tables(study: Study) -> list[pd.DataFrame]:
    """Return the DataFrames among the strategies of `study`, each of which has a strategy per column."""
    return [spec for spec, usage in list_custom_specs(study) if usage == "strategy" and isinstance(spec, pd.DataFrame)]


def has_functions(study: Study) -> bool:
    """Return whether `study` has a user's function, whose state cannot be copied."""
    return callable(study.weights) or any(callable(spec) for spec, _ in list_custom_specs(study))


def has_signal_tables(study: Study) -> bool:
    """Return whether `study` has precomputed signals, which cannot be audited."""
    return any(not callable(spec) for spec, _ in list_custom_specs(study))


def resolve_custom_signals(spec: Any, usage: SignalUsage | None, prices: Prices) -> list[CustomSignal]:
    """Return the signals of the function or table `spec` on the bars of `prices`, checked for `usage` if given."""
    signals = resolve_rules(spec, prices.to_frame(), usage=usage)
    return [signal for signal in signals if isinstance(signal, CustomSignal)]


def list_signal_functions(study: Study, prices: Prices) -> list[tuple[str, SignalFunction]]:
    """Return the name of each signal function in `study`, and a wrapper that returns its values by bar of `prices`."""
    return [
        (getattr(spec, "__name__", type(spec).__name__), partial(_tabulate_signals, spec, prices))
        for spec, _ in list_custom_specs(study)
        if callable(spec)
    ]


def delay_signal_table[AnyRuleType](rule: AnyRuleType) -> AnyRuleType:
    """Return `rule` one bar later if it is a precomputed signal. Its first value stays, and so does its warm-up."""
    if not isinstance(rule, CustomSignal) or rule.function is not None:
        return rule
    first_index = rule.warm_up
    return replace(rule, values=np.concatenate([rule.values[: first_index + 1], rule.values[first_index:-1]]))


def _tabulate_signals(spec: Any, prices: Prices, bars: pd.DataFrame) -> pd.DataFrame:
    signals = resolve_custom_signals(spec, None, replace(prices, bars=bars))
    return pd.DataFrame({signal.name: signal.values for signal in signals}, bars.index)
