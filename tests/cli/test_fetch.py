import pandas as pd
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

from marules.cli import main
from marules.prices import load
from tests.prices.replay import make_chart_response, make_daily_response


def run_fetch(*arguments):
    return CliRunner().invoke(main, ["fetch", *map(str, arguments)])


def test_one_failure_does_not_lose_the_others(service):
    service.serve("SPY", make_daily_response(5))
    service.serve("QQQ", make_daily_response(6))
    result = run_fetch("SPY", "NOPE", "data/x", "qqq", "spy")
    assert result.exit_code == 2
    assert [line.split()[:2] for line in result.stdout.splitlines()] == [["SPY", "5"], ["QQQ", "6"]]
    assert result.stderr.count("error: ") == 2
    assert len(load("QQQ", offline=True)) == 6


@pytest.mark.parametrize(("interval", "freq"), [("1d", "B"), ("1h", "h")])
def test_a_written_file_reads_as_the_symbol_does_even_after_a_crash(service, tmp_path, interval, freq):
    timestamps = pd.date_range("2024-01-02 09:30", periods=4, freq=freq)
    service.serve("^X", make_chart_response(timestamps, [100.1, 75.1, 74.7, 75.0], adjusted=[99.1, 74.35, 74.7, 75.0]))
    assert run_fetch("^X", "--to", tmp_path / "new", "--interval", interval).exit_code == 0
    assert_frame_equal(load(tmp_path / "new" / "^X.csv"), load("^X", interval=interval), check_exact=True)


def test_the_date_range_limits_the_file_and_not_the_cache(service, tmp_path):
    service.serve("SPY", make_daily_response(30))
    run_fetch("SPY", "--to", tmp_path, "--end", "2024-01-04")
    assert (len(load(tmp_path / "SPY.csv")), len(load("SPY", offline=True))) == (3, 30)


def test_a_failed_refresh_shows_in_the_exit_status(service):
    service.serve("SPY", make_daily_response(5))
    run_fetch("SPY")
    service.serve("SPY", b"slow down", 429)
    result = run_fetch("SPY", "--refresh")
    assert result.exit_code == 2
    assert "rate limit" in result.stderr and "cached history" in result.stderr


def test_a_directory_that_cannot_be_written_is_named(service, tmp_path):
    service.serve("SPY", make_daily_response(5))
    (tmp_path / "file").touch()
    result = run_fetch("SPY", "--to", tmp_path / "file" / "below")
    assert result.exit_code == 2
    assert "cannot be written" in result.stderr
