"""Simulates every rule of a signal matrix on one asset."""

import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parallel import get_thread_count, parallel_map
from marules.rules import SignalMatrix
from marules.trading.account import AccountOutput, SimulationResult, find_change_indices, run_account, simulate_orders
from marules.trading.account_kernels import Orders
from marules.trading.market import Market
from marules.trading.metric_kernels import STATISTIC_COUNT
from marules.trading.policy import PositionPolicy
from marules.trading.sweep_kernels import write_rule_orders

EQUITY_SAMPLE_COUNT = 250

_MAX_CHUNK_VALUES = 4_000_000  # returns in memory at once
_CACHED_CHUNK_VALUES = 500_000  # returns that stay in the processor cache until they are read
_MIN_CHUNK_ROWS = 4
_MIN_VALUES_PER_TASK = 1_000_000


class RuleSweep:
    """The rules of `signals`, which has a row per value of `close`, traded on `market` under `policy`.

    On signals of ±1, a policy reduces to its bearish position and its sizes.
    """

    def __init__(self, market: Market, signals: SignalMatrix, policy: PositionPolicy, close: pd.Series) -> None:
        self.market = market
        self.policy = policy
        self.decision_signals = signals.slice_from(market.first_decision_index)
        self._drift_limit = policy.get_drift_limit()
        sizes = policy.compute_sizes(close, market.decision_count)
        self._resize_indices = find_change_indices(sizes)
        self._sizes = sizes[self._resize_indices]
        self._sampled_statistics: FloatArray | None = None  # with the columns of `sample_equity`

    @cached_property
    def statistics(self) -> FloatArray:
        """The account's statistics, with a row per rule."""
        if self._sampled_statistics is None:
            return self._compute_statistics(sample_count=0)
        return self._sampled_statistics[:, :STATISTIC_COUNT]

    @property
    def mean_order_count(self) -> int:
        """An upper bound on the mean number of orders per rule."""
        return len(self.decision_signals.edges) // self.decision_signals.rule_count + len(self._sizes)

    def sample_equity(self) -> tuple[IndexArray, FloatArray]:
        """Return up to EQUITY_SAMPLE_COUNT evenly spaced indices into `market.dates`, and each rule's equity there."""
        if self._sampled_statistics is None:
            self._sampled_statistics = self._compute_statistics(self._sample_count)
        bar_indices = np.arange(1, self._sample_count + 1) * len(self.market) // self._sample_count
        return bar_indices, self._sampled_statistics[:, STATISTIC_COUNT:]

    def simulate_rule(self, index: int) -> SimulationResult:
        orders = self.build_orders(slice(index, index + 1))
        return simulate_orders(self.market, self.market.execution, self._drift_limit, orders)

    def iterate_returns(self) -> Iterator[tuple[slice, FloatArray]]:
        """Yield consecutive slices of the rules with their returns (rules x bars).

        The same simulations give the statistics and the equity samples, which are kept.
        """
        statistics = []
        chunk_size = max(_CACHED_CHUNK_VALUES // len(self.market), _MIN_CHUNK_ROWS)
        rule_slices = _split_range(self.decision_signals.rule_count, chunk_size)
        outputs = parallel_map(
            partial(self._run_rules, keep_returns=True, sample_count=self._sample_count), rule_slices
        )
        for rule_slice, output in zip(rule_slices, outputs, strict=True):
            statistics.append(output.statistics)
            yield rule_slice, output.returns
        self._sampled_statistics = np.concatenate(statistics)

    def count_hits(self) -> FloatArray:
        """Return each rule's number of scored bars whose label equals its signal at the previous close."""
        unused_rows = np.zeros(self.market.execution.execution_lag - 1)
        next_labels = np.concatenate([unused_rows, self.market.labels, [0]])
        return (len(self.market) + self.decision_signals.dot(next_labels)) / 2

    def build_orders(self, rule_slice: slice) -> Orders:
        """Return the changes of target of the rules in `rule_slice`."""
        signals = self.decision_signals
        offsets = signals.offsets[rule_slice.start : rule_slice.stop + 1]
        edges = signals.edges[offsets[0] : offsets[-1]]
        max_order_count = len(edges) + len(self._sizes) * (len(offsets) - 1)
        order_offsets = np.empty(len(offsets), np.int64)
        decision_indices = np.empty(max_order_count, np.int64)
        targets = np.empty(max_order_count)
        order_count = write_rule_orders(
            (offsets - offsets[0], edges, len(signals)),
            self.policy.bearish_position,
            self._resize_indices,
            self._sizes,
            (order_offsets, decision_indices, targets),
        )
        return Orders(order_offsets, decision_indices[:order_count], targets[:order_count], targets[:order_count])

    @property
    def _sample_count(self) -> int:
        max_sample_count = max(_MAX_CHUNK_VALUES // self.decision_signals.rule_count, 2)
        return min(EQUITY_SAMPLE_COUNT, len(self.market), max_sample_count)

    def _compute_statistics(self, sample_count: int) -> FloatArray:
        rule_count = self.decision_signals.rule_count
        task_count = min(rule_count * len(self.market) // _MIN_VALUES_PER_TASK + 1, 2 * get_thread_count())
        rules_per_task = min(math.ceil(rule_count / task_count), 8 * _compute_chunk_size(len(self.market)))

        def compute_rows(rule_slice: slice) -> FloatArray:
            return self._run_rules(rule_slice, sample_count=sample_count).statistics

        return np.concatenate(list(parallel_map(compute_rows, _split_range(rule_count, rules_per_task))))

    def _run_rules(self, rule_slice: slice, keep_returns: bool = False, sample_count: int = 0) -> AccountOutput:
        return run_account(
            self.market,
            self.market.execution,
            self._drift_limit,
            self.build_orders(rule_slice),
            keep_returns=keep_returns,
            sample_count=sample_count,
        )


def split_into_chunks(row_count: int, bar_count: int) -> list[slice]:
    """Split `row_count` series of `bar_count` returns into slices that each take little memory."""
    return _split_range(row_count, _compute_chunk_size(bar_count))


def _compute_chunk_size(bar_count: int) -> int:
    return max(_MAX_CHUNK_VALUES // bar_count, _MIN_CHUNK_ROWS)


def _split_range(length: int, slice_length: int) -> list[slice]:
    return [slice(start, start + slice_length) for start in range(0, length, slice_length)]
