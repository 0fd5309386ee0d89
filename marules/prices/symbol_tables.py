"""Reads users' tables of numbers by symbol, such as costs and holdings, with the price-file parser."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from marules._internal.text import format_count, unescape_csv_formula
from marules.errors import DataError, OptionError
from marules.prices.options import LoadOptions, retry_with_inferred_formats
from marules.prices.parsing.cells import TEXT_DTYPE, format_names, is_number, make_cell_error, mask_filled_cells
from marules.prices.parsing.column_names import classify_name
from marules.prices.parsing.header import Header, Rows
from marules.prices.parsing.key_columns import describe_columns
from marules.prices.parsing.numbers import infer_decimal_mark, parse_fractions
from marules.prices.parsing.table import Table, convert_frame
from marules.prices.sources import Source, open_file

_SYNONYMS = frozendict(
    quantity=("qty", "shares", "units", "contracts", "position"),
    cost=("costs", "costperside", "transactioncost", "tradingcost"),
    holdingcost=("holdingcosts",),
)


@dataclass(frozen=True)
class SymbolTable:
    """Float columns by symbol. A cell written as 0.1% or 10bp is 0.001, and its column is a unit column."""

    label: str  # names the source in error messages
    frame: pd.DataFrame
    unit_columns: frozenset[str]
    notes: list[str]


def read_symbol_table(
    source: Source | Mapping[str, Any],
    required: Sequence[str],
    optional: Sequence[str] = (),
    options: LoadOptions = LoadOptions(),
) -> SymbolTable:
    """Return the columns `required` and `optional` of `source`, a file, DataFrame, Series or mapping, by symbol.

    An absent or empty optional value is NaN. `options` supplies the encoding and the decimal mark.
    """
    finder = _SymbolHeaderFinder(tuple(required))
    table = _open_table(source, finder, options.encoding)
    return retry_with_inferred_formats(lambda attempt: _parse_table(table, finder, optional, attempt), options)


def _parse_table(
    table: Table, finder: _SymbolHeaderFinder, optional: Sequence[str], options: LoadOptions
) -> SymbolTable:
    required = finder.required
    indices = finder.match_columns(table.names, optional)
    if missing := [name for name in ("symbol", *required) if name not in indices]:
        raise DataError(
            f"{table.source_label} has no column {missing[0]!r}{describe_columns(table)}. {finder.describe_header()}"
        )
    symbol_index = indices.pop("symbol")
    table = _drop_non_data_rows(table, symbol_index, list(indices.values()))
    symbols = _parse_symbols(table.columns[symbol_index], table.source_label)
    decimal_mark = options.decimal or infer_decimal_mark(table, [table.columns[index] for index in indices.values()])
    frame = pd.DataFrame(np.nan, symbols, [*required, *optional])
    if not len(symbols):
        return SymbolTable(table.source_label, frame, frozenset(), table.notes)
    unit_columns = set()
    for name, index in indices.items():
        cells = table.columns[index]
        values, has_units = parse_fractions(cells, decimal_mark, table.source_label)
        if (is_invalid := ~np.isfinite(values) if name in required else np.isinf(values)).any():
            problem = f"is where the {name} of {symbols[is_invalid][0]} is required. Give a finite number."
            raise make_cell_error(table.source_label, cells[is_invalid].replace("", None), problem)
        frame[name] = values
        if has_units:
            unit_columns.add(name)
    return SymbolTable(table.source_label, frame, frozenset(unit_columns), table.notes)


@dataclass(frozen=True)
class _SymbolHeaderFinder:
    """Recognizes a table whose header names a symbol column and the columns `required`."""

    required: tuple[str, ...]

    def match_columns(self, names: list[str], optional: Sequence[str] = ()) -> dict[str, int]:
        """Return the index in `names` of "symbol" and of each required or `optional` column that is present."""
        keys = list(map(_normalize_name, names))
        indices = {}
        for name in (*self.required, *optional):
            candidates = (_normalize_name(name), *_SYNONYMS.get(_normalize_name(name), ()))
            if (key := next((key for key in candidates if key in keys), None)) is not None:
                indices[name] = keys.index(key)
        ranks = {index: rank for index, (role, rank) in enumerate(map(classify_name, names)) if role == "symbol"}
        if ranks or (indices and 0 not in indices.values()):
            indices["symbol"] = min(ranks, key=ranks.__getitem__, default=0)
        return indices

    def describe_header(self) -> str:
        return f"It needs the header {','.join(('symbol', *self.required))}."

    def _find_header_index(self, rows: Rows) -> int | None:
        return next(
            (index for index, row in enumerate(rows) if len(self.match_columns(row)) > len(self.required)), None
        )

    def _is_headerless_row(self, row: list[str]) -> bool:
        values = [re.sub(r"(?i) ?bps?$", "", cell) for cell in row[1:]]
        return len(values) == len(self.required) and all(map(is_number, values))

    def score_rows(self, rows: Rows) -> tuple[int, ...]:
        has_header = self._find_header_index(rows) is not None
        data_row_count = sum(map(self._is_headerless_row, rows))
        return has_header, has_header or data_row_count > 0, data_row_count, has_header

    def find_header(self, rows: Rows, source_label: str) -> Header:
        if (index := self._find_header_index(rows)) is not None:
            return Header(index + 1, rows[index], [], is_dated=False)
        filled_rows = [row for row in rows if any(row)]
        if filled_rows and all(map(self._is_headerless_row, filled_rows)):
            return Header(0, ["symbol", *self.required], [], is_dated=False)
        content = f"begins {format_names(filled_rows[0])!r}" if filled_rows else "is empty"
        raise DataError(f"{source_label} {content}. {self.describe_header()}")


def _normalize_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _open_table(source: Source | Mapping[str, Any], finder: _SymbolHeaderFinder, encoding: str | None) -> Table:
    if isinstance(source, Mapping | pd.Series):
        rows = [(str(symbol), value) for symbol, value in source.items()]
        source = pd.DataFrame(rows, columns=["symbol", finder.required[0]], dtype=object)
    if isinstance(source, pd.DataFrame):
        return convert_frame(source, f"the {finder.required[0]} table", "")
    if isinstance(source, str | os.PathLike) and source:
        return open_file(source, encoding, finder)
    raise OptionError(
        f"{type(source).__name__} {str(source)[:30]!r} is not a table. Give a file, a DataFrame or a dict."
    )


def _drop_non_data_rows(table: Table, symbol_index: int, value_indices: list[int]) -> Table:
    """Return `table` without blank rows, repeated headers, a row of totals, and lines of text below the last value."""
    symbols = table.columns[symbol_index].astype(TEXT_DTYPE).fillna("").str.strip()
    has_values = np.logical_or.reduce([mask_filled_cells(table.columns[index]) for index in value_indices])
    is_blank = (symbols == "").to_numpy(bool) & ~has_values
    is_below = np.cumsum(has_values[::-1])[::-1] == 0
    is_footer = is_below & ~is_blank & symbols.str.contains(r"[ :#`]").to_numpy(bool)
    is_footer |= symbols.str.fullmatch(r"(?i)(grand |account )?totals?:?").to_numpy(bool)
    keep = ~is_blank & ~is_footer & (symbols != table.names[symbol_index]).to_numpy(bool)
    notes = [f"Ignored {format_count(int(is_footer.sum()), 'line')} of totals or text."] if is_footer.any() else []
    return replace(table.select_rows(keep), notes=[*table.notes, *notes])


def _parse_symbols(column: pd.Series, source_label: str) -> pd.Index:
    cells = column.astype(TEXT_DTYPE).str.strip().str.normalize("NFC")
    if column.dtype.kind == "f" or column.dtype == object:  # a workbook stores a numeric ticker as a float
        cells = cells.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    if (is_empty := (cells == "").to_numpy(bool, na_value=True)).any():
        raise make_cell_error(
            source_label, cells[is_empty].replace("", None), "is where a symbol is required. Fix that row."
        )
    if (is_duplicate := cells.duplicated().to_numpy()).any():
        raise make_cell_error(source_label, cells[is_duplicate], "occurs twice. Keep one row per symbol.")
    return pd.Index(list(map(unescape_csv_formula, cells)), dtype=str, name="symbol")
