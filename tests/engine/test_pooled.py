import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from marules._internal.parallel import limit_threads
from marules._internal.progress import ignore_progress
from marules.combiners import COMBINERS, BestRule, Combiner, Committee, LeastSquares, build
from marules.engine.training.pooled import find_first_decision
from marules.errors import DataError
from tests.combiners.panels import WARM_UP, make_asset, make_closes, make_training
from tests.combiners.samples import Memory

SPECS = [*COMBINERS, "bagging(adaboost,models=3)", "stacking(bayes,signals=true)", "sklearn.linear_model:Ridge"]


def run_model(assets, model, **settings):
    return make_training(assets, **settings).run_walk_forward({"model": model}, ignore_progress)["model"]


def make_mixed_calendars(closes):
    """Return assets with holidays, a late listing and a delisting."""
    rng = np.random.default_rng(1)
    spans = [(0, 500), (0, 500), (150, 500), (20, 420)]
    calendars = [np.arange(*span)[rng.random(span[1] - span[0]) > 0.05] for span in spans]
    return [make_asset(close[dates], dates) for close, dates in zip(closes, calendars, strict=True)]


class LatestLabelEnd(Combiner):
    """Scores each row with the latest date on which a training label ends, in thousandths."""

    def _fit(self, signals, returns, rows):
        self.latest_ = rows.panel.label_ends[rows].max()
        self.weights_ = np.ones(signals.rule_count)

    def _score(self, signals):
        return np.full(len(signals), self.latest_ / 1000)


@pytest.mark.parametrize("window", [None, 120])
@pytest.mark.parametrize("horizon", [1, 5])
def test_one_ridge_is_fitted_on_all_assets_rows_whose_labels_ended_before_the_refit_date(window, horizon):
    assets = make_mixed_calendars(make_closes(4, 500))
    result = run_model(assets, LeastSquares(), window=window, horizon=horizon)
    date = result.refit_dates[2]
    first_date = 0 if window is None else date - horizon - window
    features, labels = [], []
    for asset in assets:
        for bar in range(WARM_UP, len(asset.close) - horizon):
            if asset.dates[bar] >= first_date and asset.dates[bar + horizon] < date:
                features.append(asset.signals.to_dense()[bar])
                labels.append(1 if asset.close[bar + horizon] > asset.close[bar] else -1)
    X = np.array(features, float)
    expected = np.linalg.solve(X.T @ X + 0.1 * X.shape[1] * max(len(X), 1000) * np.eye(X.shape[1]), X.T @ labels)
    assert_allclose(result.weights[2], expected, atol=1e-10)
    for asset, scores in zip(assets, result.scores, strict=True):
        is_tested = (asset.dates >= date) & (asset.dates < result.refit_dates[3])
        assert_allclose(scores[is_tested], asset.signals.to_dense()[is_tested] @ expected, atol=1e-10)


def test_a_close_of_the_refit_date_is_not_yet_known():
    assets = [make_asset(close) for close in make_closes(3, 400)]
    result = run_model(assets, LatestLabelEnd())
    assert_array_equal(result.refit_dates, WARM_UP + np.array([101, 201, 301]))
    assert_allclose(1000 * result.scores[0][result.refit_dates], result.refit_dates - 1)
    assert not result.scores[0][: result.refit_dates[0]].any()


@pytest.mark.parametrize("spec", SPECS)
def test_no_assets_future_moves_any_earlier_score(spec):
    closes = make_closes(4, 500, trend=0.002)
    original = run_model(make_mixed_calendars(closes), build(spec, horizon=2)[1], horizon=2)
    cutoff = original.refit_dates[2]
    closes[1, cutoff:] *= make_closes(1, 500 - cutoff, seed=9)[0] / 80  # it may close later on that date
    assets = make_mixed_calendars(closes)
    assets[3] = make_asset(assets[3].close[:-50], assets[3].dates[:-50])
    altered = run_model(assets, build(spec, horizon=2)[1], horizon=2)
    for index, asset in enumerate(assets):
        bar_count = np.count_nonzero(asset.dates < cutoff + (index != 1))
        assert original.scores[index][:bar_count].any()
        tolerance = 1e-12 if "sklearn" in spec else 0  # BLAS rounds a row by its position in the matrix
        assert_allclose(altered.scores[index][:bar_count], original.scores[index][:bar_count], rtol=tolerance)


@pytest.mark.parametrize("spec", SPECS)
def test_pooling_finds_a_trend_that_the_markets_share(spec):
    assets = [make_asset(close) for close in make_closes(6, 600, correlation=0.1, trend=0.005)]
    training = make_training(assets, refit=200)
    result = training.run_walk_forward({spec: build(spec)[1]}, ignore_progress)[spec]
    assert training.compute_walk_forward_error(result.scores, 599).value < 0.44


def test_the_thread_count_changes_no_pooled_score():
    assets = make_mixed_calendars(make_closes(4, 500))
    results = []
    for thread_count in (1, 3):
        with limit_threads(thread_count):
            results.append(np.concatenate(run_model(assets, build("forest(trees=8)")[1], refit=10).scores))
    assert_array_equal(*results)


def test_returns_and_costs_are_scaled_by_each_assets_volatility():
    closes = make_closes(2, 400, seed=3)
    settings = [(0.08, 0.003), (0.64, 0.001)]
    assets = [make_asset(close, None, *setting) for close, setting in zip(closes, settings, strict=True)]
    result = run_model(assets, BestRule(cost=0.002, sides="long-short"), refit=10)
    for date, weights in zip(result.refit_dates, result.weights, strict=True):
        net_returns = 0
        for asset in assets:
            positions = asset.signals.to_dense()[WARM_UP : date - 1]
            returns = asset.close[WARM_UP + 1 : date] / asset.close[WARM_UP : date - 1] - 1
            turnover = np.abs(np.diff(positions, axis=0)).sum(axis=0)
            net_returns += (returns @ positions - asset.cost * turnover) / asset.volatility[0]
        assert weights.argmax() == net_returns.argmax()
    assert len(set(result.weights.argmax(axis=1))) > 1


def test_copies_of_one_market_do_not_leak_into_each_others_folds_or_resamples():
    rng = np.random.default_rng(0)
    asset = make_asset(make_closes(1, 400)[0])
    asset = asset._replace(signals=asset.signals.from_array(rng.choice([-1, 1], (400, 40))))
    estimates = make_training([asset] * 3).estimate_errors([Memory()], 399)[0]
    assert estimates.apparent == 0
    assert min(estimates.cv, estimates.e0) > 0.42


def test_copies_of_one_market_do_not_shrink_the_standard_errors():
    asset = make_asset(make_closes(1, 600)[0])
    standard_errors = []
    for assets in ([asset], [asset] * 9):
        training = make_training(assets)
        walk_forward = training.compute_walk_forward_error(run_model(assets, Committee()).scores, 599)
        resampled = training.estimate_errors([Committee()], 599)[0].standard_errors
        standard_errors.append([walk_forward.standard_error, resampled["cv"], resampled["e0"]])
    assert_allclose(*standard_errors, rtol=0.05)


def test_a_label_across_a_long_closure_and_a_row_without_volatility_are_not_trained_on():
    closes = make_closes(2, 700)
    dates = np.r_[0:150, 450:700]
    assets = [make_asset(closes[0]), make_asset(closes[1][dates], dates)]
    assets[0].volatility[:60] = np.nan
    assert make_training(assets).estimate_errors([Committee()], 699)[0].e0 == pytest.approx(0.5, abs=0.06)
    assert np.isfinite(run_model(assets, BestRule()).scores[1]).all()


def test_too_short_a_history_and_differing_rules_are_refused():
    first, second = (make_asset(close) for close in make_closes(2, 300))
    with pytest.raises(DataError, match=r"needs 302 dates .* have 261"):
        find_first_decision([first, second], 300, 1)
    with pytest.raises(DataError, match="same rules on every asset"):
        run_model([first, second._replace(signals=second.signals.select_rules([1, 0]))], Committee())
