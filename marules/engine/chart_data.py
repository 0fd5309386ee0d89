"""Builds the chart data that one asset and a portfolio share. `marules.results.details` defines the keys."""

from collections.abc import Sequence

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.parallel import parallel_map
from marules._internal.serialization import to_jsonable
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.evaluation import MAX_REPORTED_RULES, Evaluation
from marules.engine.grid_charts import build_grid_details, build_percentile_chart
from marules.engine.strategy_result import StrategyResult
from marules.engine.time_series import format_timestamps, round_for_chart
from marules.results.details import AssetDetails, CostSensitivity, DrawdownEpisode, FocusDetails, ReturnHistogram
from marules.trading.equity_curve import EquityCurve

_HIGHLIGHTED_COUNT = 3
_COST_RATES = (0, 0.00025, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01)
_HIGH_COST_RATES = (0.02, 0.03, 0.05)  # added until the first-ranked strategy falls behind the benchmark
_DRAWDOWN_COUNT = 5
_MAX_HISTOGRAM_BINS = 50
_CASH_TOLERANCE = 1e-14  # a bar with a smaller excess return was spent in cash


def build_details(evaluation: Evaluation) -> AssetDetails:
    """Return the line of details.jsonl for `evaluation`."""
    benchmark, sweep = evaluation.benchmark, evaluation.sweep
    dates = benchmark.curve.dates
    highlighted = evaluation.ranked_strategies[:_HIGHLIGHTED_COUNT]
    charted = _select_charted_strategies(evaluation)
    equity = {strategy.name: strategy.curve.equity for strategy in (benchmark, *charted)}
    drawdowns = {strategy.name: strategy.curve.drawdown for strategy in (benchmark, *highlighted)}
    cash_returns = benchmark.curve.cash_returns
    details: AssetDetails = {
        "stressed": [strategy.name for strategy in highlighted],
        "equity": evaluation.build_chart(dates, equity),
        "drawdown": evaluation.build_chart(dates, drawdowns),
        "spread": build_percentile_chart(sweep) if len(sweep.rules) > 1 else None,
        "costs": _compute_cost_sensitivity(evaluation.study, benchmark, charted),
        "always_up_error": None,
        "leaning": {},
        "grid": build_grid_details(sweep, evaluation.rule_ranking) if evaluation.command.ranks_rules else None,
        "focus": _build_focus_details(evaluation, highlighted[0]),
        "evidence": evaluation.export_evidence(),
        "cash_returns": cash_returns.tolist() if cash_returns.any() else None,
        "timezone": evaluation.benchmark.curve.timezone,
    }
    evaluation.extend_details(details)
    return details


def _select_charted_strategies(evaluation: Evaluation) -> list[StrategyResult]:
    """Return the strategies in the equity chart: all, a sweep's highlighted and median rules, or the top columns."""
    ranked = evaluation.ranked_strategies
    if evaluation.command is Command.EVALUATE:
        return ranked[:MAX_REPORTED_RULES]
    if not evaluation.command.ranks_rules:
        return ranked
    median_name = evaluation.sweep.names[evaluation.sweep.median_index]
    return [rule for rank, rule in enumerate(ranked) if rank < _HIGHLIGHTED_COUNT or rule.name == median_name]


def _compute_cost_sensitivity(
    study: Study, benchmark: StrategyResult, strategies: Sequence[StrategyResult]
) -> CostSensitivity | None:
    """Return the final equity of `benchmark` and `strategies` (best first) by transaction cost, if they have orders."""
    results = [benchmark, *strategies]

    def compute_final_equities(cost_rate: float) -> list[float]:
        return [result.compute_final_equity(cost_rate) for result in results]

    if study.cost_table is not None and study.is_portfolio:
        return None
    cost_rates = sorted({*_COST_RATES, study.execution.total_cost_rate})
    rows = list(parallel_map(compute_final_equities, cost_rates))
    if np.isnan(rows).all():
        return None
    for cost_rate in _HIGH_COST_RATES:
        is_ahead = all(best_equity > benchmark_equity for benchmark_equity, best_equity, *_ in rows)
        if is_ahead and cost_rate > cost_rates[-1]:
            cost_rates.append(cost_rate)
            rows.append(compute_final_equities(cost_rate))
    names = [result.name for result in results]
    return {"costs": cost_rates, "series": dict(zip(names, round_for_chart(np.transpose(rows)), strict=True))}


def _build_focus_details(evaluation: Evaluation, strategy: StrategyResult) -> FocusDetails:
    benchmark = evaluation.benchmark
    curve = strategy.curve
    window = max(min(round(curve.bars_per_year), len(curve.returns) // 3), 2)
    rolling_sharpes = {result.name: result.curve.compute_rolling_sharpe(window) for result in (strategy, benchmark)}
    return {
        "name": strategy.name,
        "months": to_jsonable(curve.compute_period_returns("M")),
        "rolling_bars": window,
        "rolling_sharpe": evaluation.build_chart(curve.dates[window:], rolling_sharpes),
        "drawdowns": _list_worst_drawdowns(curve),
        "histogram": _build_return_histogram(strategy, benchmark),
    }


def _list_worst_drawdowns(curve: EquityCurve) -> list[DrawdownEpisode]:
    episodes: list[DrawdownEpisode] = []
    for drawdown in curve.find_worst_drawdowns(_DRAWDOWN_COUNT):
        recovery = [] if drawdown.recovery is None else [drawdown.recovery]
        dates = format_timestamps([drawdown.peak, drawdown.trough, *recovery])
        episodes.append(
            {
                "peak": dates[0],
                "trough": dates[1],
                "recovery": dates[2] if recovery else None,
                "depth": float(drawdown.depth),
                "days": float(drawdown.days),
            }
        )
    return episodes


def _build_return_histogram(strategy: StrategyResult, benchmark: StrategyResult) -> ReturnHistogram:
    curve, benchmark_returns = strategy.curve, benchmark.curve.returns
    invested_returns = _select_invested_returns(curve)
    bin_count = min(5 + len(benchmark_returns) // 10, _MAX_HISTOGRAM_BINS)
    all_returns = np.concatenate([invested_returns, _select_invested_returns(benchmark.curve)])
    edges = np.histogram_bin_edges(np.quantile(all_returns, [0.002, 0.998]) if len(all_returns) else [0.0], bin_count)
    counts = {
        name: np.histogram(returns.clip(edges[0], edges[-1]), edges)[0].tolist()
        for name, returns in ((strategy.name, invested_returns), (benchmark.name, benchmark_returns))
    }
    return {"edges": edges.tolist(), "series": counts, "bars_in_cash": len(curve.returns) - len(invested_returns)}


def _select_invested_returns(curve: EquityCurve) -> FloatArray:
    return curve.returns[np.abs(curve.excess_returns) > _CASH_TOLERANCE]
