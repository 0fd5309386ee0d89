import os
import subprocess
import sys
import threading
import time
from itertools import count

import pytest

from marules._internal.parallel import limit_threads, parallel_map


def test_nested_maps_preserve_order_and_respect_the_thread_limit():
    thread_ids = set()

    def record_thread(index):
        thread_ids.add(threading.get_ident())
        time.sleep(0.001)
        return index

    def map_row(first_index):
        return list(parallel_map(record_thread, range(first_index, first_index + 20)))

    with limit_threads(3):
        rows = list(parallel_map(map_row, range(0, 200, 20)))
    assert [index for row in rows for index in row] == list(range(200))
    assert len(thread_ids) <= 3


def test_an_idle_thread_runs_nested_tasks():
    barrier = threading.Barrier(2, timeout=30)

    def wait_in_subtasks(subtask_count):
        return sorted(parallel_map(lambda _: barrier.wait(), range(subtask_count)))

    with limit_threads(2):
        assert list(parallel_map(wait_in_subtasks, [0, 2])) == [[], [0, 1]]


@pytest.mark.parametrize("inner_jobs", [1, 2])
def test_a_nested_error_propagates_and_cancels_the_other_tasks(inner_jobs):
    def sum_reciprocals(items):
        with limit_threads(inner_jobs):
            return sum(parallel_map(lambda item: 1 / item, items))

    with limit_threads(2), pytest.raises(ZeroDivisionError):
        list(parallel_map(sum_reciprocals, [[1, 0], count(1)]))


def test_the_blas_limit_covers_scipy_when_a_worker_thread_imports_it():
    script = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from threadpoolctl import threadpool_info
from marules._internal.parallel import limit_blas_threads
from marules.combiners.gaussian_process import lapack

initial_count = threadpool_info()[0]["num_threads"]
with limit_blas_threads(), ThreadPoolExecutor(1) as pool:
    pool.submit(lapack.factorize_in_place, np.eye(2, order="F")).result()
    assert {library["num_threads"] for library in threadpool_info()} == {1}
assert {library["num_threads"] for library in threadpool_info()} == {initial_count}
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=False)
    assert process.returncode == 0, process.stderr.decode()
