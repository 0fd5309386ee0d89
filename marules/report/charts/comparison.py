"""Charts of how far a lead can be relied on: confidence intervals, the bootstrap distribution and costs."""

import numpy as np

from marules.report.asset_view import AssetView
from marules.report.blocks import Chart
from marules.report.charts.axes import (
    ROW_HEIGHT,
    compute_limits,
    format_percent_tick,
    make_category_axis,
    make_linear_axis,
    make_log_axis,
    shorten_label,
    to_float_array,
)
from marules.report.charts.performance import compute_equity_floor
from marules.report.charts.shapes import outline_steps
from marules.report.formats import format_integer, format_number, format_percent, format_rate
from marules.report.palette import BAND_COLORS, BENCHMARK_COLOR, FAINT_COLOR, MUTED_COLOR, TEXT_COLOR
from marules.report.plot import Fill, Mark, Markers, Plot, Stroke
from marules.results.schema import BENCHMARK_NAME
from marules.validation.schema import OUTCOME_TOO_SHORT

_MAX_INTERVAL_ROWS = 21


def build_sharpe_chart(view: AssetView) -> Chart | None:
    entries = [
        entry
        for entry in view.charted_entries.values()
        if entry["sharpe"] is not None and "intervals" in entry and entry["intervals"]["sharpe"]
    ]
    entries = sorted(entries[:_MAX_INTERVAL_ROWS], key=lambda entry: -(entry["sharpe"] or 0))
    if len(entries) < 2:
        return None
    benchmark_sharpe = view.summary["benchmark"]["sharpe"]
    sharpe_ratios = [entry["sharpe"] or 0 for entry in entries]
    intervals = to_float_array([entry["intervals"]["sharpe"] for entry in entries])
    x_axis = make_linear_axis(compute_limits(intervals, sharpe_ratios, 0), title="Sharpe ratio")
    y_axis = make_category_axis([view.get_label(entry["name"]) for entry in entries])
    marks: list[Mark] = []
    for row, entry in enumerate(entries):
        color = view.get_color(entry["name"])
        marks.append(Stroke(intervals[row], (row, row), color, width=1.4))
        marks.append(Markers(sharpe_ratios[row], row, MUTED_COLOR if color == FAINT_COLOR else color, size=4.7))

    caption = "Each interval is for that strategy alone, and does not account for selecting the best."
    if benchmark_sharpe is not None:
        marks.append(Stroke([benchmark_sharpe] * 2, y_axis.limits, BENCHMARK_COLOR, dashed=True))
        caption = f"The dashed line is {view.benchmark_name}. {caption}"
    height = max(ROW_HEIGHT * len(entries), 1.2)
    return Chart("sharpe", "Sharpe ratios with 95% confidence intervals", caption, Plot(x_axis, y_axis, marks), height)


def build_bootstrap_chart(view: AssetView) -> Chart | None:
    """Return the test statistic against its bootstrap distribution, if the verdict is this asset's and it leads."""
    verdict = view.metadata["verdict"]
    histogram, statistic, critical_value = verdict["luck"], verdict["statistic"], verdict["critical"]
    if verdict["assets"] or verdict["outcome"] == OUTCOME_TOO_SHORT:
        return None
    if histogram is None or statistic is None or critical_value is None or statistic <= 0:
        return None
    benchmark_name = view.benchmark_name if verdict["against"] == BENCHMARK_NAME else "cash"
    is_single_trial = verdict["trials"] == 1 or bool(verdict.get("holdout"))
    name = verdict["focus"] or (verdict["winner"] if is_single_trial else None)
    label = name or "the best trial"
    color = view.get_color(name) if name in view.highlighted_names else TEXT_COLOR
    threshold = max(critical_value, 0)  # a trial that does not lead never passes

    frequencies = to_float_array(histogram["counts"]) / verdict["resamples"]
    x_title = f"Lead over {shorten_label(benchmark_name, 24)}, in standard errors"
    x_limits = compute_limits(histogram["edges"], statistic, threshold)
    x_axis = make_linear_axis(x_limits, title=x_title, max_intervals=6, grid=False)
    y_axis = make_linear_axis((0, 1.08 * frequencies.max()), format_percent_tick, max_intervals=4)
    marks = [
        Fill(*outline_steps(histogram["edges"], frequencies), BAND_COLORS[1], label="luck alone"),
        Stroke([statistic] * 2, y_axis.limits, color, width=1.8, label=label),
    ]
    if verdict["beats_benchmark"] and statistic <= threshold:
        conclusion = ", which passes in a later step of StepM, once the stronger trials that passed are removed"
    else:
        marks.append(Stroke([threshold] * 2, y_axis.limits, MUTED_COLOR, dashed=True, label="critical value"))
        conclusion = f" and needed {format_number(threshold)}"

    lead = "its lead" if is_single_trial else f"the best lead of {format_integer(verdict['trials'])} trials"
    caption = (
        f"Gray is {lead} in {format_integer(verdict['resamples'])} bootstrap samples in which nothing truly beats"
        f" {benchmark_name}. On the real history, {label} reached {format_number(statistic)}{conclusion}."
    )
    return Chart("luck", "The lead against its distribution under luck", caption, Plot(x_axis, y_axis, marks))


def build_cost_chart(view: AssetView) -> Chart | None:
    if not (sensitivity := view.details["costs"]):
        return None
    costs, final_equity = sensitivity["costs"], sensitivity["series"]
    benchmark_equity = final_equity[BENCHMARK_NAME]
    names = [name for name in view.highlighted_names if name in final_equity]
    study = view.metadata["study"]
    run_cost = study["cost"] + study["slippage"] if isinstance(study["cost"], int | float) else None

    floor = compute_equity_floor(benchmark_equity)
    curves = [np.maximum(to_float_array(final_equity[name]), floor) for name in (BENCHMARK_NAME, *names)]
    cost_free_equity = [values[0] for values in final_equity.values()]
    x_axis = make_linear_axis((0, costs[-1]), format_percent_tick, "Transaction cost per side")
    y_axis = make_log_axis(compute_limits(*curves, cost_free_equity, log=True), "Final equity")
    marks: list[Mark] = []
    for name, values in final_equity.items():
        color = view.get_color(name)
        if color == FAINT_COLOR:
            marks.append(Stroke(costs, to_float_array(values), color))
        else:
            marks.append(Stroke(costs, to_float_array(values), color, width=1.2, label=view.get_label(name), layer=3))
    for name in names:
        if break_even_cost := view.charted_entries[name].get("break_even_cost"):
            level = np.interp(break_even_cost, costs, to_float_array(benchmark_equity))
            marks.append(Markers(break_even_cost, level, view.get_color(name), size=5.5, edge_color="#fff", layer=4))
    if run_cost is not None:
        marks.append(Stroke([run_cost] * 2, y_axis.limits, MUTED_COLOR, dashed=True))

    caption = "The same positions at other costs"
    caption += "." if run_cost is None else f"; the dashed line is this run's {format_rate(run_cost)}."
    if names:
        outcome = _describe_break_even(view, names[0], final_equity[names[0]], benchmark_equity)
        caption += f" In final equity, {view.get_label(names[0])} {outcome}."
    return Chart("costs", "Sensitivity to transaction costs", caption, Plot(x_axis, y_axis, marks))


def _describe_break_even(
    view: AssetView, name: str, final_equity: list[float | None], benchmark_equity: list[float | None]
) -> str:
    """Say at which cost the strategy `name` falls behind. The two lists hold the final equity at each cost."""
    benchmark = view.benchmark_name
    if break_even_cost := view.charted_entries[name].get("break_even_cost"):
        return f"breaks even with {benchmark} at {format_percent(break_even_cost, 2)} per side (the dot)"
    if (final_equity[0] or 0) <= (benchmark_equity[0] or 0):
        return f"ends no higher than {benchmark} even at no cost"
    if (final_equity[-1] or 0) <= (benchmark_equity[-1] or 0):
        return f"falls behind {benchmark} where their lines cross"
    return f"is still ahead of {benchmark} at the highest cost drawn"
