"""Charts of one strategy's trading: the price with its trades, and the position."""

from bisect import bisect_left
from collections.abc import Sequence

from marules.report.asset_view import AssetView
from marules.report.blocks import Chart
from marules.report.charts.time_series import Line, TimeSeriesPlot, describe_downsampling
from marules.report.formats import format_integer
from marules.report.palette import MOVING_AVERAGE_COLORS, MUTED_COLOR, TEXT_COLOR
from marules.results.details import FocusDetails, TradeRecord

_INITIAL_TRADE_COUNT = 40  # more markers would hide the price


def build_price_chart(view: AssetView) -> Chart | None:
    focus = view.details["focus"]
    if "price" not in focus:
        return None
    dates = focus["price"]["dates"]
    (_, closes), *averages = focus["price"]["series"].items()
    lines = [
        Line(label, color, dates, values)
        for (label, values), color in zip(averages, MOVING_AVERAGE_COLORS, strict=False)
    ]
    lines.append(Line("close", MUTED_COLOR, dates, closes, "thin"))
    trades = _get_marked_trades(focus)
    if trades:
        lines += _build_trade_markers(trades, view.get_color(focus["name"]))

    captions = ["Adjusted prices, on a log scale."]
    shown_count = min(len(trades), _INITIAL_TRADE_COUNT)
    if not trades:
        captions.append("The strategy never traded.")
    elif shown_count < focus["trade_count"]:
        captions.append(
            f"The view starts at the latest {shown_count} of {format_integer(focus['trade_count'])} trades."
        )
    if shown_count < len(trades) < focus["trade_count"]:
        captions.append(f"Only the latest {len(trades)} are marked.")
    captions += describe_downsampling(focus["price"], _count_covered_bars(view))
    plot = TimeSeriesPlot(lines, scale="log", start=_find_initial_date(focus))
    title = "Price, moving averages and trades" if averages else "Price and trades"
    return plot.to_chart("price", title, " ".join(captions), 2.0)


def build_position_chart(view: AssetView) -> Chart | None:
    focus = view.details["focus"]
    if "position" not in focus:
        return None
    position, price_dates = focus["position"], focus["price"]["dates"]
    ((name, targets),) = position["series"].items()
    line = Line(view.get_label(name), view.get_color(name), position["dates"], targets, "step")
    captions = ["The target weight, decided at each close; below zero is short."]
    if (shown_count := len(position["dates"])) < (change_count := position.get("bar_count", 0)):
        captions.append(
            f"These are the latest {shown_count:,} of {change_count:,} changes; positions.csv has them all."
        )
    has_every_bar = not describe_downsampling(focus["price"], _count_covered_bars(view))
    bar_dates = price_dates[bisect_left(price_dates, position["dates"][0]) :] if has_every_bar else []
    initial_date = _find_initial_date(focus)
    start = initial_date if initial_date and initial_date > position["dates"][0] else None
    plot = TimeSeriesPlot([line], scale="percent", start=start, bar_dates=bar_dates)
    return plot.to_chart("position", "Position", " ".join(captions), 0.8)


def _get_marked_trades(focus: FocusDetails) -> list[TradeRecord]:
    return focus["trades"][-focus["marked"] :] if focus["marked"] else []


def _find_initial_date(focus: FocusDetails) -> str | None:
    """Return the date of the bar before the latest `_INITIAL_TRADE_COUNT` trades, if there are earlier trades."""
    trades = _get_marked_trades(focus)
    if len(trades) <= _INITIAL_TRADE_COUNT:
        return None
    first_entry = trades[-_INITIAL_TRADE_COUNT]["entry"]
    return max((date for date in focus["price"]["dates"] if date < first_entry), default=None)


def _count_covered_bars(view: AssetView) -> int:
    """Return a lower bound on the bars that the price chart spans, for a saved run that did not record them."""
    focus = view.details["focus"]
    if focus["marked"] == focus["trade_count"]:
        return view.summary["bars"]
    return sum(trade["bars"] for trade in _get_marked_trades(focus))


def _build_trade_markers(trades: Sequence[TradeRecord], buy_color: str) -> list[Line]:
    buys, sells = [], []
    for trade in trades:
        entry, exit_ = (trade["entry"], trade["entry_price"]), (trade["exit"], trade["exit_price"])
        buys.append(entry if trade["side"] == "long" else exit_)
        sells.append(exit_ if trade["side"] == "long" else entry)
    return [
        Line("buy", buy_color, [date for date, _ in buys], [price for _, price in buys], "buy"),
        Line("sell", TEXT_COLOR, [date for date, _ in sells], [price for _, price in sells], "sell"),
    ]
