"""`rankdeck token`."""

from urllib.parse import quote

import click

from console.commands.shared.base import Group, api, read
from console.commands.shared.options import json_option
from console.commands.shared.output import print_json, say, table
from console.formatting import text


def _path(email: str) -> str:
    return f"/admin/v1/users/{quote(email, safe='')}/tokens"


@click.group(cls=Group)
def token() -> None:
    """Manage personal tokens: your own, or as an operator anyone's."""


@token.command("list")
@click.argument("email")
@json_option
def list_(email: str, as_json: bool) -> None:
    """List an account's tokens, newest first."""
    tokens = read(_path(email)).data
    if as_json:
        print_json(tokens)
    elif tokens:
        table(["Id", "Name~", "Created"], [(t["id"], t["name"], text.moment(t["createdAt"])) for t in tokens])
    else:
        say("This account has no tokens.")


@token.command()
@click.argument("email")
@click.argument("name")
def create(email: str, name: str) -> None:
    """Create a token with the account's role, and print it. It is shown only this once."""
    click.echo(api().call("POST", _path(email), {"name": name}).data["token"])


@token.command()
@click.argument("email")
@click.argument("token_id", metavar="ID")
def revoke(email: str, token_id: str) -> None:
    """Revoke a token, by the id that `list` shows."""
    revoked = api().call("DELETE", f"{_path(email)}/{quote(token_id, safe='')}").data
    say(f"Revoked the token {revoked['name']}.")
