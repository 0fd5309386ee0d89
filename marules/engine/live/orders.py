"""The orders that make an account hold what a study's backtest holds after its next fill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules._internal.progress import ProgressCallback
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.live import orders_messages
from marules.engine.live.next_positions import PriceStatus, SymbolPosition, compute_next_positions
from marules.errors import DataError, OptionError
from marules.portfolio.orders import Account, OrderRules, compute_order_quantities
from marules.portfolio.orders_marking import mark_positions
from marules.prices import LoadOptions, format_dates, read_symbol_table
from marules.results import FORMAT
from marules.results.orders import Order, OrderReport, PlannedPosition, UnknownHolding
from marules.trading.step_kernels import Bar

RECONCILE_REASON = "reconcile"  # the backtest keeps its position, and the account differs from it

_MAX_PRICE_AGE_DAYS = 4  # a long weekend


@dataclass(frozen=True)
class OrderRequest:
    """The account: its whole value `capital`, and `holdings`, a file, table or mapping of quantities by symbol."""

    capital: float
    holdings: Any
    fractional: bool
    min_order: float


def plan_orders(study: Study, request: OrderRequest, progress: ProgressCallback) -> OrderReport:
    """Return the orders for the account of `request`."""
    holdings, notes = _read_holdings(request.holdings, study.data)
    positions = _mark_to_latest_prices(_compute_account_positions(study, progress), study.execution.fill)
    quantities, unknown_holdings = _match_holdings(holdings, [position.price.symbol for position in positions])
    prices = np.array([position.price.close for position in positions])
    account = Account(request.capital, quantities, prices, np.array([position.cost_rate for position in positions]))
    target_weights = np.array([position.position.target_weight for position in positions])
    uses_cash = not study.execution.futures
    rules = OrderRules(request.fractional, request.min_order, uses_cash)
    order_quantities = compute_order_quantities(account, target_weights, rules)

    costs = account.compute_costs(order_quantities)
    orders = [
        _build_order(position, quantity)
        for position, quantity in zip(positions, order_quantities.tolist(), strict=True)
        if quantity
    ]
    planned_positions = [
        _build_position(position, held_quantity, held_quantity + quantity, request.capital - costs)
        for position, held_quantity, quantity in zip(
            positions, quantities.tolist(), order_quantities.tolist(), strict=True
        )
    ]
    warnings = orders_messages.warn_of_stale_prices(positions) + orders_messages.warn_of_unknown_holdings(
        unknown_holdings
    )
    if uses_cash:
        warnings += orders_messages.warn_of_debt(account, sum(position.position.held_weight for position in positions))
    else:
        notes.append("With --futures, a quantity counts units of the price series, not contracts: size by the value.")
    if request.holdings is None:
        notes.append("No holdings were given, so the account is taken to be all cash.")
    if not request.fractional:
        notes += orders_messages.describe_unaffordable_units(planned_positions, request.min_order)
    notes += orders_messages.merge_price_notes(positions)
    return OrderReport(
        format=FORMAT,
        command=Command.ORDERS.value,
        strategy=positions[0].strategy,
        fill=study.execution.fill,
        capital=request.capital,
        cash_before=account.compute_cash() if uses_cash else request.capital,
        cash_after=account.compute_cash(order_quantities) if uses_cash else request.capital - costs,
        costs=costs,
        orders=sorted(orders, key=lambda order: order["side"] == "buy"),
        positions=planned_positions,
        unknown_holdings=unknown_holdings,
        warnings=warnings,
        notes=notes,
    )


def _read_holdings(source: Any, load_options: LoadOptions) -> tuple[dict[str, float], list[str]]:
    """Return the quantities by symbol in `source`, and the notes from reading it."""
    if source is None:
        return {}, []
    options = LoadOptions(encoding=load_options.encoding, decimal=load_options.decimal)
    table = read_symbol_table(source, required=("quantity",), optional=(), options=options)
    if table.unit_columns:
        raise DataError(f"{table.label}: quantity must be a number of units, not a percentage.")
    quantities = table.frame["quantity"]
    if not np.isfinite(quantities).all():
        symbol = quantities.index[~np.isfinite(quantities)][0]
        raise DataError(f"{table.label}: the quantity of {symbol} is {quantities[symbol]}, and must be finite.")
    return quantities.to_dict(), list(table.notes)


def _compute_account_positions(study: Study, progress: ProgressCallback) -> list[SymbolPosition]:
    """Return the next positions of `study`, which must describe exactly one account."""
    positions, failures = compute_next_positions(study, Command.ORDERS, progress)
    if failures:
        raise DataError(failures[0]["error"])
    strategy_count = len({position.strategy for position in positions})
    if strategy_count > 1:
        raise OptionError(f"orders follow one strategy, and the signal has {strategy_count:,} columns. Select one.")
    if len(positions) > 1 and not study.is_portfolio:
        raise OptionError(
            f"the {len(positions):,} assets are backtested separately, each with the whole capital. To divide the"
            " capital among them, pass --portfolio equal."
        )
    return positions


def _mark_to_latest_prices(positions: list[SymbolPosition], fill: str) -> list[SymbolPosition]:
    """Return `positions` at the latest prices of their sources, which a resampled study's last bar may precede."""
    statuses = [position.price for position in positions]
    bars = [
        None if status.unfinished_bar is None else Bar(*status.unfinished_bar[list(Bar._fields)]) for status in statuses
    ]
    next_positions = [position.position for position in positions]
    marked_positions = mark_positions(next_positions, [status.close for status in statuses], bars, fill)
    return [
        position._replace(position=marked_position, price=_get_latest_price(position.price))
        for position, marked_position in zip(positions, marked_positions, strict=True)
    ]


def _get_latest_price(status: PriceStatus) -> PriceStatus:
    """Return `status` for the latest source bar. An order needs a recent price, even if the bars are months."""
    if (bar := status.unfinished_bar) is not None:
        time = pd.DatetimeIndex([bar.name])
        age_days = status.age_days - (time[0].date() - pd.Timestamp(status.date).date()).days
        status = status._replace(date=format_dates(time)[0], close=float(bar["close"]), age_days=age_days)
    return status._replace(stale=status.stale or status.age_days > _MAX_PRICE_AGE_DAYS)


def _match_holdings(holdings: Mapping[str, float], symbols: Sequence[str]) -> tuple[FloatArray, list[UnknownHolding]]:
    """Return the quantity held of each of `symbols`, matched in any letter case, and the other `holdings`."""
    indices = {symbol.casefold(): index for index, symbol in enumerate(symbols)}
    indices |= {symbol: index for index, symbol in enumerate(symbols)}
    quantities = np.zeros(len(symbols))
    matched_names: dict[int, str] = {}
    unknown_holdings = []
    for name, quantity in holdings.items():
        index = indices.get(name, indices.get(name.casefold()))
        if index is None:
            if quantity:
                unknown_holdings.append(UnknownHolding(symbol=name, quantity=quantity))
        elif matched_names.setdefault(index, name) != name:
            raise DataError(f"the holdings list both {matched_names[index]} and {name}. Keep one row per symbol.")
        else:
            quantities[index] = quantity
    return quantities, unknown_holdings


def _build_order(position: SymbolPosition, signed_quantity: float) -> Order:
    return Order(
        symbol=position.price.symbol,
        side="buy" if signed_quantity > 0 else "sell",
        quantity=_to_plain_number(abs(signed_quantity)),
        price=position.price.close,
        value=abs(signed_quantity) * position.price.close,
        target_weight=position.position.target_weight,
        reason=_explain_order(position),
        stop_price=position.position.stop_price,
        take_profit_price=position.position.take_profit_price,
        date=position.price.date,
        stale=position.price.stale,
    )


def _explain_order(position: SymbolPosition) -> str:
    """Return why the backtest trades; where a new target is the cause, the reason for that target."""
    reason = position.position.reason
    return {"hold": RECONCILE_REASON, "signal": position.reason}.get(reason, reason)


def _build_position(position: SymbolPosition, held_quantity: float, quantity: float, equity: float) -> PlannedPosition:
    return PlannedPosition(
        symbol=position.price.symbol,
        held_quantity=_to_plain_number(held_quantity),
        quantity=_to_plain_number(quantity),
        price=position.price.close,
        weight=quantity * position.price.close / equity if quantity else 0.0,
        target_weight=position.position.target_weight,
        stop_price=position.position.stop_price,
        take_profit_price=position.position.take_profit_price,
        date=position.price.date,
        stale=position.price.stale,
    )


def _to_plain_number(quantity: float) -> float:
    """Return `quantity` as an int if it is integral, so that JSON and CSV show no decimal point."""
    return int(quantity) if quantity.is_integer() else quantity
