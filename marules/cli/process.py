"""Sets up the process in which the CLI runs: its standard streams, its BLAS threads and its garbage collector."""

import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_STDOUT_DESCRIPTOR = 1
_STDERR_DESCRIPTOR = 2


@contextmanager
def configure_process() -> Iterator[None]:
    """Prepare the process for one command, after which it must exit."""
    _reserve_standard_output()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # every fit uses one, and the others spin while they start
    gc.disable()  # importing pandas and Numba creates many objects and almost no garbage
    try:
        yield
    finally:
        gc.freeze()  # the collections at interpreter shutdown then skip every object


def resume_garbage_collection() -> None:
    """End the pause that `configure_process` began. Later collections skip the objects of the imported modules."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def discard_standard_output() -> None:
    """Drop what could not be written to standard output, so that the flush at exit does not fail again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _reserve_standard_output() -> None:
    """Move `sys.stdout` to a descriptor of its own, and send descriptor 1 to standard error.

    The logs of native libraries and of child processes then cannot corrupt JSON or CSV output. Characters that the
    encoding of the stream lacks are escaped.
    """
    stream = sys.stdout
    if stream is not sys.__stdout__ or not isinstance(stream, io.TextIOWrapper) or sys.stderr is None:
        return
    if not stream.isatty():
        descriptor = os.dup(_STDOUT_DESCRIPTOR)
        os.dup2(_STDERR_DESCRIPTOR, _STDOUT_DESCRIPTOR)
        stream = sys.stdout = os.fdopen(descriptor, "w", encoding=stream.encoding)
    stream.reconfigure(errors="backslashreplace")
