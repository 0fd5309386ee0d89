"""Arranges the sections of each kind of report."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from marules._internal.text import format_count
from marules.config.command import Command
from marules.report.asset_view import AssetView, assign_colors, get_subject, list_symbols
from marules.report.assumptions import describe_fill_delay, describe_span
from marules.report.blocks import Chart, Document, Section, drop_missing, iterate_charts
from marules.report.charts.cross_asset import build_asset_chart
from marules.report.charts.performance import build_drawdown_chart, build_equity_chart, build_monthly_chart
from marules.report.sections.appendix import build_appendix
from marules.report.sections.assets import (
    MAX_CHARTED_ASSETS,
    build_asset_sections,
    build_cross_asset_overview,
    build_single_asset_section,
    describe_adjusted_p_value,
    select_strongest_assets,
)
from marules.report.sections.comparison import (
    build_combiner_section,
    build_comparison_blocks,
    build_grid_section,
    build_tests_section,
)
from marules.report.sections.forecast import build_forecast_sections
from marules.report.sections.overview import build_asset_overview, build_colored_leaderboard, build_portfolio_overview
from marules.report.sections.portfolio import build_holdings_section
from marules.report.sections.strategy import build_strategy_blocks
from marules.results import AssetResult, Run
from marules.results.schema import BENCHMARK_NAME, MEDIAN_RULE_LABEL

_HIGHLIGHTED_COUNT = 3


def build_document(run: Run[Any]) -> Document:
    """Describe the report of `run`. No chart is drawn yet."""
    metadata = run.metadata
    symbols = list_symbols(run)
    subject = symbols[0] if len(symbols) == 1 else format_count(len(symbols), "asset")
    if Command(run.command) is Command.FORECAST:
        sections = build_forecast_sections(metadata["study"], run.assets[0].summary)
        subtitles = ["Where may the price go?", describe_span(run.assets[0].summary)]
    else:
        subtitles = _list_subtitles(run)
        if run.portfolio:
            subject = f"Portfolio of {subject}"
            sections = _build_portfolio_sections(run, run.portfolio)
        else:
            sections = _build_asset_sections(run) if len(run.assets) == 1 else _build_cross_asset_sections(run)
    title = metadata["study"].get("title")
    footer = f"marules {metadata['versions']['marules']} · A study of the past, not advice: the future may differ."
    sections = [section for section in (*sections, *build_appendix(run)) if section.blocks]
    return Document(title or subject, [subject, *subtitles] if title else subtitles, footer, sections)


def collect_charts(run: Run[Any]) -> dict[str, Chart]:
    """Return the charts of the report of `run` by name, and those that only the Python API offers."""
    charts = [chart for section in build_document(run).sections for chart in iterate_charts(section.blocks)]
    if Command(run.command) is not Command.FORECAST and (subject := get_subject(run)):
        charts.append(build_monthly_chart(_create_view(run, subject)))
    if run.portfolio and run.assets and "across" in run.metadata:
        charts.append(build_asset_chart(AssetView(run.metadata, run.assets[0]), run.metadata["across"]["assets"]))
        for asset in select_strongest_assets(run)[:MAX_CHARTED_ASSETS]:
            charts.append(build_equity_chart(_create_view(run, asset), f"{asset.symbol}/equity"))
    return {chart.name: chart for chart in charts}


def _list_subtitles(run: Run) -> list[str]:
    view = AssetView(run.metadata, run.portfolio or run.assets[0])
    if run.metadata["study"].get("weights"):
        candidate = "this portfolio"
    elif view.has_one_strategy:
        candidate = view.summary["strategies"][0]["name"]
    elif view.command.ranks_rules:
        candidate = "any rule"
    elif view.command.runs_combiners:
        candidate = "any combination of rules"
    else:
        candidate = "any of these strategies"
    subtitles = [f"Does {candidate} beat {view.benchmark_name}?"]
    if get_subject(run):
        subtitles.append(describe_span(view.summary))
    if delay := describe_fill_delay(run):
        subtitles.append(f"Orders fill {delay}")
    return subtitles


def _build_asset_sections(run: Run) -> list[Section]:
    view = _create_view(run, run.assets[0])
    overview, drawdowns = build_asset_overview(run, view), build_drawdown_chart(view)
    evidence = [build_tests_section(view), build_combiner_section(view)]
    if view.has_one_strategy:
        return [
            Section("", [*overview, drawdowns]),
            Section("The strategy", build_strategy_blocks(view)),
            Section("Comparison", build_comparison_blocks(view)),
            *evidence,
        ]
    return [
        Section("", overview),
        build_grid_section(view),
        Section("Comparison", [drawdowns, *build_comparison_blocks(view)]),
        *evidence,
        Section("The top strategy", build_strategy_blocks(view)),
    ]


def _build_portfolio_sections(run: Run, portfolio: AssetResult) -> list[Section]:
    view = _create_view(run, portfolio)
    leaderboard = None if view.has_one_strategy else build_colored_leaderboard(view)
    comparison = drop_missing([describe_adjusted_p_value(view), leaderboard, *build_comparison_blocks(view)])
    return [
        Section("", build_portfolio_overview(run, view)),
        build_holdings_section(view),
        Section("Performance", [build_drawdown_chart(view), *build_strategy_blocks(view)]),
        Section("Comparison", comparison),
        build_grid_section(view),
        build_tests_section(view),
        build_combiner_section(view),
        build_single_asset_section(run, view.colors),
    ]


def _build_cross_asset_sections(run: Run) -> list[Section]:
    assets = select_strongest_assets(run)
    names = (row["name"] for row in run.metadata["across"]["strategies"])
    leaders = [name for name in names if name not in (BENCHMARK_NAME, MEDIAN_RULE_LABEL)][:_HIGHLIGHTED_COUNT]
    colors = assign_colors([*leaders, *_iterate_leader_labels(run, assets[:MAX_CHARTED_ASSETS])])
    return [Section("", build_cross_asset_overview(run, colors)), *build_asset_sections(run, assets, colors)]


def _iterate_leader_labels(run: Run, assets: Iterable[AssetResult]) -> Iterable[str]:
    """Yield the label of each asset's first-ranked strategy, then of each second-ranked one, and so on."""
    views = [AssetView(run.metadata, asset) for asset in assets]
    for rank in range(_HIGHLIGHTED_COUNT):
        for view in views:
            if rank < len(view.summary["strategies"]):
                yield view.get_label(view.summary["strategies"][rank]["name"])


def _create_view(run: Run, result: AssetResult) -> AssetView:
    """Return a view of `result` in which its highlighted strategies have the first colors."""
    view = AssetView(run.metadata, result)
    return replace(view, colors=assign_colors(map(view.get_label, view.highlighted_names)))
