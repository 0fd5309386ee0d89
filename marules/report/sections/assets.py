"""A run on several assets: the summary over all of them, and a subsection for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from marules._internal.text import format_count
from marules.report.asset_view import AssetView
from marules.report.assumptions import describe_span, list_assumptions
from marules.report.blocks import Block, Columns, DefinitionList, Paragraph, Section, Table, drop_missing
from marules.report.charts.cross_asset import MAX_ASSET_ROWS, build_asset_chart
from marules.report.charts.performance import build_equity_chart
from marules.report.formats import format_integer, format_p_value
from marules.report.palette import BENCHMARK_COLOR, MEDIAN_RULE_COLOR
from marules.report.sections.overview import build_banner
from marules.report.tables.combiners import build_error_table
from marules.report.tables.cross_asset import build_asset_table, build_mean_sharpe_table
from marules.report.tables.performance import build_leaderboard, build_period_tables
from marules.report.tables.significance import build_data_snooping_table, build_holdout_table
from marules.results import AssetResult, Run
from marules.results.schema import BENCHMARK_NAME, MEDIAN_RULE_LABEL, CrossAssetSummary

MAX_CHARTED_ASSETS = 6
_MAX_LISTED_ASSETS = 30
_MAX_RULES = 5


def select_strongest_assets(run: Run) -> list[AssetResult]:
    """Return the assets that get a subsection, ordered by p-value and then by the lead of their best strategy."""
    rows = run.metadata["across"]["assets"]

    def get_rank_key(index: int) -> tuple[bool, float, float]:
        row = rows[index]
        lead = (row["best"]["sharpe"] or 0) - (row["benchmark"]["sharpe"] or 0)
        p_value = 1 if row["p_value"] is None else row["p_value"]
        return row["symbol"] != run.metadata["verdict"]["symbol"], p_value, -lead

    return [run.assets[index] for index in sorted(range(len(rows)), key=get_rank_key)[:_MAX_LISTED_ASSETS]]


def build_cross_asset_overview(run: Run, colors: Mapping[str, str]) -> list[Block]:
    view, across = AssetView(run.metadata, run.assets[0]), run.metadata["across"]
    start, end = min(row["start"] for row in across["assets"]), max(row["end"] for row in across["assets"])
    assumptions = list_assumptions(run, view, f"{start} to {end}, each asset on its own bars")
    blocks: list[Block] = [build_banner(run)]
    if run.failures:
        blocks.append(Paragraph(f"{format_count(len(run.failures), 'source')} failed; the data notes give the cause."))
    blocks.append(
        Columns([build_asset_chart(view, across["assets"]), DefinitionList("Assumptions", assumptions, True)])
    )
    return [*blocks, *_build_cross_asset_tables(view, across, colors)]


def build_single_asset_section(run: Run, colors: Mapping[str, str]) -> Section:
    """Return a portfolio's assets, each traded alone, as supporting detail."""
    across = run.metadata.get("across")
    if across is None or not run.assets:
        return Section("Single assets", [])
    view = AssetView(run.metadata, run.assets[0])
    introduction = Paragraph(
        "Supporting detail: each asset traded alone, in an account of its own and on its own bars."
    )
    if view.has_one_strategy:
        return Section("Single assets", [introduction, build_asset_table(view, across)])
    return Section("Single assets", [introduction, *_build_cross_asset_tables(view, across, colors)])


def build_asset_sections(run: Run, assets: Sequence[AssetResult], colors: Mapping[str, str]) -> list[Section]:
    """Return an introduction and a subsection for each of `assets`, as `select_strongest_assets` orders them."""
    text = "The strongest case comes first, so the first assets are not typical of the rest."
    if len(assets) < len(run.assets):
        text += (
            f" The first {MAX_CHARTED_ASSETS} have a chart and the first {len(assets)} a leaderboard. All"
            f" {format_integer(len(run.assets))} are in the table of assets above, and in full in result.json and"
            " leaderboard.csv."
        )
    elif len(assets) > MAX_CHARTED_ASSETS:
        text += f" Only the first {MAX_CHARTED_ASSETS} have a chart."
    sections = [Section("Each asset", [Paragraph(text)])]
    for rank, asset in enumerate(assets):
        blocks = _build_asset_blocks(AssetView(run.metadata, asset, colors), with_chart=rank < MAX_CHARTED_ASSETS)
        sections.append(Section(asset.symbol, blocks, is_subsection=True))
    return sections


def describe_adjusted_p_value(view: AssetView) -> Paragraph | None:
    """State the asset's p-value over the whole run. Its own verdict ignores the other assets, so is never shown."""
    p_value = view.metadata["verdict"]["assets"].get(view.result.symbol)
    if p_value is None:
        return None
    text = f"With every trial on every asset counted, its p-value is {format_p_value(p_value)}."
    return Paragraph(f"{describe_span(view.summary)}. {text}")


def _build_asset_blocks(view: AssetView, with_chart: bool) -> list[Block]:
    blocks: list[Block | None] = [describe_adjusted_p_value(view)]
    tables = [build_leaderboard(view, _MAX_RULES), build_holdout_table(view), *build_period_tables(view, _MAX_RULES)]
    if with_chart:
        blocks.append(build_equity_chart(view, f"{view.result.symbol}/equity", 1.7))
        tables = [view.color_rows(table) for table in (*tables, build_error_table(view))]
    return drop_missing([*blocks, *tables, build_data_snooping_table(view, counts_all_assets=False)])


def _build_cross_asset_tables(view: AssetView, across: CrossAssetSummary, colors: Mapping[str, str]) -> list[Table]:
    """Return the table by asset and the table by strategy. The latter comes first if the former is long."""
    by_asset, by_strategy = build_asset_table(view, across), build_mean_sharpe_table(view, across)
    colors = {**colors, BENCHMARK_NAME: BENCHMARK_COLOR, MEDIAN_RULE_LABEL: MEDIAN_RULE_COLOR}
    by_strategy = replace(by_strategy, row_colors=[colors.get(name) for name in by_strategy.row_keys])
    return [by_asset, by_strategy] if len(by_asset.rows) <= MAX_ASSET_ROWS else [by_strategy, by_asset]
