"""Summarizes which rules a combiner gives weight to, over its refits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules.engine.grid_charts import format_range
from marules.engine.strategies import Strategy
from marules.engine.time_series import format_timestamps
from marules.results import TableName
from marules.results.details import RuleImportance
from marules.results.schema import SelectionChange
from marules.rules import AnyRule, Rule
from marules.trading.sweep import split_into_chunks
lazy from marules.combiners import BestRule

_MAX_LENGTH_BINS = 16
_MAX_GROUPS = 4
_MAX_DATES = 120
_TOP_RULE_COUNT = 5


class RuleWeights(NamedTuple):
    """The weight that `combiner` gave to each of `rules` at each of its refits."""

    combiner: Strategy
    rules: Sequence[AnyRule]
    refit_dates: pd.Index
    values: FloatArray  # refits x rules


def list_weight_tables(combiners: Sequence[Strategy]) -> tuple[TableName, ...]:
    """Return the names of the tables that `build_weight_table` can build for `combiners`."""
    if any(_is_best_rule(combiner) for combiner in combiners):
        return "rule_weights", "picks"
    return ("rule_weights",) if combiners else ()


def build_weight_table(name: TableName, all_weights: Sequence[RuleWeights]) -> pd.DataFrame:
    """Return the table "rule_weights" (by strategy and refit date) or "picks" (by refit date) of `all_weights`."""
    dates = all_weights[0].refit_dates.rename("date")
    if name == "picks":
        pickers = [weights for weights in all_weights if _is_best_rule(weights.combiner)]
        return pd.DataFrame({weights.combiner.name: _list_picks(weights) for weights in pickers}, dates)
    rule_names = [rule.name for rule in all_weights[0].rules]
    tables = {weights.combiner.name: pd.DataFrame(weights.values, dates, rule_names) for weights in all_weights}
    return pd.concat(tables, names=["strategy"])


def list_name_changes(dates: pd.Index, names: Sequence[str]) -> list[SelectionChange]:
    """Return the first of `names`, and each that differs from the previous one, with its entry of `dates`."""
    indices = [index for index, name in enumerate(names) if index == 0 or name != names[index - 1]]
    return [
        {"from": date, "name": names[index]}
        for date, index in zip(format_timestamps(dates[indices]), indices, strict=True)
    ]


def compute_rule_importance(weights: RuleWeights) -> RuleImportance:
    """Return the share of the absolute `weights` in each range of rule lengths by date, and the top rules."""
    _, rules, refit_dates, rule_weights = weights
    bin_ranges, bin_indices = _bin_rules_by_length(rules)
    bin_sums = np.empty((len(rule_weights), len(bin_ranges)))
    top_indices = np.empty(len(rule_weights), np.int64)
    for refits in split_into_chunks(*rule_weights.shape):
        magnitudes = np.abs(rule_weights[refits])
        top_indices[refits] = magnitudes.argmax(axis=1)
        for index in range(len(bin_ranges)):
            bin_sums[refits, index] = magnitudes[:, bin_indices == index].sum(axis=1)
    totals = bin_sums.sum(axis=1, keepdims=True)
    bin_shares = bin_sums / np.where(totals > 0, totals, 1)
    is_constant_vote = np.ptp(bin_shares, axis=0).max() < 1e-12 and np.count_nonzero(bin_shares[0]) > 1

    refit_count = len(refit_dates)
    starts = np.arange(0, refit_count, math.ceil(refit_count / _MAX_DATES))
    mean_shares = np.add.reduceat(bin_shares, starts) / np.diff(starts, append=refit_count)[:, None]
    groups = np.array_split(np.arange(len(bin_ranges)), min(len(bin_ranges), _MAX_GROUPS))
    importance: RuleImportance = {
        "dates": format_timestamps(refit_dates[starts]),
        "groups": [format_range(bin_ranges[group[0]][0], bin_ranges[group[-1]][1]) for group in groups],
        "shares": np.add.reduceat(mean_shares, [group[0] for group in groups], axis=1).round(4).tolist(),
        "favourites": [] if is_constant_vote else _list_top_rules(rules, top_indices[totals[:, 0] > 0], refit_count),
    }
    if _is_best_rule(weights.combiner):
        importance["picks"] = list_name_changes(refit_dates, _list_picks(weights))
    return importance


def _is_best_rule(combiner: Strategy) -> bool:
    return isinstance(combiner.source, BestRule)


def _list_picks(weights: RuleWeights) -> list[str]:
    return [weights.rules[index].name for index in weights.values.argmax(axis=1)]


def _bin_rules_by_length(rules: Sequence[AnyRule]) -> tuple[list[tuple[str, str]], IndexArray]:
    """Return the first and last length of each bin, and each rule's bin. Custom signals share the bin "other"."""
    lengths = np.array([max(rule.average_lengths or rule.lengths) if isinstance(rule, Rule) else 0 for rule in rules])
    distinct = np.unique(lengths[lengths > 0])
    bins = [np.zeros(1, int)] if 0 in lengths else []
    if len(distinct):
        bins += np.array_split(distinct, min(len(distinct), _MAX_LENGTH_BINS))
    ranges = [(str(values[0] or "other"), str(values[-1] or "other")) for values in bins]
    return ranges, np.searchsorted([values[-1] for values in bins], lengths)


def _list_top_rules(rules: Sequence[AnyRule], top_indices: IndexArray, refit_count: int) -> list[tuple[str, float]]:
    """Return the rules that are most frequent in `top_indices`, each with its fraction of `refit_count`."""
    counts = np.bincount(top_indices)
    indices = np.argsort(-counts, kind="stable")[:_TOP_RULE_COUNT]
    return [(rules[index].name, float(counts[index] / refit_count)) for index in indices if counts[index]]
