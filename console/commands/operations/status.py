"""`rankdeck status`."""

from typing import Any

import click

from console.commands.shared.base import api, command
from console.commands.shared.options import json_option
from console.commands.shared.output import facts, print_json, say, table
from console.formatting import text

Status = dict[str, Any]


def _ago(status: Status, instant: str) -> str:
    return f"{text.age(text.seconds_between(instant, status['now']))} ago"


def _summary(status: Status) -> dict[str, str | None]:
    """Returns the status's headline values. A value that is unavailable while a store is down is None."""
    events, rates, dedupe, drift, jobs = (status[name] for name in ("events", "rates", "dedupe", "drift", "jobs"))
    freshness = "stale" if status["stale"] else "live"
    age = "" if status["ageSeconds"] is None else f", complete as of {text.age(status['ageSeconds'])} ago"
    drifted = drift and (text.count(drift["drifted"], "entry", "entries") if drift["drifted"] else "none")
    return {
        "API": f"{api().address} as {status['role']}, {text.moment(status['now'])} {status['timezone'] or 'UTC'}",
        "Boards": freshness + age,
        "Stores": ", ".join(f"{store} {state}" for store, state in status["stores"].items()),
        "Events": events and ", ".join(f"{text.count(number)} {outcome}" for outcome, number in events.items()),
        "Rate": rates and f"{sum(rates.values()):,.1f} messages/s",
        "Lag": "unknown" if status["lag"] is None else text.count(status["lag"], "message"),
        "Lost": f"{text.count(lost, 'message')} that Kafka deleted unread"
        if (lost := status["deletedUnread"])
        else None,
        "Dedupe": dedupe and f"{text.count(dedupe['remembered'], 'id')}, kept {text.count(dedupe['keepDays'], 'day')}",
        "Dead letters": None if status["deadLetters"] is None else text.count(status["deadLetters"]),
        "Drift": drift and f"{drifted}{', repaired' * drift['repaired']}, checked {_ago(status, drift['at'])}",
        "Jobs": ", ".join(f"{number:,} {state}" for state, number in (jobs or {}).items() if number) or None,
    }


def _state(process: dict[str, Any]) -> str:
    return (text.assignment(process) or "alive") if process["alive"] else "silent"


def _show_details(status: Status) -> None:
    processes = [
        (p["role"], p["host"], p["pid"], f"{text.age(p['ageSeconds'])} ago", _state(p))
        for p in status["processes"] or []
    ]
    behind = [
        (p["topic"], p["partition"], text.count(p["lag"]), text.age(p["lagSeconds"]))
        for p in status["partitions"] or []
        if p["lag"]
    ]
    schedule = [(r["kind"], r["when"], text.moment(r["nextAt"])[5:], r["lastState"]) for r in status["schedule"]]
    for headings, rows in (
        (["Process", "Host~", ">Pid", ">Seen", "State"], processes),
        (["Topic~", ">Partition", ">Lag", ">Behind"], behind),
        (["Scheduled", "When~", "Next", "Last run"], schedule),
    ):
        if rows:
            say()
            table(headings, rows)


@command()
@json_option
def status(as_json: bool) -> None:
    """Show the counters, lag, stores, processes and schedule. Exits 1 if it lists a problem."""
    found = api().get("/admin/v1/status").data
    if as_json:
        print_json(found)
    else:
        facts(_summary(found))
        _show_details(found)
        say()
        for warning in found["warnings"]:
            say(f"Warning: {warning}", fg="yellow")
        for problem in found["problems"]:
            say(f"Problem: {problem}", fg="red")
        if not found["problems"]:
            say("No problems.", fg="green")
    click.get_current_context().exit(1 if found["problems"] else 0)
