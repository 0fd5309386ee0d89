"""The syntax of Yahoo ticker symbols."""

import re

_SYMBOL_PATTERN = re.compile(
    r"""\^?[A-Z0-9][A-Z0-9&_-]{0,29}  # NIFTY_FIN_SERVICE, M&M, BRK-B
    (\.[A-Z]{1,2})?  # a share class or an exchange
    (\.([A-Z]{1,2}|TWO|NYB|NYM|CME|CBT|CMX|FGI))?  # an exchange
    (=[A-Z])?  # a currency or a future""",
    re.VERBOSE,
)
_FILE_SUFFIXES = (".GZ", ".XZ", ".PQ", ".DB", ".PY", ".MD", ".CS", ".SV", ".CV", ".TX", ".XL")


def is_yahoo_symbol(text: str) -> bool:
    """Return whether `text` could be a Yahoo symbol. A mistyped file name such as spy_daily is not one."""
    symbol = text.upper()
    if not text.isascii() or not _SYMBOL_PATTERN.fullmatch(symbol) or symbol.endswith(_FILE_SUFFIXES):
        return False
    return "_" not in symbol or "." in symbol or symbol.startswith("^")
