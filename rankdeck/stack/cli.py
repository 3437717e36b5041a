"""`rankdeck stack`."""

import json
import re

import click

from rankdeck.settings import load_settings
from rankdeck.stack import NAMES, Stack
from rankdeck.stack.files import say

chosen_servers = click.argument(
    "names", nargs=-1, type=click.Choice(NAMES), callback=lambda _context, _parameter, names: names or NAMES
)


@click.group()
def stack() -> None:
    """Start, stop or list the local MySQL, Redis and Kafka."""


@stack.command()
@chosen_servers
def up(names: tuple[str, ...]) -> None:
    """Start the servers that are not running, and wait until they answer."""
    Stack(load_settings().home).up(names)
    say(f"Running in the background: {', '.join(names)}. Stop with `rankdeck stack down`.")


@stack.command()
@chosen_servers
def down(names: tuple[str, ...]) -> None:
    """Stop the servers, keeping their data."""
    Stack(load_settings().home).down(names)


@stack.command()
@chosen_servers
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the passwords in its URLs.")
def status(names: tuple[str, ...], as_json: bool) -> None:
    """List each server's URL and process."""
    servers = Stack(load_settings().home)
    if as_json:
        click.echo(json.dumps({name: {"url": servers.url(name), "pid": servers.pid(name)} for name in names}, indent=2))
        return
    rows = [("SERVER", "STATE", "PID", "URL")]
    for name in names:
        pid, masked_url = servers.pid(name), re.sub(r":[^:@]+@", ":***@", servers.url(name))
        rows.append((name, "up" if pid else "down", str(pid or "-"), masked_url))
    for row in rows:
        click.echo("{:<8}{:<7}{:<9}{}".format(*row))
