"""The commands that start jobs, and the one that lists them."""

from typing import Any

import click

from console.commands.shared import job_runner
from console.commands.shared.base import api, command, confirm, given, read, should_ask
from console.commands.shared.job_runner import job_options, run, timeout_option
from console.commands.shared.options import board_options, date_option, json_option, paging_options, yes_option
from console.commands.shared.output import facts, note_more, print_json, table
from console.equivalents import command_of_job
from console.formatting import text


@command()
@board_options
@job_options
def rebuild(no_wait: bool, timeout: float, as_json: bool, **board: Any) -> None:
    """Recompute a board from the ledger, verify it and swap it in. With no options, rebuild every live board."""
    run("rebuild", board, no_wait, timeout, as_json)


@command("carry-over")
@click.option("--date", metavar="DATE", help="The day to prepare. Default: tomorrow.")
@click.option("--rate", metavar="0..1", help="Override that day's carry-over rate, such as 0 after a sale.")
@job_options
def carry_over(date: str | None, rate: str | None, **waiting: Any) -> None:
    """Prepare a day's board from the days before it. Safe to repeat."""
    run("carry-over", {"date": date, "rate": rate}, **waiting)


@command()
@click.option("--period", type=click.Choice(["weekly", "monthly"], case_sensitive=False), help="Default: both.")
@date_option
@job_options
def aggregate(period: str | None, date: str | None, **waiting: Any) -> None:
    """Rewrite the top 100 in the mv_ tables. With no options: this week, this month, and past ones that changed."""
    run("aggregate", {"period": period, "date": date}, **waiting)


@command()
@click.option("--repair", is_flag=True, help="Also rebuild the boards that differ.")
@job_options
def drift(repair: bool, **waiting: Any) -> None:
    """Compare the live boards in Redis with the ledger. Exits 1 if they differed, even once repaired."""
    run("drift-check", {"repair": repair}, **waiting)


@command()
@click.option(
    "--from",
    "start",
    metavar="TIME",
    help="Occurred at or after, as 20260415, 2026-04-15 or '2026-04-15 10:00', in shop time.",
)
@click.option("--to", "end", metavar="TIME", help="Occurred before. A date means midnight at its start.")
@click.option("--product", metavar="ID", help="The productId. An order that contains it is voided entirely.")
@click.option("--user", metavar="ID", help="The userId or memberId, else the anonymousId or sessionId.")
@click.option("--anonymous", is_flag=True, help="Events without a user.")
@click.option("--order", metavar="ID", help="The orderId. Its cancellations are voided too.")
@click.option("--event", metavar="ID", help="The eventId.")
@click.option("--topic", help="The Kafka topic that the events came from.")
@click.option(
    "--import",
    "import_id",
    type=click.IntRange(1),
    metavar="ID",
    help="An id from `rankdeck imports`. Also reverts that import's changes to the catalogue.",
)
@click.option("--dry-run", is_flag=True, help="Only count them, and show the products and users most affected.")
@yes_option
@job_options
def void(dry_run: bool, yes: bool, no_wait: bool, timeout: float, as_json: bool, **chosen: Any) -> None:
    """Remove the retained events that match all the options from the counts. `rankdeck restore` undoes it.

    At a terminal it first shows a dry run and asks.
    """
    names = {"start": "from", "end": "to", "import_id": "importId"}
    names |= {option: f"{option}Id" for option in ("product", "user", "order", "event")}
    where = {names.get(option, option): value for option, value in given(chosen).items()}
    if not where:
        raise click.UsageError("Say which events, with --from, --to, --product, --user, --order or another option.")
    if not dry_run and should_ask(yes):
        preview = job_runner.wait(job_runner.submit("void", {"where": where, "dryRun": True}), timeout)
        if preview["state"] == "failed" or not text.has_effect(preview["result"]):
            job_runner.report_outcome(preview, as_json)
            return
        if not as_json:
            job_runner.show(preview)
        confirm(f"Void {text.affected(preview['result'])}?")
    run("void", {"where": where, "dryRun": dry_run}, no_wait, timeout, as_json)


@command()
@click.argument("job_id", type=click.IntRange(1))
@job_options
def restore(job_id: int, **waiting: Any) -> None:
    """Undo a void. If an event has been resent since, the resent copy is kept."""
    run("restore", {"jobId": job_id}, **waiting)


@command()
@click.argument("job_id", metavar="[ID]", type=click.IntRange(1), required=False)
@click.option("--cancel", is_flag=True, help="With an ID: stop the job. Work already done is kept.")
@click.option("--purge", is_flag=True, help="Delete what has expired now, as the schedule does.")
@click.option(
    "--before-upgrade",
    is_flag=True,
    help="With --purge: also the expired dead letters and audit entries from before the upgrade.",
)
@yes_option
@click.option("--wait/--no-wait", default=None, help="Wait for the job to finish. Default: only with --purge.")
@timeout_option
@click.option("--kind", help="Such as rebuild, drift-check or void.")
@click.option("--state", type=click.Choice(["queued", "running", "succeeded", "failed"], case_sensitive=False))
@click.option(
    "--scheduled/--requested", default=None, help="Only scheduled jobs, or only those that operators requested."
)
@paging_options
@json_option
def jobs(
    job_id: int | None,
    wait: bool | None,
    timeout: float,
    as_json: bool,
    cancel: bool,
    purge: bool,
    before_upgrade: bool,
    yes: bool,
    **query: Any,
) -> None:
    """List jobs, newest first; show or cancel one; or purge. Exits 1 if the job shown failed or found drift."""
    if before_upgrade and not purge:
        raise click.UsageError("--before-upgrade goes with --purge.")
    if purge and (job_id or cancel):
        raise click.UsageError("--purge starts a job, so it takes no ID and no --cancel.")
    if purge:
        if before_upgrade and should_ask(yes):
            confirm("Permanently delete the expired dead letters and audit entries from before the upgrade?")
        run("purge", {"beforeUpgrade": before_upgrade}, wait is False, timeout, as_json)
    elif job_id:
        _show_or_cancel(job_id, cancel, bool(wait), timeout, as_json)
    elif cancel or wait:
        raise click.UsageError(f"--{'cancel' if cancel else 'wait'} needs a job's ID.")
    else:
        _list(query, as_json)


def _show_or_cancel(job_id: int, cancel: bool, wait: bool, timeout: float, as_json: bool) -> None:
    path = f"/admin/v1/jobs/{job_id}"
    job = (api().call("POST", f"{path}/cancel") if cancel else read(path)).data
    job = job_runner.wait(job, timeout) if wait else job
    if not as_json:
        _show_origin(job)
    if cancel:  # a cancelled job is marked as failed, but the command succeeded
        (print_json if as_json else job_runner.show)(job)
    else:
        job_runner.report_outcome(job, as_json)


def _list(query: dict[str, Any], as_json: bool) -> None:
    listed, meta = read("/admin/v1/jobs", **query)
    if as_json:
        print_json(listed)
        return
    rows = [
        (job["id"], text.moment(job["createdAt"])[5:], job["kind"], job["requestedBy"], text.job_outcome(job))
        for job in listed
    ]
    table([">Id", "Asked", "Kind", "By~", "Outcome~"], rows, "No jobs here.")
    note_more(meta)


def _show_origin(job: dict[str, Any]) -> None:
    facts(
        {
            "Job": command_of_job(job) or job["kind"],
            "Asked": f"{text.moment(job['createdAt'])} by {job['requestedBy']}",
            "Took": text.job_duration(job),
            "Tries": job["tries"] if job.get("tries", 0) > 1 else None,
        }
    )
