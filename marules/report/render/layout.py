"""The size, margins and legend of a chart, in points. Text widths are estimated, so that no font has to be loaded."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from marules._internal.text import strip_control_characters
from marules.report.blocks import Chart
from marules.report.charts.axes import shorten_label
from marules.report.plot import Mark

POINTS_PER_INCH = 72
FONT_SIZE = 7.0
ANNOTATION_FONT_SIZE = 6.0
LINE_HEIGHT = 11.5
LEGEND_HANDLE_WIDTH = 9.0
_LEGEND_PADDING = 12.0  # between a handle and its label, and between columns
_MAX_LEGEND_LABEL_LENGTH = 32
_FULL_WIDTH = 504.0
_COLUMN_WIDTH = 243.0
_MIN_FULL_WIDTH_MARGIN = 32.0  # aligns the plot areas of the charts over dates
_RIGHT_MARGIN = 16.0  # half of the last tick label


@dataclass(frozen=True)
class Layout:
    """The edges of the plot area are measured from the top left corner. The legend is above that area."""

    width: float
    height: float
    left: float
    right: float
    top: float
    bottom: float
    legend_columns: Sequence[Sequence[Mark]]


def compute_layout(chart: Chart) -> Layout:
    x_axis, y_axis = chart.plot.x_axis, chart.plot.y_axis
    width = _FULL_WIDTH if chart.wide else _COLUMN_WIDTH
    legend_columns = _arrange_legend([mark for mark in chart.plot.marks if mark.label], width)
    top = 6 + LINE_HEIGHT * max(map(len, legend_columns), default=0)
    bottom = top + chart.height * POINTS_PER_INCH
    left = max(_estimate_max_width(y_axis.tick_labels) + 6, _MIN_FULL_WIDTH_MARGIN if chart.wide else 0)
    left += LINE_HEIGHT if y_axis.title else 0
    height = bottom + 7.5 + (_estimate_max_width(x_axis.tick_labels) if x_axis.rotates_labels else FONT_SIZE)
    height += LINE_HEIGHT if x_axis.title else 0
    return Layout(width, height, left, width - _RIGHT_MARGIN, top, bottom, legend_columns)


def get_legend_label(mark: Mark) -> str:
    return shorten_label(strip_control_characters(mark.label), _MAX_LEGEND_LABEL_LENGTH)


def estimate_column_width(marks: Sequence[Mark]) -> float:
    """Return the width of a legend's column of `marks`."""
    return LEGEND_HANDLE_WIDTH + _LEGEND_PADDING + _estimate_max_width([get_legend_label(mark) for mark in marks])


def _arrange_legend(marks: Sequence[Mark], width: float) -> Sequence[Sequence[Mark]]:
    """Split `marks` into columns, with the fewest rows that fit `width`."""
    columns: Sequence[Sequence[Mark]] = []
    for row_count in range(1, len(marks) + 1):
        columns = list(batched(marks, row_count, strict=False))
        if math.fsum(map(estimate_column_width, columns)) < width:
            break
    return columns


def _estimate_max_width(texts: Sequence[str]) -> float:
    return FONT_SIZE * max((sum(map(_estimate_em_width, text)) for text in texts), default=0)


def _estimate_em_width(character: str) -> float:
    if character in " ,.()-fijlrt":
        return 0.37
    if character in "%mwMW@" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.72 if character.isupper() else 0.65
