"""The stationary bootstrap of Politis and Romano, shared by all data-snooping tests.

All series are resampled along the same paths, which preserves their correlation. Long series are first summed into
cells of at most a quarter of a block, which leaves the distribution of a mean almost unchanged and bounds the work.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray, IndexArray
from marules._internal.limits import check_memory
from marules._internal.parallel import parallel_map
from marules._internal.parameter_checks import check_integers
from marules.errors import OptionError
from marules.trading.sharpe import compute_sharpe_ratio
from marules.validation.significance.bootstrap_kernels import (
    Float32Array,
    PathArray,
    accumulate_paths,
    convert_draws_to_cells,
)
from marules.validation.significance.moments import compute_sample_deviation, sum_segments

FACTOR_COUNT = 2

_MIN_CELLS = 500
_MIN_CELLS_PER_BLOCK = 4
_BATCH_SIZE = 128 - FACTOR_COUNT
_VECTOR_WIDTH = 32
_UNROLLED_STEPS = 4
_CACHE_LINE_BYTES = 64
_MIN_VARIANCE_RATIO = 0.1


class AggregatedSeries(NamedTuple):
    """A row per series: its demeaned sums over cells, and its mean and standard deviation (0 if constant) per bar."""

    cell_sums: FloatArray
    mean: FloatArray
    standard_deviation: FloatArray

    @classmethod
    def concatenate_rows(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def sharpe(self) -> FloatArray:
        """The Sharpe ratio per bar; NaN without variance."""
        return compute_sharpe_ratio(self.mean, self.standard_deviation)

    def select_rows(self, rows: slice | IndexArray | BoolArray) -> AggregatedSeries:
        return AggregatedSeries(self.cell_sums[rows], self.mean[rows], self.standard_deviation[rows])


class Combination(NamedTuple):
    """`series`, whose cell sums equal `scales` times some residuals plus `loadings` (series x 2) times two factors."""

    series: AggregatedSeries
    scales: FloatArray
    loadings: FloatArray


class _Schedule(NamedTuple):
    """The arguments of `accumulate_paths` that are the same for all series."""

    paths: PathArray
    decays: Float32Array
    first_step: int


class BootstrapDistribution(NamedTuple):
    """The mean of each series and its standard error, with their resampled values (series x resamples).

    `standardized_shifts` is the resample's mean less the sample mean, and `relative_errors` is the resample's standard
    error, both in units of `standard_error`. A series without variance has a standard error and shifts of 0.
    """

    mean: FloatArray
    standard_error: FloatArray
    standardized_shifts: Float32Array
    relative_errors: Float32Array

    @property
    def statistics(self) -> FloatArray:
        """The t-statistic of each mean; −inf for a series without variance."""
        untestable = np.full(len(self.mean), -np.inf)
        return np.divide(self.mean, self.standard_error, out=untestable, where=self.standard_error > 0)

    @property
    def mean_shifts(self) -> FloatArray:
        """Each resample's mean less the sample mean."""
        return self.standard_error[:, None] * self.standardized_shifts

    def compute_null_statistics(self, recentering_threshold: float) -> Float32Array:
        """Return each resample's t-statistic under the null hypothesis that no true mean is positive.

        A series whose statistic is below −`recentering_threshold` keeps its sample mean. The others are centred on 0.
        """
        statistics = self.statistics
        null_means = np.where(statistics < -recentering_threshold, statistics, 0).astype(np.float32)
        return (self.standardized_shifts + null_means[:, None]) / self.relative_errors


class StationaryBootstrap:
    """`resample_count` paths through `bar_count` bars, in blocks whose mean length is `block_length`."""

    def __init__(
        self, bar_count: int, resample_count: int = 1000, block_length: int | None = None, seed: int = 0
    ) -> None:
        if block_length is None:
            block_length = round(max(bar_count ** (1 / 3), bar_count / 250))
        check_integers(1, bars=bar_count, resamples=resample_count, block=block_length)
        check_integers(0, seed=seed)
        if block_length > bar_count:
            raise OptionError(
                f"block is {block_length:,}, and there are only {bar_count:,} bars. Use a shorter block, or none."
            )
        self.bar_count = bar_count
        self.resample_count = int(resample_count)
        self.block_length = int(block_length)
        self.block_count = bar_count / self.block_length
        self.seed = int(seed)
        bars_per_cell = max(1, min(self.block_length // _MIN_CELLS_PER_BLOCK, bar_count // _MIN_CELLS))
        self.cell_count = bar_count // bars_per_cell
        self.recentering_threshold = math.sqrt(2 * math.log(math.log(max(bar_count, 3))))  # Hansen (2005)
        # A new block starts with the probability cell_count / _draw_range at each step.
        self._draw_range = round(self.cell_count * self.block_length * self.cell_count / bar_count)
        self._decay = np.float32(1 - self.cell_count / self._draw_range)
        job = f"{resample_count:,} resamples of {bar_count:,} bars in blocks of {block_length:,}"
        check_memory(12.0 * resample_count * self.cell_count, job, "Use fewer resamples or a longer block.")

    @cached_property
    def paths(self) -> PathArray:
        """The cell indices of each resample. The first row is the original order."""
        shape = self.resample_count + 1, self.cell_count
        paths = np.random.default_rng(self.seed).integers(self._draw_range, size=shape, dtype="u4")
        paths[:, 0] = paths[:, 0].astype(np.int64) * self.cell_count // self._draw_range
        convert_draws_to_cells(paths)
        paths[0] = np.arange(self.cell_count)
        return paths

    @cached_property
    def _cell_counts(self) -> Float32Array:
        """How often each resample draws each cell."""
        return np.array([np.bincount(path, minlength=self.cell_count) for path in self.paths[1:]], np.float32)

    @cached_property
    def _schedule(self) -> _Schedule:
        """Each path is preceded by its own last steps, which makes the filter circular, and padded for the kernel."""
        warm_up_count = 8 * self._draw_range // self.cell_count
        padding = -warm_up_count % _UNROLLED_STEPS, -self.cell_count % _UNROLLED_STEPS
        steps = np.hstack([self.paths[:, np.arange(-warm_up_count, 0) % self.cell_count], self.paths])
        decays = np.full(steps.shape[1], self._decay, np.float32)
        decays[0] = 0
        padded_steps = np.pad(steps, ((0, 0), padding), constant_values=self.cell_count)
        return _Schedule(np.ascontiguousarray(padded_steps), np.pad(decays, padding), padding[0] + warm_up_count)

    def aggregate_series(self, series: FloatArray, baseline: FloatArray | None = None) -> AggregatedSeries:
        """Sum each row of `series` (series x bars) into cells, after subtracting `baseline`."""
        if baseline is None:
            baseline = np.zeros(self.bar_count)
        sums, squares, bar_counts = sum_segments(series, baseline, self.cell_count)
        mean = sums.sum(axis=1) / self.bar_count
        sums -= np.outer(mean, bar_counts)
        return AggregatedSeries(sums, mean, compute_sample_deviation(mean, squares.sum(axis=1), self.bar_count))

    def resample_means(self, series: AggregatedSeries) -> BootstrapDistribution:
        """Resample the mean of each of `series`, with its standard error."""
        norms = self._compute_testable_norms(series)
        sums, squares = self._accumulate_moments(series.cell_sums * _invert_norms(norms)[:, None], has_factors=False)
        return self._standardize_moments(series.mean, norms, sums, squares)

    def compute_resampled_means(self, series: AggregatedSeries) -> FloatArray:
        """Return the mean of each of `series` in each resample (series x resamples)."""
        sums = np.einsum("sc,rc->sr", series.cell_sums.astype(np.float32), self._cell_counts)
        return series.mean[:, None] + sums / self.bar_count

    def resample_combinations(
        self, residuals: AggregatedSeries, factor_cells: FloatArray, combinations: Sequence[Combination]
    ) -> list[BootstrapDistribution]:
        """Resample the means of `combinations` of `residuals` and two factors, in one pass along the paths.

        Standard errors weight autocovariances as the bootstrap does, and are recomputed in each resample. They are
        quadratic in the series, so the moments of the residuals and the factors give those of every combination.
        """
        count = len(residuals.mean)
        cells = np.vstack([residuals.cell_sums, factor_cells])
        norms = _compute_row_norms(cells)
        sums, squares, *products = self._accumulate_moments(cells * _invert_norms(norms)[:, None], has_factors=True)
        distributions = []
        for series, scales, loadings in combinations:
            norm = self._compute_testable_norms(series)
            inverse_norm = _invert_norms(norm)
            scale = (scales * norms[:count] * inverse_norm).astype(np.float32)[:, None]
            weights = (loadings.T * norms[count:, None] * inverse_norm).astype(np.float32)[:, :, None]
            path_sums = scale * sums[:count]
            path_squares = scale * scale * squares[:count]
            for factor in np.flatnonzero(weights.any(axis=(1, 2))):
                path_sums += weights[factor] * sums[count + factor]
                factor_products = weights[0] * products[factor][count] + weights[1] * products[factor][count + 1]
                path_squares += weights[factor] * (2 * scale * products[factor][:count] + factor_products)
            distributions.append(self._standardize_moments(series.mean, norm, path_sums, path_squares))
        return distributions

    def resample_in_batches(self, series: FloatArray) -> Iterator[BootstrapDistribution]:
        """Aggregate and resample the rows of `series` (series x bars) in parallel batches."""
        batches = (series[rows] for rows in split_into_batches(len(series)))
        return parallel_map(lambda batch: self.resample_means(self.aggregate_series(batch)), batches)

    def _compute_testable_norms(self, series: AggregatedSeries) -> FloatArray:
        """Return the norm of the cell sums of each of `series`, or 0 where they are only rounding error."""
        norms = _compute_row_norms(series.cell_sums)
        rounding_errors = 1e-7 * series.standard_deviation * math.sqrt(self.bar_count)
        return np.where((norms > rounding_errors) & (series.standard_deviation > 0), norms, 0.0)

    def _accumulate_moments(self, cells: FloatArray, has_factors: bool) -> Float32Array:
        """Return the moments of `accumulate_paths` (moments x series x paths). Any factors are the last `cells`."""
        series_count = len(cells)
        padded_count = math.ceil(series_count / _VECTOR_WIDTH) * _VECTOR_WIDTH
        table = _allocate_aligned(self.cell_count + 1, padded_count)  # padding steps read the last row
        table[:-1, :series_count] = cells.T
        factors = table[:, series_count - FACTOR_COUNT : series_count].copy() if has_factors else None
        moments = _allocate_aligned(4 * (self.resample_count + 1), padded_count).reshape(4, -1, padded_count)
        accumulate_paths(table, factors, *self._schedule, _allocate_aligned(1, padded_count)[0], moments)
        return np.ascontiguousarray(moments[: 4 if has_factors else 2, :, :series_count].transpose(0, 2, 1))

    def _standardize_moments(
        self, mean: FloatArray, norms: FloatArray, sums: Float32Array, squares: Float32Array
    ) -> BootstrapDistribution:
        """`sums` and `squares` (series x paths) are those of series that were divided by `norms`, or are all 0."""
        decay = self._decay
        variances = (1 - decay * decay) * (squares - (sums / (1 - decay)) ** 2 / self.cell_count)
        has_variance = variances[:, 0] > 0
        sample_variance = np.where(has_variance, variances[:, 0], np.float32(1))[:, None]
        standard_error = has_variance * norms * np.sqrt(sample_variance[:, 0]) / self.bar_count
        shifts = np.divide(sums[:, 1:], np.sqrt(sample_variance), dtype=np.float32)
        # Many resamples miss a series that is nonzero on a few bars only. They use the sample's standard error.
        variance_ratios = variances[:, 1:] / sample_variance
        relative_errors = np.sqrt(np.where(variance_ratios > _MIN_VARIANCE_RATIO, variance_ratios, np.float32(1)))
        return BootstrapDistribution(mean, standard_error, shifts, relative_errors)


def compute_tail_probability(statistic: float, block_count: float) -> float:
    """Return the probability that one series of `block_count` blocks with a true mean of 0 reaches `statistic`.

    This resolves probabilities that are too small to resample. It is the tail of Student's t-distribution with one
    degree of freedom per block, in Wallace's approximation.
    """
    squared_statistic = max(statistic, 0.0) ** 2 * max(0.0, 1 - 2 / block_count)
    correction = (8 * block_count + 1) / (8 * block_count + 3)
    z_score = math.sqrt(block_count * math.log1p(squared_statistic / block_count)) * correction
    return math.erfc(z_score / math.sqrt(2)) / 2


def split_into_batches(series_count: int) -> list[slice]:
    """Return slices of `series_count` series, each small enough that its cells fit in the CPU cache."""
    return [slice(start, start + _BATCH_SIZE) for start in range(0, series_count, _BATCH_SIZE)]


def _compute_row_norms(rows: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def _invert_norms(norms: FloatArray) -> FloatArray:
    return np.divide(1, norms, out=np.zeros(len(norms)), where=norms > 0)


def _allocate_aligned(row_count: int, column_count: int) -> Float32Array:
    """Return zeros that start on a cache line, so that no vector of `accumulate_paths` spans two lines."""
    buffer = np.zeros(row_count * column_count + _CACHE_LINE_BYTES, np.float32)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + row_count * column_count].reshape(row_count, column_count)
