"""The manifest of a run directory: which tables each asset has, and how many rows, so that truncation is detected."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from marules.results import TableName
from marules.storage.io_errors import make_damaged_run_error

MANIFEST_FILE = "manifest.json"

type RowCounts = dict[TableName, int]

_READ_BUFFER_BYTES = 1 << 20
_SWEEP_RULES_WITH_TRADES = 20  # in a run without a manifest


class Manifest(TypedDict):
    row_counts: list[RowCounts]  # one entry per asset, then one for the portfolio
    byte_counts: dict[str, int]  # by CSV file name


def write_manifest(directory: Path, row_counts: list[RowCounts]) -> None:
    """Write the manifest of the CSV files in `directory`, which have `row_counts`."""
    byte_counts = {path.name: path.stat().st_size for path in sorted(directory.glob("*.csv"))}
    manifest = Manifest(row_counts=row_counts, byte_counts=byte_counts)
    (directory / MANIFEST_FILE).write_text(json.dumps(manifest) + "\n", "utf-8")


def read_manifest(directory: Path, document: dict[str, Any]) -> Manifest:
    """Return the manifest of the run in `directory`, whose result.json is `document`.

    Version 0.1 wrote no manifest; for its runs, lower bounds on the row counts follow from `document`.
    """
    if (directory / MANIFEST_FILE).exists():
        return json.loads((directory / MANIFEST_FILE).read_bytes())
    row_counts = [_infer_row_counts(summary, document["command"]) for summary in document["assets"]]
    if portfolio := document.get("portfolio"):
        row_counts.append({"leaderboard": len(portfolio["strategies"]), "returns": portfolio["bars"]})
    return Manifest(row_counts=row_counts, byte_counts={})


def check_row_counts(directory: Path, manifest: Manifest) -> None:
    """Raise StorageError if a CSV file in `directory` has changed in size and has fewer rows than `manifest` states.

    A deleted file is an error only when its table is requested, since the reports do not need it.
    """
    expected_counts: Counter[TableName] = Counter()
    for counts in manifest["row_counts"]:
        expected_counts.update(counts)
    for table_name, expected_count in expected_counts.items():
        path = directory / f"{table_name}.csv"
        if not path.exists() or path.stat().st_size == manifest["byte_counts"].get(path.name):
            continue
        if (row_count := _count_complete_rows(path)) < expected_count:
            raise make_damaged_run_error(directory, f"{path.name} has {row_count:,} of its {expected_count:,} rows")


def _infer_row_counts(summary: dict[str, Any], command: str) -> RowCounts:
    """Return lower bounds on the row counts of the asset with `summary`, in a run of `command`."""
    if command == "forecast":
        return {}
    strategies = summary["strategies"]
    strategies_with_trades = strategies[:_SWEEP_RULES_WITH_TRADES] if command == "sweep" else strategies
    return {
        "leaderboard": len(strategies),
        "positions": summary["bars"],
        "returns": summary["bars"],
        "trades": sum(strategy["trades"] for strategy in strategies_with_trades),
    }


def _count_complete_rows(path: Path) -> int:
    """Count the newline-terminated lines of `path` after the header. No cell contains a newline."""
    with path.open("rb") as file:
        line_count = sum(chunk.count(b"\n") for chunk in iter(partial(file.read, _READ_BUFFER_BYTES), b""))
    return max(line_count - 1, 0)
