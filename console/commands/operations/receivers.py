"""`rankdeck receiver`."""

import sys
from urllib.parse import quote

import click

from console.commands.shared.base import Group, api, read
from console.commands.shared.options import json_option
from console.commands.shared.output import print_json, say, table

RECEIVERS = "/admin/v1/notifications"


@click.group(cls=Group)
def receiver() -> None:
    """Choose where notifications are sent."""


@receiver.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the receivers. Their URLs are secrets, and are not shown."""
    found = read(RECEIVERS).data
    if as_json:
        print_json(found)
    elif found["receivers"]:
        table(["Id", "Service~"], [(each["id"], each["service"] or "unusable") for each in found["receivers"]])
    else:
        say("No receiver is set: rankdeck receiver add URL")


@receiver.command()
@click.argument("url")
def add(url: str) -> None:
    """Add an Apprise URL, or a chat service's webhook address. With - as the URL, read it from standard input."""
    added = api().call("POST", RECEIVERS, {"url": sys.stdin.readline() if url == "-" else url}).data
    say(f"Added the {added['service']} receiver {added['id']}.")


@receiver.command()
@click.argument("receiver_id", metavar="ID")
def remove(receiver_id: str) -> None:
    """Remove a receiver, by the id that `list` shows."""
    removed = api().call("DELETE", f"{RECEIVERS}/{quote(receiver_id, safe='')}").data
    say(f"Removed the receiver {removed['id']}.")
