"""Generates `keywords.py` and `docs/options.md` from the option table: `python -m marules.config.reference`."""

import re
from collections import abc
from collections.abc import Mapping
from pathlib import Path

from marules.config import aliases
from marules.config.command import Command
from marules.config.option import Interface, Option
from marules.config.options import SECTIONS, get_options

KEYWORDS_PATH = Path(__file__).with_name("keywords.py")
OPTIONS_PAGE_PATH = Path(__file__).parents[2] / "docs" / "options.md"

# The options that each function declares as parameters of its own; its TypedDict has the others.
_DECLARED_PARAMETERS = {
    Command.PRICES: (),
    Command.SIGNAL: ("strategy",),
    Command.ORDERS: ("strategy",),
    Command.AUDIT: ("strategy", "cuts"),
    Command.SWEEP: ("rules",),
    Command.BACKTEST: ("strategy",),
    Command.COMPARE: (),
    Command.VALIDATE: (),
    Command.EVALUATE: (),
    Command.FORECAST: ("horizon", "kernel", "window"),
}

_KEYWORDS_HEADER = '''"""The keywords of each public function, for editors and type checkers.

Generated from the option table by `python -m marules.config.reference`. Do not edit.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from marules.config.aliases import (
{aliases})
'''

_PAGE_HEADER = """# Options

<!-- Generated from marules/config/options.py by `python -m marules.config.reference`. Do not edit. -->

Each option is a flag of [the command line](cli.md), a key of [a study file](studies.md) and a keyword of
[the Python API](python.md): `--stop-loss 10%`, `stop-loss = "10%"` and `stop_loss="10%"`. A FRACTION or RATE may be
written as `0.001`, `0.1%` or `10bp`.

*Studies* stands for {studies}.

An option that can have no effect is refused, unless its value is 0 or `none`. In a study file it is skipped, so that
one file can serve several commands.
"""

_INTERFACE_NAMES = {
    Interface.COMMAND_LINE: "the command line",
    Interface.PYTHON: "Python",
    Interface.STUDY_FILE: "study files",
}


def render_keywords_module() -> str:
    """Return the source of a TypedDict per function. Each extends the largest earlier one that it contains."""
    classes: dict[str, dict[str, Option]] = {}
    blocks = []
    for class_name, options in _list_keyword_classes().items():
        bases = [name for name, inherited in classes.items() if inherited.items() <= options.items()]
        base = max(bases, key=lambda name: len(classes[name]), default="TypedDict")
        blocks.append(_render_class(class_name, base, options, classes.get(base, {})))
        classes[class_name] = options
    body = "\n\n".join(blocks)
    used_aliases = sorted(
        name for name in vars(aliases) if re.search(rf"[ \[]{name}\b", body) and name not in vars(abc)
    )
    return _KEYWORDS_HEADER.format(aliases="".join(f"    {name},\n" for name in used_aliases)) + "\n\n" + body


def render_options_page() -> str:
    """Return the Markdown reference of all options."""
    studies = ", ".join(f"`{command}`" for command in Command if command.runs_study)
    lines = [_PAGE_HEADER.format(studies=studies)]
    for title, options in SECTIONS.items():
        lines += [f"## {title}", "", "| option | default | commands | meaning |", "|---|---|---|---|"]
        lines += [_render_row(option) for option in options]
        lines.append("")
    return "\n".join(lines)


def _list_keyword_classes() -> dict[str, dict[str, Option]]:
    """Return the options of each TypedDict, smallest first. `StudyKeywords` has those that all studies share."""
    classes = {"StudyKeywords": dict(get_options(Command.BACKTEST, Interface.PYTHON))}
    for command, declared in _DECLARED_PARAMETERS.items():
        options = {name: row for name, row in get_options(command, Interface.PYTHON).items() if name not in declared}
        classes[f"{command.capitalize()}Keywords"] = options
        if command.runs_study:
            classes["StudyKeywords"] = {name: row for name, row in classes["StudyKeywords"].items() if name in options}
    return dict(sorted(classes.items(), key=lambda item: len(item[1])))


def _render_class(name: str, base: str, options: Mapping[str, Option], inherited: Mapping[str, Option]) -> str:
    lines = [
        f"    {option.name}: {option.value_type.annotation} | None"
        for option in options.values()
        if option.name not in inherited
    ]
    return "\n".join([f"class {name}({base}, total=False):", *(lines or ["    pass"]), ""])


def _render_row(option: Option) -> str:
    spelling = option.flag if option.interfaces & Interface.COMMAND_LINE else option.name
    usage = f"`{spelling} {option.value_type.metavar}".rstrip() + "`"
    meaning = re.sub(r"--[a-z-]+", r"`\g<0>`", f"{option.help} {option.describe_requirement()}".strip())
    if option.interfaces != Interface.ALL and option.name != "sources":
        meaning += f" Only for {' and '.join(_INTERFACE_NAMES[interface] for interface in option.interfaces)}."
    cells = [usage, option.describe_default(), _describe_commands(option), meaning]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _describe_commands(option: Option) -> str:
    studies = {command for command in Command if command.runs_study}
    if studies <= option.commands:
        return ", ".join(["studies", *(command for command in Command if command in option.commands - studies)])
    return ", ".join(command for command in Command if command in option.commands)


if __name__ == "__main__":
    KEYWORDS_PATH.write_text(render_keywords_module(), encoding="utf-8")
    OPTIONS_PAGE_PATH.write_text(render_options_page(), encoding="utf-8")
