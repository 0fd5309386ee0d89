"""Places the assets' own targets on a portfolio's calendar."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules.portfolio.decision_kernels import TargetChanges
from marules.trading.account_kernels import Orders


class AssetOrders(NamedTuple):
    """One asset's `orders` for some strategies, and the panel row of each of its decisions."""

    asset_index: int
    orders: Orders
    decision_rows: IndexArray


def merge_orders(assets: Sequence[AssetOrders], row_count: int) -> list[TargetChanges]:
    """Return, for each strategy, the changes of target of all `assets` in the order of their rows."""
    strategy_count = len(assets[0].orders.offsets) - 1
    strategy_starts = np.arange(strategy_count) * row_count
    keys = np.concatenate(
        [
            np.repeat(strategy_starts, np.diff(orders.offsets)) + rows[orders.decision_indices]
            for _, orders, rows in assets
        ]
    )
    order = np.argsort(keys, kind="stable")
    offsets = np.append(0, np.cumsum(np.bincount(keys, minlength=strategy_count * row_count)))
    order_counts = [len(asset.orders.targets) for asset in assets]
    asset_indices = np.repeat([asset.asset_index for asset in assets], order_counts)[order]
    targets = np.concatenate([asset.orders.targets for asset in assets])[order]
    signals = np.concatenate([asset.orders.signals for asset in assets])[order]
    return [
        TargetChanges(offsets[start : start + row_count + 1], asset_indices, targets, signals)
        for start in strategy_starts
    ]


def make_unit_targets(asset_indices: IndexArray, row_count: int) -> TargetChanges:
    """Return a target of 1, from the first row, for each of `asset_indices`."""
    offsets = np.full(row_count + 1, len(asset_indices))
    offsets[0] = 0
    ones = np.ones(len(asset_indices))
    return TargetChanges(offsets, asset_indices, ones, ones)


def sample_targets(changes: TargetChanges, rows: IndexArray, asset_count: int) -> FloatArray:
    """Return the targets in force at the sorted `rows`, as rows x assets."""
    start = changes.offsets[0]
    stop = changes.offsets[rows[-1] + 1]
    sample_indices = np.repeat(np.arange(len(rows)), np.diff(changes.offsets[rows + 1], prepend=start))
    latest_changes = np.zeros((len(rows), asset_count), np.int64)
    np.maximum.at(latest_changes, (sample_indices, changes.asset_indices[start:stop]), np.arange(1, stop - start + 1))
    np.maximum.accumulate(latest_changes, axis=0, out=latest_changes)
    return np.append(0.0, changes.targets[start:stop])[latest_changes]


def expand_shares(shares: FloatArray, rows: IndexArray, row_count: int) -> FloatArray:
    """Return the `shares` in force on each of `row_count` rows, given those decided at `rows`."""
    return shares if len(rows) == row_count else np.repeat(shares, np.diff(rows, append=row_count), axis=0)
