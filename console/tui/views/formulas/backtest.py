"""The panel that shows the latest backtest beside the weights."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from textual.app import ComposeResult
from textual.containers import Vertical

from console.formatting import text
from console.formatting.arguments import format_weights
from console.formatting.backtests import (
    HINDSIGHT,
    SUGGESTION,
    carry_over_last,
    measure,
    standings,
    suggestion_comparisons,
)
from console.tui import changes
from console.tui.dates import read_day
from console.tui.dialogs.confirm import Confirm
from console.tui.dialogs.form import Form, Question, Step
from console.tui.remote import Json, Poller
from console.tui.view import AppMixin, BaseApp
from console.tui.widgets.canvas import Prose, caption
from console.tui.widgets.chart import meter
from console.tui.widgets.lines import Line, prose, span
from console.tui.widgets.table import Column, Table

STYLES = {SUGGESTION: "bold gold", HINDSIGHT: "muted"}
POLL_SECONDS = 3


def _share(field: str) -> Callable[[Json], Line]:
    return lambda row: [span(f"{row[field]:.1%}", STYLES.get(row["name"], ""))]


def _weights(row: Json) -> Line:
    return [span("best possible" if row["name"] == HINDSIGHT else row["name"], STYLES.get(row["name"], ""))]


COLUMNS = (
    Column("Weights", _weights, share=1),
    Column("Period", lambda row: [span(row.get("period", "hindsight"), "muted")]),
    Column("Revenue", _share("revenue"), right=True, hide_below=56),
    Column("Order lines", _share("lines"), right=True),
    Column("", lambda row: meter(row["bar"], 16, "muted" if row["name"] == HINDSIGHT else "blue/80"), hide_below=68),
)


def confirm_backtest(app: BaseApp, params: Json) -> Confirm:
    days = f"{params['from']} to {params['to']}" if params.get("from") and params.get("to") else "the last 90 days"
    compared = "the typed weights and the current ones" if params.get("candidates") else "every formula"
    description = (
        f"Replays {days}. It searches the first half for the weights that best predict the next day's sales, "
        f"and measures them against {compared} on the second. It changes nothing."
    )
    change = changes.job("Run a backtest?", description, {"kind": "backtest", **params, "suggest": True})
    return Confirm(replace(change, others={"e": ("Edit the days", lambda: app.push_screen(_form(app, params)))}))


def _form(app: BaseApp, params: Json) -> Form:
    def read(answers: dict[str, str]) -> Step:
        today = app.telemetry.now.date()
        days = {end: str(read_day(answers[end], today)) if answers[end] else None for end in ("from", "to")}
        if days["from"] and not days["to"]:
            days["to"] = str(read_day("yesterday", today))
        return partial(app.push_screen, confirm_backtest(app, params | days | {"size": answers["size"] or None}))

    questions = (
        Question("from", "From", example="90 days ago"),
        Question("to", "To", example="yesterday"),
        Question("size", "Top", example="20: how many top ranks to measure"),
    )
    filled = [each._replace(value=params.get(each.name) or "") for each in questions]
    return Form("Backtest", "Both days are included.", filled, read)


class Backtest(Vertical, AppMixin):
    def __init__(self) -> None:
        super().__init__(id="backtest", classes="panel")
        caption(self, "Backtest")
        self.table = Table("", COLUMNS, lambda row: (row["name"], row.get("period")), id="standings")
        self.notes, self.caveats = Prose(id="notes"), Prose()
        self.result: Json = {}
        self.poller = Poller(self, self._load, self.table.failed, POLL_SECONDS)

    def compose(self) -> ComposeResult:
        yield from (self.table, self.caveats, self.notes)

    @property
    def suggestion(self) -> Json | None:
        return self.result.get(SUGGESTION) if self.table.total else None

    async def _load(self) -> None:
        jobs = (await self.remote.get("/admin/v1/jobs", kind="backtest", state="succeeded", size=1)).data
        result = jobs[0]["result"] if jobs else {}
        if not result:
            self.table.show([], "`b` replays history, to see which weights would have predicted sales best.")
        elif result != self.result:
            self.result, sold = result, result["sold"]["orderLines"] > 0
            self.table.cursor, self.table.selected = 0, None
            self.table.show(standings(result) if sold else [], result["notes"][0])
            self.set_class(sold, "-measured")
            caption(self, f"Backtest · {text.dates(result)}", "prediction, not sales caused" * sold)
            self.notes.set_text(*self._notes(result) if sold else ())
            caveats = result["notes"][:-1] if sold else []  # the last is the general caveat, shown in the border
            self.caveats.set_text(*([span(caveat, "gold")] for caveat in caveats))
            self.refresh_bindings()

    def _notes(self, result: Json) -> list[Line]:
        notes = [[span(f"{measure(result)}.", "muted")]]
        if not (suggestion := result.get(SUGGESTION)):
            return notes
        words = format_weights(carry_over_last(suggestion["weights"]))
        offer = [*prose("`s` tries the suggestion: "), span(f"{words}, as {suggestion['period']}", "bold")]
        return [offer, *([span(verdict)] for verdict in suggestion_comparisons(result)), *notes]
