"""The first-ranked strategy in depth."""

from marules.report.asset_view import AssetView
from marules.report.blocks import Block, Columns, MediaVariants, Paragraph, drop_missing
from marules.report.charts.performance import (
    build_distribution_chart,
    build_rolling_risk_charts,
    build_rolling_sharpe_chart,
)
from marules.report.charts.trades import build_position_chart, build_price_chart
from marules.report.tables.calendar_returns import build_monthly_table
from marules.report.tables.evaluate import build_statistics_tables
from marules.report.tables.performance import build_metrics_table, build_return_split_table
from marules.report.tables.trades import build_drawdown_table, build_trade_table
from marules.results.schema import BENCHMARK_NAME

_HEIGHT_PER_METRIC = 0.14  # inches of the chart beside the table of metrics
_MAX_HTML_TRADES = 500
_MAX_PDF_TRADES = 100
_MAX_PDF_TRADES_OF_LEADER = 10


def build_strategy_blocks(view: AssetView) -> list[Block]:
    name = view.details["focus"]["name"]
    entries = [view.charted_entries[name], view.charted_entries[BENCHMARK_NAME]]
    max_pdf_trades = _MAX_PDF_TRADES if view.has_one_strategy else _MAX_PDF_TRADES_OF_LEADER
    metrics = build_metrics_table(view, entries)
    statistics_tables = build_statistics_tables(view)
    return drop_missing(
        [
            _introduce_leader(view, name),
            build_price_chart(view),
            build_position_chart(view) if view.has_one_strategy else None,
            MediaVariants(html=build_trade_table(view, _MAX_HTML_TRADES, zoomable=True), pdf=None),
            build_drawdown_table(view),
            build_rolling_sharpe_chart(view),
            *build_rolling_risk_charts(view),
            Columns([metrics, build_distribution_chart(view, _HEIGHT_PER_METRIC * len(metrics.rows))]),
            Columns(statistics_tables) if statistics_tables else None,
            view.color_rows(build_return_split_table(view, entries)) if view.has_one_strategy else None,
            build_monthly_table(view),
            MediaVariants(html=None, pdf=build_trade_table(view, max_pdf_trades)),
        ]
    )


def _introduce_leader(view: AssetView, name: str) -> Paragraph | None:
    if (holdout := view.summary["verdict"].get("holdout")) and not view.compares_runs:
        if holdout["selected"] == name and not view.has_one_strategy:
            return Paragraph(f"This is {name}, which ranked first on the bars before {holdout['start']}.")
        return None
    if len(view.summary["strategies"]) == 1 and not view.hindsight_labels:
        return None
    return Paragraph(f"This is {name}, which ranked first in hindsight, so its figures are optimistically biased.")
