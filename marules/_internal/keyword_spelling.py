"""Rewrites the flags in an error message as Python keywords: `Pass --end 2020-04-17` as `Pass end="2020-04-17"`."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from typing import NamedTuple

from marules.errors import MarulesError

_FLAG_PATTERN = re.compile(r"(?<![\w'\"/.-])--[a-z][a-z-]*[a-z](?![\w-])")
# A quoted string, or a word with balanced parentheses, without the punctuation that follows it.
_NEXT_WORD_PATTERN = re.compile(r""" ('[^']*'|"[^"]*"|(?!--)(?:[^\s()'"]|\([^\s()]*\))+?)(?=\)?[.,;:]?(?:\s|$))""")
_PROSE_PATTERN = re.compile(r"[a-z]+(-[a-z]+)*|\(.*")
_NUMBER_PATTERN = re.compile(r"-?\d+(\.\d+)?")
_SHELL_COMMAND_PATTERN = re.compile(r": marules [a-z]+ ")
_PLACEHOLDERS = frozenset({"DATE", "DATE:RATIO", "DIR", "FILE", "FORMAT", "N", "NAME", "SOURCE"})


class Keyword(NamedTuple):
    """How the value of the keyword `name` is written. `words` are its values that look like prose."""

    name: str
    is_flag: bool = False
    is_repeatable: bool = False
    is_numeric: bool = False
    words: Collection[str] = ()


class KeywordSpeller:
    """Converts the flags of `keywords` in error messages, which all layers write for the command line."""

    def __init__(self, keywords: Iterable[Keyword]) -> None:
        self._keywords = {format_flag(keyword.name): keyword for keyword in keywords}

    def convert_flags(self, message: str) -> str:
        """Return `message` with each flag, and any value after it, spelled as a keyword argument.

        A shell command that ends the message after a colon is left as it is.
        """
        shell_command = _SHELL_COMMAND_PATTERN.search(message)
        end = shell_command.start() if shell_command else len(message)
        parts: list[str] = []
        position = 0
        while match := _FLAG_PATTERN.search(message, position, end):
            separator = message[position : match.start()]
            argument, position = self._convert_flag(message, match)
            parts += [", " if parts and separator == " " else separator, argument]
        return "".join(parts) + message[position:]

    def translate_errors[**Parameters, Value](
        self, function: Callable[Parameters, Value]
    ) -> Callable[Parameters, Value]:
        """Decorate `function` so that its errors name keywords (`window`) and not flags (`--window`)."""

        @wraps(function)
        def call_function(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Value:
            try:
                return function(*args, **kwargs)
            except MarulesError as error:
                error.args = (self.convert_flags(str(error)),)
                raise

        return call_function

    def _convert_flag(self, message: str, match: re.Match[str]) -> tuple[str, int]:
        """Return the keyword argument for the flag at `match`, and the index at which the rest of `message` starts."""
        keyword = self._keywords.get(match[0])
        if keyword is None:
            return match[0], match.end()
        if message.endswith("unknown ", 0, match.start()):
            return keyword.name, match.end()
        if keyword.is_flag:
            is_subject = message.startswith((" is ", " has "), match.end())
            return keyword.name if is_subject else f"{keyword.name}=True", match.end()
        literals, end = _read_literals(message, match.end(), keyword)
        if not literals:
            return keyword.name, end
        value = literals[0] if len(literals) == 1 else f"[{', '.join(literals)}]"
        return f"{keyword.name}={value}", end


def format_flag(name: str) -> str:
    """Return the command-line spelling of the keyword `name`: `--stop-loss` for `stop_loss`."""
    return "--" + name.replace("_", "-")


def _read_literals(message: str, position: int, keyword: Keyword) -> tuple[list[str], int]:
    """Return as literals the value of `keyword` at `position` and those of its repetitions, and where they end."""
    repetition = f" {format_flag(keyword.name)}"
    literals = []
    end = position
    while (word := _NEXT_WORD_PATTERN.match(message, position)) and _is_value(word[1], keyword):
        literals.append(_format_literal(word[1], keyword))
        end = word.end()
        if not keyword.is_repeatable or not message.startswith(f"{repetition} ", end):
            break
        position = end + len(repetition)
    return literals, end


def _is_value(word: str, keyword: Keyword) -> bool:
    """Whether `word` is a value of `keyword`, and not the next word of the sentence."""
    return word in keyword.words or not _PROSE_PATTERN.fullmatch(word)


def _format_literal(word: str, keyword: Keyword) -> str:
    is_number = keyword.is_numeric and _NUMBER_PATTERN.fullmatch(word)
    return word if is_number or word in _PLACEHOLDERS or word[0] in "'\"" else f'"{word}"'
