"""Transaction and holding costs per symbol, from `--cost FILE`."""

from dataclasses import dataclass, replace
from typing import Any

from marules._internal.units import parse_fraction
from marules.errors import DataError, OptionError
from marules.portfolio.weights_table import match_symbol
from marules.prices import LoadOptions, read_symbol_table
from marules.trading.execution import ExecutionConfig

# A larger number without a unit is probably a percentage or basis points.
_UNITLESS_LIMITS = frozendict(cost=0.05, holding_cost=0.2)


@dataclass(frozen=True)
class CostTable:
    """`rates` maps each symbol to its cost per side and its yearly holding cost."""

    label: str
    rates: frozendict[str, tuple[float, float]]

    def apply_costs(self, execution: ExecutionConfig, symbol: str) -> ExecutionConfig:
        """Return `execution` with the costs of `symbol`, which matches in any letter case."""
        names = list(self.rates)
        if (index := match_symbol(symbol, names)) is None:
            raise DataError(f"{self.label} has no cost for {symbol}. Add a row for it, such as {symbol},0.1%.")
        cost, holding_cost = self.rates[names[index]]
        return replace(execution, cost=cost, holding_cost=holding_cost)


def read_cost_table(source: Any, options: LoadOptions) -> CostTable:
    """Read the columns symbol, cost and optionally holding_cost from `source`, a file or a table."""
    table = read_symbol_table(source, required=("cost",), optional=("holding_cost",), options=options)
    frame = table.frame.reindex(columns=["cost", "holding_cost"]).fillna(0.0)
    rates = {}
    for symbol, values in zip(frame.index, frame.to_numpy().tolist(), strict=True):
        try:
            cost, holding_cost = (
                _check_rate(column, value, column in table.unit_columns)
                for column, value in zip(frame.columns, values, strict=True)
            )
        except OptionError as error:
            raise DataError(f"{table.label}, {symbol}: {error}") from error
        rates[str(symbol)] = (cost, holding_cost)
    return CostTable(table.label, frozendict(rates))


def _check_rate(column: str, value: float, has_unit: bool) -> float:
    return parse_fraction(column, value, 1.0 if has_unit else _UNITLESS_LIMITS[column])
