"""The altered price histories of the look-ahead audit. Each equals the original up to and including a cut."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules.errors import DataError

TRUNCATION = "cut off"

_PRICE_COLUMNS = ("open", "high", "low", "close", "adj close")
_JUMP_LOG_RETURN = 0.12  # large enough to flip most rules, and too small to be taken for a split


def check_audited_prices(prices: pd.DataFrame) -> None:
    """Check that `prices` are the bars of one asset, or closes with a column per symbol and NaN where one has none."""
    is_valid = isinstance(prices, pd.DataFrame) and prices.index.is_monotonic_increasing and prices.index.is_unique
    if is_valid and (close_column := _find_close_column(prices)) is not None:
        is_valid = (prices[close_column] > 0).all()
    elif is_valid:
        is_valid = all(dtype.kind in "iuf" for dtype in prices.dtypes) and not (prices <= 0).any(axis=None)
    if not is_valid:
        raise DataError(
            "an audit needs prices above 0 in time order: bars as marules.load returns them, or closes with a column"
            " per symbol."
        )


def generate_scenarios(
    prices: pd.DataFrame, cut_index: int, rng: np.random.Generator
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield `prices` truncated at `cut_index`, then twice with resampled later bars that jump and drift."""
    yield TRUNCATION, prices.iloc[: cut_index + 1]
    future_count = len(prices) - cut_index - 1
    close_column = _find_close_column(prices)
    if close_column is not None:
        for description, sign in (("replaced by a rally", 1), ("replaced by a fall", -1)):
            sampled_indices = rng.integers(1, len(prices), future_count)
            yield description, _replace_future_bars(prices, close_column, cut_index, sampled_indices, sign)
        return
    # Half of the symbols rally while the others fall, which also changes their ranks.
    signs = rng.permutation(np.resize([1.0, -1.0], prices.shape[1]))
    for sign in (1, -1):
        sampled_indices = rng.integers(1, len(prices), future_count)
        yield "replaced by rallies and falls", _replace_future_closes(prices, cut_index, sampled_indices, sign * signs)


def freeze_prices(prices: pd.DataFrame, cut_index: int) -> pd.DataFrame:
    """Return `prices` with the row `cut_index` repeated on every later date."""
    return prices.iloc[np.arange(len(prices)).clip(max=cut_index)].set_axis(prices.index)


def _find_close_column(prices: pd.DataFrame) -> Hashable | None:
    return next((name for name in prices.columns if str(name).lower() == "close"), None)


def _replace_future_bars(
    bars: pd.DataFrame, close_column: Hashable, cut_index: int, sampled_indices: IndexArray, sign: int
) -> pd.DataFrame:
    closes = bars[close_column].to_numpy(np.float64)
    future_factors = _simulate_closes(closes, cut_index, sampled_indices, sign) / closes[sampled_indices]
    factors = np.concatenate([np.ones(cut_index + 1), future_factors])
    scenario = bars.iloc[np.concatenate([np.arange(cut_index + 1), sampled_indices])].set_axis(bars.index)
    price_columns = [name for name in bars.columns if str(name).lower() in _PRICE_COLUMNS]
    scenario[price_columns] = scenario[price_columns].mul(factors, axis=0)
    return scenario


def _replace_future_closes(
    closes: pd.DataFrame, cut_index: int, sampled_indices: IndexArray, signs: FloatArray
) -> pd.DataFrame:
    filled = closes.ffill().bfill().to_numpy(np.float64)
    values = np.concatenate([filled[: cut_index + 1], _simulate_closes(filled, cut_index, sampled_indices, signs)])
    scenario = pd.DataFrame(values, closes.index, closes.columns).where(closes.notna())
    scenario.attrs = closes.attrs
    return scenario


def _simulate_closes(
    closes: FloatArray, cut_index: int, sampled_indices: IndexArray, signs: int | FloatArray
) -> FloatArray:
    """Continue `closes` with the returns of `sampled_indices`, plus a jump and a drift in the direction `signs`."""
    log_returns = np.log(closes[sampled_indices] / closes[sampled_indices - 1])
    log_returns += signs * min(0.01, 1 / len(sampled_indices)) - log_returns.mean(axis=0)
    log_returns[0] = signs * _JUMP_LOG_RETURN
    return closes[cut_index] * np.exp(log_returns.cumsum(axis=0))
