import inspect
import pydoc
from typing import get_args, get_type_hints

import pytest

import marules
from marules.cli import main
from marules.config import reference
from marules.config.command import Command
from marules.config.option import Interface
from marules.config.options import get_options, get_study_options
from marules.trading.execution import FILL_MODES
from marules.trading.policy import SIDES, SIZINGS

FUNCTIONS = {command: getattr(marules, command) for command in Command if command.runs_study or command.saves_run}
FUNCTIONS[Command.PRICES] = marules.load


def test_the_generated_files_match_the_option_table():
    remedy = "run: python -m marules.config.reference"
    assert reference.KEYWORDS_PATH.read_text("utf-8") == reference.render_keywords_module(), remedy
    assert reference.OPTIONS_PAGE_PATH.read_text("utf-8") == reference.render_options_page(), remedy


@pytest.mark.parametrize("command", FUNCTIONS)
def test_the_signature_the_help_and_the_static_types_list_every_option(command):
    function = FUNCTIONS[command]
    expected = get_options(command, Interface.PYTHON).keys()
    source_name, *parameter_names = inspect.signature(function).parameters
    assert set(parameter_names) - {"progress"} == expected
    assert all(f" {name}: " in pydoc.render_doc(function).partition("Options:")[2] for name in expected)
    hints = get_type_hints(function.__wrapped__)
    (keywords,) = get_args(hints.pop("options"))
    assert {*hints, *get_type_hints(keywords)} - {source_name, "progress", "return"} == expected


@pytest.mark.parametrize("command", FUNCTIONS)
def test_the_command_line_has_every_option(command):
    flags = {flag for parameter in main.get_command(None, command).params for flag in parameter.opts}
    expected = {option.flag for option in get_options(command, Interface.COMMAND_LINE).values()}
    assert {flag for flag in flags if flag.startswith("--")} == expected


@pytest.mark.parametrize(("name", "expected"), [("fill", FILL_MODES), ("sides", SIDES), ("sizing", SIZINGS)])
def test_the_choices_are_those_that_the_account_implements(name, expected):
    assert get_study_options()[name].value_type.choices == tuple(expected)
