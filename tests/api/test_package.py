import pickle
import subprocess
import sys

import pytest
from pandas.testing import assert_frame_equal

import marules
from tests.support import make_random_bars


def test_dir_lists_the_public_names_and_nothing_else():
    assert dir(marules) == sorted(marules.__all__)
    assert not {"api", "cli", "config", "engine", "errors"} & set(dir(marules))
    assert all(getattr(marules, name) for name in dir(marules))


def test_the_documented_layers_need_no_import_of_their_own():
    script = "import marules; print(marules.rules.rule('sma(5,20)').name, marules.prices.load.__name__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "sma(5,20) load\n"


@pytest.mark.parametrize("asset_count", [1, 2])
def test_a_result_survives_pickling_even_with_a_lambda(asset_count):
    sources = {f"A{seed}": make_random_bars(200, seed) for seed in range(asset_count)}
    result = marules.backtest(sources, lambda bars: bars["close"].diff() > 0, rules="none")
    restored = pickle.loads(pickle.dumps(result))
    assert restored.to_dict() == result.to_dict()
    assert_frame_equal(restored.returns, result.returns)
    assert_frame_equal(restored.trades, result.trades)


def test_errors_name_options_as_keywords():
    with pytest.raises(marules.MarulesError, match=r"^window is 3"):
        marules.compare(make_random_bars(200), window=3)
    with pytest.raises(marules.MarulesError, match='end="1990"'):
        marules.load(make_random_bars(200), end="1990")
