"""Connects the stages for one asset. Each stage runs on first use, and once."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.progress import ProgressCallback, ignore_progress
from marules._internal.serialization import to_jsonable
from marules.engine import custom_inputs
from marules.engine.asset import strategy_backtest
from marules.engine.asset.preparation import PreparedAsset, prepare_asset
from marules.engine.evaluation import Evaluation, PortfolioMember
from marules.engine.rule_sweep import AssetSweepResult
from marules.engine.strategies import Strategy
from marules.engine.strategy_result import AssetStrategyResult, StrategyResult
from marules.prices import infer_frequency
from marules.results import TableName
from marules.results.details import AssetDetails
from marules.results.schema import StrategySummary, SummaryExtras
from marules.trading.trades import build_trade_table
lazy from marules.engine.asset.charts import build_trade_details
lazy from marules.engine.portfolio.benchmark import backtest_benchmark
lazy from marules.engine.time_series import format_timestamps
lazy from marules.engine.training import error_estimates, model_selection, rule_importance
lazy from marules.engine.training.training_set import TrainingSet
lazy from marules.engine.training.walk_forward import WalkForwardResult, run_walk_forward
lazy from marules.validation import Verdict, audit_verdict


class AssetEvaluation(Evaluation):
    """The evaluation of one asset."""

    def __init__(self, asset: PreparedAsset, progress: ProgressCallback = ignore_progress) -> None:
        super().__init__(asset.study, asset.command, asset.prices.symbol, progress)
        self.asset = asset
        self.table_names = ("leaderboard", "positions", "returns", "trades", "weights", "scores")
        self._own_combiners = [] if asset.inputs.pooled else asset.combiners  # those trained on this asset alone
        if self._own_combiners:
            self.table_names += rule_importance.list_weight_tables(self._own_combiners)
        if asset.inputs.benchmark is not None:
            _ = self.benchmark  # one that does not cover the scored bars is refused at the call

    @cached_property
    def notes(self) -> list[str]:
        benchmark = self.asset.inputs.benchmark
        return self.asset.notes + (benchmark.notes if benchmark else [])

    @cached_property
    def buy_and_hold(self) -> AssetStrategyResult:
        return strategy_backtest.backtest_buy_and_hold(self.asset.market)

    @cached_property
    def benchmark(self) -> StrategyResult:
        benchmark = self.asset.inputs.benchmark
        if benchmark is None:
            return self.buy_and_hold
        return backtest_benchmark(benchmark, self.study, self.asset.market.dates, self.asset.prices.timezone)

    @cached_property
    def sweep(self) -> AssetSweepResult:
        return AssetSweepResult(self.asset)

    @cached_property
    def training_set(self) -> TrainingSet:
        return TrainingSet.from_asset(self.asset)

    @cached_property
    def models(self) -> dict[str, Any]:
        """The unfitted combiners, by the name of their scores."""
        return {strategy.score_name: strategy.source for strategy in self._own_combiners}

    @cached_property
    def walk_forward_results(self) -> dict[str, WalkForwardResult]:
        return run_walk_forward(self.training_set, self.models, self.progress)

    @cached_property
    def combiner_errors(self) -> dict[str, error_estimates.CombinerErrors]:
        """The error estimates, by strategy name."""
        errors = error_estimates.estimate_combiner_errors(
            self.training_set, self.models, self.walk_forward_results, self.progress
        )
        return {strategy.name: errors[strategy.score_name] for strategy in self._own_combiners}

    @cached_property
    def rule_weights(self) -> list[rule_importance.RuleWeights]:
        weights = []
        for combiner in self._own_combiners:
            result = self.walk_forward_results[combiner.score_name]
            refit_dates = self.asset.bars.index[result.refit_indices]
            weights.append(rule_importance.RuleWeights(combiner, self.asset.rules, refit_dates, result.rule_weights))
        return weights

    @cached_property
    def selected_combiners(self) -> IndexArray | None:
        """The index of the combiner that `--select` follows at each decision; None without a selection."""
        asset = self.asset
        if not self.study.select or self.command.runs_one_strategy or not asset.combiners:
            return None
        if (pooled := asset.inputs.pooled) and pooled.selected_combiners is not None:
            return pooled.selected_combiners[asset.market.first_decision_index :]
        results = self.walk_forward_results
        return model_selection.select_combiners(self.training_set, asset.combiners, results, self.progress)

    @cached_property
    def strategies(self) -> list[AssetStrategyResult]:
        results = [self._backtest_strategy(strategy) for strategy in self.asset.strategies]
        if self.selected_combiners is not None:
            candidates = [result for result in results if result.kind == "combiner"]
            results.append(model_selection.backtest_selection(self.asset, candidates, self.selected_combiners))
        return results

    def build_portfolio_member(self) -> PortfolioMember:
        targets = {strategy.name: strategy.simulation.requested_targets for strategy in self.strategies}
        scores = {strategy.name: np.asarray(strategy.scores, np.float64) for strategy in self.strategies}
        sides = {strategy.name: np.asarray(strategy.sides, np.float64) for strategy in self.strategies}
        return PortfolioMember(self.asset, targets, scores, sides)

    @property
    def has_signal_tables(self) -> bool:
        return custom_inputs.has_signal_tables(self.study)

    def delay_signal_tables(self) -> Evaluation:
        return AssetEvaluation(prepare_asset(self.study, self.command, self.asset.inputs._replace(delays_tables=True)))

    def audit_functions(self, verdict: Verdict) -> Verdict:
        functions = custom_inputs.list_signal_functions(self.study, self.asset.prices)
        return audit_verdict(verdict, functions, self.asset.bars, self.study.seed) if functions else verdict

    def find_grid_indices(self) -> Mapping[str, int]:
        return self.asset.find_grid_indices()

    def build_table(self, name: TableName) -> pd.DataFrame:
        if name in ("rule_weights", "picks"):
            return rule_importance.build_weight_table(name, self.rule_weights)
        results = {
            result.name: result for result in self.reported_strategies if isinstance(result, AssetStrategyResult)
        }
        match name:
            case "trades":
                return build_trade_table({key: result.simulation for key, result in results.items()})
            case "positions":
                return self.build_dated_table({key: result.simulation.targets for key, result in results.items()})
            case "weights":
                return self.build_dated_table({key: result.simulation.weights[1:] for key, result in results.items()})
            case "scores":
                lag = self.study.execution.execution_lag
                return self.build_dated_table({key: result.scores[lag:] * 1.0 for key, result in results.items()})
        return super().build_table(name)

    def build_summary_extras(self) -> SummaryExtras:
        asset = self.asset
        extras: SummaryExtras = {
            "frequency": infer_frequency(asset.bars.index),
            "history_start": format_timestamps(asset.bars.index[:2])[0],
            "always_up_hit_rate": self.buy_and_hold.metrics["hit_rate"],
            "bars_without_open": asset.market.missing_open_count,
        }
        if (delay_days := asset.compute_fill_delay_days()) is not None:
            extras["fill_delay_days"] = delay_days
        if self.selected_combiners is not None:
            names = [asset.combiners[index].name for index in self.selected_combiners]
            dates = asset.bars.index[asset.market.first_decision_index :]
            extras["selection"] = rule_importance.list_name_changes(dates, names)
        return extras

    def extend_strategy_summary(self, strategy: StrategyResult, summary: StrategySummary) -> None:
        if strategy.kind == "combiner" and self._own_combiners:
            summary["errors"], summary["standard_errors"] = self.combiner_errors[strategy.name]
        if spec := self.asset.get_spec(strategy.name):
            summary["spec"] = spec

    def extend_details(self, details: AssetDetails) -> None:
        focus = self.ranked_strategies[0]
        assert isinstance(focus, AssetStrategyResult)
        details["focus"].update(build_trade_details(self.asset, focus, self.charts_every_bar))
        if not self._own_combiners:
            return
        rows = self.training_set.get_window_rows(self.training_set.last_row)
        always_up = np.ones(self.asset.market.decision_count)
        error_rate = error_estimates.compute_walk_forward_error(self.training_set, always_up, rows)
        details["always_up_error"] = to_jsonable(error_rate.value)
        for weights in self.rule_weights:
            details["leaning"][weights.combiner.name] = rule_importance.compute_rule_importance(weights)

    def _backtest_strategy(self, strategy: Strategy) -> AssetStrategyResult:
        if strategy.kind == "rule":
            return strategy_backtest.backtest_rule(self.asset, strategy)
        return strategy_backtest.backtest_scores(self.asset, strategy, self._get_scores(strategy))

    def _get_scores(self, strategy: Strategy) -> FloatArray:
        first_decision_index = self.asset.market.first_decision_index
        if strategy.kind != "combiner":
            return strategy.source.values[first_decision_index:]
        if pooled := self.asset.inputs.pooled:
            return pooled.scores[strategy.score_name][first_decision_index:]
        return self.walk_forward_results[strategy.score_name].scores
