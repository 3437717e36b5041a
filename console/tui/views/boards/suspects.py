"""The dialog that lists today's suspects and the blocked users."""

from datetime import date

from textual import on
from textual.app import ComposeResult

from console.formatting import text
from console.tui import changes
from console.tui.dialogs.confirm import Confirm
from console.tui.dialogs.dialog import Dialog
from console.tui.remote import Json, Poller
from console.tui.view import CURSOR_DEBOUNCE, needs_operator
from console.tui.views.common.board_table import name_cell, product_key
from console.tui.views.common.voiding import EVENTS, DryRun, block_sender, sent_by, user_name
from console.tui.widgets.canvas import Prose
from console.tui.widgets.keys import Hint, key
from console.tui.widgets.lines import Line, caution, prose, span
from console.tui.widgets.table import Column, Table, actor, plain

SUSPECTS = "/admin/v1/suspects"
SUSPECTS_SECONDS = 3
SUSPECT_COLUMNS = (
    Column("Product", name_cell, share=1),
    Column("User", lambda suspect: [span(user_name(suspect))], share=1),
    EVENTS,
    Column("Why", lambda suspect: [span(text.suspect_reason(suspect), "gold")]),
)


def suspect_line(suspect: Json) -> Line:
    return caution([span(user_name(suspect), "bold gold"), span(f" {text.suspect_reason(suspect)}", "gold")])


def suspect_hints(suspect: Json, locked: bool) -> list[Hint]:
    return [Hint("B", "Block", locked=locked)] * (suspect["userId"] is not None) + [Hint("V", "Void", locked=locked)]


def void_suspect(suspect: Json, today: date) -> DryRun:
    """Returns a dry run for the suspect's events. A wrong price covers only today, not the buyer's earlier days."""
    since = {"from": f"{today}T00:00"} if suspect["kind"] == "price" else {}
    return DryRun(sent_by(suspect) | {"productId": suspect["productId"]} | since)


class SuspectsDialog(Dialog):
    BINDINGS = [key("B,b", "block"), key("V,v", "void"), key("u,U", "undo"), key("exclamation_mark", "close")]

    def __init__(self) -> None:
        super().__init__("Suspects and blocked users")
        self.suspects = Table("Today's suspects", SUSPECT_COLUMNS, lambda s: (s["kind"], product_key(s), s["userId"]))
        columns = (
            Column("", plain("userId"), share=2),
            Column("", lambda row: [span(f"since {self.telemetry.clock(row['blockedAt'])}", "muted")]),
            Column("", actor("blockedBy"), share=1),
        )
        self.blocked = Table("Blocked", columns, lambda row: row["userId"], id="blocked")
        self.other_warnings = Prose()
        self.pollers = (
            Poller(self, self._load_suspects, self.suspects.failed, SUSPECTS_SECONDS),
            Poller(self, self._load_blocked, self.blocked.failed, SUSPECTS_SECONDS),
        )
        self.blocked.needs_rows = lambda: self.pollers[1].start(CURSOR_DEBOUNCE)

    def contents(self) -> ComposeResult:
        yield from (self.other_warnings, self.suspects, self.blocked)

    def hints(self) -> list[Hint]:
        locked, own = self.telemetry.read_only, []
        if self.focused is self.blocked:
            own = [Hint("enter", "Unblock", locked=locked)] * bool(self.blocked.total)
        elif self.suspects.selected:
            own = suspect_hints(self.suspects.selected, locked)
        undo = [Hint("u", "Undo")] * bool(self.base_app.undo)
        return [*own, *undo, Hint("tab", "Next panel"), Hint("escape", "Close")]

    def on_mount(self) -> None:
        self.changed()

    def changed(self) -> None:
        for poller in self.pollers:
            poller.start()

    async def _load_suspects(self) -> None:
        others = [words for words in self.telemetry.warnings if "`rankdeck suspects`" not in words]
        self.other_warnings.set_text(*(caution(prose(words)) for words in others))
        none = "None. One person behind a leading product is listed here, and so is a price far above the catalogue's."
        self.suspects.show((await self.remote.get(SUSPECTS)).data, none)
        self.keys.redraw()

    async def _load_blocked(self) -> None:
        await self.blocked.load(self.remote, "/admin/v1/blocks", "Nobody is blocked.")
        self.keys.redraw()

    @needs_operator
    async def action_block(self) -> None:
        if self.suspects.has_focus and self.suspects.selected:
            await block_sender(self.app, self.suspects.selected)

    @needs_operator
    async def action_void(self) -> None:
        if self.suspects.has_focus and self.suspects.selected:
            await self.app.push_screen(void_suspect(self.suspects.selected, self.telemetry.now.date()))

    @on(Table.Chosen)
    async def _chosen(self, event: Table.Chosen) -> None:
        if event.table is self.suspects:
            await self.action_void()
        elif self.require_operator():
            await self.app.push_screen(Confirm(changes.unblock(event.row["userId"])))
