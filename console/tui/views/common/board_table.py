"""A table that shows one board and polls for updates."""

from collections.abc import Callable

from console.client import is_transient, path_part
from console.formatting import text
from console.tui.remote import Json, Poller
from console.tui.view import CURSOR_DEBOUNCE, AppMixin
from console.tui.widgets.canvas import caption
from console.tui.widgets.chart import meter
from console.tui.widgets.lines import Line, caution, fit, span, width_of
from console.tui.widgets.table import Column, Table, plain
from rankdeck.errors import RankdeckError
from rankdeck.rules.scoring.periods import PERIOD_NAMED

PODIUM = 3
ID_WIDTH = 10
MOVEMENT_STYLES = {"▲": "good", "▼": "bad", "n": "violet", "=": "muted"}


def in_period(query: Json, period: str) -> Json:
    """Returns the query for another period, without the hour if that period has none."""
    hour = query.get("hour") if PERIOD_NAMED[period].by_hour else None
    rest = {name: value for name, value in query.items() if name != "period"}
    return {"period": period, **rest, "hour": hour}


def product_key(item: Json) -> str:
    return str(item["productId"])


def rank_cell(item: Json) -> Line:
    rank = item["rank"]
    return [span(text.count(rank), "bold gold" if rank and rank <= PODIUM else "muted")]


def movement_cell(rank: int | None, previous: int | None, previous_ready: bool = True) -> Line:
    words = text.movement(rank, previous, previous_ready)
    return [span(words, MOVEMENT_STYLES.get(words[:1], ""))]


def name_cell(item: Json) -> Line:
    return [span(text.product_name(item))]


def id_cell(item: Json) -> Line:
    """Returns the id cell, which is empty if the name cell already shows the id."""
    cell = [span(item["productId"] if item["productName"] else "", "muted")]
    return fit(cell, min(width_of(cell), ID_WIDTH))


def score_cell(item: Json) -> Line:
    return [span(text.score(item["score"]))]


class BoardTable(Table, AppMixin):
    wide_from = 68

    def __init__(self, period: str, choice: Callable[[], Json]) -> None:
        """`choice` returns the date, formula and segment, which all the boards share."""
        columns = (
            Column("", rank_cell, right=True, min_width=2),
            Column("", self._movement, min_width=4),
            Column("", self._name_cell, share=5),
            Column("", plain("brandName", "muted"), share=2, hide_below=48),
            Column("", id_cell, hide_below=48),
            Column("", plain("category", "muted"), share=5, hide_below=96),
            Column("", lambda item: meter(item["score"] / self._best, 10, "blue/80"), hide_below=68),
            Column("", score_cell, right=True),
        )
        super().__init__(period.capitalize(), columns, product_key)
        self.period, self.choice = period, choice
        self.meta: Json = {}
        self.note = ""
        self.suspects: dict[str, Json] = {}  # today's, by product
        self._best = 1.0
        self._sought: Json | None = None
        self.poller = Poller(self, self._load, self._failed)
        self.needs_rows = lambda: self.poller.start(CURSOR_DEBOUNCE)

    def suspect(self, item: Json | None) -> Json | None:
        """Returns the product's suspect, if it has one and this board includes today."""
        found = self.suspects.get(product_key(item)) if item and self.meta else None
        return found if found and self.meta["from"] <= str(self.telemetry.now.date()) <= self.meta["to"] else None

    def _name_cell(self, item: Json) -> Line:
        return caution([span(text.product_name(item), "gold")]) if self.suspect(item) else name_cell(item)

    def _movement(self, item: Json) -> Line:
        return movement_cell(item["rank"], item["previousRank"], self.meta.get("previousReady", False))

    @property
    def current_query(self) -> Json:
        """Returns the board's query. For a live board, the date is left for the API to fill in."""
        return in_period(self.choice(), self.period)

    @property
    def board(self) -> Json:
        """Returns the query of the board that is shown, with its date and hour fixed."""
        query = self.current_query
        if self.meta:
            day = min(max(str(self.telemetry.now.date()), self.meta["from"]), self.meta["to"])
            query |= {"date": query.get("date") or day, "hour": self.meta.get("hour")}
        return {name: value for name, value in query.items() if value is not None}

    @property
    def board_title(self) -> str:
        return text.board_title(self.meta) if self.meta else self.period.capitalize()

    def reset_rows(self) -> None:
        self.meta = {}
        self.clear()
        self.label()

    def seek(self, item: Json) -> None:
        """Moves the cursor to a product, loading its page if necessary."""
        self._sought = item
        self.poller.start()

    def label(self, problem: str = "") -> None:
        total = text.count(self.meta["total"], "product") if self.meta else ""
        problem = problem or ("stale" if self.meta.get("stale") else "")
        caption(self, self.board_title, " · ".join(filter(None, (problem, total, self.note))))

    async def _load(self) -> None:
        query = self.current_query
        rows, first, meta = await self.fetch(self.remote, "/api/v1/rankings", **query)
        followed = self._sought or (None if self.pinned else self.selected)
        if followed and meta["total"] and product_key(followed) not in map(product_key, rows):
            path = f"/api/v1/products/{path_part(followed['productId'])}"
            rank = await self._rank(path, query)
            if rank and followed is (self._sought or self.selected):
                rows, first, meta = await self.fetch(self.remote, "/api/v1/rankings", around=rank - 1, **query)
        self.selected, self._sought = self._sought or self.selected, None
        self.meta = meta
        if rows:
            self._best = max(rows[0]["score"], self._best if first else 0)
        self.show(rows, self._why_empty(query), first, meta["total"])
        self.label()

    async def _rank(self, path: str, query: Json) -> int | None:
        try:
            return (await self.remote.get(path, **query)).data["rank"]
        except RankdeckError as error:
            if is_transient(error):
                raise
            return None  # every event of an uncatalogued product was voided

    def _why_empty(self, query: Json) -> str:
        if query.get("category") or query.get("brand"):
            return "No product of this category and brand has a score here. `Esc` shows them all."
        if self.period == "trending":
            return "Nothing is trending. That takes 3 people or more in 24 hours, and more than usual."
        if query.get("date"):
            return "Nothing was counted in this period. `Esc` goes back to now."
        return "No product has a score yet. Send events to Kafka, or load some with `rankdeck import events FILE`."

    def _failed(self, error: RankdeckError) -> None:
        self.failed(error)
        self.label("not updating" if self.meta else "")
