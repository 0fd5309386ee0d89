"""Builds the chart data that needs one asset's prices and fills."""

from typing import cast

import numpy as np

from marules import rules
from marules._internal.arrays import FloatArray
from marules._internal.serialization import to_jsonable
from marules.engine.asset.preparation import PreparedAsset
from marules.engine.strategy_result import AssetStrategyResult
from marules.engine.time_series import build_chart, build_step_chart, format_timestamps
from marules.results.details import TradeDetails, TradeRecord
from marules.trading.trades import compute_trade_columns

_MAX_LISTED_TRADES = 500
_MAX_LISTED_TRADES_OF_MANY_ASSETS = 100


def build_trade_details(asset: PreparedAsset, strategy: AssetStrategyResult, every_bar: bool) -> TradeDetails:
    """Return the latest trades of `strategy`, with price and position charts at `every_bar` or downsampled."""
    dates = asset.market.dates
    columns = compute_trade_columns(strategy.simulation)
    trades = _list_latest_trades(columns, _MAX_LISTED_TRADES if every_bar else _MAX_LISTED_TRADES_OF_MANY_ASSETS)
    lines = {name: values[-len(dates) :] for name, values in _compute_price_lines(asset, strategy).items()}
    return {
        "price": build_chart(dates, lines, every_bar),
        "position": build_step_chart(dates[1:], strategy.name, strategy.simulation.targets, every_bar),
        "trades": trades,
        "trade_count": len(columns["side"]),
        "marked": len(trades),
    }


def _compute_price_lines(asset: PreparedAsset, strategy: AssetStrategyResult) -> dict[str, FloatArray]:
    """Return the close and, if `strategy` is a rule, its moving averages."""
    close = asset.close.to_numpy()
    lines = {"close": close}
    if isinstance(rule := strategy.source, rules.Rule):
        for length in rule.average_lengths:
            if length > 1:
                lines[f"{rule.average} {length}"] = rules.average(rule.average, close, length)
    return lines


def _list_latest_trades(columns: dict[str, np.ndarray], max_count: int) -> list[TradeRecord]:
    latest = {}
    for key, values in columns.items():
        serialize = format_timestamps if key in ("entry", "exit") else to_jsonable
        latest[key] = serialize(values[-max_count:])
    return [cast(TradeRecord, dict(zip(latest, row, strict=True))) for row in zip(*latest.values(), strict=True)]
