"""Properties of every run, on seeded random studies."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold

import marules
from marules.combiners import Tree
from tests.engine.helpers import compute_sharpe, read_saved_files
from tests.support import make_random_bars, run_cli

GRIDS = ("sma(1|3,10|40)", "ema(2,9|30,band=0|1%)+momentum(60)", "macd+breakout(20,10)")
PLAIN_RULES = ("sma(1,10)", "sma(2,7)", "momentum(15)", "Slow cross=ema(5,50)")
COMBINERS = ("committee", "best-rule", "cost-aware", "adaboost(rounds=5)", "committee[dead-zone=0.3]")
OPTION_CHOICES = {
    "fill": ("close", "next-close"),
    "cost": ("0", "3.7bp"),
    "sides": ("long-short",),
    "leverage": (0.5, 2.5),
    "target_volatility": ("12.5%",),
    "trailing_stop": ("3%",),
    "take_profit": ("4%",),
    "seed": (7,),
}


def draw_study(seed, option_choices=OPTION_CHOICES):
    """Return a random command, its options, and the generator that drew them."""
    rng = np.random.default_rng(seed)

    def draw(choices):
        return choices[rng.integers(len(choices))]

    command = ("backtest", "compare", "sweep")[seed % 3]
    options = {name: draw(choices) for name, choices in option_choices.items() if rng.random() < 0.35}
    options["rules"] = draw(GRIDS)
    if command == "backtest":
        options["strategy"] = draw(PLAIN_RULES + COMBINERS)
    elif command == "compare":
        options["combiners"] = [draw(COMBINERS), draw(PLAIN_RULES)]
    if command == "compare" or options.get("strategy") in COMBINERS:
        options |= {"window": draw((60, 100)), "refit": draw((30, 70))}
    return command, options, rng


def draw_sources(seed, rng, options, directory):
    """Write one price file or two, which may be a portfolio, and return their paths."""
    paths = [directory / f"{symbol}.csv" for symbol in ("AAA", "BBB")[: 1 + (seed % 4 == 3)]]
    for path in paths:
        make_random_bars(int(rng.integers(600, 700)), int(rng.integers(1_000))).to_csv(path)
    if len(paths) > 1 and seed % 8 == 3:
        options["portfolio"] = str(rng.choice(["equal", "inverse-volatility", "AAA=70%,BBB=30%"]))
    return paths


@pytest.mark.parametrize("seed", range(24))
def test_the_sharpe_ratio_in_the_verdict_is_that_of_the_saved_returns(seed, tmp_path):
    command, options, rng = draw_study(seed)
    paths = draw_sources(seed, rng, options, tmp_path)
    cash_rate = float(rng.choice([0, 0.03]))
    directory = getattr(marules, command)(paths, cash_rate=cash_rate, **options).save(tmp_path / "run", report=False)
    document = json.loads((directory / "result.json").read_text())
    table = pd.read_csv(directory / "returns.csv", index_col="date", parse_dates=True)
    for summary in [*document["assets"], *filter(None, [document.get("portfolio")])]:
        verdict = summary["verdict"]
        returns = table[table["symbol"] == summary["symbol"]].dropna(axis="columns")
        name = verdict["focus"] or verdict["winner"]
        start = summary["trials_start"]
        if name in returns:
            assert verdict["sharpe"] == approx(compute_sharpe(returns[name], start, cash_rate), abs=1e-9)
        else:
            assert command == "compare"
            assert verdict["sharpe"] == approx(summary["rules"]["best_in_hindsight"]["sharpe"])
        assert verdict["benchmark_sharpe"] == approx(compute_sharpe(returns["hold"], start, cash_rate), abs=1e-9)


@pytest.mark.parametrize("seed", range(100, 116))
def test_the_repeat_command_gives_the_same_bytes(seed, tmp_path):
    extra_choices = {"start": ("2000-09-15",), "periods": ("2001,2002-01..2002-03",), "title": ('It\'s "100%" $X',)}
    extra_choices |= {"cash_rate": ("1.23456789%", "-0.5%"), "holdout": ("6mo",), "end": ("2002-04",)}
    command, options, rng = draw_study(seed, OPTION_CHOICES | extra_choices)
    paths = draw_sources(seed, rng, options, tmp_path)
    expected = read_saved_files(getattr(marules, command)(paths, **options), tmp_path / "first")
    arguments = shlex.split(json.loads(expected["result.json"])["repeat"])
    run_cli(*arguments[1:], "--no-report", "--out", tmp_path / "second")
    assert {path.name: path.read_bytes() for path in (tmp_path / "second").iterdir()} == expected


def make_momentum(length):
    return lambda bars: np.sign(bars["close"].diff(length))


@pytest.mark.parametrize("seed", range(3))
def test_studies_that_differ_in_one_input_have_different_hashes(seed):
    rng = np.random.default_rng(seed)
    prices = make_random_bars(300, seed)
    changed_prices = prices.copy()
    changed_prices.iloc[rng.integers(300), rng.integers(4)] *= 1 + 1e-9
    rates = pd.Series(rng.uniform(2, 3, 300), prices.index)
    base = {"source": prices, "strategy": "committee", "rules": f"sma(1|2,{10 + seed})", "window": 60}
    variations = {
        **OPTION_CHOICES,
        "source": (changed_prices, prices[1:]),
        "strategy": (
            *(Tree(depth=np.int64(depth)) for depth in (1, 5)),
            *(Ridge(alpha=np.array([alpha])) for alpha in (1.0, 2.0)),
            *(GridSearchCV(Ridge(), {"alpha": [1]}, cv=KFold(count)) for count in (2, 3)),
        ),
        "rules": ([make_momentum(3)], [make_momentum(4)], [np.sign(prices["close"].diff(3))]),
        "cash_rate": (0.02, rates, rates.shift(fill_value=2.0)),
        "benchmark": (make_random_bars(300, 50), make_random_bars(300, 51)),
        "window": (61, "all"),
        "refit": (20, "yearly"),
        "horizon": (2,),
        "holdout": ("2mo", "3mo"),
    }
    studies = [base] + [base | {name: value} for name, values in variations.items() for value in values]
    names = [marules.backtest(**{"refit": 500} | study).run.metadata["name"] for study in studies]
    assert len(set(names)) == len(studies)
    assert marules.backtest(**base | {"source": prices.copy(), "refit": 500}).run.metadata["name"] == names[0]


@pytest.mark.parametrize("seed", range(200, 218))
def test_the_weight_held_stays_within_the_drift_limit_of_the_target(seed):
    choices = {name: OPTION_CHOICES[name] for name in ("cost", "sides", "target_volatility", "trailing_stop")}
    command, options, rng = draw_study(seed, choices)
    max_drift = float(rng.choice([0.02, 0.1]))
    prices = make_random_bars(600, seed, drift=float(rng.choice([-0.002, 0.002])))
    leverage = float(rng.choice([0.4, 3]))
    result = getattr(marules, command)(prices, fill="close", leverage=leverage, max_drift=max_drift, **options)
    targets, weights = result.targets[:-1], result.weights[:-1]  # nothing is filled at the last close
    deviations = (weights - targets).abs()
    assert (deviations <= max_drift * targets.abs() + 1e-9).all(axis=None)
    assert deviations.max(axis=None) > 0


@pytest.mark.parametrize("seed", range(300, 309))
def test_results_do_not_change_when_the_timestamps_are_restated_in_another_zone(seed):
    command, options, rng = draw_study(seed)
    prices = (
        make_random_bars(2_000, seed, freq="h").shift(freq="240D" if seed % 2 else "60D").tz_localize("UTC")
    )  # across a change of clocks
    signal = np.sign(prices["close"].diff(12)).rename("momentum")
    start = prices.index[rng.integers(400, 500)]
    zones = ["Asia/Tokyo", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"]

    def run_in_zones(price_zone, signal_zone, start_zone):
        rules = [options["rules"], signal.tz_convert(signal_zone)]
        restated = {"rules": rules, "start": start.tz_convert(start_zone).isoformat(), "cash_rate": "3%"}
        return getattr(marules, command)(prices.tz_convert(price_zone), **options | restated)

    expected = run_in_zones("UTC", "UTC", "UTC")
    result = run_in_zones(*rng.permutation(zones)[:3].tolist())
    assert_allclose(result.returns, expected.returns, atol=1e-12)
    assert_allclose(result.leaderboard["sharpe"], expected.leaderboard["sharpe"])
    assert (result.verdict.winner, result.verdict.p_value) == (expected.verdict.winner, expected.verdict.p_value)
