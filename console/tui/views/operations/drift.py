"""The Drift view, which shows whether Redis matches the ledger."""

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from console.formatting import text
from console.tui import changes
from console.tui.dialogs.confirm import Confirm
from console.tui.remote import Json, Poller
from console.tui.view import View, needs_operator
from console.tui.views.common.board_table import name_cell
from console.tui.widgets.canvas import Canvas, caption
from console.tui.widgets.keys import key
from console.tui.widgets.lines import Line, facts, prose, span, verdict, wrap_all
from console.tui.widgets.table import Column, Listing, Table, actor, plain

NEVER_CHECKED = "No check has finished yet. `c` runs one."


def _found(drifted: int, repaired: bool) -> Line:
    if drifted and repaired:
        return [span(f"↻ {drifted:,} repaired", "gold")]
    return verdict(not drifted, f"{drifted:,} wrong" if drifted else "exact")


def _value(score: float | None, style: str) -> Line:
    return [span("absent" if score is None else text.number(score), style)]


def _fault(sample: Json) -> Line:
    if sample["redis"] is None or sample["ledger"] is None:
        return [span("missing" if sample["redis"] is None else "extra")]
    return [span("too high" if sample["redis"] > sample["ledger"] else "too low")]


BOARD_COLUMNS = (
    Column("Board", plain("board"), min_width=24),
    Column("Redis key", plain("key", "muted"), share=1, hide_below=84),
    Column("Entries", lambda row: [span(text.count(row["checked"]))], right=True),
    Column("Found", lambda row: _found(row["drifted"], row["repaired"]), min_width=9),
)
SAMPLE_COLUMNS = (
    Column("Product", name_cell, share=1),
    Column("Board", plain("board", "muted"), hide_below=72),
    Column("Redis", lambda row: _value(row["redis"], "bad"), right=True),
    Column("Ledger", lambda row: _value(row["ledger"], "good"), right=True),
    Column("Fault", _fault),
)


class DriftView(View):
    ABOUT = (
        "A check compares every entry of the live boards in Redis with the ledger, which is the source of truth. "
        "Scheduled checks repair what they find, and the aggregator publishes a key again as soon as it notices "
        "that someone changed its size, so the list of checks may show a fault that is already fixed."
    )
    BINDINGS = [
        key("c", "check", "Check now", "Check for drift now"),
        key("r", "repair", "Repair", "Check for drift and repair it"),
        key("a", "aggregate", "Refresh mv_ tables", "Refresh the mv_ tables"),
    ]

    def compose(self) -> ComposeResult:
        columns = (
            Column("", lambda job: [span(self.telemetry.clock(job["finishedAt"]), "muted")]),
            Column("", lambda job: _found(job["result"]["drifted"], job["result"]["repaired"])),
            Column("", actor("requestedBy"), share=1, hide_below=36),
        )
        self.checks = Table("Checks", columns, lambda job: job["id"], stays_on_top=True)
        self.boards = Listing("Live boards", BOARD_COLUMNS, lambda row: row["board"], id="checked")
        self.samples = Table("Differences", SAMPLE_COLUMNS, lambda row: (row["board"], row["productId"]))
        self.summary = Canvas(self._summary, "Redis against the ledger", id="verdict")
        self.tables = Canvas(self._tables, "mv_ tables written", id="tables")
        self.pollers = (Poller(self, self._load, self.checks.failed, seconds=3),)
        self.checks.needs_rows = self.pollers[0].start
        yield self.summary
        yield Horizontal(Vertical(self.checks, self.tables, id="side"), Vertical(self.boards, self.samples))

    def changed(self) -> None:
        self.checks.action_move(-self.checks.total)

    async def _load(self) -> None:
        await self.checks.load(self.remote, "/admin/v1/jobs", NEVER_CHECKED, kind="drift-check", state="succeeded")
        self._show_check()

    @on(Table.Moved)
    def _show_check(self) -> None:
        if (job := self.checks.selected) is None:
            self.boards.clear(NEVER_CHECKED)
            self.samples.clear("Entries that differ are listed here.")
            return
        result, when = job["result"], self.telemetry.clock(job["finishedAt"])
        self.boards.show([row | {"repaired": result["repaired"]} for row in result["boards"]])
        caption(self.boards, f"Live boards at {when}")
        self.samples.show(result["samples"], f"At {when} every entry in Redis equalled the ledger's.")
        listed = len(result["samples"])
        caption(self.samples, subtitle=f"{listed} of {result['drifted']:,}" if listed else "")

    def status_changed(self) -> None:
        self.summary.redraw()
        self.tables.redraw()

    def _summary(self, width: int, _: int) -> list[Line]:
        telemetry, status = self.telemetry, self.telemetry.status
        if not status.get("events"):
            return [[span(telemetry.why_unknown(), "muted")]]
        found = prose(NEVER_CHECKED, "muted")
        if check := status["drift"]:
            entries = f"{check['drifted']:,} of {text.count(check['checked'], 'entry', 'entries')}"
            if not check["drifted"]:
                found = verdict(True, f"No drift in {text.count(check['checked'], 'entry', 'entries')}")
            elif check["repaired"]:
                found = [span(f"↻ {entries} differed and were repaired", "gold")]
            else:
                found = verdict(False, f"{entries} differ") + prose(": `r` repairs them")
            found.append(span(f", checked {telemetry.ago(check['at'])}", "muted"))
        upcoming = next(run for run in status["schedule"] if run["kind"] == "drift-check")
        then = [
            span(f"Checked and repaired {upcoming['when']}; next at {telemetry.clock(upcoming['nextAt'])}", "muted")
        ]
        if repairs := (status["boards"] or {}).get("repairs"):
            others = f" (+{len(repairs) - 1} more)" * (len(repairs) > 1)
            when, edited = telemetry.ago(repairs[0]["at"]), repairs[0]["key"]
            then = [span(f"↻ Edited or evicted, and republished {when}: ", "gold"), span(edited + others)]
        return wrap_all([found, then], width)

    def _tables(self, width: int, _: int) -> list[Line]:
        aggregates = self.telemetry.status.get("aggregates")
        if not aggregates:
            return wrap_all([prose("Unknown." if aggregates is None else "Not yet: `a` fills them.", "muted")], width)
        return facts(((row["period"], [span(self.telemetry.ago(row["aggregatedAt"]))]) for row in aggregates), width)

    @needs_operator
    async def action_check(self) -> None:
        await self.app.push_screen(Confirm(changes.check_drift(repair=False)))

    @needs_operator
    async def action_repair(self) -> None:
        await self.app.push_screen(Confirm(changes.check_drift(repair=True)))

    @needs_operator
    async def action_aggregate(self) -> None:
        await self.app.push_screen(Confirm(changes.aggregate()))
