"""A plot as data: two axes and a list of marks. `render.svg` and `render.figure` draw it. Sizes are in points."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from numpy.typing import ArrayLike

type Limits = tuple[float, float]
type MarkerShape = Literal["circle", "square", "diamond", "up", "down"]


@dataclass(frozen=True)
class Axis:
    """`limits` are the values at the left and right, or at the bottom and top."""

    limits: Limits
    ticks: Sequence[float]
    tick_labels: Sequence[str]
    title: str = ""
    log: bool = False
    grid: bool = False
    rotates_labels: bool = False


@dataclass(frozen=True)
class Mark:
    """Points in data coordinates. A mark with a `label` is in the legend, and one in a higher `layer` lies on top."""

    x: ArrayLike
    y: ArrayLike
    color: str
    _: KW_ONLY
    label: str = ""
    layer: float = 2


@dataclass(frozen=True, kw_only=True)
class Stroke(Mark):
    """A line through the points, with a gap at each NaN."""

    width: float = 0.7
    dashed: bool = False


@dataclass(frozen=True, kw_only=True)
class Fill(Mark):
    """A filled polygon, or one for each row if `x` and `y` are matrices."""

    opacity: float = 1


@dataclass(frozen=True, kw_only=True)
class Markers(Mark):
    shape: MarkerShape = "circle"
    size: float = 4
    edge_color: str | None = None
    opacity: float = 1


@dataclass(frozen=True, kw_only=True)
class Annotation(Mark):
    """`text`, centered on one point."""

    text: str


@dataclass(frozen=True)
class Plot:
    x_axis: Axis
    y_axis: Axis
    marks: Sequence[Mark]
