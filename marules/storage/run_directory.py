"""Run directories: written atomically, and opened again without prices or a network."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import pandas as pd

from marules._internal.atomic_io import STAGING_PREFIX, open_atomic, stage_directory
from marules.errors import StorageError
from marules.results import FORMAT, TABLE_NAMES, AssetResult, Run, TableName
from marules.results.details import AssetDetails
from marules.storage.csv_tables import StoredTable, write_table
from marules.storage.io_errors import translate_read_errors, translate_write_errors
from marules.storage.manifest import MANIFEST_FILE, RowCounts, check_row_counts, read_manifest, write_manifest

__all__ = [
    "DETAILS_FILE",
    "HTML_FILE",
    "PDF_FILE",
    "RESULT_FILE",
    "check_output_directory",
    "iterate_result_json",
    "load_run",
    "replace_file",
    "save_run",
    "translate_read_errors",
    "translate_write_errors",
]

RESULT_FILE = "result.json"
DETAILS_FILE = "details.jsonl"
HTML_FILE = "report.html"
PDF_FILE = "report.pdf"

_TABLE_FILES = [f"{name}.csv" for name in TABLE_NAMES]
_RUN_FILES = frozenset({RESULT_FILE, DETAILS_FILE, MANIFEST_FILE, HTML_FILE, PDF_FILE, *_TABLE_FILES})
_FILE_MANAGER_FILES = frozenset({".DS_Store", "Thumbs.db"})
_TABLES_BY_MEMBER = ("weights",)  # a portfolio's rows in these have the symbols of its members
_MAX_METADATA_BYTES = 1 << 20


def check_output_directory(directory: Path) -> None:
    """Raise StorageError unless `directory` is absent, empty, or a run directory that holds no other files."""
    with translate_write_errors(directory), suppress(FileNotFoundError):
        initial_status = directory.stat()
        if directory.is_file():
            raise StorageError(f"{directory} is a file. Give --out the name of a new directory.")
        if directory.samefile(Path.cwd()):
            raise StorageError(f"{directory} is the current directory. Give --out the name of a new one inside it.")
        names = {path.name for path in directory.iterdir() if not path.name.startswith(STAGING_PREFIX)}
        names -= _FILE_MANAGER_FILES
        foreign_names = names - _RUN_FILES if is_run_directory(directory) else names
        was_replaced = not os.path.samestat(initial_status, directory.stat())  # by a concurrent run
        if foreign_names and not was_replaced:
            raise StorageError(
                f"{directory} holds {min(foreign_names)}, which marules did not write."
                " Move it, or give --out a new directory."
            )


def is_run_directory(directory: Path) -> bool:
    """Return whether `directory` has a result.json that marules wrote, and a details.jsonl."""
    try:
        with (directory / RESULT_FILE).open("rb") as file:
            return b'"marules": ' in file.read(_MAX_METADATA_BYTES) and (directory / DETAILS_FILE).exists()
    except OSError:
        return False


def save_run(run: Run[Any], directory: Path, write_reports: Callable[[Path], None]) -> None:
    """Write `run` to `directory` atomically. `write_reports` adds the reports to the staging directory it is given."""
    check_output_directory(directory)
    with translate_write_errors(directory), stage_directory(directory.resolve()) as staging_directory:
        with (staging_directory / RESULT_FILE).open("w", encoding="utf-8") as file:
            file.writelines(iterate_result_json(run))
        with (staging_directory / DETAILS_FILE).open("w", encoding="utf-8") as file:
            file.writelines(_to_json(result.details or {}) + "\n" for result in run.results)
        _write_tables(run.results, staging_directory)
        write_reports(staging_directory)
        check_output_directory(directory)


def _write_tables(results: Sequence[AssetResult[Any]], directory: Path) -> None:
    """Write each table that any of `results` has to a CSV file in `directory`, and their row counts to the manifest."""
    row_counts: dict[AssetResult[Any], RowCounts] = {result: {} for result in results}
    for table_name in TABLE_NAMES:
        if owners := [result for result in results if table_name in result.table_names]:
            counts = write_table(owners, table_name, directory / f"{table_name}.csv")
            for result, count in zip(owners, counts, strict=True):
                row_counts[result][table_name] = count
    write_manifest(directory, list(row_counts.values()))


def replace_file(path: Path, content: bytes) -> Path:
    """Replace the file at `path` by `content` atomically, and return `path`."""
    with translate_write_errors(path), open_atomic(path) as file:
        file.write(content)
    return path


def iterate_result_json(run: Run[Any]) -> Iterator[str]:
    """Yield the text of result.json for `run`, one line per key and per asset, so that memory use stays constant."""
    yield "{\n"
    for key, value in run.metadata.items():
        yield f"{_to_json(key)}: {_to_json(value)},\n"
    yield '"assets": ['
    for index, asset in enumerate(run.assets):
        yield (",\n" if index else "\n") + _to_json(asset.summary)
    yield "\n]"
    if run.portfolio is not None:
        yield f',\n"portfolio": {_to_json(run.portfolio.summary)}'
    yield "\n}\n"


def load_run(directory: Path) -> Run[Any]:
    """Open the run in `directory`, which may also be the path of its result.json. Tables are read on first use."""
    if directory.name == RESULT_FILE:
        directory = directory.parent
    if not (directory / RESULT_FILE).is_file():
        raise StorageError(
            f"{directory} is not a run directory: it has no {RESULT_FILE}. Name one such as reports/NAME-HASH."
        )
    with translate_read_errors(directory):
        metadata = json.loads((directory / RESULT_FILE).read_bytes())
        if metadata["format"] != FORMAT:
            raise StorageError(
                f"{directory} has format {metadata['format']}, and this marules reads format {FORMAT}. Upgrade it."
            )
        manifest = read_manifest(directory, metadata)
        check_row_counts(directory, manifest)
        asset_summaries = metadata.pop("assets")
        portfolio_summary = metadata.pop("portfolio", None)
        summaries = [*asset_summaries, portfolio_summary] if portfolio_summary else asset_summaries
        with (directory / DETAILS_FILE).open("rb") as file:
            line_offsets = [0, *accumulate(map(len, file))][:-1]
        read_table = cache(lambda name: StoredTable(name, directory / f"{name}.csv"))
        results = [
            _StoredAssetResult(directory, summary, offset, tuple(counts), read_table, summary is portfolio_summary)
            for summary, offset, counts in zip(summaries, line_offsets, manifest["row_counts"], strict=True)
        ]
        portfolio = results.pop() if portfolio_summary else None
        return Run.from_metadata(metadata, results, portfolio)


class _StoredAssetResult(AssetResult[Any]):
    """An asset's result in a run directory. `details_offset` is the byte offset of its line in details.jsonl."""

    def __init__(
        self,
        directory: Path,
        summary: dict[str, Any],
        details_offset: int,
        table_names: Sequence[TableName],
        read_table: Callable[[TableName], StoredTable],
        is_portfolio: bool,
    ) -> None:
        self.symbol = summary["symbol"]
        self.table_names = table_names
        self._is_portfolio = is_portfolio
        self._directory = directory
        self._summary = summary
        self._details_offset = details_offset
        self._read_table = read_table

    @property
    def summary(self) -> dict[str, Any]:
        return self._summary

    @property
    def details(self) -> AssetDetails | None:
        with translate_read_errors(self._directory), (self._directory / DETAILS_FILE).open("rb") as file:
            file.seek(self._details_offset)
            return json.loads(file.readline()) or None

    def get_table(self, name: TableName) -> pd.DataFrame:
        with translate_read_errors(self._directory):
            table = self._read_table(name)
            if self._is_portfolio and name in _TABLES_BY_MEMBER:
                return table.index_by_symbol_and_date()
            return table.select_symbol(self.symbol)


def _to_json(value: Any) -> str:
    """Serialize `value` as strict JSON on one line."""
    return json.dumps(value, allow_nan=False)
