"""`rankdeck dead-letters`."""

from typing import Any

import click

from console.commands.shared.base import Group, api, confirm, read, should_ask
from console.commands.shared.job_runner import job_options, run
from console.commands.shared.options import json_option, paging_options, yes_option
from console.commands.shared.output import brief, facts, note_more, print_json, say, table
from console.formatting import text
from rankdeck.errors import RankdeckError

LETTERS = "/admin/v1/dead-letters"

id_argument = click.argument("letter_id", metavar="[ID]", type=click.IntRange(1), required=False)
cause_option = click.option("--cause", help="A cause as `list` shows it, or any unique part of it.")


def _resolve_cause(part: str) -> str:
    causes = [entry["cause"] for entry in read(f"{LETTERS}/causes").data]
    matching = [part] if part in causes else [cause for cause in causes if part and part.lower() in cause.lower()]
    if len(matching) > 1:
        raise RankdeckError(f"--cause {part!r} could be any of: {', '.join(map(repr, matching))}")
    return matching[0] if matching else part


def _show_letter(letter: dict[str, Any]) -> None:
    origin, size = text.origin(letter), text.count(letter["bytes"], "byte")
    facts({"Reason": letter["reason"], "Rejected": text.moment(letter["at"]), "From": origin, "Size": size})
    say(text.PAYLOAD_WITHHELD if letter["payload"] is None else letter["payload"])


@click.group("dead-letters", cls=Group)
def dead_letters() -> None:
    """List, replay or discard the messages that were rejected."""


@dead_letters.command("list")
@id_argument
@cause_option
@paging_options
@json_option
def list_(letter_id: int | None, cause: str | None, as_json: bool, **paging: int) -> None:
    """List the causes and the newest dead letters, or show one in full."""
    if letter_id:
        (print_json if as_json else _show_letter)(read(f"{LETTERS}/{letter_id}").data)
        return
    letters, meta = read(LETTERS, cause=cause and _resolve_cause(cause), **paging)
    if as_json:
        print_json(letters)
        return
    if letters and cause is None:
        table([">Letters", "Cause~"], [(text.count(c["letters"]), c["cause"]) for c in read(f"{LETTERS}/causes").data])
        say()
    rows = [(row["id"], text.moment(row["at"])[5:], row["reason"], brief(row["payload"], 60)) for row in letters]
    table([">Id", "Rejected", "Reason~", "Payload~"], rows, "No dead letters here.")
    note_more(meta)


@dead_letters.command()
@job_options
def replay(**waiting: Any) -> None:
    """Process all dead letters again with the current settings.

    Messages that are now valid are counted and removed from the list.
    """
    run("replay-dead-letters", {}, **waiting)


@dead_letters.command()
@id_argument
@cause_option
@click.option("--all", "everything", is_flag=True, help="Every dead letter.")
@yes_option
@json_option
def discard(letter_id: int | None, cause: str | None, everything: bool, yes: bool, as_json: bool) -> None:
    """Permanently delete one dead letter, all with a given cause, or all."""
    if [letter_id is not None, cause is not None, everything].count(True) != 1 or cause == "":
        raise click.UsageError("Give one of ID, --cause and --all.")
    cause = cause and _resolve_cause(cause)
    if not letter_id and should_ask(yes) and (total := read(LETTERS, cause=cause, size=1).meta["total"]):
        confirm(f"Permanently discard {text.count(total, 'dead letter')}{f' ({cause})' if cause else ''}?")
    result = api().call("DELETE", f"{LETTERS}/{letter_id}" if letter_id else LETTERS, cause=cause).data
    if as_json:
        print_json(result)
    else:
        say(f"Discarded {text.count(result['discarded'], 'dead letter')}.")
