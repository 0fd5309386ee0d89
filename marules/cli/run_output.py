"""Computes a run, saves it, and prints it as text or JSON."""

import shlex
import shutil
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from marules._internal.progress import ProgressCallback
from marules._internal.text import format_count
from marules.cli.options import resolve_arguments
from marules.cli.progress import monitor_computation
from marules.cli.terminal import (
    exit_on_failures,
    get_terminal_width,
    print_blocks,
    print_line,
    print_saved_paths,
    print_text,
)
from marules.config.command import Command
from marules.engine.worker_setup import start_workers
lazy from marules.api import operations
lazy from marules.api.saved_runs import find_related_runs
lazy from marules.api.terminal_output import build_terminal_output
lazy from marules.config.groups import RuntimeOptions
lazy from marules.config.study import assemble_study
lazy from marules.results import Run


def run_study_command(command: Command, arguments: Mapping[str, Any]) -> None:
    """Run, save and print the study that click's `arguments` describe. Exit with status 1 if a source failed."""
    values = resolve_arguments(command, arguments)
    with start_workers(command, values):
        study = assemble_study(values)
        operations.check_output(study.runtime)
        with operations.enable_resuming(study, command) as resumable_study:
            run = save_and_print_run(partial(operations.run_study, resumable_study, command), study.runtime)
    exit_on_failures(run.failures)


def save_and_print_run(compute_run: Callable[[ProgressCallback], Run[Any]], runtime: RuntimeOptions) -> Run[Any]:
    """Call `compute_run` under a progress bar, save the run as `runtime` says, and print it."""
    operations.check_output(runtime)
    with monitor_computation() as progress:
        run = compute_run(progress)
        progress("working", 0, 0)
        directory = operations.save_run(run, runtime)
    if runtime.json:
        with operations.get_result_path(directory).open(encoding="utf-8") as file:
            shutil.copyfileobj(file, sys.stdout)
        sys.stdout.flush()
    else:
        print_blocks(build_terminal_output(run, get_terminal_width()))
        print_line("")
        print_saved_paths(operations.find_reports(directory) or [directory])
        _print_related_runs(run, directory)
    return run


def _print_related_runs(run: Run[Any], directory: Path) -> None:
    """Print the command that counts the trials of the earlier runs on the same symbols, if there are any."""
    if related := find_related_runs(run, directory):
        subject = run.assets[0].symbol if len(run.assets) == 1 else "these symbols"
        runs = format_count(len(related), "earlier run")
        print_text(f"\nThis verdict does not count {runs} on {subject}. For one verdict on every trial:")
        print_line(shlex.join(["marules", Command.EVALUATE, *map(str, [*related, directory])]))
