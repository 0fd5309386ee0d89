"""Charts of a portfolio: allocation, contributions, correlations, exposure and turnover."""

from itertools import cycle

from marules._internal.text import format_count
from marules.report.blocks import Chart
from marules.report.charts.axes import (
    ROW_HEIGHT,
    compute_limits,
    format_percent_tick,
    make_category_axis,
    make_linear_axis,
    make_year_axis,
)
from marules.report.charts.heat_map import HeatMap
from marules.report.charts.shapes import outline_rectangles, outline_year_bars
from marules.report.charts.time_series import Line, TimeSeriesPlot
from marules.report.formats import format_integer, format_number
from marules.report.palette import ASSET_COLORS, FAINT_COLOR, MUTED_COLOR, SERIES_COLORS, TEXT_COLOR
from marules.report.plot import Fill, Mark, Plot, Stroke
from marules.report.tables.portfolio import has_cash_interest
from marules.results.portfolio import PortfolioDetails

_MAX_CONTRIBUTION_BARS = 24
_MAX_HALF_WIDTH_CORRELATIONS = 20
_MIN_HEIGHT = 1.7  # inches


def build_allocation_chart(portfolio: PortfolioDetails) -> Chart:
    allocation = portfolio["allocation"]
    dates = allocation["dates"]
    colors = _assign_asset_colors(portfolio)
    lines = [Line(symbol, colors[symbol], dates, weights, "stack") for symbol, weights in allocation["series"].items()]
    if allocation["other_count"]:
        label = format_count(allocation["other_count"], "other")
        has_shorts = any(allocation["other_short"])
        lines.append(
            Line(f"{label}, long" if has_shorts else label, FAINT_COLOR, dates, allocation["other_long"], "stack")
        )
        if has_shorts:
            lines.append(Line(f"{label}, short", FAINT_COLOR, dates, allocation["other_short"], "stack"))
    caption = "The weights held, as shares of equity."
    if any(weight and weight < 0 for line in lines for weight in line.values):
        caption += " Short positions are stacked below zero."
    else:
        caption += " Any remainder up to 100% is cash."
    caption += _describe_sampling(dates, allocation["bar_count"])
    return TimeSeriesPlot(lines, scale="percent").to_chart("allocation", "Allocation over time", caption, 2.1)


def build_contribution_chart(portfolio: PortfolioDetails) -> Chart:
    assets = sorted(portfolio["assets"], key=lambda asset: -asset["contribution"])
    caption = "Each asset's profit after its costs, as a share of the initial equity."
    if len(assets) > _MAX_CONTRIBUTION_BARS:
        count = _MAX_CONTRIBUTION_BARS // 2
        caption += f" These are the best and worst {count} of {format_integer(len(assets))}."
        assets = assets[:count] + assets[-count:]
    colors = _assign_asset_colors(portfolio)
    bars = [(asset["symbol"], asset["contribution"], colors.get(asset["symbol"], FAINT_COLOR)) for asset in assets]
    if has_cash_interest(portfolio):
        bars.append(("interest on cash", portfolio["cash_contribution"], MUTED_COLOR))
    x_limits = compute_limits([contribution for _, contribution, _ in bars], 0)
    x_axis = make_linear_axis(x_limits, format_percent_tick, max_intervals=4)
    y_axis = make_category_axis([label for label, _, _ in bars], max_length=18)
    marks: list[Mark] = [
        Fill(*outline_rectangles(0, contribution, row - 0.35, row + 0.35), color)
        for row, (_, contribution, color) in enumerate(bars)
    ]
    marks.append(Stroke((0, 0), y_axis.limits, MUTED_COLOR))
    height = max(0.8 * ROW_HEIGHT * len(bars), _MIN_HEIGHT)
    return Chart("contributions", "Contribution to the total return", caption, Plot(x_axis, y_axis, marks), height)


def build_correlation_chart(portfolio: PortfolioDetails) -> Chart | None:
    symbols, matrix = portfolio["correlations"]["symbols"], portfolio["correlations"]["matrix"]
    if len(symbols) < 2:
        return None
    caption = "Of the assets' own returns, whatever the positions. Low correlations diversify."
    if len(symbols) < len(portfolio["assets"]):
        caption += f" These are the {len(symbols)} largest holdings."
    heat_map = HeatMap(matrix, symbols, symbols, "Correlation", format_number, half_range=1, labels_every_column=True)
    wide = len(symbols) > _MAX_HALF_WIDTH_CORRELATIONS
    height = max(0.112 * len(symbols), _MIN_HEIGHT)
    return heat_map.to_chart("correlations", "Correlations", caption, height, wide)


def build_exposure_chart(portfolio: PortfolioDetails) -> Chart:
    exposure = portfolio["exposure"]
    dates, gross, net = exposure["dates"], exposure["series"]["gross"], exposure["series"]["net"]
    if gross == net:
        lines = [Line("gross and net", SERIES_COLORS[0], dates, gross, "area")]
        caption = "The share of equity that is invested. With no short position, gross and net exposure are equal."
    else:
        lines = [Line("net", TEXT_COLOR, dates, net, "thin"), Line("gross", SERIES_COLORS[0], dates, gross, "area")]
        caption = "Gross exposure is long plus short positions, and net exposure long minus short, as shares of equity."
    caption += _describe_sampling(dates, exposure["bar_count"])
    return TimeSeriesPlot(lines, scale="percent").to_chart("exposure", "Gross and net exposure", caption, 1.1)


def build_turnover_chart(portfolio: PortfolioDetails) -> Chart:
    years = [int(year) for year in portfolio["turnover"]]
    turnover = list(portfolio["turnover"].values())
    y_axis = make_linear_axis((0, 1.08 * max(turnover) or 1), max_intervals=4)
    plot = Plot(
        make_year_axis(years), y_axis, [Fill(*outline_year_bars(years, turnover), SERIES_COLORS[0], opacity=0.75)]
    )
    caption = "The value traded each year, in multiples of equity, with the opening and closing of the portfolio."
    return Chart("turnover", "Turnover", caption, plot, 0.9, wide=True)


def _describe_sampling(dates: list[str], bar_count: int) -> str:
    if len(dates) >= bar_count:
        return ""
    return f" Thinned to {len(dates):,} evenly spaced bars of {bar_count:,}; weights.csv has every bar."


def _assign_asset_colors(portfolio: PortfolioDetails) -> dict[str, str]:
    return dict(zip(portfolio["allocation"]["series"], cycle(ASSET_COLORS)))
