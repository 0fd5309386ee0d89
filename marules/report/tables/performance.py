"""The leaderboard, and the other tables of the strategies' performance."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from marules.report.asset_view import AssetView
from marules.report.blocks import SearchableTable, Table
from marules.report.formats import format_integer, format_percent
from marules.report.tables.columns import (
    METRIC_COLUMNS,
    Column,
    build_strategy_table,
    format_cells,
    label_strategy,
    mark_ruined,
)
from marules.results.schema import BEST_RULE_LABEL, MEDIAN_RULE_LABEL, StrategySummary, TrialMetrics

MAX_LISTED_RULES = 15  # in a report's leaderboard and its tables by period

_RETURN_SPLIT_LABELS = frozendict(
    gross="Gross", costs="Costs", financing="Financing", long="Long", short="Short", cash="Cash"
)
_PERIOD_METRICS = ("cagr", "sharpe", "max_drawdown", "log_return")


def build_leaderboard(view: AssetView, max_rules: int) -> Table:
    """Rank the benchmark, the median rule and the strategies by Sharpe ratio; end with the best rule in hindsight.

    Of a sweep, or of many given returns, only the first `max_rules` strategies are listed.
    """
    summary, rules = view.summary, view.summary["rules"]
    strategies = _select_strategies(view, max_rules)
    rows: list[tuple[str, TrialMetrics]] = [(summary["benchmark"]["name"], summary["benchmark"])]
    rows += [(entry["name"], entry) for entry in strategies if entry["name"] not in view.hindsight_labels]
    has_comparable_rules = rules["count"] > 1 and summary.get("trials_start", summary["start"]) == summary["start"]
    if has_comparable_rules:
        rows.append((MEDIAN_RULE_LABEL, rules["median"]))

    captions = []
    rule_count = format_integer(rules["count"])
    if (holdout := summary["verdict"].get("holdout")) and not view.compares_runs:
        captions.append(f"Ranked on the bars before {holdout['start']}; the figures cover all bars.")
    else:
        rows.sort(key=lambda row: _get_rank_key(row[1]))
        if has_comparable_rules and view.command.ranks_rules:
            captions.append(f"The {rule_count} rules are ranked in hindsight, which nobody could have traded on.")
        elif has_comparable_rules:
            rows.append((BEST_RULE_LABEL, rules["best_in_hindsight"]))
            captions.append(f"The best of {rule_count} rules in hindsight is {rules['best_in_hindsight']['name']}.")
    if len(strategies) < len(summary["strategies"]) and not view.command.ranks_rules:
        captions.append(f"leaderboard.csv has all {format_integer(len(summary['strategies']))} strategies.")
    if any(entry.get("ruined") for _, entry in rows):
        captions.append("A ruined strategy lost all its equity: it has no Sharpe ratio, and still counts as a trial.")
    if "always_up_hit_rate" in summary:
        captions.append(f'Always predicting "up" has a hit rate of {format_percent(summary["always_up_hit_rate"])}.')
    return build_strategy_table(view, "Leaderboard", rows, _select_leaderboard_columns(view), " ".join(captions))


def build_rule_search_table(view: AssetView) -> SearchableTable:
    """Return every rule of a sweep, in the order of the summary's `strategies`."""
    columns = _select_leaderboard_columns(view)
    rows = [
        [mark_ruined(entry["name"], entry.get("ruined")), f"{rank:,}", *format_cells(entry, columns)]
        for rank, entry in enumerate(view.summary["strategies"], 1)
    ]
    caption = "Type part of a rule's name, or click a cell of a heat map. leaderboard.csv has more metrics."
    table = Table("Look up a rule", ["Rule", "Rank", *(column.label for column in columns)], rows, caption)
    return SearchableTable(table, f"For example, {view.summary['strategies'][0]['name']}")


def build_metrics_table(view: AssetView, entries: Sequence[StrategySummary]) -> Table:
    """Return a row for each metric and a column for each of `entries`."""
    rows = [
        [column.label, *(column.format_value(entry.get(key)) for entry in entries)]
        for key, column in METRIC_COLUMNS.items()
        if key in entries[0]
    ]
    return Table("Metrics", ["Metric", *(label_strategy(view, entry["name"], entry) for entry in entries)], rows)


def build_return_split_table(view: AssetView, entries: Sequence[StrategySummary]) -> Table | None:
    """Split the total return of each of `entries` into gross, costs and financing, and into long and short."""
    splits = [
        (entry["name"], {**entry["return_split"], "total_return": entry["total_return"]})
        for entry in entries
        if "return_split" in entry
    ]
    if not splits:
        return None
    keys = [key for key in _RETURN_SPLIT_LABELS if key != "cash" or any(values.get(key) for _, values in splits)]
    columns = [Column(_RETURN_SPLIT_LABELS[key], key, format_percent) for key in keys]
    columns.insert(3, Column("Net", "total_return", format_percent))
    caption = "As shares of the initial equity. Gross, costs and financing add up to the net total return."
    return build_strategy_table(view, "Return attribution", splits, columns, caption)


def build_period_tables(view: AssetView, max_rules: int) -> list[Table]:
    """Return a table for each of `--periods`, with the strategies that the leaderboard lists for `max_rules`."""
    entries = [
        entry for entry in (view.summary["benchmark"], *_select_strategies(view, max_rules)) if "by_period" in entry
    ]
    tables = []
    for period, benchmark_metrics in view.summary["benchmark"].get("by_period", {}).items():
        rows: list[tuple[str, Mapping[str, object]]]
        rows = [(entry["name"], entry["by_period"][period] or {}) for entry in entries]
        columns = [METRIC_COLUMNS[key] for key in _PERIOD_METRICS if key in (benchmark_metrics or _PERIOD_METRICS)]
        table = build_strategy_table(view, f"Period {period.replace('..', ' to ')}", rows, columns)
        tables.append(table if benchmark_metrics else replace(table, caption="No scored bar lies in this period."))
    return tables


def _select_strategies(view: AssetView, max_rules: int) -> list[StrategySummary]:
    is_limited = view.command.ranks_rules or not view.command.runs_study
    return view.summary["strategies"][:max_rules] if is_limited else view.summary["strategies"]


def _get_rank_key(entry: TrialMetrics) -> tuple[bool, bool, float]:
    return entry.get("ruined", False), entry["sharpe"] is None, -(entry["sharpe"] or 0)


def _select_leaderboard_columns(view: AssetView) -> list[Column]:
    benchmark, first = view.summary["benchmark"], view.summary["strategies"][0]
    keys = ["total_return" if benchmark["cagr"] is None else "cagr", "sharpe", "max_drawdown"]
    optional_keys = ("trades", "hit_rate") if view.command.runs_study else ("volatility", "sortino")
    return [METRIC_COLUMNS[key] for key in (*keys, *(key for key in optional_keys if key in first))]
