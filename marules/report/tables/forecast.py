"""The tables of a forecast."""

import math

from marules.report.blocks import Table
from marules.report.formats import format_integer, format_number, format_percent, format_price
from marules.report.tables.columns import Column, format_cells
from marules.results.forecast import ForecastSummary

_MAX_ROWS = 20
_MIN_PRICE_WITHOUT_DECIMALS = 1000
_LEVELS = (95, 80, 50)


def build_forecast_table(summary: ForecastSummary, levels: tuple[int, ...] = _LEVELS) -> Table:
    """Return the median and the intervals of `levels` for about 20 bars ahead, among them the first and the last."""
    horizon, close = summary["horizon"], summary["close"]

    def format_value(value: float) -> str:
        return format_price(value, close) if close < _MIN_PRICE_WITHOUT_DECIMALS else format_integer(value)

    columns = [Column("Bars", "bars_ahead", format_integer), Column("Date", "date", str)]
    columns += [Column(f"{level}% low", f"low_{level}", format_value) for level in levels]
    columns.append(Column("Median", "median", format_value))
    columns += [Column(f"{level}% high", f"high_{level}", format_value) for level in reversed(levels)]
    stride = math.ceil(horizon / _MAX_ROWS)
    steps = [
        step for step in summary["forecast"] if step["bars_ahead"] in (1, horizon) or step["bars_ahead"] % stride == 0
    ]
    rows = [format_cells(step, columns) for step in steps]
    return Table(
        "Forecast", [column.label for column in columns], rows, "The dates are estimates that ignore holidays.", 0
    )


def build_calibration_table(summary: ForecastSummary) -> Table | None:
    if not (record := summary["record"]):
        return None
    columns = [Column("Bars", "bars_ahead", format_integer), Column("Forecasts", "forecasts", format_integer)]
    columns += [Column(f"In {level}%", f"held_{level}", format_percent) for level in reversed(_LEVELS)]
    columns += [Column("Error", "error", _format_error), Column("Error of no change", "no_change_error", _format_error)]
    rows = [format_cells(horizon, columns) for horizon in record["horizons"]]
    caption = (
        f"A walk-forward forecast at every close, refitted every {format_integer(record['refit'])} bars."
        ' "In 95%" is the coverage of the 95% interval.'
    )
    title = f"Calibration, {record['start']} to {record['end']}"
    return Table(title, [column.label for column in columns], rows, caption, 0)


def build_kernel_table(summary: ForecastSummary) -> Table | None:
    if len(summary["candidates"]) < 2:
        return None
    rows = [
        [kernel["name"], format_number(kernel["log_marginal_likelihood"]), format_number(kernel["evidence"])]
        for kernel in summary["candidates"]
    ]
    caption = "Evidence is the log likelihood less a penalty for each fitted hyperparameter."
    return Table("Kernels tried", ["Kernel", "Log likelihood", "Evidence"], rows, caption)


def _format_error(value: float | None) -> str:
    return format_percent(value, 2)
