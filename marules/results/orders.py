"""The schema of the JSON document of `marules orders`."""

from typing import Literal, TypedDict


class Order(TypedDict):
    """One order. `quantity` and `value` are positive, and `price` is the close of `date`."""

    symbol: str
    side: Literal["buy", "sell"]
    quantity: float
    price: float
    value: float
    target_weight: float
    reason: str
    stop_price: float | None
    take_profit_price: float | None
    date: str
    stale: bool


class PlannedPosition(TypedDict):
    """The position in one symbol of the study: `held_quantity` before the orders, `quantity` and `weight` after."""

    symbol: str
    held_quantity: float
    quantity: float
    price: float
    weight: float
    target_weight: float
    stop_price: float | None
    take_profit_price: float | None
    date: str
    stale: bool


class UnknownHolding(TypedDict):
    """A holding in a symbol that the study does not trade."""

    symbol: str
    quantity: float


class OrderReport(TypedDict):
    """The orders, sales first, and the account after them."""

    format: int
    command: str
    strategy: str
    fill: str
    capital: float
    cash_before: float
    cash_after: float
    costs: float
    orders: list[Order]
    positions: list[PlannedPosition]
    unknown_holdings: list[UnknownHolding]
    warnings: list[str]  # what the user must check before trading
    notes: list[str]
