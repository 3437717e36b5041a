"""The dialog that shows one event as the ledger stores it."""

from textual.app import ComposeResult

from console.client import path_part
from console.formatting import text
from console.tui.dialogs.dialog import Dialog
from console.tui.remote import Json
from console.tui.widgets.canvas import Prose
from console.tui.widgets.lines import Line, facts, span, verdict
from rankdeck.errors import RankdeckError

MAX_LINES = 6
WIDTH = 70


def _describe(event: Json) -> list[Line]:
    def product(line: Json) -> str:
        sold = event["kind"] in ("order", "refund")
        return f"{line['productId']}" + (f" × {abs(line['quantity']):,} for {text.number(line['amount'])}" * sold)

    lines = event["lines"]
    more = f" and {len(lines) - MAX_LINES:,} more" if len(lines) > MAX_LINES else ""
    known = {
        "Event id": event["eventId"],
        "Kind": event["kind"],
        "Occurred": text.moment(event["occurredAt"]),
        "From": text.origin(event),
        "User": event["userId"],
        "Order": event["orderId"],
        "Product": ", ".join(map(product, lines[:MAX_LINES])) + more,
    }
    return facts(((label, [span(value)]) for label, value in known.items() if value is not None), WIDTH)


class EventDialog(Dialog):
    def __init__(self, event_id: str) -> None:
        super().__init__("Event")
        self.event_id, self.answer = event_id, Prose([span("Looking it up…", "muted")])

    def contents(self) -> ComposeResult:
        yield self.answer

    def on_mount(self) -> None:
        self.run_worker(self._look_up())

    async def _look_up(self) -> None:
        try:
            event = (await self.remote.get(f"/admin/v1/events/{path_part(self.event_id)}")).data
        except RankdeckError as error:
            self.answer.set_text([span(self.event_id, "bold")], [], verdict(False, str(error)))
        else:
            self.answer.set_text(
                verdict(True, f"Applied once, at {text.moment(event['appliedAt'])}"), [], *_describe(event)
            )
