import random

import pytest

from marules.errors import LimitError, MarulesError, OptionError
from marules.rules import grid, rule


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("paper", 704),
        ("stw", 2049),
        ("trend", 41),
        ("none", 0),
        ("ema(5:50:5,100:300:20,band=0|0.01)", 220),
        ("paper,sma(2,50)", 704),
    ],
)
def test_a_grid_has_its_count_of_rules(text, count):
    assert len(grid(text)) == count


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("SMA( 2, 50, band=0 )", "sma(2,50)"),
        ("sma(slow=90,fast=10,band=0.2%)", "sma(10,90,band=0.002)"),
        ("macd", "macd(12,26,9)"),
        ("ema(1,5,hold=10,delay=2)", "ema(1,5,delay=2,hold=10)"),
    ],
)
def test_each_spelling_of_a_rule_has_one_name(text, name):
    assert rule(text).name == name


def test_every_name_parses_to_its_rule():
    assert all(rule(item.name) == item for item in grid("stw+triple(2,5,9,average=ema)+slope(20)")[::17])


def test_weekly_and_monthly_grids_span_the_same_time():
    assert [max(item.lengths[1] for item in grid("paper", kind)) for kind in ("weekly", "monthly")] == [40, 10]


@pytest.mark.parametrize(("frequency", "days_per_bar"), [("daily", 1), ("weekly", 5), ("monthly", 21)])
def test_the_trend_grid_spans_weeks_to_over_a_year_at_every_frequency(frequency, days_per_bar):
    slow_days = [item.lengths[1] * days_per_bar for item in grid("trend", frequency)]
    assert 20 <= min(slow_days) <= 42
    assert max(slow_days) == pytest.approx(400, abs=1)


def test_parameters_are_named_after_the_family():
    common = {"band": 0.0, "delay": 1, "hold": 1}
    assert rule("breakout(55,20)").parameters == {"family": "breakout", "entry": 55, "exit": 20} | common
    assert rule("slope(9)").parameters == {"family": "slope", "length": 9, "lag": 1, "average": "sma"} | common


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("smaa(1,2)", "Did you mean 'sma'"),
        ("sma(200,50)", "must increase"),
        ("momentum(5,average=ema)", "unknown parameter of momentum"),
        ("sma(50)", "lacks slow"),
        ("sma(1,2,bnd=0.1)", "Did you mean 'band'"),
        ("sma(1.5,20)", "an integer"),
        ("sma(1,20", "brackets"),
    ],
)
def test_an_invalid_rule_raises_an_error_with_its_cause(text, message):
    with pytest.raises(OptionError, match=message):
        grid(text)


def test_a_grid_past_the_limit_is_refused_before_it_is_built():
    with pytest.raises(LimitError, match="100,000"):
        grid("sma(1:90000,2:90000,delay=1:90000)")


def test_any_text_is_a_grid_or_raises_a_marules_error():
    rng = random.Random(0)
    parsed_count = 0
    tokens = [*"(),:|=+%-.", "", "0", "7", "1e999", "nan", "band", "average", "hold", "stw", "²", "\0", " "]
    for _ in range(3000):
        text = list(rng.choice(["sma(2,50,band=0.01)", "triple(1|2,5:9:2,20,average=ema)", "macd+slope(9,hold=2)"]))
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice(tokens)
        try:
            parsed_count += all(item.warm_up >= 0 for item in grid("".join(text)))
        except MarulesError:
            continue
    assert parsed_count > 20
