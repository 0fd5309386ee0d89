"""Builds the entry of an asset or a portfolio in result.json."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from marules._internal.parallel import parallel_map
from marules._internal.serialization import to_jsonable
from marules.config.parsers import parse_period
from marules.engine.evaluation import Evaluation
from marules.engine.ranking import compute_median_sharpe, get_comparable_sharpes, sort_metric_names
from marules.engine.strategy_result import AssetStrategyResult, StrategyResult
from marules.engine.time_series import format_timestamps
from marules.engine.trials import get_test_years
from marules.results.schema import AssetSummary, PeriodMetrics, RuleGridSummary, StrategySummary, TrialMetrics
from marules.trading.calendar import compute_year_count
from marules.trading.sharpe import compute_sharpe_from_sums
from marules.trading.sweep import split_into_chunks
from marules.validation import intervals
from marules.validation.schema import IntervalsDict

_MIN_CAGR_YEARS = 0.98  # the bars of one calendar year can span a few days less than a year
_MIN_BARS_FOR_THREADS = 100_000  # the metrics of one asset with fewer mostly hold the GIL


def build_summary(evaluation: Evaluation) -> AssetSummary:
    """Return the summary of `evaluation`."""
    curve = evaluation.benchmark.curve
    results = [evaluation.benchmark, *evaluation.ranked_strategies]
    is_serial = not evaluation.study.is_portfolio and len(curve.returns) < _MIN_BARS_FOR_THREADS
    entries = list(parallel_map(partial(summarize_strategy, evaluation), results, is_serial))
    for result, entry, interval in zip(
        results, entries, _compute_intervals(results, evaluation.study.seed), strict=True
    ):
        entry["intervals"] = interval
        evaluation.extend_strategy_summary(result, entry)
    benchmark, *strategies = entries
    start, trials_start, end = format_timestamps(curve.dates[[1, -evaluation.sweep.bar_count, -1]])
    summary: AssetSummary = {
        "symbol": evaluation.symbol,
        "start": start,
        "end": end,
        "bars": len(curve.returns),
        "years": curve.years,
        "bars_per_year": curve.bars_per_year,
        "benchmark": benchmark,
        "strategies": list_all_rules(evaluation, strategies) if evaluation.command.ranks_rules else strategies,
        "rules": _summarize_grid(evaluation),
        "verdict": evaluation.verdict,
        "notes": evaluation.notes,
        "trials_start": trials_start,
        **evaluation.build_summary_extras(),
    }
    if tests := evaluation.run_tests():
        summary["tests"] = tests
    return summary


def summarize_strategy(evaluation: Evaluation, strategy: StrategyResult) -> StrategySummary:
    """Return the metrics of `strategy`, overall, by year and in each of the study's periods."""
    metrics = {key: evaluation.metrics[strategy][key] for key in sort_metric_names(evaluation.metrics[strategy])}
    metrics |= strategy.compute_detailed_metrics(evaluation.benchmark)
    summary: StrategySummary = to_jsonable({"name": strategy.name, "kind": strategy.kind, **metrics})
    if strategy.label is not None:
        summary["label"] = strategy.label
    summary["by_year"] = to_jsonable(strategy.curve.compute_period_returns("Y"))
    if periods := evaluation.study.periods:
        summary["by_period"] = {text: _compute_period_metrics(strategy, *parse_period(text)) for text in periods}
    return summary


def list_all_rules(evaluation: Evaluation, detailed: Sequence[StrategySummary]) -> list[StrategySummary]:
    """Return an entry per rule of `evaluation`, best first. A rule that is in `detailed` gets that entry."""
    detailed_by_name = {entry["name"]: entry for entry in detailed}
    metrics, ranking = evaluation.rule_metrics, evaluation.rule_ranking
    keys = sort_metric_names(metrics)
    rows = zip(*(to_jsonable(metrics[key][ranking]) for key in keys), strict=True)
    entries = []
    for index, row in zip(ranking.tolist(), rows, strict=True):
        name = evaluation.sweep.names[index]
        entry = cast(StrategySummary, {"name": name, "kind": "rule", **dict(zip(keys, row, strict=True))})
        entries.append(detailed_by_name.get(name, entry))
    return entries


def _compute_intervals(results: Sequence[StrategyResult], seed: int) -> list[IntervalsDict]:
    curve = results[0].curve
    confidence_intervals = []
    for result_slice in split_into_chunks(len(results), len(curve.returns)):
        returns = np.array([result.curve.returns for result in results[result_slice]])
        confidence_intervals += intervals(returns, curve.cash_returns, get_test_years(curve), seed)
    return confidence_intervals


def _compute_period_metrics(strategy: StrategyResult, first: pd.Timestamp, last: pd.Timestamp) -> PeriodMetrics | None:
    """Return the metrics of the bars from `first` to `last`. No position is opened or closed at those bounds."""
    curve = strategy.curve
    start = curve.dates[1:].searchsorted(first.to_datetime64())
    stop = curve.dates[1:].searchsorted(last.to_datetime64(), "right")
    if start == stop:
        return None
    if curve.equity[start] == 0:
        return {"bars": int(stop - start), "log_return": None, "sharpe": None, "cagr": None, "max_drawdown": None}
    equity = curve.equity[start : stop + 1] / curve.equity[start]
    excess = curve.excess_returns[start:stop]
    years = compute_year_count(curve.instants[start : stop + 1])
    sharpe = compute_sharpe_from_sums(excess.sum(), excess @ excess, len(excess), curve.bars_per_year)
    is_ruined = equity[-1] == 0
    metrics: PeriodMetrics = {
        "bars": len(excess),
        "log_return": None if is_ruined else float(np.log(equity[-1])),
        "sharpe": None if is_ruined else to_jsonable(sharpe),
        "cagr": float(equity[-1] ** (1 / years) - 1) if years >= _MIN_CAGR_YEARS else None,
        "max_drawdown": float((equity / np.maximum.accumulate(equity)).min() - 1),
    }
    if isinstance(strategy, AssetStrategyResult):
        metrics["hit_rate"] = float(np.mean((strategy.predictions == strategy.simulation.market.labels)[start:stop]))
    return metrics


def _summarize_grid(evaluation: Evaluation) -> RuleGridSummary:
    sweep = evaluation.sweep
    if not sweep.rules:
        return {"count": 0, "median_sharpe": None}
    sharpes = get_comparable_sharpes(sweep.metrics)
    return {
        "count": len(sharpes),
        "median_sharpe": to_jsonable(compute_median_sharpe(sharpes)),
        "above_holding": int(np.count_nonzero(sharpes > evaluation.benchmark.metrics["sharpe"])),
        "median": _summarize_rule(evaluation, sweep.median_index),
        "best_in_hindsight": _summarize_rule(evaluation, sweep.best_index),
    }


def _summarize_rule(evaluation: Evaluation, index: int) -> TrialMetrics:
    return to_jsonable({"name": evaluation.sweep.names[index], **evaluation.get_rule_metrics(index)})
