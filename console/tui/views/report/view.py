"""The Report view, which compares views and sales with the preceding range."""

from functools import partial

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from console.formatting import text
from console.formatting.reports import dates_before, label
from console.tui import changes
from console.tui.dates import YEARS, read_day
from console.tui.dialogs.form import Form, Question, Step
from console.tui.dialogs.picker import Picker, search_choices
from console.tui.remote import Json
from console.tui.view import CURSOR_DEBOUNCE, View
from console.tui.views.boards.view import SIDE_BY_SIDE_WIDTH
from console.tui.views.common.board_pickers import NAMED, file_form
from console.tui.views.common.product import ProductDialog
from console.tui.views.report.table import ReportTable, totals_lines
from console.tui.widgets.canvas import Canvas, caption
from console.tui.widgets.keys import Choice, choices_line, key
from console.tui.widgets.lines import Line, centred
from console.tui.widgets.table import Table
from rankdeck.rules.analysis.report_terms import REPORTED
from rankdeck.rules.scoring.periods import MAX_RANGE_DAYS, Span

# Each range's period, and whether it is the previous period rather than the current one.
RANGES = {
    "last week": ("weekly", True),
    "this week": ("weekly", False),
    "yesterday": ("daily", True),
    "today": ("daily", False),
    "last month": ("monthly", True),
    "this month": ("monthly", False),
    "last 7 days": ("7d", True),
    "last 30 days": ("30d", True),
}
PAGE_NAMES = ("products", "movers", "brands")
DEFAULT_RANGE, DEFAULT_SORT = "last week", "revenue"


def _ends(span: Span) -> Json:
    return {"from": str(span.first), "to": str(span.last)}


class ReportView(View):
    ABOUT = (
        "What was viewed and sold, against the equally long range just before. Hidden products count too, "
        "variants count under their parent, and a product under its first category. "
        "Visitors and buyers count a person once for each product and day."
    )
    BINDINGS = [
        key("right", "neighbour(1)", "Table", "Go to the next table: products, movers, brands, categories", "← →"),
        key("tab", "neighbour(1)"),
        key("left,shift+tab", "neighbour(-1)"),
        key("left_square_bracket", "step(-1)", "Earlier, later", shown_as="[ ]"),
        key("left_square_bracket", "step(-1)", "", "Go one range back", "["),
        key("right_square_bracket", "step(1)", "", "Go one range forward", "]"),
        key("enter", "details", "Details", "Show the product's details"),
        key("e", "export", "Export", "Export every product, brand or category as CSV"),
        key("p", "range", "", "Choose the range: yesterday, last month…"),
        key("d", "dates", "", "Report on any dates"),
        key("s", "sort", "", "Choose what to sort by"),
        key("escape", "reset", "", "Go back to last week's revenue"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.chosen: Span | None = None
        self.sort = DEFAULT_SORT
        table = partial(ReportTable, lambda: self.current_query)
        self.pages = (
            [table("Products", "product")],
            [table("Rising", "product", "up"), table("Falling", "product", "down")],
            [table("Brands", "brand"), table("Categories", "category")],
        )
        self.tables = [each for page in self.pages for each in page]
        self.table = self.tables[0]
        self.pollers = tuple(each.poller for each in self.tables)
        self.boxes = [Vertical(*self.pages[0], id="products"), Vertical(*self.pages[1], id="movers")]
        self.boxes.append(Vertical(*self.pages[2], id="groups"))
        self.bar = Canvas(lambda width, _: [self._choices(width)], id="choices")
        self.totals = Canvas(self._totals, "Totals", id="totals")
        self._asked: Json | None = None  # None while the view is hidden

    def compose(self) -> ComposeResult:
        yield from (self.bar, self.totals, Horizontal(*self.boxes[:2], id="leaders"), self.boxes[2])

    def _named(self, name: str) -> Span:
        period, is_past = RANGES[name]
        span = Span.containing(period, self.telemetry.now.date())
        return span.previous if is_past else span

    @property
    def span(self) -> Span:
        return self.chosen or self._named(DEFAULT_RANGE)

    @property
    def current_query(self) -> Json:
        return _ends(self.span) | {"sort": self.sort}

    def activate(self) -> None:
        self._asked = self._asked or self.current_query
        self._arrange()

    def deactivate(self) -> None:
        self._asked = None
        super().deactivate()

    def status_changed(self) -> None:
        if self._asked not in (None, self.current_query):  # the shop's date has arrived, or a new week has begun
            self._reload()

    def on_resize(self) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """Shows and polls the tables that fit on the screen."""
        if self._asked is None:
            return
        wide = self.app.size.width >= SIDE_BY_SIDE_WIDTH
        for n, (box, page) in enumerate(zip(self.boxes, self.pages, strict=True)):
            box.display = wide or self.table in page
            page[-1].note = "" if wide else f"← {PAGE_NAMES[n - 1]}  {PAGE_NAMES[(n + 1) % 3]} →"
            for table in page:
                table.label()
                table.poller.start(CURSOR_DEBOUNCE) if box.display else table.poller.stop()
        self.query_one("#leaders").display = wide or not self.boxes[2].display
        self.bar.redraw()

    def _reload(self) -> None:
        self._asked = self.current_query
        for table in self.tables:
            table.reset_rows()
        self._arrange()
        self._update_totals()

    def _choices(self, width: int) -> Line:
        name = next((name for name in RANGES if self._named(name) == self.span), None)
        dates = text.dates(_ends(self.span))
        choices = (
            Choice("p", "Range", name if self.chosen else None, name or "other"),
            Choice("d", "Dates", None if name else dates, dates),
            Choice("s", "Sort", None if self.sort == DEFAULT_SORT else REPORTED[self.sort].label, DEFAULT_SORT),
        )
        return choices_line(choices, width)

    @on(ReportTable.Loaded)
    def _update_totals(self) -> None:
        if meta := self.table.meta:
            unfinished = meta["to"] >= str(self.telemetry.now.date())
            caption(self.totals, f"{text.dates(meta)} · against {dates_before(meta)}", "not over yet" * unfinished)
        else:
            caption(self.totals, "Totals", "")
        self.totals.redraw()

    def _totals(self, width: int, height: int) -> list[Line]:
        meta = self.table.meta
        return totals_lines(meta["totals"], width, height) if meta else centred(self.table.empty, width, height)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, ReportTable) and event.widget.has_focus:
            self.table = event.widget

    def action_neighbour(self, step: int) -> None:
        self.table = self.tables[(self.tables.index(self.table) + step) % len(self.tables)]
        if not all(box.display for box in self.boxes):
            self._arrange()
        self.screen.set_focus(self.table)

    async def _go(self, span: Span) -> None:
        if span.first.year in YEARS:
            self.chosen = None if span == self._named(DEFAULT_RANGE) else span
            self._reload()

    async def action_step(self, steps: int) -> None:
        await self._go(self.span.following if steps > 0 else self.span.previous)

    def action_reset(self) -> None:
        self.chosen, self.sort = None, DEFAULT_SORT
        self.status_changed()

    async def action_range(self) -> None:
        async def load() -> list[Json]:
            return [{"name": name, "about": text.dates(_ends(self._named(name)))} for name in RANGES]

        await self.app.push_screen(
            Picker("Range", NAMED, search_choices(load), lambda row: self._go(self._named(row["name"])))
        )

    async def action_dates(self) -> None:
        def read(answers: dict[str, str]) -> Step:
            first, last = (read_day(answers[end], self.telemetry.now.date()) for end in ("from", "to"))
            if not 0 <= (last - first).days < MAX_RANGE_DAYS:
                raise ValueError(f"To must be From or later, and the range at most {MAX_RANGE_DAYS} days.")
            return partial(self._go, Span.between(first, last))

        questions = [Question(end, end.capitalize(), day) for end, day in _ends(self.span).items()]
        about = "Both days are included: a date, yesterday, friday or 3 days ago."
        await self.app.push_screen(Form("Report on these days", about, questions, read))

    async def action_sort(self) -> None:
        async def load() -> list[Json]:
            return [{"name": label(field), "field": field} for field in REPORTED]

        def pick(row: Json) -> None:
            self.sort = row["field"]
            self.status_changed()

        await self.app.push_screen(Picker("Sort by", NAMED[:1], search_choices(load), pick))

    @on(Table.Chosen)
    async def action_details(self) -> None:
        if self.table.by == "product" and (row := self.table.selected):
            period = self.span.period if self.span.period in ("daily", "weekly", "monthly", "30d") else "7d"
            item = {"productId": row["key"], "productName": row["name"], "score": None}
            await self.app.push_screen(ProductDialog(item, {"period": period, "date": str(self.span.last)}))

    async def action_export(self) -> None:
        query, by = self.current_query | {"by": self.table.by}, self.table.by
        export = partial(changes.export_rows, query, f"the report of {text.dates(query)}, by {by},")
        await self.app.push_screen(file_form(self.app, f"report-{by}-{query['from']}-{query['to']}.csv", export))
