import json
from dataclasses import asdict
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from marules.errors import OptionError
from marules.prices import (
    LoadOptions,
    format_dates,
    has_weekend_bars,
    infer_frequency,
    parse_date,
)


@pytest.mark.parametrize(
    "value",
    [
        "2020-01-31",
        " 2020/1/31 ",
        "31.01.2020",
        "1/31/2020",
        20200131,
        "31 Jan 2020",
        "January 31, 2020",
        date(2020, 1, 31),
        np.datetime64("2020-01-31"),
    ],
)
def test_a_day_may_be_typed_in_many_ways(value):
    assert parse_date(value, "--end") == pd.Timestamp("2020-01-31")
    assert parse_date(value, "--end", last=True) == pd.Timestamp("2020-01-31 23:59:59.999999")


@pytest.mark.parametrize(
    ("value", "last"),
    [
        (datetime(2020, 1, 31), "2020-01-31"),
        (2020, "2020-12-31 23:59:59"),
        ("2020-02", "2020-02-29 23:59:59"),
        ("2020-02-03 10:30", "2020-02-03 10:30:00"),
    ],
)
def test_the_last_instant_is_that_of_what_was_named(value, last):
    assert parse_date(value, "--end", last=True).floor("s") == pd.Timestamp(last)


@pytest.mark.parametrize("value", ["01/02/2020", "13/01/20", "2020-13-01", "2021-02-29", "soon", "", "now", 5, pd.NaT])
def test_an_invalid_or_ambiguous_date_is_refused_under_its_option(value):
    with pytest.raises(OptionError, match="--start"):
        parse_date(value, "--start")


def test_options_survive_json():
    options = LoadOptions(data_start=date(2020, 1, 2), end=2021, interval="weekly", split=["2020-08-31:4"])
    assert LoadOptions(**json.loads(json.dumps(asdict(options)))) == options


@pytest.mark.parametrize(
    "options",
    [
        {"data_start": "2021", "end": "2020"},
        {"interval": "2d"},
        {"interval": "7m"},
        {"interval": "1M"},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"trust_date": "soon"},
        {"drop_date": ["2020-01-02", "01/02/2020"]},
        {"decimal": ";"},
        {"offline": True, "refresh": True},
        {"trust_prices": "no"},
        *({"split": text} for text in ("2020-08-31", "2020-08-31:0", "2020-08-31:1/0", "4:2020", "2020-08-31:x")),
    ],
)
def test_invalid_options_are_refused(options):
    with pytest.raises(OptionError):
        LoadOptions(**options)


@pytest.mark.parametrize(
    ("freq", "frequency", "has_weekends"),
    [
        ("h", "intraday", True),
        ("bh", "intraday", False),
        ("B", "daily", False),
        ("D", "daily", True),
        ("W-SAT", "weekly", False),
        ("ME", "monthly", False),
    ],
)
def test_frequency_is_inferred_from_the_first_bars(freq, frequency, has_weekends):
    early = pd.date_range("1950-01-02", periods=200, freq=freq)
    for dates in (early, early.append(pd.date_range("2000", periods=5000, freq="5min"))):
        assert (infer_frequency(dates), has_weekend_bars(dates)) == (frequency, has_weekends)


def test_dates_show_times_only_within_a_day():
    assert format_dates(pd.DatetimeIndex(["1789-05-01"])) == ["1789-05-01"]
    assert format_dates(pd.date_range("2020", periods=2, freq="h")) == ["2020-01-01 00:00:00", "2020-01-01 01:00:00"]
