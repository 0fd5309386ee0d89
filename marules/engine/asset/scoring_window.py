"""Decides which rules and strategies a history is long enough for, and the first bar on which they are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from marules.config.study import Study
from marules.engine.strategies import Strategy
from marules.errors import DataError, OptionError
from marules.prices import Prices, format_dates, infer_frequency
from marules.rules import AnyRule

_MIN_TRAINING_ROWS = frozendict(weekly=104, monthly=36)
_DEFAULT_MIN_TRAINING_ROWS = 250
_MIN_SCORED_BARS = 2


class ShortHistoryError(DataError):
    """A history has too few bars after its warm-up and `--start` to be scored."""


class ScoringWindow(NamedTuple):
    """The index of the first scored bar, the strategies that fit the history, and notes on those that do not."""

    first_index: int
    strategies: list[Strategy]
    notes: list[str]


def plan_scoring_window(
    study: Study,
    prices: Prices,
    requested: Sequence[Strategy],
    grid: Sequence[AnyRule],
    scores_grid: bool,
    pooled_warm_up: int | None,
) -> ScoringWindow:
    """Return the window on which all of `requested` that fit `prices` can be scored.

    Combiners are trained on `grid`. If `scores_grid` is true, the window also waits for the warm-up of its rules.
    With pooled training, `pooled_warm_up` is the first bar on which the combiners have a score.
    """
    bar_count = len(prices.bars)
    warm_ups = {
        strategy.name: _compute_warm_up(study, prices, strategy, grid, pooled_warm_up) for strategy in requested
    }
    strategies = [
        strategy for strategy in requested if _count_required_bars(study, warm_ups[strategy.name]) <= bar_count
    ]
    rules = select_fitting_rules(study, grid, bar_count) if scores_grid else []
    if not strategies and not rules:
        if scores_grid:
            warm_ups |= {rule.name: rule.warm_up for rule in grid}
        raise _make_short_history_error(study, prices, warm_ups)

    notes = []
    if omitted := [strategy for strategy in requested if strategy not in strategies]:
        subject = "The combiners" if all(strategy.kind == "combiner" for strategy in omitted) else "Some strategies"
        required_bars = _count_required_bars(study, max(warm_ups[strategy.name] for strategy in omitted))
        notes.append(f"{subject} were left out: they need {required_bars:,} bars, and there are {bar_count:,}.")
    if scores_grid:
        notes += describe_omitted_rules(study, grid, rules, bar_count)
    warm_up = max([*(warm_ups[strategy.name] for strategy in strategies), *(rule.warm_up for rule in rules)])
    first_index = find_first_scored_index(study, prices, warm_up)
    if study.start and first_index > find_start_index(study, prices):
        first_date = format_dates(prices.bars.index[first_index : first_index + 1])[0]
        notes.append(
            f"Scoring begins on {first_date}, after --start {study.start}: the bars before it are the warm-up."
        )
    return ScoringWindow(first_index, strategies, notes)


def get_min_training_rows(study: Study, bars: pd.DataFrame) -> int:
    """Return the number of training rows that must exist before a combiner is scored on `bars`."""
    return min(_MIN_TRAINING_ROWS.get(infer_frequency(bars.index), _DEFAULT_MIN_TRAINING_ROWS), study.window)


def select_fitting_rules(study: Study, grid: Sequence[AnyRule], bar_count: int) -> list[AnyRule]:
    """Return the rules of `grid` that can be scored on a history of `bar_count` bars."""
    max_warm_up = bar_count - _count_required_bars(study, 0)
    return [rule for rule in grid if rule.warm_up <= max_warm_up]


def describe_omitted_rules(study: Study, grid: Sequence[AnyRule], kept: Sequence[AnyRule], bar_count: int) -> list[str]:
    """Return a note on the rules of `grid` that are not in `kept`, or no note if all are."""
    if len(kept) == len(grid):
        return []
    required_bars = _count_required_bars(study, max(rule.warm_up for rule in grid))
    subject = f"{len(grid) - len(kept):,} of the {len(grid):,} rules"
    return [f"{subject} were left out: they need up to {required_bars:,} bars, and there are {bar_count:,}."]


def find_first_scored_index(study: Study, prices: Prices, warm_up: int) -> int:
    """Return the first bar, at or after `--start`, that a strategy with its first score at bar `warm_up` can earn."""
    first_index = max(warm_up + study.execution.execution_lag, find_start_index(study, prices))
    if first_index > len(prices.bars) - _MIN_SCORED_BARS:
        last_date = format_dates(prices.bars.index[-1:])[0]
        raise ShortHistoryError(
            f"{prices.symbol}: --start {study.start} leaves under two bars, as the last is on {last_date}."
        )
    return first_index


def _count_required_bars(study: Study, warm_up: int) -> int:
    return warm_up + study.execution.execution_lag + _MIN_SCORED_BARS


def find_start_index(study: Study, prices: Prices) -> int:
    """Return the index of the first bar of `prices` at or after `--start`."""
    if not study.start:
        return 0
    return int(prices.bars.index.to_numpy().searchsorted(prices.resolve_date(study.start, "--start").to_datetime64()))


def _compute_warm_up(
    study: Study, prices: Prices, strategy: Strategy, grid: Sequence[AnyRule], pooled_warm_up: int | None
) -> int:
    """Return the index of the first bar at whose close `strategy` has a score."""
    if strategy.kind != "combiner":
        return int(strategy.source.warm_up)
    if pooled_warm_up is not None:
        return pooled_warm_up
    if not grid:
        raise OptionError(f"{strategy.name} combines rules, and --rules is none. Name a grid such as paper.")
    return max(rule.warm_up for rule in grid) + get_min_training_rows(study, prices.bars) + study.horizon - 1


def _make_short_history_error(study: Study, prices: Prices, warm_ups: dict[str, int]) -> OptionError | DataError:
    if not warm_ups:
        return OptionError("there is nothing to run. Name some rules with --rules, such as paper.")
    name = min(warm_ups, key=warm_ups.__getitem__)
    return ShortHistoryError(
        f"{prices.symbol}: {name} needs {_count_required_bars(study, warm_ups[name]):,} bars,"
        f" and there are {len(prices.bars):,}. Use a longer history or shorter rules."
    )
