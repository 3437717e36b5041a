"""The Pipeline view: throughput, lag and running processes."""

from itertools import pairwise

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from console.formatting import text
from console.formatting.text import OUTCOMES
from console.tui.chrome import warning_line
from console.tui.remote import Json
from console.tui.view import View
from console.tui.widgets.canvas import Canvas, caption
from console.tui.widgets.chart import meter, timeline
from console.tui.widgets.keys import key
from console.tui.widgets.lines import Line, facts, gap, joined, prose, span, verdict
from console.tui.widgets.scrolling import Pager
from console.tui.widgets.table import Column, Table, plain

STORES = {"mysql": "MySQL", "redis": "Redis", "kafka": "Kafka"}
ROLES = ("worker", "aggregator")


def _heartbeat(process: Json) -> Line:
    if process["pid"] is None:
        return verdict(False, "not running")
    age = text.age(process["ageSeconds"])
    return verdict(True, f"{age} ago") if process["alive"] else verdict(False, f"silent {age}")


PROCESS_COLUMNS = (
    Column("Role", plain("role")),
    Column("Host", plain("host", "muted"), share=1, hide_below=56),
    Column("Pid", plain("pid", "muted"), right=True),
    Column("Duty", lambda row: [span(text.assignment(row), "muted")] if row["alive"] else [], hide_below=48),
    Column("Heartbeat", _heartbeat, min_width=13),
)
PARTITION_COLUMNS = (
    Column("Topic", plain("topic"), share=1),
    Column("#", plain("partition", "muted"), right=True),
    Column("Read", lambda row: [span(text.count(row["offset"]), "muted")], right=True, hide_below=56),
    Column("Lag", lambda row: [span(text.count(row["lag"]), "gold" if row["lag"] else "")], right=True, min_width=5),
    Column("", lambda row: meter(row["share"], 8, "gold"), hide_below=60),
    Column("Behind", lambda row: [span(text.age(row["lagSeconds"]) if row["lag"] else text.NOTHING)], right=True),
)


class PipelineView(View):
    ABOUT = (
        "Workers read Kafka into the MySQL ledger, and the leading aggregator publishes the boards to Redis. "
        "Lag counts the messages that are in Kafka and not yet in the ledger: they are late, not lost."
    )
    BINDINGS = [key("tab", "app.focus_next", "Next panel")]

    def compose(self) -> ComposeResult:
        points = self.telemetry.points
        self.flow = Canvas(lambda width, height: timeline(points, OUTCOMES, width, height, "blue"), "Events/s")
        self.lag = Canvas(lambda width, height: timeline(points, ["lag"], width, height, "gold", min_scale=100), "Lag")
        self.partitions = Table("Partitions", PARTITION_COLUMNS, lambda row: (row["topic"], row["partition"]))
        self.processes = Table(
            "Processes", PROCESS_COLUMNS, lambda row: (row["role"], row["host"], row["pid"]), id="processes"
        )
        self.health = Pager(title="Health", id="health")
        yield Horizontal(self.flow, self.lag, id="charts")
        yield Horizontal(self.partitions, Vertical(self.processes, self.health), id="below")

    def status_changed(self) -> None:
        telemetry, status = self.telemetry, self.telemetry.status
        unknown = telemetry.why_unknown()
        caption(self.flow, f"Events/s · {text.count(telemetry.rate(*OUTCOMES))}")
        caption(self.lag, f"Lag · {self._lag_text()}")
        self.flow.redraw()
        self.lag.redraw()

        partitions = status.get("partitions")
        worst = max([100, *(row["lag"] for row in partitions or [])])
        rows = [row | {"share": row["lag"] / worst} for row in partitions or []]
        self.partitions.show(
            rows, unknown if partitions is None else "Kafka has none of the topics in RANKDECK_TOPICS."
        )

        processes = status.get("processes")
        absent = [role for role in ROLES if processes is not None and role not in {row["role"] for row in processes}]
        missing = [{"role": role, "host": "", "pid": None, "alive": False} for role in absent]
        self.processes.show([*missing, *sorted(processes or [], key=lambda row: not row["alive"])], unknown)

        self.health.empty = [span(unknown, "muted")]
        self.health.set_text(self._health(status) if status else [])

    def _lag_text(self) -> str:
        lag, earlier = self.telemetry.status.get("lag"), self.telemetry.series("lag")[-5:]
        if lag is None:
            return "unknown"
        steps = [after - before for before, after in pairwise(earlier)][-3:]
        trend = ""
        if lag and len(steps) == 3:
            trend = ", growing ▲" if min(steps) > 0 else ", shrinking ▼" if max(steps) < 0 else ""
        return text.count(lag, "message") + trend

    def _health(self, status: Json) -> list[Line]:
        stores = [verdict(state == "up", f"{STORES[name]} {state}") for name, state in status["stores"].items()]
        known = [("Boards", [span(f"complete as of {self.telemetry.clock(status['asOf'])}")])] if status["asOf"] else []
        if held := status["boards"]:
            used = f"{held['entries']:,} of {held['budget']:,} entries"
            known.append(("Redis", [span(f"{text.count(held['held'], 'board')}, {used}")]))
        if lost := status["deletedUnread"]:
            known.append(("Lost", [span(f"Kafka deleted {text.count(lost, 'message')} unread", "bold bad")]))
        known.append(("Version", [span(status["version"])]))
        problems = [[span("✗ ", "bold bad"), *prose(problem)] for problem in status["problems"]]
        warnings = map(warning_line, self.telemetry.warnings)
        return [joined(stores, gap()), *problems, *warnings, *facts(known, max(self.health.size.width - 1, 30))]
