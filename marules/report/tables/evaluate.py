"""The tables that only `evaluate` has."""

from marules.report.asset_view import AssetView
from marules.report.blocks import Table
from marules.report.formats import format_integer, format_number, format_percent
from marules.report.tables.columns import METRIC_COLUMNS, Column, format_cells

_STATISTIC_COLUMNS = (
    *(
        Column(f"{extreme.capitalize()} {period}", f"{extreme}_{period}", format_percent)
        for period in ("bar", "month", "year")
        for extreme in ("best", "worst")
    ),
    Column("Positive bars", "positive_bars", format_percent),
    Column("Positive months", "positive_months", format_percent),
    Column("Skewness", "skewness", format_number),
    Column("Excess kurtosis", "kurtosis", format_number),
    Column("Correlation", "correlation", format_number),
    Column("Information ratio", "information_ratio", format_number),
)
_TRAILING_COLUMNS = (
    Column("3 months", "return_3m", format_percent),
    Column("6 months", "return_6m", format_percent),
    Column("Year to date", "return_ytd", format_percent),
    Column("1 year", "return_1y", format_percent),
    *(Column(f"{years} years, annualized", f"cagr_{years}y", format_percent) for years in (3, 5, 10)),
)


def build_statistics_tables(view: AssetView) -> list[Table]:
    """Return the distribution and trailing returns of the first-ranked strategy."""
    if not (statistics := view.details["focus"].get("statistics")):
        return []
    header = ["Statistic", *map(view.get_label, statistics)]
    tables = []
    for title, columns in (("Return statistics", _STATISTIC_COLUMNS), ("Trailing returns", _TRAILING_COLUMNS)):
        cells = [format_cells(values, columns) for values in statistics.values()]
        tables.append(Table(title, header, list(zip([column.label for column in columns], *cells, strict=True))))
    return tables


def build_runs_table(view: AssetView) -> Table | None:
    """Return the saved runs that `evaluate` was given, side by side."""
    if not (runs := view.summary.get("runs")):
        return None
    columns = [Column("Trials", "trials", format_integer), METRIC_COLUMNS["cagr"]]
    columns += [METRIC_COLUMNS["sharpe"], METRIC_COLUMNS["max_drawdown"]]
    rows = [[run["name"], run["strategy"], *format_cells(run, columns)] for run in runs]
    caption = "Each run's first-ranked strategy, on that run's own bars."
    return Table("Runs", ["Run", "Strategy", *(column.label for column in columns)], rows, caption, 2)
