import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading

from marules.combiners import Bagging, Estimator, build
from marules.errors import OptionError
from tests.combiners.samples import compute_signs, make_independent_signals

X, Y = make_independent_signals(200, 6)


def fit_and_score(model, y=Y, **context):
    return build(model, **context)[1].fit(X, y).decision_function(X)


def test_a_classifier_scores_twice_its_probability_less_one():
    assert_allclose(
        fit_and_score(LogisticRegression()),
        2 * LogisticRegression().fit(X, compute_signs(Y)).predict_proba(X)[:, 1] - 1,
    )


def test_a_classifier_without_probabilities_has_its_margin_read_as_log_odds():
    assert_allclose(
        fit_and_score(RidgeClassifier()), np.tanh(RidgeClassifier().fit(X, compute_signs(Y)).decision_function(X) / 2)
    )


def test_a_regressor_on_returns_is_scaled_by_their_spread():
    assert_allclose(fit_and_score(LinearRegression()), np.tanh(LinearRegression().fit(X, Y).predict(X) / Y.std()))


def test_a_regressor_on_labels_is_clipped():
    y = X[:, :3].sum(axis=1)
    expected = LinearRegression().fit(X, compute_signs(y)).predict(X)
    assert expected.max() > 1
    assert_allclose(
        fit_and_score("estimator(sklearn.linear_model:LinearRegression,target=labels)", y), expected.clip(-1, 1)
    )


@pytest.mark.parametrize("side", [-1, 1])
def test_a_sample_of_one_class_predicts_that_class(side):
    assert_array_equal(fit_and_score(LogisticRegression(), side * np.abs(Y)), side)


def test_the_seed_reaches_an_unseeded_step_of_a_pipeline_and_the_users_object_is_left_alone():
    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(3))
    assert_array_equal(
        fit_and_score(pipeline, seed=1), fit_and_score(RandomForestClassifier(3, random_state=1), seed=2)
    )
    assert (fit_and_score(pipeline, seed=1) != fit_and_score(pipeline, seed=2)).any()
    assert pipeline[-1].random_state is None
    assert not hasattr(pipeline[-1], "estimators_")


@pytest.mark.parametrize("model", [LogisticRegression(), RandomForestClassifier(5), KNeighborsClassifier()], ids=str)
def test_the_weights_point_at_the_rule_that_matters(model):
    assert Estimator(model).fit(X, X[:, 4]).weights_.argmax() == 4


def test_a_models_own_failure_is_told_in_one_line():
    with pytest.raises(OptionError, match=r"^LogisticRegression failed: The 'C' parameter.*Check its parameters\.$"):
        fit_and_score(LogisticRegression(C=-1))


class LabelRecorder(ClassifierMixin, BaseEstimator):
    """A classifier without probabilities that predicts the first signal."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[(X[:, 0] > 0).astype(int)]


def test_a_classifier_is_fitted_on_zero_and_one():
    model = Estimator(LabelRecorder()).fit(X, Y)
    assert model.model_.classes_.tolist() == [0, 1]
    assert_array_equal(model.decision_function(X), X[:, 0])


def test_a_classifier_that_reads_minus_one_as_unlabelled_learns_both_classes():
    assert np.mean(np.sign(fit_and_score(LabelSpreading(), X[:, 2])) == X[:, 2]) == 1


def test_changing_an_estimator_after_the_build_changes_no_score():
    ridge = Ridge(alpha=1)
    model = build(Bagging(ridge, models=1))[1]
    ridge.set_params(alpha=1e6)
    assert model.base.model.alpha == 1
