"""Canvases with more lines than they can show."""

from textual import events
from textual.binding import Binding

from console.tui.widgets.canvas import Canvas
from console.tui.widgets.lines import Line, Span, centred, fit, wrap_all

WHEEL_LINES = 3
END_DISTANCE = 10**9


class Scrolling(Canvas, can_focus=True):
    BINDINGS = [
        Binding("up,k", "move(-1)", show=False, priority=True),
        Binding("down,j", "move(1)", show=False, priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("pagedown", "page(1)", show=False, priority=True),
        Binding("home", f"move(-{END_DISTANCE})", show=False, priority=True),
        Binding("end", f"move({END_DISTANCE})", show=False, priority=True),
    ]
    top = 0
    empty: Line = []

    @property
    def page_height(self) -> int:
        return max(self.size.height, 1)

    def action_move(self, lines: int) -> None:
        self.top += lines
        self.redraw()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.page_height)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_move(WHEEL_LINES)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_move(-WHEEL_LINES)

    def with_thumb(self, lines: list[Line], total: int, width: int) -> list[Line]:
        """Draws the scrollbar's thumb in the last column."""
        if total <= self.page_height:
            return lines
        length = max(self.page_height**2 // total, 1)
        start = round(self.top / (total - self.page_height) * (self.page_height - length))
        thumb = range(start, start + length)
        return [[*fit(line, width - 1), Span("▐", "rule")] if y in thumb else line for y, line in enumerate(lines)]


class Pager(Scrolling):
    paragraphs: list[Line] = []
    _wrapped: tuple[int, list[Line]] = (0, [])

    def set_text(self, paragraphs: list[Line]) -> None:
        if paragraphs != self.paragraphs:
            self.paragraphs, self._wrapped = paragraphs, (0, [])
        self.redraw()

    def paint(self, width: int, height: int) -> list[Line]:
        if not self.paragraphs:
            return centred(self.empty, width, height)
        if self._wrapped[0] != width:
            self._wrapped = width, wrap_all(self.paragraphs, width - 1)
        lines = self._wrapped[1]
        self.top = max(min(self.top, len(lines) - height), 0)
        return self.with_thumb(lines[self.top : self.top + height], len(lines), width)
