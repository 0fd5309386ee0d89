"""Groups the fill log into round trips."""

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.jit import compile_kernel
from marules.trading.account_kernels import EQUITY_AFTER, EQUITY_BEFORE, PRICE, REASON, TIME, UNITS, PriceArrays
from marules.trading.step_kernels import compile_step

VALUE_COLUMNS = (
    *("entry_price", "exit_price", "size", "gross", "costs", "financing", "profit", "return"),
    *("worst_excursion", "best_excursion", "idle_interest"),
)


@compile_step
def _sum_fills(fills: FloatArray, entry_index: int) -> tuple[int, float, float]:
    """Return the index of the fill that closes the trade opened at `entry_index`, its gross profit and its costs."""
    index = entry_index
    gross = 0.0
    costs = fills[index, EQUITY_BEFORE] - fills[index, EQUITY_AFTER]
    while fills[index, UNITS]:
        index += 1
        gross += fills[index - 1, UNITS] * (fills[index, PRICE] - fills[index - 1, PRICE])
        if fills[index, EQUITY_BEFORE] < 0:
            gross -= fills[index, EQUITY_BEFORE]  # the account loses no more than its equity
        else:
            costs += fills[index, EQUITY_BEFORE] - fills[index, EQUITY_AFTER]
    return index, gross, costs


@compile_step
def _find_price_range(prices: PriceArrays, entry_fill: FloatArray, exit_fill: FloatArray) -> tuple[float, float]:
    """Return the lowest and highest of the two fill prices and of the bars held throughout."""
    lowest = min(entry_fill[PRICE], exit_fill[PRICE])
    highest = max(entry_fill[PRICE], exit_fill[PRICE])
    for index in range(int(entry_fill[TIME] + 1) // 2, int(exit_fill[TIME] + 1) // 2):
        close = prices.close[index]
        lowest = min(lowest, prices.low[index] if prices.low[index] < close else close)
        highest = max(highest, prices.high[index] if prices.high[index] > close else close)
    return lowest, highest


@compile_kernel(error_model="numpy")
def write_round_trips(
    prices: PriceArrays, fills: FloatArray, final_equity: float, indices: IndexArray, values: FloatArray
) -> None:
    """Write a column per trade: its entry bar, exit bar and exit reason to `indices`, and VALUE_COLUMNS to `values`."""
    entry_index = 0
    for trade in range(values.shape[1]):
        exit_index, gross, costs = _sum_fills(fills, entry_index)
        entry_fill = fills[entry_index]
        exit_fill = fills[exit_index]
        entry_index = exit_index + 1

        entry_price = entry_fill[PRICE]
        entry_equity = entry_fill[EQUITY_BEFORE]
        profit = exit_fill[EQUITY_AFTER] - entry_equity
        financing = profit - gross + costs
        next_equity = fills[entry_index, EQUITY_BEFORE] if entry_index < len(fills) else final_equity
        idle_interest = next_equity - exit_fill[EQUITY_AFTER] + (0 if trade else entry_equity - 1)
        lowest, highest = _find_price_range(prices, entry_fill, exit_fill)
        side = 1.0 if entry_fill[UNITS] > 0 else -1.0
        return_at_low = side * (lowest / entry_price - 1)
        return_at_high = side * (highest / entry_price - 1)

        indices[0, trade] = int(entry_fill[TIME]) // 2
        indices[1, trade] = int(exit_fill[TIME]) // 2
        indices[2, trade] = exit_fill[REASON]
        row = (
            entry_price,
            exit_fill[PRICE],
            entry_fill[UNITS] * entry_price / entry_fill[EQUITY_AFTER],
            gross,
            costs,
            financing if abs(financing) > 1e-13 * entry_equity else 0.0,
            profit,
            profit / entry_equity,
            min(return_at_low, return_at_high),
            max(return_at_low, return_at_high),
            idle_interest,
        )
        for column in range(len(row)):
            values[column, trade] = row[column]
