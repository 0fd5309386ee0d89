"""One row of the option table."""

from collections.abc import Set
from dataclasses import KW_ONLY, dataclass
from enum import Flag, auto
from typing import Any

from marules._internal.keyword_spelling import Keyword, format_flag
from marules.config.command import Command
from marules.config.requirements import Requirement
from marules.config.value_types import ValueType


class Interface(Flag):
    """Where an option can be given."""

    COMMAND_LINE = auto()
    PYTHON = auto()
    STUDY_FILE = auto()
    ALL = COMMAND_LINE | PYTHON | STUDY_FILE


@dataclass(frozen=True, eq=False)
class Option:
    """An option, under the `name` that is its Python keyword. Its flag and its TOML key have `-` for `_`."""

    name: str
    value_type: ValueType
    default: Any
    commands: Set[Command]
    help: str
    _: KW_ONLY
    requirement: Requirement | None = None  # without which the option has no effect
    default_text: str = ""  # describes the default where its value does not
    interfaces: Interface = Interface.ALL
    affects_result: bool = True  # if so it is stored with the run, hashed and repeated
    accepts_none: bool = False  # if so the value `none` restores its default, over that of a study file

    @property
    def flag(self) -> str:
        return format_flag(self.name)

    @property
    def keyword(self) -> Keyword:
        """How a value of the option is written in Python."""
        value_type = self.value_type
        is_numeric = value_type.annotation.startswith(("int", "float"))
        words = (*value_type.choices, "none")
        return Keyword(self.name, value_type.is_flag, value_type.is_repeatable, is_numeric, words)

    def parse_value(self, value: Any) -> Any:
        """Return `value` in its canonical form, or raise `OptionError`."""
        return self.value_type.parse(self.flag, value)

    def format_value(self, value: Any) -> str:
        """Return the command-line argument that parses to `value`, which is in its serialized form."""
        if isinstance(value, list | tuple):
            return ",".join(value) or "none"
        return self.value_type.format_float(value) if isinstance(value, float) else str(value)

    def describe_requirement(self) -> str:
        """Return the requirement as a sentence; empty if there is none."""
        return f"It applies only {self.requirement.description}." if self.requirement else ""

    def describe_default(self) -> str:
        """Return the default as help shows it; empty for an option that is off unless it is given."""
        if self.default_text or self.value_type.is_flag or self.default in (None, ()):
            return self.default_text
        return "0" if self.default == 0 else self.format_value(self.default)
