"""Prints text, tables, errors and JSON."""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import click
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table as RichTable

from marules._internal.text import strip_control_characters
lazy from marules.api.terminal_output import Paragraph, Table

_PARTIAL_FAILURE_STATUS = 1


def create_console(stderr: bool = False) -> Console:
    """Return a console that interprets no markup, so that a symbol such as `[bold]` stays text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def get_terminal_width() -> int:
    return shutil.get_terminal_size().columns


def print_text(text: str, style: str = "") -> None:
    """Print `text`, wrapped to the width of the terminal."""
    create_console().print(strip_control_characters(text, keep_newlines=True), style=style)


def print_line(text: str, stderr: bool = False) -> None:
    """Print `text` without wrapping it, so that a path or a command in it can be copied."""
    click.echo(strip_control_characters(text, keep_newlines=True), err=stderr)


def print_error(message: str) -> None:
    print_line(f"error: {message}", stderr=True)


def print_notes(symbol: str, notes: Iterable[str]) -> None:
    """Print the `notes` on the prices of `symbol` to standard error."""
    for note in notes:
        print_line(f"note: {symbol}: {note.removeprefix(f'{symbol}: ')}", stderr=True)


def print_saved_paths(paths: Iterable[Path]) -> None:
    print_line(f"Saved: {', '.join(map(str, paths))}")


def print_json(document: object) -> None:
    click.echo(json.dumps(document, allow_nan=False))


def print_blocks(blocks: Iterable[Paragraph | Table]) -> None:
    for block in blocks:
        if isinstance(block, Table):
            print_table(block)
        else:
            print_text(block.text, "bold" if block.bold else "")


def print_table(table: Table) -> None:
    """Print `table`. Text columns wrap where the terminal is narrow, so that no number is truncated."""
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for index, heading in enumerate(table.header):
        heading = strip_control_characters(heading, keep_newlines=True)
        if index < table.text_column_count:
            grid.add_column(heading, overflow="fold")
        else:
            width = max((len(row[index]) for row in table.rows), default=0)
            grid.add_column(heading, justify="right", overflow="fold", min_width=width)
    for row in table.rows:
        grid.add_row(*map(strip_control_characters, row))
    print_text(f"\n{table.title}", "bold")
    create_console().print(grid)
    if table.caption:
        print_text(table.caption, "dim")


def exit_on_failures(failures: Sequence[Mapping[str, object]]) -> None:
    """Print the error of each source that failed while the others ran, and exit with status 1 if there is one."""
    for failure in failures:
        print_error(str(failure["error"]))
    if failures:
        raise SystemExit(_PARTIAL_FAILURE_STATUS)
