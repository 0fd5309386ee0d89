import gzip
import os
import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from marules.errors import DataError, LimitError, MarulesError, OptionError
from marules.prices import LoadOptions, format_dates, load, read_prices
from tests.prices.samples import make_traded_bars
from tests.support import make_random_bars

DAYS = ["2024-01-30", "2024-01-31", "2024-02-01"]
CLOSES = [1200.5, 1210.0, 1190.25]


WRITERS = {
    "x.csv": pd.DataFrame.to_csv,
    "x.CSV.gz": pd.DataFrame.to_csv,
    "x.parquet": pd.DataFrame.to_parquet,
    "x.zip": pd.DataFrame.to_csv,
    "x.feather": pd.DataFrame.to_feather,
    "x.xlsx": pd.DataFrame.to_excel,
}


def make_text(header, format_bar, *footer):
    """Return `header`, three bars that `format_bar(day, close)` formats, and `footer`."""
    rows = [format_bar(pd.Timestamp(day), close) for day, close in zip(DAYS, CLOSES, strict=True)]
    return "|".join([*filter(None, [header]), *rows, *footer])


def format_row(day, close):
    return f"{day.date()},{close}"


def format_european(close):
    return f"{close:,.2f}".translate(str.maketrans(",.", ".,"))


TEXTS = {
    "titles and a footer": make_text("Prices of X|Exported,2024-02-02||Date,Close", format_row, "", "Source: X, 2024"),
    "details that name a price": make_text("Last Price,12|Start Date,2024-01-30|Date,PX_LAST", format_row),
    "a row of totals": make_text("Date,Close", format_row, "Total,3600.75"),
    "a row of units": make_text("Date,Close|day,USD", format_row),
    "a repeated header": make_text("Date,Close", lambda day, close: f"{format_row(day, close)}|Date,Close"),
    "no header": make_text("", format_row),
    "no header, with bars": make_text("", lambda day, close: f"{day:%Y.%m.%d},00:00,1200,1300,1100,{close},7"),
    "no header, with a symbol": make_text("", lambda day, close: f"X,{day:%Y%m%d},1200,1300,1100,{close},7"),
    "unknown names": make_text("When,SP500", format_row),
    "a nameless index": make_text(",0", format_row),
    "numbered rows": make_text(",Date,Close", lambda day, close: f"{day.day},{format_row(day, close)}"),
    "numbered names": make_text("timestamp,4. close,5. volume", lambda day, close: f"{format_row(day, close)},7"),
    "the symbol in each name": make_text(
        "Index,X.Close,X.Volume,X.Adjusted", lambda day, close: f"{day.date()},9,7,{close}"
    ),
    "the close before the last": make_text("Date,Prev Close,Last,Close Price", lambda day, c: f"{day.date()},9,8,{c}"),
    "an adjusted close": make_text("Date,Close,Adj. Close**", lambda day, close: f"{day.date()},9,{close}"),
    "an empty adjusted close": make_text("Date,Close,Adj Close", lambda day, close: f"{format_row(day, close)},"),
    "initials": make_text("Date,O,H,L,C,V", lambda day, close: f"{day.date()},1200,1300,1100,{close},7"),
    "a date in three columns": make_text(
        "Year,Month,Day,Close", lambda day, c: f"{day.year},{day.month},{day.day},{c}"
    ),
    "a numeric ticker": make_text("Price,Close|Ticker,7203|Date,", format_row),
    "a zone by name": make_text("date,close", lambda day, close: f"{day:%Y%m%d} 16:00:00 US/Eastern,{close}"),
    "short rows": make_text("Date,Close,Volume", format_row),
    "tabs": make_text("Date\tClose", lambda day, close: f"{day:%b %d, %Y}\t{close:,}"),
    "spaces": make_text("Date   Close", lambda day, close: f" {day.date()}  {close}"),
    "decimal commas": make_text("Datum;Schluss", lambda day, close: f"{day:%d.%m.%Y};{format_european(close)} €"),
    "quoted decimal commas": make_text("Fecha,Último", lambda day, close: f'{day:%d/%m/%y},"{format_european(close)}"'),
    "Swiss grouping": make_text("Date;Close", lambda day, close: f"{day.date()};CHF {close:,}".replace(",", "'")),
    "dollars": make_text("Date, Close/Last", lambda day, close: f'{day:%m/%d/%Y}, "${close:,}"'),
    "rupees": make_text("Date,Close", lambda day, close: f"{day:%d-%b-%Y},₹{close}"),
    "Japanese": make_text("日付,終値", lambda day, close: f"{day.year}年{day.month}月{day.day}日,{close}"),
    "French months": "Date;Clôture|30 janv. 2024;1 200,5|31 janv. 2024;1 210|1 févr. 2024;1 190,25",
    "long dates": make_text("Date,Close", lambda day, close: f'"{day:%A, %B %d, %Y}",{close}'),
    "serial numbers": make_text("Date,Close", lambda day, close: f"{(day - pd.Timestamp('1899-12-30')).days},{close}"),
    "the closing time": make_text("Date,Close", lambda day, close: f"{day:%m/%d/%Y} 4:00:00 PM,{close}"),
    "a time zone": make_text("Date,Close", lambda day, close: f"{day}+09:00,{close}"),
    "nanoseconds": make_text("time,close", lambda day, close: f"{day.value},{close}"),
    "a change of epoch unit": f"time,close|1706572800000,1200.5|1706659200000,1210|{1706745600 * 10**6},1190.25",
    "a dividend row": make_text("Date,Open,Close", lambda day, c: f"{day.date()},0.2 Dividend|{day.date()},1201,{c}"),
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_every_way_of_writing_the_same_bars_reads_alike(load_text, text):
    bars = load_text(text)
    assert (format_dates(bars.index), bars["close"].tolist()) == (DAYS, CLOSES)


@pytest.mark.parametrize("row_count", [3, 600])
@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("Date,Ouverture,Clôture", "cp1252"),
        ("Datum,Eröffnung,Schluss", "cp1252"),
        ("Fecha,Apertura,Último", "cp1252"),
        ("Дата,Открытие,Закрытие", "cp1251"),
        ("日期,开盘价,收盘价", "gbk"),
        ("日期,開盤價,收盤價", "big5"),
        ("日付,始値,終値", "shift_jis"),
        ("날짜,시가,종가", "cp949"),
        ("Date,Open,Close", "utf-16"),
        ("Date,Open,Close", "utf-16-le"),
        ("Дата,Открытие,Закрытие", "utf-8-sig"),
    ],
)
def test_common_encodings_are_detected(write_text, header, encoding, row_count):
    expected = make_random_bars(row_count)[["open", "close"]].round(2)
    path = write_text(f"{header}|{expected.to_csv(header=False, lineterminator='|')}", encoding=encoding)
    assert_frame_equal(load(path)[["open", "close"]], expected, check_freq=False)


@pytest.mark.parametrize(("header", "encoding"), [("Дата,Open,Закрытие", "koi8-r"), ("Date,Open,Закрытие", "cp866")])
def test_the_encoding_option_overrides_detection(write_text, header, encoding):
    path = write_text(f"{header}|2024-01-02,10,11|2024-01-03,11.5,12", encoding=encoding)
    with pytest.raises(DataError, match=r"read as [\w-]+; if that is wrong, give encoding"):
        load(path)
    assert load(path, encoding=encoding)["close"].tolist() == [11, 12]


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_name_need_not_be_utf_8(tmp_path, name):
    WRITERS[name](make_random_bars(5), tmp_path / name)
    try:
        path = (tmp_path / name).rename(tmp_path / os.fsdecode(b"caf\xe9" + name.encode()))
    except OSError, UnicodeError:
        pytest.skip("this file system accepts only Unicode names")
    assert load(path).attrs["symbol"].encode().startswith(b"caf")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["1.5M", "900K", "-"], [1.5e6, 9e5, np.nan]), (['"1,200"', "0", "7"], [1200, 0, 7]), (["many", "1", "2"], None)],
)
def test_volume_may_be_abbreviated_and_never_prevents_loading(load_text, cells, expected):
    bars = load_text("|".join(["Date,Close,Vol.", *map(",".join, zip(DAYS, map(str, CLOSES), cells, strict=True))]))
    np.testing.assert_array_equal(bars.get("volume"), expected)


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ("01/02/2024|12/02/2024|13/02/2024", "2024-02-01"),
        ("01/02/2024|01/12/2024|01/13/2024", "2024-01-02"),
        ("11/01/2024|12/01/2024|01/02/2024", "2024-01-11"),
        ("|".join(pd.date_range("2020-02", periods=14, freq="MS").strftime("%d/%m/%Y")), "2020-02-01"),
        ("12/30/55|1/3/56", "1955-12-30"),
        ("2024-01|2024-02", "2024-01-01"),
        ("202401|202402", "2024-01-01"),
        ("Jan 2024|Feb 2024", "2024-01-01"),
        ("12.1978|01.1979", "1978-12-01"),
        ("1871.1|1871.11|1871.12|1872.01", "1871-10-01"),
        ("|".join(str(month) for month in range(201001, 201013)), "2010-01-01"),
        ("230201|230202|230213", "2023-02-01"),
        ("310105|010205|020205", "2005-01-31"),
        ("202401020930|202401020931", "2024-01-02 09:30:00"),
        ("2024-01-02T09:30:00.000Z|2024-01-02T09:31:00.000Z", "2024-01-02 09:30:00"),
        ("13.01.2024 12:05 AM|13.01.2024 12:05 PM", "2024-01-13 00:05:00"),
        ("2024-01-07T15:00:00Z|2024-01-08T15:00:00Z|2024-01-09T15:00:00Z", "2024-01-08"),
    ],
)
def test_the_whole_column_determines_the_date_format(load_text, dates, expected):
    assert format_dates(load_text(f"Date,Close|{dates.replace('|', ',10|')},10").index)[0] == expected


def test_utf_8_is_never_taken_for_another_encoding(load_text):
    text = make_text("Symbol,Date,Close", lambda day, close: f"Loë Fämâ-Soçdélö,{format_row(day, close)}")
    assert load_text(text).attrs["symbol"] == "Loë Fämâ-Soçdélö"


def test_times_may_have_a_column_of_their_own(load_text):
    bars = load_text("<DATE>;<TIME>;<CLOSE>|20240102;93000;10|20240102;103000;11")
    assert format_dates(bars.index) == ["2024-01-02 09:30:00", "2024-01-02 10:30:00"]


@pytest.mark.parametrize(
    ("text", "message", "options", "first"),
    [
        ("Date,Close|01/02/2024,5|01/03/2024,6", 'date_format="%d/%m/%Y"', {"date_format": "%d/%m/%Y"}, 5),
        ("Date;Close|2024-02-01;1.234|2024-02-02;1.250", "line 2: '1.234'.*decimal", {"decimal": ","}, 1234),
        ('Date,Close|2024-02-01,"1,234"|2024-02-02,"1,250"', "decimal", {"decimal": ","}, 1.234),
        ("Date,Open,Fin|2024-02-01,5,6", "price_column", {"price_column": "fin"}, 6),
        ("Date,Close,Close|2024-02-01,5,6", "price_column", {"price_column": "3"}, 6),
        ("Date,Aa,Bb,Cc,Dd|2024-02-01,50,52,49,51", "price_column", {"price_column": "Dd"}, 51),
        ("2024-02-01,49,52,50,51|2024-02-02,49,52,50,51", "no header", {"price_column": 5}, 51),
        ("Jour,Close|240201,5", "date_column", {"date_column": "Jour", "date_format": "%y%m%d"}, 5),
    ],
)
def test_what_is_ambiguous_is_refused_until_an_option_resolves_it(load_text, text, message, options, first):
    with pytest.raises(DataError, match=message):
        load_text(text)
    assert load_text(text, **options)["close"]["2024-02-01"] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("Date,Close", "no rows"),
        ("<html>Sign in</html>", "no table"),
        ("Date,Close|2024-01-02,10||2024-01-03,ten|2024-01-04,10", "line 4: 'ten' is not a number"),
        ("Date;Close|2024-01-02;10.5|2024-01-03;10.6|2024-01-04;10,7", "line 4: '10,7'"),
        ("Date,Close|2024-01-02,10|2024-02-30,11", "line 3: '2024-02-30' is not a date"),
        ("Date,Close|2024-01-02,10|,11|2024-01-04,10", "line 3: an empty cell"),
        ("Date,Close|13/01/2024,10|01/14/2024,11", "is not a date like the others"),
        ("Date,Close|2024-01-02,1,200.5|2024-01-03,1,210", "line 2: '200.5' lies beyond"),
        ("Title|Date,Close|" + "2024-01-02,999|" * 400 + "2024-01-03,1,210", "line 403: there are 3 cells"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_the_line_and_the_value(load_text, text, message):
    with pytest.raises(DataError, match=message):
        load_text(text)


def test_a_file_truncated_within_a_price_is_refused(tmp_path):
    (tmp_path / "cut.csv").write_text("Date,Close,Volume\n2024-01-02,105,7\n2024-01-03,10")
    with pytest.raises(DataError, match="stops in the middle"):
        load(tmp_path / "cut.csv")


def test_an_unknown_price_column_is_refused_with_the_known_ones(load_text):
    with pytest.raises(OptionError, match="among Date, Open, Close"):
        load_text("Date,Open,Close|2024-01-02,9,10", price_column="Klose")


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("shape", ["one", "long", "by symbol", "by field", "closes"])
def test_each_format_round_trips_each_shape_of_table(tmp_path, name, shape):
    markets = {"C": make_random_bars(9), "NA": 3 * make_random_bars(9, seed=1).iloc[2:]}
    wide = pd.concat(markets, axis=1, sort=True, names=["Ticker", "Price"])
    frame = {
        "one": markets["C"],
        "long": pd.concat(markets, names=["Ticker"]).reset_index("Ticker").sort_index(),
        "by symbol": wide,
        "by field": wide.swaplevel(axis=1).sort_index(axis=1),
        "closes": wide.xs("close", axis=1, level=1).rename_axis(columns=None),
    }[shape]
    WRITERS[name](frame, tmp_path / name)
    for source in (tmp_path / name, frame):
        results = read_prices(source)
        assert len(results) == 1 if shape == "one" else [prices.symbol for prices in results] == ["C", "NA"]
        for prices, bars in zip(results, markets.values(), strict=False):
            columns = ["close"] if shape == "closes" else list(bars)
            assert_frame_equal(prices.bars[columns], bars[columns], check_freq=False, rtol=1e-14)


@pytest.mark.parametrize("orient", ["values", "records", "columns"])
@pytest.mark.parametrize("date_format", ["iso", "epoch"])
def test_json_arrays_load(tmp_path, orient, date_format):
    bars = make_traded_bars(30)
    frame = bars.reset_index()
    frame["date"] = bars.index.astype(str) if date_format == "iso" else bars.index.as_unit("ms").asi8
    frame.to_json(tmp_path / "x.json", orient=orient)
    assert_frame_equal(load(tmp_path / "x.json"), bars, check_freq=False)


def test_json_rows_with_nested_arrays_are_refused(write_text):
    with pytest.raises(DataError, match=r"x\.json"):
        load(write_text('[["2024-01-02", [1, 2]], ["2024-01-03", [1, 2]]]', "x.json"))


@pytest.mark.parametrize("months", [("1", "2"), ("January", "February")])
def test_year_and_month_may_be_separate_columns(load_text, months):
    bars = load_text(f"Year,Month,Price|1871,{months[0]},4.44|1871,{months[1]},4.5")
    assert format_dates(bars.index) == ["1871-01-01", "1871-02-01"]


def test_an_archive_must_contain_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        for name in ("data/a.csv", "__MACOSX/data/._a.csv", "README.txt"):
            archive.writestr(name, "Date,Close\n2024-01-02,10\n")
    assert load(tmp_path / "x.zip")["close"].tolist() == [10]
    with zipfile.ZipFile(tmp_path / "x.zip", "a") as archive:
        archive.writestr("b.csv", "")
    with pytest.raises(DataError, match=r"2 files \(data/a.csv, b.csv\)"):
        load(tmp_path / "x.zip")


def test_a_header_of_blank_cells_is_refused_past_the_limit_and_ignored_below_it(load_text):
    rows = make_random_bars(500)["close"].to_csv(header=False, lineterminator="|")
    with pytest.raises(LimitError, match="50,000 columns"):
        load_text(f"Date,Close{',' * 300_000}|{rows}")
    assert len(load_text(f"Date,Close{',' * 40_000}|{rows}")) == 500


def test_one_symbol_is_chosen_from_several_and_a_bad_one_does_not_matter(load_text):
    text = "Date,Close_AA,Close_BB|2024-01-02,10,-1"
    assert load_text(text, symbol="aa").attrs["symbol"] == "AA"
    with pytest.raises(OptionError, match="Choose from: AA, BB"):
        load_text(text, symbol="CC")
    with pytest.raises(OptionError, match="several symbols: AA, BB"):
        load_text(text.replace("-1", "1"))


def test_among_tickers_a_word_for_a_price_is_a_company(load_text):
    assert load_text("Date,AAPL,LOW,SPY,NAV,T|2024-01-02,1,2,3,4,5", symbol="LOW")["close"].tolist() == [2]


def test_a_file_past_a_limit_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2_000_000_001)
    (tmp_path / "long.csv").write_bytes(b"\n" * 20_001_000)
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"0" * 100_000))
    for name, message in (("huge.csv", "2 GB"), ("long.csv", "20,000,000")):
        with pytest.raises(LimitError, match=message):
            load(tmp_path / name)
    monkeypatch.setattr("marules.prices.parsing.files.MAX_FILE_BYTES", 10_000)
    with pytest.raises(LimitError):
        load(tmp_path / "bomb.csv.gz")


def corrupt_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        offset = rng.randrange(len(data) + 1)
        fragments = [b"", b"\n", b",", b";", b'"', b"-", b" ", b"\0", b"e999", b"9" * 25, b"\r", rng.randbytes(2)]
        data[offset : offset + rng.choice([0, 1, 1, 3, 12])] = rng.choice(fragments)
    return data


def test_only_our_own_errors_escape_from_corrupted_files(tmp_path):
    seeds = [("x.csv", text.replace("|", "\n").encode()) for text in TEXTS.values()]
    for name, write in WRITERS.items():
        write(make_random_bars(5), tmp_path / name)
        seeds += [(name, (tmp_path / name).read_bytes())] * 2
    rng = random.Random(0)
    for name, data in seeds * 3:
        (tmp_path / name).write_bytes(corrupt_bytes(data, rng))
        try:
            results = read_prices(tmp_path / name, LoadOptions(end=rng.choice([None, "2030"])))
        except MarulesError:
            continue
        for prices in results:
            assert prices.bars.index.is_monotonic_increasing and prices.bars.index.is_unique
            assert np.isfinite(prices.bars["close"]).all() and (prices.bars["close"] > 0).all()
