import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from marules.errors import DataError
from marules.prices import LoadOptions, read_dated_table, read_symbol_table

WEIGHTS = pd.DataFrame(
    {"SPY": [0.6, 0.125], "LOW": [0.4, -0.3]}, pd.DatetimeIndex(["2024-01-31", "2024-02-29"], name="date")
)
DATED_TEXTS = {
    "plain": "date,SPY,LOW|2024-01-31,0.6,0.4|2024-02-29,0.125,-0.3",
    "European": "Datum;SPY;LOW|31.01.2024;0,6;0,4|29.02.2024;0,125;0,3-",
    "percent": "Date;SPY;LOW|31.01.2024;60 %;40 %|29.02.2024;12,5 %;(30 %)",
    "title, blank rows and footer": "My weights||Date,SPY,LOW|1/31/2024,0.6,0.4|,,||2/29/2024,0.125,-0.3|Source: me",
    "newest first, with a duplicate": ",SPY,LOW|2024-02-29,0.125,-0.3|2024-01-31,0.6,0.4|2024-01-31,0.6,0.4",
    "row numbers and comments": ",Date,SPY,LOW,Comment|0,2024-01-31,0.6,0.4,start|1,2024-02-29,0.125,-0.3,",
    "long": "Date,Symbol,Weight|2024-01-31,SPY,0.6|2024-01-31,LOW,0.4|2024-02-29,SPY,0.125|2024-02-29,LOW,-0.3",
    "long, by model": "Date,Model,R|2024-01-31,SPY,0.6|2024-01-31,LOW,0.4|2024-02-29,SPY,0.125|2024-02-29,LOW,-0.3",
    "tabs and trailing separators": "DATE\tSPY\tLOW\t|20240131\t0.6\t0.4\t|20240229\t0.125\t-0.3\t",
}


@pytest.mark.parametrize("name", DATED_TEXTS)
def test_each_spelling_of_a_dated_table_gives_the_same_frame(write_text, name):
    table = read_dated_table(write_text(DATED_TEXTS[name]))
    assert_frame_equal(table.frame, WEIGHTS)
    assert table.percent_columns == ({"SPY", "LOW"} if name == "percent" else set())


def test_a_dated_table_may_be_a_workbook_or_a_pandas_object(tmp_path):
    WEIGHTS.to_excel(tmp_path / "weights.xlsx")
    for source in (tmp_path / "weights.xlsx", WEIGHTS, WEIGHTS.reset_index()):
        assert_frame_equal(read_dated_table(source).frame, WEIGHTS)
    assert_frame_equal(read_dated_table(WEIGHTS["SPY"]).frame, WEIGHTS[["SPY"]])


def test_a_dated_table_does_not_share_memory_with_its_source():
    source = pd.DataFrame(WEIGHTS.to_numpy(), WEIGHTS.index, WEIGHTS.columns)
    assert not np.shares_memory(read_dated_table(source).frame.to_numpy(), source.to_numpy())


def test_formats_given_for_the_price_files_do_not_break_a_table_written_differently(write_text):
    options = LoadOptions(date_format="%d/%m/%Y", decimal=",")
    assert_frame_equal(read_dated_table(write_text(DATED_TEXTS["plain"]), options).frame, WEIGHTS)
    assert (
        read_symbol_table(write_text("symbol,cost|SPY,0.001"), ["cost"], options=options).frame["cost"].item() == 0.001
    )


def test_numeric_columns_named_like_keys_are_values(write_text):
    frame = read_dated_table(write_text(",DAY,SYM,T|2024-01-31,0.2,0.3,|2024-02-29,0.1,0.4,0.5")).frame
    np.testing.assert_array_equal(frame[["DAY", "SYM", "T"]], [[0.2, 0.3, np.nan], [0.1, 0.4, 0.5]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Date,A,A|2024-01-31,1,2", "several columns named 'A'"),
        ("Date,A|2024-01-31,1|2024-01-31,2", "2024-01-31: the date occurs twice"),
        ("Date,A|2024-01-31,1|2024-02-01,half", "line 3: 'half' is not a number"),
        ("Date,A|2024-01-31,1|2024-02-01,inf", "line 3: 'inf' is not finite"),
        ("Date,A|01/02/2024,1|01/03/2024,1", "ambiguous"),
        ("Date,A|2024-01-31,", "all its cells are empty"),
    ],
)
def test_a_bad_dated_table_is_refused_with_its_cause(write_text, text, message):
    with pytest.raises(DataError, match=message):
        read_dated_table(write_text(text))


SYMBOL_TEXTS = {
    "fractions": "symbol,cost|NA,0.001|7203,0.00025",
    "units": "Ticker,Cost,Name|NA,0.1%,Bank|7203,2.5bp,Toyota",
    "European": "Costs 2024||SYMBOL;COST|NA;10 bp||7203;0,025 %|Source: my broker",
    "spaces": "symbol cost|NA 10bp|7203 2.5bps",
    "columns reversed, with a total": "cost\tsymbol|0.001\tNA|0.00025\t7203|0.00125\tTotal",
    "no header": "NA,10bp|7203,2.5bp",
    "unnamed index": ",cost|NA,0.001|7203,0.00025",
}


@pytest.mark.parametrize("text", SYMBOL_TEXTS.values(), ids=SYMBOL_TEXTS)
def test_each_spelling_of_a_symbol_table_gives_the_same_frame(write_text, text):
    frame = read_symbol_table(write_text(text), ["cost"], ["holding_cost"]).frame
    assert frame["cost"].to_dict() == pytest.approx({"NA": 0.001, "7203": 0.00025})
    assert frame["holding_cost"].isna().all()


def test_a_symbol_table_may_be_a_workbook_a_mapping_or_a_pandas_object(tmp_path):
    holdings = pd.Series({"SPY": 10, 7203: -2.5}, name="Shares").rename_axis("Symbol")
    holdings.to_excel(tmp_path / "holdings.xlsx")
    for source in (
        tmp_path / "holdings.xlsx",
        holdings,
        holdings.to_dict(),
        holdings.to_frame(),
        holdings.reset_index(),
    ):
        assert read_symbol_table(source, ["quantity"]).frame["quantity"].to_dict() == {"SPY": 10, "7203": -2.5}


def test_a_symbol_table_may_be_empty(write_text):
    for source in (write_text("symbol,quantity"), {}):
        assert read_symbol_table(source, ["quantity"]).frame.shape == (0, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("symbol,quantity|SPY,1|SPY,2", "line 3: 'SPY' occurs twice"),
        ("symbol,quantity|SPY,1|TLT,", "line 3: an empty cell is where the quantity of TLT"),
        ("symbol,quantity|SPY,1|,2", "line 3: an empty cell is where a symbol"),
        ("symbol,quantity|SPY,ten", "line 2: 'ten' is not a number"),
        ("symbol,value|SPY,1", "needs the header symbol,quantity"),
        ('symbol,quantity|SPY,"1,000"', "--decimal"),
    ],
)
def test_a_bad_symbol_table_is_refused_with_its_cause(write_text, text, message):
    with pytest.raises(DataError, match=message):
        read_symbol_table(write_text(text), ["quantity"])


def test_the_decimal_option_resolves_an_ambiguous_quantity(write_text):
    table = read_symbol_table(write_text('symbol,quantity|SPY,"1,000"'), ["quantity"], options=LoadOptions(decimal="."))
    assert table.frame["quantity"].tolist() == [1000]
