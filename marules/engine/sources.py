"""Reads the assets that a study names, one at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import PurePath

import pandas as pd

from marules.config.study import Study
from marules.engine.asset.preparation import AssetInputs
from marules.engine.custom_inputs import list_strategy_tables
from marules.engine.strategies import make_unique_name
from marules.errors import DataError, EmptyRangeError, MarulesError, OptionError
from marules.prices import Prices, expand_source, read_prices, read_rates
from marules.results.schema import SourceFailure
from marules.validation.schema import PORTFOLIO_SYMBOL
lazy from marules.engine.portfolio.benchmark import resolve_benchmark
lazy from marules.engine.portfolio.inputs import PortfolioInputs, load_portfolio_inputs
lazy from marules.engine.portfolio.sources import resolve_cost_table


class SourceReader:
    """Iterates once over the prices of `study.sources`, under unique symbols.

    Except in a portfolio, one of several sources that fails is recorded in `failures`. `source_count`
    grows when a file turns out to hold several symbols; the first source is read at once, so a count of 1 is final.
    An allocation method needs no particular source, so one without a bar in the date range goes in `omitted_sources`.
    """

    def __init__(self, study: Study) -> None:
        self._options = study.data
        self._is_portfolio = study.is_portfolio
        self._sources = list(study.sources)
        if study.data.symbol is None:  # with --symbol, a directory is searched for that symbol instead
            self._sources = [item for source in study.sources for item in expand_source(source)]
        self._is_only_source = len(self._sources) == 1 and study.benchmark is None and study.safe_asset is None
        self._symbols: set[str] = set()
        self._omits_empty_sources = isinstance(study.portfolio, str)
        references = [
            study.safe_asset,
            *(study.benchmark if isinstance(study.benchmark, Mapping) else [study.benchmark]),
        ]
        self._required_symbols = {name.casefold() for name in references if isinstance(name, str)}
        self.omitted_sources: list[str] = []
        self.failures: list[SourceFailure] = []
        self.source_count = len(self._sources)
        self._matched_options: set[str] = set()
        self._option_errors: dict[str, str] = {}
        remaining = self._read_sources()
        self._prices = chain(list(islice(remaining, 1)), remaining)

    def __iter__(self) -> Iterator[Prices]:
        return self._prices

    def record_failure(self, source_label: str, error: MarulesError) -> None:
        """Record that the source `source_label` failed, or raise `error` if the run cannot continue without it."""
        if self.source_count == 1 or (self._is_portfolio and isinstance(error, OptionError)):
            raise error
        if self._is_portfolio:
            raise type(error)(f"{error} A portfolio needs every source: fix {source_label}, or leave it out.")
        self.failures.append({"source": source_label, "error": str(error)})

    def make_all_failed_error(self) -> DataError:
        first_error = self.failures[0]["error"] if self.failures else "There are no prices."
        return DataError(f"none of the {self.source_count:,} sources could be run. The first: {first_error}")

    def check_options_matched(self, other_prices: Sequence[Prices]) -> None:
        """Raise OptionError for a --split, --drop-date or --trust-date that fits no source and none of `other_prices`.

        Call it once every source is read. If one has failed, the option may have been meant for it.
        """
        self._record_options(other_prices)
        for option, error in self._option_errors.items():
            if option not in self._matched_options and not self.failures:
                raise OptionError(f"{option} matches none of the sources. {error}")

    def _record_options(self, histories: Sequence[Prices]) -> None:
        for prices in histories:
            self._matched_options |= prices.matched_options
            self._option_errors = prices.option_errors | self._option_errors

    def _read_sources(self) -> Iterator[Prices]:
        for number, source in enumerate(self._sources, 1):
            try:
                histories = read_prices(source, self._options, strict=self._is_only_source)
            except MarulesError as error:
                self._record_read_error(source, number, error)
                continue
            self.source_count += len(histories) - 1
            self._record_options(histories)
            yield from map(self._assign_unique_symbol, histories)

    def _record_read_error(self, source: object, number: int, error: MarulesError) -> None:
        """Omit `source`, the `number`-th, or record `error` as its failure. The last source left is never omitted."""
        is_frame = isinstance(source, pd.DataFrame | pd.Series)
        label = f"source {number}" if is_frame else str(source)
        name = str(getattr(source, "attrs", {}).get("symbol", label)) if is_frame else PurePath(label).name
        is_required = not self._required_symbols.isdisjoint({name.casefold(), PurePath(name).stem.casefold()})
        is_last = len(self.omitted_sources) + 1 == len(self._sources)
        if isinstance(error, EmptyRangeError) and self._omits_empty_sources and not is_required and not is_last:
            self.omitted_sources.append(name)
        else:
            self.record_failure(label, error)

    def _assign_unique_symbol(self, prices: Prices) -> Prices:
        if self.source_count > 1 or self._is_portfolio:
            self._symbols.add(PORTFOLIO_SYMBOL)
        symbol = make_unique_name(prices.symbol, self._symbols)
        self._symbols.add(symbol)
        return prices if symbol == prices.symbol else replace(prices, symbol=symbol)


def iterate_asset_inputs(study: Study, reader: SourceReader) -> Iterator[AssetInputs]:
    """Return the assets of `reader`, each with the study's benchmark, which may name one of them.

    They are read one at a time, unless some option can be checked only against all of them.
    """
    data = study.data
    has_dated_options = data.split or data.drop_date or data.trust_date
    if study.benchmark is None and not has_dated_options and not list_strategy_tables(study):
        return map(AssetInputs, reader)
    histories = list(reader)
    benchmark = None if study.benchmark is None else resolve_benchmark(study, histories)
    reader.check_options_matched(benchmark.assets if benchmark else ())
    _check_not_weights(study, [prices.symbol for prices in histories])
    return (AssetInputs(prices, benchmark) for prices in histories)


def read_portfolio(study: Study, reader: SourceReader) -> PortfolioInputs:
    """Read and check all inputs of the portfolio `study`, whose tables `read_study_tables` has read."""
    inputs = load_portfolio_inputs(study, reader)
    reader.check_options_matched([*inputs.traded, *(inputs.benchmark.assets if inputs.benchmark else ())])
    _check_not_weights(study, inputs.symbols)
    return inputs


def read_study_tables(study: Study) -> Study:
    """Return `study` as each asset needs it: with its cash rates and cost table read, and without its sources."""
    if study.cost_table is not None:
        study = resolve_cost_table(study)
    cash_rate = study.cash_rate
    if not isinstance(cash_rate, float):
        percentages = read_rates(cash_rate, study.data)
        cash_rate = percentages / 100
        cash_rate.attrs = percentages.attrs
    return replace(study, cash_rate=cash_rate, sources=("",))


def _check_not_weights(study: Study, symbols: Sequence[str]) -> None:
    """Raise OptionError for a strategy table with a column per symbol, since each column would run on every asset."""
    known_names = {symbol.casefold() for symbol in symbols}
    for table in list_strategy_tables(study):
        matches = [str(column) for column in table.columns if str(column).strip().casefold() in known_names]
        if len(matches) > 1:
            raise OptionError(
                f"the strategy is a table with columns named after the assets ({matches[0]}, {matches[1]}), and each"
                " column would run on every asset. Pass target weights with --weights instead, or rename the columns."
            )
