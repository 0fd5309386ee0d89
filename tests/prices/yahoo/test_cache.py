import errno
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from curl_cffi.requests.exceptions import DNSError

from marules.errors import DataError
from marules.prices import load
from marules.prices.yahoo.cache import get_cache_path, read_cache, write_cache
from tests.prices.replay import make_chart_response, make_daily_response

STORED = Path(__file__).parents[2] / "stored" / "cache-1"


@pytest.fixture
def cached(service):
    """The service, after a history of 60 bars was downloaded from it."""
    service.serve("SPY", make_daily_response(60))
    load("SPY")
    service.requests.clear()
    return service


def test_a_stored_file_of_format_1_opens(price_cache):
    shutil.copytree(STORED, price_cache)
    bars = load("MADEUP", offline=True)
    assert bars["close"].tolist() == [50.0, 50.5, 51.0]
    assert bars["open"].tolist() == [49.875, 50.375, 50.875]
    assert bars.attrs["notes"] == ["Used the cached history, downloaded on 2024-11-01; it ends on 2024-01-04."]


def test_stored_weekly_bars_open_when_there_are_no_daily_ones(price_cache):
    stored = read_cache(STORED / "MADEUP.1d.v1.parquet")
    mondays = pd.date_range("2024-01-01", periods=3, freq="W-MON", tz=stored.frame.index.tz, name="Date")
    write_cache(get_cache_path("MADEUP", "1wk"), replace(stored, frame=stored.frame.set_axis(mondays)))
    assert load("MADEUP", interval="1wk", offline=True)["close"].tolist() == [50.0, 50.5, 51.0]


def test_a_null_bar_after_the_close_is_downloaded_again(service):
    days = pd.bdate_range("2024-03-26", periods=3) + pd.Timedelta("9h30min")
    service.set_time("2024-03-28 17:00")
    for last_close, bar_count in ((None, 2), (102, 3)):
        service.serve("SPY", make_chart_response(days, [100, 101, last_close]))
        assert len(load("SPY")) == bar_count


def test_a_fresh_history_is_not_downloaded_again(cached):
    assert len(load("SPY")) == 60
    assert not cached.requests


@pytest.mark.parametrize(("hours", "options"), [(7, {}), (0, {"refresh": True})])
def test_a_new_download_replaces_the_whole_history(cached, hours, options):
    cached.time += pd.Timedelta(hours=hours)
    cached.serve("SPY", make_daily_response(61, start=90.0))
    assert load("SPY", **options)["close"].tolist() == list(range(90, 151))
    assert load("SPY", offline=True)["close"].iloc[0] == 90


@pytest.mark.parametrize("options", [{"offline": True}, {"end": "2024-02"}])
def test_a_stale_history_serves_when_offline_or_long_enough(cached, options):
    cached.time += pd.Timedelta(days=100)
    assert len(load("SPY", **options)) > 40
    assert not cached.requests


def test_a_history_goes_stale_when_its_running_bar_ends(service):
    service.serve("SPY", make_daily_response(3, first="2024-03-26"))
    service.set_time("2024-03-28 15:30")
    assert len(load("SPY")) == 2
    service.set_time("2024-03-28 16:30")
    assert len(load("SPY")) == 3


def test_offline_without_a_cache_names_the_remedy(service):
    with pytest.raises(DataError, match="without offline"):
        load("SPY", offline=True)
    assert not service.requests


@pytest.mark.parametrize(
    "response",
    [
        DNSError("made up"),
        make_daily_response(0),
        make_daily_response(30),
        make_daily_response(5, first="2024-03-20"),
        make_chart_response(["2024-01-02"], [None]),
    ],
    ids=["no network", "empty", "end missing", "start missing", "null"],
)
def test_a_bad_response_leaves_the_cache_in_use_and_its_date_is_stated(cached, response):
    before = get_cache_path("SPY", "1d").read_bytes()
    cached.serve("SPY", response)
    bars = load("SPY", refresh=True)
    assert len(bars) == 60
    assert "downloaded on 2024-11-01; it ends on 2024-03-25" in bars.attrs["notes"][-1]
    assert get_cache_path("SPY", "1d").read_bytes() == before


def test_intraday_bars_that_yahoo_no_longer_serves_are_kept_and_follow_a_split(service):
    hours = pd.date_range("2024-10-31 09:30", periods=6, freq="h")
    service.serve("SPY", make_chart_response(hours[:4], [100, 102, 104, 106]))
    load("SPY", interval="1h")
    service.serve("SPY", make_chart_response(hours[2:], [52, 53, 54, 55]))
    assert load("SPY", interval="1h", refresh=True)["close"].tolist() == [50, 51, 52, 53, 54, 55]


@pytest.mark.parametrize(
    "corrupt", [lambda data: b"", lambda data: data[:200], lambda data: data[:99] + data[99:][::-1]]
)
def test_a_corrupt_file_is_downloaded_again(cached, corrupt):
    path = get_cache_path("SPY", "1d")
    path.write_bytes(corrupt(path.read_bytes()))
    assert len(load("SPY")) == 60
    assert read_cache(path) is not None


def make_failing_function(error):
    def raise_error(*_):
        raise error

    return raise_error


def test_a_full_disk_loses_neither_the_download_nor_the_cache(cached, monkeypatch, price_cache):
    cached.serve("SPY", make_daily_response(61))
    monkeypatch.setattr("os.fsync", make_failing_function(OSError(errno.ENOSPC, "No space left on device")))
    bars = load("SPY", refresh=True)
    assert len(bars) == 61
    assert "No space left" in bars.attrs["notes"][0]
    assert len(load("SPY", offline=True)) == 60
    assert len(list(price_cache.iterdir())) == 1


def test_ctrl_c_leaves_the_cache_as_it_was(cached, monkeypatch, price_cache):
    cached.serve("SPY", make_daily_response(61))
    monkeypatch.setattr("os.fsync", make_failing_function(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        load("SPY", refresh=True)
    assert len(load("SPY", offline=True)) == 60
    assert len(list(price_cache.iterdir())) == 1


def test_a_directory_that_cannot_be_written_does_not_stop_the_run(service, price_cache):
    price_cache.write_text("a file instead of the directory")
    service.serve("SPY", make_daily_response(5))
    bars = load("SPY")
    assert len(bars) == 5
    assert "MARULES_CACHE" in bars.attrs["notes"][0]


WRITER = """
import os, sys
from marules.prices.yahoo.cache import get_cache_path, read_cache, write_cache
path = get_cache_path("SPY", "1d")
for _ in range(10):
    write_cache(path, read_cache(path))
os.fsync = lambda _: os._exit(9)
write_cache(path, read_cache(path))
"""


def test_two_writers_that_are_then_killed_never_leave_half_a_file(cached, price_cache):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER]) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [9, 9]
    assert len(load("SPY", offline=True)) == 60
    assert len(list(price_cache.iterdir())) > 1
    for _ in writers:
        load("SPY", refresh=True)
    assert list(price_cache.iterdir()) == [get_cache_path("SPY", "1d")]
