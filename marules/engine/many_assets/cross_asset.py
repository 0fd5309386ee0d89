"""The summary across many assets."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from marules.engine.evaluation import MAX_REPORTED_RULES
from marules.results.schema import (
    BENCHMARK_NAME,
    MEDIAN_RULE_LABEL,
    AssetSummary,
    CrossAssetRow,
    CrossAssetStrategyRow,
    CrossAssetSummary,
    HeadlineMetrics,
    StrategySummary,
)


@dataclass
class _SharpeTotals:
    asset_count: int = 0
    sharpe_sum: float = 0.0
    above_benchmark_count: int = 0
    ruin_count: int = 0


def summarize_assets(summaries: Iterable[AssetSummary], p_values: Mapping[str, float]) -> CrossAssetSummary:
    """Return a row per asset with its adjusted p-value from `p_values`, and a row per top strategy over the assets."""
    asset_rows = []
    totals: dict[str, _SharpeTotals] = defaultdict(_SharpeTotals)
    for summary in summaries:
        asset_rows.append(_build_asset_row(summary, p_values.get(summary["symbol"])))
        benchmark_sharpe = summary["benchmark"]["sharpe"]
        grid = summary["rules"]
        sharpes = [(MEDIAN_RULE_LABEL, grid["median_sharpe"], "median" in grid and grid["median"].get("ruined"))]
        sharpes += [(entry["name"], entry["sharpe"], entry.get("ruined")) for entry in summary["strategies"]]
        sharpes.insert(0, (BENCHMARK_NAME, benchmark_sharpe, summary["benchmark"].get("ruined")))
        for name, sharpe, is_ruined in sharpes:
            if is_ruined:
                totals[name].ruin_count += 1
            elif sharpe is not None:
                totals[name].asset_count += 1
                totals[name].sharpe_sum += sharpe
                if benchmark_sharpe is not None and sharpe > benchmark_sharpe:
                    totals[name].above_benchmark_count += 1
    return {"assets": asset_rows, "strategies": _build_strategy_rows(totals)}


def _build_asset_row(summary: AssetSummary, p_value: float | None) -> CrossAssetRow:
    return {
        "symbol": summary["symbol"],
        "start": summary["start"],
        "end": summary["end"],
        "bars": summary["bars"],
        "benchmark": _get_headline_metrics(summary["benchmark"]),
        "best": _get_headline_metrics(summary["strategies"][0]),
        "median_rule_sharpe": summary["rules"]["median_sharpe"],
        "p_value": p_value,
    }


def _get_headline_metrics(entry: StrategySummary) -> HeadlineMetrics:
    return {
        "name": entry["name"],
        "cagr": entry["cagr"],
        "sharpe": entry["sharpe"],
        "max_drawdown": entry["max_drawdown"],
        "ruined": bool(entry.get("ruined")),
    }


def _build_strategy_rows(totals: Mapping[str, _SharpeTotals]) -> list[CrossAssetStrategyRow]:
    """Return the top strategies by mean Sharpe ratio, and the benchmark and the median rule wherever they rank.

    The mean leaves out the assets on which a strategy was ruined, so such a strategy ranks after all others.
    """
    rows: list[CrossAssetStrategyRow] = [
        {
            "name": name,
            "assets": total.asset_count,
            "mean_sharpe": total.sharpe_sum / total.asset_count if total.asset_count else None,
            "above_holding": total.above_benchmark_count,
            "ruined_assets": total.ruin_count,
        }
        for name, total in totals.items()
    ]
    rows.sort(key=lambda row: (row["ruined_assets"], math.inf if row["mean_sharpe"] is None else -row["mean_sharpe"]))
    references = (BENCHMARK_NAME, MEDIAN_RULE_LABEL)
    return [row for rank, row in enumerate(rows) if rank < MAX_REPORTED_RULES or row["name"] in references]
