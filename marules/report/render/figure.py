"""Draws a chart as a matplotlib figure, for the Python API."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import NullLocator

from marules._internal.text import strip_control_characters
from marules.report.blocks import Chart
from marules.report.palette import FAINT_COLOR, GRID_COLOR, MUTED_COLOR, TEXT_COLOR
from marules.report.plot import Annotation, Axis, Fill, Mark, Markers, Stroke
from marules.report.render.layout import (
    ANNOTATION_FONT_SIZE,
    FONT_SIZE,
    POINTS_PER_INCH,
    compute_layout,
    get_legend_label,
)

_TITLE_HEIGHT = 22  # points
_MARGIN = 3  # points around the chart
_MARKER_CODES = frozendict(circle="o", square="s", diamond="D", up="^", down="v")
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei")
_STYLE: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "text.color": TEXT_COLOR,
    "text.parse_math": False,
    "axes.axisbelow": "line",
    "axes.edgecolor": FAINT_COLOR,
    "axes.labelcolor": MUTED_COLOR,
    "axes.labelpad": 3,
    "axes.linewidth": 0.6,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": GRID_COLOR,
    "grid.linewidth": 0.6,
    "xtick.color": FAINT_COLOR,
    "xtick.labelcolor": MUTED_COLOR,
    "xtick.major.pad": 2.5,
    "xtick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.labelcolor": MUTED_COLOR,
    "ytick.left": False,
    "ytick.major.size": 0,
    "legend.borderaxespad": 0,
    "legend.borderpad": 0,
    "legend.columnspacing": 1.2,
    "legend.frameon": False,
    "legend.handlelength": 1.3,
    "legend.handletextpad": 0.5,
    "lines.solid_capstyle": "butt",
    "figure.dpi": 130,
}
_RC_PARAMS_LOCK = threading.Lock()  # matplotlib's rcParams are global to the process


class NotebookFigure(Figure):
    """A figure that a notebook displays without pyplot."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def draw_chart(chart: Chart) -> Figure:
    """Return `chart` as a figure with a title."""
    layout = compute_layout(chart)
    width, height = layout.width + 2 * _MARGIN, layout.height + _TITLE_HEIGHT + _MARGIN
    left = (layout.left + _MARGIN) / width
    bottom = 1 - (layout.bottom + _TITLE_HEIGHT) / height
    with _apply_style():
        figure = NotebookFigure((width / POINTS_PER_INCH, height / POINTS_PER_INCH))
        axes = figure.add_axes(
            (left, bottom, (layout.right - layout.left) / width, (layout.bottom - layout.top) / height)
        )
        artists = [(mark, _draw_mark(axes, mark)) for mark in chart.plot.marks]
        axes.set_yscale("log" if chart.plot.y_axis.log else "linear")
        _configure_axis(axes.xaxis, chart.plot.x_axis)
        _configure_axis(axes.yaxis, chart.plot.y_axis)
        axes.set(xlim=chart.plot.x_axis.limits, ylim=chart.plot.y_axis.limits)
        if layout.legend_columns:
            handles = [artist for mark, artist in artists if mark.label]
            labels = [get_legend_label(mark) for mark, _ in artists if mark.label]
            corner = (_MARGIN / width, 1 - _TITLE_HEIGHT / height)
            figure.legend(handles, labels, loc="upper left", bbox_to_anchor=corner, ncols=len(layout.legend_columns))
        title = strip_control_characters(chart.title)
        figure.suptitle(title, x=_MARGIN / width, y=1 - 5 / height, ha="left", size=8.5, weight="bold")
    return figure


@contextmanager
def _apply_style() -> Iterator[None]:
    """Replace the caller's rcParams temporarily, with a font for Chinese and Japanese text if one is installed."""
    installed_fonts = {font.name for font in fontManager.ttflist}
    cjk_fonts = [name for name in _CJK_FONTS if name in installed_fonts]
    with _RC_PARAMS_LOCK, mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE | {"font.family": ["DejaVu Sans", *cjk_fonts[:1]]})
        yield


def _draw_mark(axes: Axes, mark: Mark) -> Artist:
    x, y = (np.atleast_1d(np.asarray(values, np.float64)) for values in (mark.x, mark.y))
    style: dict[str, Any] = {"color": mark.color, "label": mark.label, "zorder": mark.layer}
    match mark:
        case Stroke():
            return axes.plot(x, y, lw=mark.width, ls="--" if mark.dashed else "-", **style)[0]
        case Fill():
            polygons = list(np.stack([np.atleast_2d(x), np.atleast_2d(y)], axis=-1))
            return axes.add_collection(PolyCollection(polygons, alpha=mark.opacity, lw=0, **style), autolim=False)
        case Markers():
            edge: dict[str, Any] = {"mec": mark.edge_color or "none", "mew": 0.7}
            return axes.plot(x, y, _MARKER_CODES[mark.shape], ms=mark.size, alpha=mark.opacity, **edge, **style)[0]
        case Annotation():
            return axes.text(x[0], y[0], mark.text, ha="center", va="center", size=ANNOTATION_FONT_SIZE, **style)
    raise TypeError(f"unknown kind of mark: {type(mark).__name__}")


def _configure_axis(target: XAxis | YAxis, axis: Axis) -> None:
    labels = [strip_control_characters(label) for label in axis.tick_labels]
    target.set_minor_locator(NullLocator())
    target.set_ticks(axis.ticks, labels, rotation=90 if axis.rotates_labels else 0)
    target.set_label_text(strip_control_characters(axis.title))
    target.grid(axis.grid)
