"""The commands as functions. Their keywords are the options of the command line, with `_` for `-`.

A source is a path, a symbol, `sample:NAME`, a DataFrame or Series, a list of those, or a dict of DataFrames by symbol.
No function here writes a file.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from marules import prices
from marules._internal.progress import ProgressCallback, ignore_progress
from marules.api import operations
from marules.api.decorators import expose_options, translate_errors
from marules.api.forecast_result import Forecast
from marules.api.result import Result
from marules.config import keywords
from marules.config.aliases import PathName, Rules, Source, Sources, Strategy
from marules.config.command import Command
from marules.config.groups import assemble_runtime_options
from marules.config.options import DEFAULT_RUNS_DIRECTORY, DEFAULT_SOURCE, get_defaults
from marules.config.resolution import resolve_keywords
lazy from marules.api.saved_runs import SavedRun, list_saved_runs
lazy from marules.config.study import assemble_study
lazy from marules.validation import Audit

_FORECAST_DEFAULTS = get_defaults(Command.FORECAST)
_AUDIT_DEFAULTS = get_defaults(Command.AUDIT)


@expose_options(Command.PRICES)
def load(source: Source = DEFAULT_SOURCE, **options: Unpack[keywords.PricesKeywords]) -> pd.DataFrame:
    """Return the adjusted bars of the one symbol in `source`, with its symbol and notes in `.attrs`."""
    return prices.load(source, **{name: value for name, value in options.items() if value is not None})


@expose_options(Command.COMPARE)
def compare(
    source: Sources | None = None,
    *,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[keywords.CompareKeywords],
) -> Result:
    """Run every combiner, or those in `combiners`, walk-forward, and rank them beside the benchmark and the rules."""
    return _run_command(Command.COMPARE, {"sources": source, **options}, progress)


@expose_options(Command.BACKTEST)
def backtest(
    source: Sources | None = None,
    strategy: Strategy | None = None,
    *,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[keywords.BacktestKeywords],
) -> Result:
    """Backtest one `strategy`: a rule, a combiner, an estimator, a study file or a custom signal."""
    return _run_command(Command.BACKTEST, {"sources": source, "strategy": strategy, **options}, progress)


@expose_options(Command.SWEEP)
def sweep(
    source: Sources | None = None,
    rules: Rules | None = None,
    *,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[keywords.SweepKeywords],
) -> Result:
    """Backtest every rule of the grid `rules`, and rank them."""
    return _run_command(Command.SWEEP, {"sources": source, "rules": rules, **options}, progress)


@expose_options(Command.VALIDATE)
def validate(
    source: Sources | None = None,
    *,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[keywords.ValidateKeywords],
) -> Result:
    """Run `compare` with every data-snooping test, whose results are in `Result.tests`."""
    return _run_command(Command.VALIDATE, {"sources": source, **options}, progress)


@expose_options(Command.AUDIT)
def audit(
    source: Sources | None = None,
    strategy: Strategy | None = None,
    *,
    cuts: int = _AUDIT_DEFAULTS["cuts"],
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[keywords.AuditKeywords],
) -> Audit:
    """Test `strategy` for look-ahead bias: no target may change when later prices are removed or changed."""
    values = resolve_keywords(Command.AUDIT, {"sources": source, "strategy": strategy, "cuts": cuts, **options})
    return operations.run_audit(values, progress)


@expose_options(Command.SIGNAL)
def signal(
    source: Sources | None = None,
    strategy: Strategy | None = None,
    *,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[keywords.SignalKeywords],
) -> pd.DataFrame:
    """Return the target for the next bar, with a row per symbol. `.attrs["failures"]` lists the sources that failed."""
    values = resolve_keywords(Command.SIGNAL, {"sources": source, "strategy": strategy, **options})
    report = operations.compute_signals(values, progress)
    table = pd.DataFrame(report["assets"]).set_index("symbol")
    table.attrs["failures"] = report["failures"]
    return table


@expose_options(Command.FORECAST)
def forecast(
    source: Source = DEFAULT_SOURCE,
    horizon: int = _FORECAST_DEFAULTS["horizon"],
    kernel: str = _FORECAST_DEFAULTS["kernel"],
    window: int = _FORECAST_DEFAULTS["window"],
    *,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[keywords.ForecastKeywords],
) -> Forecast:
    """Forecast the price up to `horizon` bars ahead, with a Gaussian process fitted to the latest `window` closes."""
    arguments = {"sources": source, "horizon": horizon, "kernel": kernel, "window": window}
    values = resolve_keywords(Command.FORECAST, {**arguments, **options})
    return Forecast(operations.forecast_prices(values, progress), assemble_runtime_options(values))


@translate_errors
def open_run(folder: PathName) -> Result:
    """Return the run that was saved in the directory `folder`. It needs no prices and no network."""
    return Result(operations.load_run(Path(folder)))


@translate_errors
def runs(directory: PathName = DEFAULT_RUNS_DIRECTORY) -> pd.DataFrame:
    """Return a row per run saved in `directory`, indexed by path. `.attrs["failures"]` lists the damaged runs."""
    listing = list_saved_runs(Path(directory))
    table = pd.DataFrame(listing["runs"], columns=list(SavedRun.__annotations__)).set_index("path")
    table["date"] = pd.to_datetime(table["date"])
    table.attrs["failures"] = listing["failures"]
    return table


def _run_command(command: Command, options: Mapping[str, Any], progress: ProgressCallback) -> Result:
    study = assemble_study(resolve_keywords(command, options))
    return Result(operations.run_study(study, command, progress), study.runtime)
