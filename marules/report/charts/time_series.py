"""A chart over dates, described as data from which both the static plot and the HTML report's script draw it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.text import strip_control_characters
from marules.report.blocks import Chart
from marules.report.charts.axes import (
    compute_limits,
    format_percent_tick,
    format_tick,
    make_date_axis,
    make_linear_axis,
    make_log_axis,
    to_date_numbers,
    to_float_array,
)
from marules.report.charts.shapes import outline_band
from marules.report.palette import FAINT_COLOR, MUTED_COLOR
from marules.report.plot import Fill, Mark, Markers, MarkerShape, Plot, Stroke
from marules.results.details import TimeSeriesChart

type Values = Sequence[float | None]
type LineStyle = Literal["line", "thin", "dashed", "area", "step", "stack", "buy", "sell"]

_MAX_STACK_POINTS = 900  # in the static plot
_MARKER_SHAPES: frozendict[str, MarkerShape] = frozendict(buy="up", sell="down")


@dataclass(frozen=True)
class Line:
    """A series. "area" and "step" fill down to 0, "stack" adds to the earlier ones, "buy" and "sell" are markers."""

    label: str
    color: str
    dates: Sequence[str]
    values: Values
    style: LineStyle = "line"


@dataclass(frozen=True)
class Band:
    label: str
    color: str
    dates: Sequence[str]
    lows: Values
    highs: Values


@dataclass(frozen=True)
class TimeSeriesPlot:
    """Lines, of which the earlier ones lie on top, over bands.

    Values below `floor` fall outside the axis. The plot opens at the date `start` if that is given. `divider` is a date
    and the label of a vertical line there. `bar_dates` are the dates that the pointer snaps to, for lines of the style
    "step", which hold only their changes.
    """

    lines: Sequence[Line]
    bands: Sequence[Band] = ()
    scale: Literal["linear", "log", "percent"] = "linear"
    floor: float | None = None
    start: str | None = None
    divider: tuple[str, str] | None = None
    bar_dates: Sequence[str] = ()

    def to_chart(self, name: str, title: str, caption: str, height: float) -> Chart:
        return Chart(
            name, title, caption, self._build_plot(), height, wide=True, script_data=self._build_script_data(height)
        )

    def _collect_calendars(self) -> dict[int, Sequence[str]]:
        """Return each list of dates once, by its `id`, since most series share one."""
        series: list[Line | Band] = [*self.lines, *self.bands]
        return {id(item.dates): item.dates for item in series}

    def _build_script_data(self, height: float) -> dict[str, object]:
        calendars = self._collect_calendars()
        indices = {key: index for index, key in enumerate(calendars)}

        def serialize_series(series: Line | Band) -> dict[str, object]:
            return vars(series) | {"label": strip_control_characters(series.label), "dates": indices[id(series.dates)]}

        return {
            "type": "time-series",
            "scale": self.scale,
            "floor": self.floor,
            "start": self.start,
            "divider": self.divider,
            "barDates": self.bar_dates,
            "height": height,
            "calendars": list(calendars.values()),
            "lines": [serialize_series(line) for line in self.lines],
            "bands": [serialize_series(band) for band in self.bands],
        }

    def _build_plot(self) -> Plot:
        calendars = {key: to_date_numbers(dates) for key, dates in self._collect_calendars().items()}
        marks = self._build_line_marks(calendars)
        for band in self.bands:
            outline = outline_band(calendars[id(band.dates)], band.lows, band.highs)
            marks.append(Fill(*outline, band.color, label=band.label, layer=0))

        levels = np.concatenate([to_float_array(mark.y) for mark in marks])
        if self.floor is not None:
            levels = np.maximum(levels, self.floor)
        limits = compute_limits(levels, log=self.scale == "log", padding=0.04)
        if self.scale == "log":
            y_axis = make_log_axis(limits)
        else:
            y_axis = make_linear_axis(limits, format_percent_tick if self.scale == "percent" else format_tick)
        if self.divider:
            date, label = self.divider
            marks.append(Stroke(to_date_numbers([date, date]), limits, MUTED_COLOR, dashed=True, label=label))
        all_days = np.concatenate(list(calendars.values()))
        first_day = to_date_numbers([self.start])[0] if self.start else all_days.min()
        return Plot(make_date_axis(first_day, all_days.max()), y_axis, marks)

    def _build_line_marks(self, calendars: dict[int, FloatArray]) -> list[Mark]:
        """Return the marks of the lines from `start` on. Several gray lines share one entry in the legend."""
        gray_lines = [line for line in self.lines if line.color == FAINT_COLOR and line.style != "stack"]
        marks: list[Mark] = []
        positive_total = negative_total = np.zeros(1)
        for index, line in enumerate(self.lines):
            first = bisect_left(line.dates, self.start or "")
            if line.style == "step":
                first = max(first - 1, 0)  # the value that is in force at `start`
            days, values = calendars[id(line.dates)][first:], to_float_array(line.values[first:])
            if line.style == "stack":
                days, values = _to_centered_steps(days, values)
                highs, lows = positive_total + np.fmax(values, 0), negative_total + np.fmin(values, 0)
                marks.append(Fill(*outline_band(days, positive_total, highs), line.color, label=line.label))
                if (values < 0).any():
                    marks.append(Fill(*outline_band(days, lows, negative_total), line.color))
                positive_total, negative_total = highs, lows
                continue
            label = line.label
            if len(gray_lines) > 1 and line.color == FAINT_COLOR:
                label = f"{len(gray_lines)} others" if line is gray_lines[0] else ""
            marks += _build_marks(replace(line, label=label), days, values, layer=3 - index / len(self.lines))
        return marks


def describe_downsampling(chart: TimeSeriesChart, default_bar_count: int) -> list[str]:
    """Return a sentence that says that `chart` omits bars, if it does.

    `default_bar_count` is the length of the whole series, for a saved run that did not record it.
    """
    point_count, bar_count = len(chart["dates"]), chart.get("bar_count", default_bar_count)
    if point_count >= bar_count:
        return []
    return [f"Thinned to {point_count:,} of {bar_count:,} bars, with the highs and lows kept; zooming adds no detail."]


def _to_centered_steps(days: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return steps that change halfway between `days`; or, if those would be too narrow to see, a sample of points."""
    if len(days) > _MAX_STACK_POINTS:
        indices = np.linspace(0, len(days) - 1, _MAX_STACK_POINTS).round().astype(int)
        return days[indices], values[indices]
    edges = np.concatenate([days[:1], (days[:-1] + days[1:]) / 2, days[-1:]])
    return np.repeat(edges, 2)[1:-1], np.repeat(values, 2)


def _build_marks(line: Line, days: FloatArray, values: FloatArray, layer: float) -> list[Mark]:
    if shape := _MARKER_SHAPES.get(line.style):
        return [Markers(days, values, line.color, label=line.label, layer=4, shape=shape, size=6, edge_color="#fff")]
    if line.style == "step":
        days, values = np.repeat(days, 2)[1:], np.repeat(values, 2)[:-1]
    width = 0.9 if line.style == "line" else 0.55
    stroke = Stroke(days, values, line.color, label=line.label, layer=layer, width=width, dashed=line.style == "dashed")
    if line.style in ("area", "step"):
        return [stroke, Fill(*outline_band(days, 0, np.nan_to_num(values)), line.color, opacity=0.1)]
    return [stroke]
