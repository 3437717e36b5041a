"""The product dialog: its score, its rank in every period, and the users who sent its events."""

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal

from console.client import path_part
from console.formatting import text
from console.tui import changes
from console.tui.dialogs.confirm import Confirm
from console.tui.dialogs.dialog import Dialog
from console.tui.remote import Json, Poller
from console.tui.view import needs_operator
from console.tui.views.common.board_table import in_period, movement_cell, rank_cell, score_cell
from console.tui.views.common.score_details import ScorePanel
from console.tui.views.common.voiding import (
    EVENTS,
    DryRun,
    block_sender,
    dry_run,
    senders,
    sent_by,
    user_name,
    void_form,
)
from console.tui.widgets.canvas import caption
from console.tui.widgets.chart import meter
from console.tui.widgets.keys import Hint, key
from console.tui.widgets.lines import Line, span
from console.tui.widgets.table import Column, Listing, Table, plain
from rankdeck.rules.scoring.periods import LIVE_PERIODS

PLACE_COLUMNS = (
    Column("", plain("period")),
    Column("", rank_cell, right=True),
    Column("", lambda item: movement_cell(item["rank"], item["previousRank"], item["previousReady"])),
    Column("", score_cell, right=True, share=1),
)
DRIVER_COLUMNS = (
    Column("User", lambda user: [span(user_name(user))], share=1),
    EVENTS,
    Column("Share", lambda user: [span(f"{user['share']:.1%}")], right=True),
    Column("", lambda user: meter(user["share"], 20, "gold"), hide_below=56),
)


class ProductDialog(Dialog):
    BINDINGS = [key("w", "who"), key("v", "void"), key("h", "hide"), key("B", "block"), key("u,U", "undo")]

    def __init__(self, item: Json, board: Json, who: bool = False) -> None:
        price = "" if item.get("price") is None else f" · price {text.number(item['price'])}"
        super().__init__(f"Product {item['productId']}{price}")
        self.item, self.board, self.asked = item, board, who
        self.score_panel = ScorePanel(lambda: (item, board))
        self.places = Listing("Places", PLACE_COLUMNS, lambda place: place["period"], id="places")
        self.drivers = Table("Who drove it", DRIVER_COLUMNS, user_name, id="drivers")

    def contents(self) -> ComposeResult:
        yield self.score_panel
        yield Horizontal(self.drivers, self.places)

    def hints(self) -> list[Hint]:
        locked, explained = self.telemetry.read_only, self.score_panel.explained
        of_user = [Hint("enter", "Void this user's events"), Hint("B", "Block")]
        return [
            *(of_user if self.drivers.total else [Hint("w", "Who drove it", locked=locked)]),
            *[Hint("u", "Undo")] * bool(self.base_app.undo),
            Hint("v", "Void…", locked=locked),
            Hint("h", "Unhide" if explained and explained["hidden"] else "Hide", locked=locked),
            Hint("escape", "Close"),
        ]

    def on_mount(self) -> None:
        self.score_panel.reload()
        Poller(self, self._load_places, self.places.failed, seconds=2).start()
        self.drivers.clear("`w` counts its kept events by user. That is a dry run, which changes nothing.")
        if self.asked:
            self.run_worker(self._count_users(), exclusive=True)

    async def _load_places(self) -> None:
        path, places = f"/api/v1/products/{path_part(self.item['productId'])}", []
        for period in dict.fromkeys((*LIVE_PERIODS, self.board["period"])):
            item, meta = await self.remote.get(path, **in_period(self.board, period))
            places.append(item | {"period": period, "previousReady": meta.get("previousReady", False)})
        self.places.show(places)
        self.keys.redraw()

    async def _count_users(self) -> None:
        def set_text(line: Line) -> None:
            self.drivers.empty = line
            self.drivers.redraw()

        self.drivers.clear("Counting…")
        if result := await dry_run(self.remote, {"productId": self.item["productId"]}, set_text):
            users = [user | {"share": user["events"] / result["events"]} for user in senders(result)]
            self.drivers.show(users, "None of its events names a user. `v` voids by time, topic or import.")
            caption(self.drivers, subtitle=f"of {text.count(result['events'], 'kept event')}")
        self.keys.redraw()

    @needs_operator
    async def action_who(self) -> None:
        self.run_worker(self._count_users(), exclusive=True)

    @on(Table.Chosen)
    async def _void_user(self, event: Table.Chosen) -> None:
        await self.app.push_screen(DryRun(sent_by(event.row) | {"productId": self.item["productId"]}))

    @needs_operator
    async def action_block(self) -> None:
        if self.drivers.selected:
            await block_sender(self.app, self.drivers.selected)

    @needs_operator
    async def action_void(self) -> None:
        user = sent_by(self.drivers.selected) if self.drivers.selected else {}
        await self.app.push_screen(void_form(self.app, {"productId": self.item["productId"], **user}))

    @needs_operator
    async def action_hide(self) -> None:
        product = self.score_panel.explained or self.item
        await self.app.push_screen(Confirm(changes.hide(product, not product.get("hidden"))))

    def changed(self) -> None:
        if self.drivers.total:
            self.run_worker(self._count_users(), exclusive=True)
