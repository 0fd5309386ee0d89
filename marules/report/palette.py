"""Colors. The series colors are Okabe and Ito's, then Tol's, which color-blind readers can tell apart."""

TEXT_COLOR = "#1b2430"
MUTED_COLOR = "#5d6877"
FAINT_COLOR = "#b4bbc5"
GRID_COLOR = "#e6e9ed"
BENCHMARK_COLOR = TEXT_COLOR
MEDIAN_RULE_COLOR = "#7b8594"
BAND_COLORS = ("#e9ecf1", "#d3d9e1")  # outer band, inner band
SERIES_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#332288", "#999933")
ASSET_COLORS = (
    *("#4477aa", "#ee9944", "#44aa99", "#cc6677", "#ddcc77", "#88ccee"),
    *("#882255", "#332288", "#999933", "#aa4499", "#117733", "#a6761d"),
)
MOVING_AVERAGE_COLORS = ("#e69f00", "#882255", "#56b4e9")
RULE_LENGTH_COLORS = ("#e3dff0", "#b3a9d4", "#7f6fb3", "#463a7d")  # from short rules to long rules
_POSITIVE_RGB = (17, 134, 123)
_NEGATIVE_RGB = (200, 96, 42)
_NEUTRAL_LEVEL = 247


def get_diverging_color(value: float) -> str:
    """Return the color of `value` on a scale from orange at -1 through nearly white at 0 to teal at 1."""
    saturation = min(abs(value), 1)
    end_rgb = _POSITIVE_RGB if value > 0 else _NEGATIVE_RGB
    return "#" + "".join(f"{round(_NEUTRAL_LEVEL + (level - _NEUTRAL_LEVEL) * saturation):02x}" for level in end_rgb)
