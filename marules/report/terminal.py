"""What the terminal shows of a run, legible at 80 columns. The caller prints it."""

from dataclasses import replace
from typing import Any

from marules._internal.text import format_count
from marules.config.command import Command
from marules.report.asset_view import AssetView, list_symbols
from marules.report.assumptions import describe_span, describe_trading
from marules.report.blocks import Paragraph, Table, drop_missing
from marules.report.formats import format_integer, format_price
from marules.report.notes import group_notes
from marules.report.tables.combiners import build_error_table
from marules.report.tables.cross_asset import build_asset_table, build_mean_sharpe_table
from marules.report.tables.evaluate import build_runs_table
from marules.report.tables.forecast import build_calibration_table, build_forecast_table, build_kernel_table
from marules.report.tables.performance import (
    build_leaderboard,
    build_metrics_table,
    build_period_tables,
    build_return_split_table,
)
from marules.report.tables.portfolio import build_holdings_table
from marules.report.tables.significance import (
    build_data_snooping_table,
    build_direction_test_table,
    build_holdout_table,
    build_intervals_table,
)
from marules.results import AssetResult, Run
from marules.results.forecast import ForecastSummary

type TerminalBlock = Paragraph | Table

_MAX_RULES = 10
_MAX_NOTES = 10
_MAX_HOLDINGS = 20
_COLUMN_GAP = 2


def build_terminal_output(run: Run[Any], width: int = 80) -> list[TerminalBlock]:
    """Return the paragraphs and tables of `run` for a terminal of `width` columns."""
    if Command(run.command) is Command.FORECAST:
        return _describe_forecast(run.assets[0].summary, width)
    title = run.metadata["study"].get("title")
    heading = [Paragraph(title, bold=True)] if title else []
    if run.portfolio:
        return [*heading, *_describe_portfolio(run, run.portfolio)]
    body = _describe_assets(run) if len(run.assets) > 1 else _describe_asset(run)
    return [*heading, *body, *_list_notes(run), _state_verdict(run)]


def _describe_asset(run: Run) -> list[TerminalBlock]:
    view = AssetView(run.metadata, run.assets[0])
    heading = Paragraph(f"{view.summary['symbol']}: {describe_span(view.summary)}", bold=True)
    return [heading, _state_assumptions(run, view), *_build_tables(view)]


def _describe_assets(run: Run) -> list[TerminalBlock]:
    view, across = AssetView(run.metadata, run.assets[0]), run.metadata["across"]
    blocks: list[TerminalBlock] = [_state_assumptions(run, view)]
    blocks += [build_asset_table(view, across), build_mean_sharpe_table(view, across)]
    if view.command.runs_all_tests:
        symbol = run.metadata["verdict"]["symbol"]
        strongest = AssetView(run.metadata, next(asset for asset in run.assets if asset.symbol == symbol))
        blocks.append(Paragraph(f"\nThe strongest case, {symbol}: {describe_span(strongest.summary)}", bold=True))
        blocks += _build_tables(strongest, counts_all_assets=False)
    return blocks


def _describe_portfolio(run: Run, portfolio: AssetResult) -> list[TerminalBlock]:
    view = AssetView(run.metadata, portfolio)
    heading = f"Portfolio of {format_count(len(list_symbols(run)), 'asset')}: {describe_span(view.summary)}"
    blocks: list[TerminalBlock] = [Paragraph(heading, bold=True), _state_assumptions(run, view), _state_verdict(run)]
    blocks += _build_tables(view, counts_all_assets=not run.metadata["verdict"]["assets"])
    blocks += drop_missing([build_holdings_table(view, _MAX_HOLDINGS)])
    return [*blocks, *_list_notes(run)]


def _state_assumptions(run: Run, view: AssetView) -> Paragraph:
    first, second, *others = (f"{title}: {text}." for title, text in describe_trading(run, view).items())
    return Paragraph("\n".join([f"{first} {second}", *others]))


def _state_verdict(run: Run) -> Paragraph:
    return Paragraph(f"\nVerdict: {run.metadata['verdict']['text']}", bold=True)


def _build_tables(view: AssetView, counts_all_assets: bool = True) -> list[Table]:
    tables = [build_runs_table(view)]
    if view.has_one_strategy:
        entries = [*view.summary["strategies"], view.summary["benchmark"]]
        tables += [build_metrics_table(view, entries), build_return_split_table(view, entries)]
    else:
        tables.append(build_leaderboard(view, _MAX_RULES))
    tables += [build_holdout_table(view), *build_period_tables(view, _MAX_RULES), build_error_table(view)]
    if view.command.runs_study and view.command.runs_all_tests:
        tables.append(build_intervals_table(view))
    tables += [build_data_snooping_table(view, counts_all_assets), build_direction_test_table(view)]
    return drop_missing(tables)


def _list_notes(run: Run) -> list[Paragraph]:
    study = run.metadata["study"]
    if len(run.results) == 1:
        lines = [f"Note: {note}" for note in run.results[0].notes]
    else:
        results = [run.portfolio, *run.assets] if run.portfolio else run.assets
        groups = group_notes(results, study, merge_similar=True)
        lines = [f"Note on {group.symbols}: {group.text}" for group in groups[:_MAX_NOTES]]
        if len(groups) > _MAX_NOTES:
            lines.append(f"result.json has {len(groups) - _MAX_NOTES:,} more.")
    return [Paragraph("\n" + "\n".join(lines))] if lines else []


def _describe_forecast(summary: ForecastSummary, width: int) -> list[TerminalBlock]:
    tables = [build_kernel_table(summary), _fit_forecast_table(summary, width), build_calibration_table(summary)]
    return [
        Paragraph(f"{summary['symbol']}: {format_price(summary['close'])} on {summary['end']}", bold=True),
        Paragraph(f"Kernel, fitted to the latest {format_integer(summary['window'])} closes:"),
        Paragraph(summary["kernel"]["fitted"]),
        *drop_missing(tables),
        *(Paragraph(f"Note: {note}") for note in summary["notes"]),
        Paragraph(f"\n{' '.join(summary['reading'])}", bold=True),
    ]


def _fit_forecast_table(summary: ForecastSummary, width: int) -> Table:
    """Return the forecast within `width` columns: if need be without the dates, and then the inner intervals."""
    full_table = build_forecast_table(summary)
    for table, keeps_dates in ((full_table, True), (full_table, False), (build_forecast_table(summary, (95,)), False)):
        columns = list(zip([heading.split()[0] for heading in table.header], *table.rows, strict=True))
        if not keeps_dates:
            del columns[1]
        if sum(max(map(len, column)) + _COLUMN_GAP for column in columns) - _COLUMN_GAP <= width:
            break
    header, *rows = zip(*columns, strict=True)
    title = f"Forecast to {summary['forecast'][-1]['date']}: lower limits, median, upper limits"
    return replace(full_table, title=title, header=header, rows=rows)
