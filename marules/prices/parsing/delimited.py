"""Parses delimited text: detects the separator, then splits the lines into cells."""

import csv
import io
import re
from dataclasses import replace

import pandas as pd
import pyarrow as pa
lazy import pyarrow.csv as arrow_csv

from marules._internal.limits import check_memory
from marules.errors import DataError
from marules.prices.parsing.cells import TEXT_DTYPE, describe_encoding, is_date
from marules.prices.parsing.header import (
    MAX_SCANNED_LINES,
    HeaderFinder,
    Rows,
    build_table,
    is_dated_row,
)
from marules.prices.parsing.table import MAX_COLUMNS, Table, check_column_count

_SEPARATORS = "\t;|, "
_MAX_SCANNED_BYTES = 4_000_000
_USUAL_SCANNED_BYTES = 50_000
_SCORED_LINE_COUNT = 40
_BYTES_PER_CELL = 30


def parse_delimited(data: bytes, source_label: str, symbol: str, finder: HeaderFinder, encoding: str | None) -> Table:
    """Return the Table that `finder` recognizes in `data`, which is UTF-8 text converted from `encoding`."""
    raw_lines = _read_first_lines(data)
    lines = [line.decode(errors="ignore").strip("\r\n\ufeff") for line in raw_lines]
    long_lines = [line for line in lines if len(line) >= MAX_COLUMNS]
    check_column_count(source_label, 1 + max((line.count(mark) for line in long_lines for mark in "\t;|,"), default=0))
    try:
        separator = _detect_separator(lines, finder)
        rows = _split_lines(lines, separator)
        header = finder.find_header(rows, source_label + describe_encoding(encoding))
        byte_offset = sum(map(len, raw_lines[: header.data_start]))
        named_count = max((index + 1 for index, name in enumerate(header.names) if name), default=0)
        width = max([named_count, *map(len, rows[header.data_start :])])
        check_column_count(source_label, width)
        cells = _read_cells(data, byte_offset, separator, width, source_label)
        _check_last_line(data, separator, source_label)
    except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise _make_parser_error(source_label, error) from None
    return replace(build_table(cells, header, source_label, symbol, separator), encoding=encoding)


def _read_first_lines(data: bytes) -> list[bytes]:
    """Return up to MAX_SCANNED_LINES lines from the first _MAX_SCANNED_BYTES of `data`, with their line ends."""
    lines = data[:_USUAL_SCANNED_BYTES].splitlines(keepends=True)
    if len(lines) <= MAX_SCANNED_LINES:
        lines = data[:_MAX_SCANNED_BYTES].splitlines(keepends=True)
    return lines[:MAX_SCANNED_LINES]


def _split_lines(lines: list[str], separator: str) -> Rows:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return [[cell.strip() for cell in _split_line(line, separator)] for line in lines]


def _split_line(line: str, separator: str) -> list[str]:
    if line and separator != " " and '"' not in line:
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _detect_separator(lines: list[str], finder: HeaderFinder) -> str:
    """Return the separator under which `finder` scores `lines` highest. Space ranks last: cells may contain it."""
    scores = {}
    for separator in _SEPARATORS:
        rows = _split_lines([line for line in lines if separator in line][:_SCORED_LINE_COUNT], separator)
        is_mostly_data, has_data, *details = finder.score_rows(rows)
        scores[separator] = (is_mostly_data, has_data and separator != " ", *details)
    return max(scores, key=scores.__getitem__)


def _read_cells(data: bytes, byte_offset: int, separator: str, width: int, source_label: str) -> pd.DataFrame:
    """Return the cells of `data` from `byte_offset` as strings. Arrow is faster, but needs rows of equal length."""
    names = list(map(str, range(width)))
    if byte_offset >= len(data):
        return pd.DataFrame(columns=names, dtype=TEXT_DTYPE)
    if separator != " ":
        try:
            cells = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)[byte_offset:]),
                # One block: rows are later selected by symbol, which is slow across many chunks.
                arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=min(len(data), 2**31 - 2) + 1),
                arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            arrays = {name: pd.arrays.ArrowStringArray(cells[name], dtype=TEXT_DTYPE) for name in names}
            return pd.DataFrame(arrays, copy=False)
        except pa.ArrowInvalid:
            pass
    check_memory(_BYTES_PER_CELL * width * data.count(b"\n"), f"Reading {source_label}", "Remove the unused columns.")
    # Placeholder lines replace the skipped ones, so that parser errors give the file's line numbers.
    skipped_count = len(data[:byte_offset].splitlines())
    buffer = io.BytesIO((separator.join(names) + "\n").encode() * skipped_count + data[byte_offset:])
    pattern = r"\s+" if separator == " " else separator
    cells = pd.read_csv(
        buffer,
        sep=pattern,
        names=names,
        dtype=TEXT_DTYPE,
        skipinitialspace=True,
        skip_blank_lines=False,
        keep_default_na=False,
    )
    return cells.iloc[skipped_count:]


def _check_last_line(data: bytes, separator: str, source_label: str) -> None:
    """Raise DataError if `data` ends within a row, since its last number may be truncated."""
    if data.endswith((b"\n", b"\r")):
        return
    rows = _split_lines([line.decode(errors="ignore") for line in data[-100_000:].splitlines()[-2:]], separator)
    is_short = len(rows) == 2 and 0 < len(rows[1]) < len(rows[0])
    if is_short and is_dated_row(rows[0]) and any(map(is_date, rows[1])):
        raise DataError(
            f"{source_label} stops in the middle of the row {rows[1][0]!r}. Remove that line, or export it again."
        )


def _make_parser_error(source_label: str, error: Exception) -> DataError:
    if match := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
        return DataError(
            f"{source_label}, line {match[2]}: there are {match[3]} cells, where other lines have {match[1]}."
            " Quote cells that contain the separator."
        )
    return make_read_error(source_label, error)


def make_read_error(source_label: str, error: Exception) -> DataError:
    """Return the error for a file that a library failed to read with `error`."""
    reason = getattr(error, "strerror", None) or " ".join(str(error).split())[:150]
    return DataError(f"{source_label} cannot be read ({reason}). Check the file, or export it again.")
