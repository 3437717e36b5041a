"""Submits a job, waits for it and prints its outcome."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from console.client import Refused, Unreachable, is_transient
from console.commands.shared.backtest_output import show_backtest
from console.commands.shared.base import api, given
from console.commands.shared.options import combine_options, json_option
from console.commands.shared.output import notice, print_json, say, table
from console.formatting import text
from rankdeck.errors import RankdeckError

POLL_SECONDS = 0.2
OUTAGE_SECONDS = 60
STALL_SECONDS = 3

Job = dict[str, Any]

timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=600,
    metavar="SECONDS",
    help="Stop waiting after this long; the job keeps running. Default: 600.",
)
job_options = combine_options(
    click.option("--no-wait", is_flag=True, help="Only queue the job."), timeout_option, json_option
)


def submit(kind: str, params: Mapping[str, Any]) -> Job:
    """Queues a job. It is never retried, since a request whose response was lost may have been accepted."""
    return api().call("POST", "/admin/v1/jobs", {"kind": kind, **given(dict(params))}).data


def _no_aggregator() -> bool:
    with suppress(Refused, Unreachable):
        processes = api().get("/admin/v1/status").data["processes"]
        return processes is not None and not any(p["role"] == "aggregator" and p["alive"] for p in processes)
    return False


def _poll_job(job: Job, answered_at: float) -> Job | None:
    """Fetches the job's current state. Returns None during a brief outage of the API or MySQL."""
    try:
        return api().get(f"/admin/v1/jobs/{job['id']}").data
    except (Unreachable, Refused) as error:
        if not is_transient(error) or time.monotonic() - answered_at > OUTAGE_SECONDS:
            raise RankdeckError(f"{error}; {_still_running_hint(job)}") from None
    return None


def _still_running_hint(job: Job) -> str:
    return f"job {job['id']} is not cancelled: `rankdeck jobs {job['id']} --wait` follows it"


def wait(job: Job, timeout: float) -> Job:
    screen = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    started = answered_at = checked_at = time.monotonic()
    warned = False
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task("", total=1)
        try:
            while not job["finishedAt"]:
                if time.monotonic() - started > timeout:
                    reason = ", because no aggregator is running" if _no_aggregator() else ""
                    raise RankdeckError(f"still {job['state']} after {timeout:g} s{reason}; {_still_running_hint(job)}")
                time.sleep(POLL_SECONDS)
                if latest := _poll_job(job, answered_at):
                    job, answered_at = latest, time.monotonic()
                state = job["state"] if latest else "waiting for the API"
                bar.update(task, completed=job["progress"], description=f"Job {job['id']}, {job['kind']}: {state}")
                if latest and not warned and not job["finishedAt"] and answered_at - checked_at > STALL_SECONDS:
                    warned, checked_at = _no_aggregator(), answered_at
                    if warned:
                        message = (
                            f"Job {job['id']} waits, because no aggregator is running: start `rankdeck aggregator`."
                        )
                        screen.out(message, highlight=False)
        except KeyboardInterrupt:
            raise RankdeckError(f"interrupted; {_still_running_hint(job)}") from None
    return job


def _show_drift(job: Job) -> None:
    rows = [
        (s["board"], s["productId"], s["productName"], text.number(s["redis"]), text.number(s["ledger"]))
        for s in job["result"]["samples"]
    ]
    table(["Board", "Id~", "Product~", ">Redis", ">Ledger"], rows)
    if job["result"]["drifted"] and not job["result"]["repaired"]:
        say("To repair: rankdeck drift --repair")


def _show_void(job: Job) -> None:
    result = job["result"]
    products = [(text.count(p["events"]), p["productId"], p["productName"]) for p in result["products"]]
    table([">Events", "Id~", "Product~"], products)
    users = [*result["users"], {"events": result.get("anonymous"), "userId": "(anonymous)"}]
    table([">Events", "User~"], [(text.count(user["events"]), user["userId"]) for user in users if user["events"]])
    if text.has_effect(result) and not job["params"].get("dryRun"):
        say(f"To undo: rankdeck restore {job['id']}")


DETAILS = {"drift-check": _show_drift, "void": _show_void, "backtest": show_backtest}


def show(job: Job) -> None:
    say(f"{text.job_outcome(job)} (job {job['id']})", bold=True)
    if job["result"] and (details := DETAILS.get(job["kind"])):
        details(job)


def report_outcome(job: Job, as_json: bool) -> None:
    """Prints the job, and exits 1 if it failed or found drift."""
    if as_json:
        print_json(job)
    else:
        show(job)
    if not job["finishedAt"] and _no_aggregator():
        notice("No aggregator is running, so it stays queued: start `rankdeck aggregator`.")
    if job["state"] == "failed" or (job["result"] or {}).get("drifted"):
        click.get_current_context().exit(1)


def run(kind: str, params: Mapping[str, Any], no_wait: bool, timeout: float, as_json: bool) -> None:
    job = submit(kind, params)
    report_outcome(job if no_wait else wait(job, timeout), as_json)
