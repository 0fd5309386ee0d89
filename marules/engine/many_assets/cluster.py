"""Runs the assets of a study on a Dask cluster."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

lazy from distributed import Client, Future, KilledWorker

import marules
from marules.engine.metadata import get_versions
from marules.errors import LimitError, MarulesError, OptionError

_CONNECT_TIMEOUT_SECONDS = 10
_POLL_INTERVAL_SECONDS = 1


def map_on_cluster[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str, worker_timeout: float = 20
) -> Iterator[Result | MarulesError]:
    """Yield `function(item)` for each of `items` in order, computed by the workers of `scheduler`.

    Dask runs a lost worker's items on another worker. An item that kills every worker it runs on yields a LimitError.
    The cluster may be without workers for `worker_timeout` seconds.
    """
    if find_spec("distributed") is None:
        raise OptionError("--scheduler needs Dask. Install marules with its extra: pip install '.[cluster]'")
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"no Dask scheduler answers at {scheduler} ({error}). Check that it runs.") from None
    with client:
        connection = _ClusterConnection(client, scheduler, worker_timeout)
        max_pending = 2 * max(connection.wait_for_threads(), 2)
        connection.check_installations()
        pending: deque[tuple[Item, Future]] = deque()

        def collect_oldest() -> Result | MarulesError:
            item, future = pending.popleft()
            with suppress(KilledWorker):
                return connection.wait_for_result(future)
            # Dask blames every task of a worker that dies, so the item runs once more, alone.
            for _, other_future in pending:
                with suppress(KilledWorker):
                    connection.wait_for_result(other_future)
            with suppress(KilledWorker):
                return connection.wait_for_result(connection.submit_task(function, item))
            return LimitError("this asset killed several Dask workers in turn. Give the workers more memory.")

        for item in items:
            pending.append((item, connection.submit_task(function, item)))
            if len(pending) >= max_pending:
                yield collect_oldest()
        while pending:
            yield collect_oldest()


class _ClusterConnection:
    """A Dask `client` whose failures are translated into errors that name the `scheduler`."""

    def __init__(self, client: Client, scheduler: str, worker_timeout: float) -> None:
        self._client = client
        self._scheduler = scheduler
        self._worker_timeout = worker_timeout

    def check_installations(self) -> None:
        """Raise OptionError unless the scheduler can import marules, and each worker has the same installation."""
        try:
            self._client.run_on_scheduler(describe_installation)
        except ImportError, AttributeError:
            raise OptionError(
                f"the Dask scheduler at {self._scheduler} cannot import marules {marules.__version__}."
                " Install it in the scheduler's environment too."
            ) from None
        for address, installation in self._client.run(describe_installation, on_error="return").items():
            if isinstance(installation, OSError):  # the worker has just died
                continue
            actual = {} if isinstance(installation, BaseException) else installation
            _check_installation(describe_installation(), actual, f"the Dask worker at {address}")

    def submit_task[Item](self, function: Callable[[Item], Any], item: Item) -> Future:
        self._check_connected()
        return self._client.submit(_run_on_worker, describe_installation(), function, _Opaque(item), pure=False)

    def wait_for_threads(self) -> int:
        """Return the number of worker threads, once there is at least one."""
        deadline = time.monotonic() + self._worker_timeout
        while time.monotonic() < deadline:
            self._check_connected()
            try:
                thread_count = sum(self._client.nthreads().values())
            except OSError, CancelledError:
                raise self._make_lost_scheduler_error() from None
            if thread_count:
                return thread_count
            time.sleep(_POLL_INTERVAL_SECONDS)
        raise OptionError(
            f"the Dask scheduler at {self._scheduler} has had no workers for {self._worker_timeout} seconds."
            f" Start some with: dask worker {self._scheduler}"
        )

    def wait_for_result(self, future: Future) -> Any:
        """Return the result of `future`, for as long as the scheduler has workers to compute it."""
        while not future.done():
            with suppress(Exception):  # a timeout, or an error that the second call raises again
                future.result(timeout=_POLL_INTERVAL_SECONDS)
            if not future.done():
                self.wait_for_threads()
        try:
            return future.result()
        except Exception:
            if future.status == "error":  # the task itself raised it
                raise
            raise self._make_lost_scheduler_error() from None

    def _check_connected(self) -> None:
        if self._client.status != "running":
            raise self._make_lost_scheduler_error()

    def _make_lost_scheduler_error(self) -> OptionError:
        return OptionError(
            f"the connection to the Dask scheduler at {self._scheduler} was lost. Restart it, and rerun."
        )


class _Opaque:
    """Wraps a task's argument, so that Dask does not search it for futures and rebuild its dataclasses."""

    def __init__(self, value: Any) -> None:
        self.value = value


@cache
def describe_installation() -> dict[str, str]:
    """Return the versions that results depend on, and a hash of the source code of marules."""
    digest = sha256()
    for path in sorted(Path(marules.__file__).parent.rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_text("utf-8").encode())
    return {**get_versions(), "marules source": digest.hexdigest()[:12]}


def _check_installation(expected: Mapping[str, str], actual: Mapping[str, str], worker_label: str) -> None:
    for name, version in expected.items():
        if actual.get(name) != version:
            mismatch = f"has {name} {actual[name]}" if name in actual else f"does not have this version of {name}"
            raise OptionError(
                f"{worker_label} {mismatch}, and this process has {version}, so their results could differ."
                " Install the same versions on every worker."
            )


def _run_on_worker(installation: Mapping[str, str], function: Callable[[Any], Any], item: _Opaque) -> Any:
    """Return `function(item.value)`. The installation is checked again, since a worker may join during the run."""
    _check_installation(installation, describe_installation(), "a Dask worker")
    return function(item.value)
