"""`marules evaluate` on saved runs: one run with its own verdict, or several with one verdict over all their trials."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules._internal.progress import ProgressCallback
from marules._internal.text import format_count
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.evaluate.curves import CurveEvaluation, Curves, compute_cash_returns
from marules.engine.evaluate.inputs import EquityTable, make_unique_names, select_shared_span
from marules.engine.lazy_result import LazyAssetResult
from marules.engine.strategy_result import StrategyResult
from marules.errors import DataError, MarulesError, OptionError, StorageError
from marules.results import AssetResult, Run
from marules.results.details import AssetDetails
from marules.results.schema import (
    BENCHMARK_NAME,
    AssetSummary,
    EvaluatedRun,
    RunMetadata,
    StrategySummary,
    SummaryExtras,
)
from marules.storage.fingerprints import hash_parts
from marules.storage.io_errors import translate_read_errors
from marules.storage.run_directory import RESULT_FILE, is_run_directory, load_run
from marules.storage.run_index import find_run_directories, read_run_subject
from marules.validation import Verdict
from marules.validation.joint_verdict import SavedVerdict, combine_run_verdicts
from marules.validation.schema import EvidenceDict, TestsDict, VerdictDict

type IdentityBuilder = Callable[[Sequence[str], str], RunMetadata]  # from the symbols and the data hash

_RETURNS_FILE = "returns.csv"
_CASH_COLUMN = "date"  # a reserved name, so no strategy has it
_HOLDOUT_METRICS = ("selection_sharpe", "holdout_sharpe")


class _SavedRun(NamedTuple):
    name: str
    directory: Path
    run: Run

    @property
    def judged_results(self) -> Sequence[AssetResult]:
        """The results that the run's verdict is about: its portfolio, or else every asset."""
        is_joint = self.run.portfolio is None or self.run.metadata["verdict"]["assets"]
        return self.run.results if is_joint else self.run.results[-1:]

    @property
    def strongest_result(self) -> AssetResult:
        symbol = self.run.metadata["verdict"]["symbol"]
        return next((result for result in self.judged_results if result.symbol == symbol), self.judged_results[-1])


class _SavedEvaluation(CurveEvaluation):
    """Saved `curves` under a `verdict` that counts trials whose returns were not saved, such as a grid's."""

    def __init__(
        self,
        study: Study,
        curves: Curves,
        progress: ProgressCallback,
        verdict: VerdictDict,
        runs: list[EvaluatedRun],
        original: AssetResult | None = None,
    ) -> None:
        super().__init__(study, curves, progress)
        self._verdict = verdict
        self._runs = runs
        self._original = original

    @cached_property
    def verdict(self) -> VerdictDict:
        return self._verdict

    @cached_property
    def metrics(self) -> dict[StrategyResult, dict[str, float]]:
        """A run with a holdout keeps its Sharpe ratios before and in the holdout, and so its ranking."""
        metrics = super().metrics
        if self._original and self._verdict.get("holdout"):
            summary = self._original.summary
            entries: dict[str, Any] = {entry["name"]: entry for entry in (*summary["strategies"], summary["benchmark"])}
            for result, values in metrics.items():
                sharpes = np.array([entries[result.name].get(key) for key in _HOLDOUT_METRICS], float)
                values.update(zip(_HOLDOUT_METRICS, sharpes.tolist(), strict=True))
        return metrics

    def run_tests(self) -> TestsDict | None:
        """Tests of the saved returns alone would leave out most trials, so only saved tests are shown."""
        return self._original.summary.get("tests") if self._original else None

    def export_evidence(self) -> EvidenceDict | None:
        return _get_details(self._original).get("evidence") if self._original else None

    def build_summary_extras(self) -> SummaryExtras:
        return {"runs": self._runs}


def find_source_runs(source: Any) -> list[Path]:
    """Return the run directories that `source` names: a run, its result.json or returns.csv, or a directory of runs."""
    if not isinstance(source, str):
        return []
    path = Path(source).expanduser()
    if path.name in (RESULT_FILE, _RETURNS_FILE):
        return [path.parent] if is_run_directory(path.parent) else []
    if not path.is_dir():
        return []
    if (path / RESULT_FILE).exists():
        return [path]
    subjects = {directory: read_run_subject(directory) for directory in find_run_directories(path)}
    return [directory for directory, subject in subjects.items() if not subject or subject.command != Command.FORECAST]


def evaluate_saved_runs(
    directories: Sequence[Path], study: Study, build_identity: IdentityBuilder, progress: ProgressCallback
) -> Run:
    """Evaluate the runs in `directories`. A run that is given twice counts once."""
    saved_runs = _open_runs(directories)
    rows = [_describe_run(saved) for saved in saved_runs]
    has_portfolio = False
    if len(saved_runs) == 1:
        (saved,) = saved_runs
        evaluations = [
            _SavedEvaluation(
                study, _read_curves(saved, result, study), progress, result.summary["verdict"], rows, result
            )
            for result in saved.judged_results
        ]
        verdict = saved.run.metadata["verdict"]
        has_portfolio = saved.run.portfolio is not None and len(evaluations) > 1
    else:
        verdict, curves = _compare_runs(saved_runs, study)
        evaluations = [_SavedEvaluation(study, curves, progress, verdict, rows)]

    data_hash = hash_parts([row["name"] for row in rows] + [saved.run.metadata["name"] for saved in saved_runs])
    metadata = build_identity([evaluation.symbol for evaluation in evaluations], data_hash)
    metadata["verdict"] = verdict
    metadata["failures"] = []
    if len(evaluations) > 1 and "across" in saved_runs[0].run.metadata:
        metadata["across"] = saved_runs[0].run.metadata["across"]
    results = [LazyAssetResult(evaluation, study.runtime.jobs) for evaluation in evaluations]
    portfolio = results.pop() if has_portfolio else None
    return Run.from_metadata(metadata, results, portfolio)


def _open_runs(directories: Sequence[Path]) -> list[_SavedRun]:
    """Open each distinct run, leaving out an earlier evaluation of runs that are all among `directories`."""
    directory_names = {directory.resolve().name for directory in directories}
    runs_by_hash: dict[str, tuple[Path, Run]] = {}
    for directory in directories:
        run = load_run(directory)
        if "verdict" not in run.metadata:
            raise OptionError(f"{directory} is a {run.command}, which has no returns to evaluate. Leave it out.")
        evaluated_names = {row["name"] for row in run.results[0].summary.get("runs", ())}
        if not evaluated_names or not evaluated_names <= directory_names - {directory.resolve().name}:
            runs_by_hash.setdefault(run.metadata["name"], (directory, run))
    names = make_unique_names(directory.resolve().name for directory, _ in runs_by_hash.values())
    return [_SavedRun(name, *pair) for name, pair in zip(names, runs_by_hash.values(), strict=True)]


def _describe_run(saved: _SavedRun) -> EvaluatedRun:
    summary = saved.strongest_result.summary
    strategy = _find_judged_strategy(summary)
    verdict = saved.run.metadata["verdict"]
    return {
        "name": saved.name,
        "command": saved.run.command,
        "symbol": summary["symbol"],
        "strategy": strategy["name"],
        "start": summary["start"],
        "end": summary["end"],
        "trials": verdict["trials"],
        "sharpe": strategy["sharpe"],
        "cagr": strategy["cagr"],
        "max_drawdown": strategy["max_drawdown"],
        "outcome": verdict["outcome"],
    }


def _find_judged_strategy(summary: AssetSummary) -> StrategySummary:
    """Return the strategy that the verdict names if its returns were saved, and otherwise the first-ranked one."""
    name = summary["verdict"]["focus"] or summary["verdict"]["winner"]
    entries = summary["strategies"]
    return next((entry for entry in entries if entry["name"] == name and "by_year" in entry), entries[0])


def _compare_runs(saved_runs: Sequence[_SavedRun], study: Study) -> tuple[VerdictDict, Curves]:
    """Return the verdict over every trial of `saved_runs`, and one strategy of each on the strongest run's dates."""
    saved_verdicts = [_read_verdict(saved, result) for saved in saved_runs for result in saved.judged_results]
    verdict = combine_run_verdicts(saved_verdicts)
    lead_name = next(saved.run_name for saved in saved_verdicts if saved.verdict.symbol == verdict.symbol)
    lead_index = [saved.name for saved in saved_runs].index(lead_name)
    all_curves = [_read_curves(saved, saved.strongest_result, study) for saved in saved_runs]
    lead = all_curves[lead_index]
    strategy_names = [_find_judged_strategy(saved.strongest_result.summary)["name"] for saved in saved_runs]
    name_counts = Counter(strategy_names)

    cash_equity = np.cumprod(np.append(1, 1 + lead.cash_returns))
    equity = pd.DataFrame({BENCHMARK_NAME: lead.benchmark_equity, _CASH_COLUMN: cash_equity}, lead.equity.index)
    notes = []
    for index in sorted(range(len(saved_runs)), key=lambda index: index != lead_index):
        run_name, name = saved_runs[index].name, strategy_names[index]
        column = all_curves[index].equity[name].rename(f"{name} in {run_name}" if name_counts[name] > 1 else name)
        try:
            equity = select_shared_span(EquityTable(run_name, pd.concat([equity, column], axis=1, sort=True))).equity
        except DataError:
            notes.append(f"{run_name} counts in the verdict, but its dates do not match those of the leaderboard.")
    notes.append(
        f"The leaderboard has one strategy of each run, on the bars that they share, with the benchmark of"
        f" {lead_name}. The verdict tests each run on its own bars."
    )
    cash_equity = equity.pop(_CASH_COLUMN).to_numpy()
    benchmark_equity = equity.pop(BENCHMARK_NAME).to_numpy()
    symbols = {curves.symbol for curves in all_curves}
    symbol = lead.symbol if len(symbols) == 1 else format_count(len(saved_runs), "run")
    cash_returns = cash_equity[1:] / cash_equity[:-1] - 1
    curves = Curves(symbol, equity, benchmark_equity, lead.benchmark_label, cash_returns, notes, lead.timezone)
    return verdict.to_dict(), curves


def _read_verdict(saved: _SavedRun, result: AssetResult) -> SavedVerdict:
    """Return the verdict on `result`, whose symbol says where it is among the runs."""
    verdict = Verdict.from_dict(result.summary["verdict"])
    location = f"{result.symbol} in {saved.name}" if len(saved.judged_results) > 1 else saved.name
    verdict = replace(verdict, symbol=location)
    return SavedVerdict(saved.name, verdict, result.summary["bars"], _get_details(result).get("evidence"))


def _read_curves(saved: _SavedRun, result: AssetResult, study: Study) -> Curves:
    """Return the saved returns of `result` as curves, after checking them against its summary."""
    summary = result.summary
    with translate_read_errors(saved.directory):
        returns = result.get_table("returns")
        details = _get_details(result)
        dates = pd.DatetimeIndex(returns.index).insert(0, pd.Timestamp(details["equity"]["dates"][0]))
        growth = np.vstack([np.ones(returns.shape[1]), 1 + returns.to_numpy()])
        equity = pd.DataFrame(growth.cumprod(axis=0), dates, returns.columns)
        total_returns = {
            entry["name"]: entry["total_return"] for entry in (*summary["strategies"], summary["benchmark"])
        }
        for name, final_equity in equity.iloc[-1].items():
            if not math.isclose(final_equity, 1 + total_returns.get(str(name), math.nan), rel_tol=1e-6, abs_tol=1e-12):
                raise StorageError(
                    f"the column {name} of {saved.directory / _RETURNS_FILE} does not match {RESULT_FILE}. To evaluate"
                    " edited returns, copy the file to another directory."
                )
        benchmark_equity = equity.pop(BENCHMARK_NAME).to_numpy()
    notes = list(summary["notes"])
    trial_count = summary["verdict"]["trials"]
    if trial_count > equity.shape[1]:
        notes.append(
            f"The verdict counts all {trial_count:,} trials of {saved.name}, not only those in {_RETURNS_FILE}."
        )
    cash_returns = _read_cash_returns(saved, details, study, dates)
    label = summary["benchmark"].get("label")
    return Curves(result.symbol, equity, benchmark_equity, label, cash_returns, notes, details.get("timezone"))


def _read_cash_returns(saved: _SavedRun, details: AssetDetails, study: Study, dates: pd.DatetimeIndex) -> FloatArray:
    """Return the saved cash returns. A run without them is given its own cash rate or, failing that, the study's."""
    has_own_rate = not isinstance(study.cash_rate, float) or study.cash_rate != 0
    saved_rate = saved.run.metadata["study"].get("cash_rate", 0.0)
    if "cash_returns" in details or isinstance(saved_rate, int | float):
        if has_own_rate:
            raise OptionError(f"--cash-rate has no effect on {saved.directory}, which has its own. Remove it.")
        if cash_returns := details.get("cash_returns"):
            return np.array(cash_returns)
        return compute_cash_returns(0.0 if "cash_returns" in details else float(saved_rate), study, dates)[0]
    try:
        return compute_cash_returns(study.cash_rate if has_own_rate else saved_rate, study, dates)[0]
    except MarulesError as error:
        raise DataError(f"{saved.directory} does not hold its cash rates. Give them as --cash-rate. {error}") from error


def _get_details(result: AssetResult) -> AssetDetails:
    if (details := result.details) is None:
        raise StorageError(f"the saved run has no details for {result.symbol}, so it is damaged. Repeat it.")
    return details
