"""Runs on Dask clusters that these tests start on the loopback interface."""

import os
import signal

import dask
import pytest
from distributed import Client, LocalCluster

import marules
from marules.engine.many_assets.cluster import map_on_cluster
from marules.errors import LimitError, OptionError
from tests.engine.helpers import SMALL_COMPARISON, read_saved_files, write_price_files
from tests.support import make_random_bars

CLUSTER_OPTIONS = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def client():
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),  # how long a killed worker is tried
        LocalCluster(n_workers=2, scheduler_kwargs={"allowed_failures": 1}, **CLUSTER_OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_same_bytes_even_when_a_worker_is_killed(client, tmp_path):
    price_directory = write_price_files(tmp_path / "prices", 6)
    expected = read_saved_files(marules.compare(price_directory, jobs=1, **SMALL_COMPARISON), tmp_path / "local")
    process_ids = list(client.run(os.getpid).values())[:1]

    def kill_worker(description, completed, total):
        if completed and process_ids:
            os.kill(process_ids.pop(), signal.SIGKILL)

    address = client.scheduler.address
    result = marules.compare(price_directory, scheduler=address, progress=kill_worker, **SMALL_COMPARISON)
    assert not process_ids
    assert read_saved_files(result, tmp_path / "cluster") == expected


def test_a_cluster_gives_the_same_bytes_for_a_pooled_portfolio(client, tmp_path):
    sources = write_price_files(tmp_path / "prices", 3)
    options = SMALL_COMPARISON | {"portfolio": "equal-risk", "cost": {"asset0": 0.001, "asset1": 0.002, "asset2": 0}}
    expected = read_saved_files(marules.compare(sources, **options), tmp_path / "local")
    result = marules.compare(sources, scheduler=client.scheduler.address, **options)
    assert read_saved_files(result, tmp_path / "cluster") == expected


def test_a_worker_with_another_version_is_refused(client):
    def set_version(version):
        marules.engine.many_assets.cluster.describe_installation()["marules"] = version

    client.wait_for_workers(2)
    workers = list(client.nthreads())[:1]
    client.run(set_version, "0.0.1", workers=workers)
    try:
        with pytest.raises(OptionError, match=r"has marules 0\.0\.1"):
            marules.backtest(make_random_bars(100), "sma(2,9)", scheduler=client.scheduler.address)
    finally:
        client.run(set_version, marules.__version__, workers=workers)


def test_only_the_item_that_kills_workers_fails(client):
    def square_or_exit(number):
        if number == 2:
            os._exit(1)
        return number**2

    outputs = list(map_on_cluster(square_or_exit, range(5), client.scheduler.address))
    assert isinstance(outputs.pop(2), LimitError)
    assert outputs == [0, 1, 9, 16]


def test_a_scheduler_without_workers_is_reported():
    with (
        LocalCluster(n_workers=0, **CLUSTER_OPTIONS) as cluster,
        pytest.raises(OptionError, match="has had no workers"),
    ):
        list(map_on_cluster(abs, [1], cluster.scheduler_address, worker_timeout=0.1))


def test_a_lost_scheduler_is_reported():
    with LocalCluster(n_workers=1, processes=False, protocol="tcp://", **CLUSTER_OPTIONS) as cluster:
        outputs = map_on_cluster(abs, range(100), cluster.scheduler_address)
        assert next(outputs) == 0
        cluster.close()
        with pytest.raises(OptionError, match="was lost"):
            list(outputs)
