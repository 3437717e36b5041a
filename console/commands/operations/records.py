"""Commands for looking up events, imports and the audit trail."""

from typing import Any

import click

from console.client import path_part
from console.commands.shared.base import command, read
from console.commands.shared.options import json_option, paging_options
from console.commands.shared.output import brief, facts, note_more, print_json, say, table
from console.formatting import text
from console.formatting.arguments import format_weights
from console.formatting.text import OUTCOMES


@command()
@click.argument("event_id", metavar="ID")
@json_option
def event(event_id: str, as_json: bool) -> None:
    """Show when an event was applied, and from where."""
    if not event_id:
        raise click.UsageError("ID is empty.")
    found = read(f"/admin/v1/events/{path_part(event_id)}").data
    if as_json:
        print_json(found)
        return
    has_origin = found["topic"] or found["importId"]
    facts(
        {
            "Event": found["eventId"],
            "Kind": found["kind"],
            "Occurred": text.moment(found["occurredAt"]),
            "Applied": text.moment(found["appliedAt"]),
            "From": text.origin(found) if has_origin else None,
            "User": found["userId"],
            "Order": found["orderId"],
        }
    )
    say()
    rows = [(line["productId"], text.count(line["quantity"]), text.number(line["amount"])) for line in found["lines"]]
    table(["Product~", ">Quantity", ">Amount"], rows)


@command()
@paging_options
@json_option
def imports(as_json: bool, **paging: int) -> None:
    """List the imports, newest first. `rankdeck void --import ID` undoes one."""
    runs, meta = read("/admin/v1/imports", **paging)
    if as_json:
        print_json(runs)
        return
    rows = [
        (
            run["importId"],
            text.moment(run["startedAt"])[:16],
            run["kind"],
            *(text.count(run[outcome]) for outcome in OUTCOMES),
            brief(", ".join(run["files"]), 200) + ("" if run["finishedAt"] else " (unfinished)"),
        )
        for run in runs
    ]
    titles = [">Id", "Started", "Of", *(f">{outcome.title()}" for outcome in OUTCOMES), "Files~"]
    table(titles, rows, "No imports here.")
    note_more(meta)


def _difference(change: dict[str, Any]) -> str:
    sides = [change[side] for side in ("before", "after") if change[side] not in (None, {})]
    if change["action"].endswith("-formula"):
        sides = list(map(format_weights, sides))
    return " → ".join(map(brief, sides))


@command()
@paging_options
@json_option
def audit(as_json: bool, **paging: int) -> None:
    """List who changed what, newest first. Long values are truncated, except with --json."""
    changes, meta = read("/admin/v1/audit", **paging)
    if as_json:
        print_json(changes)
        return
    rows = [
        (
            text.moment(change["at"])[5:],
            change["actor"],
            f"{change['action']} {change['target']}",
            _difference(change),
        )
        for change in changes
    ]
    table(["When", "Who~", "What~", "Change~"], rows, "No changes here.")
    note_more(meta)
