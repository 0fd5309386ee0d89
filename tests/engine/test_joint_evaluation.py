"""How the runner assembles a portfolio: its verdict, its failures and pooled training."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx

import marules
from marules.errors import DataError, OptionError
from tests.engine.helpers import compute_sharpe, write_price_files
from tests.support import make_random_bars

SOURCES = {
    "EARLY": make_random_bars(900, 1),
    "LATE": make_random_bars(900, 2)[400:],
    "GAPPED": make_random_bars(900, 3).drop(make_random_bars(900).index[::17]),
}
POOLED = {"portfolio": "equal", "rules": "sma(1|3,10:40:10)", "combiners": "adaboost,least-squares,best-rule"}


def test_the_verdict_of_the_run_is_that_of_the_portfolio():
    result = marules.sweep(SOURCES, POOLED["rules"], portfolio="equal")
    document = result.to_dict()
    assert document["verdict"] == document["portfolio"]["verdict"]
    assert result.verdict.trials == 8
    returns = result.returns.loc["portfolio", result.verdict.winner]
    assert result.verdict.sharpe == approx(compute_sharpe(returns, document["portfolio"]["trials_start"]))


def test_a_failing_source_stops_a_portfolio(tmp_path):
    directory = write_price_files(tmp_path / "prices", 2)
    (directory / "broken.csv").write_text("nothing here")
    with pytest.raises(DataError, match=r"(?s)broken.*A portfolio needs every source"):
        marules.backtest(directory, "sma(5,20)", portfolio="equal")


@pytest.mark.parametrize("strategy", ["sma(2,20)", "adaboost", None])
def test_a_recent_listing_never_joins_and_changes_no_return(strategy):
    command = partial(marules.backtest, strategy=strategy) if strategy else marules.sweep
    run = partial(command, portfolio="equal", rules=POOLED["rules"])
    recent = {"NEW": make_random_bars(900, 4)[-8:]}
    result = run(SOURCES | recent)
    assert_frame_equal(result.returns, run(SOURCES).returns)
    assert any("NEW" in note for note in result.run.portfolio.notes)
    assert result.verdict.trials >= 8
    with pytest.raises(DataError, match=r"NEW: .* needs"):
        run(recent)
    with pytest.raises(DataError, match=r"NEW: .* needs"):
        run(SOURCES | recent, portfolio="EARLY=60%,NEW=40%")
    if strategy:
        row = marules.signal(SOURCES | recent, strategy, portfolio="equal").loc["NEW"]
        assert (row["target"], row["reason"]) == (0, "short history")


@pytest.mark.parametrize("options", [{}, {"select": "cv", "window": 100, "refit": 50, "horizon": 3}])
def test_no_assets_future_moves_any_earlier_score(options):
    expected = marules.compare(SOURCES, **POOLED | options).scores
    cutoff = SOURCES["EARLY"].index[650]
    altered = SOURCES["GAPPED"].copy()
    altered.loc[altered.index > cutoff] *= 1.2
    truncated = {symbol: prices[:cutoff] for symbol, prices in SOURCES.items()}
    for sources in (SOURCES | {"GAPPED": altered}, truncated):
        scores = marules.compare(sources, **POOLED | options).scores
        for symbol in SOURCES:
            assert_frame_equal(scores.loc[symbol][:cutoff], expected.loc[symbol][:cutoff])


def test_every_asset_is_scored_by_the_one_pooled_model():
    result = marules.compare(SOURCES, **POOLED)
    picks = result.run.portfolio.get_table("picks")["best-rule"]
    assert np.diff(SOURCES["EARLY"].index.get_indexer(picks.index)).tolist() == [252, 252]
    for symbol, prices in SOURCES.items():
        signals = marules.rules.signals(prices, POOLED["rules"])
        scores = result.scores.loc[symbol, "best-rule"]
        expected = [signals.loc[date, name] for date, name in picks.reindex(scores.index, method="ffill").items()]
        assert scores.tolist() == expected
    assert result.scores.loc["LATE"].index[0] == SOURCES["LATE"].index[40]
    assert result.errors.index.unique("symbol").tolist() == ["portfolio"]
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_per_asset_training_gives_each_asset_the_scores_of_its_own_backtest():
    options = {"strategy": "adaboost", "rules": POOLED["rules"], "window": 100}
    scores = marules.backtest(SOURCES, portfolio="equal", training="per-asset", **options).scores
    assert_frame_equal(scores.loc["LATE"], marules.backtest(SOURCES["LATE"], **options).scores, check_freq=False)


def test_histories_too_short_for_pooled_training_run_the_rules():
    sources = {symbol: prices[:200] for symbol, prices in SOURCES.items() if symbol != "LATE"}
    result = marules.compare(sources, **POOLED)
    assert result.verdict.trials == 8
    assert any("The combiners were left out" in note for note in result.notes)


def test_an_asset_shorter_than_the_slowest_rule_is_named_in_a_note():
    result = marules.compare(SOURCES | {"NEW": make_random_bars(900, 4)[-30:]}, **POOLED)
    assert any("NEW" in note for note in result.run.portfolio.notes)
    assert result.verdict.trials == 8 + 3


def test_a_checkpoint_is_not_used_when_another_asset_changes_the_pooled_model(tmp_path):
    marules.compare(SOURCES, checkpoint=tmp_path, **POOLED)
    changed = SOURCES | {"GAPPED": make_random_bars(900, 5)}
    expected = marules.compare(changed, **POOLED).to_dict()
    assert marules.compare(changed, checkpoint=tmp_path, **POOLED).to_dict() == expected


def test_a_pass_on_a_table_of_weights_states_the_result_one_bar_later():
    sources = {"A": SOURCES["EARLY"], "B": make_random_bars(900, 4)}
    closes = pd.DataFrame({symbol: prices["close"] for symbol, prices in sources.items()})
    weights = (closes.shift(-1) > closes) / 2
    verdict = marules.backtest(sources, weights=weights, fill="close").verdict
    expected = marules.backtest(sources, weights=weights.shift(fill_value=0), fill="close").verdict
    assert verdict.beats_benchmark
    assert verdict.delayed["sharpe"] == approx(expected.sharpe)


@pytest.mark.parametrize("holdout", ["6mo", "2003-01-01"])
def test_a_delisted_asset_does_not_stop_the_holdout_of_a_portfolio(holdout):
    sources = SOURCES | {"GONE": make_random_bars(100, 4)}
    verdict = marules.sweep(sources, POOLED["rules"], portfolio="equal", holdout=holdout).verdict
    assert (verdict.holdout["of"], verdict.holdout["end"]) == (8, str(SOURCES["EARLY"].index[-1].date()))


def test_an_invalid_option_is_not_blamed_on_a_source():
    with pytest.raises(OptionError, match="never changes side") as raised:
        marules.backtest(SOURCES, "always-long", portfolio="equal", stop_loss="5%")
    assert "every source" not in str(raised.value)


@pytest.mark.parametrize("options", [{}, {"portfolio": "equal"}])
def test_a_table_with_a_column_per_symbol_is_not_run_as_several_strategies(options):
    weights = pd.DataFrame({"early": 0.5, "GAPPED": 0.5}, SOURCES["EARLY"].index)
    with pytest.raises(OptionError, match="Pass target weights with weights"):
        marules.backtest(SOURCES, weights, **options)


def test_a_signal_whose_columns_differ_between_assets_is_refused():
    def compute_signal(bars):
        return (bars["close"].diff() > 0).to_frame(bars.attrs["symbol"])

    with pytest.raises(DataError, match="column 'EARLY' for EARLY, but not for LATE"):
        marules.backtest(SOURCES, compute_signal, rules="none", portfolio="equal")


def test_cash_among_fixed_weights_is_refused_before_any_download(tmp_path):
    SOURCES["EARLY"].to_csv(path := tmp_path / "early.csv")
    with pytest.raises(OptionError, match="held in cash"):
        marules.backtest(strategy="always-long", portfolio={"cash": 0.4, str(path): 0.6}, offline=True)


@pytest.mark.parametrize(("end_row", "interval"), [(300, None), (402, "1mo")])
def test_an_end_before_a_listing_gives_the_same_weights_as_the_whole_history(tmp_path, end_row, interval):
    paths = [tmp_path / f"{symbol}.csv" for symbol in SOURCES]
    for path, bars in zip(paths, SOURCES.values(), strict=True):
        bars.to_csv(path)
    options = {"strategy": "sma(1,3)", "rules": "none", "portfolio": "equal", "top": 3, "interval": interval}
    result = marules.backtest(paths, end=SOURCES["EARLY"].index[end_row], **options)
    assert "portfolio: Left out, because they have no bar in the date range: LATE.csv." in result.notes
    weights = result.weights.loc["EARLY"][:-1]
    assert_frame_equal(weights, marules.backtest(paths, **options).weights.loc["EARLY"][: len(weights)])


@pytest.mark.parametrize(
    "options", [{"safe_asset": "late"}, {"benchmark": "LATE=100%"}, {"portfolio": "LATE=50%"}, {"end": "1980"}]
)
def test_a_required_source_without_bars_in_the_date_range_stops_a_portfolio(options):
    defaults = {"rules": "none", "portfolio": "equal", "end": SOURCES["EARLY"].index[300], "offline": True}
    with pytest.raises(DataError, match="has no prices within"):
        marules.backtest(SOURCES, "sma(1,3)", **defaults | options)


@pytest.mark.parametrize("options", [{"portfolio": "equal"}, {"window": 100}])
def test_a_saved_run_keeps_the_picks(tmp_path, options):
    result = marules.backtest(SOURCES, "best-rule", rules=POOLED["rules"], **options)
    reopened = marules.open_run(result.save(tmp_path / "run", report=False))
    assert_frame_equal(reopened.picks, result.picks)
