"""A plain single-asset account that steps bar by bar, as a reference for the kernel."""

import numpy as np

from marules.trading.step_kernels import DriftLimit


def find_stop_price(execution, side, entry_price, best_price, bar):
    """Return the price at which a stop closes a position on `side` within `bar` (open, high, low, close), or None."""
    open_price, close = bar[0], bar[3]
    prices = [price for price in bar if not np.isnan(price)]
    get_worse, get_better = (min, max) if side > 0 else (max, min)
    stop_level = -side * np.inf
    if execution.stop_loss:
        stop_level = entry_price * (1 - side * execution.stop_loss)
    if execution.trailing_stop:
        stop_level = get_better(stop_level, best_price * (1 - side * execution.trailing_stop))
    profit_level = entry_price * (1 + side * execution.take_profit) if execution.take_profit else side * np.inf
    if side * (open_price - stop_level) <= 0 or side * (open_price - profit_level) >= 0:
        return open_price
    if side * (get_worse(prices) - stop_level) <= 0:
        return get_worse(stop_level, close) if np.isnan(open_price) else stop_level
    if side * (get_better(prices) - profit_level) >= 0:
        return get_better(profit_level, get_worse(prices))
    return None


class ReferenceAccount:
    def __init__(self, execution):
        self.execution = execution
        self.cash = 1.0
        self.units = self.target = self.stopped_side = 0.0
        self.trade_count = 0
        self.entry_price = self.best_price = None
        self.is_ruined = False

    def get_equity(self, price):
        return self.cash + self.units * price

    def declare_ruin(self):
        self.cash = self.units = self.target = 0.0
        self.is_ruined = True

    def trade_to_target(self, target, price):
        equity, held_value = self.get_equity(price), self.units * price
        cost = self.execution.total_cost_rate * (1 if target * equity > held_value else -1)
        if equity - self.execution.total_cost_rate * abs(held_value) <= 0:
            return self.declare_ruin()
        equity = (equity + cost * held_value) / (1 + cost * target)
        if target and target * self.target <= 0:
            self.trade_count += 1
            self.entry_price = self.best_price = price
        self.units, self.cash, self.target = target * equity / price, (1 - target) * equity, target

    def accrue_interest(self, cash_rate, years, previous_close):
        execution = self.execution
        value = self.units * previous_close
        if execution.futures:
            self.cash += (self.cash + value) * cash_rate * years
        else:
            self.cash *= 1 + (cash_rate + execution.margin_rate * (self.cash < 0)) * years
        self.cash -= (max(-value, 0) * execution.borrow_rate + abs(value) * execution.holding_cost) * years

    def apply_exits(self, bar):
        """Apply the stops, and ruin at the bar's worst price unless a stop came first."""
        side = np.sign(self.target)
        stop_price = find_stop_price(self.execution, side, self.entry_price, self.best_price, bar)
        worst_price = side * np.nanmin(side * bar)
        is_profit_within_bar = stop_price not in (None, bar[0]) and side * (stop_price - self.entry_price) > 0
        if (stop_price is None or is_profit_within_bar) and self.get_equity(worst_price) <= 0:
            self.declare_ruin()
        elif stop_price is not None:
            self.trade_to_target(0, stop_price)
            self.stopped_side = side
        else:
            self.best_price = side * max(side * self.best_price, np.nanmax(side * bar))


def simulate_reference(market, targets, drift_limit=DriftLimit(), is_halted=None):
    """Return the equity at each scored close, and the trade count. `targets` has a value for every bar."""
    execution, account = market.execution, ReferenceAccount(market.execution)
    bars = market.bars[["open", "high", "low", "close"]].to_numpy()
    years = market.bars.index.to_series().diff().dt.days.to_numpy() / 365
    is_halted = np.zeros(len(bars), bool) if is_halted is None else is_halted
    equity, last_index = [], len(bars) - 1
    pending_targets, has_drifted = [], False

    def decide_order(index):
        nonlocal has_drifted
        pending_targets.append(targets[index])
        if account.units and not (drift_limit.exempts_full_position and abs(account.target) == 1):
            weight = account.units * bars[index, 3] / account.get_equity(bars[index, 3])
            has_drifted |= abs(weight / account.target - 1) > drift_limit.max_drift

    def fill_order(index, price):
        nonlocal has_drifted
        if is_halted[index] or account.is_ruined:
            return
        if any(target * account.stopped_side <= 0 for target in pending_targets):
            account.stopped_side = 0
        target = 0 if account.stopped_side else pending_targets[-1]
        pending_targets.clear()
        if target != account.target or (has_drifted and target):
            account.trade_to_target(target, price)
        has_drifted = False

    if execution.fill == "next-close":
        decide_order(market.first_index - 2)
    for index in range(market.first_index, last_index + 1):
        open_price, close, previous_close = bars[index, 0], bars[index, 3], bars[index - 1, 3]
        if execution.fill == "next-close":
            fill_order(index - 1, previous_close)
        decide_order(index - 1)
        if execution.fill == "close":
            fill_order(index - 1, previous_close)
        account.accrue_interest(market.cash_rate, years[index], previous_close)
        if execution.fill == "next-open" and not np.isnan(open_price):
            fill_order(index, open_price)
        if account.target and not is_halted[index]:
            account.apply_exits(bars[index])
        if index == last_index:
            account.trade_to_target(0, close)
        elif execution.fill == "next-open" and np.isnan(open_price):
            fill_order(index, close)
        equity.append(account.get_equity(close))
    return np.array(equity), account.trade_count
