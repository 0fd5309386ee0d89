import pytest

from marules.api.decorators import translate_errors
from marules.errors import DataError


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("--window is 3, and must be an integer.", "window is 3, and must be an integer."),
        ("Pass --end 2020-04-17.", 'Pass end="2020-04-17".'),
        ("--start 2020 is after --end 2019. Swap them.", 'start="2020" is after end="2019". Swap them.'),
        ("Lower --cost, --slippage or --leverage.", "Lower cost, slippage or leverage."),
        ("Pass --sides long-short --leverage 1.6.", 'Pass sides="long-short", leverage=1.6.'),
        ("Pass --trust-prices, or --rules none", 'Pass trust_prices=True, or rules="none"'),
        ("--offline is 'x', and must be true.", "offline is 'x', and must be true."),
        ("Pass --split 2020-08-31:4 --split 2014-06-09:7.", 'Pass split=["2020-08-31:4", "2014-06-09:7"].'),
        ("Pass --date-format '%d %b' or --decimal ','.", "Pass date_format='%d %b' or decimal=','."),
        ("Pass --rules sma(5,20).", 'Pass rules="sma(5,20)".'),
        ("Pass --symbol NAME (see --cost).", "Pass symbol=NAME (see cost)."),
        ("unknown --fill 'x'.", "unknown fill 'x'."),
        ("a--end.csv has no --bogus column", "a--end.csv has no --bogus column"),
        ("--offline is set. Run: marules fetch SPY --refresh", "offline is set. Run: marules fetch SPY --refresh"),
    ],
)
def test_flags_become_keyword_arguments(message, expected):
    @translate_errors
    def raise_error():
        raise DataError(message)

    with pytest.raises(DataError) as raised:
        raise_error()
    assert str(raised.value) == expected
