"""The building blocks of a report, independent of the output format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from marules.report.plot import Plot

type Tone = Literal["good", "doubtful", "neutral"]


@dataclass(frozen=True)
class KeyFigure:
    """A formatted number with its label, and optionally the number that it is compared with."""

    label: str
    value: str
    comparison: str = ""


@dataclass(frozen=True)
class Banner:
    """The report's conclusion. The part of `text` before the first colon is emphasized."""

    text: str
    tone: Tone
    figures: Sequence[KeyFigure]


@dataclass(frozen=True)
class KeyFigures:
    title: str
    figures: Sequence[KeyFigure]
    caption: str = ""


@dataclass(frozen=True)
class Paragraph:
    text: str
    bold: bool = False


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class DefinitionList:
    """Pairs of a term and its definition. The term is above the definition if `stacked`, and beside it otherwise."""

    title: str
    items: Sequence[tuple[str, str]]
    stacked: bool = False


@dataclass(frozen=True)
class Table:
    """Rows of formatted cells, of which the first `text_column_count` are text and the others are numbers.

    Each remaining field is empty or has one item per row. `row_keys` are the names of the strategies that the rows
    describe, `row_colors` mark the rows, `cell_colors` are backgrounds, and `zoom_ranges` are the first and last dates
    that the price chart shows when the row is clicked.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    text_column_count: int = 1
    row_keys: Sequence[str] = ()
    row_colors: Sequence[str | None] = ()
    cell_colors: Sequence[Sequence[str | None]] = ()
    zoom_ranges: Sequence[tuple[str, str] | None] = ()
    highlighted_row: int | None = None


@dataclass(frozen=True)
class SearchableTable:
    """A table that is too long to list, of which the HTML report shows the rows that match a query."""

    table: Table
    placeholder: str


@dataclass(frozen=True)
class Chart:
    """A chart whose plot area is `height` inches high. `script_data` is the JSON that makes it interactive in HTML."""

    name: str
    title: str
    caption: str
    plot: Plot
    height: float = 1.9
    wide: bool = False
    script_data: Mapping[str, object] | None = None


@dataclass(frozen=True)
class Columns:
    """One or two blocks side by side, of which the first takes `first_width` of the page's width."""

    blocks: Sequence[Block]
    first_width: float = 0.5


@dataclass(frozen=True)
class MediaVariants:
    """A block that differs between HTML and PDF. None omits it from that format."""

    html: Block | None
    pdf: Block | None


type Block = (
    Banner | KeyFigures | Paragraph | Code | DefinitionList | Table | SearchableTable | Chart | Columns | MediaVariants
)


@dataclass(frozen=True)
class Section:
    """A titled part of the report. The first section has no title, and `new_page` applies to the PDF."""

    title: str
    blocks: Sequence[Block]
    is_subsection: bool = False
    new_page: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    subtitles: Sequence[str]
    footer: str
    sections: Sequence[Section]


def drop_missing[T](items: Iterable[T | None]) -> list[T]:
    """Return `items` without None, which a builder returns where it has nothing to show."""
    return [item for item in items if item is not None]


def arrange_in_columns(charts: Iterable[Chart | None]) -> list[Block]:
    """Return `charts` two to a row, with equal heights within each row. An odd last chart takes the whole width."""
    present = drop_missing(charts)
    rows: list[Block] = []
    for start in range(0, len(present), 2):
        row = present[start : start + 2]
        height = max(chart.height for chart in row)
        if len(row) == 1:
            rows.append(replace(row[0], wide=True))
        else:
            rows.append(Columns([replace(chart, height=height) for chart in row]))
    return rows


def iterate_charts(blocks: Iterable[Block]) -> Iterator[Chart]:
    """Yield the charts in `blocks`, including those inside columns."""
    for block in blocks:
        if isinstance(block, Chart):
            yield block
        elif isinstance(block, Columns):
            yield from iterate_charts(block.blocks)
