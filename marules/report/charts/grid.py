"""Charts of all the rules of a sweep."""

from dataclasses import replace

from marules.report.asset_view import AssetView
from marules.report.blocks import Chart
from marules.report.charts.axes import compute_limits, make_linear_axis
from marules.report.charts.heat_map import HeatMap
from marules.report.formats import format_integer, format_number
from marules.report.palette import FAINT_COLOR, MUTED_COLOR
from marules.report.plot import Markers, Plot, Stroke
from marules.results.details import RankStability, SharpeHeatMap

_HEIGHT = 2.2  # inches


def build_family_chart(view: AssetView, family: str, cells: SharpeHeatMap) -> Chart | None:
    """Return the heat map of the Sharpe ratios of the rules of one `family`."""
    if all(value is None for row in cells["sharpe"] for value in row):
        return None
    benchmark_sharpe = view.summary["benchmark"]["sharpe"]
    row_title, column_title = map(_format_axis_title, cells["axes"])
    heat_map = HeatMap(
        cells["sharpe"],
        cells["slow"],
        cells["fast"],
        "Median Sharpe ratio",
        format_number,
        center=benchmark_sharpe or 0,
        axis_titles=(column_title, row_title),
        cell_rows=cells.get("rules"),
    )
    caption = (
        f"Each cell is the median of its rules: teal is above the {format_number(benchmark_sharpe or 0)} of"
        f" {view.benchmark_name}, orange below. An isolated good cell is more likely to be luck than a broad region."
    )
    return heat_map.to_chart(f"grid-{family}", f"Sharpe ratio of the {family} rules", caption, _HEIGHT)


def build_rank_stability_chart(ranks: RankStability) -> Chart | None:
    if ranks["correlation"] is None:
        return None
    rule_count, drawn_count = ranks["count"], len(ranks["first"])
    low, high = compute_limits([1, rule_count], padding=0.03)
    axis = make_linear_axis((high, low), max_intervals=min(rule_count - 1, 4))
    marks = [
        Stroke([1, rule_count], [1, rule_count], FAINT_COLOR, dashed=True),
        Markers(ranks["first"], ranks["second"], MUTED_COLOR, size=2.4 if rule_count > 100 else 4, opacity=0.55),
    ]
    x_axis = replace(axis, title="Rank in the first half (1 is best)")
    plot = Plot(x_axis, replace(axis, title="Rank in the second half"), marks)

    caption = "Each dot is a rule."
    if drawn_count < rule_count:
        caption += f" {format_integer(drawn_count)} of {format_integer(rule_count)} are drawn."
    caption += (
        " If the ranks persisted, the dots would follow the dashed line, with a rank correlation of 1. It is"
        f" {format_number(ranks['correlation'])}."
    )
    return Chart("halves", "Did the best rules stay the best?", caption, plot, _HEIGHT)


def _format_axis_title(parameter: str) -> str:
    """Return the title of the axis of the rule's length `parameter`, which is empty if the family has only one."""
    if not parameter:
        return ""
    return "Length, bars" if parameter == "length" else f"{parameter.capitalize()} length, bars"
