"""`marules.orders`, and the operation behind it and the command."""

import logging
from collections.abc import Mapping
from typing import Any, Unpack

import pandas as pd

from marules._internal.progress import ProgressCallback, ignore_progress
from marules.api.decorators import expose_options
from marules.config import keywords
from marules.config.aliases import Sources, Strategy
from marules.config.command import Command
from marules.config.options import get_defaults
from marules.config.resolution import resolve_keywords
from marules.config.study import assemble_study
from marules.errors import OptionError
from marules.results.orders import Order, OrderReport
lazy from marules.engine.live.orders import OrderRequest, plan_orders

_logger = logging.getLogger("marules")


@expose_options(Command.ORDERS)
def orders(
    source: Sources | None = None,
    strategy: Strategy | None = None,
    *,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[keywords.OrdersKeywords],
) -> pd.DataFrame:
    """Return what to buy and sell so as to hold what the backtest holds after its next fill, a row per order.

    Sales come first. `.attrs` holds the other keys of `marules orders --json`; its `warnings` are also logged.
    """
    values = resolve_keywords(Command.ORDERS, {"sources": source, "strategy": strategy, **options})
    report = compute_orders(values, progress)
    for warning in report["warnings"]:
        _logger.warning(warning)
    table = pd.DataFrame(report["orders"], columns=list(Order.__annotations__))
    table.attrs = {key: value for key, value in report.items() if key != "orders"}
    return table.astype({"stop_price": float, "take_profit_price": float})


def compute_orders(values: Mapping[str, Any], progress: ProgressCallback) -> OrderReport:
    """Return the orders for the study and the account in the resolved options `values`."""
    options = get_defaults(Command.ORDERS) | dict(values)
    if options["capital"] is None:
        raise OptionError("orders need the value of the whole account, holdings included. Pass --capital 100000.")
    request = OrderRequest(options["capital"], options["holdings"], options["fractional"], options["min_order"])
    return plan_orders(assemble_study(values), request, progress)
