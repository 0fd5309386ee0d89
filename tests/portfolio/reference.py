"""A plain portfolio account that steps date by date, as a reference for the kernel."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from tests.trading.reference import find_stop_price


@dataclass
class ReferenceAsset:
    bars: dict  # open, high, low and close by date, for the bars that are not halted
    last_date: pd.Timestamp  # after which it is delisted
    cost: float
    holding_cost: float
    close: float = 0.0
    units: float = 0.0
    profit: float = 0.0
    weight: float = 0.0  # of the latest fill
    order: float = 0.0
    is_forced: bool = False
    is_stopped: bool = False
    has_new_side: bool = False
    entry_price: float = 0.0
    best_price: float = 0.0


class ReferencePortfolio:
    def __init__(self, panel, safe_index=-1):
        self.execution = panel.execution
        self.cash_rate = panel.cash_rate
        self.cash = 1.0
        self.assets = []
        for asset in panel.assets:
            bars = asset.bars[asset.bars["volume"] != 0][["open", "high", "low", "close"]]
            prices = dict(zip(bars.index, bars.to_numpy(), strict=True))
            costs = asset.execution.total_cost_rate, asset.execution.holding_cost
            last_date = asset.bars.index[-1]
            last_date = last_date if (panel.dates[-1] - last_date).days > 4 else pd.Timestamp.max
            self.assets.append(ReferenceAsset(prices, last_date, *costs, asset.bars["close"].iloc[0]))
        self.safe_asset = self.assets[safe_index] if safe_index >= 0 else None
        self.has_exit = False

    def get_equity(self):
        return self.cash + sum(asset.units * asset.close for asset in self.assets)

    def trade_units(self, asset, units, price):
        payment = (units - asset.units) * price + asset.cost * abs(units - asset.units) * price
        if units * asset.units <= 0:
            asset.entry_price = asset.best_price = price
        self.cash -= payment
        asset.profit -= payment
        asset.units = units

    def close_position(self, asset, price):
        self.has_exit |= asset.units != 0
        self.trade_units(asset, 0.0, price)
        asset.weight = 0.0
        asset.is_forced = False

    def fill_orders(self, prices):
        """Fill the orders of the assets that have a price in `prices`, which is keyed by index."""
        marks = [prices.get(index, asset.close) for index, asset in enumerate(self.assets)]
        values = [asset.units * mark for asset, mark in zip(self.assets, marks, strict=True)]
        is_due = [asset.is_forced or asset.order != asset.weight for asset in self.assets]
        traded = [index for index in prices if is_due[index]]

        def get_target_value(index, equity):
            if self.assets[index] is self.safe_asset:
                others = [other for other in range(len(values)) if other != index]
                return max(equity - sum(get_target_value(other, equity) for other in others), 0)
            return self.assets[index].order * equity if is_due[index] else values[index]

        def compute_residual(equity):
            costs = [self.assets[index].cost * abs(get_target_value(index, equity) - values[index]) for index in traded]
            return self.cash + sum(values) - sum(costs) - equity

        equity = brentq(compute_residual, 0, 1e3, xtol=1e-15)
        for index, value in [(index, get_target_value(index, equity)) for index in traded]:
            asset = self.assets[index]
            self.trade_units(asset, value / marks[index], marks[index])
            asset.weight = asset.order
        for index in prices:
            self.assets[index].is_forced = self.assets[index].has_new_side = False

    def fill_at_close(self, date):
        tradable = [index for index, asset in enumerate(self.assets) if date in asset.bars and date != asset.last_date]
        self.fill_orders({index: self.assets[index].close for index in tradable})

    def accrue_financing(self, years):
        execution = self.execution
        if execution.futures:
            self.cash += self.get_equity() * self.cash_rate * years
        else:
            self.cash *= 1 + (self.cash_rate + execution.margin_rate * (self.cash < 0)) * years
        for asset in self.assets:
            rate = asset.holding_cost + execution.borrow_rate * (asset.units < 0)
            fee = abs(asset.units) * asset.close * rate * years
            self.cash -= fee
            asset.profit -= fee

    def apply_stops(self, date):
        for asset in self.assets:
            if asset.units and date in asset.bars and asset is not self.safe_asset:
                side, bar = np.sign(asset.units), asset.bars[date]
                price = find_stop_price(self.execution, side, asset.entry_price, asset.best_price, bar)
                asset.best_price = side * max(side * asset.best_price, np.nanmax(side * bar))
                if price is not None:
                    self.close_position(asset, price)
                    if not asset.has_new_side:
                        asset.is_stopped, asset.order = True, 0.0

    def decide_orders(self, date, targets, previous_targets, shares, is_rebalance, max_drift):
        equity = self.get_equity()
        has_change = is_rebalance or self.has_exit or any(targets != previous_targets)
        for index, asset in enumerate(self.assets):
            if np.sign(targets[index]) != np.sign(previous_targets[index]) or (is_rebalance and not shares[index]):
                asset.is_stopped, asset.has_new_side = False, True
            asset.order = 0.0 if asset.is_stopped or date >= asset.last_date else shares[index] * targets[index]
            if is_rebalance:
                asset.is_forced = asset.order != 0
            if asset.weight and abs(asset.units * asset.close / equity / asset.weight - 1) > max_drift:
                asset.is_forced = has_change = True
        if self.safe_asset and has_change:
            is_due = any(asset.is_forced or asset.order != asset.weight for asset in self.assets)
            self.safe_asset.is_forced = is_rebalance or self.has_exit or is_due
        self.has_exit = False


def simulate_reference_portfolio(panel, targets, shares_by_row, max_drift=np.inf, safe_index=-1):
    """Return the equity on each date of `panel`, and each asset's profit. `targets` is dates x assets."""
    account = ReferencePortfolio(panel, safe_index)
    fill, dates = panel.execution.fill, list(pd.DatetimeIndex(panel.dates))
    equity, shares = [], None
    for row, date in enumerate(dates):
        if row > panel.start_row:
            account.accrue_financing((date - dates[row - 1]).days / 365)
        if row and fill == "next-open":
            opens = {index: asset.bars[date][0] for index, asset in enumerate(account.assets) if date in asset.bars}
            account.fill_orders({index: price for index, price in opens.items() if not np.isnan(price)})
        account.apply_stops(date)
        for asset in account.assets:
            asset.close = asset.bars[date][3] if date in asset.bars else asset.close
            if date in (dates[-1], asset.last_date):
                account.close_position(asset, asset.close)
                asset.order = 0.0
        if fill == "next-open":
            account.fill_at_close(date)
        equity.append(account.get_equity())
        if date == dates[-1]:
            break
        if fill == "next-close":
            account.fill_at_close(date)
        shares = shares_by_row.get(row, shares)
        previous_targets = targets[row - 1] if row else np.zeros(len(account.assets))
        account.decide_orders(date, targets[row], previous_targets, shares, row in shares_by_row, max_drift)
        if fill == "close":
            account.fill_at_close(date)
    return np.array(equity[panel.start_row :]), [asset.profit for asset in account.assets]
