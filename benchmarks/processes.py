"""The time and the peak memory of a command, with those of the worker processes that it starts."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

_SAMPLING_SECONDS = 0.5
_MAX_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Measurement(NamedTuple):
    seconds: float
    gigabytes: float


def measure_process(command, **options):
    """Run `command` with the `options` of `Popen`. The memory is its own peak plus the sampled peak of its children.

    A child's peak memory starts at its parent's, so the calling process must stay small.
    """
    has_exited = threading.Event()
    child_bytes = [0]

    def sample_children():
        while not has_exited.wait(_SAMPLING_SECONDS):
            with suppress(psutil.Error):
                child_bytes.append(sum(child.memory_info().rss for child in psutil.Process(process.pid).children()))

    start_time = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    threading.Thread(target=sample_children).start()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start_time
    has_exited.set()
    assert status == 0, command
    return Measurement(seconds, (usage.ru_maxrss * _MAX_RSS_UNIT + max(child_bytes)) / 1e9)
