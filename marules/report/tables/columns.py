"""The metrics' labels and formats, and a table with one row per strategy."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from marules.report.asset_view import AssetView
from marules.report.blocks import Table
from marules.report.formats import format_integer, format_number, format_percent
from marules.results.schema import BENCHMARK_NAME


class Column(NamedTuple):
    """A value's heading, its key in the result, and its format."""

    label: str
    key: str
    format_value: Callable[[Any], str]


_METRIC_COLUMNS = (
    Column("Total return", "total_return", format_percent),
    Column("Log return", "log_return", partial(format_number, digits=4)),
    Column("CAGR", "cagr", format_percent),
    Column("Sharpe", "sharpe", format_number),
    Column("Sortino", "sortino", format_number),
    Column("Calmar", "calmar", format_number),
    Column("Volatility", "volatility", format_percent),
    Column("Drawdown", "max_drawdown", format_percent),
    Column("Longest drawdown, days", "longest_drawdown_days", format_integer),
    Column("VaR 95%, per bar", "value_at_risk", partial(format_percent, digits=2)),
    Column("CVaR 95%, per bar", "conditional_value_at_risk", partial(format_percent, digits=2)),
    Column("Alpha", "alpha", format_percent),
    Column("Beta", "beta", format_number),
    Column("Exposure", "exposure", format_percent),
    Column("Net exposure", "net_exposure", format_percent),
    Column("Turnover, per year", "turnover", partial(format_number, digits=1)),
    Column("Trades", "trades", format_integer),
    Column("Win rate", "win_rate", format_percent),
    Column("Profit factor", "profit_factor", format_number),
    Column("Hit rate", "hit_rate", format_percent),
    Column("Ideal profit ratio", "ideal_profit_ratio", partial(format_number, digits=3)),
    Column("Break-even cost", "break_even_cost", partial(format_percent, digits=3)),
)
METRIC_COLUMNS = frozendict({column.key: column for column in _METRIC_COLUMNS})


def format_cells(values: Mapping[str, object], columns: Sequence[Column]) -> list[str]:
    return [column.format_value(values.get(column.key)) for column in columns]


def mark_ruined(label: str, is_ruined: object) -> str:
    return f"{label} (ruined)" if is_ruined else label


def label_strategy(view: AssetView, name: str, values: Mapping[str, object]) -> str:
    """Return the label of the strategy `name`, marked if its `values` say that it lost all its equity."""
    return mark_ruined(view.get_label(name), values.get("ruined"))


def build_strategy_table(
    view: AssetView,
    title: str,
    values_by_name: Sequence[tuple[str, Mapping[str, object]]],
    columns: Sequence[Column],
    caption: str = "",
    first_heading: str = "Strategy",
) -> Table:
    """Return a table with a row for each strategy of `values_by_name`, in which the benchmark's is highlighted."""
    names = [name for name, _ in values_by_name]
    return Table(
        title,
        [first_heading, *(column.label for column in columns)],
        [[label_strategy(view, name, values), *format_cells(values, columns)] for name, values in values_by_name],
        caption,
        row_keys=names,
        highlighted_row=names.index(BENCHMARK_NAME) if BENCHMARK_NAME in names else None,
    )
