"""The one loop over a study's assets, on this machine's cores or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from marules._internal.parallel import call_with_thread_limit, limit_threads, parallel_map
from marules._internal.progress import ProgressCallback
from marules._internal.workers import call_in_worker
from marules.config.study import RuntimeOptions
from marules.engine.asset.preparation import AssetInputs
from marules.engine.sources import SourceReader
from marules.errors import MarulesError
lazy from marules.engine.many_assets.cluster import map_on_cluster


def map_assets[Result](
    function: Callable[[AssetInputs], Result],
    assets: Iterable[AssetInputs],
    reader: SourceReader,
    runtime: RuntimeOptions,
    progress: ProgressCallback,
    read_cached: Callable[[AssetInputs], Result | None] | None = None,
) -> Iterator[tuple[AssetInputs, Result]]:
    """Yield each of `assets`, which come from `reader`, in order with the result of `function` on one thread.

    An asset for which `read_cached` returns a result is not computed. One for which either function raises a
    MarulesError is passed to `reader.record_failure`; if all fail, a DataError is raised.
    """
    pending: deque[tuple[AssetInputs, Result | MarulesError | None]] = deque()

    def iterate_tasks() -> Iterator[AssetInputs | None]:
        for asset in assets:
            cached: Result | MarulesError | None = _run_task(read_cached, asset) if read_cached else None
            pending.append((asset, cached))
            yield asset if cached is None else None

    run_task = partial(_run_task, function)
    has_result = False
    progress(f"working on {reader.source_count:,} assets", 0, reader.source_count)
    with limit_threads(runtime.jobs):
        if runtime.scheduler:
            outputs = map_on_cluster(run_task, iterate_tasks(), runtime.scheduler)
        else:
            outputs = parallel_map(partial(call_in_worker, run_task), iterate_tasks())
        for completed_count, output in enumerate(outputs, 1):
            asset, cached = pending.popleft()
            progress(f"finished {asset.prices.symbol}", completed_count, reader.source_count)
            result = cached if output is None else output
            if isinstance(result, MarulesError):
                reader.record_failure(asset.prices.symbol, result)
            elif result is not None:
                has_result = True
                yield asset, result
    if not has_result:
        raise reader.make_all_failed_error()


def _run_task[Result](
    function: Callable[[AssetInputs], Result | None], asset: AssetInputs | None
) -> Result | MarulesError | None:
    """Return the result of `function` on `asset`, or the error that it raised. None stands for a cached asset."""
    if asset is None:
        return None
    try:
        return call_with_thread_limit(1, function, asset)
    except MarulesError as error:
        return error
