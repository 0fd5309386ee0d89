"""Writes a chart as SVG, for HTML and PDF.

A report's few kinds of marks are written directly, because importing matplotlib's figures and laying them out takes
several times as long. Text stays text, so the viewer supplies the fonts.
"""

from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from matplotlib.path import Path
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray
from marules._internal.text import strip_control_characters
from marules.report.blocks import Chart
from marules.report.palette import FAINT_COLOR, GRID_COLOR, MUTED_COLOR, TEXT_COLOR
from marules.report.plot import Annotation, Axis, Fill, Mark, Markers, Stroke
from marules.report.render.layout import (
    ANNOTATION_FONT_SIZE,
    FONT_SIZE,
    LEGEND_HANDLE_WIDTH,
    LINE_HEIGHT,
    Layout,
    compute_layout,
    estimate_column_width,
    get_legend_label,
)

_GRID_LAYER = 1
_SIMPLIFY_TOLERANCE = 0.35  # points
_MAX_OVERSHOOT = 20  # multiples of the plot area, which keeps the logarithm of 0 finite
_MARKER_PATHS = frozendict(  # relative to the center, for the radius r and the diameter d
    circle="m-{r} 0a{r} {r} 0 1 0 {d} 0a{r} {r} 0 1 0-{d} 0",
    square="m-{r}-{r}h{d}v{d}h-{d}z",
    diamond="m0-{r}l{r} {r}-{r} {r}-{r}-{r}z",
    up="m0-{r}l{r} {d}h-{d}z",
    down="m0 {r}l{r}-{d}h-{d}z",
)


def render_svg(chart: Chart) -> str:
    """Return `chart` as an SVG element without its title. The report's script finds the class `plot-area` in it."""
    plot, layout = chart.plot, compute_layout(chart)
    view_box = f"0 0 {layout.width:g} {layout.height:g}"
    svg = _add_element(None, "svg", xmlns="http://www.w3.org/2000/svg", viewBox=view_box)
    _set_attributes(svg, font_family="DejaVu Sans", font_size=FONT_SIZE, stroke_linejoin="round")
    width, height = layout.right - layout.left, layout.bottom - layout.top
    box = {"x": layout.left, "y": layout.top, "width": width, "height": height}
    _add_element(svg, "rect", class_="plot-area", fill="none", **box)
    area = _add_element(svg, "svg", viewBox=" ".join(f"{value:g}" for value in box.values()), **box)
    for mark in sorted([*_build_grid(plot.x_axis, plot.y_axis), *plot.marks], key=lambda mark: mark.layer):
        x = _to_points(mark.x, plot.x_axis, layout.left, layout.right)
        y = _to_points(mark.y, plot.y_axis, layout.bottom, layout.top)
        _add_mark(area, mark, x, y)
    _add_x_axis(svg, plot.x_axis, layout)
    _add_y_axis(svg, plot.y_axis, layout)
    _add_legend(svg, layout)
    return tostring(svg, encoding="unicode")


def _build_grid(x_axis: Axis, y_axis: Axis) -> list[Mark]:
    lines = [([tick, tick], y_axis.limits) for tick in x_axis.ticks if x_axis.grid]
    lines += [(list(x_axis.limits), (tick, tick)) for tick in y_axis.ticks if y_axis.grid]
    return [Stroke(x, y, GRID_COLOR, width=0.6, layer=_GRID_LAYER) for x, y in lines]


def _to_points(values: ArrayLike, axis: Axis, start: float, end: float) -> FloatArray:
    """Map `values` to the page, on which the limits of `axis` lie at `start` and `end`."""
    levels, limits = np.atleast_1d(np.asarray(values, np.float64)), np.array(axis.limits)
    if axis.log:
        levels, limits = np.log(np.maximum(levels, np.finfo(float).tiny)), np.log(limits)
    fractions = (levels - limits[0]) / (limits[1] - limits[0])
    return start + (end - start) * fractions.clip(-_MAX_OVERSHOOT, _MAX_OVERSHOOT)


def _add_mark(parent: Element, mark: Mark, x: FloatArray, y: FloatArray) -> None:
    """Draw `mark` at the page coordinates `x` and `y`."""
    match mark:
        case Stroke():
            path = _add_element(parent, "path", d=_format_path(x, y), fill="none", stroke=mark.color)
            _set_attributes(path, stroke_width=mark.width, stroke_dasharray="2.6 1.2" if mark.dashed else "none")
        case Fill():
            outlines = map(_format_path, np.atleast_2d(x), np.atleast_2d(y), strict=True)
            _add_element(parent, "path", d="".join(outlines), fill=mark.color, fill_opacity=mark.opacity)
        case Markers():
            shape = _MARKER_PATHS[mark.shape].format(r=f"{mark.size / 2:g}", d=f"{mark.size:g}")
            centers = np.column_stack([x, y])[np.isfinite(x + y)].tolist()
            path = _add_element(parent, "path", d="".join(f"M{x:.1f} {y:.1f}{shape}" for x, y in centers))
            _set_attributes(path, fill=mark.color, fill_opacity=mark.opacity)
            _set_attributes(path, stroke=mark.edge_color or "none", stroke_width=0.7)
        case Annotation():
            _add_text(parent, mark.text, x[0], y[0], "middle", mark.color).set("font-size", f"{ANNOTATION_FONT_SIZE:g}")


def _format_path(x: FloatArray, y: FloatArray) -> str:
    """Return SVG path data through the points, with a gap at each NaN and without points too close to see."""
    if not x.size:
        return ""
    path = Path(np.column_stack([x, y]))
    path.simplify_threshold = _SIMPLIFY_TOLERANCE
    path = path.cleaned(remove_nans=True, simplify=True)
    codes = np.asarray(path.codes)
    is_drawn = codes != Path.STOP
    template = "".join(np.where(codes[is_drawn] == Path.MOVETO, "M%.1f %.1f", " %.1f %.1f").tolist())
    return template % tuple(np.asarray(path.vertices)[is_drawn].ravel().tolist())


def _add_x_axis(svg: Element, axis: Axis, layout: Layout) -> None:
    positions = _to_points(axis.ticks, axis, layout.left, layout.right)
    tick_marks = "".join(f"M{x:.1f} {layout.bottom:g}v2.5" for x in positions)
    baseline = f"M{layout.left:g} {layout.bottom:g}H{layout.right:g}"
    _add_element(svg, "path", d=baseline + tick_marks, stroke=FAINT_COLOR, stroke_width=0.6)
    for x, label in zip(positions, axis.tick_labels, strict=True):
        if axis.rotates_labels:
            _add_text(svg, label, x, layout.bottom + 4.5, "end", rotated=True)
        else:
            _add_text(svg, label, x, layout.bottom + 8.5, "middle")
    if axis.title:
        _add_text(svg, axis.title, (layout.left + layout.right) / 2, layout.height - 6, "middle")


def _add_y_axis(svg: Element, axis: Axis, layout: Layout) -> None:
    for y, label in zip(_to_points(axis.ticks, axis, layout.bottom, layout.top), axis.tick_labels, strict=True):
        _add_text(svg, label, layout.left - 3.5, y, "end")
    if axis.title:
        _add_text(svg, axis.title, 5, (layout.top + layout.bottom) / 2, "middle", rotated=True)


def _add_legend(svg: Element, layout: Layout) -> None:
    left = 1.5
    for column in layout.legend_columns:
        right = left + LEGEND_HANDLE_WIDTH
        for row, mark in enumerate(column):
            middle = 5.5 + row * LINE_HEIGHT
            if isinstance(mark, Fill):
                x, y = [left, right, right, left], [middle - 2.5, middle - 2.5, middle + 2.5, middle + 2.5]
            elif isinstance(mark, Stroke):
                x, y = [left, right], [middle, middle]
            else:
                x, y = [(left + right) / 2], [middle]
            _add_mark(svg, mark, np.array(x), np.array(y))
            _add_text(svg, get_legend_label(mark), right + 3.5, middle, "start", TEXT_COLOR)
        left += estimate_column_width(column)


def _add_text(
    parent: Element, text: str, x: float, y: float, anchor: str, color: str = MUTED_COLOR, rotated: bool = False
) -> Element:
    """Add `text` with its middle line through the point, at which `anchor` says that it starts, centers or ends."""
    element = _add_element(parent, "text", x=f"{x:.1f}", y=f"{y:.1f}", dy="0.35em", text_anchor=anchor, fill=color)
    element.text = strip_control_characters(text)
    if rotated:
        element.set("transform", f"rotate(-90 {x:.1f} {y:.1f})")
    return element


def _add_element(parent: Element | None, tag: str, **attributes: str | float) -> Element:
    element = Element(tag) if parent is None else SubElement(parent, tag)
    _set_attributes(element, **attributes)
    return element


def _set_attributes(element: Element, **attributes: str | float) -> None:
    """Set `attributes`, whose names have underscores in place of hyphens."""
    for name, value in attributes.items():
        element.set(name.rstrip("_").replace("_", "-"), value if isinstance(value, str) else f"{value:g}")
