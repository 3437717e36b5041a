"""Users' text, made safe for a terminal."""

import re

# Controls, line separators, whatever reorders or hides text, and lone surrogates. The joiners stay, for emoji.
UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ufff9-\ufffb\ud800-\udfff]"
)


def printable(text: object) -> str:
    """Escapes control characters as `\\x1b`, `\\n` or `\\u202e`, giving one safe line. None becomes empty."""
    return "" if text is None else UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))
