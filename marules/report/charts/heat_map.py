"""A matrix of values as colored cells."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.text import strip_control_characters
from marules.report.blocks import Chart
from marules.report.charts.axes import shorten_label, to_float_array
from marules.report.charts.shapes import outline_rectangles
from marules.report.palette import TEXT_COLOR, get_diverging_color
from marules.report.plot import Annotation, Axis, Fill, Mark, Plot

_LEVELS_PER_SIDE = 8
_LEGEND_LEVELS = (-8, -4, 0, 4, 8)
_CELL_GAP = 0.02  # of a cell, on each side
_MAX_LABEL_LENGTH = 14
_LABEL_HEIGHT = 0.11  # inches
_CHARACTERS_PER_LINE = 40  # in a chart of half the page's width


@dataclass(frozen=True)
class HeatMap:
    """`values` has one row for each of `row_labels`, from the top down. `center` gets the neutral color.

    `axis_titles` name the columns and the rows. `half_range` is the distance from `center` that gets the strongest
    color, by default the largest one. `cell_rows` has, for each cell, the indices of its rows in the report's
    searchable table. With `labels_every_column`, labels that do not fit are rotated rather than skipped.
    """

    values: Sequence[Sequence[float | None]]
    column_labels: Sequence[str]
    row_labels: Sequence[str]
    value_label: str
    format_value: Callable[[float | None], str]
    center: float = 0
    half_range: float | None = None
    axis_titles: tuple[str, str] = ("", "")
    cell_rows: Sequence[Sequence[Sequence[int]]] | None = None
    labels_every_column: bool = False

    def to_chart(self, name: str, title: str, caption: str, height: float, wide: bool = False) -> Chart:
        texts = [[self.format_value(value) for value in row] for row in self.values]
        script_data = {
            "type": "heat-map",
            "axisTitles": self.axis_titles,
            "columnLabels": [strip_control_characters(label) for label in self.column_labels],
            "rowLabels": [strip_control_characters(label) for label in self.row_labels],
            "valueLabel": self.value_label,
            "values": texts,
            "cellRows": self.cell_rows,
        }
        return Chart(name, title, caption, self._build_plot(texts, height, wide), height, wide, script_data)

    def _build_plot(self, texts: Sequence[Sequence[str]], height: float, wide: bool) -> Plot:
        deviations = to_float_array(self.values) - self.center
        half_range = self.half_range or float(np.nan_to_num(np.abs(deviations)).max()) or 1
        levels = np.round(_LEVELS_PER_SIDE * np.clip(deviations / half_range, -1, 1))
        marks = [
            self._fill_level(levels, level, half_range) for level in range(-_LEVELS_PER_SIDE, _LEVELS_PER_SIDE + 1)
        ]

        row_count, column_count = levels.shape
        line_length = _CHARACTERS_PER_LINE * (2.2 if wide else 1)
        max_rows = int(height / _LABEL_HEIGHT)
        if column_count * max(len(text) for row in texts for text in row) <= line_length and row_count <= max_rows:
            for row, column in np.argwhere(~np.isnan(levels)):
                color = "#fff" if abs(levels[row, column]) > 0.75 * _LEVELS_PER_SIDE else TEXT_COLOR
                marks.append(Annotation(column + 0.5, row + 0.5, color, text=texts[row][column], layer=3))

        max_columns = int(line_length / (min(max(map(len, self.column_labels)), _MAX_LABEL_LENGTH) + 2))
        rotates_labels = self.labels_every_column and column_count > max_columns
        x_axis = _make_cell_axis(
            self.column_labels, column_count if rotates_labels else max_columns, self.axis_titles[0]
        )
        y_axis = _make_cell_axis(self.row_labels, max_rows, self.axis_titles[1])
        return Plot(replace(x_axis, rotates_labels=rotates_labels), replace(y_axis, limits=(row_count, 0)), marks)

    def _fill_level(self, levels: FloatArray, level: int, half_range: float) -> Mark:
        """Return the cells at one `level` of the color scale. A few levels form the legend."""
        rows, columns = np.nonzero(levels == level)
        corners = outline_rectangles(
            columns + _CELL_GAP, columns + 1 - _CELL_GAP, rows + _CELL_GAP, rows + 1 - _CELL_GAP
        )
        strength = level / _LEVELS_PER_SIDE
        label = self.format_value(self.center + strength * half_range) if level in _LEGEND_LEVELS else ""
        return Fill(*corners, get_diverging_color(strength), label=label)


def _make_cell_axis(labels: Sequence[str], max_count: int, title: str) -> Axis:
    stride = math.ceil(len(labels) / max(max_count, 1))
    ticks = [index + 0.5 for index in range(0, len(labels), stride)]
    return Axis((0, len(labels)), ticks, [shorten_label(label, _MAX_LABEL_LENGTH) for label in labels[::stride]], title)
