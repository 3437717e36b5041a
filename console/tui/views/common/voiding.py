"""The dialogs for voiding events: the filter form, the dry run and the confirmation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from textual.app import App, ComposeResult

from console.formatting import text
from console.tui import changes
from console.tui.dialogs.confirm import Change, Confirm, progress_line, run_job
from console.tui.dialogs.dialog import Dialog
from console.tui.dialogs.form import Form, Question, Step
from console.tui.remote import Json, Remote
from console.tui.widgets.canvas import Prose
from console.tui.widgets.keys import Hint, key
from console.tui.widgets.lines import Line, beside, span, verdict
from console.tui.widgets.table import Column, layout
from rankdeck.errors import RankdeckError
from rankdeck.rules.parsing.user_ids import short_user

QUESTIONS = (
    Question("userId", "User id"),
    Question("productId", "Product id"),
    Question("from", "From", example="2026-04-15 09:00, in shop time"),
    Question("to", "Until", example="exclusive"),
    Question("topic", "Topic"),
    Question("importId", "Import id"),
    Question("orderId", "Order id"),
    Question("eventId", "Event id"),
    Question("anonymous", "Anonymous", example="yes: only events without a user"),
)
MAX_LISTED = 5
LIST_WIDTH = 32
EVENTS = Column("Events", lambda row: [span(text.count(row["events"]))], right=True)


def void_form(app: App, where: Json) -> Form:
    def read(answers: dict[str, str]) -> Step:
        given: Json = {name: answer for name, answer in answers.items() if answer}
        if (anonymous := given.pop("anonymous", "no").lower()) not in ("yes", "y", "no", "n"):
            raise ValueError("Anonymous must be yes, or empty.")
        given |= {"anonymous": True} if anonymous.startswith("y") else {}
        if not given:
            raise ValueError("Fill in at least one field.")
        return partial(app.push_screen, DryRun(given))

    about = "Voids the kept events that match every field you fill in. A dry run comes first."
    filled = where | {"anonymous": "yes" if where.get("anonymous") else ""}
    return Form("Void events", about, [q._replace(value=str(filled.get(q.name, ""))) for q in QUESTIONS], read)


def user_name(row: Json) -> str:
    return "(anonymous)" if row["userId"] is None else row["userId"]


def sent_by(row: Json) -> Json:
    """Returns the void filter that selects this user's events, or anonymous events."""
    return {"anonymous": True} if row["userId"] is None else {"userId": short_user(row["userId"])}


def senders(result: Json) -> list[Json]:
    """Returns the users in a void's result, those with the most events first."""
    nameless = [{"userId": None, "events": result["anonymous"]}] if result.get("anonymous") else []
    return sorted([*result["users"], *nameless], key=lambda row: -row["events"])


def most_affected(result: Json) -> list[Line]:
    def listing(column: Column, rows: list[Json]) -> list[Line]:
        heading, lines = layout([column, EVENTS], rows[:MAX_LISTED], LIST_WIDTH)
        return [heading, *lines] if rows else []

    products = listing(
        Column("Products most affected", lambda row: [span(text.product_name(row))], share=1), result["products"]
    )
    users = listing(Column("Users", lambda row: [span(user_name(row))], share=1), senders(result))
    return beside(products, LIST_WIDTH + 3, users)


async def dry_run(remote: Remote, where: Json, set_text: Callable[[Line], object]) -> Json | None:
    """Runs a dry run and returns its result. If it fails or matches nothing, shows why and returns None."""
    try:
        body = {"kind": "void", "where": where, "dryRun": True}
        job = await run_job(remote, body, lambda share, words: set_text(progress_line(share, words)))
    except RankdeckError as error:
        set_text(verdict(False, str(error)))
        return None
    if job["state"] == "failed" or not text.has_effect(job["result"]):
        set_text(verdict(False, text.job_outcome(job)))
        return None
    return job["result"]


class DryRun(Dialog):
    BINDINGS = [key("e", "edit")]

    def __init__(self, where: Json) -> None:
        super().__init__("Dry run")
        self.where, self.state = where, Prose(progress_line(0, "Starting…"))

    def contents(self) -> ComposeResult:
        yield Prose([span("Counting the events that match. Nothing changes yet.")], [])
        yield self.state

    def hints(self) -> list[Hint]:
        return [Hint("e", "Edit"), Hint("escape", "Cancel")]

    def on_mount(self) -> None:
        self.run_worker(self._count())

    async def _count(self) -> None:
        if result := await dry_run(self.remote, self.where, self.state.set_text):
            self.call_later(self.replace_with, Confirm(replace(self.change(result), details=most_affected(result))))

    def change(self, result: Json) -> Change:
        app, where = self.app, self.where
        others: dict[str, tuple[str, Step]] = {"e": ("Edit", lambda: app.push_screen(void_form(app, where)))}
        if where.keys() == {"userId", "productId"}:
            others["a"] = "This user on all products", lambda: app.push_screen(DryRun({"userId": where["userId"]}))
        return replace(changes.void(where, result), others=others)

    async def action_edit(self) -> None:
        self.action_close()
        await self.app.push_screen(void_form(self.app, self.where))


class BlockDryRun(DryRun):
    """A dry run that counts the events that a block would void."""

    def change(self, result: Json) -> Change:
        return changes.block(self.where["userId"], result["events"])


async def block_sender(app: App, row: Json) -> None:
    if row["userId"] is None:
        app.notify("These events name no user, so there is nobody to block. They can be voided.", severity="warning")
    else:
        await app.push_screen(BlockDryRun(sent_by(row)))
