"""Lists saved runs, and finds the earlier runs on the same symbols."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict

from marules._internal.text import format_count
from marules.config.command import Command
from marules.config.options import DEFAULT_RUNS_DIRECTORY
from marules.errors import StorageError
from marules.report.asset_view import list_symbols
from marules.results import FORMAT, Run
from marules.results.schema import SourceFailure
from marules.storage.io_errors import translate_read_errors
from marules.storage.run_directory import RESULT_FILE, load_run
from marules.storage.run_index import find_run_directories, has_run_files, read_run_subject
from marules.validation.schema import has_faded

_MAX_LISTED_SYMBOLS = 3


class SavedRun(TypedDict):
    """A row of `marules runs`. `strategy` is the one that the verdict is about; a forecast has none."""

    path: str
    date: str
    command: str
    source: str
    strategy: str | None
    sharpe: float | None
    benchmark_sharpe: float | None
    p_value: float | None
    trials: int | None
    verdict: str | None


class RunListing(TypedDict):
    """The output of `marules runs --json`."""

    format: int
    command: str
    runs: list[SavedRun]
    failures: list[SourceFailure]


def list_saved_runs(directory: Path) -> RunListing:
    """Return the runs in `directory`, oldest first. A damaged run is listed under `failures`."""
    try:
        paths = [directory] if has_run_files(directory) else find_run_directories(directory)
    except OSError as error:
        if directory != Path(DEFAULT_RUNS_DIRECTORY) or not isinstance(error, FileNotFoundError):
            message = f"cannot list {directory}: {error.strerror}. Name a directory that holds runs."
            raise StorageError(message) from None
        paths = []  # the first saved run creates the default directory
    runs: list[tuple[float, SavedRun]] = []
    failures: list[SourceFailure] = []
    for path in paths:
        try:
            with translate_read_errors(path):
                timestamp = (path / RESULT_FILE).stat().st_mtime
                runs.append((timestamp, _describe_run(path, timestamp)))
        except StorageError as error:
            failures.append({"source": str(path), "error": str(error)})
    runs.sort(key=lambda item: item[0])
    return {"format": FORMAT, "command": Command.RUNS, "runs": [run for _, run in runs], "failures": failures}


def find_related_runs(run: Run[Any], directory: Path) -> list[Path]:
    """Return the other runs beside `directory` that tried strategies on any symbol of `run`, each run once."""
    if not Command(run.command).runs_study:
        return []
    symbols = set(list_symbols(run))
    study_commands = {command for command in Command if command.runs_study}
    try:
        candidates = find_run_directories(directory.parent)
    except OSError:
        return []
    related: dict[str, Path] = {}
    for path in candidates:
        subject = read_run_subject(path)
        if subject and subject.command in study_commands:
            with suppress(StorageError), translate_read_errors(path):
                if not symbols.isdisjoint(subject.symbols or list_symbols(load_run(path))):
                    related.setdefault(subject.name, path)
    related.pop(run.metadata["name"], None)
    return list(related.values())


def _describe_run(path: Path, timestamp: float) -> SavedRun:
    run = load_run(path)
    verdict: Any = run.metadata.get("verdict", {})
    symbols = list_symbols(run)
    return {
        "path": str(path),
        "date": datetime.fromtimestamp(timestamp).isoformat(" ", "minutes"),
        "command": run.command,
        "source": ", ".join(symbols) if len(symbols) <= _MAX_LISTED_SYMBOLS else format_count(len(symbols), "asset"),
        "strategy": verdict.get("focus") or verdict.get("winner"),
        "sharpe": verdict.get("sharpe"),
        "benchmark_sharpe": verdict.get("benchmark_sharpe"),
        "p_value": verdict.get("p_value"),
        "trials": verdict.get("trials"),
        "verdict": f"{verdict['outcome']}, faded" if has_faded(verdict) else verdict.get("outcome"),
    }
