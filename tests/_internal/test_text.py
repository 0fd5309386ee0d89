import pytest

from marules._internal.text import (
    escape_csv_formula,
    format_name_list,
    sanitize_file_name,
    strip_control_characters,
    unescape_csv_formula,
)


def test_control_characters_and_lone_surrogates_become_spaces():
    assert strip_control_characters("a\x1b[2J\nb\udce9") == "a [2J b "
    assert strip_control_characters("a\x1b[2J\nb", keep_newlines=True) == "a [2J\nb"


@pytest.mark.parametrize(("text", "expected"), [("=1+1", "'=1+1"), (" @x", "' @x"), ("'a", "'a"), ("SPY", "SPY")])
def test_formula_escaping_round_trips(text, expected):
    assert escape_csv_formula(text) == expected
    assert unescape_csv_formula(expected) == text


@pytest.mark.parametrize(("text", "expected"), [("../x", "_x"), ("con", "_con"), ("^GSPC", "^GSPC"), ("", "_")])
def test_file_names_are_portable(text, expected):
    assert sanitize_file_name(text) == expected


@pytest.mark.parametrize(("name_count", "expected"), [(0, ""), (2, "0, 1"), (1_003, "0, 1 and 1,001 more")])
def test_a_name_list_counts_the_names_that_it_omits(name_count, expected):
    assert format_name_list([str(index) for index in range(name_count)], 2) == expected
