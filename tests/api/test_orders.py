import csv
import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

import marules
from marules.errors import DataError, OptionError
from tests.support import make_bars, make_random_bars, run_cli

SIXTY_FORTY = {"strategy": "always-long", "portfolio": "AAA=60%,BBB=40%", "cost": 0, "capital": 10_000}


def make_flat_bars(price, end="2024-05-31"):
    bars = make_bars(np.full(110, price))
    return bars.set_axis(pd.bdate_range(end=end, periods=110, name="date"))


@pytest.fixture
def sources(tmp_path):
    for symbol, price in (("AAA", 70.0), ("BBB", 30.0)):
        make_flat_bars(price)[["close"]].to_csv(tmp_path / f"{symbol}.csv")
    return [tmp_path / "AAA.csv", tmp_path / "BBB.csv"]


def get_order_tuples(table):
    return list(table[["side", "symbol", "quantity"]].itertuples(index=False, name=None))


def run_orders_cli(sources, *arguments, status=0):
    study = ["--strategy", "always-long", "--portfolio", "AAA=60%,BBB=40%", "--cost", "0"]
    return run_cli("orders", *sources, *study, *arguments, status=status)


def test_a_new_account_buys_whole_units_of_its_targets(sources):
    table = marules.orders(sources, **SIXTY_FORTY)
    assert get_order_tuples(table) == [("buy", "AAA", 85), ("buy", "BBB", 133)]
    assert table["target_weight"].tolist() == pytest.approx([0.6, 0.4])
    assert table.attrs["cash_after"] == pytest.approx(10_000 - 85 * 70 - 133 * 30)


def test_the_capital_includes_the_holdings_and_sales_come_first(sources):
    table = marules.orders(sources, holdings={"aaa": 10, "BBB": 300}, **SIXTY_FORTY)
    assert get_order_tuples(table) == [("sell", "BBB", 167), ("buy", "AAA", 75)]
    assert table.attrs["cash_before"] == pytest.approx(300)


def test_an_account_that_followed_its_orders_gets_none(sources):
    table = marules.orders(sources, holdings={"AAA": 85, "BBB": 133}, **SIXTY_FORTY)
    assert table.empty
    assert [position["quantity"] for position in table.attrs["positions"]] == [85, 133]


@pytest.mark.parametrize(
    "text",
    [
        "symbol,quantity\nAAA,10\nBBB,300\n",
        "\ufeffSymbol;Quantity\r\n aaa ;10,0\r\n\r\nBBB;300\r\n",
        "My account\n\nQuantity\tName\tSymbol\n10\tA Inc.\tAAA\n300\tB Inc.\tBBB\n",
    ],
)
def test_a_holdings_file_may_be_saved_in_any_usual_way(sources, tmp_path, text):
    path = tmp_path / "holdings.csv"
    path.write_text(text, encoding="utf-8", newline="")
    table = marules.orders(sources, holdings=path, **SIXTY_FORTY)
    assert get_order_tuples(table) == [("sell", "BBB", 167), ("buy", "AAA", 75)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("symbol,quantity\nAAA,10\naaa,5\n", "(?i)aaa"),
        ("symbol,quantity\nAAA,ten\n", "ten"),
        ("symbol,quantity\nAAA,50%\n", "not a percentage"),
        ("symbol,value\nAAA,10\n", "quantity"),
    ],
)
def test_an_invalid_holdings_file_is_refused(sources, tmp_path, text, message):
    path = tmp_path / "holdings.csv"
    path.write_text(text)
    with pytest.raises(DataError, match=message):
        marules.orders(sources, holdings=path, **SIXTY_FORTY)


def test_an_unknown_holding_is_stated_and_not_traded(sources, caplog):
    table = marules.orders(sources, holdings={"ZZZ": 5, "OLD": 0}, **SIXTY_FORTY)
    assert set(table["symbol"]) == {"AAA", "BBB"}
    assert table.attrs["unknown_holdings"] == [{"symbol": "ZZZ", "quantity": 5}]
    assert "does not trade ZZZ" in caplog.text


def test_only_old_prices_are_stale():
    fresh = marules.orders(make_flat_bars(70.0, date.today()), "always-long", capital=1000)
    old = marules.orders(make_flat_bars(70.0), "always-long", capital=1000)
    assert (fresh["stale"][0], fresh.attrs["warnings"]) == (False, [])
    assert old["stale"][0]
    assert "2024-05-31" in old.attrs["warnings"][0]


def test_holdings_worth_more_than_the_capital_are_stated(sources):
    table = marules.orders(sources, holdings={"AAA": 1000}, **SIXTY_FORTY)
    assert "worth 70,000.00, more than the capital" in table.attrs["warnings"][-1]


def test_an_order_has_its_reason_and_stop_levels():
    options = {"strategy": "sma(1,3)", "capital": 1000, "stop_loss": 0.1, "take_profit": 0.5, "fill": "close"}
    closes = [*np.linspace(110, 98, 30), 100, 104, 89]
    entry = marules.orders(make_bars(closes[:-2]), **options).iloc[0]
    assert (entry["reason"], entry["stop_price"], entry["take_profit_price"]) == ("signal", 90, pytest.approx(150))
    late_entry = marules.orders(make_bars(closes[:-1]), **options).iloc[0]
    assert (late_entry["reason"], late_entry["stop_price"]) == ("reconcile", 90)


def test_a_stopped_position_is_sold_although_its_signal_is_long():
    bars = make_bars([*np.linspace(110, 98, 30), 105, 130, 160, 140])
    table = marules.orders(bars, "sma(1,10)", capital=1000, trailing_stop=0.1, holdings={get_symbol(bars): 7})
    assert table[["side", "quantity", "reason"]].to_numpy().tolist() == [["sell", 7, "trailing-stop"]]


def get_symbol(bars):
    return marules.load(bars).attrs["symbol"]


def test_a_monthly_study_is_priced_at_the_latest_daily_close():
    bars = make_random_bars(500)[:"2001-11-14"]
    order = marules.orders(bars, "always-long", interval="1mo", capital=1e5, cost=0, fractional=True).iloc[0]
    assert (order["date"], order["price"]) == ("2001-11-14", bars["close"].iloc[-1])
    assert order["value"] == pytest.approx(1e5)


def test_several_assets_need_a_portfolio_and_every_account_needs_a_capital(sources):
    with pytest.raises(OptionError, match="portfolio"):
        marules.orders(sources, "always-long", capital=1000)
    assert "--capital" in run_orders_cli(sources, status=2).stderr


def test_the_three_formats_show_the_same_orders_and_warnings(sources):
    as_json, as_csv, as_table = (
        run_orders_cli(sources, "--capital", 10_000, *flag) for flag in (["--json"], ["--csv"], [])
    )
    orders = json.loads(as_json.stdout)["orders"]
    assert [(order["symbol"], order["side"], order["quantity"], order["price"]) for order in orders] == [
        ("AAA", "buy", 85, 70),
        ("BBB", "buy", 133, 30),
    ]
    assert [row["quantity"] for row in csv.DictReader(as_csv.stdout.splitlines())] == ["85", "133"]
    assert ["buy", "AAA", "85", "70.000", "5,950.00", "60.0%"] in [
        words[:2] + words[3:] for words in map(str.split, as_table.stdout.splitlines())
    ]
    assert all("Stale prices" in text for text in (as_json.stderr, as_csv.stderr, as_table.stdout))
