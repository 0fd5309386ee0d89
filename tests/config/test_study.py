from dataclasses import fields

import pytest

from marules.config.command import Command
from marules.config.options import get_study_options
from marules.config.study import Study, override_policy
from marules.errors import OptionError
from marules.trading.policy import PositionPolicy
from tests.config.helpers import build_study


@pytest.mark.parametrize("cost", [0.001, "0.001", "0.1%", " 0.1 % ", "10bp", "10 BPS"])
def test_a_cost_has_many_spellings(cost):
    assert build_study(Command.BACKTEST, cost=cost).execution.cost == 0.001


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": 0.1}, "would mean 10%"),
        ({"cost": "-1%"}, "at least 0%"),
        ({"cash_rate": "4"}, "Write 4%"),
        ({"fill": "nextopen"}, "Did you mean 'next-open'"),
        ({"window": 10.5}, "--window"),
        ({"stoploss": "5%"}, "Did you mean 'stop_loss'"),
        ({"start": "2020-01-02", "end": "2019"}, "--start 2020-01-02 is after --end 2019"),
        ({"periods": "2010..2005"}, "ends before it begins"),
        ({"periods": "2010.."}, "lacks a date"),
    ],
)
def test_an_invalid_option_names_its_cause(options, message):
    with pytest.raises(OptionError, match=message):
        build_study(Command.BACKTEST, **options)


def test_the_defaults_of_a_study_are_those_of_the_option_table():
    study = Study()
    owners = [study, study.data, study.execution, study.policy, study.runtime]
    actual = {field.name: getattr(owner, field.name) for owner in owners for field in fields(owner)}
    options = get_study_options()
    stored_names = actual.keys() & options.keys()
    assert {name: actual[name] for name in stored_names} == {name: options[name].default for name in stored_names}
    assert {name for name, option in options.items() if option.affects_result} == study.get_result_options().keys()


def test_a_target_volatility_implies_volatility_sizing():
    assert build_study(Command.BACKTEST, target_volatility="15%").policy.sizing == "volatility"
    assert override_policy(PositionPolicy(), {"target_volatility": "15%"}) == PositionPolicy(
        sizing="volatility", target_volatility=0.15
    )
