"""The data notes of a run, with each note that several assets share given once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from marules._internal.text import format_name_list
from marules.report.paths import remove_directories
from marules.results import AssetResult

_NUMBERS_PATTERN = re.compile(r"[-+−]?\d(?:[-+−\d.,:%() ]|and )*(?:\w+s?\b)?")


class NoteGroup(NamedTuple):
    symbols: str
    text: str


def group_notes(
    results: Iterable[AssetResult[Any]], study: Mapping[str, object], merge_similar: bool = False
) -> list[NoteGroup]:
    """Return each distinct note of `results` with the symbols that it applies to, and without directories.

    With `merge_similar`, the notes of different assets that differ only in numbers or symbol become one as well.
    """
    groups: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for result in results:
        for symbol, note in _attribute_notes(result):
            pattern = _mask_numbers(note, symbol) if merge_similar else note
            occurrence = 0
            while symbol in groups[pattern, occurrence]:
                occurrence += 1
            groups[pattern, occurrence][symbol] = note
    return [_merge_notes(notes_by_symbol, study) for notes_by_symbol in groups.values()]


def _attribute_notes(result: AssetResult[Any]) -> Iterator[tuple[str, str]]:
    """Yield the symbol and the text of each distinct note of `result`.

    A portfolio carries the notes of the assets that have no result of their own, each prefixed with `SYMBOL: `.
    """
    traded_symbols = result.summary.get("weights", ())
    for note in dict.fromkeys(result.notes):
        prefix, _, text = note.partition(": ")
        yield (prefix, text) if prefix in traded_symbols else (result.symbol, note)


def _mask_numbers(note: str, symbol: str) -> str:
    """Return `note` without `symbol`, and without each run of numbers and the noun that follows it."""
    return _NUMBERS_PATTERN.sub("#", re.sub(rf"(?<!\w){re.escape(symbol)}(?!\w)", "", note))


def _merge_notes(notes_by_symbol: Mapping[str, str], study: Mapping[str, object]) -> NoteGroup:
    first_symbol, text = next(iter(notes_by_symbol.items()))
    if len(set(notes_by_symbol.values())) > 1:
        text += f" (That is {first_symbol}'s note; result.json has the figures of the others.)"
    return NoteGroup(format_name_list(list(notes_by_symbol)), remove_directories(text, study))
