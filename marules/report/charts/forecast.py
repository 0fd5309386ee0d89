"""Charts of a forecast and of its calibration."""

from collections.abc import Mapping, Sequence

from marules.report.blocks import Chart
from marules.report.charts.axes import compute_limits, format_percent_tick, make_linear_axis, to_float_array
from marules.report.charts.time_series import Band, Line, TimeSeriesPlot
from marules.report.palette import SERIES_COLORS, TEXT_COLOR
from marules.report.plot import Axis, Mark, Markers, MarkerShape, Plot, Stroke
from marules.results.forecast import ForecastSummary

type HorizonRecords = Sequence[Mapping[str, object]]

_BAND_COLORS = frozendict({95: "#dcebf5", 80: "#b3d4e9", 50: "#80b8d9"})
_COVERAGE_STYLES: frozendict[int, tuple[str, MarkerShape]] = frozendict(
    {95: ("#80b8d9", "square"), 80: ("#3d94c6", "diamond"), 50: ("#005a8d", "circle")}
)


def build_fan_chart(summary: ForecastSummary) -> Chart:
    history, steps = summary["history"], summary["forecast"]
    dates = [summary["end"], *(step["date"] for step in steps)]

    def get_path(key: str) -> list[float]:
        return to_float_array([summary["close"], *(step.get(key) for step in steps)]).tolist()

    lines = [
        Line("close", TEXT_COLOR, history["dates"], history["close"]),
        Line("median", SERIES_COLORS[0], dates, get_path("median")),
    ]
    bands = [
        Band(f"{level}% interval", color, dates, get_path(f"low_{level}"), get_path(f"high_{level}"))
        for level, color in _BAND_COLORS.items()
    ]
    caption = "Each band should hold that share of outcomes at any one date; the price may leave it on the way."
    return TimeSeriesPlot(lines, bands, "log").to_chart("forecast", "Price forecast", caption, 2.3)


def build_coverage_chart(horizons: HorizonRecords) -> Chart:
    x_axis = _make_horizon_axis(horizons)
    coverage = {level: to_float_array([row[f"held_{level}"] for row in horizons]) for level in _COVERAGE_STYLES}
    marks: list[Mark] = []
    for level, (color, shape) in _COVERAGE_STYLES.items():
        marks += [
            Stroke(x_axis.limits, [level / 100] * 2, color, dashed=True),
            Stroke(x_axis.ticks, coverage[level], color, width=1.1),
            Markers(x_axis.ticks, coverage[level], color, shape=shape, label=f"{level}% interval"),
        ]
    y_axis = make_linear_axis(compute_limits(*coverage.values(), [0.4, 1]), format_percent_tick, max_intervals=7)
    caption = "The dashed lines are the nominal levels. Below its line, an interval has been too narrow."
    return Chart("coverage", "Coverage of the intervals", caption, Plot(x_axis, y_axis, marks))


def build_forecast_error_chart(horizons: HorizonRecords) -> Chart:
    x_axis = _make_horizon_axis(horizons)
    errors = to_float_array([row["error"] for row in horizons])
    no_change_errors = to_float_array([row["no_change_error"] for row in horizons])
    marks = [
        Stroke(x_axis.ticks, errors, SERIES_COLORS[0], width=1.1),
        Markers(x_axis.ticks, errors, SERIES_COLORS[0], size=5, label="median"),
        Stroke(x_axis.ticks, no_change_errors, TEXT_COLOR, dashed=True),
        Markers(x_axis.ticks, no_change_errors, TEXT_COLOR, shape="diamond", size=3.5, label='"no change"'),
    ]
    y_axis = make_linear_axis((0, compute_limits(errors, no_change_errors, 0)[1]), format_percent_tick)
    caption = 'Root mean square, in log price. The median shows skill only if it lies clearly below "no change".'
    return Chart("forecast-error", "Error of the median forecast", caption, Plot(x_axis, y_axis, marks))


def _make_horizon_axis(horizons: HorizonRecords) -> Axis:
    labels = [str(row["bars_ahead"]) for row in horizons]
    return Axis((-0.3, len(horizons) - 0.7), range(len(horizons)), labels, "Bars ahead")
