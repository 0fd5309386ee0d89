"""The orders as terminal tables and as CSV."""

import csv
import io

from marules._internal.text import escape_csv_formula
from marules.report.blocks import Paragraph, Table
from marules.report.formats import MISSING, format_percent, format_price
from marules.results.orders import Order, OrderReport, PlannedPosition

_FILL_TIMES = frozendict({"next-open": "the next open", "close": "this close", "next-close": "the next close"})


def build_orders_output(report: OrderReport) -> list[Paragraph | Table]:
    """Return the orders, the positions after them, the cash balance, the notes and the warnings."""
    blocks: list[Paragraph | Table] = []
    if report["orders"]:
        blocks.append(_build_order_table(report))
    else:
        blocks.append(Paragraph(f"No orders for {report['strategy']}.", bold=True))
    positions = [position for position in report["positions"] if position["quantity"] or position["target_weight"]]
    if positions:
        blocks.append(_build_position_table(positions))
    cash = f"{report['cash_before']:z,.2f} now, {report['cash_after']:z,.2f} after"
    blocks.append(Paragraph(f"\nCash: {cash}. Estimated costs: {report['costs']:,.2f}."))
    blocks += [Paragraph(f"Note: {note}") for note in report["notes"]]
    return blocks + [Paragraph(warning, bold=True) for warning in report["warnings"]]


def format_orders_csv(report: OrderReport) -> str:
    """Return the orders as CSV text with a header row."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list(Order.__annotations__), lineterminator="\n")
    writer.writeheader()
    writer.writerows({**order, "symbol": escape_csv_formula(order["symbol"])} for order in report["orders"])
    return buffer.getvalue()


def _build_order_table(report: OrderReport) -> Table:
    header = ["Side", "Symbol", "Reason", "Quantity", "Price", "Value", "Target"]
    rows = [
        [
            order["side"],
            order["symbol"],
            order["reason"],
            _format_quantity(order["quantity"]),
            format_price(order["price"]),
            f"{order['value']:,.2f}",
            format_percent(order["target_weight"]),
        ]
        for order in report["orders"]
    ]
    last_date = max(position["date"] for position in report["positions"])
    title = f"Orders for {_FILL_TIMES[report['fill']]}: {report['strategy']}, as of {last_date}"
    return Table(title, header, rows, "Prices are the last closes. No order has been sent.", text_column_count=3)


def _build_position_table(positions: list[PlannedPosition]) -> Table:
    columns = {
        "Symbol": [position["symbol"] for position in positions],
        "Quantity": [_format_quantity(position["quantity"]) for position in positions],
        "Weight": [format_percent(position["weight"]) for position in positions],
        "Target": [format_percent(position["target_weight"]) for position in positions],
    }
    levels = {
        "Stop": [position["stop_price"] for position in positions],
        "Take profit": [position["take_profit_price"] for position in positions],
    }
    for heading, prices in levels.items():
        if any(prices):
            columns[heading] = [format_price(price) if price else MISSING for price in prices]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table("Positions after the orders", list(columns), rows, text_column_count=1)


def _format_quantity(quantity: float) -> str:
    return f"{quantity:,.6f}".rstrip("0").removesuffix(".")
