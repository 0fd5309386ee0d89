"""Parses the `name(arguments)` lists in which users write rules and combiners."""

import re

from marules.errors import OptionError

_CALL_PATTERN = re.compile(r"\s*([\w.:-]+)\s*(?:\((.*)\))?\s*", re.DOTALL)


def split_top_level(text: str, separators: str = ",") -> list[str]:
    """Split `text` at the `separators` that are outside all brackets, and return the non-empty parts, stripped."""
    parts = []
    depth = 0
    start = 0
    for index, character in enumerate(text):
        if character in "([{":
            depth += 1
        elif character in ")]}":
            depth -= 1
        if depth < 0:
            break
        if depth == 0 and character in separators:
            parts.append(text[start:index])
            start = index + 1
    if depth:
        raise OptionError(f"the brackets in {text!r} do not match. Close each one that is opened.")
    parts.append(text[start:])
    return [part.strip() for part in parts if part.strip()]


def parse_call(text: str) -> tuple[str, str]:
    """Return the name in `text` and its argument text, which is empty if there are no parentheses."""
    match = _CALL_PATTERN.fullmatch(text)
    if not match:
        raise OptionError(f"cannot parse {text!r}. Write a name, or a name with arguments, as in sma(50,200).")
    return match[1], match[2] or ""
