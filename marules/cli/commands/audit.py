"""`marules audit`: the test for look-ahead bias."""

from typing import Any

from marules.cli.options import define_command, resolve_arguments, sources_argument
from marules.config.command import Command
lazy from marules.api import operations
lazy from marules.cli.progress import monitor_computation
lazy from marules.cli.terminal import print_json, print_text


@define_command(Command.AUDIT, "Test a strategy for look-ahead bias.")
@sources_argument
def run_audit(**arguments: Any) -> None:
    """Rerun a strategy with later prices removed or changed. If an earlier target changes, exit with status 1.

    \b
    Example:
      marules audit sample:sp500 --strategy adaboost
    """
    values = resolve_arguments(Command.AUDIT, arguments)
    with monitor_computation() as progress:
        audit = operations.run_audit(values, progress)
    if values.get("json"):
        print_json(audit.to_dict())
    else:
        print_text(audit.text)
    raise SystemExit(0 if audit.passed else 1)
