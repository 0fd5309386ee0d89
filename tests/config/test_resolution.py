import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import marules
from marules.combiners import COMBINERS, Committee, CostAware
from marules.config.command import Command
from marules.config.strategy_specs import LabeledStrategy
from marules.config.study import EXPANDING_WINDOW
from marules.errors import OptionError
from tests.config.helpers import build_study
from tests.support import make_random_bars

RULE = {"strategy": "sma(5,20)"}
WEIGHTS = {"weights": "weights.csv"}
ALWAYS_LONG = {"strategy": "always-long", "sides": "long-short"}


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("compare", {"strategy": "committee"}, "--strategy is not an option of compare, but of backtest"),
        ("backtest", {"combiners": "committee"}, "--combiners is not an option of backtest"),
        ("backtest", {"select": "cv"}, "--select is not an option"),
        ("sweep", {"filter": 5}, "--filter is not an option"),
        ("signal", {"periods": "2001"}, "--periods is not an option"),
        ("signal", {"pdf": True}, "--pdf is not an option"),
        ("audit", {"scheduler": "tcp://localhost:1"}, "--scheduler is not an option"),
        ("backtest", {"rebalance": "monthly"}, "--rebalance has no effect here. It applies only with --portfolio"),
        ("backtest", {"top": 2}, "--top has no effect"),
        ("backtest", {"safe_asset": "TLT"}, "--safe-asset has no effect.* add --portfolio equal"),
        ("backtest", {"rebalance": "yearly", "benchmark": "SPY"}, "--rebalance has no effect"),
        ("backtest", {"portfolio_volatility": "10%"}, "--portfolio-volatility has no effect"),
        ("backtest", {**RULE, "window": 500}, "--window has no effect"),
        ("backtest", {**RULE, "training": "pooled"}, "--training has no effect"),
        ("backtest", {**RULE, "dead_zone": 0.1}, "--dead-zone has no effect"),
        ("backtest", {**RULE, "min_trade": "5%"}, "--min-trade has no effect"),
        ("backtest", {**RULE, "max_drift": "5%"}, "--max-drift has no effect"),
        ("backtest", {"strategy": "committee", "min_trade": "5%"}, "--min-trade has no effect"),
        ("backtest", {"strategy": Committee(), "min_trade": "5%"}, "--min-trade has no effect"),
        ("compare", {"combiners": "bayes,gp-trend", "max_drift": "5%"}, "--max-drift has no effect"),
        ("backtest", {**RULE, "sizing": "score"}, "--sizing has no effect"),
        ("sweep", {"sizing": "share", "sides": "long-short", "leverage": 2}, "--sizing has no effect"),
        ("backtest", {**ALWAYS_LONG, "rules": "none"}, "--sides has no effect"),
        ("signal", ALWAYS_LONG, "--sides has no effect"),
        ("audit", {**WEIGHTS, "cost": "1%"}, "--cost has no effect"),
        ("audit", {**WEIGHTS, "stop_loss": "1%"}, "--stop-loss has no effect"),
        ("audit", {**WEIGHTS, "margin_rate": "1%"}, "--margin-rate has no effect"),
        ("audit", {**WEIGHTS, "sides": "long-short", "borrow_rate": "1%"}, "--borrow-rate has no effect"),
        ("backtest", {"borrow_rate": "1%"}, "--borrow-rate has no effect"),
        ("backtest", {"margin_rate": "1%"}, "--margin-rate has no effect"),
        ("backtest", {"margin_rate": "1%", "leverage": 2, "futures": True}, "--margin-rate has no effect"),
        ("backtest", {"sizing": "sign", "target_volatility": "9%"}, "--target-volatility has no effect"),
        ("backtest", {"trust_study": True}, "--trust-study has no effect"),
        ("backtest", {**WEIGHTS, **RULE}, "--strategy has no effect"),
        ("backtest", {**WEIGHTS, "rebalance": "daily"}, "--rebalance has no effect"),
        ("backtest", {**WEIGHTS, "rules": "paper"}, "--rules has no effect"),
        ("sweep", {"refit": 5}, "--refit has no effect"),
        ("compare", {"combiners": "sma(5,20)", "select": "cv"}, "--select has no effect"),
        ("signal", {**RULE, "rules": "stw"}, "--rules has no effect"),
        ("backtest", {"strategy": "committee[min-trade=0.2]"}, r"min-trade has no effect in committee\[min-trade"),
        ("compare", {"combiners": "cost-aware,Vote=committee[max-drift=5%]"}, "max-drift has no effect in"),
        ("compare", {"combiners": "bayes,sma(5,20)[filter=5]"}, "filter has no effect in"),
        ("backtest", {"strategy": "sma(5,20)[sizing=score]"}, "sizing has no effect in"),
        ("backtest", {"strategy": "always-long[sides=long-short]"}, "sides has no effect in"),
        ("backtest", {"strategy": "bayes[sizing=sign,target-volatility=9%]"}, "target-volatility has no effect in"),
        ("backtest", {"strategy": "bayes[sizing=sign,min-trade=5%]", "sizing": "score"}, "min-trade has no effect in"),
        ("audit", {**RULE, "cost": "1%"}, "--cost has no effect"),
        ("audit", {**RULE, "slippage": "1%"}, "--slippage has no effect"),
        ("audit", {**RULE, "futures": True}, "--futures has no effect"),
        ("audit", {"max_drift": "5%"}, "--max-drift has no effect"),
        ("audit", {"cash_rate": "4%"}, "--cash-rate has no effect"),
        ("audit", {**RULE, "combiners": "bayes"}, "--combiners has no effect"),
    ],
)
def test_an_option_that_can_have_no_effect_is_refused(command, options, message):
    with pytest.raises(OptionError, match=message):
        build_study(Command(command), **options)


def test_python_refuses_the_same_options_under_their_keywords():
    bars = make_random_bars(100)
    with pytest.raises(OptionError, match=r"^strategy is not an option of compare"):
        marules.compare(bars, strategy="committee")
    with pytest.raises(OptionError, match=r"^rebalance has no effect here\. It applies only with portfolio,"):
        marules.backtest(bars, rebalance="weekly")
    with pytest.raises(OptionError, match="json is an option of the command line only"):
        marules.sweep(bars, json=True)


@pytest.mark.parametrize(
    ("command", "options", "name", "expected"),
    [
        ("signal", {**RULE, "rules": "none"}, "rules", "none"),
        ("backtest", {**WEIGHTS, "rules": "none"}, "rules", "none"),
        ("backtest", {"margin_rate": 0}, "margin_rate", 0),
        ("sweep", {"rules": "sma(1,20)+gp-trend", "window": 99}, "window", 99),
        ("compare", {"combiners": "bayes[sides=long-short]", "borrow_rate": "1%"}, "borrow_rate", 0.01),
        ("backtest", {**RULE, "leverage": 2, "max_drift": "5%"}, "max_drift", 0.05),
        ("backtest", {"min_trade": "5%"}, "min_trade", 0.05),
        ("backtest", {"strategy": make_pipeline(CostAware()), "min_trade": "5%"}, "min_trade", 0.05),
        ("backtest", {"strategy": "package.module:Model", "min_trade": "5%"}, "min_trade", 0.05),
        ("backtest", {"strategy": lambda bars: bars["close"] * 0, "max_drift": "5%"}, "max_drift", 0.05),
        ("backtest", {"strategy": "committee", "portfolio": "equal-risk", "min_trade": "5%"}, "min_trade", 0.05),
        ("backtest", {**RULE, "portfolio": "equal-risk", "leverage": 2, "sizing": "score"}, "sizing", "score"),
        ("backtest", ALWAYS_LONG, "sides", "long-short"),
        ("signal", {**ALWAYS_LONG, "portfolio": "SPY=50%,IEF=-50%"}, "sides", "long-short"),
        ("audit", {"cost": "1%"}, "cost", 0.01),
        ("audit", {**RULE, "cost": "1%", "leverage": 2}, "cost", 0.01),
        ("audit", {**RULE, "cost": "1%", "portfolio": "equal"}, "cost", 0.01),
        ("audit", {**RULE, "cash_rate": "4%", "sides": "long-short"}, "cash_rate", 0.04),
        ("audit", {**RULE, "stop_loss": "5%"}, "stop_loss", 0.05),
        ("audit", {**WEIGHTS, "sides": "long-short", "leverage": 2}, "leverage", 2),
        ("backtest", {"benchmark": "SPY=50%,IEF=-50%", "borrow_rate": "1%"}, "borrow_rate", 0.01),
        ("backtest", {"benchmark": "SPY=60%,IEF=40%", "rebalance": "yearly"}, "rebalance", "yearly"),
    ],
)
def test_an_option_that_is_neutral_or_can_have_an_effect_is_accepted(command, options, name, expected):
    assert build_study(Command(command), **options).get_result_options()[name] == expected


@pytest.mark.parametrize(
    "options",
    [
        {"sides": "long-short"},
        {"portfolio": "equal"},
        {"futures": True, "cash_rate": "20%"},
        {"cost": pd.DataFrame({"symbol": ["a", "b"], "cost": "0.1%", "holding_cost": "20%"})},
    ],
)
def test_score_sizing_trades_a_plain_rule_back_to_its_target(options):
    assets = {"a": make_random_bars(400, seed=1), "b": make_random_bars(400, seed=2)}
    plain = marules.backtest(assets, "sma(20,100)", rules="none", **options)
    sized = marules.backtest(assets, "sma(20,100)", rules="none", sizing="score", max_drift="1%", **options)
    assert not sized.returns.equals(plain.returns)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ("per-asset", 1000, 21, "monthly", None)),
        ({"portfolio": "equal"}, ("pooled", EXPANDING_WINDOW, None, "monthly", None)),
        ({"portfolio": "equal", "window": 500}, ("pooled", 500, None, "monthly", None)),
        ({"portfolio": "equal", "training": "per-asset"}, ("per-asset", 1000, 21, "monthly", None)),
        ({"portfolio": "equal-risk", **RULE}, ("per-asset", 1000, 21, "daily", "score")),
        ({"portfolio": "equal", "portfolio_volatility": "10%", **RULE}, ("per-asset", 1000, 21, "daily", None)),
        ({"window": "ALL"}, ("per-asset", EXPANDING_WINDOW, 21, "monthly", None)),
    ],
)
def test_portfolio_options_imply_defaults(options, expected):
    study = build_study(Command.BACKTEST, **options)
    assert (study.training, study.window, study.refit, study.rebalance, study.policy.sizing) == expected


@pytest.mark.parametrize(
    "weights",
    [
        "SPY=60%,GC=F=40%",
        " SPY = 0.6 ; GC=F = 4000bp, ",
        "SPY=60% GC=F=40%",
        "SPY=6000bps,GC=F=4000BP",
        {"SPY": 0.6, "GC=F": "40%"},
    ],
)
def test_fixed_weights_have_many_spellings(weights):
    study = build_study(Command.BACKTEST, portfolio=weights, benchmark=weights)
    assert study.portfolio == study.benchmark == {"SPY": 0.6, "GC=F": 0.4}
    assert study.sources == ("SPY", "GC=F")


@pytest.mark.parametrize("source", ["GC=F", "EURUSD=X", "data/spy.csv", "sample:wti"])
def test_a_benchmark_without_weights_is_a_source(source):
    assert build_study(Command.BACKTEST, benchmark=source).benchmark == source


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("SPY=60,IEF=40", "Write 60%"),
        ("SPY=60%,SPY=40%", "gives SPY twice"),
        ("SPY=60,5%,IEF=39,5%", "is not SYMBOL=WEIGHT"),
        ("SPY=60%,IEF", "'IEF', which is not SYMBOL=WEIGHT"),
        ("SPY=0", "no weight other than 0"),
        ("equall", "Did you mean 'equal'"),
    ],
)
def test_invalid_fixed_weights_are_named(weights, message):
    with pytest.raises(OptionError, match=message):
        build_study(Command.BACKTEST, portfolio=weights)


def test_a_cost_file_is_kept_apart_from_the_cost_rate():
    study = build_study(Command.BACKTEST, cost="2024-costs.csv")
    assert (study.cost_table, study.execution.cost) == ("2024-costs.csv", 0)
    assert study.get_result_options()["cost"] == "2024-costs.csv"


def test_a_display_name_precedes_its_strategy():
    study = build_study(
        Command.COMPARE, combiners=["Slow = ema(20,100,band=1%),bayes[filter=5]", {"Vote": "committee"}]
    )
    described = [(item.label, item.spec) if isinstance(item, LabeledStrategy) else item for item in study.combiners]
    assert described == [("Slow", "ema(20,100,band=1%)"), "bayes[filter=5]", ("Vote", "committee")]


def test_tables_are_copied_at_the_call():
    values = make_random_bars(50).to_numpy(copy=True)
    table = pd.DataFrame(values, make_random_bars(50).index, ["open", "high", "low", "close"], copy=False)
    expected = marules.backtest(table.copy(), table["close"].diff() > 0, rules="none").returns
    result = marules.backtest(table, table["close"].diff() > 0, rules="none")
    study = build_study(Command.BACKTEST, benchmark=table)
    values[:] = 1
    assert result.returns.equals(expected)
    assert (study.benchmark > 1).all(axis=None)


def test_all_expands_to_every_combiner():
    assert build_study(Command.COMPARE, combiners="All,sma(5,20)").combiners == (*COMBINERS, "sma(5,20)")


def test_a_table_file_as_strategy_names_the_weights_option():
    with pytest.raises(OptionError, match=r"weights\.CSV, which is a table.*--weights"):
        build_study(Command.BACKTEST, strategy="weights.CSV")


def test_rebalance_sets_the_schedule_of_a_single_assets_benchmark():
    assets = {"a": make_random_bars(300, seed=1), "b": make_random_bars(300, seed=2)}
    options = {"rules": "none", "benchmark": "a=50%,b=50%", "cost": 0, "fill": "close"}
    result = marules.backtest(assets, "always-long", rebalance="never", **options)
    growth = [bars["close"].iloc[-1] / bars["close"].iloc[0] for bars in assets.values()]
    assert result.equity.loc["a", "hold"].iloc[-1] == pytest.approx(sum(growth) / 2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "none") for name in ("benchmark", "holdout", "top", "safe_asset", "stop_loss")),
        ("benchmark", "buy-and-hold"),
    ],
)
def test_none_restores_the_default_over_a_study_file(tmp_path, name, value):
    file_options = {"benchmark": "SPY", "holdout": "5y", "top": 1, "safe_asset": "IEF", "stop_loss": "5%"}
    path = tmp_path / "study.toml"
    path.write_text("".join(f"{key} = {item!r}\n" for key, item in file_options.items()))
    del file_options[name]
    study = build_study(Command.BACKTEST, study=path, portfolio="equal", **{name: value})
    expected = build_study(Command.BACKTEST, portfolio="equal", **file_options)
    assert study.get_result_options() == expected.get_result_options()


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("committee[sizing=share,min-trade=0.2]", {}),
        ("committee[min-trade=0.2]", {"sizing": "score"}),
        ("cost-aware[min-trade=0.2,max-drift=5%]", {}),
        ("always-long[target-volatility=15%,min-trade=0.2]", {}),
        ("sma(5,20)[leverage=2,max-drift=5%]", {}),
        ("sma(5,20)[sizing=score]", {"sizing": "volatility"}),
        ("sma(5,20)[filter=0]", {}),
    ],
)
def test_an_own_policy_that_is_neutral_or_can_have_an_effect_is_accepted(strategy, options):
    assert build_study(Command.BACKTEST, strategy=strategy, **options).strategy == strategy
