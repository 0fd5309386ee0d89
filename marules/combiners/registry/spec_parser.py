"""Parses a spec of the form `name(value, key=value)`. Nothing in the text is evaluated."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from marules.errors import OptionError

_CLASS_PATH_PATTERN = r"[A-Za-z_][\w.]*:[A-Za-z_]\w*"
_TOKEN_PATTERN = re.compile(rf"""\s*("[^"\\\n]*"|'[^'\\\n]*'|{_CLASS_PATH_PATTERN}|[\w.+%-]+|\S)""", re.ASCII)
_WORD_PATTERN = re.compile(r"[\w.+%-]+(:\w+)?", re.ASCII)
_CONSTANTS = frozendict(true=True, false=False, none=None)
_CLOSING_BRACKETS = frozendict({"(": ")", "[": "]", "{": "}"})
_MAX_NESTING_DEPTH = 12
_MAX_SPEC_LENGTH = 10_000


class Call(NamedTuple):
    """A name followed by parentheses, or a `package.module:Class` with or without them."""

    name: str
    arguments: list[Any]
    keywords: dict[str, Any]


def parse_spec(text: str) -> Call:
    """Parse `text` as a call. Its values are numbers, words, quoted strings, calls, and lists or dicts of those."""
    if len(text) > _MAX_SPEC_LENGTH:
        raise OptionError(f"a combiner's text has {len(text):,} characters, and the limit is {_MAX_SPEC_LENGTH:,}.")
    parser = _Parser(text)
    value = parser.parse_value(0)
    if parser.tokens:
        raise parser.make_error(f"unexpected {parser.tokens[-1]!r} after the end")
    if isinstance(value, str) and ":" in value and not re.fullmatch(_CLASS_PATH_PATTERN, value, re.ASCII):
        raise parser.make_error("it does not have the form package.module:Class")
    if not isinstance(value, Call | str):
        raise parser.make_error("it does not begin with a name")
    return Call(value, [], {}) if isinstance(value, str) else value


def find_imported_modules(text: str) -> list[str]:
    """Return the modules that building the spec `text` could import. `text` need not be a valid spec.

    Quoted strings are searched too, since a nested combiner may be given as one.
    """
    return list(dict.fromkeys(path.partition(":")[0] for path in _find_class_paths(text)))


def _find_class_paths(text: str) -> list[str]:
    paths = []
    for token in _TOKEN_PATTERN.findall(text.strip()):
        if _is_quoted(token):
            paths += _find_class_paths(token[1:-1])
        elif len(token) > 1 and ":" in token:
            paths.append(token)
    return paths


def _is_quoted(token: str) -> bool:
    return token[0] in "'\"" and len(token) > 1


class _Parser:
    """A recursive-descent parser. `tokens` is a stack of the unread tokens, with the next one last."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[str] = _TOKEN_PATTERN.findall(text.strip())[::-1]

    def make_error(self, reason: str) -> OptionError:
        return OptionError(f"cannot read {self.text!r}: {reason}. Write it like forest(trees=200,depth=4).")

    def accept_token(self, expected: str) -> bool:
        """Consume the next token if it is `expected`, and return whether it was."""
        if not self.tokens or self.tokens[-1] != expected:
            return False
        self.tokens.pop()
        return True

    def parse_value(self, depth: int) -> Any:
        """Parse one value that stands inside `depth` brackets."""
        if depth > _MAX_NESTING_DEPTH:
            raise self.make_error(f"its brackets are nested more than {_MAX_NESTING_DEPTH} deep")
        if not self.tokens:
            raise self.make_error("it ends where a value is expected")
        token = self.tokens.pop()
        if token in _CLOSING_BRACKETS:
            items, pairs = self.parse_items(_CLOSING_BRACKETS[token], ":" if token == "{" else None, depth)
            if token == "{" and items:
                raise self.make_error("each key in braces needs a value")
            return {"(": tuple(items), "[": items, "{": pairs}[token]
        if _is_quoted(token):
            return token[1:-1]
        if not _WORD_PATTERN.fullmatch(token):
            raise self.make_error(f"unexpected {token!r}")
        if self.accept_token("("):
            return Call(token, *self.parse_items(")", "=", depth))
        return Call(token, [], {}) if ":" in token else _parse_literal(token)

    def parse_items(self, closing: str, separator: str | None, depth: int) -> tuple[list[Any], dict[Any, Any]]:
        """Parse up to the `closing` bracket. Return the plain items, and the pairs joined by `separator`."""
        items: list[Any] = []
        pairs: dict[Any, Any] = {}
        while not self.accept_token(closing):
            if items or pairs:
                if not self.accept_token(","):
                    raise self.make_error(f"a comma or {closing!r} is missing")
                if self.accept_token(closing):
                    break
            value = self.parse_value(depth + 1)
            if not (separator and self.accept_token(separator)):
                items.append(value)
            elif not isinstance(value, str if separator == "=" else str | int | float):
                raise self.make_error(f"a name must come before {separator!r}")
            elif value in pairs:
                raise self.make_error(f"{value} is given twice")
            else:
                pairs[value] = self.parse_value(depth + 1)
        return items, pairs


def _parse_literal(word: str) -> Any:
    """Return the number, boolean or None that `word` spells, or else `word` itself."""
    if word.lower() in _CONSTANTS:
        return _CONSTANTS[word.lower()]
    if word[0] in "+-.0123456789":
        for number_type in (int, float):
            with suppress(ValueError):
                return number_type(word)
    return word
