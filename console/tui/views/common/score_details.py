"""The panel that breaks down a product's score and charts its last 24 hours."""

import time
from collections.abc import Callable
from datetime import datetime
from itertools import accumulate, pairwise

from console.formatting import text
from console.tui.remote import Json, Poller, error_message
from console.tui.view import AppMixin
from console.tui.widgets.canvas import Canvas, caption
from console.tui.widgets.chart import AXIS_WIDTH, chart, meter
from console.tui.widgets.lines import Line, beside, centred, gap, prose, span, width_of
from console.tui.widgets.table import WIDE_WIDTH, Column, layout
from rankdeck.errors import RankdeckError
from rankdeck.rules.scoring.periods import LIVE_PERIODS

HOURS = 24
MAX_DECIMALS = 6
SHARE_WIDTH = 23
HISTORY_SECONDS = 5
DRIFT_SECONDS = 2.5
FILTERS = ("date", "formula", "category", "brand")


def _figure(value: float) -> str:
    return text.count(value) if value == int(value) else f"{value:,.2f}"


def _rounded(parts: list[Json], score: float) -> tuple[list[Json], int]:
    """Rounds the parts to the same decimals, so that none shows as 0 and they still add up to the score."""
    smallest = min((abs(part["points"]) for part in parts if part["points"]), default=1)
    decimals = next((n for n in range(1, MAX_DECIMALS) if smallest >= 10**-n), MAX_DECIMALS)
    sums = [0, *(round(so_far, decimals) for so_far in accumulate(part["points"] for part in parts[:-1]))]
    steps = pairwise([*sums, round(score, decimals)])
    return [part | {"points": after - before} for part, (before, after) in zip(parts, steps, strict=False)], decimals


def _weight(value: float) -> str:
    """Formats a weight. An amount's weight is divided by its unit, so it may be far below a millionth."""
    return text.number(value) if round(value, 6) == value else f"{value:.3g}"


def breakdown(explained: Json, width: int, height: int) -> list[Line]:
    """Lays out the parts and their sum. To avoid truncating a figure, it merges small parts or exceeds the width."""
    parts, score = explained["parts"], explained["score"]
    if len(parts) >= height > 1:
        parts = sorted(parts, key=lambda part: -abs(part["points"]))
        parts[height - 2 :] = [{"name": "others", "points": sum(part["points"] for part in parts[height - 2 :])}]
    parts, decimals = _rounded(parts, score)
    whole = sum(abs(part["points"]) for part in parts) or 1
    total = {"name": "score", "points": score}

    def style(part: Json) -> str:
        return "bold gold" if part is total else ""

    def share(part: Json) -> Line:
        fraction = part["points"] / whole
        # A negative part's bar grows from the other end.
        bar = meter(-fraction, 12, "bad")[::-1] if fraction < 0 else meter(fraction, 12, "violet")
        return [] if part is total else [*bar, span(f"{fraction:6.0%}", "bad" if fraction < 0 else "muted")]

    columns = (
        Column("", lambda part: [span(text.part_name(part), style(part))]),
        Column("", lambda part: [span(_figure(part["count"]))] if "count" in part else [], right=True, share=1),
        Column("", lambda part: [span(f"× {_weight(part['weight'])}", "muted")] if "count" in part else []),
        Column("", lambda part: [span(f"{part['points']:,.{decimals}f}", style(part))], right=True),
    )
    needed = sum(max(width_of(column.cell(part)) for part in [*parts, total]) + 1 for column in columns) - 1
    shares = [Column("", share)] if width >= needed + SHARE_WIDTH else []
    width = max(width, needed + 3 * (needed >= WIDE_WIDTH))
    lines = layout([*columns, *shares], [*parts, total], width)[1]
    if len(lines) < height:
        lines.insert(-1, [span("─" * width, "rule")])
    return lines


class ScorePanel(Canvas, AppMixin):
    def __init__(self, subject: Callable[[], tuple[Json | None, Json]], on_board: bool = False) -> None:
        """`subject` returns the product, if any, and the board's query. With `on_board`, its score is live."""
        super().__init__(title="Why this score")
        self.subject, self.on_board = subject, on_board
        self.drifted = False
        self.warning: Callable[[], Line] = list
        self._mismatch: tuple[object, float] = None, 0
        self.explained: Json | None = None
        self.hours: list[Json] = []
        self.message = "Loading…"
        self.pollers = Poller(self, self._explain, self._failed), Poller(self, self._chart, seconds=HISTORY_SECONDS)

    def reload(self, delay: float = 0) -> None:
        for poller in self.pollers:
            poller.start(delay)

    async def _explain(self) -> None:
        item, board = self.subject()
        if item is None:
            self.explained, self.message = None, "The selected product's score is broken down here."
            caption(self, "Why this score", "")
        else:
            found, meta = await self.remote.get("/admin/v1/explain", productId=item["productId"], **board)
            self.explained = found
            self._compare(item, found, board)
            known = (found["productName"], found["productId"], found["brandName"], found["category"])
            caption(
                self, " · ".join(str(fact) for fact in known if fact not in (None, "")), self._standing(found, meta)
            )
        self.redraw()

    def _compare(self, item: Json, found: Json, board: Json) -> None:
        """Flags drift if the board and the ledger differ by the same amount for seconds, unlike events in flight."""
        live = board["period"] in LIVE_PERIODS and not any(board.get(name) for name in FILTERS)
        scores = item["score"], found["score"]
        differs = self.on_board and live and self.telemetry.state == "live" and scores[0] != scores[1]
        if not differs or scores != self._mismatch[0]:
            self._mismatch = scores, time.monotonic()
        self.drifted = time.monotonic() - self._mismatch[1] > DRIFT_SECONDS

    @staticmethod
    def _standing(found: Json, meta: Json) -> str:
        if why := text.why_unlisted(found):
            return f"{why}, so on no board"
        place = f"#{found['rank']:,} of {meta['total']:,}" if found["rank"] else "not on the board"
        was = f", was #{found['previousRank']:,}" if found["previousRank"] else ""
        return " · ".join(filter(None, [f"{meta['period']} {place}{was}", found.get("summary")]))

    async def _chart(self) -> None:
        item, board = self.subject()
        if item is not None:
            query = {name: board.get(name) for name in ("date", "hour", "formula")}
            self.hours = (await self.remote.get("/admin/v1/history", productId=item["productId"], **query)).data
            self.redraw()

    def _failed(self, error: RankdeckError) -> None:
        item, _ = self.subject()
        if item is None or self.explained is None or self.explained["productId"] != item["productId"]:
            self.explained, self.hours, self.message = None, [], error_message(error)
            caption(self, "Why this score", "")
            self.redraw()

    def paint(self, width: int, height: int) -> list[Line]:
        if self.explained is None:
            return centred([span(self.message, "muted")], width, height)
        drift = prose("✗ The board's score is not the ledger's, below: `4` then `c` checks for drift", "bold bad")
        warnings = [line] if (line := drift if self.drifted else self.warning()) else []
        return [*warnings, *self._figures(self.explained, width, height - len(warnings))]

    def _figures(self, explained: Json, width: int, height: int) -> list[Line]:
        chart_width = AXIS_WIDTH + HOURS * max((width - 72) // HOURS, 1)
        left = min(width - chart_width - 2, 72)
        lines = breakdown(explained, left, height)
        if not self.hours or width_of(lines[0]) >= width - chart_width:
            return lines
        labels = [f"{datetime.fromisoformat(hour['at']):%H:%M}" for hour in self.hours]
        labels = [*labels[:: 6 if chart_width > 40 else 12], labels[-1]]
        title = [[gap(AXIS_WIDTH), span("Points an hour", "muted")]] if height > 6 else []
        scores = [hour["score"] for hour in self.hours]
        plotted = chart(scores, labels, chart_width, height - len(title), "blue", spaced=True)
        return beside(lines, width - chart_width, title + plotted)
