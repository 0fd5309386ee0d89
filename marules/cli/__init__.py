"""The `marules` command: it parses options, calls `api` and prints. A command imports `api` only when it runs."""

from contextlib import nullcontext
from importlib import import_module
from typing import Any

import click

from marules import __version__
from marules.cli.process import configure_process, discard_standard_output
from marules.config.command import Command
from marules.errors import MarulesError
lazy from marules.cli.terminal import print_error

_INVALID_INPUT_STATUS = 2


class _CommandGroup(click.Group):
    """Imports the command NAME on demand: it is the one click command in `marules.cli.commands.NAME`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [command.value for command in Command]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in Command:
            return None
        module = import_module(f"marules.cli.commands.{cmd_name}")
        return next(item for item in vars(module).values() if isinstance(item, click.Command))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the program. A caller that passes arguments embeds the CLI, and keeps its process unchanged."""
        with nullcontext() if args or kwargs.keys() - {"prog_name"} else configure_process():
            return super().__call__(*args, **kwargs)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Print each expected error as one line, and exit with status 2."""
        try:
            return super().main(*args, **kwargs)
        except MarulesError as error:
            print_error(str(error))
        except MemoryError:
            print_error("out of memory. Use fewer rules, assets or bars.")
        except OSError as error:
            discard_standard_output()
            subject = error.filename or "an input or output operation failed"
            print_error(f"{subject}: {error.strerror or error}.")
        raise SystemExit(_INVALID_INPUT_STATUS)


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="marules")
def main() -> None:
    """Does any moving-average rule, or any combination of them, beat buy-and-hold after costs, or is it luck?

    \b
    Example:
      marules compare SPY
    """
