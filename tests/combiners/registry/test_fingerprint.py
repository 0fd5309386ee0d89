import importlib
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from marules.combiners import Bagging, Committee, Tree, describe_object, find_imported_modules, fingerprint_object
from marules.resampling import PurgedKFold


def make_closure(threshold):
    return lambda values: values > threshold


def make_class(weight):
    class Constant(Committee):
        def _score(self, signals):
            return np.full(len(signals), weight)

    return Constant


def make_long_array(middle_value):
    values = np.zeros(5000)
    values[2500] = middle_value
    return values


FACTORIES = {
    "NumPy integer": lambda variant: Tree(depth=np.int64(1 + variant)),
    "last digit of a float": lambda variant: Ridge(1.0 + variant * 2e-16),
    "count or share": lambda variant: Tree(leaf=[1, 1.0][variant]),
    "long array": lambda variant: Ridge(make_long_array(variant)),
    "Series index": lambda variant: FunctionTransformer(kw_args={"scale": pd.Series([1.0], [variant])}),
    "scikit-learn splitter": lambda variant: GridSearchCV(Ridge(), {}, cv=KFold(3 + variant)),
    "marules splitter": lambda variant: GridSearchCV(Ridge(), {}, cv=PurgedKFold(embargo=variant)),
    "library function": lambda variant: SelectKBest([f_classif, f_regression][variant]),
    "ufunc": lambda variant: FunctionTransformer([np.sin, np.cos][variant]),
    "lambda": lambda variant: FunctionTransformer([lambda x: x + 1, lambda x: x + 2][variant]),
    "closure": lambda variant: FunctionTransformer(make_closure(variant)),
    "partial": lambda variant: FunctionTransformer(partial(np.round, decimals=variant)),
    "random generator": lambda variant: Ridge(random_state=np.random.RandomState(variant)),
    "classes of one name": lambda variant: make_class(variant)(),
    "nested parameter": lambda variant: Bagging(make_pipeline(Ridge(1 + variant))),
    "pipeline parameter": lambda variant: make_pipeline(Ridge(), verbose=bool(variant)),
    "set": lambda variant: FunctionTransformer(kw_args={"names": {"a", "b", variant}}),
}


@pytest.mark.parametrize("difference", FACTORIES)
def test_equal_objects_share_a_fingerprint_and_different_ones_do_not(difference):
    make = FACTORIES[difference]
    assert fingerprint_object(make(0)) == fingerprint_object(make(0)) != fingerprint_object(make(1))


def test_a_fingerprint_is_the_same_in_another_process():
    code = (
        "from marules.combiners import *\n"
        "def rule(x): return x in {'a', 'b', 'c'} or rule(x)\n"
        "class Own(Committee): pass\n"
        "print(fingerprint_object([rule, Own(), Bagging(Tree())]))"
    )
    outputs = {subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout for _ in range(2)}
    assert len(outputs) == 1


def test_a_fingerprint_covers_the_source_of_a_users_module_and_of_the_modules_that_it_uses(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "user_constants.py").write_text("WEIGHT = 1\n")
    source = "import user_constants\nfrom marules.combiners import Committee\nclass Own(Committee): pass\n"
    (tmp_path / "user_combiners.py").write_text(source)
    model = importlib.import_module("user_combiners").Own()
    fingerprints = []
    for path in (None, "user_combiners.py", "user_constants.py"):
        if path:
            (tmp_path / path).write_text((tmp_path / path).read_text() + "EDITED = True\n")
        fingerprints += [fingerprint_object("bagging(user_combiners:Own)"), fingerprint_object(model)]
    del sys.modules["user_combiners"], sys.modules["user_constants"]
    assert len(set(fingerprints)) == 6


def test_a_description_has_every_parameter():
    assert describe_object(Tree(np.int64(2))) == "tree(depth=2,leaf=0.05,target=labels,prune=0.25,horizon=1)"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("forest(trees=20)[filter=5]", []),
        ("sma(1:5,20:60:10)", []),
        ("bayes,sklearn.svm:SVC(C=2)", ["sklearn.svm"]),
        ("stacking(bayes,bagging(base=own.models:Net))", ["own.models"]),
        ("bagging('own:Net')", ["own"]),
        ("""bagging("bagging('own:Net')")""", ["own"]),
        ("a:B([(x, c:D)], broken", ["a", "c"]),
    ],
)
def test_the_modules_of_a_spec_are_found_without_importing_them(text, expected):
    assert find_imported_modules(text) == expected
