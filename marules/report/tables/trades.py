"""The trades and the worst drawdowns of the first-ranked strategy."""

from marules.report.asset_view import AssetView
from marules.report.blocks import Table
from marules.report.formats import format_integer, format_percent, format_price


def build_drawdown_table(view: AssetView) -> Table | None:
    rows = [
        [
            drawdown["peak"],
            drawdown["trough"],
            drawdown["recovery"] or "not yet",
            format_percent(drawdown["depth"]),
            format_integer(drawdown["days"]),
        ]
        for drawdown in view.details["focus"]["drawdowns"]
    ]
    return Table("Worst drawdowns", ["Peak", "Trough", "Recovered", "Depth", "Days"], rows, "", 3) if rows else None


def build_trade_table(view: AssetView, max_count: int, zoomable: bool = False) -> Table | None:
    """Return the latest `max_count` trades. If `zoomable`, each row that the price chart covers links to it."""
    focus = view.details["focus"]
    trades = focus.get("trades", [])[-max_count:]
    if not trades:
        return None
    reference_price = min(trade["entry_price"] for trade in trades)
    rows = [
        [
            trade["entry"],
            trade["exit"],
            trade["side"],
            format_percent(trade["return"], 2),
            format_integer(trade["bars"]),
            format_price(trade["entry_price"], reference_price),
            format_price(trade["exit_price"], reference_price),
            trade["reason"].replace("-", " "),
        ]
        for trade in trades
    ]
    caption = "Returns are after costs."
    if len(trades) < focus["trade_count"]:
        trade_count = format_integer(focus["trade_count"])
        caption += f" These are the latest {len(trades)} of {trade_count} trades; trades.csv has them all."
    zoom_ranges = []
    if zoomable:
        first_date = focus["price"]["dates"][0]
        zoom_ranges = [(trade["entry"], trade["exit"]) if trade["entry"] >= first_date else None for trade in trades]
        caption += " Click a row to see that trade on the price chart."
    header = ["Entry", "Exit", "Side", "Return", "Bars", "Entry price", "Exit price", "Closed by"]
    return Table("Trades", header, rows, caption, 3, zoom_ranges=zoom_ranges)
