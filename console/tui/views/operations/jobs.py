"""The Jobs view: past jobs, the schedule and the audit trail."""

import json
from typing import Any

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal

from console import equivalents
from console.formatting import text
from console.formatting.arguments import format_weights
from console.formatting.shelf_rules import rule_differences
from console.tui import changes
from console.tui.dialogs.confirm import Confirm
from console.tui.remote import Json, Poller
from console.tui.view import CURSOR_DEBOUNCE, View, needs_operator
from console.tui.views.common.voiding import most_affected, void_form
from console.tui.widgets.canvas import caption
from console.tui.widgets.chart import meter
from console.tui.widgets.keys import key
from console.tui.widgets.lines import Line, gap, prose, span
from console.tui.widgets.scrolling import Pager
from console.tui.widgets.table import Column, Listing, Table, actor, plain

JOBS = "/admin/v1/jobs"
MARKS = {"queued": ("…", "muted"), "running": ("▶", "gold"), "succeeded": ("✓", "good"), "failed": ("✗", "bold bad")}


def _outcome(job: Json) -> Line:
    progress = [*meter(job["progress"], 12, "gold"), gap()] if job["state"] == "running" else []
    return [*progress, span(text.job_outcome(job), "bad" if job["state"] == "failed" else "")]


def _mark(state: str | None) -> Line:
    return [span(*MARKS[state])] if state else []


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(_brief(v) if isinstance(v, dict) else f"{name}={_brief(v)}" for name, v in value.items())
    return value if isinstance(value, str) else json.dumps(value)


def difference(change: Json) -> Line:
    """Describes the old and new values of an audited change."""
    before, after = change["before"], change["after"]
    if change["action"].endswith("-shelf"):
        return [span("; ".join(f"{rule} {how}" for rule, how in rule_differences(before, after)), "muted")]
    if isinstance(after, dict) and after.keys() == {change["target"]}:  # one product's fields
        before, after = before.get(change["target"]), after[change["target"]]
    elif change["action"] == "update-products":
        return []
    if isinstance(before, dict) and isinstance(after, dict):
        if change["action"].endswith("-formula"):  # a weight may be left out when it is 0
            zeros = dict.fromkeys(before | after, 0)
            before, after = zeros | before, zeros | after
        altered = [name for name in after if before.get(name) != after[name]]
        return [span(", ".join(f"{n} {_brief(before.get(n))} → {_brief(after[n])}" for n in altered), "muted")]
    if change["action"].endswith("-formula"):
        return [span(format_weights(after or before), "muted")]
    if after is None:
        return [span("" if before is None else f"was {_brief(before)}", "muted")]
    return [span(_brief(after) if before is None else f"{_brief(before)} → {_brief(after)}", "muted")]


class JobsView(View):
    ABOUT = (
        "Jobs are run by the leading aggregator, and outlive restarts. Scheduled runs are left out once an operator "
        "has asked for a job. A void removes events from the counts, after a dry run; restoring it counts them again."
    )
    BINDINGS = [
        key("v", "void", "Void events", "Void events, after a dry run"),
        key("u", "restore", "Restore", "Undo the selected void"),
        key("x", "cancel", "Cancel job", "Cancel the selected job"),
        key("s", "scheduled", "Scheduled runs", "Show or leave out the scheduled runs"),
        key("tab", "app.focus_next", "Next panel"),
    ]
    with_scheduled: bool | None = None  # None: show scheduled jobs only if there are no others

    def compose(self) -> ComposeResult:
        def clock(field: str, title: str) -> Column:
            return Column(title, lambda row: [span(self.telemetry.clock(row[field]), "muted")])

        job_columns = (
            Column("Job", plain("id", "muted"), right=True),
            Column("", lambda job: _mark(job["state"])),
            Column("Kind", lambda job: [span("dry run" if job["params"].get("dryRun") else job["kind"])]),
            clock("createdAt", "Asked"),
            Column("By", actor("requestedBy"), share=1, hide_below=100),
            Column("Outcome", _outcome, share=4),
        )
        schedule_columns = (
            Column("", lambda run: _mark(run["lastState"]), min_width=1),
            Column("", plain("kind"), share=1),
            Column("", plain("when", "muted"), hide_below=44),
            Column("", lambda run: [span(f"in {self._until(run['nextAt'])}")], right=True),
        )
        audit_columns = (
            clock("at", ""),
            Column("", actor("actor", "violet"), share=1),
            Column("", lambda row: [span(f"{row['action']} {row['target']} "), *difference(row)], share=3),
        )
        self.jobs = Table("Jobs", job_columns, lambda job: job["id"], id="jobs", stays_on_top=True)
        self.detail = Pager(title="Details", id="job")
        self.detail.empty = [span("The selected job or change is described here.", "muted")]
        self.schedule = Listing("Scheduled next", schedule_columns, lambda run: run["kind"], id="schedule")
        self.audit = Table("Who changed what", audit_columns, lambda row: row["id"], stays_on_top=True)
        self.pollers = (
            Poller(self, self._load_jobs, self.jobs.failed),
            Poller(self, self._load_audit, self.audit.failed, 3),
        )
        self.jobs.needs_rows = lambda: self.pollers[0].start(CURSOR_DEBOUNCE)
        self.audit.needs_rows = lambda: self.pollers[1].start(CURSOR_DEBOUNCE)
        self._showing_scheduled = False
        self._described = self.jobs
        yield from (self.jobs, self.detail, Horizontal(self.schedule, self.audit, id="below"))

    def _until(self, instant: str) -> str:
        return text.age(max(text.seconds_between(self.telemetry.status["now"], instant), 0))

    def status_changed(self) -> None:
        runs = self.telemetry.status.get("schedule", [])
        self.schedule.show(sorted(runs, key=lambda run: run["nextAt"]), self.telemetry.why_unknown())

    def changed(self) -> None:
        self.jobs.action_move(-self.jobs.total)

    async def _load_jobs(self) -> None:
        scheduled = self.with_scheduled
        if scheduled is None:
            scheduled = not (self.jobs.total and not self._showing_scheduled) and not await self._any_asked()
        none = "No job has run yet: is an aggregator running?" if scheduled else "No operator has asked for a job."
        await self.jobs.load(self.remote, JOBS, none, scheduled=None if scheduled else False)
        self._showing_scheduled = scheduled
        caption(self.jobs, subtitle=f"{self.jobs.total:,}, {'with' if scheduled else 'without'} scheduled runs")
        self._describe()

    async def _any_asked(self) -> bool:
        return bool((await self.remote.get(JOBS, scheduled=False, size=1)).data)

    async def _load_audit(self) -> None:
        await self.audit.load(self.remote, "/admin/v1/audit", "Nobody has changed anything yet.")

    def on_descendant_focus(self) -> None:
        self._describe()

    @on(Table.Moved)
    def _describe(self) -> None:
        focused = self.screen.focused
        if isinstance(focused, Table) and focused in (self.jobs, self.audit):
            self._described = focused
        row = self._described.selected
        if row is None:
            self.detail.set_text([])
        elif self._described is self.audit:
            caption(self.detail, f"{row['action']} {row['target']}", f"{row['actor']} · {text.moment(row['at'])}")
            self.detail.set_text([difference(row) or [span("Too many fields to list: see `rankdeck audit --json`.")]])
        else:
            self._describe_job(row)

    def _describe_job(self, job: Json) -> None:
        command = equivalents.command_of_job(job)
        lines = [_outcome(job), [span("$ ", "muted"), span(command)] if command else []]
        if job["kind"] == "void" and job["result"]:
            lines += most_affected(job["result"])
        elif job["kind"] == "backtest" and job["result"]:
            lines.append(prose("View `6` shows the latest backtest, beside the weights.", "muted"))
        elif job["kind"] in ("rebuild", "drift-check") and job["result"]:
            for board in job["result"]["boards"]:
                entries = text.count(board.get("products", board.get("checked")), "entry", "entries")
                wrong = f", {board['drifted']:,} wrong" if board.get("drifted") else ""
                lines.append([span(f"{board['board']:<26} ", "muted"), span(entries), span(wrong, "bad")])
        state, took = "cancelled" if job.get("cancelled") else job["state"], text.job_duration(job)
        caption(self.detail, f"Job {job['id']} · {state}", f"by {job['requestedBy']}" + (f" · {took}" if took else ""))
        self.detail.set_text(lines)

    def action_scheduled(self) -> None:
        self.with_scheduled = not self._showing_scheduled
        self.jobs.clear()
        self.pollers[0].start()

    @needs_operator
    async def action_void(self) -> None:
        job = self.jobs.selected
        tried = job["params"]["where"] if job and job["params"].get("dryRun") else {}
        await self.app.push_screen(void_form(self.app, tried))

    @needs_operator
    async def action_restore(self) -> None:
        job = self.jobs.selected
        if job and job["kind"] == "void" and not job["params"].get("dryRun"):
            await self.app.push_screen(Confirm(changes.restore(job)))
        else:
            self.notify("Select the void that you want to undo.", severity="warning")

    @needs_operator
    async def action_cancel(self) -> None:
        if (job := self.jobs.selected) and not job["finishedAt"]:
            await self.app.push_screen(Confirm(changes.cancel(job)))
        else:
            self.notify("Select a job that is waiting or running.", severity="warning")
