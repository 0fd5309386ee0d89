"""The execution settings of the account: fills, transaction costs, financing rates and stops."""

from dataclasses import dataclass, replace
from typing import Self

from marules.trading.step_kernels import Stops

FILL_MODES = ("next-open", "close", "next-close")


@dataclass(frozen=True)
class ExecutionConfig:
    """Costs are fractions of the traded value, rates are yearly, and stops are fractions of the price (0 for none)."""

    fill: str = "next-open"
    cost: float = 0.001
    slippage: float = 0.0
    borrow_rate: float = 0.0  # on the value of a short position
    margin_rate: float = 0.02  # on borrowed cash, above the cash rate
    stop_loss: float = 0.0
    trailing_stop: float = 0.0
    take_profit: float = 0.0
    futures: bool = False  # prices are excess-return indices, so a position uses no cash
    holding_cost: float = 0.0  # on the absolute value of a position; set per symbol by a cost file

    @property
    def total_cost_rate(self) -> float:
        """The commission and slippage per unit of traded value."""
        return self.cost + self.slippage

    @property
    def execution_lag(self) -> int:
        """The number of closes by which the first decision precedes the first scored bar."""
        return 2 if self.fill == "next-close" else 1

    @property
    def fill_delay(self) -> int:
        """The number of bars from a decision's close to the bar of its fill."""
        return 0 if self.fill == "close" else 1

    @property
    def fills_at_open(self) -> bool:
        return self.fill == "next-open"

    @property
    def stops(self) -> Stops:
        return Stops(float(self.stop_loss), float(self.trailing_stop), float(self.take_profit))

    @property
    def has_stops(self) -> bool:
        return bool(self.stop_loss or self.trailing_stop or self.take_profit)

    @property
    def short_fee_rate(self) -> float:
        """The yearly fees on the value of a short position. A long position pays `holding_cost` only."""
        return self.borrow_rate + self.holding_cost

    @property
    def loan_spread(self) -> float:
        """The yearly rate that a negative cash balance pays above the cash rate."""
        return 0.0 if self.futures else self.margin_rate

    def remove_stops(self) -> Self:
        """Return a copy without stops, as a benchmark uses."""
        return replace(self, stop_loss=0.0, trailing_stop=0.0, take_profit=0.0) if self.has_stops else self
