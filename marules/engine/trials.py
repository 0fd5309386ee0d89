"""Records every strategy and rule that was tried, for the verdict and the data-snooping tests."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.progress import ProgressCallback
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.rule_sweep import SweepResult
from marules.engine.strategy_result import StrategyResult
from marules.trading.equity_curve import EquityCurve
from marules.validation import Holdout, Trials, find_holdout_start
lazy from marules.validation import DeepTrials


class TrialPlan(NamedTuple):
    """The identity of each trial. A rule's id is its index in the grid; the other strategies follow the rules.

    A strategy that is a rule of the grid takes that rule's id, so it counts once. `focus_id` is a backtest's strategy.
    """

    rule_names: list[str]
    strategy_ids: list[int]
    focus_id: int | None


def plan_trials(
    command: Command, sweep: SweepResult, strategies: Sequence[StrategyResult], grid_indices: Mapping[str, int]
) -> TrialPlan:
    """Assign the trial ids. `grid_indices` has the index in `sweep` of each of `strategies` that is in it."""
    strategy_names = {strategy.name for strategy in strategies}
    rule_names = [f"{name} (as a rule)" if name in strategy_names else name for name in sweep.names]
    strategy_ids: list[int] = []
    next_id = len(rule_names)
    for strategy in strategies:
        index = grid_indices.get(strategy.name)
        if index is None or index in strategy_ids:
            strategy_ids.append(next_id)
            next_id += 1
        else:
            strategy_ids.append(index)
            rule_names[index] = strategy.name
    has_focus = command is Command.BACKTEST and len(strategies) == 1
    return TrialPlan(rule_names, strategy_ids, strategy_ids[0] if has_focus else None)


def create_trials(
    study: Study, command: Command, benchmark: StrategyResult, bar_count: int, focus_id: int | None
) -> Trials:
    """Return an empty record of trials against the last `bar_count` bars of `benchmark`."""
    full = benchmark.curve
    first_index = len(full.returns) - bar_count
    returns = get_trial_returns(full, bar_count)
    curve = EquityCurve(
        full.dates[first_index:], full.equity[first_index:], returns, full.cash_returns[first_index:], full.timezone
    )
    dates = curve.dates[1:]
    holdout = Holdout(find_holdout_start(study.holdout, dates, curve.timezone), focus_id) if study.holdout else None
    return (DeepTrials if command.runs_all_tests else Trials)(
        curve.returns,
        curve.cash_returns,
        get_test_years(curve),
        study.seed,
        dates=dates,
        benchmark_name=benchmark.label,
        holdout=holdout,
    )


def record_trials(
    trials: Trials,
    plan: TrialPlan,
    sweep: SweepResult,
    strategies: Sequence[StrategyResult],
    progress: ProgressCallback,
) -> None:
    """Add the rules of `sweep` and `strategies` to `trials`. A strategy is judged on the returns that it reports."""
    rule_count = len(sweep.rules)
    strategies_by_id = dict(zip(plan.strategy_ids, strategies, strict=True))
    total = rule_count + sum(trial_id >= rule_count for trial_id in plan.strategy_ids)
    for rule_slice, returns in sweep.iterate_returns():
        for trial_id, strategy in strategies_by_id.items():
            if trial_id in range(rule_count)[rule_slice]:
                returns[trial_id - rule_slice.start] = get_trial_returns(strategy.curve, sweep.bar_count)
        trials.add(plan.rule_names[rule_slice], returns, kind="rule")
        progress("testing for data snooping", len(trials), total)
    for trial_id, strategy in strategies_by_id.items():
        if trial_id >= rule_count:
            trials.add([strategy.name], get_trial_returns(strategy.curve, sweep.bar_count)[None], kind=strategy.kind)
            progress("testing for data snooping", len(trials), total)


def get_trial_returns(curve: EquityCurve, bar_count: int) -> FloatArray:
    """Return the last `bar_count` returns of `curve`. A ruin before them appears as a first return of −1."""
    returns = curve.returns[-bar_count:]
    return np.append(-1.0, returns[1:]) if curve.equity[-bar_count - 1] == 0 else returns


def get_test_years(curve: EquityCurve) -> float:
    """Return the calendar years of `curve` or, under one year, its bars as a fraction of a trading year."""
    return curve.years if curve.years >= 1 else min(len(curve.returns) / curve.bars_per_year, 0.999)
