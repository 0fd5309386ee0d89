"""The chart that summarizes a run on several assets."""

from collections.abc import Sequence

from marules.report.asset_view import AssetView
from marules.report.blocks import Chart
from marules.report.charts.axes import ROW_HEIGHT, compute_limits, make_category_axis, make_linear_axis, to_float_array
from marules.report.charts.shapes import join_row_segments
from marules.report.palette import BENCHMARK_COLOR, FAINT_COLOR, MUTED_COLOR, TEXT_COLOR
from marules.report.plot import Markers, Plot, Stroke
from marules.results.schema import BENCHMARK_NAME, CrossAssetRow

MAX_ASSET_ROWS = 16


def build_asset_chart(view: AssetView, assets: Sequence[CrossAssetRow]) -> Chart:
    """Compare each asset's best strategy with its benchmark. `view` is any asset of the run."""
    best = to_float_array([asset["best"]["sharpe"] for asset in assets])
    benchmark = to_float_array([asset["benchmark"]["sharpe"] for asset in assets])
    limits = compute_limits(best, benchmark, 0)
    subject = "The strategy" if view.has_one_strategy else "The best strategy"
    title = f"{subject} against {view.benchmark_name}"
    caption = "" if view.has_one_strategy else "Each asset's best is picked in hindsight, so some lead is expected."
    if len(assets) > MAX_ASSET_ROWS:
        marks = [
            Stroke(limits, limits, BENCHMARK_COLOR, dashed=True, label="equal to the benchmark"),
            Markers(benchmark, best, MUTED_COLOR, size=3.5, opacity=0.6, label="an asset"),
        ]
        x_axis = make_linear_axis(limits, title="Sharpe ratio of the benchmark")
        y_axis = make_linear_axis(limits, title=f"Sharpe ratio of {subject.lower()}")
        return Chart("assets", title, caption, Plot(x_axis, y_axis, marks), 2.4)

    rows = list(range(len(assets)))
    marks = [
        Stroke(*join_row_segments(benchmark, best), FAINT_COLOR, width=1.4),
        Markers(benchmark, rows, BENCHMARK_COLOR, size=5, label=view.get_label(BENCHMARK_NAME)),
        Markers(best, rows, "#fff", size=5, edge_color=TEXT_COLOR, label=subject.lower()),
    ]
    y_axis = make_category_axis([asset["symbol"] for asset in assets], max_length=18)
    plot = Plot(make_linear_axis(limits, title="Sharpe ratio"), y_axis, marks)
    return Chart("assets", title, caption, plot, max(ROW_HEIGHT * len(assets), 1.4))
