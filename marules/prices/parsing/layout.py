"""Assigns the columns of a price table to symbols and price fields."""

import re
from dataclasses import replace

import pandas as pd

from marules.errors import DataError, OptionError
from marules.prices.parsing.cells import is_date, is_number, is_text, normalize_text
from marules.prices.parsing.column_names import PRICE_COLUMNS, classify_name, get_role, split_qualified_name
from marules.prices.parsing.key_columns import (
    SAMPLE_SIZE,
    ColumnsByRole,
    KeyColumns,
    describe_columns,
    map_roles,
    matches_majority,
    resolve_column,
)
from marules.prices.parsing.table import Table

AUXILIARY_ROLES = ("volume", "split", "dividend")

type Layout = dict[str, ColumnsByRole]  # by symbol in a wide table, otherwise under the one key ""


def normalize_header(table: Table) -> Table:
    """Return `table` with standard names if its header is O, H, L, C; or Year, Month, Day; or a row of tickers."""
    names = table.names
    if {"O", "H", "L", "C"} <= set(names) and len(names) < 10:
        return replace(table, names=[name.lower() for name in names])
    if (combined := combine_date_columns(table)) is not table:
        return combined
    if not _is_ticker_header(names):
        return table
    # Among tickers, LOW and NAV are companies.
    is_key = [not index or bool(get_role(name) and not _is_short_code(name)) for index, name in enumerate(names)]
    return replace(
        table,
        names=[name if key else "close" for name, key in zip(names, is_key, strict=True)],
        tickers=["" if key else name for name, key in zip(names, is_key, strict=True)],
    )


def combine_date_columns(table: Table) -> Table:
    """Return `table` with its Year, Month and optional Day columns replaced by one date column, if it has no other."""
    folded_names = [name.casefold() for name in table.names]
    if not {"year", "month"} <= set(folded_names) or "date" in folded_names:
        return table
    indices = [folded_names.index(part) for part in ("year", "month", "day") if part in folded_names]
    if matches_majority(is_date, table.columns[indices[-1]]):
        return table
    dates, *parts = (normalize_text(table.columns[index]).str.removesuffix(".0") for index in indices)
    for part in parts:
        dates = dates + "-" + part
    others = [index for index in range(len(table.names)) if index not in indices]
    names = ["date", *(table.names[index] for index in others)]
    return replace(table, names=names, columns=[dates, *(table.columns[index] for index in others)])


def _is_short_code(name: str) -> bool:
    """Return whether the column `name` is more likely a ticker than an uppercase word."""
    return bool(re.fullmatch(r"\^?[A-Z0-9]{1,4}([.=-][A-Z]+)?", name)) and name not in ("VOL", "ID", "CHG")


def _is_ticker_header(names: list[str]) -> bool:
    tickers = [name for name in names[1:] if _is_short_code(name)]
    unknown_count = sum(not get_role(name) for name in tickers)
    mostly_tickers = unknown_count >= max(3, len(names) / 2) and len(tickers) > 0.8 * (len(names) - 1)
    return mostly_tickers and "high" not in map(get_role, names)


def find_layout(table: Table, keys: KeyColumns, price_column: str | None) -> Layout:
    """Return the price columns of `table`. `price_column` is the value of --price-column."""
    indices = [index for index in range(len(table.names)) if index not in keys]
    if price_column:
        return _find_layout_by_option(table, indices, price_column)
    if not any(table.names[index] for index in indices):
        return {"": _assign_by_position(table, [index for index in indices if index > keys.date])}
    return _find_layout_by_name(table, indices) or _assign_column_per_symbol(table, indices)


def make_headerless_error(source_label: str) -> DataError:
    """Return the error for a headerless table whose columns are not in a known order."""
    return DataError(
        f"{source_label} has no header, and its columns are not date, open, high, low and close."
        " Add a header, or give the close's column number with --price-column."
    )


def select_numeric_columns(table: Table, indices: list[int]) -> list[int]:
    """Return those of `indices` whose columns are mostly numbers."""
    return [index for index in indices if _is_numeric(table.columns[index])]


def _is_numeric(column: pd.Series) -> bool:
    if not is_text(column):
        return column.dtype.kind != "M"
    return matches_majority(lambda cell: is_number(re.sub("[A-Z]{3}", "", cell)), column)


def _assign_by_position(table: Table, indices: list[int]) -> ColumnsByRole:
    numeric = select_numeric_columns(table, indices)
    if len(numeric) == 1:
        return {"close": numeric[0]}
    if len(numeric) < len(PRICE_COLUMNS):
        raise make_headerless_error(table.source_label)
    # Among six numbers, the fifth may be an adjusted close instead of the volume.
    roles = PRICE_COLUMNS if len(numeric) == 6 else (*PRICE_COLUMNS, "volume")
    return dict(zip(roles, numeric, strict=False))


def _group_by_ticker(tickers: list[str], indices: list[int]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for index in indices:
        groups.setdefault(tickers[index] if tickers else "", []).append(index)
    return groups


def _find_layout_by_option(table: Table, indices: list[int], price_column: str) -> Layout:
    names = table.names
    selected = resolve_column(table, price_column, "--price-column")
    if selected not in indices:
        raise OptionError(
            f"--price-column {price_column} contains the dates or symbols of {table.source_label}. Give another."
        )
    layout = {}
    for ticker, group in _group_by_ticker(table.tickers, indices).items():
        matches = [
            index
            for index in group
            if (index == selected if price_column.isdecimal() else names[index] == names[selected])
        ]
        if matches:
            layout[ticker] = _select_related_fields(matches[0], map_roles(names, group))
    return layout


def _find_layout_by_name(table: Table, indices: list[int]) -> Layout:
    names, tickers = table.names, table.tickers
    if not tickers and not {"close", "adjusted"} & map_roles(names, indices).keys():
        pairs = [("", name) if get_role(name) else split_qualified_name(name) for name in names]
        if any(get_role(pairs[index][1]) in ("close", "adjusted") for index in indices):
            tickers = [ticker for ticker, _ in pairs]
            names = [name for _, name in pairs]
    layout = {}
    for ticker, group in _group_by_ticker(tickers, indices).items():
        if not (fields := _select_fields(map_roles(names, group))):
            continue
        close_name = names[fields["close"]]
        if sum(classify_name(names[index]) == classify_name(close_name) for index in group) > 1:
            raise DataError(
                f"{table.source_label} has several columns named {close_name!r}."
                " Give the number of one with --price-column."
            )
        layout[ticker] = fields
    return layout


def _select_fields(by_role: ColumnsByRole) -> ColumnsByRole:
    """Return the entries of `by_role` that make up a history; empty if there is no close."""
    if "close" in by_role:
        return {role: by_role[role] for role in (*PRICE_COLUMNS, "adjusted", *AUXILIARY_ROLES) if role in by_role}
    if "adjusted" not in by_role:
        return {}
    # Without the raw close, raw opens cannot be converted to the adjusted scale.
    adjusted_fields = {role: by_role[f"adjusted {role}"] for role in PRICE_COLUMNS if f"adjusted {role}" in by_role}
    adjusted_fields |= {"volume": by_role["volume"]} if "volume" in by_role else {}
    return {**adjusted_fields, "close": by_role["adjusted"], "adjusted": by_role["adjusted"]}


def _select_related_fields(selected: int, by_role: ColumnsByRole) -> ColumnsByRole:
    """Return the fields that are on the same scale as the column `selected` with --price-column."""
    if selected == by_role.get("adjusted"):
        return _select_fields(by_role)
    if by_role.get("close", selected) == selected and selected not in map(by_role.get, PRICE_COLUMNS[:3]):
        raw_fields = {role: index for role, index in by_role.items() if role not in ("adjusted", "dividend")}
        return _select_fields(raw_fields | {"close": selected})
    return {"close": selected}


def _assign_column_per_symbol(table: Table, indices: list[int]) -> Layout:
    """Treat each numeric column with an unknown name as the closes of a symbol."""
    unknown = [index for index in indices if table.names[index] and not get_role(table.names[index])]
    numeric = select_numeric_columns(table, unknown)
    names = [table.names[index] for index in numeric]
    has_price_names = any(get_role(table.names[index]) in PRICE_COLUMNS for index in indices)
    if not numeric or has_price_names or len(set(names)) < len(names) or _is_single_market(table, numeric):
        raise DataError(
            f"{table.source_label} has no column of closes{describe_columns(table)}. Name one with --price-column."
        )
    if len(numeric) == 1:
        return {"": _select_fields(map_roles(table.names, indices) | {"close": numeric[0]})}
    return {name: {"close": index} for name, index in zip(names, numeric, strict=True)}


def _is_single_market(table: Table, indices: list[int]) -> bool:
    """Return whether four of the columns at `indices` stay as close together as one market's OHLC prices."""
    if not 4 <= len(indices) <= 20 or all(_is_short_code(table.names[index]) for index in indices):
        return False
    columns = []
    for index in indices:
        cells = normalize_text(table.columns[index].head(SAMPLE_SIZE)).str.replace(",", ".")
        ungrouped = cells.str.replace(r"\.(?=.*\.)", "", regex=True)
        columns.append(pd.to_numeric(ungrouped, errors="coerce").astype(float))
    for high in columns:
        bounded_count = sum(not ((high < other) | (high > 1.3 * other)).any() for other in columns)
        if bounded_count >= 4:
            return True
    return False
