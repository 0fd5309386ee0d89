"""Reads a file of any supported format into a Table."""

import io
import unicodedata
import zlib
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePath
from typing import IO
lazy import gzip
lazy import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import chardet
lazy import pyarrow.parquet as pq
lazy import python_calamine

from marules._internal.limits import MAX_BARS, MAX_FILE_BYTES, check_memory
from marules._internal.text import strip_control_characters
from marules.errors import DataError, LimitError
from marules.prices.parsing.cells import format_names
from marules.prices.parsing.delimited import make_read_error, parse_delimited
from marules.prices.parsing.header import (
    DATED_HEADER_FINDER,
    MAX_SCANNED_LINES,
    HeaderFinder,
    build_table,
    convert_to_rows,
)
from marules.prices.parsing.table import Table, check_column_count, check_row_count, convert_frame

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".prn")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_FEATHER_SUFFIXES = (".feather", ".ftr", ".arrow")
SUFFIXES = (*_TEXT_SUFFIXES, *_WORKBOOK_SUFFIXES, *_PARQUET_SUFFIXES, *_FEATHER_SUFFIXES, ".json", ".gz", ".zip")

_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp1251",
    "gb18030",
    "big5hkscs",
    "cp932",
    "cp949",
)
_PEAK_MEMORY_FACTOR = 5  # bytes of memory per byte of file, during decoding and parsing


def read_table(
    path: Path, source_label: str, encoding: str | None = None, finder: HeaderFinder = DATED_HEADER_FINDER
) -> Table:
    """Return the table that `finder` recognizes in the file at `path`, whose suffix selects the format."""
    symbol = unicodedata.normalize("NFC", strip_control_characters(path.name, "\ufffd"))  # macOS decomposes accents
    while PurePath(symbol).suffix.lower() in SUFFIXES:
        symbol = PurePath(symbol).stem
    try:
        _check_size(source_label, path.stat().st_size)
        data, suffix = _read_uncompressed(path, source_label)
    except (OSError, EOFError, zlib.error) as error:
        raise make_read_error(source_label, error) from None
    if suffix in _WORKBOOK_SUFFIXES:
        return _parse_workbook(data, source_label, symbol, finder)
    if suffix in (*_PARQUET_SUFFIXES, *_FEATHER_SUFFIXES):
        return convert_frame(_parse_columnar(data, suffix, source_label), source_label, symbol)
    if len(data) > MAX_BARS and suffix != ".json" and (line_count := _count_lines(data)) > MAX_BARS + MAX_SCANNED_LINES:
        check_row_count(source_label, line_count)
    data, encoding = _convert_to_utf8(data, encoding)
    if suffix == ".json":
        return _parse_json(data, source_label, symbol, finder)
    return parse_delimited(data, source_label, symbol, finder, encoding)


def _check_size(source_label: str, byte_count: int) -> None:
    remedy = "Split it, or remove columns."
    if byte_count > MAX_FILE_BYTES:
        raise LimitError(f"{source_label} is larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB. {remedy}")
    check_memory(_PEAK_MEMORY_FACTOR * byte_count, f"Reading {source_label}", remedy)


def _count_lines(data: bytes) -> int:
    """Return the number of line feeds in `data`, several times faster than `bytes.count`."""
    chunks = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // 500_000)
    return sum(int(np.count_nonzero(chunk == ord("\n"))) for chunk in chunks)


def _read_uncompressed(path: Path, source_label: str) -> tuple[bytes, str]:
    """Return the content of the file at `path`, or of the one table in that archive, and the suffix of its format."""
    data, suffix = path.read_bytes(), path.suffix.lower()
    if suffix == ".zip":
        return _extract_zip(data, source_label)
    if suffix != ".gz":
        return data, suffix
    declared_size = int.from_bytes(data[-4:], "little")  # arbitrary if the file is truncated
    if data.startswith(b"\x1f\x8b") and declared_size < 1100 * len(data):
        _check_size(source_label, declared_size)
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        return _read_within_limit(file, source_label), PurePath(path.stem).suffix.lower()


def _extract_zip(data: bytes, source_label: str) -> tuple[bytes, str]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir() and not is_auxiliary_file(member.filename)
            ]
            if len(members) != 1:
                names = f" ({format_names([member.filename for member in members])})" if members else ""
                raise DataError(
                    f"{source_label} contains {len(members):,} files{names}, and an archive must contain one table."
                    " Extract it, and give the directory."
                )
            _check_size(source_label, members[0].file_size)
            with archive.open(members[0]) as file:
                return _read_within_limit(file, source_label), PurePath(members[0].filename).suffix.lower()
    except DataError:
        raise
    except (zipfile.BadZipFile, RuntimeError, ValueError) as error:  # RuntimeError: encrypted, or an unknown method
        raise make_read_error(source_label, error) from None


def is_auxiliary_file(name: str) -> bool:
    """Return whether the file `name` is hidden, a lock file, a readme or a license, and so not a table."""
    return PurePath(name).name.lower().startswith((".", "~$", "readme", "license"))


def _read_within_limit(file: IO[bytes] | io.BufferedIOBase, source_label: str) -> bytes:
    buffer = io.BytesIO()
    while chunk := file.read(1 << 24):
        buffer.write(chunk)
        _check_size(source_label, buffer.tell())
    return buffer.getvalue()


def _is_ascii_text(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data[:100]


def _convert_to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str | None]:
    """Return `data` as UTF-8, and the encoding that it had: `encoding` if given, and None for plain ASCII."""
    if encoding is None and _is_ascii_text(data):
        return data, None
    non_ascii_lines = (line for line in io.BytesIO(data) if not _is_ascii_text(line))  # digits are no evidence
    sample = b"".join(islice(non_ascii_lines, 100))
    encoding = encoding or chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    return data.decode(encoding, errors="replace").removeprefix("\ufeff").encode(errors="replace"), encoding


def _parse_columnar(data: bytes, suffix: str, source_label: str) -> pd.DataFrame:
    try:
        if suffix in _FEATHER_SUFFIXES:
            return pd.read_feather(pa.BufferReader(data))
        with pq.ParquetFile(pa.BufferReader(data)) as file:
            check_row_count(source_label, file.metadata.num_rows)
            return file.read().to_pandas()
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise make_read_error(source_label, error) from None


def _parse_json(data: bytes, source_label: str, symbol: str, finder: HeaderFinder) -> Table:
    """Return the table in `data`: a JSON array of rows or of records, or an object of columns."""
    try:
        frame = pd.read_json(io.BytesIO(data), dtype=False, convert_axes=False, precise_float=True)
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise DataError(
            f"{source_label} is not a JSON array of rows or records ({str(error)[:100]}). Export it as CSV."
        ) from None
    check_column_count(source_label, frame.shape[1])
    if not isinstance(frame.columns, pd.RangeIndex):
        return convert_frame(frame, source_label, symbol)
    check_row_count(source_label, len(frame))
    header = finder.find_header(convert_to_rows(frame.head(MAX_SCANNED_LINES)), source_label)
    return build_table(frame.iloc[header.data_start :], header, source_label, symbol)


def _parse_workbook(data: bytes, source_label: str, symbol: str, finder: HeaderFinder) -> Table:
    """Return the table in the sheet of the workbook `data` that `finder` scores highest."""
    sheets = {}
    try:
        with python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            for name in workbook.sheet_names:
                rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                sheets[name] = pd.DataFrame(rows, dtype=object)
    except (python_calamine.CalamineError, OSError, ValueError, OverflowError) as error:
        raise make_read_error(source_label, error) from None
    if not sheets:
        raise DataError(f"{source_label} has no sheet. Export it again.")
    first_rows = {name: convert_to_rows(cells.head(MAX_SCANNED_LINES)) for name, cells in sheets.items()}
    scores = {name: finder.score_rows(rows) for name, rows in first_rows.items()}
    sheet_name = max(scores, key=lambda name: (scores[name][-1], scores[name][1]))
    header = finder.find_header(first_rows[sheet_name], source_label)
    cells = sheets[sheet_name].iloc[header.data_start :]
    table = build_table(cells.mask(cells == ""), header, source_label, symbol)
    return replace(table, notes=[*table.notes, f"Read only the sheet {sheet_name!r}."]) if len(sheets) > 1 else table
