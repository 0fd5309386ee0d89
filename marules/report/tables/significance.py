"""The tables of statistical evidence: confidence intervals, data-snooping tests and the holdout."""

from collections.abc import Callable, Sequence

from marules._internal.text import format_count
from marules.report.asset_view import AssetView
from marules.report.blocks import Table
from marules.report.formats import MISSING, format_integer, format_number, format_p_value, format_percent
from marules.report.tables.columns import METRIC_COLUMNS, Column, build_strategy_table
from marules.results.schema import BENCHMARK_NAME
from marules.validation.schema import SIGNIFICANCE_LEVEL, DeflatedSharpeDict, OverfittingDict, is_against_cash


def build_intervals_table(view: AssetView) -> Table:
    rows = [
        (entry["name"], {**entry, **{f"{key}_interval": limits for key, limits in entry["intervals"].items()}})
        for entry in view.entries
        if "intervals" in entry
    ]
    columns = []
    for key in ("sharpe", "cagr"):
        column = METRIC_COLUMNS[key]
        columns += [column, Column("95% interval", f"{key}_interval", _make_interval_formatter(column.format_value))]
    caption = "Each interval is for that strategy alone, and does not account for selecting the best of many."
    return build_strategy_table(view, "Confidence intervals", rows, columns, caption)


def build_data_snooping_table(view: AssetView, counts_all_assets: bool = True) -> Table | None:
    """Return the tests that `validate` ran, which may ignore the run's other assets."""
    if not (tests := view.tests):
        return None
    confidence_set = tests["confidence_set"]
    membership = "including" if confidence_set["includes_hold"] else "excluding"
    best_count = f"{format_integer(confidence_set['count'])} of {format_integer(confidence_set['of'])}"
    effective_count = format_number(tests["effective_trials"], 1)
    if is_against_cash(view.summary["verdict"]):
        benchmark_label = stepm_benchmarks = "cash"  # the two SPA tests are equal, and share one row
    else:
        benchmark_label, stepm_benchmarks = view.get_label(BENCHMARK_NAME), "both the benchmark and cash"
    results = {
        "Trials": f"{format_integer(tests['trials'])}, or about {effective_count} independent ones",
        f"SPA against {benchmark_label}": f"p {format_p_value(tests['spa'][BENCHMARK_NAME]['p_value'])}",
        "SPA against cash": f"p {format_p_value(tests['spa']['cash']['p_value'])}",
        "Reality Check": f"p {format_p_value(tests['reality_check']['p_value'])}",
        "StepM": f"{format_count(tests['stepm']['count'], 'trial')} beat {stepm_benchmarks}",
        "Confidence set": f"{best_count} may be the best, {membership} the benchmark",
        "Deflated Sharpe ratio": _describe_probability(tests["deflated_sharpe"], "the best is above cash by skill"),
        "Backtest overfitting": _describe_probability(tests["overfitting"], "the best falls below the median later"),
    }
    caption = (
        f"A p-value under {SIGNIFICANCE_LEVEL:g} is evidence against luck. The probability of overfitting can be low on"
        " noise, so never rely on it alone."
    )
    if not counts_all_assets:
        caption += " These tests do not count the other assets."
    return Table("Data-snooping tests", ["Test", "Result"], list(results.items()), caption, 2)


def build_direction_test_table(view: AssetView) -> Table | None:
    tests = view.tests
    if not tests or not tests["direction"]:
        return None
    columns = [
        METRIC_COLUMNS["hit_rate"],
        Column("By chance", "expected", format_percent),
        Column("p", "p_value", format_p_value),
    ]
    caption = "These p-values do not count the other trials."
    return build_strategy_table(view, "Pesaran-Timmermann test", list(tests["direction"].items()), columns, caption)


def build_holdout_table(view: AssetView) -> Table | None:
    """Return the selected strategy and the benchmark on the holdout, beside their Sharpe ratios before it."""
    verdict = view.summary["verdict"]
    if not (holdout := verdict.get("holdout")):
        return None
    columns = [METRIC_COLUMNS[key] for key in ("total_return", "cagr", "sharpe", "max_drawdown")]
    benchmark = {column.key: holdout.get(f"benchmark_{column.key}") for column in columns}
    benchmark["selection_sharpe"] = holdout["selection_benchmark_sharpe"]
    columns.append(Column("Sharpe before", "selection_sharpe", format_number))
    caption = f"The last column is over the {format_number(holdout['selection_years'], 1)} years before the holdout."
    if holdout["of"] > 1:
        caption += f" Out-of-sample, {holdout['selected']} ranks {holdout['rank']:,} of {holdout['of']:,} trials."
    if not view.metadata["verdict"]["assets"] and not view.compares_runs:
        caption += f" Its single-trial p-value there is {format_p_value(verdict['p_value'])}."
    title = f"Holdout, {holdout['start']} to {holdout['end']}"
    return build_strategy_table(
        view, title, [(holdout["selected"], holdout), (BENCHMARK_NAME, benchmark)], columns, caption
    )


def _describe_probability(test: DeflatedSharpeDict | OverfittingDict | None, event: str) -> str:
    if test is None or test["probability"] is None:
        return MISSING
    return f"{format_percent(test['probability'])} that {event}"


def _make_interval_formatter(format_limit: Callable[[float], str]) -> Callable[[Sequence[float] | None], str]:
    return lambda limits: " to ".join(map(format_limit, limits)) if limits else MISSING
