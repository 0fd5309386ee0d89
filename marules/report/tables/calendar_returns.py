"""Returns by month and by year, in tables whose cells are colored like a heat map."""

import math
from collections.abc import Iterable, Sequence
from itertools import batched

from marules.report.asset_view import AssetView
from marules.report.blocks import Table
from marules.report.formats import format_percent
from marules.report.palette import get_diverging_color
from marules.results.schema import BENCHMARK_NAME

type ReturnRow = Sequence[float | None]

MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MAX_SATURATION = 0.55  # dark text is still legible on it
_MAX_YEAR_COLUMNS = 12
_MAX_YEARLY_ROWS = 45


def group_monthly_returns(view: AssetView) -> dict[str, list[float | None]]:
    """Return the twelve monthly returns of the first-ranked strategy, by year."""
    months = view.details["focus"]["months"]
    years = dict.fromkeys(month[:4] for month in months)
    return {year: [months.get(f"{year}-{month:02}") for month in range(1, 13)] for year in years}


def build_monthly_table(view: AssetView) -> Table:
    returns_by_year = group_monthly_returns(view)
    entries = [view.charted_entries[name] for name in (view.details["focus"]["name"], BENCHMARK_NAME)]
    scale = _compute_color_scale(returns_by_year.values())
    rows, cell_colors = [], []
    for year, returns in returns_by_year.items():
        totals = [format_percent(entry["by_year"].get(year)) for entry in entries]
        rows.append([year, *_format_returns(returns), *totals])
        cell_colors.append([None, *_color_returns(returns, scale), None, None])
    caption = f'"Total" is the whole year, and "Bench." is that of {view.benchmark_name}.'
    return Table("Monthly returns", ["Year", *MONTH_NAMES, "Total", "Bench."], rows, caption, cell_colors=cell_colors)


def build_yearly_tables(view: AssetView) -> list[Table]:
    """Return as many tables as the years need. A long history has rows for the highlighted strategies only."""
    years = list(view.summary["benchmark"]["by_year"])
    if len(years) < 2 or view.has_one_strategy:
        return []
    table_count = math.ceil(len(years) / _MAX_YEAR_COLUMNS)
    names = list(view.charted_entries)
    omission_note = ""
    if table_count * len(names) > _MAX_YEARLY_ROWS:
        names = [BENCHMARK_NAME, *view.highlighted_names]
        omission_note = "result.json has the years of the other strategies."
    returns_by_name = {name: view.charted_entries[name]["by_year"] for name in names}
    scale = _compute_color_scale(returns.values() for returns in returns_by_name.values())

    tables = []
    for columns in batched(years, math.ceil(len(years) / table_count), strict=False):
        returns = {name: [by_year.get(year) for year in columns] for name, by_year in returns_by_name.items()}
        tables.append(
            Table(
                f"Yearly returns, {columns[0]} to {columns[-1]}",
                ["Strategy", *columns],
                [[view.get_label(name), *_format_returns(row)] for name, row in returns.items()],
                omission_note if columns[-1] == years[-1] else "",
                cell_colors=[[None, *_color_returns(row, scale)] for row in returns.values()],
            )
        )
    return tables


def _compute_color_scale(rows: Iterable[Iterable[float | None]]) -> float:
    """Return the absolute return that gets the strongest color, which a tenth of `rows`' values exceed."""
    magnitudes = sorted(abs(value) for row in rows for value in row if value)
    return magnitudes[len(magnitudes) * 9 // 10] if magnitudes else 1


def _format_returns(returns: ReturnRow) -> list[str]:
    return ["" if value is None else format_percent(value) for value in returns]


def _color_returns(returns: ReturnRow, scale: float) -> list[str | None]:
    return [
        None if value is None else get_diverging_color(_MAX_SATURATION * max(min(value / scale, 1), -1))
        for value in returns
    ]
