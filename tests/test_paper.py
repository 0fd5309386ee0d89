"""strategies/paper.toml against the figures of Andrada-Félix and Fernández-Rodríguez (2008)."""

from pathlib import Path

import pytest

import marules
from tests.support import get_shared_path, make_random_bars

STUDY = Path(__file__).resolve().parents[1] / "strategies" / "paper.toml"
BEST = "sma(10,90,band=0.002)"
PUBLISHED = {
    "committee": (0.5250, 0.7610),
    "committee[filter=5]": (0.5152, 0.6995),
    "bayes": (0.5250, 0.7458),
    "bayes[filter=5]": (0.5132, 0.7101),
}


def run_study(**options):
    sources = [STUDY, get_shared_path("markets/nya.csv")]
    return marules.compare(sources, cash_rate=get_shared_path("markets/dtb3.csv"), **options).leaderboard


@pytest.fixture(scope="module")
def first_period():
    return run_study(end="2000-08-31", combiners=[*PUBLISHED, BEST])


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_votes_lie_near_their_published_hit_rates_and_log_returns(first_period, name):
    hit_rate, log_return = PUBLISHED[name]
    assert first_period.log_return[name] == pytest.approx(log_return, abs=0.06)
    assert first_period.hit_rate[name] == pytest.approx(hit_rate, abs=0.015)


def test_holding_and_the_best_rule_are_as_published(first_period):
    assert first_period.log_return["hold"] == pytest.approx(1.0285, abs=5e-5)
    assert first_period.log_return[BEST] == pytest.approx(0.8664, abs=0.03)
    assert first_period.log_return[BEST] == pytest.approx(first_period.log_return["best rule in hindsight"])


def test_filtered_boosting_does_not_beat_holding_over_the_whole_decade():
    gains = run_study(combiners="adaboost-sequential[filter=5]").log_return
    assert gains["adaboost-sequential[filter=5]"] < gains["hold"] == pytest.approx(0.673, abs=5e-4)


def test_the_study_runs_six_strategies_on_704_rules_by_year_and_sub_period():
    bars = make_random_bars(350)
    result = marules.compare([STUDY, bars.set_axis(bars.index.shift(-150, "B"))], cash_rate="4%")
    (asset,) = result.to_dict()["assets"]
    assert (asset["rules"]["count"], len(asset["strategies"])) == (704, 6)
    assert all(list(each["by_year"]) == ["2000"] and len(each["by_period"]) == 2 for each in asset["strategies"])
