"""Resolves the strategies and the rules that a study names, for one asset."""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marules import rules
from marules._internal.expression_parser import split_top_level
from marules.config.command import Command
from marules.config.strategy_specs import (
    DEFAULT_STRATEGY,
    TREND_STRATEGY,
    LabeledStrategy,
    remove_label,
    split_policy_suffix,
)
from marules.config.study import Study, override_policy
from marules.engine.custom_inputs import delay_signal_table, resolve_custom_signals
from marules.errors import OptionError
from marules.prices import Prices, has_weekend_bars, infer_frequency
from marules.results.schema import BENCHMARK_NAME, BEST_RULE_LABEL, MEDIAN_RULE_LABEL, StrategyKind
from marules.rules import AnyRule, CustomSignal
from marules.trading.policy import PositionPolicy
from marules.trading.step_kernels import DriftLimit
lazy from marules.combiners import COMBINERS, build
lazy from marules.forecasting import trend_scores

ALWAYS_LONG = "always-long"

_BUILT_IN_NAMES = (TREND_STRATEGY, ALWAYS_LONG, BENCHMARK_NAME)
_RESERVED_NAMES = ("date", "symbol", BENCHMARK_NAME, MEDIAN_RULE_LABEL, BEST_RULE_LABEL)  # the tables' other labels
_BARS_PER_YEAR = frozendict(weekly=52, monthly=12)
_CALENDAR_SAMPLE_BARS = 2_000


class Strategy(NamedTuple):
    """A source of scores, and the policy that turns them into targets.

    `source` is a `Rule`, a `CustomSignal` or an unfitted combiner. Strategies that differ only in their policy have the
    same `score_name`, and share one walk-forward fit.
    """

    name: str
    kind: StrategyKind
    source: Any
    policy: PositionPolicy
    score_name: str
    spec: str | None = None  # the strategy's own name, where `name` is a display name

    @property
    def sizes_itself(self) -> bool:
        """Whether the combiner computes its own positions, as `cost-aware` does."""
        return self.policy.sizing is None and hasattr(self.source, "positions")

    @property
    def drift_limit(self) -> DriftLimit:
        return self.policy.get_drift_limit("score" if self.sizes_itself else "sign")


def get_strategy_specs(study: Study, command: Command) -> Sequence[Any]:
    """Return the strategies that `command` runs, as the user specified them."""
    if command.ranks_rules:
        return ()
    if command.runs_one_strategy:
        return [DEFAULT_STRATEGY if study.strategy is None else study.strategy]
    return list(COMBINERS) if study.combiners is None else study.combiners


def check_strategy_names(study: Study, command: Command) -> None:
    """Raise OptionError for an invalid rule grid, strategy name or parameter, before any prices are read."""
    if isinstance(study.rules, str):
        rules.grid(_remove_gp_trend(study.rules))
    for spec in map(remove_label, get_strategy_specs(study, command)):
        if isinstance(spec, str):
            text, _, _ = _apply_policy_suffix(study, spec)
            if text.lower() not in _BUILT_IN_NAMES:
                _build_rule_or_combiner(study, text)


def resolve_strategies(study: Study, command: Command, prices: Prices, delays_tables: bool = False) -> list[Strategy]:
    """Return the strategies that `command` runs on `prices`. With `delays_tables`, signal tables act one bar later."""
    return _resolve_specs(study, command, prices, delays_tables)


def resolve_combiners(study: Study, command: Command) -> list[Strategy]:
    """Return those of the strategies that `command` runs that are combiners, which do not depend on the prices."""
    return [strategy for strategy in _resolve_specs(study, command, None, False) if strategy.kind == "combiner"]


def resolve_grid(study: Study, prices: Prices, delays_tables: bool = False) -> Sequence[AnyRule]:
    """Return the study's rules. They may include `gp-trend`, so that combiners can use it as an input."""
    specs = study.rules if isinstance(study.rules, list) else [study.rules]
    other_specs = [_remove_gp_trend(spec) if isinstance(spec, str) else spec for spec in specs]
    bars = prices.bars if isinstance(study.rules, str) else prices.to_frame()
    grid = rules.resolve_rules(other_specs if len(other_specs) > 1 else other_specs[0], bars, usage="rule")
    if not isinstance(study.rules, str):
        grid = [_avoid_reserved_name(rule) for rule in grid]
    if delays_tables:
        grid = [delay_signal_table(rule) for rule in grid]
    if any(isinstance(spec, str) and TREND_STRATEGY in spec.lower() for spec in specs):
        return [*grid, _compute_gp_trend(study, prices)]
    return grid


def get_refit_bars(study: Study, index: pd.Index) -> int:
    """Return the number of bars between refits. A year is nominal, so that later bars cannot move earlier refits."""
    frequency = infer_frequency(index)
    if frequency in _BARS_PER_YEAR:
        return study.get_refit_bars(_BARS_PER_YEAR[frequency])
    sample = pd.DatetimeIndex(index[:_CALENDAR_SAMPLE_BARS])
    _, bars_per_day = np.unique(sample.normalize(), return_counts=True)
    return study.get_refit_bars(float(np.median(bars_per_day)) * (365 if has_weekend_bars(sample) else 252))


def _resolve_specs(study: Study, command: Command, prices: Prices | None, delays_tables: bool) -> list[Strategy]:
    """Return the strategies under unique names. Without `prices`, leave out those that are computed from prices.

    A name that the user typed must be unique. One that was derived from a Python object gets a number if it is taken.
    """
    strategies = []
    taken_names = set(_RESERVED_NAMES)
    for item in get_strategy_specs(study, command):
        label, spec = (item.label, item.spec) if isinstance(item, LabeledStrategy) else (None, item)
        resolved = _resolve_spec(study, spec, prices, delays_tables)
        for strategy in resolved:
            name = strategy.name
            if label is not None:
                name = label if len(resolved) == 1 else f"{label}: {name}"
            if name in taken_names and (label is not None or isinstance(spec, str)):
                raise OptionError(f"the name {name!r} is taken. List each strategy once, under a unique name.")
            unique_name = make_unique_name(name, taken_names)
            taken_names.add(unique_name)
            score_name = strategy.score_name if isinstance(spec, str) else f"object:{unique_name}"
            strategies.append(strategy._replace(name=unique_name, score_name=score_name, spec=label and strategy.name))
    return strategies


def make_unique_name(name: str, taken_names: Container[str]) -> str:
    """Return `name`, or `name (2)`, `name (3)` and so on if it is among `taken_names`."""
    candidates = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken_names)


def _resolve_spec(study: Study, spec: Any, prices: Prices | None, delays_tables: bool) -> list[Strategy]:
    """Return the strategy for `spec`, or one per column if `spec` is a table of custom signals."""
    if hasattr(spec, "fit"):
        name, kind, source = _build_rule_or_combiner(study, spec)
        return [Strategy(name, kind, source, study.policy, name)]
    if not isinstance(spec, str):
        signals = resolve_custom_signals(spec, "strategy", prices) if prices else []
        if delays_tables:
            signals = [delay_signal_table(signal) for signal in signals]
        return [Strategy(signal.name, "signal", signal, study.policy, signal.name) for signal in signals]
    text, suffix, policy = _apply_policy_suffix(study, spec)
    if text.lower() not in _BUILT_IN_NAMES:
        name, kind, source = _build_rule_or_combiner(study, text)
    elif prices is None:
        return []
    elif text.lower() == TREND_STRATEGY:
        name, kind, source = TREND_STRATEGY, "forecast", _compute_gp_trend(study, prices)
    else:
        name, kind, source = ALWAYS_LONG, "rule", CustomSignal(ALWAYS_LONG, np.ones(len(prices.bars)))
    return [Strategy(name + suffix, kind, source, policy, name)]


def _build_rule_or_combiner(study: Study, spec: Any) -> tuple[str, StrategyKind, Any]:
    """Return the name, the kind and the rule or unfitted combiner for `spec`."""
    if isinstance(spec, str) and rules.is_rule(spec):
        rule = rules.rule(spec)
        return rule.name, "rule", rule
    cost_rate = study.execution.total_cost_rate
    name, model = build(spec, cost=cost_rate, sides=study.policy.sides, horizon=study.horizon, seed=study.seed)
    return name, "combiner", model


def _apply_policy_suffix(study: Study, text: str) -> tuple[str, str, PositionPolicy]:
    """Split `committee[filter=5]` into `committee`, the normalized suffix, and the policy with that override."""
    base_text, overrides = split_policy_suffix(text)
    if overrides is None:
        return text, "", study.policy
    suffix = ",".join(f"{key.replace('_', '-')}={value}" for key, value in overrides.items())
    return base_text, f"[{suffix}]", override_policy(study.policy, overrides)


def _avoid_reserved_name(rule: AnyRule) -> AnyRule:
    if isinstance(rule, CustomSignal) and rule.name in _RESERVED_NAMES:
        return replace(rule, name=make_unique_name(rule.name, _RESERVED_NAMES))
    return rule


def _remove_gp_trend(grid_text: str) -> str:
    if TREND_STRATEGY not in grid_text.lower():
        return grid_text
    return "+".join(term for term in split_top_level(grid_text, ",+;") if term.lower() != TREND_STRATEGY)


def _compute_gp_trend(study: Study, prices: Prices) -> CustomSignal:
    refit = get_refit_bars(study, prices.bars.index)
    return CustomSignal(
        TREND_STRATEGY, trend_scores(prices.bars["close"].to_numpy(), study.window, refit, study.horizon)
    )
