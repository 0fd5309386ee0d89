"""Builds the chart data of a rule grid."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules.engine.ranking import compute_median_sharpe, get_comparable_sharpes
from marules.engine.rule_sweep import SweepResult
from marules.engine.time_series import build_chart, round_for_chart
from marules.results.details import GridDetails, RankStability, SharpeHeatMap, TimeSeriesChart
from marules.rules import FAMILIES, Rule

_PERCENTILES = (5, 25, 50, 75, 95)
_MAX_AXIS_CELLS = 24
_MAX_PLOTTED_RANKS = 1_000


def build_percentile_chart(sweep: SweepResult) -> TimeSeriesChart:
    """Return percentiles of the rules' equity over time."""
    dates, equity = sweep.sample_equity()
    sorted_equity = np.sort(np.ascontiguousarray(equity.T))
    last_rank = len(equity) - 1
    return build_chart(dates, {str(level): sorted_equity[:, round(level / 100 * last_rank)] for level in _PERCENTILES})


def build_grid_details(sweep: SweepResult, ranking: IndexArray) -> GridDetails:
    """Return a heat map per rule family, and the stability of the ranks between the two halves of the bars.

    A heat map refers to a rule by its position in `ranking`.
    """
    families: dict[str, list[tuple[int, Rule]]] = {rule.family: [] for rule in sweep.rules if isinstance(rule, Rule)}
    for rank, index in enumerate(ranking.tolist()):
        if isinstance(rule := sweep.rules[index], Rule):
            families[rule.family].append((rank, rule))
    sharpes = get_comparable_sharpes(sweep.metrics)[ranking]
    maps = {family: _build_heat_map(family, rules, sharpes) for family, rules in families.items()}
    return {"maps": maps, "halves": _compute_rank_stability(sweep)}


def format_range(first: object, last: object) -> str:
    """Return the label of the range from `first` to `last`."""
    return str(first) if first == last else f"{first}–{last}"


def _build_heat_map(family: str, rules: Sequence[tuple[int, Rule]], sharpes: FloatArray) -> SharpeHeatMap:
    """Return the heat map of the `rules` of `family`, which are paired with their ranks. `sharpes` are by rank."""
    axes = list(FAMILIES[family].length_names[:2])
    column_labels, columns = _bin_lengths([rule.lengths[len(axes) - 1] for _, rule in rules])
    if len(axes) == 2:
        row_labels, rows = _bin_lengths([rule.lengths[0] for _, rule in rules])
    else:
        axes.insert(0, "")
        row_labels, rows = [""], np.zeros_like(columns)
    cells: list[list[list[int]]] = [[[] for _ in column_labels] for _ in row_labels]
    for (rank, _), row, column in zip(rules, rows.tolist(), columns.tolist(), strict=True):
        cells[row][column].append(rank)
    medians = [[compute_median_sharpe(sharpes[ranks]) for ranks in row_cells] for row_cells in cells]
    return {"axes": axes, "fast": row_labels, "slow": column_labels, "sharpe": round_for_chart(medians), "rules": cells}


def _bin_lengths(lengths: Sequence[int]) -> tuple[list[str], IndexArray]:
    """Split the distinct `lengths` into ranges. Return the labels of the ranges, and the range of each length."""
    distinct = np.unique(lengths)
    bins = np.array_split(distinct, min(len(distinct), _MAX_AXIS_CELLS))
    labels = [format_range(values[0], values[-1]) for values in bins]
    return labels, np.searchsorted([values[-1] for values in bins], lengths)


def _compute_rank_stability(sweep: SweepResult) -> RankStability:
    sharpes = pd.DataFrame({half: sweep.metrics[f"{half}_half_sharpe"] for half in ("first", "second")})
    ranks = sharpes.dropna().rank(ascending=False)
    sample = ranks.iloc[:: max(math.ceil(len(ranks) / _MAX_PLOTTED_RANKS), 1)]
    has_variation = (ranks.nunique() > 1).all()
    return {
        "first": sample["first"].tolist(),
        "second": sample["second"].tolist(),
        "count": len(ranks),
        "correlation": float(ranks["first"].corr(ranks["second"])) if has_variation else None,
    }
