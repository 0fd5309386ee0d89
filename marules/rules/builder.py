"""Builds the signal matrix from prices and rules."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from marules import prices
from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.limits import check_memory
from marules._internal.parallel import parallel_map
from marules.errors import DataError, OptionError
from marules.rules.averages import compute_average
from marules.rules.custom_signals import DEFAULT_SIGNAL_NAME, CustomSignal, SignalUsage, build_custom_signals
from marules.rules.families import FAMILIES, Rule
from marules.rules.grids import grid
from marules.rules.matrix import SignalMatrix
from marules.rules.matrix_kernels import EdgeArray
from marules.rules.signal_kernels import find_switches, postpone_switches

type AnyRule = Rule | CustomSignal

_AVERAGE_CACHE_BYTES = 400_000_000
_BYTES_PER_SIGNAL = 0.2  # 25 switches of 4 bytes per 1,000 bars, stored twice while the parts are stacked
_MIN_BARS_FOR_THREADS = 50_000
_MEMORY_REMEDY = "Use fewer rules or a shorter history."


def resolve_rules(specification: Any, bars: pd.DataFrame, usage: SignalUsage | None = None) -> Sequence[AnyRule]:
    """Return the rules of `specification`: the text of a grid, a custom signal, or a list of those.

    A function receives a copy of `bars`, with their `attrs`. With a `usage`, custom signals are validated for it.
    """
    if isinstance(specification, str):
        return grid(specification, prices.infer_frequency(bars.index))
    if not isinstance(specification, list | tuple):
        return build_custom_signals(specification, bars, usage)
    rules_by_name: dict[str, AnyRule] = {}
    unnamed_count = 1
    for part in specification:
        for rule in resolve_rules(part, bars, usage):
            if isinstance(rule, CustomSignal) and rule.name == DEFAULT_SIGNAL_NAME and rule.name in rules_by_name:
                unnamed_count += 1
                rule = replace(rule, name=f"{DEFAULT_SIGNAL_NAME}-{unnamed_count}")
            if rules_by_name.setdefault(rule.name, rule) != rule:
                raise OptionError(f"two signals are named {rule.name!r}. Give each a distinct name.")
    return list(rules_by_name.values())


def build_signal_matrix(close: FloatArray, rules: Sequence[AnyRule]) -> SignalMatrix:
    """Return the signals of `rules` on `close`, one row per bar. A rule is −1 during its warm-up."""
    job = f"{len(rules):,} rules on {len(close):,} bars"
    check_memory(_BYTES_PER_SIGNAL * len(close) * len(rules), job, _MEMORY_REMEDY)
    get_average = _make_average_cache(close)

    def build_columns(group: list[Any]) -> SignalMatrix:
        first = group[0]
        if isinstance(first, CustomSignal):
            offsets, edges = find_switches(np.where(first.values > 0, 1.0, -1.0), np.zeros(1))
        else:
            gap = FAMILIES[first.family].compute_gap(partial(get_average, first.average), *first.lengths)
            offsets, edges = _find_rule_switches(gap, group)
        return SignalMatrix(offsets, edges, len(close), [rule.name for rule in group])

    parts = parallel_map(build_columns, _group_by_gap(rules), serial=len(close) < _MIN_BARS_FOR_THREADS)
    return SignalMatrix.stack_columns(list(parts))


def _find_rule_switches(gap: FloatArray, rules: Sequence[Rule]) -> tuple[IndexArray, EdgeArray]:
    """Return the offsets and edges of `rules` on their common `gap`, applying band, delay and hold in turn."""
    offsets, edges = find_switches(gap, np.array([rule.band for rule in rules], np.float64))
    if any(rule.delay > 1 or rule.hold > 1 for rule in rules):
        ones = np.ones(len(rules), np.int64)
        postpone_switches(offsets, edges, len(gap), np.array([rule.delay for rule in rules]), ones)
        postpone_switches(offsets, edges, len(gap), ones, np.array([rule.hold for rule in rules]))
    return offsets, edges[: offsets[-1]]


def compute_strengths(close: FloatArray, rules: Sequence[AnyRule], bar_indices: IndexArray | None = None) -> FloatArray:
    """Return the strength of each of `rules` (rows) at `bar_indices` (columns; by default every bar of `close`).

    The strength ranks assets. It is a rule's relative gap or a custom signal's value, and NaN during the warm-up.
    """
    get_average = _make_average_cache(close)
    bars = np.arange(len(close)) if bar_indices is None else bar_indices
    strengths = np.empty((len(rules), len(bars)))
    start = 0
    for group in _group_by_gap(rules):
        first = group[0]
        if isinstance(first, CustomSignal):
            values = first.values
        else:
            family = FAMILIES[first.family]
            compute_strength = family.compute_strength or family.compute_gap
            values = compute_strength(partial(get_average, first.average), *first.lengths)
        strengths[start : start + len(group)] = values[bars]
        start += len(group)
    return strengths


def _make_average_cache(close: FloatArray) -> Callable[[str, int], FloatArray]:
    """Return a function from a kind and a length to that average of `close`, with a cache of bounded size."""
    close = np.require(close, np.float64, ["C", "W"])  # one array type, so each kernel compiles once

    @lru_cache(maxsize=max(_AVERAGE_CACHE_BYTES // max(close.nbytes, 1), 3))
    def get_average(kind: str, length: int) -> FloatArray:
        return compute_average(kind, close, length)

    return get_average


def _group_by_gap(rules: Sequence[AnyRule]) -> list[list[AnyRule]]:
    """Split `rules` into runs of consecutive rules that differ only in band, delay and hold."""

    def get_gap_key(rule: AnyRule) -> object:
        return (rule.family, rule.lengths, rule.average) if isinstance(rule, Rule) else rule

    return [list(group) for _, group in groupby(rules, get_gap_key)]


def signals(source: Any, rules: Any = "paper") -> pd.DataFrame:
    """Return the ±1 signals of `rules` on `source`: a column per rule, a row per close after the longest warm-up."""
    bars = prices.load(source)
    resolved_rules = resolve_rules(rules, bars, "rule")
    if not resolved_rules:
        raise OptionError("there are no rules to take signals from. Name a grid such as 'paper'.")
    slowest = max(resolved_rules, key=lambda rule: rule.warm_up)
    if slowest.warm_up >= len(bars):
        raise DataError(f"{slowest.name} needs {slowest.warm_up + 1:,} bars, and there are {len(bars):,}.")
    job = f"a table of {len(resolved_rules):,} signals on {len(bars):,} bars"
    check_memory(len(bars) * len(resolved_rules), job, _MEMORY_REMEDY)
    matrix = build_signal_matrix(bars["close"].to_numpy(), resolved_rules).slice_from(slowest.warm_up)
    return pd.DataFrame(matrix.to_dense(), bars.index[slowest.warm_up :], list(matrix.names), copy=False)
