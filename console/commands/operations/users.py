"""Commands for listing suspects, and for blocking or forgetting a user."""

from typing import Any

import click

from console.client import Refused, path_part
from console.commands.shared.base import api, command, confirm, read, should_ask
from console.commands.shared.job_runner import job_options, run
from console.commands.shared.options import json_option, paging_options, yes_option
from console.commands.shared.output import note_more, print_json, say, table
from console.equivalents import block_command, job_command
from console.formatting import text
from rankdeck.errors import RankdeckError
from rankdeck.rules.parsing.user_ids import short_user


def _block_path(user: str) -> str:
    if not user:
        raise click.UsageError("USER is empty.")
    return f"/admin/v1/blocks/{path_part(short_user(user))}"


def _suggested_command(suspect: dict[str, Any]) -> str:
    user, product = suspect["userId"], suspect["productId"]
    if suspect["kind"] == "person" and user is not None:
        return f"To block and void: {block_command(user)}"
    who = {"anonymous": suspect["kind"] == "person"} if user is None else {"userId": user}
    return f"To look closer: {job_command({'kind': 'void', 'where': {'productId': product} | who, 'dryRun': True})}"


@command()
@json_option
def suspects(as_json: bool) -> None:
    """List today's signs of manipulation or bad data: one person behind a top product, or a price far too high."""
    found = read("/admin/v1/suspects").data
    if as_json:
        print_json(found)
        return
    rows = [
        (s["productId"], s["productName"], s["userId"] or "(nobody)", text.count(s["events"]), text.suspect_reason(s))
        for s in found
    ]
    table(["Id~", "Product~", "User~", ">Events", "Why"], rows, "No suspects today.")
    for remedy in list(dict.fromkeys(map(_suggested_command, found)))[:5]:
        say(remedy)


@command()
@click.argument("user")
@click.option("--no-void", is_flag=True, help="Keep their earlier events in the counts.")
@yes_option
@job_options
def block(user: str, no_void: bool, yes: bool, no_wait: bool, timeout: float, as_json: bool) -> None:
    """Ignore a user's events from now on, and void their retained events."""
    path, user = _block_path(user), short_user(user)
    if should_ask(yes):
        confirm(f"Block {user}{'' if no_void else ', and void all their kept events'}?")
    blocked = api().call("PUT", path).data
    if not as_json:
        say(f"Blocked {user}. To undo: {block_command(user, blocked=False)}")
    if not no_void:
        try:
            run("void", {"where": {"userId": user}}, no_wait, timeout, as_json)
        except Refused as refusal:
            raise RankdeckError(f"{user} is blocked, but their earlier events may still count: {refusal}") from None
    elif as_json:
        print_json(blocked)


@command()
@click.argument("user")
@json_option
def unblock(user: str, as_json: bool) -> None:
    """Count a user's events again. `rankdeck restore` restores the events that the block voided."""
    unblocked = api().call("DELETE", _block_path(user)).data
    print_json(unblocked) if as_json else say(f"Unblocked {user}.")


@command()
@paging_options
@json_option
def blocks(as_json: bool, **query: Any) -> None:
    """List the blocked users, newest first."""
    listed, meta = read("/admin/v1/blocks", **query)
    if as_json:
        print_json(listed)
        return
    rows = [(each["userId"], text.moment(each["blockedAt"]), each["blockedBy"]) for each in listed]
    table(["User~", "Since", "By~"], rows, "Nobody is blocked.")
    note_more(meta)


@command()
@click.option("--user", metavar="ID", required=True, help="The userId, memberId, anonymousId or sessionId.")
@yes_option
@job_options
def forget(user: str, yes: bool, **waiting: Any) -> None:
    """Replace a user's id with a random pseudonym, and delete their block and dead letters. No count changes.

    It can't be undone.
    """
    if should_ask(yes):
        confirm(f"Permanently forget {user}?")
    run("forget", {"userId": user}, **waiting)
