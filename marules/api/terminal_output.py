"""Results as the paragraphs and tables that the CLI prints."""

from collections.abc import Sequence
from pathlib import Path

from marules._internal.text import format_count, format_name_list
from marules.report.blocks import Paragraph, Table
from marules.report.formats import MISSING, format_number, format_percent
from marules.results.schema import LatestSignal, SignalReport
lazy from marules.api.saved_runs import RunListing
lazy from marules.report.terminal import build_terminal_output

__all__ = ["Paragraph", "Table", "build_runs_output", "build_signal_output", "build_terminal_output"]

_WIDE_TERMINAL = 120


def build_signal_output(report: SignalReport) -> list[Paragraph | Table]:
    """Return the table of the latest targets, followed by the notes and the warnings of stale prices."""
    signals = report["assets"]
    digits = 0 if all(signal["target"] in (-1, 0, 1) for signal in signals) else 1
    header = ["Symbol", "Strategy", "Reason", "Target", "Since", "Score", "Last price"]
    rows = [
        [
            signal["symbol"],
            signal["strategy"],
            signal["reason"],
            format_percent(signal["target"], digits),
            signal["since"],
            format_number(signal["score"]),
            signal["date"],
        ]
        for signal in signals
    ]
    table = Table("For the next bar", header, rows, text_column_count=3)
    return [table, *_build_signal_notes(signals), *_build_stale_warnings(signals)]


def _build_signal_notes(signals: Sequence[LatestSignal]) -> list[Paragraph]:
    """Return a paragraph per distinct note, which names the symbols that it applies to."""
    symbols_by_note: dict[str, list[str]] = {}
    for signal in signals:
        for note in signal["notes"]:
            symbols_by_note.setdefault(note, []).append(signal["symbol"])
    return [Paragraph(f"Note: {_format_symbols(symbols)}: {note}") for note, symbols in symbols_by_note.items()]


def _build_stale_warnings(signals: Sequence[LatestSignal]) -> list[Paragraph]:
    """Return a warning per date on which stale prices end."""
    symbols_by_age: dict[str, list[str]] = {}
    for signal in signals:
        if signal["stale"]:
            age = f"from {signal['date']}, {format_count(signal['age_days'], 'day')} ago"
            symbols_by_age.setdefault(age, []).append(signal["symbol"])
    return [
        Paragraph(
            f"Stale: the last price of {_format_symbols(symbols)} is {age}. This is not today's signal.", bold=True
        )
        for age, symbols in symbols_by_age.items()
    ]


def _format_symbols(symbols: Sequence[str]) -> str:
    return format_name_list(list(dict.fromkeys(symbols)))


def build_runs_output(listing: RunListing, directory: Path, width: int) -> list[Paragraph | Table]:
    """Return the saved runs in `directory` as a table. In a narrow `width`, each run takes two lines."""
    if not listing["runs"]:
        return [Paragraph(f"There are no saved runs in {directory}.")]
    header = ["Run", "Date", "Source", "Strategy", "Verdict", "Sharpe"]
    rows = [
        [
            Path(run["path"]).name,
            run["date"],
            run["source"],
            run["strategy"] or MISSING,
            run["verdict"] or MISSING,
            format_number(run["sharpe"]),
        ]
        for run in listing["runs"]
    ]
    if width < _WIDE_TERMINAL:
        header = ["Run, date", "Source, strategy", *header[4:]]
        rows = [line for row in rows for line in _split_run_row(*row)]
    caption = "Each verdict counts the trials of its own run. `marules evaluate RUN_DIR...` counts those of several."
    return [Table(f"Runs in {directory}", header, rows, caption, text_column_count=len(header) - 1)]


def _split_run_row(name: str, date: str, source: str, strategy: str, verdict: str, sharpe: str) -> list[list[str]]:
    return [[name, source, verdict, sharpe], [f"  {date}", strategy, "", ""]]
