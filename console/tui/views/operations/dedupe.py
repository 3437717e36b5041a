"""The Dedupe view, which shows message outcomes and the stored ids that prevent double counting."""

from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Grid, Horizontal

from console.formatting import text
from console.tui.dialogs.form import Form, Question, Step
from console.tui.view import View
from console.tui.views.operations.event import EventDialog
from console.tui.widgets.canvas import Canvas, caption
from console.tui.widgets.chart import short, timeline
from console.tui.widgets.keys import key
from console.tui.widgets.lines import Line, centred, facts, span, wrap
from console.tui.widgets.table import Column, Table, plain

# Each outcome's colour and meaning.
TILES = {
    "applied": ("good", "counted, once"),
    "duplicate": ("violet", "its id was applied before"),
    "ignored": ("blue", "not meant to count"),
    "rejected": ("bad", "a dead letter: view 5"),
}


class DedupeView(View):
    ABOUT = (
        "Every message ends as exactly one of applied, duplicate, ignored and rejected. "
        "Duplicates are normal: producers resend, and only the first copy counts."
    )
    BINDINGS = [
        key("slash", "look_up", "Look up an event id", "Look an event id up"),
        key("enter", "original", "First copy", "Show the first copy of this duplicate"),
    ]

    def compose(self) -> ComposeResult:
        self.tiles = {name: Canvas(partial(self._tile, name), name.capitalize()) for name in TILES}
        self.memory = Canvas(self._memory, "Memory", id="memory")
        columns = (
            Column("Seen", lambda row: [span(self.telemetry.clock(row["at"]), "muted")]),
            Column("Event id", plain("eventId"), share=1),
            Column("Topic", plain("topic", "muted"), hide_below=72),
            Column("Offset", plain("offset", "muted"), right=True, hide_below=80),
        )
        self.duplicates = Table(
            "Recent duplicates", columns, lambda row: (row["eventId"], row["at"], row["offset"]), stays_on_top=True
        )
        yield Grid(*self.tiles.values(), id="outcomes")
        yield Horizontal(self.duplicates, self.memory, id="below")

    def status_changed(self) -> None:
        telemetry = self.telemetry
        events, dedupe = telemetry.status.get("events"), telemetry.status.get("dedupe")
        for name, tile in self.tiles.items():
            if events:
                rate = f"{short(telemetry.rate(name))}/s, {telemetry.share(name):.1%} in 10 min"
                caption(
                    tile,
                    f"{name.capitalize()} · {events[name]:,}",
                    f"{TILES[name][1]} · {rate}" if tile.size.width > 56 else rate,
                )
            tile.redraw()
        self.memory.redraw()
        none = "No event has come twice." if dedupe else telemetry.why_unknown()
        self.duplicates.show(dedupe["recentDuplicates"] if dedupe else [], none)

    def _tile(self, name: str, width: int, height: int) -> list[Line]:
        return timeline(self.telemetry.points, [name], width, height, TILES[name][0])

    def _memory(self, width: int, height: int) -> list[Line]:
        status = self.telemetry.status
        if not (dedupe := status.get("dedupe")):
            return centred([span(self.telemetry.why_unknown(), "muted")], width, height)
        known = {
            "Remembered": [span(text.count(dedupe["remembered"], "id"), "bold")],
            "Oldest": [span(self.telemetry.ago(dedupe["oldest"]) if dedupe["oldest"] else text.NOTHING)],
            "Kept": [span(text.count(dedupe["keepDays"], "day")), span("; imported ones forever", "muted")],
            "Unpriced": [span(text.count(status["events"]["unpriced"], "event")), span(" added no revenue", "muted")],
        }
        about = "An event that comes again while its id is remembered is a duplicate, from whichever topic."
        return facts(known.items(), width) + ([[], *wrap([span(about, "muted")], width)] if width > 44 else [])

    async def action_look_up(self) -> None:
        def read(answers: dict[str, str]) -> Step:
            if not answers["id"]:
                raise ValueError("Type or paste an event id.")
            return partial(self.app.push_screen, EventDialog(answers["id"]))

        about = "Tells whether an event was applied, when, and from where. Ids are case-sensitive."
        await self.app.push_screen(Form("Look up an event", about, [Question("id", "Event id")], read))

    @on(Table.Chosen)
    async def action_original(self) -> None:
        if self.duplicates.selected:
            await self.app.push_screen(EventDialog(self.duplicates.selected["eventId"]))
