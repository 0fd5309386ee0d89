"""Builds click commands from the option table."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import click

from marules.config.command import Command
from marules.config.option import Interface, Option
from marules.config.options import OPTIONS, SECTIONS, get_options
lazy from marules.config.resolution import make_unaccepted_option_error, resolve_options

sources_argument = click.argument("sources", nargs=-1, metavar="[SOURCE]...", type=click.Path(readable=False))


class _TableCommand(click.Command):
    """A command of the option table, whose help lists its options under the sections of that table."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse `args`, and name the commands that accept a flag which this one does not."""
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            for option in OPTIONS:
                if option.flag == error.option_name and option.interfaces & Interface.COMMAND_LINE:
                    raise make_unaccepted_option_error(Command(self.name or ""), option.name) from None
            raise

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = get_options(Command(self.name or ""))
        titles = {option: title for title, section in SECTIONS.items() for option in section}
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                title = titles[options[parameter.name]] if parameter.name in options else "Other options"
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)


def define_command(command: Command, short_help: str) -> Callable[[Callable[..., None]], click.Command]:
    """Return a decorator that makes a function the click command for `command`, with its options from the table.

    The function receives each option as a keyword, whose value is None unless the user gave it.
    """
    options = get_options(command, Interface.COMMAND_LINE).values()
    parameters = [_make_click_option(option) for option in options]
    return click.command(command.value, cls=_TableCommand, short_help=short_help, params=parameters)


def resolve_arguments(command: Command, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parsed values of those of click's `arguments` that the user gave."""
    return resolve_options(command, {name: value for name, value in arguments.items() if value != ()})


def _make_click_option(option: Option) -> click.Option:
    value_type = option.value_type
    default = option.describe_default()
    help_text = f"{option.help}  [default: {default}]" if default else option.help
    if value_type.is_flag:
        return click.Option([option.flag], is_flag=True, default=None, help=help_text)
    return click.Option(
        [option.flag],
        type=None if value_type.choices else click.Path(readable=False),  # completes file names
        metavar=value_type.metavar,
        multiple=value_type.is_repeatable,
        help=help_text,
        shell_complete=partial(_complete_choices, value_type.choices) if value_type.choices else None,
    )


def _complete_choices(
    choices: tuple[str, ...], context: click.Context, parameter: click.Parameter, prefix: str
) -> list[str]:
    return [choice for choice in choices if choice.startswith(prefix)]
