import numpy as np
import pandas as pd
import pytest
from curl_cffi.requests.exceptions import DNSError, Timeout
from pandas.testing import assert_frame_equal
lazy import yfinance as yf

from marules.errors import DataError
from marules.prices import LoadOptions, is_yahoo_symbol, load, read_rates
from tests.prices.replay import make_chart_response, make_daily_response, make_error_response
from tests.support import get_shared_path, make_random_bars, run_cli


def test_a_recorded_history_is_adjusted_once(service):
    service.serve("AAPL", get_shared_path("yahoo/aapl_1d_split_dividend.json").read_bytes())
    bars = load("aapl")
    assert (len(bars), bars.attrs["symbol"], bars.attrs["timezone"]) == (49, "AAPL", "America/New_York")
    assert bars["volume"].iloc[0] == 225_702_700
    assert bars["close"].iloc[[0, -1]].tolist() == pytest.approx([125.8267, 115.9342], abs=1e-4)
    assert bars["open"].iloc[0] == pytest.approx(127.58 * 125.8267 / 129.04, abs=1e-3)


def test_berlin_days_keep_their_dates_and_a_null_bar_is_counted(service):
    service.serve("WSU.DE", get_shared_path("yahoo/wsu_de_1d_null_row.json").read_bytes())
    bars = load("WSU.DE")
    assert bars.index.tolist() == [pd.Timestamp("2023-08-04"), pd.Timestamp("2023-08-08")]
    assert bars.attrs["notes"] == ["Dropped 1 empty row."]


def test_recorded_minutes_come_in_exchange_time(service):
    service.serve("AAPL", get_shared_path("yahoo/aapl_1m_one_null.json").read_bytes())
    bars = load("AAPL", interval="1m", end="2024-10-02")
    assert len(bars) == 389
    assert bars["close"][["2024-10-02 09:30", "2024-10-02 15:59"]].tolist() == pytest.approx([225.7, 226.81], abs=5e-3)


def test_the_request_starts_before_1927(service):
    service.serve("SPY", make_daily_response(5))
    load("SPY", data_start="2024-01-03")
    assert service.requests[-1]["period1"] < pd.Timestamp("1927").timestamp()


@pytest.mark.parametrize(("interval", "days"), [("1m", 8), ("5m", 60), ("1h", 730)])
def test_intraday_requests_stay_within_yahoos_limits(service, interval, days):
    service.serve("SPY", make_chart_response(pd.date_range("2024-10-31 09:30", periods=3, freq="h"), [100, 101, 102]))
    assert len(load("SPY", interval=interval)) == 3
    spans = [request["period2"] - request["period1"] for request in service.requests if "period1" in request]
    assert (days - 1) * 86_400 < max(spans) <= days * 86_400


@pytest.mark.parametrize(("time", "finished_count"), [("2024-03-28 15:59", 1), ("2024-03-28 16:30", 2)])
def test_a_daily_bar_is_finished_after_its_session(service, time, finished_count):
    service.serve("SPY", make_daily_response(2, first="2024-03-27"))
    service.set_time(time)
    assert len(load("SPY")) == finished_count


@pytest.mark.parametrize(
    ("bar_count", "time", "quote_time", "finished_count"),
    [
        (2, "11:29", "11:29", 1),
        (2, "11:35", "11:20", 1),
        (2, "11:35", "11:34", 2),
        (7, "16:05", "15:50", 6),
        (7, "16:16", "15:59:58", 7),
    ],
)
def test_an_intraday_bar_is_finished_when_the_quotes_have_passed_its_end(
    service, bar_count, time, quote_time, finished_count
):
    hours = pd.date_range("2024-03-28 09:30", periods=bar_count, freq="h")
    service.serve("SPY", make_chart_response(hours, [100] * bar_count, quote_time=f"2024-03-28 {quote_time}"))
    service.set_time(f"2024-03-28 {time}")
    assert len(load("SPY", interval="1h")) == finished_count


def test_yesterdays_last_intraday_bar_is_finished_before_the_next_session(service):
    hours = pd.date_range("2024-03-27 09:30", periods=7, freq="h")
    service.serve("SPY", make_chart_response(hours, [100] * 7, quote_time="2024-03-27 16:00"))
    service.set_time("2024-03-28 08:00")
    assert len(load("SPY", interval="1h")) == 7


@pytest.mark.parametrize(
    ("interval", "time", "last_date"),
    [
        ("1wk", "2024-03-28 17:00", "2024-03-22"),
        ("1wk", "2024-03-30 10:00", "2024-03-28"),
        ("1mo", "2024-03-28 17:00", "2024-02-29"),
        ("1mo", "2024-03-30 10:00", "2024-03-28"),
    ],
)
def test_weekly_and_monthly_bars_are_resampled_from_daily_ones(service, interval, time, last_date):
    service.serve("SPY", make_daily_response(63, adjusted=np.linspace(90, 162, 63).tolist()))
    service.set_time(time)
    bars = load("SPY", interval=interval)
    assert {request["interval"] for request in service.requests} == {"1d"}
    assert bars.index[-1] == pd.Timestamp(last_date)
    assert bars["close"].equals(load("SPY")["close"][bars.index])


def test_a_fetched_monthly_file_loads_as_the_symbol_does(service, tmp_path):
    service.serve("SPY", make_daily_response(100, adjusted=np.linspace(90, 199, 100).tolist()))
    run_cli("fetch", "SPY", "--interval", "1mo", "--to", tmp_path)
    assert_frame_equal(load(tmp_path / "SPY.csv"), load("SPY", interval="1mo"))


def test_an_interval_that_yahoo_lacks_is_resampled(service):
    service.serve("SPY", make_chart_response(pd.date_range("2024-10-31", periods=8, freq="h"), range(100, 108)))
    assert load("SPY", interval="4h")["close"].tolist() == [103, 107]


def serve_currency(service, copied_rows):
    """Serve 100 daily bars whose close copies the open at `copied_rows`, and return the correct bars."""
    bars = make_random_bars(100)
    bars["open"] = bars["close"].shift().fillna(bars["open"])
    bars["high"] = bars[["open", "high"]].max(axis=1)
    bars["low"] = bars[["open", "low"]].min(axis=1)
    closes = bars["close"].copy()
    closes.iloc[copied_rows] = bars["open"].iloc[copied_rows] * 1.00001
    quotes = {name: bars[name].tolist() for name in ("open", "high", "low")}
    service.serve("EURUSD=X", make_chart_response(bars.index, closes, zone="Europe/London", **quotes))
    return bars


@pytest.mark.parametrize(("copied_rows", "bar_count"), [(slice(None), 99), (slice(40, None), 99), (slice(60), 100)])
def test_currency_closes_that_copy_the_open_are_repaired(service, copied_rows, bar_count):
    expected = serve_currency(service, copied_rows)
    bars = load("EURUSD=X")
    assert_frame_equal(bars[list(expected)], expected.iloc[:bar_count], check_freq=False)
    assert "Repaired" in bars.attrs["notes"][0]
    assert_frame_equal(load(bars.iloc[1:]), bars.iloc[1:])


@pytest.mark.parametrize("bar_count", [45, 55, 70])
def test_later_currency_bars_revise_at_most_the_last_20(service, bar_count):
    dates = serve_currency(service, slice(40, None)).index
    earlier = load("EURUSD=X", end=dates[bar_count - 1])
    assert earlier["close"].tolist()[: bar_count - 20] == load("EURUSD=X")["close"].tolist()[: bar_count - 20]


def test_correct_currency_closes_are_unchanged(service):
    expected = serve_currency(service, slice(0))
    assert load("EURUSD=X")["close"].tolist() == expected["close"].tolist()


def test_a_symbol_that_refuses_a_century_is_requested_for_99_years(service):
    def respond(parameters):
        years = (parameters.get("period2", 0) - parameters.get("period1", 0)) / 86_400 / 365
        refusal = "1d data not available. Only 100 years worth of day granularity data are allowed per request."
        return make_error_response(refusal) if years > 100 else make_daily_response(5)

    service.serve("SPY", respond)
    assert len(load("SPY")) == 5


def test_a_fund_has_no_intraday_bars(service):
    response = make_daily_response(0)
    response["chart"]["result"][0]["indicators"] = {"quote": [{}]}
    service.serve("VFIAX", response)
    with pytest.raises(DataError, match="no intraday bars"):
        load("VFIAX", interval="1h")
    assert not service.delays


def test_an_empty_week_of_minutes_does_not_hide_older_weeks(service):
    def respond(parameters):
        age_days = round((service.time.timestamp() - parameters.get("period1", 0)) / 86_400)
        if age_days == 15:
            return make_error_response("No data found for this date range")
        first_minute = "2024-10-10 09:30" if age_days == 22 else "2024-10-31 09:30"
        return make_chart_response(pd.date_range(first_minute, periods=5, freq="min"), [100] * 5)

    service.serve("SPY", respond)
    assert load("SPY", interval="1m").index[0] == pd.Timestamp("2024-10-10 09:30")


@pytest.mark.parametrize("is_zone_cached", [False, True])
@pytest.mark.parametrize(
    ("body", "status", "message", "delays"),
    [
        ("yahoo/si_404_no_data.json", 404, "no prices for this symbol", []),
        (b"Too Many Requests", 429, "rate limit", [1, 2, 4]),
        (b"<html>Bad gateway</html>", 502, "server error", [1, 2, 4]),
        (b"<html>Will be right back</html>", 503, "server error", [1, 2, 4]),
        (make_error_response("Invalid Crumb", "finance"), 401, "server error", [1, 2, 4]),
        (make_error_response("Internal error", "finance"), 500, "server error", [1, 2, 4]),
        (make_error_response("Timed out"), 500, "server error .Timed out", [1, 2, 4]),
        ({"chart": {"result": [{}], "error": None}}, 200, "server error", [1, 2, 4]),
        (DNSError("made up"), 0, "cannot be reached", []),
        (Timeout("made up"), 0, "cannot be reached", []),
    ],
)
def test_each_failure_has_its_own_message(service, is_zone_cached, body, status, message, delays):
    yf.cache.get_tz_cache().store("SI", "America/New_York" if is_zone_cached else None)
    service.serve("SI", get_shared_path(body).read_bytes() if isinstance(body, str) else body, status)
    with pytest.raises(DataError, match=f"SI: .*{message}") as caught:
        load("SI")
    assert service.delays == delays
    assert "delisted" not in str(caught.value)
    assert yf.config.debug.hide_exceptions


def test_a_network_that_fails_from_the_first_cookie_on_is_named(service, monkeypatch):
    def raise_error(*_):
        raise DNSError("made up")

    monkeypatch.setattr(service, "handle_request", raise_error)
    with pytest.raises(DataError, match="cannot be reached"):
        load("SPY")


@pytest.mark.parametrize("status", [429, 500])
def test_a_transient_failure_is_retried(service, monkeypatch, status):
    service.serve("SPY", b"busy", status)
    monkeypatch.setattr("marules.prices.yahoo.client.sleep", lambda _: service.serve("SPY", make_daily_response(5)))
    assert len(load("SPY")) == 5


def test_downloads_are_checked_like_files(service):
    service.serve(
        "VOD.L",
        make_chart_response(
            pd.bdate_range("2024-01-02", periods=3), [70.0, 0.71, 72.0], low=[69, 0.7, 71], open=[69, 0.7, 71]
        ),
    )
    with pytest.raises(DataError, match=r"VOD.L, 2024-01-03: .*drop_date"):
        load("VOD.L")


def test_the_bill_rate_comes_by_the_day_even_at_zero(service):
    service.serve(
        "^IRX", make_chart_response(pd.bdate_range("2024-01-02", periods=3), [5.2, 0.0, -0.1], volume=[0] * 3)
    )
    rates = read_rates("^IRX", LoadOptions(interval="1h", data_start="2024-01-04"))
    assert rates.tolist() == pytest.approx([5.307, 0.0, -0.1014], abs=1e-3)
    assert service.requests[-1]["interval"] == "1d"


def test_a_symbol_that_is_no_yield_is_refused_as_cash_rates(service):
    dates = pd.bdate_range("2024-01-02", periods=3)
    service.serve("^VIX", make_chart_response(dates, [13.2, 14.04, 14.13], volume=[0] * 3))
    with pytest.raises(DataError, match="is not one of Yahoo's Treasury yields"):
        read_rates("^VIX")


@pytest.mark.parametrize("name", ["prices.cvs", "data/spy", "spy.csv", "spy.gz", "my prices", "spy_daily", "C:\\spy"])
def test_a_mistyped_file_is_not_sent_to_yahoo(service, name):
    with pytest.raises(DataError, match="no such file"):
        load(name)
    assert not service.requests


@pytest.mark.parametrize(
    "symbol",
    [
        "SPY",
        "brk-b",
        "^GSPC",
        "EURUSD=X",
        "CL=F",
        "7203.T",
        "6488.TWO",
        "DX-Y.NYB",
        "M&M.NS",
        "BT-A.L",
        "NIFTY_FIN_SERVICE.NS",
    ],
)
def test_yahoo_spellings_are_symbols(symbol):
    assert is_yahoo_symbol(symbol)
