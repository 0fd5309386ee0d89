"""The sections that compare strategies: performance, data-snooping tests, combiners and the rule grid."""

from dataclasses import replace

from marules.report.asset_view import AssetView
from marules.report.blocks import Block, Columns, MediaVariants, Paragraph, Section, arrange_in_columns, drop_missing
from marules.report.charts.combiners import build_error_chart, build_rule_importance_chart
from marules.report.charts.comparison import build_bootstrap_chart, build_cost_chart, build_sharpe_chart
from marules.report.charts.grid import build_family_chart, build_rank_stability_chart
from marules.report.charts.performance import build_yearly_chart
from marules.report.formats import format_integer, format_number
from marules.report.tables.calendar_returns import build_yearly_tables
from marules.report.tables.combiners import build_error_table, build_selection_tables, build_top_rules_table
from marules.report.tables.performance import (
    MAX_LISTED_RULES,
    build_metrics_table,
    build_period_tables,
    build_return_split_table,
    build_rule_search_table,
)
from marules.report.tables.significance import (
    build_data_snooping_table,
    build_direction_test_table,
    build_intervals_table,
)

_MAX_SIDE_BY_SIDE = 4


def build_comparison_blocks(view: AssetView) -> list[Block]:
    charts = [build_sharpe_chart(view), build_bootstrap_chart(view), build_cost_chart(view), build_yearly_chart(view)]
    blocks: list[Block | None] = [*arrange_in_columns(charts), *build_yearly_tables(view)]
    if not view.has_one_strategy:
        benchmark, *strategies = view.charted_entries.values()
        blocks.append(view.color_rows(build_return_split_table(view, [*strategies, benchmark])))
        if not view.command.runs_study:
            blocks.append(build_metrics_table(view, [*strategies[:_MAX_SIDE_BY_SIDE], benchmark]))
    return drop_missing([*blocks, *map(view.color_rows, build_period_tables(view, MAX_LISTED_RULES))])


def build_tests_section(view: AssetView) -> Section:
    tests = build_data_snooping_table(view, counts_all_assets=not view.metadata["verdict"]["assets"])
    if tests is None:
        return Section("Data-snooping tests", [])
    tables = map(view.color_rows, (build_intervals_table(view), build_direction_test_table(view)))
    return Section(tests.title, [replace(tests, title="Every trial counted"), *drop_missing(tables)])


def build_combiner_section(view: AssetView) -> Section:
    blocks = arrange_in_columns([build_error_chart(view), build_rule_importance_chart(view)])
    blocks += drop_missing(map(view.color_rows, (build_error_table(view), build_top_rules_table(view))))
    selections = build_selection_tables(view)
    blocks += [Columns(selections[start : start + 2]) for start in range(0, len(selections), 2)]
    return Section("Combiners", blocks)


def build_grid_section(view: AssetView) -> Section:
    grid, rules = view.details["grid"], view.summary["rules"]
    if not grid or rules["count"] < 2:
        return Section("The rule grid", [])
    introduction = Paragraph(
        f"{format_integer(rules['above_holding'])} of {format_integer(rules['count'])} rules had a higher Sharpe ratio"
        f" than the {format_number(view.summary['benchmark']['sharpe'])} of {view.benchmark_name}; their median was"
        f" {format_number(rules['median_sharpe'])}. Neighboring rules make nearly the same trades, so these are not"
        " independent findings. leaderboard.csv has every rule."
    )
    charts = [build_family_chart(view, family, cells) for family, cells in grid["maps"].items()]
    charts.append(build_rank_stability_chart(grid["halves"]))
    search = MediaVariants(html=build_rule_search_table(view), pdf=None)
    return Section("The rule grid", [introduction, *arrange_in_columns(charts), search])
