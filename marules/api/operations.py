"""The operations behind both the public functions and the CLI. `values` are options that `config` has resolved."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
lazy import filecmp
lazy import shutil

from marules._internal.parallel import limit_threads
from marules._internal.progress import ProgressCallback
from marules.config.command import Command
from marules.config.groups import RuntimeOptions, assemble_load_options
from marules.config.options import DEFAULT_RUNS_DIRECTORY, get_defaults
from marules.errors import OptionError
from marules.results import Run
lazy from marules._internal.atomic_io import claim_scratch_directory
lazy from marules.config.study import Study, assemble_study
lazy from marules.engine.forecast import ForecastRequest, run_forecast
lazy from marules.engine.live.latest_signal import compute_latest_signals
lazy from marules.engine.lookahead_audit import audit_study
lazy from marules.engine.runner import run_study as run_study
lazy from marules.report import render_documents
lazy from marules.results.forecast import ForecastSummary
lazy from marules.results.schema import SignalReport
lazy from marules.storage import run_directory
lazy from marules.storage.fingerprints import hash_study
lazy from marules.storage.run_directory import load_run as load_run
lazy from marules.validation import Audit


def run_audit(values: Mapping[str, Any], progress: ProgressCallback) -> Audit:
    """Audit the study in `values` for look-ahead bias."""
    cut_count = values.get("cuts", get_defaults(Command.AUDIT)["cuts"])
    return audit_study(assemble_study(values), cut_count, progress)


def compute_signals(values: Mapping[str, Any], progress: ProgressCallback) -> SignalReport:
    """Return the targets for the next bar of the study in `values`."""
    return compute_latest_signals(assemble_study(values), progress)


def forecast_prices(values: Mapping[str, Any], progress: ProgressCallback) -> Run[ForecastSummary]:
    """Forecast the one source in `values`."""
    options = get_defaults(Command.FORECAST) | dict(values)
    if len(options["sources"]) != 1:
        raise OptionError(f"a forecast takes one source, and there are {len(options['sources']):,}. Name one.")
    load_options = assemble_load_options(values)
    request = ForecastRequest(
        options["sources"][0], options["horizon"], options["kernel"], options["window"], load_options
    )
    return run_forecast(request, progress)


def check_output(runtime: RuntimeOptions) -> None:
    """Refuse an output directory that cannot be replaced, before any work is done."""
    if runtime.out:
        run_directory.check_output_directory(Path(runtime.out))


@contextmanager
def enable_resuming(study: Study, command: Command) -> Iterator[Study]:
    """Yield `study` with a hidden checkpoint directory, which the same command reuses after an interruption."""
    parent = Path(study.runtime.out).resolve().parent if study.runtime.out else Path(DEFAULT_RUNS_DIRECTORY)
    prefix = f".marules-resume-{hash_study(command, study.get_result_options(), '')[:10]}"
    with _remove_if_unused(parent), ExitStack() as stack:
        with run_directory.translate_write_errors(parent):
            directory = stack.enter_context(claim_scratch_directory(parent, prefix, keep_on_error=True))
        yield replace(study, runtime=replace(study.runtime, checkpoint=str(directory)))


@contextmanager
def _remove_if_unused(directory: Path) -> Iterator[None]:
    """Remove `directory` and its parents on exit, if the block created them and left them empty."""
    new_directories = [path for path in (directory, *directory.parents) if not path.exists()]
    try:
        yield
    finally:
        for path in new_directories:
            with suppress(OSError):
                path.rmdir()


def save_run(run: Run[Any], runtime: RuntimeOptions) -> Path:
    """Write the run directory and the reports that `runtime` asks for, atomically. Return the directory."""
    directory = Path(runtime.out) if runtime.out else Path(DEFAULT_RUNS_DIRECTORY, run.metadata["name"])
    with limit_threads(runtime.jobs):
        run_directory.save_run(run, directory, partial(_write_reports, run, runtime, directory))
    return directory


def _write_reports(run: Run[Any], runtime: RuntimeOptions, directory: Path, staging_directory: Path) -> None:
    """Write the reports to `staging_directory`, which is to replace `directory`, so that a rerun loses none.

    The earlier reports of an identical run are kept. The PDF of a different run is redrawn.
    """
    pdf = runtime.pdf
    if not _copy_reports_of_identical_run(directory, staging_directory):
        pdf = pdf or (directory / run_directory.PDF_FILE).exists()
    if pdf or not runtime.no_report:
        for name, content in render_documents(run, html=not runtime.no_report, pdf=pdf).items():
            (staging_directory / name).write_bytes(content)


def _copy_reports_of_identical_run(directory: Path, staging_directory: Path) -> bool:
    """Copy the reports in `directory` if its run equals the one in `staging_directory`. Return whether it does."""
    with suppress(FileNotFoundError):  # there is no earlier run, or a concurrent one is replacing it
        if filecmp.cmp(get_result_path(directory), get_result_path(staging_directory), shallow=False):
            for path in find_reports(directory):
                shutil.copyfile(path, staging_directory / path.name)
            return True
    return False


def redraw_reports(path: Path, pdf: bool) -> list[Path]:
    """Rewrite the reports of the run saved at `path`, each atomically. Return their paths."""
    run = load_run(path)
    directory = path if path.is_dir() else path.parent
    with run_directory.translate_read_errors(directory):
        documents = render_documents(run, html=True, pdf=pdf)
    return [run_directory.replace_file(directory / name, content) for name, content in documents.items()]


def get_result_path(directory: Path) -> Path:
    return directory / run_directory.RESULT_FILE


def find_reports(directory: Path) -> list[Path]:
    """Return the paths of the reports in the run `directory`."""
    paths = [directory / run_directory.HTML_FILE, directory / run_directory.PDF_FILE]
    return [path for path in paths if path.exists()]
