"""A run's options and assumptions in words."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from marules._internal.text import format_count, format_name_list
from marules.config.command import Command
from marules.config.serialization import PYTHON_OBJECT_PREFIX
from marules.report.asset_view import AssetView, get_subject, list_symbols
from marules.report.formats import format_integer, format_rate
from marules.report.paths import get_file_name, remove_directories
from marules.results import Run
from marules.results.forecast import ForecastSummary
from marules.results.schema import AssetSummary

type StudyOptions = Mapping[str, Any]

_MAX_LISTED_SOURCES = 4
_MAX_LISTED_SYMBOLS = 12
_FILL_TEXTS = frozendict(
    {"next-open": "at the next open", "close": "at the signal's own close", "next-close": "at the next close"}
)
_SIZING_TEXTS = frozendict(sign="by sign", score="by score", share="by vote share")
_ALLOCATION_TEXTS = frozendict(
    {"equal": "equal weights", "inverse-volatility": "inverse-volatility weights", "equal-risk": "equal risk"}
)


def describe_span(summary: AssetSummary | ForecastSummary) -> str:
    return f"{summary['start']} to {summary['end']}, {format_count(summary['bars'], 'bar')}"


def describe_sources(study: StudyOptions) -> str:
    """List the sources of `study`, with each file by its name alone."""
    names = dict.fromkeys(_describe_source(source, "data") for source in study["sources"] or ["sample:nasdaq"])
    return format_name_list(list(names), _MAX_LISTED_SOURCES)


def describe_fill_delay(run: Run) -> str | None:
    """Return how long after its signal an order fills, where that is the close of a later bar."""
    delays = [summary["fill_delay_days"] for result in run.results if "fill_delay_days" in (summary := result.summary)]
    if not delays:
        return None
    days = max(delays)
    if days >= 1:
        return f"about {format_count(round(days), 'day')} after the signal"
    minutes = max(round(days * 24 * 60), 1)
    duration = format_count(round(minutes / 60), "hour") if minutes >= 60 else format_count(minutes, "minute")
    return f"about {duration} after the signal"


def describe_trading(run: Run, view: AssetView) -> dict[str, str]:
    """Return the assumptions on trading, by title. `view` is the portfolio, or else the first asset."""
    study = run.metadata["study"]
    if not Command(run.command).runs_study:
        return {"Returns": "as given, with whatever costs they include", "Benchmark": view.benchmark_name}
    items = {"Costs": _describe_costs(study), "Fill": _describe_fill(run), "Positions": _describe_positions(study)}
    if run.portfolio:
        items["Allocation"] = _describe_allocation(study, view.summary)
    if "label" in view.summary["benchmark"]:
        items["Benchmark"] = view.benchmark_name
    elif run.portfolio:
        items["Benchmark"] = f"{view.benchmark_name} (the same allocation, always long)"
    return {title: remove_directories(text, study) for title, text in items.items()}


def list_assumptions(run: Run, view: AssetView, span: str) -> list[tuple[str, str]]:
    """Return every assumption of `run`, whose scored bars `span` describes."""
    study = run.metadata["study"]
    data = describe_sources(study)
    if run.portfolio:
        data = format_name_list(list_symbols(run), _MAX_LISTED_SYMBOLS)
    if get_subject(run) and run.assets and (frequency := run.assets[0].summary.get("frequency")):
        data += f"; {frequency} bars"
    items = {"Data": data, "Scored": span, **describe_trading(run, view)}
    if Command(run.command).runs_study and any(entry["kind"] == "combiner" for entry in view.summary["strategies"]):
        items["Training"] = _describe_training(study)
    if (holdout := run.metadata["verdict"].get("holdout")) and not view.compares_runs:
        basis = "is assumed to have been chosen" if view.has_one_strategy else "was selected"
        start = f"from {holdout['start']}" if get_subject(run) else study.get("holdout") or "as in the saved run"
        items["Holdout"] = f"{start}; the strategy {basis} on the earlier bars alone"
    items["Trials"] = _describe_trials(run, view)
    return list(items.items())


def _describe_source(source: str, noun: str) -> str:
    return f"{noun} given in Python" if source.startswith(PYTHON_OBJECT_PREFIX) else get_file_name(source)


def _describe_costs(study: StudyOptions) -> str:
    cost = study["cost"]
    if isinstance(cost, int | float):
        parts = [f"{format_rate(cost)} per side"]
    else:
        parts = [f"per symbol, from {_describe_source(str(cost), 'a table')}"]
    if study["slippage"]:
        parts.append(f"{format_rate(study['slippage'])} slippage")
    if study.get("futures"):
        return ", ".join(parts)
    if study["sides"] == "long-short":
        parts.append(f"{format_rate(study['borrow_rate'])} a year to borrow shares")
    if study["leverage"] > 1:
        parts.append(f"margin interest {format_rate(study['margin_rate'])} above cash")
    return ", ".join(parts)


def _describe_fill(run: Run) -> str:
    fill = run.metadata["study"]["fill"]
    delay = describe_fill_delay(run)
    if delay is None:
        return _FILL_TEXTS[fill]
    condition = " where there is no open" if fill == "next-open" else ""
    return f"at the next close{condition}, {delay} (--fill close trades at the signal's own close)"


def _describe_positions(study: StudyOptions) -> str:
    cash_rate = study["cash_rate"]
    parts = ["long or short" if study["sides"] == "long-short" else "long or cash"]
    if isinstance(cash_rate, int | float):
        parts.append(f"cash earns {format_rate(cash_rate)}")
    else:
        parts.append(f"cash earns the rates of {_describe_source(cash_rate, 'a series')}")
    if study.get("futures"):
        parts.append("futures, which use no cash")
    if sizing := study["sizing"]:
        parts.append(
            f"sized {_SIZING_TEXTS.get(sizing, 'to a volatility of ' + format_rate(study['target_volatility']))}"
        )
    if study.get("weights") or (study.get("portfolio_volatility") and not study.get("futures")):
        parts.append(f"gross exposure limited to {format_rate(study['leverage'])}")
    elif study["leverage"] != 1:
        parts.append(f"leverage {study['leverage']:g}")
    is_sized = sizing not in (None, "sign") or study["leverage"] != 1
    if _targets_risk(study) and study["rebalance"] == "daily":
        parts.append(f"a no-trade band of {format_rate(study['max_drift'])} of a full position")
    elif is_sized and "max_drift" in study and not study.get("weights"):
        parts.append(f"traded back to target after a drift of {format_rate(study['max_drift'])}")
    parts += [f"{option.replace('_', ' ')} {study[option]:g}" for option in ("filter", "dead_zone") if study[option]]
    stops = ("stop_loss", "trailing_stop", "take_profit")
    parts += [f"{option.replace('_', ' ')} {format_rate(study[option])}" for option in stops if study[option]]
    return ", ".join(parts)


def _targets_risk(study: StudyOptions) -> bool:
    return study["portfolio"] == "equal-risk" or bool(study.get("portfolio_volatility"))


def _describe_allocation(study: StudyOptions, summary: AssetSummary) -> str:
    allocation = study["portfolio"]
    if weights := study.get("weights"):
        parts = [f"the target weights of {_describe_source(weights, 'a table or function')}"]
    else:
        parts = [_ALLOCATION_TEXTS.get(allocation) or format_name_list(allocation.split(","), _MAX_LISTED_SYMBOLS)]
        if study.get("top"):
            parts.append(f"the strongest {format_count(study['top'], 'asset')}")
        is_static = study["rebalance"] == "never" or (len(summary["weights"]) == 1 and not _targets_risk(study))
        parts.append("never rebalanced" if is_static else f"rebalanced {study['rebalance']}")
    if safe_asset := study.get("safe_asset"):
        name = _describe_source(safe_asset, "an asset")
        symbol = PurePath(name).stem
        parts.append(f"the unused share in {symbol if symbol in summary['weights'] else name}")
    if volatility := study.get("portfolio_volatility"):
        parts.append(f"scaled to a volatility of {format_rate(volatility)}")
        if cap_share := summary["strategies"][0].get("leverage_cap_share"):
            parts.append(f"limited by the leverage cap at {cap_share:.0%} of the decisions")
    return ", ".join(parts)


def _describe_training(study: StudyOptions) -> str:
    window, refit = study["window"], study["refit"]
    rows = f"up to {format_count(window, 'bar')}" if isinstance(window, int) else "an expanding window"
    schedule = f"every {format_count(refit, 'bar')}" if isinstance(refit, int) else "yearly"
    scope = ", pooled over all assets" if study.get("training") == "pooled" else ""
    return (
        f"walk-forward{scope}: {rows}, refitted {schedule}, with a purge gap of {format_count(study['horizon'], 'bar')}"
    )


def _describe_trials(run: Run, view: AssetView) -> str:
    verdict = run.metadata["verdict"]
    trial_count, rule_count = verdict["trials"], view.summary["rules"]["count"]
    if "runs" in view.summary:
        return f"{format_integer(trial_count)}: all that these runs tried, their grids included"
    if not view.command.runs_study:
        return f"{format_integer(trial_count)}; any other strategies that were tried are not counted"
    if not rule_count:
        return f"{format_integer(trial_count)}, assumed to have been chosen before this history was seen"
    rules = run.metadata["study"]["rules"]
    grid = f'the grid "{rules}"' if isinstance(rules, str) else "a custom grid"
    if verdict["assets"]:
        return f"{format_integer(trial_count)}: every strategy and every rule of {grid}, on each asset"
    text = f"{format_count(rule_count, 'rule')} of {grid}"
    if trial_count > rule_count:
        text += f", and {format_integer(trial_count - rule_count)} more"
    return f"{text}, each as a portfolio" if run.portfolio else text
