"""`marules evaluate`: the verdict and the metrics for returns that were made elsewhere, or for saved runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marules._internal.progress import ProgressCallback
from marules.config.command import Command
from marules.config.options import get_options
from marules.config.serialization import format_repeat_command
from marules.config.study import Study, assemble_study
from marules.engine.evaluate.curves import CurveEvaluation, Curves, compute_cash_returns
from marules.engine.evaluate.inputs import (
    EquityTable,
    combine_benchmarks,
    join_tables,
    make_unique_names,
    read_equity,
    sample_benchmark,
    select_shared_span,
)
from marules.engine.evaluate.saved_runs import evaluate_saved_runs, find_source_runs
from marules.engine.lazy_result import LazyAssetResult
from marules.engine.metadata import build_run_metadata
from marules.errors import DataError, OptionError
from marules.results import Run
from marules.results.schema import BENCHMARK_NAME, RunMetadata
from marules.validation.schema import CASH_BENCHMARK_NAME

_SAVED_RUN_OPTIONS = frozenset(
    {"sources", "periods", "cash_rate", "seed", "title", "out", "json", "pdf", "no_report", "jobs"}
)


def evaluate_sources(values: Mapping[str, Any], progress: ProgressCallback) -> Run:
    """Evaluate the tables or the saved runs that the resolved options `values` name."""
    if not values.get("sources"):
        raise OptionError("there is nothing to evaluate. Name a file of returns, or one or more run directories.")
    study = assemble_study(values)
    options = {
        name: value for name, value in study.get_result_options().items() if name in get_options(Command.EVALUATE)
    }
    options["unit"] = values.get("unit")

    def build_identity(symbols: Sequence[str], data_hash: str) -> RunMetadata:
        repeat_command = format_repeat_command(Command.EVALUATE, options)
        return build_run_metadata(Command.EVALUATE, options, repeat_command, symbols, data_hash)

    runs_by_source = [find_source_runs(source) for source in study.sources]
    if directories := [directory for source_runs in runs_by_source for directory in source_runs]:
        _check_saved_run_options(values, directories, has_other_sources=not all(runs_by_source))
        return evaluate_saved_runs(directories, study, build_identity, progress)

    curves = _read_curves(study, options["unit"])
    result = LazyAssetResult(CurveEvaluation(study, curves, progress), study.runtime.jobs)

    def build_metadata() -> RunMetadata:
        return {**build_identity([curves.symbol], curves.compute_hash()), "verdict": result.verdict, "failures": []}

    return Run(Command.EVALUATE, build_metadata, [result])


def _check_saved_run_options(values: Mapping[str, Any], directories: Sequence[Path], has_other_sources: bool) -> None:
    if has_other_sources:
        raise OptionError(
            f"{directories[0]} is a saved run, and other sources are not. Evaluate those first, then name the run"
            " directory that this saves beside the others."
        )
    if (out := values.get("out")) and Path(out).resolve() in map(Path.resolve, directories):
        raise OptionError(f"--out {out} would replace a run that is being evaluated. Name a new directory.")
    if names := sorted(values.keys() - _SAVED_RUN_OPTIONS):
        raise OptionError(
            f"{get_options(Command.EVALUATE)[names[0]].flag} has no effect on the saved run {directories[0]}, whose"
            " trials were judged with its own options. Remove it, or repeat that run with it."
        )


def _read_curves(study: Study, unit: str | None) -> Curves:
    """Read the strategies, the benchmark and the cash rate of `study`, on the dates that they all span."""
    table = join_tables([read_equity(source, study.data, unit) for source in study.sources])
    table, components = _add_benchmark_columns(table, study, unit)
    if table.equity.shape[1] == len(components):
        raise OptionError(f"--benchmark names every column of {table.label}, so no strategy is left to evaluate.")
    table = select_shared_span(table, study.start, study.data.end)
    cash_returns, cash_notes = compute_cash_returns(study.cash_rate, study, table.equity.index)
    notes = [*table.notes, *cash_notes]
    names = list(components)
    if isinstance(study.benchmark, Mapping):
        weights = list(study.benchmark.values())
        benchmark_equity = combine_benchmarks(table.equity[names], weights, cash_returns)
        label = ", ".join(
            f"{100 * weight:g}% {name}" for weight, name in zip(weights, components.values(), strict=True)
        )
        notes.append("The benchmark is rebalanced monthly, at no cost.")
    elif components:
        benchmark_equity = table.equity[names[0]].to_numpy()
        label = components[names[0]]
    else:
        benchmark_equity = np.cumprod(np.append(1, 1 + cash_returns))
        label = CASH_BENCHMARK_NAME
    if not (benchmark_equity > 0).all():
        raise DataError(f"the benchmark {label} loses all its equity, so it has no Sharpe ratio. Choose another.")
    equity = table.equity.drop(columns=names)
    return Curves(
        _choose_symbol(study.sources, equity), equity, benchmark_equity, label, cash_returns, notes, table.timezone
    )


def _add_benchmark_columns(table: EquityTable, study: Study, unit: str | None) -> tuple[EquityTable, dict[str, str]]:
    """Return `table` with a column for each part of the benchmark, and the display name of each of those columns.

    A name matches a column of `table` before a file or a symbol.
    """
    if study.benchmark is None:
        return table, {}
    sources = list(study.benchmark) if isinstance(study.benchmark, Mapping) else [study.benchmark]
    columns = {str(name).casefold(): str(name) for name in table.equity}
    (renamed_column,) = make_unique_names([BENCHMARK_NAME])  # a column of that name is numbered when it is read
    if renamed_column in columns:
        columns.setdefault(BENCHMARK_NAME, renamed_column)
    components = {}
    for source in sources:
        if isinstance(source, str) and (name := columns.get(source.casefold())):
            components[name] = BENCHMARK_NAME if name == renamed_column else name
        elif isinstance(source, str) and source.casefold() == CASH_BENCHMARK_NAME and len(sources) == 1:
            break
        else:
            benchmark = read_equity(source, study.data, unit, prefer_detection=True)
            label = _choose_benchmark_label(source, benchmark)
            name = f"the benchmark {label}"
            equity = table.equity.assign(**{name: sample_benchmark(benchmark, table)})
            if equity[name].isna().all():
                raise DataError(f"--benchmark {label} covers none of the dates of {table.label}. Give one that does.")
            table = table._replace(equity=equity, notes=[*table.notes, *benchmark.notes])
            components[name] = label
    if len(components) not in (0, len(sources)):
        raise OptionError("--benchmark names one source twice. Keep one weight.")
    return table, components


def _choose_benchmark_label(source: Any, benchmark: EquityTable) -> str:
    """A table's column is often named `return` or `close`, so a file is known by its name."""
    if isinstance(source, str) and Path(source).is_file():
        return Path(source).stem
    return str(benchmark.equity.columns[0])


def _choose_symbol(sources: Sequence[Any], equity: pd.DataFrame) -> str:
    if len(sources) == 1 and isinstance(sources[0], str) and Path(sources[0]).exists():
        return Path(sources[0]).stem or "returns"
    return str(equity.columns[0]) if equity.shape[1] == 1 else "returns"
