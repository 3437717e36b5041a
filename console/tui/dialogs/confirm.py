"""The confirmation dialog: it describes a change and its equivalent command, then shows progress and outcome."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from textual import events
from textual.app import ComposeResult

from console.client import Unreachable, is_transient
from console.formatting import text
from console.tui.dialogs.dialog import Dialog
from console.tui.dialogs.form import Step
from console.tui.remote import Json, Remote
from console.tui.view import AppMixin
from console.tui.widgets.canvas import Prose
from console.tui.widgets.chart import meter
from console.tui.widgets.keys import Hint, key
from console.tui.widgets.lines import Line, fit, gap, span, verdict, width_of
from rankdeck.errors import RankdeckError

POLL_SECONDS = 0.3
METER_WIDTH = 24
MAX_COMMAND_WIDTH = 400  # a longer one would push the keys off a small screen

Report = Callable[[float, str], object]  # takes the fraction done and a status message


@dataclass
class Outcome:
    words: str
    good: bool = True
    undo: "Change | None" = None
    repair_change: "Change | None" = None

    @property
    def offers(self) -> "dict[str, tuple[str, Change]]":
        """Returns the follow-up changes on offer, by key."""
        offered = {"u": ("Undo", self.undo), "r": ("Repair", self.repair_change)}
        return {letter: (label, change) for letter, (label, change) in offered.items() if change}


@dataclass
class Change:
    title: str
    description: str
    command: str
    apply: Callable[[Remote, Report], Awaitable[Outcome]]
    details: Sequence[Line] = ()
    destructive: bool = False
    others: Mapping[str, tuple[str, Step]] = field(default_factory=dict)  # by key: a label and an alternative step


async def run_job(remote: Remote, body: Json, report: Report) -> Json:
    """Queues a job and polls until it finishes, retrying through outages, since jobs survive restarts."""
    job = (await remote.call("POST", "/admin/v1/jobs", body)).data
    while job["state"] in ("queued", "running"):
        report(job["progress"], f"Job {job['id']}: {text.job_outcome(job)}")
        await asyncio.sleep(POLL_SECONDS)
        try:
            job = (await remote.get(f"/admin/v1/jobs/{job['id']}")).data
        except RankdeckError as error:
            if not is_transient(error):
                raise
    return job


def progress_line(share: float, words: str) -> Line:
    return [*meter(share, METER_WIDTH), gap(2), span(words)]


class Confirm(Dialog):
    BINDINGS = [key("y,Y", "confirm"), key("n", "close"), key("enter", "acknowledge")]

    def __init__(self, change: Change) -> None:
        super().__init__(change.title)
        self.change = change
        self.started = False
        self.outcome: Outcome | None = None
        self.state = Prose()
        self.set_class(change.destructive, "-destructive")

    def contents(self) -> ComposeResult:
        change, command = self.change, [span(self.change.command, "bold")]
        yield Prose([span(change.description)], *([[], *change.details] if change.details else []))
        yield Prose([span("$ ", "muted"), *fit(command, min(width_of(command), MAX_COMMAND_WIDTH))], id="command")
        yield self.state

    def hints(self) -> list[Hint]:
        if not self.started:
            others = [Hint(letter, label) for letter, (label, _) in self.change.others.items()]
            return [Hint("y", "Yes, do it"), *others, Hint("escape", "Cancel")]
        if self.outcome is None:
            return [Hint("escape", "Close; it keeps running")]
        return [*(Hint(letter, label) for letter, (label, _) in self.outcome.offers.items()), Hint("escape", "Close")]

    def on_key(self, event: events.Key) -> None:
        if not self.is_active:
            return
        if not self.started and event.key in self.change.others:
            self.action_close()
            self.app.call_later(self.change.others[event.key][1])
        elif self.outcome and event.key in self.outcome.offers:
            self.action_close()
            self.app.push_screen(Confirm(self.outcome.offers[event.key][1]))

    def action_acknowledge(self) -> None:
        if self.outcome:
            self.action_close()

    def action_confirm(self) -> None:
        if not self.started:
            self.started = True
            self._report(0, "Starting…")
            self.keys.redraw()
            self.app.run_worker(self._apply())  # the app's worker, so that it outlives this dialog

    def _report(self, share: float, words: str) -> None:
        if self.is_attached:
            self.state.set_text([], progress_line(share, words))

    async def _apply(self) -> None:
        app = self.base_app
        try:
            outcome = await self.change.apply(app.remote, self._report)
        except Unreachable as error:
            outcome = Outcome(f"No answer, so check in view 7 whether it was done: {error}", good=False)
        except RankdeckError as error:
            outcome = Outcome(f"Not done: {error}", good=False)
        self.outcome = outcome
        if outcome.undo:
            app.undo = partial(Confirm, outcome.undo)
        elif outcome.good and isinstance(app.undo, partial) and self.change is app.undo.args[0]:
            app.undo = None
        for screen in app.screen_stack:
            if isinstance(screen, AppMixin):
                screen.changed()
        if self in app.screen_stack:
            self.state.set_text([], verdict(outcome.good, outcome.words))
            self.keys.redraw()
        else:
            words = text.printable(outcome.words)
            app.notify(words, severity="information" if outcome.good else "error", markup=False)
