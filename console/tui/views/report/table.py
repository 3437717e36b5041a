"""The report's table and totals."""

from collections.abc import Callable

from textual.message import Message

from console.formatting import text
from console.formatting.reports import SECONDARY_COLUMNS, change, difference, figure, label
from console.tui.remote import Json, Poller
from console.tui.view import CURSOR_DEBOUNCE, AppMixin
from console.tui.widgets.canvas import caption
from console.tui.widgets.lines import Line, beside, span
from console.tui.widgets.table import Column, Table, layout
from rankdeck.errors import RankdeckError
from rankdeck.rules.analysis.report_terms import REPORTED

REPORT_SECONDS = 60  # it is summed from the ledger
HEADLINES = ("revenue", "orderLines", "units", "purchases")
TOTALS = (*HEADLINES, *(field for field in REPORTED if field not in HEADLINES))
TILES_WIDTH = 116  # from this width, the totals fit in one row
MIN_TABLE_WIDTHS = {"units": 60, "revenue": 60, "purchases": 68, "views": 74}  # the minimum table width for each


def change_cell(row: Json, field: str) -> Line:
    gain, words = difference(row, field), change(row, field)
    if not gain:
        return [span(words, "muted")]
    size = {"": "", "0%": "<1%"}.get(words[1:], words[1:])
    return [span(f"▲{size}", "good") if gain > 0 else span(f"▼{size}", "bad")]


def totals_lines(totals: Json, width: int, height: int) -> list[Line]:
    def now(field: str) -> Line:
        return [span(figure(totals, field, totals), "bold gold" if field == "revenue" else "bold")]

    def was(field: str) -> Line:
        return [span(f"was {figure(totals['previous'], field, totals)}", "muted")]

    def name(field: str) -> Line:
        return [span(label(field), "muted")]

    if width >= TILES_WIDTH:
        cells = name, now, was, lambda field: change_cell(totals, field)
        tiles = [Column("", lambda cell, f=field: cell(f), share=4 if field == "revenue" else 3) for field in TOTALS]  # type: ignore[misc]
        return layout(tiles, cells, width)[1]
    columns = (
        Column("", name),
        Column("", now, right=True, share=1),
        Column("", lambda field: change_cell(totals, field), min_width=5, right=True),
    )
    half, rows = (width - 6) // 2, len(TOTALS) // 2
    left, right = (layout(columns, fields, half)[1] for fields in (TOTALS[:rows], TOTALS[rows:]))
    return beside(left, width - half, right)


class ReportTable(Table, AppMixin):
    class Loaded(Message):
        """Posted when a request succeeds or fails."""

    def __init__(self, query: Callable[[], Json], title: str, by: str, movers: str | None = None) -> None:
        super().__init__(title, [Column(" ", self._name_cell, share=1)], lambda row: (row["key"],))
        self.asked, self.title, self.by, self.movers = query, title, by, movers
        self.meta: Json = {}
        self.note = ""
        self.poller = Poller(self, self._load, self._failed, REPORT_SECONDS)
        self.needs_rows = lambda: self.poller.start(CURSOR_DEBOUNCE)

    def _name_cell(self, row: Json) -> Line:
        name = row["name"] or row["key"]
        return [span(f"(no {self.by})", "muted") if name is None else span(name)]

    def _columns(self, sort: str, totals: Json) -> list[Column]:
        def now(field: str, style: str = "muted", hide_below: int = 0) -> Column:
            return Column(
                label(field), lambda row: [span(figure(row, field, totals), style)], right=True, hide_below=hide_below
            )

        def gain(row: Json) -> Line:
            amount = difference(row, sort)
            return [span("+" * (amount > 0) + figure({sort: amount}, sort, totals), "good" if amount > 0 else "bad")]

        others = [
            now(field, hide_below=MIN_TABLE_WIDTHS[field])
            for field in SECONDARY_COLUMNS
            if field != sort and totals[field]
        ]
        before = Column(
            "Before", lambda row: [span(figure(row["previous"], sort, totals), "muted")], True, hide_below=52
        )
        return [
            Column(self.by.capitalize(), self._name_cell, share=1),
            *(others if self.by == "product" and not self.movers else []),
            now(sort, "")._replace(hide_below=44 * bool(self.movers)),
            Column("Difference", gain, right=True) if self.movers else before,
            Column("Change", lambda row: change_cell(row, sort), right=True, hide_below=44 * bool(self.movers)),
        ]

    def reset_rows(self) -> None:
        self.meta = {}
        self.clear()

    def label(self, problem: str = "") -> None:
        total = text.count(self.meta["total"]) + " in all" if self.meta else ""
        caption(self, subtitle=" · ".join(filter(None, (problem, total, self.note))))

    async def _load(self) -> None:
        query: Json = self.asked() | {"by": self.by, "movers": self.movers}
        rows, first, self.meta = await self.fetch(self.remote, "/admin/v1/report", **query)
        self.columns = self._columns(query["sort"], self.meta["totals"])
        none = "Nothing was counted on these days. `]` goes forward, and `p` chooses another range."
        if self.movers:
            none = f"No product went {self.movers} in {REPORTED[query['sort']].label}."
        self.show(rows, none, first, self.meta["total"])
        self.label()
        self.post_message(self.Loaded())

    def _failed(self, error: RankdeckError) -> None:
        self.failed(error)
        self.label("not updating" if self.meta else "")
        self.post_message(self.Loaded())
