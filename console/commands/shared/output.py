"""Prints results to standard output and notices to standard error. Users' text is never parsed as markup."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from console.formatting import text
from rankdeck.runtime.printable import UNPRINTABLE

UNLIMITED = 100_000  # columns, so that rows are never wrapped in a pipe


def say(line: str = "", **style: Any) -> None:
    click.secho(text.printable(line), **style)


def notice(line: str) -> None:
    click.echo(text.printable(line), err=True)


def print_json(value: object) -> None:
    """Prints JSON with non-ASCII text left readable and control characters escaped."""
    lines = json.dumps(value, indent=2, ensure_ascii=False).split("\n")
    click.echo("\n".join(UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", line) for line in lines))


def brief(value: object, most: int = 80) -> str:
    """Formats a value as one line, truncated to `most` characters."""
    line = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return line if len(line) <= most else line[: most - 1] + "…"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "", header: bool = True) -> None:
    """Prints a table. A heading that starts with `>` is right-aligned, and one that ends with `~` may wrap."""
    grid = Table(box=None, pad_edge=False, show_header=header)
    for heading in headings:
        figure, wraps = heading.startswith(">"), heading.endswith("~")
        grid.add_column(heading.strip(">~"), justify="right" if figure else "left", no_wrap=not wraps, overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else Text(text.printable(cell)) for cell in row))
    if not grid.rows:
        if empty:
            say(empty)
        return
    screen = Console(width=None if sys.stdout.isatty() else UNLIMITED)
    with screen.capture() as drawn:
        screen.print(grid)
    click.echo("\n".join(line.rstrip(" ") for line in drawn.get().rstrip("\n").split("\n")))


def facts(rows: Mapping[str, object]) -> None:
    """Prints labels and values, omitting values that are None."""
    shown = [(Text(name, "bold"), value) for name, value in rows.items() if value is not None]
    table(["", "~"], shown, header=False)


def versions_table(
    versions: Iterable[Mapping[str, Any]], noun: str, field: str, describe: Callable[[Any], str], empty: str = ""
) -> None:
    """Prints versions of formulas or shelves. `describe` formats each version's `field`."""
    rows = [
        (v["name"], v["version"], text.moment(v["changedAt"])[:16], v["changedBy"], describe(v[field]))
        for v in versions
    ]
    table([noun, ">Version", "Changed", "By~", f"{field.capitalize()}~"], rows, empty)


def moved(rank: int | None, previous: int | None, previous_ready: bool = True) -> Text:
    movement = text.movement(rank, previous, previous_ready)
    return Text(movement, {"▲": "green", "▼": "red", "n": "cyan"}.get(movement[:1], "dim"))


def note_more(meta: Mapping[str, Any]) -> None:
    pages = -(-meta["total"] // meta["size"])
    if meta["page"] < pages:
        notice(f"Page {meta['page']} of {pages:,}: --page {meta['page'] + 1} shows more.")
    elif meta["page"] > pages > 0:
        notice(f"The last page is {pages:,}.")


def note_stale(meta: Mapping[str, Any]) -> None:
    if meta["stale"]:
        since = f"events since {text.moment(meta['asOf'])}" if meta["asOf"] else "recent events"
        notice(f"This board is stale: {since} may be missing. `rankdeck status` says why.")
