import re
from xml.etree import ElementTree

import numpy as np
import pytest

from marules.report.blocks import Chart
from marules.report.charts.axes import make_date_axis, make_linear_axis, make_log_axis, to_date_numbers
from marules.report.plot import Markers, Plot, Stroke
from marules.report.render.figure import draw_chart
from marules.report.render.svg import render_svg

COLOR = "#123456"


def make_chart(mark, x_axis, y_axis):
    return Chart("test", "Title", "", Plot(x_axis, y_axis, [mark]))


def read_subpaths(chart):
    """Return the points of each subpath in `COLOR`, as fractions of the plot area from its bottom left corner."""
    svg = ElementTree.fromstring(render_svg(chart))
    left, top, width, height = (float(svg.find("{*}rect").get(name)) for name in ("x", "y", "width", "height"))
    (path,) = [path for path in svg.iterfind(".//{*}path") if COLOR in path.attrib.values()]
    subpaths = [np.array(text.split(), float).reshape(-1, 2) for text in re.findall(r"M([-\d. ]+)", path.get("d"))]
    return [(points - [left, top + height]) / [width, -height] for points in subpaths]


@pytest.mark.parametrize("y_axis", [make_linear_axis((120, -3)), make_log_axis((0.5, 200))])
def test_svg_puts_points_where_matplotlib_does(y_axis):
    points = np.array([[1, 1], [4, 100], [9, 10]])
    chart = make_chart(Markers(*points.T, COLOR), make_linear_axis((0, 10)), y_axis)
    (axes,) = draw_chart(chart).axes
    expected = (axes.transData - axes.transAxes).transform(points)
    assert np.concatenate(read_subpaths(chart)) == pytest.approx(expected, abs=1e-3)


def test_line_has_a_gap_at_each_missing_value():
    line = Stroke([0, 1, 2, 3, 4], [0, 1, np.nan, 1, 0], COLOR)
    first, second = read_subpaths(make_chart(line, make_linear_axis((0, 4)), make_linear_axis((0, 1))))
    assert first[[0, -1]] == pytest.approx(np.array([[0, 0], [0.25, 1]]), abs=1e-3)
    assert second[[0, -1]] == pytest.approx(np.array([[0.75, 1], [1, 0]]), abs=1e-3)


def test_long_line_is_simplified_and_keeps_its_extremes():
    values = np.random.default_rng(0).normal(0, 0.001, 50_000).cumsum()
    values[12_345], values[40_000] = 2, -2
    line = Stroke(np.arange(len(values)), values, COLOR)
    (points,) = read_subpaths(make_chart(line, make_linear_axis((0, len(values))), make_linear_axis((-2, 2))))
    assert len(points) < 5_000
    assert (points[:, 1].min(), points[:, 1].max()) == pytest.approx((0, 1), abs=2e-3)


@pytest.mark.parametrize("max_ticks", [6, 11])
def test_date_axis_has_a_legible_number_of_ticks_for_any_span(max_ticks):
    (start,) = to_date_numbers(["1890-03-17 09:31:00"])
    for days in np.geomspace(3 / 1440, 240 * 365, 150):
        assert 1 <= len(make_date_axis(start, start + days, max_ticks).ticks) <= max_ticks + 2


def test_log_axis_has_ticks_for_any_range():
    for decades in np.geomspace(0.001, 200, 60):
        assert 2 <= len(make_log_axis((0.013, 0.013 * 10**decades)).ticks) <= 11
