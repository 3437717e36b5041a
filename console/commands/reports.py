"""`rankdeck report`."""

from collections.abc import Iterator
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import click
from rich.text import Text

from console import text
from console.client import Reply
from console.commands.common import api, check_one_output, command, csv_option, json_option, paging_options
from console.commands.output import note_more, print_json, say, table
from console.export import PAGE_SIZE, STANDARD_OUTPUT, patiently, write_csv
from rankdeck.rules.periods import Span
from rankdeck.rules.report_terms import GROUPINGS, REPORTED

MOVERS_SHOWN = 5
PATIENCE_SECONDS = 600  # a year of a large shop takes minutes
IN_ROWS = ("views", "buyers", "units", "revenue")

Json = dict[str, Any]


def _read(query: Json, **more: object) -> Reply:
    return patiently(lambda: api().get("/admin/v1/report", **query | more), PATIENCE_SECONDS)


def _last_week() -> Json:
    """On the shop's clock, which may not be this machine's."""
    today = datetime.fromisoformat(api().get("/admin/v1/status").data["now"]).date()
    week = Span.containing("weekly", today).previous
    return {"from": str(week.first), "to": str(week.last)}


@command()
@click.option("--last-week", is_flag=True, help="Monday to Sunday of the week before this one. The default.")
@click.option("--from", metavar="DATE", help="The first day, as 2026-04-13.")
@click.option("--to", metavar="DATE", help="The last day, which is included.")
@click.option("--by", type=click.Choice(GROUPINGS, case_sensitive=False), default="product", show_default=True)
@click.option("--sort", type=click.Choice(list(REPORTED), case_sensitive=False), default="revenue", show_default=True)
@paging_options
@csv_option("every row")
@json_option
def report(last_week: bool, file: Path | None, as_json: bool, **query: Any) -> None:
    """Show what was viewed and sold, against the range just before, with the top movers."""
    check_one_output(file, as_json)
    if query["from"] is None and query["to"] is None:
        query |= _last_week()
    elif last_week:
        raise click.UsageError("--last-week takes the place of --from and --to.")
    if file:
        _export(query, file, as_json)
        return
    rows, meta = _read(query)
    if as_json:
        print_json({"meta": meta, "data": rows})
        return
    before = text.dates({"from": meta["previousFrom"], "to": meta["previousTo"]})
    say(f"Report · {text.dates(meta)} · against {before}", bold=True)
    if not meta["total"]:
        say("Nothing was counted on these days: try another --from and --to.")
        return
    _show_totals(meta["totals"])
    _show_rows(rows, meta)
    if meta["page"] == 1:
        _show_movers(query, meta)
    note_more(meta)


def _figure(field: str, value: float, with_cents: bool) -> str:
    return f"{value:,.2f}" if with_cents and field == "revenue" else text.count(value)


def _has_cents(totals: Json) -> bool:
    return bool(totals["revenue"] % 1 or totals["previous"]["revenue"] % 1)


def _change(row: Json, field: str) -> Text:
    now, before = row[field], row["previous"][field]
    if now == before:
        return Text("=", "dim")
    return Text(f"{now / before - 1:+,.0%}" if before > 0 else text.NOTHING, "green" if now > before else "red")


def _comparison(row: Json, field: str, totals: Json) -> list[object]:
    figures = (_figure(field, each[field], _has_cents(totals)) for each in (row, row["previous"]))
    return [*figures, _change(row, field)]


def _heading(field: str) -> str:
    return f">{REPORTED[field].label.capitalize()}"


def _name_headings(by: str) -> list[str]:
    return ["Id~", "Product~"] if by == "product" else [f"{by.capitalize()}~"]


def _names(row: Json, by: str) -> list[object]:
    return [row["key"], row["name"]] if by == "product" else [row["name"] or f"(no {by})"]


def _show_totals(totals: Json) -> None:
    say()
    counted = [field for field in REPORTED if totals[field] or totals["previous"][field]]
    rows = [(_heading(field)[1:], *_comparison(totals, field, totals)) for field in counted]
    table(["In all", ">Now", ">Before", ">Change"], rows)


def _show_rows(rows: list[Json], meta: Json) -> None:
    by, sort, totals = meta["by"], meta["sort"], meta["totals"]
    others = [field for field in IN_ROWS if field != sort and totals[field]]
    say()
    table(
        [*_name_headings(by), *map(_heading, [*others, sort]), ">Before", ">Change"],
        [
            [
                *_names(row, by),
                *(_figure(f, row[f], _has_cents(totals)) for f in others),
                *_comparison(row, sort, totals),
            ]
            for row in rows
        ],
    )


def _show_movers(query: Json, meta: Json) -> None:
    by, sort, totals = meta["by"], meta["sort"], meta["totals"]
    for way in ("up", "down"):
        if rows := _read(query, movers=way, size=MOVERS_SHOWN).data:
            say()
            say(f"Top movers, {way}", bold=True)
            table(
                [*_name_headings(by), _heading(sort), ">Before", ">Change"],
                [[*_names(row, by), *_comparison(row, sort, totals)] for row in rows],
            )


def _every_row(query: Json) -> Iterator[Json]:
    for page in count(1):
        rows, meta = _read(query, page=page, size=PAGE_SIZE)
        yield from rows
        if page * PAGE_SIZE >= meta["total"]:
            return


def _export(query: Json, file: Path, as_json: bool) -> None:
    headings = ["key", "name", *REPORTED, *(f"previous{field[0].upper()}{field[1:]}" for field in REPORTED)]
    rows = {  # by key, since under traffic a row may come on two pages
        row["key"]: [row["key"], row["name"], *(each[field] for each in (row, row["previous"]) for field in REPORTED)]
        for row in _every_row(query)
    }
    write_csv(file, [headings, *rows.values()])
    if as_json:
        print_json({"file": str(file), "rows": len(rows)})
    elif file != STANDARD_OUTPUT:
        say(f"Wrote {text.count(len(rows), 'row')} to {file}")
