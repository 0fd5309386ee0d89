"""A stub of Yahoo's service below the real yfinance, and synthetic responses for it. No socket is opened."""

import json

import pandas as pd
import pytest
from curl_cffi import requests
lazy import yfinance as yf

lazy from marules.prices.yahoo import client

NEW_YORK = "America/New_York"
NOT_FOUND = {"chart": {"result": None, "error": {"code": "Not Found", "description": "No data found, symbol may be"}}}


def make_chart_response(
    timestamps, closes, adjusted=None, session_end="2024-03-28 16:00", quote_time=None, zone=NEW_YORK, **quotes
):
    """Return a chart response. Times are in `zone`, and `quotes` override the default opens, highs, lows and volume."""
    closes = list(closes)
    end = int(pd.Timestamp(session_end, tz=zone).timestamp())
    period = {"timezone": "X", "start": end - 23_400, "end": end, "gmtoffset": 0}
    meta = {
        "currency": "USD",
        "instrumentType": "EQUITY",
        "exchangeTimezoneName": zone,
        "priceHint": 2,
        "validRanges": ["1d", "5d", "max"],
        "currentTradingPeriod": dict.fromkeys(("pre", "regular", "post"), period),
    }
    if quote_time:
        meta["regularMarketTime"] = int(pd.Timestamp(quote_time, tz=zone).timestamp())
    opens = [close and close - 0.25 for close in closes]
    quote = {"open": opens, "high": closes, "low": opens, "close": closes, "volume": [1] * len(closes)} | quotes
    result = {
        "meta": meta,
        "timestamp": [int(timestamp.timestamp()) for timestamp in pd.DatetimeIndex(timestamps).tz_localize(zone)],
        "indicators": {"quote": [quote], "adjclose": [{"adjclose": list(adjusted or closes)}]},
    }
    return {"chart": {"result": [result], "error": None}}


def make_daily_response(count, first="2024-01-02", start=100.0, **options):
    """Return a response of `count` daily bars from the date `first`, whose closes rise by 1 from `start`."""
    timestamps = pd.bdate_range(first, periods=count) + pd.Timedelta("9h30min")
    return make_chart_response(timestamps, [start + day for day in range(count)], **options)


def make_error_response(description, root="chart"):
    return {root: {"result": None, "error": {"code": "Error", "description": description}}}


class StubService:
    """Answers each chart request with the response set for its symbol, and records its parameters."""

    def __init__(self):
        self.responses = {}
        self.requests = []
        self.delays = []
        self.time = pd.Timestamp("2024-11-01 12:00", tz="UTC")

    def serve(self, symbol, body, status=200):
        """Set the response for `symbol`: a dict, bytes, an exception, or a function of the request parameters."""
        self.responses[symbol] = status, body

    def set_time(self, text):
        self.time = pd.Timestamp(text, tz=NEW_YORK).tz_convert("UTC")

    def handle_request(self, url, parameters):
        status = 200
        body = b'{"quoteResponse":{"result":[]}}' if "/finance/quote" in url else b"ok"
        if "/finance/chart/" in url:
            self.requests.append(dict(parameters))
            status, body = self.responses.get(url.rsplit("/", 1)[1], (404, NOT_FOUND))
        if isinstance(body, Exception):
            raise body
        body = body(parameters) if callable(body) else body
        response = requests.Response()
        response.url = url
        response.status_code = status
        response.ok = status < 400
        response.content = json.dumps(body).encode() if isinstance(body, dict) else body
        return response


@pytest.fixture
def service(monkeypatch, tmp_path_factory):
    assert yf._http.HAS_CURL_CFFI, "without curl_cffi, yfinance would bypass the stub"
    yf.set_tz_cache_location(str(tmp_path_factory.getbasetemp() / "yfinance"))
    stub = StubService()
    monkeypatch.setattr(
        requests.Session, "request", lambda _, method, url, **options: stub.handle_request(url, options.get("params"))
    )
    monkeypatch.setattr(client, "sleep", stub.delays.append)
    monkeypatch.setattr(client, "get_current_time", lambda: stub.time)
    yield stub
    for symbol in stub.responses:
        yf.cache.get_tz_cache().store(symbol, None)
