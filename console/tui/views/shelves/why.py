"""The dialog that explains why a product is or is not on a shelf."""

from textual.app import ComposeResult

from console.formatting import text
from console.tui.dialogs.dialog import Dialog
from console.tui.remote import Json, Poller, Remote, error_message
from console.tui.view import needs_operator
from console.tui.views.common.board_table import product_key
from console.tui.views.shelves.changes import PreviewDialog, excluded, excluding, shelf_path
from console.tui.views.shelves.pins import pin_form
from console.tui.widgets.canvas import Prose
from console.tui.widgets.keys import Hint, key
from console.tui.widgets.lines import span, verdict

WHY_SECONDS = 10  # the API computes it from the ledger


async def ask_why(remote: Remote, shelf: Json, item: Json, filters: Json) -> Json:
    return (await remote.get(f"{shelf_path(shelf)}/explain", productId=item["productId"], **filters)).data


class WhyDialog(Dialog):
    BINDINGS = [key("p", "pin"), key("i", "include")]

    def __init__(self, shelf: Json, item: Json, filters: Json) -> None:
        super().__init__(f"{text.product_name(item)} · {item['productId']}")
        self.shelf, self.item, self.filters = shelf, item, filters
        self.answer = Prose([span("Working it out…", "muted")])
        self.is_excluded = product_key(item) in excluded(shelf)

    def contents(self) -> ComposeResult:
        yield self.answer

    def hints(self) -> list[Hint]:
        locked = self.telemetry.read_only
        back = [Hint("i", "Let it back in", locked=locked)] * self.is_excluded
        return [*back, Hint("p", "Pin it", locked=locked), Hint("escape", "Close")]

    def on_mount(self) -> None:
        Poller(
            self, self._ask, lambda error: self.answer.set_text(verdict(False, error_message(error))), WHY_SECONDS
        ).start()

    async def _ask(self) -> None:
        why = await ask_why(self.remote, self.shelf, self.item, self.filters)
        place = f"In slot {why['slot']} of" if why["slot"] else "Not on"
        shelf = " · ".join([self.shelf["name"], *self.filters.values()])
        self.answer.set_text(verdict(bool(why["slot"]), f"{place} {shelf}"), [], [span(why["reason"])])

    @needs_operator
    async def action_pin(self) -> None:
        self.replace_with(pin_form(self.base_app, self.shelf, self.item))

    @needs_operator
    async def action_include(self) -> None:
        if self.is_excluded:
            self.replace_with(PreviewDialog(excluding(self.shelf, self.item, leave_out=False)))
