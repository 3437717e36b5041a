"""Charts made of block characters."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from console.tui.widgets.lines import Line, Span, centred, fit, gap, span, spread

BLOCKS = " ▁▂▃▄▅▆▇█"


def short(value: float) -> str:
    """Formats a number in at most five characters: 0.25, 950, 1.2k, 34M."""
    for suffix in ("", "k", "M", "G", "T"):
        if value < 999.5:
            return f"{value:.{3 if value >= 10 else 2}g}{suffix}" if value >= 0.01 or not value else "<0.01"
        value /= 1000
    return ">999T"


def _eighths(value: float, top: float, cells: int) -> int:
    return max(round(value / top * cells * 8), 1) if value > 0 else 0


def sparkline(values: Sequence[float], style: str = "blue") -> Span:
    top = max(values, default=0)
    return Span("".join(BLOCKS[max(_eighths(value, top, 1), 1)] for value in values), style)


def meter(share: float, width: int, style: str = "blue") -> Line:
    done = min(max(round(share * width), share > 0), width)
    return [Span("━" * done, style), Span("─" * (width - done), "rule")]


def _round_above(value: float) -> float:
    """Rounds up to a round number, so that the scale stays stable while the values fluctuate."""
    if value <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15) if step * power >= value)


AXIS_WIDTH = 6


def chart(
    values: Sequence[float],
    labels: Sequence[str],
    width: int,
    height: int,
    style: str,
    spaced: bool = False,
    min_scale: float = 0,
) -> list[Line]:
    """Draws a bar chart with a y-axis, stretched to the width, with the labels spread out below it."""
    plot_width, rows = width - AXIS_WIDTH, height - bool(labels)
    if plot_width < 2 or rows < 1:
        return []
    values = values[-plot_width:] or [0]
    top = _round_above(max(*values, min_scale))
    if spaced:
        each = plot_width // len(values)
        cells = [value if n or each == 1 else 0 for value in values for n in range(each)]
    else:
        cells = [values[x * len(values) // plot_width] for x in range(plot_width)]
    levels = [_eighths(value, top, rows) for value in cells]
    lines = []
    for row in reversed(range(rows)):
        marks = {0: "0", rows - 1: short(top)} | ({rows // 2: short(top / 2)} if rows >= 7 else {})
        mark = marks.get(row, "")
        blocks = "".join([BLOCKS[min(max(level - row * 8, 0), 8)] for level in levels])
        if not row and not any(levels):
            blocks = "▁" * len(levels)
        shade = f"{style}/{55 + 45 * (row + 1) // rows}"
        lines.append([Span(f"{mark:>5}", "muted"), Span("┤" if mark else "│", "rule"), Span(blocks, shade)])
    if labels:
        *leading, last = ([span(label, "muted")] for label in labels)
        along = [part for label in leading for part in fit(label, len(cells) // len(leading))]
        trimmed = along[:-1] if along and along[-1].text.isspace() else along
        lines.append([gap(AXIS_WIDTH), *spread(trimmed, last, len(cells))])
    return lines


def timeline(
    points: Sequence[Mapping[str, Any]], names: Sequence[str], width: int, height: int, style: str, min_scale: float = 1
) -> list[Line]:
    """Charts the sum of the named fields over time, newest at the right. The y-axis reaches at least `min_scale`."""
    plot_width = max(width - AXIS_WIDTH, 2)
    shown = list(points)[-plot_width:]
    if not shown:
        return centred([span("No samples yet: one is taken every 2 s.", "muted")], width, height)
    unsampled = max(plot_width // 2 - len(shown), 0)
    first, last = (datetime.fromisoformat(point["at"]) for point in (shown[0], shown[-1]))
    first -= timedelta(seconds=2 * unsampled)
    marked = [first, first + (last - first) / 2, last] if width > 48 else [first, last]
    labels = [f"{moment:%H:%M:%S}" for moment in marked] if height > 3 else []
    values = [0] * unsampled + [sum(point[name] or 0 for name in names) for point in shown]
    return chart(values, labels, width, height, style, min_scale=min_scale)
