"""The first page: the verdict, equity against the benchmark, the leaderboard or key figures, and the assumptions."""

from marules.report.asset_view import AssetView
from marules.report.assumptions import describe_span, list_assumptions
from marules.report.blocks import (
    Banner,
    Block,
    Columns,
    DefinitionList,
    KeyFigure,
    KeyFigures,
    Table,
    Tone,
    drop_missing,
)
from marules.report.charts.performance import build_equity_chart
from marules.report.formats import format_integer, format_number, format_p_value
from marules.report.tables.columns import METRIC_COLUMNS, label_strategy
from marules.report.tables.evaluate import build_runs_table
from marules.report.tables.performance import MAX_LISTED_RULES, build_leaderboard
from marules.report.tables.significance import build_holdout_table
from marules.results import Run
from marules.validation.schema import (
    OUTCOME_BEATS_BENCHMARK,
    OUTCOME_NOT_SIGNIFICANT,
    OUTCOME_TOO_SHORT,
    PORTFOLIO_SYMBOL,
    SIGNIFICANCE_LEVEL,
    has_faded,
)

_MAX_FULL_WIDTH_ROWS = 7
_KEY_METRICS = frozendict(
    total_return="Total return",
    cagr="CAGR",
    volatility="Volatility",
    sharpe="Sharpe ratio",
    max_drawdown="Max drawdown",
)


def build_asset_overview(run: Run, view: AssetView) -> list[Block]:
    blocks: list[Block | None] = [build_banner(run), build_equity_chart(view)]
    blocks += [view.color_rows(build_holdout_table(view)), build_runs_table(view)]
    assumptions = _list_scored_assumptions(run, view)
    if view.has_one_strategy and not view.command.runs_study:
        return drop_missing([*blocks, _build_key_figures(view), DefinitionList("Assumptions", assumptions)])
    leaderboard = build_colored_leaderboard(view)
    if len(leaderboard.rows) > _MAX_FULL_WIDTH_ROWS:
        blocks.append(Columns([leaderboard, DefinitionList("Assumptions", assumptions, stacked=True)], 0.68))
    else:
        blocks += [leaderboard, DefinitionList("Assumptions", assumptions)]
    return drop_missing(blocks)


def build_portfolio_overview(run: Run, view: AssetView) -> list[Block]:
    return drop_missing(
        [
            build_banner(run),
            build_equity_chart(view, height=2.75 if view.summary["verdict"].get("holdout") else 3.3),
            _build_key_figures(view),
            view.color_rows(build_holdout_table(view)),
            DefinitionList("Assumptions", _list_scored_assumptions(run, view)),
        ]
    )


def build_banner(run: Run) -> Banner:
    verdict = run.metadata["verdict"]
    figures = []
    if verdict["outcome"] != OUTCOME_TOO_SHORT:
        figures.append(KeyFigure(f"p-value; needs under {SIGNIFICANCE_LEVEL:g}", format_p_value(verdict["p_value"])))
        if (alpha_p_value := verdict.get("alpha_p_value")) is not None:
            figures.append(KeyFigure("p-value of alpha", format_p_value(alpha_p_value)))
    trial_label = "trial counted" if verdict["trials"] == 1 else "trials counted"
    figures.append(KeyFigure(trial_label, format_integer(verdict["trials"])))
    return Banner(verdict["text"], _choose_tone(run), figures)


def build_colored_leaderboard(view: AssetView) -> Table:
    leaderboard = build_leaderboard(view, MAX_LISTED_RULES)
    return view.color_rows(leaderboard) or leaderboard


def _choose_tone(run: Run) -> Tone:
    """Return "good" only for a significant lead that has not faded, and that is the portfolio's if there is one."""
    verdict = run.metadata["verdict"]
    if verdict["outcome"] != OUTCOME_BEATS_BENCHMARK:
        return "doubtful" if verdict["outcome"] == OUTCOME_NOT_SIGNIFICANT else "neutral"
    p_value = verdict["assets"].get(PORTFOLIO_SYMBOL, verdict["p_value"]) if run.portfolio else verdict["p_value"]
    return "doubtful" if has_faded(verdict) or p_value >= SIGNIFICANCE_LEVEL else "good"


def _build_key_figures(view: AssetView) -> KeyFigures:
    strategy, benchmark = view.charted_entries[view.details["focus"]["name"]], view.summary["benchmark"]
    figures = []
    for key, label in _KEY_METRICS.items():
        format_value = METRIC_COLUMNS[key].format_value
        figures.append(
            KeyFigure(label, format_value(strategy.get(key)), f"benchmark {format_value(benchmark.get(key))}")
        )
    caption = ""
    if view.summary["verdict"].get("holdout"):
        caption = "Over all the scored bars, before and within the holdout."
    elif len(view.summary["strategies"]) > 1:
        count = format_integer(len(view.summary["strategies"]))
        caption = f"It is the best of {count} strategies in hindsight, so these figures are optimistically biased."
    return KeyFigures(f"Key figures: {label_strategy(view, strategy['name'], strategy)}", figures, caption)


def _list_scored_assumptions(run: Run, view: AssetView) -> list[tuple[str, str]]:
    span = describe_span(view.summary)
    if view.summary["years"] >= 1:
        span += f", {format_number(view.summary['years'], 1)} years"
    return list_assumptions(run, view, span)
