"""The Dead letters view, which lists rejected messages by cause."""

import re
from contextlib import suppress
from dataclasses import replace

import msgspec
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal

from console.formatting import text
from console.tui import changes
from console.tui.dialogs.confirm import Confirm
from console.tui.remote import Json, Poller
from console.tui.view import CURSOR_DEBOUNCE, View, needs_operator
from console.tui.widgets.canvas import caption
from console.tui.widgets.chart import meter
from console.tui.widgets.keys import key
from console.tui.widgets.lines import Line, span
from console.tui.widgets.scrolling import Pager
from console.tui.widgets.table import Column, Table, plain
from rankdeck.errors import RankdeckError

LETTERS = "/admin/v1/dead-letters"
LISTED_BYTES = 8192
JSON_FIELD = re.compile(r'(\s*"(?:[^"\\]|\\.)*": )?(.*)', re.DOTALL)
CAUSE_COLUMNS = (
    Column("", lambda row: [span(text.count(row["letters"]), "bold")], right=True, min_width=5),
    Column("", lambda row: meter(row["share"], 12, "bad")),
    Column("", plain("cause"), share=1),
)


def payload_lines(letter: Json) -> list[Line]:
    """Formats a dead letter. JSON is indented without altering its values, and anything else is shown as is."""
    heading = [[span(letter["reason"], "bad")], [span(text.origin(letter), "muted")], []]
    if letter["payload"] is None:
        return [*heading, [span(text.PAYLOAD_WITHHELD, "muted")]]
    lines = [[span(letter["payload"])] if letter["payload"] else [span("The message was empty.", "muted")]]
    with suppress(msgspec.DecodeError, RecursionError):
        fields = (JSON_FIELD.findall(line)[0] for line in msgspec.json.format(letter["payload"]).split("\n"))
        lines = [[span(name, "blue"), span(value)] for name, value in fields]
    if letter["bytes"] > LISTED_BYTES:
        lines.append([span(f"The first 8 KiB. GET {LETTERS}/{letter['id']} gives the rest.", "gold")])
    return [*heading, *lines]


class DeadLettersView(View):
    ABOUT = (
        "Messages that could not be counted, with their bytes and the reason. Fix the cause, for example with "
        "RANKDECK_EVENT_TYPES or RANKDECK_FIELDS, restart Rankdeck, and replay: valid messages are counted."
    )
    BINDINGS = [
        key("r", "replay", "Replay all", "Replay the dead letters"),
        key("x", "discard", "Discard", "Discard the selected cause or letter, or all"),
        key("tab", "app.focus_next", "Next panel"),
    ]

    def compose(self) -> ComposeResult:
        columns = (
            Column("Id", plain("id", "muted"), right=True),
            Column("Rejected", lambda row: [span(self.telemetry.clock(row["at"]))]),
            Column("Topic", plain("topic", "muted"), share=1, hide_below=56),
            Column("Value", lambda row: [span(row["reason"].removeprefix(row["cause"]).removeprefix(": "))], share=1),
        )
        self.causes = Table("Causes", CAUSE_COLUMNS, lambda row: row["cause"], id="causes")
        self.letters = Table("Letters", columns, lambda row: row["id"], id="letters")
        self.payload = Pager(title="Payload", id="payload")
        self.payload.empty = [span("The selected letter's bytes are shown here.", "muted")]
        self.pollers = (Poller(self, self._load, self._failed, seconds=2),)
        self.letters.needs_rows = lambda: self.pollers[0].start(CURSOR_DEBOUNCE)
        yield from (self.causes, Horizontal(self.letters, self.payload))

    async def _load(self) -> None:
        causes = (await self.remote.get(f"{LETTERS}/causes")).data
        total = sum(row["letters"] for row in causes)
        none = "No dead letters. A message that can't be counted is kept here, with the reason."
        self.causes.show([row | {"share": row["letters"] / total} for row in causes], none)
        caption(self.causes, subtitle=text.count(total, "letter"))
        if self.causes.selected:
            await self.letters.load(self.remote, LETTERS, "None are left.", cause=self.causes.selected["cause"])
        else:
            self.letters.clear("Nothing to replay or discard.")

    def _failed(self, error: RankdeckError) -> None:
        self.causes.failed(error)
        self.letters.failed(error)

    @on(Table.Moved, "#causes")
    def _cause_selected(self) -> None:
        self.letters.clear()
        if self.display:
            self.pollers[0].start(CURSOR_DEBOUNCE)

    @on(Table.Moved, "#letters")
    def _letter_selected(self) -> None:
        letter = self.letters.selected
        self.payload.top = 0
        self.payload.set_text(payload_lines(letter) if letter else [])
        caption(self.payload, subtitle=text.count(letter["bytes"], "byte") if letter else "")

    @on(Table.Chosen)
    def _focus_next_panel(self) -> None:
        self.screen.focus_next()

    @needs_operator
    async def action_replay(self) -> None:
        await self.app.push_screen(Confirm(changes.replay(self.telemetry.status.get("deadLetters"))))

    @needs_operator
    async def action_discard(self) -> None:
        app, cause, letter = self.app, self.causes.selected, self.letters.selected
        if not cause:
            return
        if letter and not self.causes.has_focus:
            change = changes.discard(f"dead letter {letter['id']}", letter_id=letter["id"])
        else:
            letters = text.count(cause["letters"], "dead letter")
            change = changes.discard(f"the {letters} with the cause “{cause['cause']}”", cause=cause["cause"])
        every = changes.discard("all dead letters, whatever their cause")
        others = {"a": ("All of them instead", lambda: app.push_screen(Confirm(every)))}
        await app.push_screen(Confirm(replace(change, others=others)))
