"""The warnings and notes that accompany a list of orders."""

from collections.abc import Sequence

from marules._internal.text import format_count, format_name_list
from marules.engine.live.next_positions import SymbolPosition
from marules.portfolio.orders import Account
from marules.results.orders import PlannedPosition, UnknownHolding

_MAX_UNEXPLAINED_DEBT = 0.1  # a fraction of the capital; an overnight gap explains a smaller negative cash balance


def warn_of_stale_prices(positions: Sequence[SymbolPosition]) -> list[str]:
    """Return a warning for each date on which the stale prices among `positions` end."""
    symbols_by_date: dict[tuple[str, int], list[str]] = {}
    for position in positions:
        if position.price.stale:
            symbols_by_date.setdefault((position.price.date, position.price.age_days), []).append(position.price.symbol)
    return [
        f"Stale prices: the last bar of {format_name_list(symbols)} is of {last_date}, {format_count(age_days, 'day')}"
        " ago. Update the prices before trading."
        for (last_date, age_days), symbols in symbols_by_date.items()
    ]


def warn_of_unknown_holdings(holdings: Sequence[UnknownHolding]) -> list[str]:
    """Return a warning if there are `holdings` that the study does not trade."""
    if not holdings:
        return []
    symbols = format_name_list([holding["symbol"] for holding in holdings])
    return [
        f"Unknown holdings: the study does not trade {symbols}, so there is no price and no order. Their value is"
        " counted as cash: sell them first, or subtract it from the capital."
    ]


def warn_of_debt(account: Account, backtest_exposure: float) -> list[str]:
    """Warn if `account` has borrowed much more than the backtest, which suggests that its capital is only the cash."""
    cash = account.compute_cash()
    if cash >= (min(1 - backtest_exposure, 0) - _MAX_UNEXPLAINED_DEBT) * account.capital:
        return []
    return [
        f"The holdings are worth {account.capital - cash:,.2f}, more than the capital of {account.capital:,.2f}. The"
        " capital must be the value of the whole account, holdings included."
    ]


def describe_unaffordable_units(positions: Sequence[PlannedPosition], min_order: float) -> list[str]:
    """Return a note if a target above the fraction `min_order` rounds to zero units in `positions`."""
    symbols = [
        position["symbol"]
        for position in positions
        if not position["quantity"] and abs(position["target_weight"]) > min_order
    ]
    if not symbols:
        return []
    return [f"The target for {format_name_list(symbols)} is less than one unit. Use fractional units or more capital."]


def merge_price_notes(positions: Sequence[SymbolPosition]) -> list[str]:
    """Return each distinct note on the prices once, with the symbols to which it applies."""
    symbols_by_note: dict[str, list[str]] = {}
    for position in positions:
        for note in position.price.notes:
            symbols_by_note.setdefault(note, []).append(position.price.symbol)
    return [f"{format_name_list(symbols)}: {note}" for note, symbols in symbols_by_note.items()]
