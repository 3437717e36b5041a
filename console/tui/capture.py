"""Reads back a screen's rendered contents, for the screenshot in the docs and for tests."""

from functools import cache
from itertools import pairwise

from textual.errors import NoWidget
from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget


def capture(screen: Screen, area: Region | None = None) -> list[Strip]:
    """Returns a strip for each row of the area or the whole screen, or none before the screen is laid out."""
    whole = area or screen.size.region
    widgets = screen.walk_children(Widget)
    boxes = [box.intersection(whole) for w in widgets if w.region for box in (w.region, w.scrollable_content_region)]

    @cache
    def drawn(widget: Widget, region: Region) -> list[Strip]:
        return widget.render_lines(region.reset_offset)

    def piece(left: int, right: int, y: int) -> Strip:
        widget, region = screen.get_widget_at(left, y)
        return drawn(widget, region)[y - region.y].crop(left - region.x, right - region.x)

    def row(y: int) -> Strip:
        # The topmost widget can change only at a widget's edge.
        edges = sorted({x for box in (whole, *boxes) if y in box.line_range for x in box.column_span})
        return Strip.join(piece(left, right, y) for left, right in pairwise(edges))

    try:
        return [row(y) for y in whole.line_range]
    except NoWidget:
        return []
