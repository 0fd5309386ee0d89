import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

from marules.errors import DataError
from marules.prices import LoadOptions, check_rate_coverage, read_rates
from tests.support import get_shared_path

DAYS = pd.bdate_range("2000-01-03", "2004-12-31")


def test_rates_are_read_in_percent_and_read_back_the_same(write_text):
    path = write_text("DATE,Rate|2024-01-02,5.25%|2024-01-03,.|2024-01-04,0|2024-01-05,-0.5")
    rates = read_rates(path, LoadOptions(data_start="2024-01-05", date_format="%d/%m/%Y"))
    assert rates.tolist() == [5.25, 0, -0.5]
    assert rates.attrs["notes"] == read_rates(rates).attrs["notes"] == ["Cash rates: Dropped 1 empty row."]
    assert_series_equal(read_rates(rates), rates)


@pytest.mark.parametrize(("column", "name"), [("DTB3", "rates.csv"), ("Close", "^IRX.csv"), ("Rate", "tb3ms.csv")])
def test_a_bill_quote_is_converted_from_a_discount_rate_once(write_text, column, name):
    rates = read_rates(write_text(f"Date,{column}|2024-01-02,5.25", name))
    bill_price = 1 - 0.0525 * 91 / 360
    assert (1 + rates.iloc[0] / 100 / 365) ** 365 == pytest.approx(bill_price ** (-365 / 91), abs=1e-5)
    assert "discount" in rates.attrs["notes"][0]
    assert_series_equal(read_rates(rates), rates)


@pytest.mark.parametrize("values", [[0.0525, 0.05, 0.0475], [0.04] * 3, [0.0002, 0.0015, 0.024]])
def test_fractions_are_refused(values):
    with pytest.raises(DataError, match="looks like a fraction"):
        read_rates(pd.Series(values, pd.date_range("2015", periods=3, freq="YS"), name="DTB3"))


@pytest.mark.parametrize(
    "cells", ["2012-01-03,0.02|2013-01-03,0.08|2014-01-03,0.07", "2001-01-03,0.1%", "2001-01-03,45%", "2001-01-03,0"]
)
def test_rates_that_really_are_tiny_or_huge_load(write_text, cells):
    assert read_rates(write_text(f"Date,Rate|{cells}")).iloc[0] == float(cells.split("|")[0][11:].rstrip("%"))


def test_price_files_are_refused(write_text):
    for source in ("sample:nasdaq", "sample:wti", write_text("Date,Close,Volume|2024-01-02,4.5,1000")):
        with pytest.raises(DataError, match="price"):
            read_rates(source)


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        ("Date,Open,High,Low,Close|2024-01-02,12.1,12.4,12,12.25", "opens, highs or lows"),
        ("Date,Open,High,Low,Close,Volume|2024-01-02,1.1039,1.1045,1.0941,1.0942,0", "opens, highs or lows"),
        ("2024-01-02,12.1,12.4,12,12.25,12.25,5000", "opens, highs or lows"),
        ("Date,Close,Adj Close,Volume|2024-01-02,10.5,9.8,0", "an adjusted close"),
        ("Date,Close,Dividends|2024-01-02,10.5,0.04", "dividends"),
    ],
)
def test_price_histories_in_the_range_of_rates_are_refused(write_text, text, evidence):
    with pytest.raises(DataError, match=f"has {evidence}.* looks like prices"):
        read_rates(write_text(text, "rates.csv"))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Date,Open,High,Low,Close|2024-01-02,5.2,5.3,5.1,5.235", "^TNX.csv"),
        ("Date,Open,High,Low,Close|2024-01-02,5.2%,5.3%,5.1%,5.235%", "cash.csv"),
        ("Date,Open,High,Low,Close|2024-01-02,5.235,5.235,,5.235", "cash.csv"),
        ("Date,Open,High,Low,Close,Adj Close,Volume|2024-01-02,5.2,5.3,5.1,5.235000133,5.235000133,0", "cash.csv"),
    ],
)
def test_yields_with_the_columns_of_prices_load(write_text, text, name):
    assert read_rates(write_text(text, name)).tolist() == pytest.approx([5.235])


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (DAYS[:500], "end on 2001-11-30.*--end 2001-11-30"),
        (DAYS[100:], "begin on 2000-05-22.*--start 2000-05-24"),
        (DAYS[:100].union(DAYS[800:]), "no cash rates between 2000-05-19"),
        (pd.date_range("1999", "2003", freq="MS"), "end on 2003-01-01"),
    ],
)
def test_rates_that_do_not_cover_the_bars_are_refused(dates, message):
    with pytest.raises(DataError, match=message):
        check_rate_coverage(pd.Series(4.0, dates), DAYS)


@pytest.mark.parametrize(
    "dates",
    [
        DAYS[:-10],
        DAYS[:-60],
        pd.date_range("2000", "2004-11", freq="MS"),
        DAYS[:1],
        pd.DatetimeIndex(["1999", "2001", "2003"]),
    ],
)
def test_late_monthly_constant_and_stepwise_rates_cover_the_bars(dates):
    notes = check_rate_coverage(pd.Series(4.0, dates), DAYS)
    assert bool(notes) == (len(dates) > 1 and dates[-1] < pd.Timestamp("2004-11-30"))


def test_the_real_bill_rate_loads_in_any_decade():
    path = get_shared_path("markets/dtb3.csv")
    quotes = pd.read_csv(path, index_col=0, parse_dates=True)["DTB3"].dropna()
    np.testing.assert_array_less(quotes.abs() - 0.001, read_rates(path).abs() * 1.0001)
    assert len(read_rates(quotes["2011":"2014"])) == len(quotes["2011":"2014"])
    with pytest.raises(DataError, match="fraction"):
        read_rates(quotes / 100)
