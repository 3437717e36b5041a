"""Taking events back: which ones, a dry run, and then the question."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from textual.app import App, ComposeResult

from console import text
from console.tui import changes
from console.tui.dialogs.confirm import Confirm, progress_line, run_job
from console.tui.dialogs.dialog import Dialog
from console.tui.dialogs.form import Form, Question, Step
from console.tui.remote import Json, Remote
from console.tui.widgets.canvas import Prose
from console.tui.widgets.keys import Hint, key
from console.tui.widgets.lines import Line, beside, span, verdict
from console.tui.widgets.table import Column, layout, plain
from rankdeck.errors import RankdeckError

QUESTIONS = (
    Question("userId", "User id"),
    Question("productId", "Product id"),
    Question("from", "From", example="2026-04-15 09:00, on the shop's clock"),
    Question("to", "Until", example="that moment is left out"),
    Question("topic", "Topic"),
    Question("importId", "Import id"),
)
MOST_LISTED = 5
LIST_WIDTH = 32
EVENTS = Column("Events", lambda row: [span(text.count(row["events"]))], right=True)


def void_form(app: App, where: Json) -> Form:
    def read(answers: dict[str, str]) -> Step:
        given = {name: answer for name, answer in answers.items() if answer}
        if not given:
            raise ValueError("Fill in at least one field.")
        return partial(app.push_screen, DryRun(given))

    about = "Takes back the kept events that match every field you fill in. A dry run comes first."
    return Form("Void events", about, [q._replace(value=str(where.get(q.name, ""))) for q in QUESTIONS], read)


def most_affected(result: Json) -> list[Line]:
    def listing(column: Column, rows: list[Json]) -> list[Line]:
        heading, lines = layout([column, EVENTS], rows[:MOST_LISTED], LIST_WIDTH)
        return [heading, *lines] if rows else []

    products = listing(
        Column("Products most affected", lambda row: [span(text.product_name(row))], share=1), result["products"]
    )
    return beside(products, LIST_WIDTH + 3, listing(Column("Users", plain("userId"), share=1), result["users"]))


async def dry_run(remote: Remote, where: Json, say: Callable[[Line], object]) -> Json | None:
    """The result; or None, once the reason has been said."""
    try:
        body = {"kind": "void", "where": where, "dryRun": True}
        job = await run_job(remote, body, lambda share, words: say(progress_line(share, words)))
    except RankdeckError as error:
        say(verdict(False, str(error)))
        return None
    if job["state"] == "failed" or not job["result"]["events"]:
        say(verdict(False, text.job_outcome(job)))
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
        app, where = self.app, self.where
        if result := await dry_run(self.remote, where, self.state.say):
            others: dict[str, tuple[str, Step]] = {"e": ("Edit", lambda: app.push_screen(void_form(app, where)))}
            if where.keys() == {"userId", "productId"}:
                others["a"] = "This user on all products", lambda: app.push_screen(DryRun({"userId": where["userId"]}))
            change = replace(changes.void(where, result["events"]), details=most_affected(result), others=others)
            self.call_later(self._ask, Confirm(change))

    def _ask(self, question: Confirm) -> None:
        if self.is_active:
            self.app.switch_screen(question)

    async def action_edit(self) -> None:
        self.action_close()
        await self.app.push_screen(void_form(self.app, self.where))
