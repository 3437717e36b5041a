"""A virtualised table, which holds only the visible rows and keeps its cursor on a row as rows move."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message

from console.tui.remote import Json, Remote, error_message
from console.tui.widgets.lines import Line, Span, centred, fit, gap, prose, span, styled, verdict, width_of
from console.tui.widgets.scrolling import Scrolling
from rankdeck.errors import RankdeckError

PAGE_SIZE = 50
WIDE_WIDTH = 56  # from this width, columns are two spaces apart


class Column(NamedTuple):
    title: str
    cell: Callable[[Any], Line]
    right: bool = False
    share: int = 0  # of the width that the other columns leave; 0: as wide as its cells
    min_width: int = 0
    hide_below: int = 0  # the column is hidden in a table narrower than this


def plain(field: str, style: str = "") -> Callable[[Json], Line]:
    return lambda row: [span(row[field], style)]


def actor(field: str, style: str = "muted") -> Callable[[Json], Line]:
    """Returns a cell function for an actor's name, without `operator `, since only operators make changes."""
    return lambda row: [span(row[field].removeprefix("operator "), style)]


def layout(
    columns: Sequence[Column], rows: Iterable[Any], width: int, wide_from: int = WIDE_WIDTH
) -> tuple[Line, list[Line]]:
    """Returns the heading and the rows, each exactly `width` wide."""
    shown = [column for column in columns if column.hide_below <= width]
    cells = [[column.cell(row) for column in shown] for row in rows]
    widths = [
        0 if column.share else max(len(column.title), column.min_width, *(width_of(row[n]) for row in cells))
        for n, column in enumerate(shown)
    ]
    between = 2 if width >= wide_from else 1
    spare, shares = max(width - sum(widths) - between * (len(shown) - 1), 0), sum(c.share for c in shown)
    for n, column in enumerate(shown):
        if column.share:
            widths[n] = spare * column.share // shares
            spare, shares = spare - widths[n], shares - column.share

    def line(row: list[Line]) -> Line:
        sized = zip(row, widths, shown, strict=True)
        return fit(
            [part for cell, n, column in sized for part in (gap(between), *fit(cell, n, column.right))][1:], width
        )

    return line([[span(column.title, "muted")] for column in shown]), [line(row) for row in cells]


class Table(Scrolling):
    BINDINGS = [Binding("enter", "choose", show=False, priority=True)]
    wide_from = WIDE_WIDTH

    @dataclass
    class Moved(Message):
        """Posted when the cursor moves to another row."""

        table: "Table"

        @property
        def control(self) -> "Table":
            return self.table

    @dataclass
    class Chosen(Message):
        table: "Table"
        row: Any

        @property
        def control(self) -> "Table":
            return self.table

    def __init__(
        self,
        title: str,
        columns: Sequence[Column],
        key: Callable[[Any], Hashable],
        id: str | None = None,
        stays_on_top: bool = False,
    ) -> None:
        """With `stays_on_top`, a cursor on the top row stays on top as rows arrive."""
        super().__init__(title=title, id=id)
        self.columns, self.key, self.stays_on_top = columns, key, stays_on_top
        self.heading = int(any(column.title for column in columns))
        self.rows: dict[int, Any] = {}
        self.total = self.cursor = 0
        self.selected: Any = None
        self._announced: Hashable = None
        self.empty = [span("Loading…", "muted")]
        self.needs_rows: Callable[[], object] = lambda: None  # called when unloaded rows scroll into view

    @property
    def page_height(self) -> int:
        return max(self.size.height - self.heading, 1)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self.total + self.heading if self.total else 2

    @property
    def pinned(self) -> bool:
        return self.stays_on_top and not self.cursor

    @property
    def visible_range(self) -> range:
        return range(self.top, min(self.top + self.page_height, self.total))

    def show(self, rows: Sequence[Any], empty: str = "", first: int = 0, total: int | None = None) -> None:
        self.rows, self.empty = dict(enumerate(rows, first)), prose(empty, "muted")
        before, self.total = self.total, len(rows) if total is None else total
        if self.total != before and self.styles.is_auto_height:
            self.refresh(layout=True)
        place = self.index_of(self.selected)
        self._put_cursor(self.cursor if place is None or self.pinned else place)

    def index_of(self, row: Any) -> int | None:
        wanted = None if row is None else self.key(row)
        return next((index for index, held in self.rows.items() if self.key(held) == wanted), None)

    async def fetch(
        self, remote: Remote, path: str, around: int | None = None, **query: Any
    ) -> tuple[list[Json], int, Json]:
        """Fetches the visible pages, or those near `around`. Returns the rows, their first index and the last meta."""
        low, high = (
            (self.top, self.top + self.page_height)
            if around is None
            else (around - self.page_height, around + self.page_height)
        )
        first = max(low, 0) // PAGE_SIZE
        rows: dict[Hashable, Json] = {}  # a row that moves between two requests can come twice
        for page in range(first, (high - 1) // PAGE_SIZE + 1):
            data, meta = await remote.get(path, **query, page=page + 1, size=PAGE_SIZE)
            rows |= {self.key(row): row for row in data}
            if len(data) < PAGE_SIZE:
                break
        return list(rows.values()), first * PAGE_SIZE, meta

    async def load(self, remote: Remote, path: str, empty: str, **query: Any) -> None:
        rows, first, meta = await self.fetch(remote, path, **query)
        self.show(rows, empty, first, meta["total"])

    def clear(self, why: str = "Loading…") -> None:
        self.top = 0
        self.show([], why)

    def failed(self, error: RankdeckError) -> None:
        """Sets the message for an empty table. Rows that are already loaded stay."""
        self.empty = [span(error_message(error), "muted")]
        self.redraw()

    def show_error(self, why: str) -> None:
        """Replaces the rows, which would be misleading, with an error message."""
        self.clear()
        self.empty = verdict(False, why)
        self.redraw()

    def _put_cursor(self, index: int) -> None:
        self.cursor = max(min(index, self.total - 1), 0)
        self.selected = self.rows.get(self.cursor)
        self._scroll_to_cursor()
        self.redraw()
        if (key := self.selected and self.key(self.selected)) != self._announced:
            self._announced = key
            self.post_message(self.Moved(self))

    def _scroll_to_cursor(self) -> None:
        self.top = max(min(self.top, self.cursor, self.total - self.page_height), self.cursor - self.page_height + 1, 0)

    def action_move(self, lines: int) -> None:
        if abs(lines) >= self.page_height:
            self.top += lines
        self._put_cursor(self.cursor + lines)
        if any(index not in self.rows for index in self.visible_range):
            self.needs_rows()

    def action_choose(self) -> None:
        if self.selected is not None:
            self.post_message(self.Chosen(self, self.selected))

    def on_click(self, event: events.Click) -> None:
        spot = event.get_content_offset(self)
        if spot is not None and (index := self.top + spot.y - self.heading) in self.visible_range:
            self._put_cursor(index)
            if event.chain == 2:
                self.action_choose()

    def watch_has_focus(self, focused: bool) -> None:
        super().watch_has_focus(focused)
        self.redraw()

    @property
    def active(self) -> bool:
        return self.has_focus

    def paint(self, width: int, height: int) -> list[Line]:
        if not self.total:
            return centred(self.empty, width, height)
        self._scroll_to_cursor()
        held = {index: self.rows[index] for index in self.visible_range if index in self.rows}
        heading, laid_out = layout(self.columns, held.values(), width - 2, self.wide_from)
        drawn = dict(zip(held, laid_out, strict=True))
        lines = []
        for index in self.visible_range:
            line = drawn.get(index) or fit([span("…", "muted")], width - 2)
            if index != self.cursor or not self.can_focus:
                lines.append([gap(), *line])
            elif self.active:
                lines.append(styled([Span("▌", "blue"), *line], "bold on-cursor"))
            else:
                lines.append(styled([gap(), *line], "on-band"))
        return [[gap(), *heading]] * self.heading + self.with_thumb(lines, self.total, width)


class Listing(Table, can_focus=False):
    """A table that can't take the focus."""
