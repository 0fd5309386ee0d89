"""What one asset and a portfolio have in common, which is all that the summary, verdict and charts read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.progress import ProgressCallback
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.asset.preparation import PreparedAsset
from marules.engine.leaderboard import build_leaderboard
from marules.engine.ranking import MetricColumns, find_ruined, rank_strategies, stack_metrics
from marules.engine.rule_sweep import EmptySweepResult, SweepResult
from marules.engine.strategy_result import AssetStrategyResult, StrategyResult
from marules.results import TableName
from marules.results.details import AssetDetails, TimeSeriesChart
from marules.results.schema import BEST_RULE_LABEL, MEDIAN_RULE_LABEL, StrategySummary, SummaryExtras
from marules.trading.step_kernels import DriftLimit
from marules.validation.schema import OUTCOME_LOOK_AHEAD, EvidenceDict, TestsDict, VerdictDict
lazy from marules.engine import time_series
lazy from marules.engine.trials import TrialPlan, create_trials, get_trial_returns, plan_trials, record_trials
lazy from marules.validation import DeepTrials, Trials, Verdict, add_delayed_result, judge

MAX_REPORTED_RULES = 20


class PortfolioMember(NamedTuple):
    """A portfolio's asset, with each strategy's requested `targets`, `scores` and `sides` from its first decision."""

    asset: PreparedAsset
    targets: dict[str, FloatArray]
    scores: dict[str, FloatArray]
    sides: dict[str, FloatArray]

    @property
    def drift_limits(self) -> dict[str, DriftLimit]:
        return {name: self.asset.get_drift_limit(name) for name in self.targets}


class Evaluation(ABC):
    """A benchmark, the named strategies and a rule grid on the same bars. Each part is computed on first use."""

    table_names: tuple[TableName, ...] = ("leaderboard", "returns")
    charts_every_bar = True  # false for each of many assets, whose chart data must stay small

    def __init__(self, study: Study, command: Command, symbol: str, progress: ProgressCallback) -> None:
        self.study = study
        self.command = command
        self.symbol = symbol
        self.progress = progress

    @cached_property
    @abstractmethod
    def benchmark(self) -> StrategyResult: ...

    @cached_property
    @abstractmethod
    def strategies(self) -> Sequence[StrategyResult]:
        """The strategies that the study names, in its order."""

    @cached_property
    @abstractmethod
    def notes(self) -> list[str]: ...

    @cached_property
    def sweep(self) -> SweepResult:
        return EmptySweepResult(len(self.benchmark.curve.returns))

    @cached_property
    def trial_plan(self) -> TrialPlan:
        return plan_trials(self.command, self.sweep, self.strategies, self.find_grid_indices())

    @cached_property
    def trials(self) -> Trials:
        plan = self.trial_plan
        trials = create_trials(self.study, self.command, self.benchmark, self.sweep.bar_count, plan.focus_id)
        record_trials(trials, plan, self.sweep, self.strategies, self.progress)
        return trials

    @cached_property
    def verdict(self) -> VerdictDict:
        verdict = self.audit_functions(judge(self.trials, self.trial_plan.focus_id))
        if self.has_signal_tables:
            verdict = add_delayed_result(verdict, self.trials, self._compute_delayed_returns)
        return verdict.to_dict()

    @cached_property
    def rule_metrics(self) -> MetricColumns:
        """The metrics of the rules, with the Sharpe ratios before and in the holdout if there is one."""
        metrics = self.sweep.metrics
        return metrics | self._get_holdout_metrics(np.arange(len(self.sweep.rules))) | {"ruined": find_ruined(metrics)}

    @cached_property
    def rule_ranking(self) -> IndexArray:
        return rank_strategies(self.rule_metrics)

    @cached_property
    def reported_rule_indices(self) -> list[int]:
        """The rules whose every bar is kept: the top and median ones if no strategy is named, or a holdout's choice."""
        if not self.strategies:
            top_indices = self.rule_ranking[: MAX_REPORTED_RULES if self.command.ranks_rules else 1].tolist()
            return list(dict.fromkeys([*top_indices, self.sweep.median_index]))
        if self.study.holdout and (holdout := self.trials.holdout):
            return [] if holdout.selected_id in self.trial_plan.strategy_ids else [holdout.selected_id]
        return []

    @cached_property
    def reported_strategies(self) -> list[StrategyResult]:
        """The named strategies, followed by the rules of `reported_rule_indices`."""
        rules = [
            replace(self.sweep.backtest_rule(index), name=self.trial_plan.rule_names[index])
            for index in self.reported_rule_indices
        ]
        return [*self.strategies, *rules]

    @cached_property
    def metrics(self) -> dict[StrategyResult, dict[str, float]]:
        """The metrics of each reported strategy and of the benchmark, as `rule_metrics` has them for the rules."""
        results = (*self.reported_strategies, self.benchmark)
        metrics = {result: dict(result.metrics) for result in results}
        if self.study.holdout and (holdout := self.verdict.get("holdout")):
            trial_ids = np.array([*self.trial_plan.strategy_ids, *self.reported_rule_indices])
            benchmark_sharpes = np.array([holdout["selection_benchmark_sharpe"], holdout["benchmark_sharpe"]], float)
            columns = self._get_holdout_metrics(trial_ids)
            for (key, sharpes), benchmark_sharpe in zip(columns.items(), benchmark_sharpes, strict=True):
                for result, sharpe in zip(results, np.append(sharpes, benchmark_sharpe).tolist(), strict=True):
                    metrics[result][key] = sharpe
        for result in results:
            metrics[result]["ruined"] = bool(result.curve.is_ruined)
        return metrics

    @cached_property
    def ranked_strategies(self) -> list[StrategyResult]:
        """`reported_strategies`, best first."""
        strategies = self.reported_strategies
        ranking = rank_strategies(stack_metrics([self.metrics[strategy] for strategy in strategies]))
        return [strategies[index] for index in ranking]

    def get_rule_metrics(self, index: int) -> dict[str, float]:
        """Return the metrics of the rule at `index`."""
        return {key: values[index].item() for key, values in self.rule_metrics.items()}

    def build_table(self, name: TableName) -> pd.DataFrame:
        """Return the table `name`, which is one of `table_names`."""
        if name == "leaderboard":
            return self._build_leaderboard()
        if name != "returns":
            raise KeyError(name)
        strategies = (*self.reported_strategies, self.benchmark)
        return self.build_dated_table({strategy.name: strategy.curve.returns for strategy in strategies})

    def build_dated_table(self, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
        """Return a table of `columns`, which have a value per scored bar."""
        return pd.DataFrame(columns, pd.DatetimeIndex(self.benchmark.curve.dates[1:], name="date"), copy=False)

    def build_chart(self, dates: np.ndarray, series: Mapping[str, FloatArray]) -> TimeSeriesChart:
        """Return `series` on `dates` as chart data."""
        return time_series.build_chart(dates, series, self.charts_every_bar)

    # Subclasses override the remaining public members where they have something to add.

    @property
    def has_signal_tables(self) -> bool:
        """Whether any signal or weight was precomputed by the user, so that it cannot be audited."""
        return False

    def delay_signal_tables(self) -> Evaluation:
        """Return the same evaluation with every precomputed signal one bar later."""
        return self

    def audit_functions(self, verdict: Verdict) -> Verdict:
        """Return `verdict`, revoked if it passes and one of the user's functions fails the look-ahead audit."""
        return verdict

    def run_tests(self) -> TestsDict | None:
        """Return every data-snooping test, if the command runs them and no signal has failed the audit."""
        if not self.command.runs_all_tests or not isinstance(self.trials, DeepTrials):
            return None
        if self.verdict["outcome"] == OUTCOME_LOOK_AHEAD:
            return None
        results = [result for result in self.ranked_strategies if isinstance(result, AssetStrategyResult)]
        labels = results[0].simulation.market.labels if results else ()
        return self.trials.run_tests({result.name: result.predictions for result in results}, labels)

    def export_evidence(self) -> EvidenceDict | None:
        """Return what `evaluate` needs to count these trials together with those of other runs."""
        return self.trials.export_evidence()

    def find_grid_indices(self) -> Mapping[str, int]:
        """Return the index in the grid of each strategy, by name, that is one of its rules under the same policy."""
        return {}

    def build_summary_extras(self) -> SummaryExtras:
        """Return the keys of the summary that are particular to the subclass."""
        return {}

    def extend_strategy_summary(self, strategy: StrategyResult, summary: StrategySummary) -> None:  # noqa: B027
        """Add the keys that are particular to the subclass to the `summary` of `strategy`."""

    def extend_details(self, details: AssetDetails) -> None:  # noqa: B027
        """Add the chart data that is particular to the subclass to `details`."""

    def _build_leaderboard(self) -> pd.DataFrame:
        """Return a sweep's rules by rank, a backtest's strategy and benchmark, or all that was compared by rank."""
        if self.command.ranks_rules:
            return build_leaderboard(self.sweep.names, self.rule_metrics, self.rule_ranking, self.sweep.rules)
        strategies = self.reported_strategies if self.study.holdout and self.strategies else self.strategies
        rows = {strategy.name: self.metrics[strategy] for strategy in strategies}
        rows[self.benchmark.name] = self.metrics[self.benchmark]
        if self.command.runs_one_strategy:
            return build_leaderboard(list(rows), stack_metrics(rows.values()), np.arange(len(rows)))
        if self.sweep.rules:
            rows[BEST_RULE_LABEL] = self.get_rule_metrics(self.sweep.best_index)
            rows[MEDIAN_RULE_LABEL] = self.get_rule_metrics(self.sweep.median_index)
        metrics = stack_metrics(rows.values())
        return build_leaderboard(list(rows), metrics, rank_strategies(metrics))

    def _get_holdout_metrics(self, trial_ids: IndexArray) -> dict[str, FloatArray]:
        if not self.study.holdout or (holdout := self.trials.holdout) is None:
            return {}
        return {
            "selection_sharpe": holdout.selection_sharpes[trial_ids],
            "holdout_sharpe": holdout.holdout_sharpes[trial_ids],
        }

    def _compute_delayed_returns(self, trial_id: int) -> FloatArray:
        delayed = self.delay_signal_tables()
        strategy_ids = self.trial_plan.strategy_ids
        if trial_id in strategy_ids:
            result = delayed.strategies[strategy_ids.index(trial_id)]
        else:
            result = delayed.sweep.backtest_rule(trial_id)
        return get_trial_returns(result.curve, self.sweep.bar_count)
