"""Worker processes that run tasks for the threads of `parallel_map`, whose Python code would contend for the GIL.

A worker is only ever a speed-up: a task runs in the calling thread while no worker is idle, and if its worker fails.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import IO, Any, cast

from marules._internal.parallel import call_on_cancellation, limit_blas_threads, limit_threads

_MAX_WORKERS = 7  # each takes about 0.2 GB

_workers: list[_Worker] = []
_idle_workers: SimpleQueue[_Worker] = SimpleQueue()


@contextmanager
def run_workers(initializers: Sequence[Callable[[], None]]) -> Iterator[None]:
    """Within the block, keep a worker for each of `initializers`, which it calls before it accepts any task."""
    with suppress(OSError):  # the system refuses another process
        for initialize in initializers[:_MAX_WORKERS]:
            _workers.append(worker := _Worker())
            threading.Thread(target=worker.run_task, args=[initialize], daemon=True).start()
    try:
        yield
    finally:
        while _workers:
            _workers.pop().stop_process()
        while not _idle_workers.empty():
            _idle_workers.get()


def has_workers() -> bool:
    """Return whether any worker process has been started."""
    return bool(_workers)


def call_in_worker[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)`, computed by an idle worker if there is one. It must have no side effect."""
    with suppress(Empty):
        worker = _idle_workers.get_nowait()
        with call_on_cancellation(worker.kill_process):
            reply = worker.run_task(partial(function, *arguments))
        if reply:
            return reply[0]
    return function(*arguments)


class _Worker:
    """A Python process with this one's import path. It exits when its standard input closes."""

    def __init__(self) -> None:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve_tasks; serve_tasks()"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)

    def run_task(self, task: Callable[[], Any]) -> tuple[Any, ...]:
        """Return the result of `task` in a tuple, and become idle. After any failure, return () and stay out of use."""
        try:
            pickle.dump(task, self._requests)
            self._requests.flush()
            result = pickle.load(self._replies)
        except Exception:  # the caller repeats the task, and so raises its error with a full traceback
            self.kill_process()
            return ()
        _idle_workers.put(self)
        return (result,)

    def kill_process(self) -> None:
        self._process.kill()

    def stop_process(self) -> None:
        """Kill the process, wait for it, and close the pipes to it."""
        self.kill_process()
        with suppress(OSError), self._process:
            pass


def serve_tasks() -> None:
    """Run each pickled task of standard input on one thread, and pickle its result to standard output."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = sys.stderr

    def serve_next_task() -> None:
        pickle.dump(pickle.load(sys.stdin.buffer)(), replies)
        replies.flush()

    try:
        with limit_threads(1):
            gc.disable()  # the initializer imports libraries, which creates many objects and almost no garbage
            serve_next_task()
            gc.freeze()
            gc.enable()
            with limit_blas_threads():
                while True:
                    serve_next_task()
    finally:
        os._exit(0)  # the parent has exited, or repeats the task that failed
