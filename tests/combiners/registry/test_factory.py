import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from marules import combiners
from marules.combiners import COMBINERS, AdaBoost, Bagging, BestRule, Combiner, Forest, Stacking, build
from marules.combiners.registry.spec_parser import parse_spec
from marules.errors import OptionError


@pytest.mark.parametrize("name", COMBINERS)
def test_each_name_builds_the_exported_class_of_that_name(name):
    built_name, model = build(name.upper())
    assert built_name == build(model)[0] == name
    assert type(model) is getattr(combiners, type(model).__name__)
    assert type(model).__name__.lower() == name.replace("-", "")


def test_the_names_are_listed_without_scikit_learn_or_numba():
    code = "import sys; from marules.combiners import COMBINERS; print({'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        (" Forest( Trees = 200, depth=4, )", "forest(trees=200,depth=4)"),
        ("GradientBoosting(loss='Squared')", "gradient-boosting(loss=squared)"),
        ("bagging(base=AdaBoost(rounds=10))", "bagging(base=adaboost(rounds=10))"),
        ("stacking(Best_Rule, tree, signals=True)", "stacking(best-rule,tree,signals=true)"),
        ("sklearn.linear_model:LogisticRegression(C=0.1)", "LogisticRegression(C=0.1)"),
        (LogisticRegression(C=0.1), "LogisticRegression(C=0.1)"),
        (Bagging(AdaBoost(10), models=5), "bagging(base=adaboost(rounds=10),models=5)"),
        (make_pipeline(SelectKBest(f_regression), Ridge()), "Pipeline(SelectKBest(score_func=f_regression),Ridge)"),
    ],
)
def test_names_are_short_and_do_not_depend_on_the_study(spec, name):
    assert build(spec, seed=5, cost=0.002, horizon=3)[0] == name


def test_long_names_are_cut_but_stay_distinct():
    first, second = (build(Stacking([Forest(depth=4)] * 9 + [last]))[0] for last in ("tree", "bayes"))
    assert first != second
    assert len(first) == 72


def test_values_are_read_as_literals():
    call = parse_spec("a.b:C(1, x=-2.5e-1, y=[TRUE, none, (3,)], z='a, b)', w={1: 2, 'k':v}, cost=0.1%)")
    assert call.arguments == [1]
    assert call.keywords == {"x": -0.25, "y": [True, None, (3,)], "z": "a, b)", "w": {1: 2, "k": "v"}, "cost": "0.1%"}


def test_a_pipeline_can_be_written_as_text():
    steps = "[(scale, sklearn.preprocessing:StandardScaler), (fit, sklearn.linear_model:Ridge(alpha=3))]"
    assert build(f"sklearn.pipeline:Pipeline({steps})")[1].model["fit"].alpha == 3


def test_the_context_reaches_nested_combiners_but_yields_to_what_was_typed():
    text = "stacking(bases=[bagging(best-rule), best-rule(cost=0.001), forest(seed=3), sklearn.svm:SVC])"
    bagged, rule, forest, own = build(text, cost=0.003, sides="long-short", horizon=5, seed=7)[1].bases
    assert bagged.base.get_params() == {"cost": 0.003, "sides": "long-short", "horizon": 5}
    assert (bagged.seed, rule.cost, forest.seed, forest.horizon, own.seed) == (7, 0.001, 3, 5, 7)


def test_the_context_fills_an_objects_defaults_in_a_copy():
    given = Bagging(BestRule(cost=0.02))
    assert build(given, cost=0.003, horizon=5)[1].base.get_params() == {"cost": 0.02, "sides": "long", "horizon": 5}
    assert given.horizon == given.base.horizon == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("forrest", "unknown combiner 'forrest'. Did you mean 'forest'"),
        ("forest(tree=3)", "forest: unknown parameter 'tree'. Did you mean 'trees'"),
        ("forest(trees=0)", "forest: trees is 0, and must be an integer from 1"),
        ("forest(rules=1.5)", "rules is 1.5, and must be an integer such as 20, or a share"),
        ("forest(200)", "name=value"),
        ("forest(trees=2,trees=3)", "trees is given twice"),
        ("forest(trees=2", "a comma or '\\)' is missing"),
        ("forest(trees=2*3)", "cannot read"),
        ("forest(trees=int(3))", "int\\(...\\) is not a value"),
        ("adaboost(rounds=true)", "rounds is True"),
        ("bayes(x=1)", "takes no parameters"),
        ("best-rule(sides=short)", "unknown sides 'short'"),
        ("tree(prune=1)", "prune is 1, and must be a number from 0 to 0.9"),
        ("least-squares(method=lasso)", "unknown method 'lasso'"),
        ("least-squares(method=min-norm,penalty=3)", "has no penalty"),
        ("gradient-boosting(rate=nan)", "rate is 'nan'"),
        ("bagging(base=tree(depth=0))", "depth is 0"),
        ("bagging(base=3)", "int is not a combiner"),
        ("stacking(bases=[])", "must be a list of combiners"),
        ("bagging(" * 20 + ")" * 20, "nested more than 12 deep"),
        ("", "ends where a value is expected"),
        ("'9-own:Net'", "does not have the form package.module:Class"),
        ("no_such_package:Model", "cannot import no_such_package"),
        ("sklearn.svm:SVX", "unknown class of sklearn.svm 'SVX'"),
        ("sklearn.svm:SVC(c=1)", "cannot construct SVC"),
        (StandardScaler(), "StandardScaler is not a combiner, classifier or regressor"),
        (Ridge, "Ridge is a class"),
    ],
    ids=str,
)
def test_a_bad_spec_is_refused_with_its_reason(spec, message):
    with pytest.raises(OptionError, match=message):
        build(spec)


@pytest.mark.parametrize("text", ["os:mkdir({!r})", "numpy:save({!r}, 1)", "numpy:memmap({!r}, mode='w+', shape=1)"])
@pytest.mark.parametrize("around", ["{}", "bagging({})", "sklearn.linear_model:Ridge(alpha=[{}])"])
def test_a_text_calls_nothing_but_estimator_classes(tmp_path, text, around):
    with pytest.raises(OptionError, match="estimator"):
        build(around.format(text.format((tmp_path / "made").as_posix())))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("module", ["this", "marules.__main__"])
def test_a_text_never_imports_a_program_or_the_standard_library(module):
    with pytest.raises(OptionError, match="not a module of estimators"):
        build(f"{module}:Model")


WORDS = ["forest", "bagging", "stacking", "tree", "least-squares", "estimator", "sklearn.svm:SVC", "none", "true"]
KEYS = ["base", "bases", "depth", "leaf", "rules", "seed", "penalty", "method", "model", "signals", "horizon"]
ATOMS = st.sampled_from([*WORDS, "0", "3", "-1", "0.5", "1e999", "9" * 30, "''", "{}", "()", "{1: 2}"])
VALUES = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("{}({}={})".format, st.sampled_from(WORDS), st.sampled_from(KEYS), inner)
        | st.builds("{}({})".format, st.sampled_from(WORDS), inner)
        | st.builds("[{},{}]".format, inner, inner)
    ),
    max_leaves=4,
)
NOISE = st.lists(ATOMS | st.sampled_from([*KEYS, *"()[]{}=,:'\"\\ é\0"]), max_size=12).map("".join)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(VALUES | NOISE)
def test_any_text_gives_a_combiner_or_an_option_error(text):
    with suppress(OptionError):
        assert isinstance(build(text, seed=1, horizon=2)[1], Combiner)


@pytest.mark.parametrize(
    "spec",
    [
        "bagging(" * 11 + ")" * 11,
        "stacking(" * 11 + ")" * 11,
        "stacking(bagging(forest),folds=20)",
        Bagging(make_pipeline(Bagging(Forest()))),
    ],
    ids=["bagging", "stacking", "mixed", "through a pipeline"],
)
def test_ensembles_nested_past_the_fit_limit_are_refused(spec):
    with pytest.raises(OptionError, match="fits at each refit, and the limit is 100,000"):
        build(spec)


def test_the_fit_limit_also_holds_for_a_direct_fit():
    with pytest.raises(OptionError, match="need 2,000,000 fits"):
        Bagging(Bagging(Forest())).fit([[1], [-1]], [1, -1])


def test_deep_nesting_within_the_fit_limit_works():
    model = build("bagging(" * 11 + "committee" + ",models=1)" * 11)[1]
    assert model.fit([[1], [-1]], [1, -1]).decision_function([[1], [-1]]).tolist() == [1, -1]


def test_an_ensemble_that_contains_itself_is_refused():
    model = Bagging()
    model.base = model
    with pytest.raises(OptionError, match="contains itself"):
        build(model)


def test_built_in_combiners_are_fitted_without_importing_scikit_learn_or_scipys_solvers():
    code = (
        "import sys; from marules.combiners import COMBINERS, build\n"
        "for name in COMBINERS.keys() - {'gp'}: build(name)[1].fit([[1, -1], [-1, 1]] * 20, [1, -1] * 20)\n"
        "print({'sklearn', 'scipy.optimize'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
