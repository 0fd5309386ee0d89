import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import FunctionTransformer

from marules.combiners import Tree
from marules.config.strategy_specs import LabeledStrategy
from marules.storage.fingerprints import hash_study


def make_strategies():
    return [
        Tree(depth=np.int64(1)),
        Tree(depth=np.int64(5)),
        RidgeCV(alphas=np.arange(1.0, 2001.0)),
        RidgeCV(alphas=np.where(np.arange(2000) == 1000, 0.5, np.arange(1.0, 2001.0))),  # the same abbreviated repr
        RidgeCV(cv=KFold(3)),
        RidgeCV(cv=KFold(4)),
        FunctionTransformer(lambda X: X),
        FunctionTransformer(lambda X: -X),
        "tree",
        LabeledStrategy("A", "tree"),
        LabeledStrategy("B", "tree"),
    ]


def hash_strategies():
    return [hash_study("compare", {"combiners": (strategy,)}, "") for strategy in make_strategies()]


def test_different_strategies_have_different_hashes_and_equal_ones_equal_hashes():
    hashes = hash_strategies()
    assert len(set(hashes)) == len(hashes)
    assert hash_strategies() == hashes


def test_the_hash_covers_the_source_of_a_module_that_a_spec_names(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    hashes = set()
    for source in ("WEIGHT = 1", "WEIGHT = 2"):
        (tmp_path / "user_combiner.py").write_text(source)
        hashes.add(hash_study("compare", {"combiners": ("committee", "user_combiner:Vote")}, ""))
    assert len(hashes) == 2
