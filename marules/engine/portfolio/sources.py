"""Resolves the names in `--portfolio`, `--benchmark` and `--safe-asset` to prices, and the costs of each symbol."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from marules.config.study import Study
from marules.errors import MarulesError, OptionError
from marules.portfolio.costs import CostTable, read_cost_table
from marules.portfolio.panel import PanelAsset
from marules.portfolio.weights_table import match_symbol
from marules.prices import LoadOptions, Prices, read_prices


def resolve_cost_table(study: Study) -> Study:
    """Return `study` with its `--cost FILE` read."""
    if study.cost_table is None or isinstance(study.cost_table, CostTable):
        return study
    return replace(study, cost_table=read_cost_table(study.cost_table, get_table_options(study)))


def apply_cost_table(study: Study, symbol: str) -> Study:
    """Return `study` with the costs that its cost table has for `symbol`."""
    if study.cost_table is None:
        return study
    return replace(study, execution=study.cost_table.apply_costs(study.execution, symbol))


def get_table_options(study: Study) -> LoadOptions:
    """Return the options for reading a table of weights or costs: those of the prices that concern any file."""
    return LoadOptions(encoding=study.data.encoding, decimal=study.data.decimal, date_format=study.data.date_format)


def make_panel_asset(study: Study, prices: Prices) -> PanelAsset:
    """Return `prices` with the costs at which `study` trades them."""
    execution = apply_cost_table(study, prices.symbol).execution
    return PanelAsset(prices.symbol, prices.bars, execution, prices.timezone)


def check_not_cash(source: Any, option: str) -> None:
    """Raise OptionError if `source`, the value of `option`, is the word cash, which Yahoo would take for a stock."""
    if isinstance(source, str) and source in ("cash", "Cash") and not Path(source).exists():
        explanation = "Every verdict already tests against cash, and weights below 100% leave the rest in it"
        if option != "--benchmark":
            explanation = "Whatever is not allocated is held in cash"
        raise OptionError(f"{option} names {source}. {explanation}. Remove it, or write CASH for the Yahoo symbol.")


def resolve_named_source(study: Study, source: Any, own_prices: Sequence[Prices], option: str) -> Prices:
    """Return the prices that `source`, the value of `option`, names: one of `own_prices`, or else a source to read."""
    symbols = [prices.symbol for prices in own_prices]
    if isinstance(source, str) and (index := match_symbol(source, symbols)) is not None:
        return own_prices[index]
    check_not_cash(source, option)
    try:
        histories = read_prices(source, replace(study.data, symbol=None), strict=False)
    except MarulesError as error:
        name = source if isinstance(source, str) else "the table"
        raise type(error)(
            f"{option}: {name} is not one of the run's symbols, and could not be read. {error}"
        ) from error
    if len(histories) > 1:
        raise OptionError(f"{option}: {source} holds {len(histories):,} symbols. Give a source with one symbol.")
    (prices,) = histories
    for own in own_prices:
        if own.symbol == prices.symbol and own.bars.equals(prices.bars):
            return own
    if isinstance(source, pd.DataFrame | pd.Series) and "symbol" not in source.attrs:
        series_name = source.name if isinstance(source, pd.Series) and str(source.name).lower() != "close" else None
        prices = replace(prices, symbol=str(series_name or option.removeprefix("--").replace("-", " ")))
    return replace(prices, symbol=f"{prices.symbol} (2)") if prices.symbol in symbols else prices
