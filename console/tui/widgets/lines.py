"""Lines of styled text. Nothing here parses markup, and `span` escapes control characters in users' text."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from console.formatting.text import printable

WORDS = re.compile(r" +|[^ ]+")


class Span(NamedTuple):
    text: str
    style: str = ""
    key: str = ""  # the key that a click simulates


Line = list[Span]


def span(text: object, style: str = "", key: str = "") -> Span:
    return Span(printable(text), style, key)


def gap(width: int = 1) -> Span:
    return Span(" " * width)


def prose(text: str, style: str = "") -> Line:
    """Styles one of Rankdeck's own sentences, in which `backticks` mark keys and commands. Not for users' text."""
    return [span(part, "bold gold" if n % 2 else style) for n, part in enumerate(text.split("`"))]


def width_of(line: Line) -> int:
    return sum([cell_len(part.text) for part in line])


def styled(line: Line, style: str) -> Line:
    return [Span(part.text, f"{part.style} {style}", part.key) for part in line]


def joined(lines: Iterable[Line], between: Span) -> Line:
    return [part for line in lines if line for part in (between, *line)][1:]


def fit(line: Line, width: int, right: bool = False) -> Line:
    """Pads the line, or truncates it with an ellipsis, to exactly `width`."""
    spare = width - width_of(line)
    if spare >= 0:
        return line if not spare else [gap(spare), *line] if right else [*line, gap(spare)]
    kept: Line = []
    remaining = width - 1
    for part in line if width > 0 else []:
        if (size := cell_len(part.text)) > remaining:
            return [*kept, part._replace(text=set_cell_size(part.text, remaining) + "…")]
        kept.append(part)
        remaining -= size
    return kept


def spread(left: Line, right: Line, width: int) -> Line:
    return fit(left, width - width_of(right)) + right


def first_fitting(choices: Iterable[Line], width: int) -> Line:
    """Returns the first line that fits the width, or else the last one."""
    line: Line = []
    for line in choices:
        if width_of(line) <= width:
            break
    return line


def wrap(line: Line, width: int) -> list[Line]:
    if width_of(line) <= width or width < 2:
        return [line]
    lines: list[Line] = [[]]
    used = 0
    for part in line:
        for word in WORDS.findall(part.text):
            for piece in chop_cells(word, width):
                size = cell_len(piece)
                if used + size > width:
                    lines.append([])
                    used = 0
                if used or len(lines) == 1 or piece.strip(" "):
                    lines[-1].append(part._replace(text=piece))
                    used += size
    return lines


def wrap_all(lines: Iterable[Line], width: int) -> list[Line]:
    return [piece for line in lines for piece in wrap(line, width)]


def centred(message: Line, width: int, height: int) -> list[Line]:
    lines = [[gap((width - width_of(line)) // 2), *line] for line in wrap(message, min(width, 64))]
    return [[]] * ((height - len(lines)) // 2) + lines


def facts(pairs: Iterable[tuple[str, Line]], width: int) -> list[Line]:
    """Lays out labels in one column and their wrapped values in another."""
    listed = list(pairs)
    indent = max((len(label) for label, _ in listed), default=0) + 2
    return [
        [*fit([span("" if n else label, "muted")], indent), *line]
        for label, value in listed
        for n, line in enumerate(wrap(value, width - indent))
    ]


def beside(left: list[Line], left_width: int, right: list[Line]) -> list[Line]:
    rows = max(len(left), len(right))
    left, right = (lines + [[]] * (rows - len(lines)) for lines in (left, right))
    return [fit(one, left_width) + other for one, other in zip(left, right, strict=True)]


def caution(words: Line) -> Line:
    return [span("⚑ ", "bold gold"), *words]


def verdict(good: bool, words: str) -> Line:
    return [span(f"{'✓' if good else '✗'} {words}", "good" if good else "bold bad")]
