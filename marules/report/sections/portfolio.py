"""What a portfolio held and traded."""

from marules.report.asset_view import AssetView
from marules.report.blocks import Block, MediaVariants, Paragraph, Section, arrange_in_columns
from marules.report.charts.portfolio import (
    build_allocation_chart,
    build_contribution_chart,
    build_correlation_chart,
    build_exposure_chart,
    build_turnover_chart,
)
from marules.report.tables.portfolio import build_holdings_table

_MAX_HTML_HOLDINGS = 1_000
_MAX_PDF_HOLDINGS = 100


def build_holdings_section(view: AssetView) -> Section:
    blocks: list[Block] = []
    if portfolio := view.details.get("portfolio"):
        if not view.has_one_strategy:
            blocks.append(Paragraph(f"This is the portfolio of {portfolio['name']}, which ranked first."))
        blocks.append(build_allocation_chart(portfolio))
        contributions, correlations = build_contribution_chart(portfolio), build_correlation_chart(portfolio)
        if correlations and correlations.wide:
            blocks += [*arrange_in_columns([contributions]), correlations]
        else:
            blocks += arrange_in_columns([contributions, correlations])
        tables = (build_holdings_table(view, max_count) for max_count in (_MAX_HTML_HOLDINGS, _MAX_PDF_HOLDINGS))
        blocks += [build_exposure_chart(portfolio), build_turnover_chart(portfolio), MediaVariants(*tables)]
    return Section("Holdings", blocks, new_page=True)
