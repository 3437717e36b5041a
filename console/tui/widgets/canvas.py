"""Widgets that draw lines, and repaint only those that changed."""

from collections.abc import Callable
from itertools import zip_longest

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from console.formatting.text import printable
from console.tui.theme import parse_style
from console.tui.widgets.lines import Line, fit, wrap_all

Painter = Callable[[int, int], list[Line]]  # takes a width and a height


def caption(widget: Widget, title: str | None = None, subtitle: str | None = None) -> None:
    """Sets a border's titles as plain text, and only if they changed, since setting one repaints the whole widget."""
    for name, words in (("border_title", title), ("border_subtitle", subtitle)):
        if words is not None and (content := Content(printable(words))).markup != (getattr(widget, name) or ""):
            setattr(widget, name, content)


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(
        self, painter: Painter | None = None, title: str = "", id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(id=id, classes=f"{classes} {'panel' if title else ''}")
        self.painter = painter
        self.lines: list[Line] = []
        caption(self, title)

    def paint(self, width: int, height: int) -> list[Line]:
        return self.painter(width, height) if self.painter else []

    def redraw(self) -> None:
        width, height = self.size
        if not width:
            return
        before, self.lines = self.lines, self.paint(width, height)[:height]
        changed = [y for y, (old, new) in enumerate(zip_longest(before, self.lines)) if old != new]
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        width, dark, background = self.size.width, self.app.current_theme.dark, self.visual_style.background
        assert background is not None
        line = fit(self.lines[y] if y < len(self.lines) else [], width)
        return Strip([Segment(part.text, parse_style(part.style, dark, background)) for part in line], width)

    def on_click(self, event: events.Click) -> None:
        spot = event.get_content_offset(self)
        if spot is not None and spot.y < len(self.lines):
            edge = 0
            for part in self.lines[spot.y]:
                edge += cell_len(part.text)
                if spot.x < edge:
                    if part.key:
                        self.app.simulate_key(part.key)
                    return


class Prose(Canvas):
    """Wrapped paragraphs, whose height follows their content."""

    def __init__(self, *paragraphs: Line, id: str | None = None) -> None:
        super().__init__(id=id)
        self.paragraphs = paragraphs

    def set_text(self, *paragraphs: Line) -> None:
        if paragraphs != self.paragraphs:
            self.paragraphs = paragraphs
            self.refresh(layout=True)
            self.redraw()

    def paint(self, width: int, height: int) -> list[Line]:
        return wrap_all(self.paragraphs, width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.paint(width, 0))
