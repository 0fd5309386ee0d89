import numpy as np
import pytest

from marules.errors import OptionError
from marules.prices import load
from tests.prices.samples import get_date, get_notes, make_table, make_traded_bars, scale_prices

RAW = [100, 102, 51, 52]
ADJUSTED = [50, 51, 51, 52]
BARS = make_traded_bars()


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"Close": RAW, "Adj_Close": ADJUSTED}, {}),
        ({"Close": RAW, "Stock_Splits": [0, 0, 2, 0]}, {}),
        ({"Close": RAW, "Split": ["", "", "2:1", ""]}, {}),
        ({"Close": ADJUSTED, "Stock_Splits": [0, 0, 2, 0]}, {}),
        ({"Close": RAW, "Adj_Close": RAW, "Stock_Splits": [0, 0, 2, 0]}, {}),
        ({"Close": RAW}, {"split": "2024-01-04:2"}),
        ({"Close": RAW, "Stock_Splits": [0, 0, 2, 0]}, {"split": "2024-01-04:2"}),
        ({"Close": RAW, "Adj_Close": ADJUSTED, "splitFactor": [1, 1, 2, 1]}, {"split": ["2024-01-04:2:1"]}),
        ({"Close": [5, 5.1, 51, 52]}, {"split": "2024-01-04:1/10"}),
        ({"Close": ADJUSTED}, {"split": "2030-01-04:2"}),
    ],
)
def test_a_split_is_applied_exactly_once(write_frame, columns, options):
    assert load(write_frame(make_table(**columns)), **options)["close"].tolist() == pytest.approx(ADJUSTED)


@pytest.mark.parametrize("columns", [list(BARS), ["close"]])
@pytest.mark.parametrize(
    ("listed", "unapplied"),
    [
        ({100: 1.1}, [100]),
        ({100: 1.1}, []),
        ({50: 4, 150: 1.5}, [150]),
        ({50: 4, 150: 1.5}, [50]),
        ({50: 1.005, 150: 2}, [50, 150]),
        ({50: 1.005, 150: 2}, []),
    ],
)
def test_each_listed_split_is_applied_on_its_own_evidence(listed, unapplied, columns):
    bars = BARS[columns]
    for row in unapplied:
        bars = scale_prices(bars, slice(row), listed[row])
    bars = bars.assign(splits=[listed.get(row, 0) for row in range(len(bars))])
    np.testing.assert_allclose(load(bars)["close"], BARS["close"])


@pytest.mark.parametrize(("real_ratio", "ratio"), [(2, 20), (2, 3), (2, 1.5), (2, 0.5), (1, 1.1), (1, 2)])
def test_a_split_option_that_does_not_match_the_prices_is_refused(real_ratio, ratio):
    date = get_date(BARS, 100)
    with pytest.raises(OptionError, match=f'split="{date}:2"' if real_ratio == 2 else "Correct the date"):
        load(scale_prices(BARS, slice(100), real_ratio), split=f"{date}:{ratio}")


def test_dropping_the_bar_of_a_listed_split_keeps_the_split():
    bars = load(make_table(Close=[100, 100, 999, 50], Splits=[0, 0, 2, 0]), drop_date="2024-01-04")
    assert bars["close"].tolist() == [50, 50, 50]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Close": [120, 120, 999, 20, 20], "Splits": [0, 0, 2, 3, 0]}, 20),
        ({"Close": [100, 100, 999, 95, 95], "Dividends": [0, 0, 2, 3, 0]}, 95),
    ],
)
def test_the_event_of_a_dropped_bar_is_combined_with_that_of_the_next_bar(columns, expected):
    assert load(make_table(**columns), drop_date="2024-01-04")["close"].tolist() == pytest.approx([expected] * 4)


@pytest.mark.parametrize("rows", [slice(-150, None), slice(30), slice(50, 60)])
def test_rows_with_a_blank_adjusted_close_are_kept(rows):
    adjusted = 0.8 * BARS["close"]
    adjusted.iloc[rows] = np.nan
    bars = load(BARS.assign(adj_close=adjusted))
    np.testing.assert_allclose(bars, scale_prices(BARS, slice(None), 0.8))
    assert "adjusted close is blank" in get_notes(bars)


def make_dividend_tables(dividend_yield):
    """Return BARS with a dividend every 40 bars, as raw prices and as adjusted ones."""
    raw = BARS
    for row in range(20, 200, 40):
        raw = scale_prices(raw, slice(row), 1 / (1 - dividend_yield))
    dividends = (dividend_yield * raw["close"].shift()).where(np.arange(200) % 40 == 20, 0)
    return raw.assign(Dividends=dividends), BARS.assign(Dividends=dividends)


def test_dividends_are_applied_to_closes_that_drop_by_them():
    bars = load(make_dividend_tables(0.02)[0])
    np.testing.assert_allclose(bars, BARS)
    assert "Adjusted for 5 dividends." in bars.attrs["notes"]


def test_dividends_too_small_to_show_are_applied_to_closes_in_whole_cents():
    np.testing.assert_allclose(load(make_dividend_tables(0.001)[0].round(2))["close"], BARS["close"], rtol=3e-4)


@pytest.mark.parametrize("dividend_yield", [0.001, 0.02])
@pytest.mark.parametrize("decimals", [2, 12])
def test_yfinance_adjusted_exports_are_not_adjusted_twice(dividend_yield, decimals):
    export = make_dividend_tables(dividend_yield)[1].round(decimals).assign(**{"Stock Splits": 0.0})
    bars = load(export)
    assert bars["close"].tolist() == export["close"].tolist()
    assert "was not applied" in get_notes(bars)


def test_a_dividend_before_a_split_is_restated_per_new_share():
    bars = load(make_table(Close=[100, 100, 98, 98, 49], Dividends=[0, 0, 2, 0, 0], Splits=[0, 0, 0, 0, 2]))
    assert bars["close"].tolist() == pytest.approx([49] * 5)


def test_the_selected_price_column_is_not_adjusted():
    table = make_table(Open=[9, 9], Close=[10, 9], Adj_Close=[5, 5], Dividends=[0, 1])
    assert load(table).iloc[0].dropna().tolist() == [4.5, 5]
    assert load(table, price_column="Close").iloc[0].dropna().tolist() == [9, 10]
