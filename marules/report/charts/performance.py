"""Charts of the strategies against the benchmark: equity, drawdown, rolling statistics and returns."""

from collections.abc import Sequence

import numpy as np

from marules._internal.text import format_count
from marules.report.asset_view import AssetView
from marules.report.blocks import Chart
from marules.report.charts.axes import (
    ROW_HEIGHT,
    compute_limits,
    format_percent_tick,
    make_linear_axis,
    make_year_axis,
    to_float_array,
)
from marules.report.charts.heat_map import HeatMap
from marules.report.charts.shapes import outline_steps, outline_year_bars
from marules.report.charts.time_series import Band, Line, LineStyle, TimeSeriesPlot, describe_downsampling
from marules.report.formats import format_integer, format_percent
from marules.report.palette import BAND_COLORS, BENCHMARK_COLOR, FAINT_COLOR
from marules.report.plot import Fill, Mark, Markers, MarkerShape, Plot, Stroke
from marules.report.tables.calendar_returns import MONTH_NAMES, group_monthly_returns
from marules.results.details import TimeSeriesChart
from marules.results.schema import BENCHMARK_NAME, BEST_RULE_LABEL, MEDIAN_RULE_LABEL

_FLOOR_FRACTION = 0.01  # of the benchmark's lowest equity; a lower axis would flatten the other lines
_MIN_ROLLING_BARS = 12
_RANK_SHAPES: tuple[MarkerShape, ...] = ("circle", "diamond", "square")
_RULE_PERCENTILE_BANDS = ((5, 95), (25, 75))


def compute_equity_floor(benchmark_equity: Sequence[float | None]) -> float:
    """Return the lowest equity that a logarithmic axis shows."""
    return min([1, *filter(None, benchmark_equity)]) * _FLOOR_FRACTION


def build_equity_chart(view: AssetView, name: str = "equity", height: float = 2.75) -> Chart:
    summary, equity = view.summary, view.details["equity"]
    captions = [f"Growth of 1{' after costs' if view.command.runs_study else ''}, on a log scale."]
    bands = []
    if percentiles := view.details["spread"]:
        for (low, high), color in zip(_RULE_PERCENTILE_BANDS, BAND_COLORS, strict=True):
            lows, highs = percentiles["series"][str(low)], percentiles["series"][str(high)]
            bands.append(Band(f"{high - low}% of rules", color, percentiles["dates"], lows, highs))
        captions.append(
            f"The bands hold the middle 50% and 90% of all {format_integer(summary['rules']['count'])} rules."
        )
        if (trials_start := summary.get("trials_start", summary["start"])) != summary["start"]:
            captions.append(f"Those need a longer warm-up, and start from the benchmark's level on {trials_start}.")

    holdout = summary["verdict"].get("holdout")
    if holdout:
        captions.append(f"The holdout starts on {holdout['start']}.")
    elif view.command.ranks_rules or BEST_RULE_LABEL in view.hindsight_labels.values():
        captions.append("The rules that are drawn were picked in hindsight.")
    elif len(view.charted_entries) > len(view.highlighted_names) + 1:
        captions.append("The lines in color rank highest, which was not known at the start.")
    floor = compute_equity_floor(equity["series"][BENCHMARK_NAME])
    if any((to_float_array(values) < floor).any() for values in equity["series"].values()):
        captions.append("A line that leaves the bottom has lost over 99%.")
    captions += describe_downsampling(equity, summary["bars"])

    divider = (holdout["start"], "holdout starts") if holdout and holdout["start"] else None
    plot = TimeSeriesPlot(_build_lines(view, equity), bands, "log", floor, divider=divider)
    return plot.to_chart(name, f"Equity against {view.benchmark_name}", " ".join(captions), height)


def build_drawdown_chart(view: AssetView) -> Chart:
    drawdown = view.details["drawdown"]
    captions = [
        "The fall in equity from its highest point so far.",
        *describe_downsampling(drawdown, view.summary["bars"]),
    ]
    plot = TimeSeriesPlot(_build_lines(view, drawdown, benchmark_style="area"), scale="percent")
    return plot.to_chart("drawdown", "Drawdowns", " ".join(captions), 1.35)


def build_rolling_sharpe_chart(view: AssetView) -> Chart | None:
    focus = view.details["focus"]
    window, sharpe = focus["rolling_bars"], focus["rolling_sharpe"]
    if window < _MIN_ROLLING_BARS:
        return None
    captions = [f"Annualized, over the {format_integer(window)} bars up to each date."]
    if None in sharpe["series"][focus["name"]]:
        captions.append("A gap is a period without a position.")
    captions += describe_downsampling(sharpe, view.summary["bars"] - window)
    plot = TimeSeriesPlot(_build_lines(view, sharpe, benchmark_style="thin"))
    return plot.to_chart("rolling-sharpe", "Rolling Sharpe ratio", " ".join(captions), 1.35)


def build_rolling_risk_charts(view: AssetView) -> list[Chart]:
    """Return the rolling volatility and beta, which only `evaluate` computes."""
    focus = view.details["focus"]
    if focus["rolling_bars"] < _MIN_ROLLING_BARS:
        return []
    window = f"the {format_integer(focus['rolling_bars'])} bars up to each date"
    charts = []
    if volatility := focus.get("rolling_volatility"):
        plot = TimeSeriesPlot(_build_lines(view, volatility, benchmark_style="thin"), scale="percent")
        caption = " ".join([f"Annualized, over {window}.", *describe_downsampling(volatility, 0)])
        charts.append(plot.to_chart("rolling-volatility", "Rolling volatility", caption, 1.1))
    if beta := focus.get("rolling_beta"):
        caption = " ".join([f"To {view.benchmark_name}, over {window}.", *describe_downsampling(beta, 0)])
        charts.append(TimeSeriesPlot(_build_lines(view, beta)).to_chart("rolling-beta", "Rolling beta", caption, 1.1))
    return charts


def build_yearly_chart(view: AssetView) -> Chart | None:
    years = list(view.summary["benchmark"]["by_year"])
    if len(years) < 2:
        return None
    positions = [int(year) for year in years]

    names = view.highlighted_names if view.has_riskless_benchmark else [*view.highlighted_names, BENCHMARK_NAME]
    returns = {
        name: to_float_array([view.charted_entries[name]["by_year"].get(year) for year in years]) for name in names
    }
    x_axis = make_year_axis(positions)
    marks: list[Mark] = [Stroke(x_axis.limits, (0, 0), FAINT_COLOR)]
    marker_size = float(np.clip(90 / len(years), 2, 4))
    for index, (name, values) in enumerate(returns.items()):
        color, label = view.get_color(name), view.get_label(name)
        opacity = 0.3 if name == BENCHMARK_NAME else 1
        if len(names) <= 2 or view.has_riskless_benchmark:
            marks.append(
                Fill(*outline_year_bars(positions, values, index, len(names)), color, label=label, opacity=opacity)
            )
        elif name == BENCHMARK_NAME:
            marks.append(Fill(*outline_year_bars(positions, values), color, label=label, opacity=opacity))
        else:
            shape = _RANK_SHAPES[index]
            marks.append(
                Markers(positions, values, color, label=label, layer=4 - index / 4, shape=shape, size=marker_size)
            )
    plot = Plot(x_axis, make_linear_axis(compute_limits(0, *returns.values()), format_percent_tick), marks)
    return Chart("years", "Returns by year", "The first and the last year may be partial.", plot)


def build_monthly_chart(view: AssetView) -> Chart:
    """Return the table of monthly returns as a chart."""
    returns_by_year = group_monthly_returns(view)
    heat_map = HeatMap(list(returns_by_year.values()), MONTH_NAMES, list(returns_by_year), "Return", format_percent)
    height = float(np.clip(ROW_HEIGHT * len(returns_by_year), 1, 6))
    return heat_map.to_chart("months", "Monthly returns", "", height, wide=True)


def build_distribution_chart(view: AssetView, height: float) -> Chart:
    name, histogram = view.details["focus"]["name"], view.details["focus"]["histogram"]
    edges, counts = histogram["edges"], histogram["series"]
    marks: list[Mark] = [
        Fill(*outline_steps(edges, counts[name]), view.get_color(name), opacity=0.75, label=view.get_label(name))
    ]
    if not view.has_riskless_benchmark:
        outline = outline_steps(edges, counts[BENCHMARK_NAME])
        marks.append(Stroke(*outline, BENCHMARK_COLOR, label=view.get_label(BENCHMARK_NAME)))
    max_count = max(to_float_array(mark.y).max() for mark in marks)
    x_axis = make_linear_axis(compute_limits(edges, padding=0.02), format_percent_tick, "Return per bar", grid=False)
    y_axis = make_linear_axis((0, max(1.06 * max_count, 5)), title="Bars")
    caption = "The outermost bins include all returns beyond them."
    if histogram["bars_in_cash"]:
        caption += f" Omitted: {format_count(histogram['bars_in_cash'], 'bar')} out of the market."
    return Chart("distribution", "Distribution of returns", caption, Plot(x_axis, y_axis, marks), height)


def _build_lines(view: AssetView, chart: TimeSeriesChart, benchmark_style: LineStyle = "line") -> list[Line]:
    """Return the series of `chart` from the top down: the first-ranked, the benchmark, those in color, the rest."""

    def get_depth(name: str) -> tuple[bool, bool, bool]:
        return name != view.highlighted_names[0], name != BENCHMARK_NAME, view.get_color(name) == FAINT_COLOR

    def get_style(name: str) -> LineStyle:
        if name == BENCHMARK_NAME:
            return benchmark_style
        if view.get_label(name) == MEDIAN_RULE_LABEL:
            return "dashed"
        return "thin" if view.get_color(name) == FAINT_COLOR else "line"

    return [
        Line(view.get_label(name), view.get_color(name), chart["dates"], chart["series"][name], get_style(name))
        for name in sorted(chart["series"], key=get_depth)
        if name != BENCHMARK_NAME or benchmark_style == "line" or not view.has_riskless_benchmark
    ]
