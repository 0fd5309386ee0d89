"""Worker processes: what they compute, and that no failure of one changes a result."""

import os
import time
from functools import partial

import psutil
import pytest

from marules._internal.parallel import limit_threads, parallel_map
from marules._internal.workers import call_in_worker, has_workers, run_workers


def wait_for_worker_pid():
    deadline = time.monotonic() + 60
    while (pid := call_in_worker(os.getpid)) == os.getpid():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return pid


def test_without_workers_a_task_runs_in_the_calling_process():
    assert not has_workers()
    assert call_in_worker(os.getpid) == os.getpid()


def test_a_worker_is_initialized_computes_tasks_and_ends_with_the_block(tmp_path, capfd):
    with run_workers([partial(os.chdir, tmp_path)]):
        pid = wait_for_worker_pid()
        assert call_in_worker(os.getcwd) == str(tmp_path.resolve())
        assert call_in_worker(print, "python log") is None
        assert call_in_worker(os.write, 1, b"native log") == 10
        assert call_in_worker(os.getpid) == pid
    assert not psutil.pid_exists(pid)
    assert call_in_worker(os.getpid) == os.getpid()
    assert capfd.readouterr() == ("", "python log\nnative log")


def test_the_task_of_a_killed_worker_runs_in_the_calling_process():
    with run_workers([int]):
        psutil.Process(wait_for_worker_pid()).kill()
        assert call_in_worker(os.getpid) == os.getpid()


def test_a_task_that_cannot_be_pickled_runs_in_the_calling_process():
    with run_workers([int]):
        wait_for_worker_pid()
        assert call_in_worker(lambda: os.getpid()) == os.getpid()


def test_the_error_of_a_task_is_raised_in_the_calling_process_alone(capfd):
    with run_workers([int]):
        wait_for_worker_pid()
        with pytest.raises(ValueError, match="invalid literal"):
            call_in_worker(int, "x")
    assert capfd.readouterr() == ("", "")


def test_a_failure_of_another_task_does_not_wait_for_the_worker():
    def run_task(is_failing):
        if is_failing:
            time.sleep(0.2)
            raise KeyboardInterrupt
        call_in_worker(time.sleep, 600)

    with run_workers([int]), limit_threads(2):
        process = psutil.Process(wait_for_worker_pid())
        with pytest.raises(KeyboardInterrupt):
            list(parallel_map(run_task, [True, False]))
        process.wait(60)
        assert not process.is_running()
