"""Three boards side by side, and why the selected product has its score."""

from dataclasses import replace
from datetime import date, datetime, time

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Horizontal

from console.tui import changes
from console.tui.dates import YEARS
from console.tui.dialogs.confirm import Confirm
from console.tui.remote import Json, Poller
from console.tui.view import CURSOR_DEBOUNCE, View, needs_operator
from console.tui.views.boards.suspects import SUSPECTS, SUSPECTS_SECONDS, suspect_hints, suspect_line, void_suspect
from console.tui.views.common import board_pickers as pickers
from console.tui.views.common.board_table import BoardTable, product_key
from console.tui.views.common.product import ProductDialog
from console.tui.views.common.score_details import ScorePanel
from console.tui.views.common.voiding import block_sender, void_form
from console.tui.widgets.canvas import Canvas
from console.tui.widgets.keys import Choice, Hint, choices_line, key
from console.tui.widgets.lines import Line
from console.tui.widgets.table import Table
from rankdeck.rules.scoring.periods import DAY, PERIOD_NAMED, Span

SIDE_BY_SIDE_WIDTH = 120
DEFAULT_PERIODS = ("daily", "weekly", "monthly")


def _span_at(period: str, moment: datetime) -> Span:
    return Span.containing(period, moment.date(), moment.hour)


def stepped(period: str, moment: datetime, steps: int) -> datetime:
    """Moves `moment` by `steps` periods. If the periods have equal length, as weeks do, the day keeps its offset."""
    span, rule = _span_at(period, moment), PERIOD_NAMED[period]
    place = min(moment.date() - rule.date_of(span), DAY * (rule.length - 1))
    for _ in range(abs(steps)):
        span = span.following if steps > 0 else span.previous
    return datetime.combine(rule.date_of(span) + place, time(span.hour) if rule.by_hour else moment.time())


class BoardsView(View):
    ABOUT = (
        "The rankings as storefronts get them, refreshed every second. ▲ and ▼ compare with the period before. "
        "⚑ marks a suspect. For any product that looks wrong, `w` shows which users sent its events, to void or block."
    )
    BINDINGS = [
        key("r", "rebuild", "Rebuild", "Rebuild this board from the ledger"),
        key("c", "carry_over", "Carry over", "Carry scores over to tomorrow"),
        key("slash", "find", "Find", "Find a product"),
        key("enter", "details", "Details", "Show the product's details"),
        key("T", "trending", "Trending", "Show what is trending, then the last 24 hours, then go back"),
        key("h", "hide", "Hide", "Hide the product"),
        key("w", "who", "Who", "See who drove the product"),
        key("left_square_bracket", "step(-1)", "Date", shown_as="[ ]"),
        key("left_square_bracket", "step(-1)", "", "Go one period back", "["),
        key("right_square_bracket", "step(1)", "", "Go one period forward", "]"),
        key("v", "void", "Void", "Void events of the product"),
        key("B", "block", "", "Block the suspect behind this product, and void their events"),
        key("V", "void_suspect", "", "Void the suspect's events on this product"),
        key("H", "hidden", "Hidden", "List the hidden products, and unhide one"),
        key("e", "export", "Export", "Export this board as CSV"),
        key("left,shift+tab", "neighbour(-1)"),
        key("tab", "neighbour(1)"),
        key("right", "neighbour(1)", "", "Go to the next board", "← →"),
        key("d", "date", "", "Go to a date"),
        key("p", "period", "", "Choose this board's period: hourly, 24h, trending, 7d…"),
        key("f", "formula", "", "Choose a formula"),
        key("g", "segment('category')", "", "Narrow to a category"),
        key("b", "segment('brand')", "", "Narrow to a brand"),
        key("escape", "reset", "", "Go back to now, for all products"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.choice: Json = {}  # date, hour, formula, category and brand, where they are not the default
        self.tables = [BoardTable(period, lambda: self.choice) for period in DEFAULT_PERIODS]
        self.table = self.tables[0]
        self.score_panel = ScorePanel(lambda: (self.table.selected, self.table.current_query), on_board=True)
        self.bar = Canvas(lambda width, _: [self._choices(width)], id="choices")
        self.score_panel.warning = self._suspect_line
        self.suspects = Poller(self, self._load_suspects, seconds=SUSPECTS_SECONDS)
        self._warnings = 0
        self._is_active = False

    def compose(self) -> ComposeResult:
        yield from (self.bar, Horizontal(*self.tables), self.score_panel)

    def activate(self) -> None:
        self._is_active, self._warnings = True, -1
        self._arrange()
        self.status_changed()

    def status_changed(self) -> None:
        """Polls for suspects only while the status has warnings, since every suspect causes one."""
        before, self._warnings = self._warnings, len(self.telemetry.warnings)
        if before != self._warnings and self._warnings:
            self.suspects.start()
        elif before != self._warnings:
            self.suspects.stop()
            self._mark([])

    async def _load_suspects(self) -> None:
        self._mark((await self.remote.get(SUSPECTS)).data)

    def _mark(self, suspects: list[Json]) -> None:
        for table in self.tables:
            table.suspects = {product_key(suspect): suspect for suspect in reversed(suspects)}
            table.redraw()
        self.score_panel.redraw()
        self.refresh_bindings()

    @property
    def suspect(self) -> Json | None:
        return self.table.suspect(self.table.selected)

    def _suspect_line(self) -> Line:
        return suspect_line(self.suspect) if self.suspect else []

    def hints(self) -> list[Hint]:
        return [*(suspect_hints(self.suspect, self.telemetry.read_only) if self.suspect else []), *super().hints()]

    def deactivate(self) -> None:
        self._is_active = False
        for poller in (self.suspects, *self.score_panel.pollers, *(table.poller for table in self.tables)):
            poller.stop()

    def on_resize(self) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """Shows and polls the boards that fit on the screen."""
        if not self._is_active:
            return
        wide = self.app.size.width >= SIDE_BY_SIDE_WIDTH
        for n, table in enumerate(self.tables):
            table.display = wide or table is self.table
            table.set_class(table is self.table, "-chosen")
            table.stays_on_top = table is not self.table  # the others keep showing their leaders
            table.note = "" if wide else f"← {self.tables[n - 1].period}  {self.tables[(n + 1) % 3].period} →"
            table.label()
            if table.display:
                table.poller.start(CURSOR_DEBOUNCE / 2)
            else:
                table.poller.stop()
        self.score_panel.reload(CURSOR_DEBOUNCE)
        self.bar.redraw()

    def _choices(self, width: int) -> Line:
        choice = self.choice
        hour = f" {choice['hour']:02}:00" if "hour" in choice and PERIOD_NAMED[self.table.period].by_hour else ""
        choices = (
            Choice("p", "Period", None, self.table.period),
            Choice("d", "Date", choice.get("date") and choice["date"] + hour, "now"),
            Choice("f", "Formula", choice.get("formula"), "default"),
            Choice("g", "Category", choice.get("category"), "all"),
            Choice("b", "Brand", choice.get("brand"), "all"),
        )
        return choices_line(choices, width)

    def _choose(self, **values: object) -> None:
        self.choice = {name: value for name, value in (self.choice | values).items() if value is not None}
        for table in self.tables:
            table.reset_rows()
        self._arrange()

    @on(Table.Moved)
    def _moved(self, event: Table.Moved) -> None:
        if event.table is self.table and self._is_active:
            self.score_panel.reload(CURSOR_DEBOUNCE)
            if self.table.suspects:
                self.refresh_bindings()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, BoardTable) and event.widget is not self.table and event.widget.has_focus:
            self.table = event.widget
            self._arrange()

    def action_neighbour(self, step: int) -> None:
        self.table = self.tables[(self.tables.index(self.table) + step) % len(self.tables)]
        self._arrange()
        self.screen.set_focus(self.table)

    @property
    def moment(self) -> datetime:
        """Returns the date and hour that the boards are shown for."""
        now = self.telemetry.now
        day = date.fromisoformat(self.choice["date"]) if "date" in self.choice else now.date()
        return datetime.combine(day, time(self.choice.get("hour", now.hour if day == now.date() else 23)))

    def action_step(self, steps: int) -> None:
        period, now = self.table.period, self.telemetry.now
        moment = stepped(period, self.moment, steps)
        if moment.year not in YEARS:
            return
        if _span_at(period, moment) == _span_at(period, now):
            self._choose(date=None, hour=None)
        else:
            self._choose(date=str(moment.date()), hour=moment.hour if PERIOD_NAMED[period].by_hour else None)

    def action_reset(self) -> None:
        if self.choice:
            self._choose(**dict.fromkeys(self.choice))

    async def action_date(self) -> None:
        async def go(day: date) -> None:
            self._choose(date=None if day == self.telemetry.now.date() else str(day), hour=None)

        await self.app.push_screen(pickers.date_form(self.moment.date(), go, self.telemetry.now.date()))

    def _show_period(self, period: str) -> None:
        self.table.period = period
        self.table.reset_rows()
        self._arrange()

    async def action_period(self) -> None:
        await self.app.push_screen(pickers.period_picker(lambda period: self._show_period(period["name"])))

    def action_trending(self) -> None:
        usual = DEFAULT_PERIODS[self.tables.index(self.table)]
        self._show_period({"trending": "24h", "24h": usual}.get(self.table.period, "trending"))

    async def action_formula(self) -> None:
        def pick(formula: Json) -> None:
            self._choose(formula=None if formula["name"] == "default" else formula["name"])

        await self.app.push_screen(pickers.formula_picker(self.remote, pick))

    async def action_segment(self, kind: str) -> None:
        picker = pickers.segment_picker(self.remote, kind, lambda label: self._choose(**{kind: label["value"]}))
        await self.app.push_screen(picker)

    async def action_find(self) -> None:
        def pick(match: Json) -> None:
            if match["rank"]:
                self.table.seek(match)
            else:
                self.app.push_screen(ProductDialog(match, self.table.current_query))

        await self.app.push_screen(pickers.product_picker(self.remote, self.table.current_query, pick))

    async def show_product(self, match: Json) -> None:
        self.table.seek(match)
        await self.app.push_screen(ProductDialog(match, self.table.current_query))

    async def action_hidden(self) -> None:
        def pick(match: Json) -> None:
            if self.require_operator():
                self.app.push_screen(Confirm(changes.hide(match, hidden=False)))

        await self.app.push_screen(pickers.product_picker(self.remote, self.table.current_query, pick, hidden=True))

    @on(Table.Chosen)
    async def action_details(self) -> None:
        if self.table.selected:
            await self.app.push_screen(ProductDialog(self.table.selected, self.table.current_query))

    @needs_operator
    async def action_who(self) -> None:
        if self.table.selected:
            await self.app.push_screen(ProductDialog(self.table.selected, self.table.current_query, who=True))

    @needs_operator
    async def action_void(self) -> None:
        where = {"productId": self.table.selected["productId"]} if self.table.selected else {}
        await self.app.push_screen(void_form(self.app, where))

    @needs_operator
    async def action_block(self) -> None:
        await (block_sender(self.app, self.suspect) if self.suspect else self.action_who())

    @needs_operator
    async def action_void_suspect(self) -> None:
        if self.suspect:
            await self.app.push_screen(void_suspect(self.suspect, self.telemetry.now.date()))
        else:
            await self.action_who()

    @needs_operator
    async def action_hide(self) -> None:
        if self.table.selected:
            await self.app.push_screen(Confirm(changes.hide(self.table.selected, hidden=True)))

    @property
    def _board_name(self) -> str:
        narrowed = [self.choice[name] for name in ("formula", "category", "brand") if name in self.choice]
        return f"the board “{' · '.join([self.table.board_title, *narrowed])}”"

    @needs_operator
    async def action_rebuild(self) -> None:
        app, every = self.app, changes.rebuild({}, "every live board")
        others = {"a": ("All live boards instead", lambda: app.push_screen(Confirm(every)))}
        await app.push_screen(Confirm(replace(changes.rebuild(self.table.board, self._board_name), others=others)))

    @needs_operator
    async def action_carry_over(self) -> None:
        app, tomorrow = self.app, self.telemetry.now.date() + DAY
        others = {"e": ("Edit the date or rate", lambda: app.push_screen(pickers.carry_over_form(app, tomorrow)))}
        await app.push_screen(Confirm(replace(changes.carry_over(str(tomorrow), None), others=others)))

    async def action_export(self) -> None:
        await self.app.push_screen(pickers.export_form(self.app, self.table.board, self._board_name))
