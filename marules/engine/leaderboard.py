"""The leaderboard: a row of metrics per strategy or rule."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import cast

import numpy as np
import pandas as pd

from marules._internal.arrays import IndexArray
from marules._internal.frames import build_frame
from marules.engine.ranking import MetricColumns, sort_metric_names
from marules.rules import FAMILIES, AnyRule, Rule


def build_leaderboard(
    names: Sequence[str], metrics: MetricColumns, order: IndexArray, rules: Sequence[AnyRule] = ()
) -> pd.DataFrame:
    """Return a row of `metrics` per name in `names`, in `order`. Given the rows' `rules`, add their parameters.

    The column `ruined` is present only if some row is ruined.
    """
    columns = {key: metrics[key] for key in sort_metric_names(metrics) if key != "ruined" or metrics[key].any()}
    columns |= _tabulate_parameters(rules)
    index = pd.Index(np.array(names, object)[order], object, name="name", copy=False)
    return build_frame({key: values[order] for key, values in columns.items()}, index)


def _tabulate_parameters(rules: Sequence[AnyRule]) -> dict[str, np.ndarray]:
    """Return a column per parameter of `rules`, with a missing value where a rule does not have that parameter."""
    indices_by_family: dict[str, list[int]] = defaultdict(list)
    for index, rule in enumerate(rules):
        if isinstance(rule, Rule):
            indices_by_family[rule.family].append(index)
    parts: dict[str, list[tuple[list[int], np.ndarray]]] = defaultdict(list)
    for indices in indices_by_family.values():
        for name, values in _tabulate_family([cast(Rule, rules[index]) for index in indices]).items():
            parts[name].append((indices, values))
    return {name: _merge_parts(column_parts, len(rules)) for name, column_parts in parts.items()}


def _tabulate_family(rules: Sequence[Rule]) -> dict[str, np.ndarray]:
    """Return `Rule.parameters` of `rules`, which share a family, as columns; four times as fast as a dict per rule."""
    length_names = FAMILIES[rules[0].family].length_names
    columns = {}
    for name, example in rules[0].parameters.items():
        if name in length_names:
            position = length_names.index(name)
            columns[name] = np.array([rule.lengths[position] for rule in rules])
        else:
            columns[name] = np.array(list(map(attrgetter(name), rules)), object if isinstance(example, str) else None)
    return columns


def _merge_parts(parts: Sequence[tuple[list[int], np.ndarray]], row_count: int) -> np.ndarray:
    """Return one column from `parts`, which are row indices with their values. Any other row is None or NaN."""
    values = np.concatenate([part_values for _, part_values in parts])
    if len(values) == row_count:
        column = np.empty_like(values)
    else:
        column = np.full(row_count, None if values.dtype.hasobject else np.nan)
    column[np.concatenate([indices for indices, _ in parts])] = values
    return column
