"""Makes user-supplied text safe for terminals, documents, spreadsheets and file names."""

import re
from collections.abc import Sequence
from hashlib import sha256

# C0 and C1 controls, lone surrogates (from undecodable file names), and the two noncharacters that XML forbids.
_CONTROL_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_WINDOWS_DEVICE_PATTERN = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_MAX_FILE_NAME_BYTES = 100


def strip_control_characters(text: str, replacement: str = " ", keep_newlines: bool = False) -> str:
    """Replace each control character in `text` by `replacement`, except line feeds if `keep_newlines` is true."""
    lines = text.split("\n") if keep_newlines else [text]
    return "\n".join(_CONTROL_PATTERN.sub(replacement, line) for line in lines)


def escape_csv_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it. Quoting is left to the CSV writer."""
    text = strip_control_characters(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def unescape_csv_formula(text: str) -> str:
    """Remove the apostrophe that `escape_csv_formula` added to `text`, if any."""
    return text[1:] if text.startswith("'") and escape_csv_formula(text[1:]) == text else text


def sanitize_file_name(text: str) -> str:
    """Convert `text` to a file name that is valid on every platform. Distinct texts may map to the same name."""
    name = re.sub(r"[^\w.^=+-]+", "_", text).strip(".").lstrip("-") or "_"
    encoded = name.encode()
    if len(encoded) > _MAX_FILE_NAME_BYTES:
        suffix = f"-{sha256(encoded).hexdigest()[:8]}"
        name = encoded[: _MAX_FILE_NAME_BYTES - len(suffix)].decode(errors="ignore") + suffix
    return f"_{name}" if _WINDOWS_DEVICE_PATTERN.match(name) else name


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_name_list(names: Sequence[str], max_count: int = 8) -> str:
    """Join the first `max_count` of `names` with commas, followed by the number of those omitted."""
    listed = ", ".join(names[:max_count])
    return listed if len(names) <= max_count else f"{listed} and {len(names) - max_count:,} more"
