"""The progress bar, and the notice that kernels are being compiled."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

lazy from numba.core import event
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from marules._internal.progress import ProgressCallback, ignore_progress
from marules._internal.text import strip_control_characters
from marules.cli.process import resume_garbage_collection
from marules.cli.terminal import create_console, print_line


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that draws a progress bar on standard error, if that is a terminal."""
    resume_garbage_collection()
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=create_console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=None)

        def update_bar(description: str, completed: int, total: int) -> None:
            bar.update(
                task, description=strip_control_characters(description), completed=completed, total=total or None
            )

        yield update_bar


@contextmanager
def monitor_computation() -> Iterator[ProgressCallback]:
    """Like `show_progress`, but also print a notice when the first kernel has to be compiled.

    What estimators and custom signals print goes to standard error, so that standard output holds only the result.
    """

    class CompileNotice(event.Listener):  # defined here so that Numba is imported only when a command computes
        is_printed = False

        def on_start(self, _: event.Event) -> None:
            if not self.is_printed:
                self.is_printed = True
                print_line("Compiling for this machine; later runs skip this.", stderr=True)

        def on_end(self, _: event.Event) -> None:
            """Do nothing; Numba requires the method."""

    with (
        show_progress() as progress,
        event.install_listener("numba:compile", CompileNotice()),
        redirect_stdout(sys.stderr),
    ):
        yield progress
