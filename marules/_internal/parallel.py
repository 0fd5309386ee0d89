"""Maps independent tasks over a thread pool, or any other executor, and preserves their order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from itertools import chain, islice
from typing import Any, NamedTuple

lazy from threadpoolctl import OpenBLASController, threadpool_limits

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_current_pool: ContextVar[_PoolContext | None] = ContextVar("current_pool", default=None)
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_reference_count = 0


def get_thread_count() -> int:
    """Return the number of threads that the current task may use."""
    return _thread_limit.get() or os.process_cpu_count() or 1


@contextmanager
def limit_threads(jobs: int | None) -> Iterator[None]:
    """Limit `parallel_map` to `jobs` threads within the block; None keeps the current limit."""
    with _thread_limit.set(jobs or _thread_limit.get()):
        yield


def call_with_thread_limit[Result](jobs: int | None, function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)`, computed with at most `jobs` threads."""
    with limit_threads(jobs):
        return function(*arguments)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, which avoids oversubscription and fixes the order of their sums.

    The limit is process-wide, so it is reference-counted and removed when the last thread exits the block.
    """
    global _blas_reference_count
    with _blas_lock:
        if not _blas_reference_count:
            _apply_blas_limit()
        _blas_reference_count += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_reference_count -= 1
            if not _blas_reference_count:
                with _take_blas_control():
                    _blas_limit.close()


@cache
def load_scipy_blas() -> None:
    """Load SciPy's own copy of BLAS, and apply an active `limit_blas_threads` to it.

    That limit covers only the libraries that are loaded when it is set, and SciPy is imported lazily. Call this before
    SciPy's linear algebra wherever the limit may be active.
    """
    import_module("scipy.linalg")
    with _blas_lock:
        if _blas_reference_count:
            _apply_blas_limit()


def _apply_blas_limit() -> None:
    """Limit every loaded library to one thread until `_blas_limit` is closed."""
    with _take_blas_control():
        _blas_limit.callback(threadpool_limits(1).restore_original_limits)


@contextmanager
def _take_blas_control() -> Iterator[None]:
    """Let this thread set OpenBLAS's limit. threadpoolctl silently ignores every thread but the first that set it."""
    OpenBLASController.clear_controlling_thread(force=True)
    try:
        yield
    finally:
        OpenBLASController.clear_controlling_thread()


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], serial: bool = False
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items` in order, computed on a thread pool unless `serial` is true.

    Kernels release the GIL. A nested call shares the threads of the outermost one.
    """
    outer_context = _current_pool.get()
    thread_count = get_thread_count()
    remaining_items = outer_context.iterate_until_cancelled(items) if outer_context else iter(items)
    first_items = list(islice(remaining_items, 2))
    all_items = chain(first_items, remaining_items)
    max_pending = 2 * thread_count
    if serial or thread_count == 1 or len(first_items) < 2:
        yield from map(function, all_items)
    elif outer_context:
        queue = _NestedTaskQueue(function, outer_context.pool)
        yield from collect_in_order(queue.submit_task, all_items, max_pending, queue.wait_for_result)
    else:
        with ThreadPoolExecutor(thread_count) as pool:
            context = _PoolContext(pool, thread_count, threading.Event(), set())
            submit = partial(pool.submit, partial(context.run_task, function))
            try:
                yield from collect_in_order(submit, all_items, max_pending)
            finally:
                context.cancel_tasks()


@contextmanager
def call_on_cancellation(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` if the enclosing `parallel_map` is interrupted or fails, and then raise CancelledError."""
    context = _current_pool.get()
    if context is None:
        yield
        return
    context.callbacks.add(callback)
    try:
        context.check_not_cancelled()
        yield
        context.check_not_cancelled()
    finally:
        context.callbacks.discard(callback)


def collect_in_order[Item, Result](
    submit: Callable[[Item], Future[Result]],
    items: Iterable[Item],
    max_pending: int,
    wait: Callable[[Future[Result]], Result] = Future.result,
) -> Iterator[Result]:
    """Call `submit` on each of `items`, and yield what `wait` returns for each future, in order.

    At most `max_pending` futures exist at a time, which bounds the memory use.
    """
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= max_pending:
                yield wait(pending.popleft())
        while pending:
            yield wait(pending.popleft())
    finally:
        for future in pending:
            future.cancel()


class _PoolContext(NamedTuple):
    """The thread pool of an outermost `parallel_map`."""

    pool: Executor
    thread_count: int
    cancelled: threading.Event
    callbacks: set[Callable[[], None]]

    def run_task(self, function: Callable[[Any], Any], item: Any) -> Any:
        """Return `function(item)` on a worker thread, making this pool available to nested calls."""
        _current_pool.set(self)
        return call_with_thread_limit(self.thread_count, function, item)

    def iterate_until_cancelled[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield `items`, and raise CancelledError once the outermost call was interrupted or has failed."""
        for item in items:
            self.check_not_cancelled()
            yield item

    def check_not_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError

    def cancel_tasks(self) -> None:
        """Make the running tasks stop soon."""
        self.cancelled.set()
        for callback in list(self.callbacks):
            callback()


class _NestedTaskQueue[Item, Result]:
    """The tasks of a nested `parallel_map`. The waiting thread runs them too, so a full pool cannot deadlock."""

    def __init__(self, function: Callable[[Item], Result], pool: Executor) -> None:
        self._function = function
        self._thread_count = get_thread_count()
        self._pool = pool
        self._tasks: deque[tuple[Future[Result], Item]] = deque()

    def submit_task(self, item: Item) -> Future[Result]:
        """Queue `item`, and return the future of its result."""
        future: Future[Result] = Future()
        self._tasks.append((future, item))
        self._pool.submit(self._run_next_task)
        return future

    def wait_for_result(self, future: Future[Result]) -> Result:
        """Run queued tasks until `future` is done or the queue is empty, then return its result."""
        while not future.done() and self._run_next_task():
            pass
        return future.result()

    def _run_next_task(self) -> bool:
        """Run the oldest queued task, and return whether there was one."""
        try:
            future, item = self._tasks.popleft()
        except IndexError:
            return False
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call_with_thread_limit(self._thread_count, self._function, item))
            except BaseException as error:
                future.set_exception(error)
        return True
