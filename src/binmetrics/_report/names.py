"""Make the user's text safe to show inside our own sentences."""

import re
import unicodedata
from collections.abc import Iterable

_ISOLATE, _END_OF_ISOLATE = "\u2068", "\u2069"
ISOLATES = _ISOLATE + _END_OF_ISOLATE


def printable(text: str, keep: str = "") -> str:
    """Escape control characters, except those in `keep`, so that no terminal obeys them."""
    controls = r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
    return re.sub(controls, lambda c: c[0] if c[0] in keep else f"\\u{ord(c[0]):04x}", text)


def shown(name: str, most: int = 200) -> str:
    """Make a name printable, and shorten a long one in its middle.

    Right-to-left text is wrapped in Unicode isolates, so that it cannot reorder the words around
    it.
    """
    text = printable(name if len(name) <= most else f"{name[: most // 2]}…{name[-most // 2 :]}")
    runs_leftward = any(unicodedata.bidirectional(letter) in ("R", "AL", "AN") for letter in text)
    return f"{_ISOLATE}{text}{_END_OF_ISOLATE}" if runs_leftward else text


def listing(values: Iterable[object], most: int = 30) -> str:
    texts = [repr(str(value)[:40]) for value in values]
    listed = ", ".join(texts[:most])
    return f"{listed} and {len(texts) - most:,} more" if texts[most:] else listed
