"""Charts of the combiners: their error estimates, and their rule weights over time."""

import numpy as np

from marules.report.asset_view import AssetView
from marules.report.blocks import Chart
from marules.report.charts.axes import (
    compute_limits,
    format_percent_tick,
    make_category_axis,
    make_date_axis,
    make_linear_axis,
    to_date_numbers,
    to_float_array,
)
from marules.report.charts.shapes import join_row_segments, outline_steps
from marules.report.formats import format_percent
from marules.report.palette import FAINT_COLOR, MUTED_COLOR, RULE_LENGTH_COLORS, TEXT_COLOR
from marules.report.plot import Fill, Mark, Markers, MarkerShape, Plot, Stroke
from marules.report.tables.combiners import ERROR_LABELS
from marules.results.details import RuleImportance

_ROW_HEIGHT = 0.2  # inches
_MIN_HEIGHT = 0.8  # inches
_STRIP_HEIGHT = 0.84  # rows
_HOLLOW = "#fff"  # marks the optimistically biased estimates
_ERROR_MARKERS: frozendict[str, tuple[MarkerShape, str]] = frozendict(
    apparent=("circle", _HOLLOW),
    e632=("square", _HOLLOW),
    e632plus=("square", RULE_LENGTH_COLORS[1]),
    e0=("up", RULE_LENGTH_COLORS[2]),
    cv=("down", RULE_LENGTH_COLORS[3]),
    walk_forward=("diamond", TEXT_COLOR),
)


def build_error_chart(view: AssetView) -> Chart | None:
    errors = {name: entry["errors"] for name, entry in view.charted_entries.items() if "errors" in entry}
    if not errors:
        return None
    always_up_error = view.details["always_up_error"]
    matrix = to_float_array([[estimates.get(key) for key in _ERROR_MARKERS] for estimates in errors.values()])
    x_axis = make_linear_axis(compute_limits(matrix, 0.5, always_up_error), format_percent_tick, "Error rate")
    y_axis = make_category_axis(list(errors))
    ranges = join_row_segments(np.fmin.reduce(matrix, axis=1), np.fmax.reduce(matrix, axis=1))
    marks: list[Mark] = [Stroke(*ranges, FAINT_COLOR)]
    rows = np.arange(len(errors))
    for values, (key, (shape, color)) in zip(matrix.T, _ERROR_MARKERS.items(), strict=True):
        edge_color = MUTED_COLOR if color == _HOLLOW else color
        marks.append(Markers(values, rows, color, label=ERROR_LABELS[key], layer=3, shape=shape, edge_color=edge_color))
    marks.append(Stroke([0.5, 0.5], y_axis.limits, MUTED_COLOR, label="coin toss"))

    caption = "Hollow markers use in-sample rows: the further left of the black marker, the more the model overfits."
    if always_up_error is not None:
        marks.append(Stroke([always_up_error] * 2, y_axis.limits, TEXT_COLOR, dashed=True, label='always "up"'))
        caption += f' Always predicting "up" has an error rate of {format_percent(always_up_error)} on the same rows.'
    height = max(_ROW_HEIGHT * len(errors), _MIN_HEIGHT)
    return Chart("errors", "In-sample and out-of-sample error", caption, Plot(x_axis, y_axis, marks), height)


def build_rule_importance_chart(view: AssetView) -> Chart | None:
    importance_by_name = view.details["leaning"]
    names = [name for name in view.charted_entries if name in importance_by_name]
    if not names:
        return None
    marks = [
        mark
        for row, name in enumerate(names)
        for mark in _build_strip(importance_by_name[name], view.summary["end"], row)
    ]
    first_date = min(importance_by_name[name]["dates"][0] for name in names)
    start, end = to_date_numbers([first_date, view.summary["end"]])
    plot = Plot(make_date_axis(start, end, max_ticks=6), make_category_axis(names), marks)
    caption = (
        "Each strip splits a combiner's weight among the rules at every refit, by their longest moving average in bars."
        " White is where it used no rule."
    )
    return Chart("leaning", "Rule importance over time", caption, plot, max(_ROW_HEIGHT * len(names), _MIN_HEIGHT))


def _build_strip(importance: RuleImportance, end_date: str, row: int) -> list[Mark]:
    """Return a polygon for each group of rules, from the bottom of the strip at `row` to its cumulative share."""
    days = to_date_numbers([*importance["dates"], end_date])
    cumulative_shares = np.cumsum(importance["shares"], axis=1).T
    colors = RULE_LENGTH_COLORS[-len(importance["groups"]) :]
    marks: list[Mark] = []
    for index, (group, shares, color) in enumerate(zip(importance["groups"], cumulative_shares, colors, strict=True)):
        x, heights = outline_steps(days, shares)
        y = row + _STRIP_HEIGHT * (0.5 - heights)
        marks.append(Fill(x, y, color, label=group if row == 0 else "", layer=3 - index / 10))
    return marks
