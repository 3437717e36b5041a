"""Reading the boards: top, explain, history and segments."""

from pathlib import Path
from typing import Any

import click

from console import text
from console.commands.common import api, board_options, command, formula_option, json_option, paging_options, read
from console.commands.output import facts, moved, note_more, note_stale, print_json, say, table
from console.export import board_page, export_board, has_movement
from rankdeck.rules.counts import COUNTS

BAR_WIDTH = 20
# A count's field and heading. Order lines are left to --json: beside the units they say little.
HOURLY_COUNTS = {c.field: c.label.capitalize() for c in COUNTS if c.field and c.field != "orderLines"}


def title(meta: dict[str, Any], query: dict[str, Any]) -> str:
    formula = meta["formula"] if meta["formula"] != "default" else None
    return " · ".join(filter(None, [text.board_title(meta), formula, query["category"], query["brand"]]))


@command()
@board_options
@paging_options
@click.option("--csv", "file", type=click.Path(dir_okay=False, path_type=Path), help="Write the whole board there.")
@json_option
def top(page: int, size: int, file: Path | None, as_json: bool, **board: Any) -> None:
    """Show a page of a board, with each product's movement since the period before."""
    if file:
        products, meta = export_board(api(), board, file)
        if as_json:
            print_json({"file": str(file), "products": products, "stale": meta["stale"]})
        else:
            say(f"Wrote {text.count(products, 'product')} of {title(meta, board)} to {file}")
    else:
        items, meta = board_page(api(), board | {"page": page, "size": size})
        if as_json:
            print_json({"meta": meta, "data": items})
        else:
            _show_page(items, meta, board)
    note_stale(meta)


def _show_page(items: list[dict[str, Any]], meta: dict[str, Any], board: dict[str, Any]) -> None:
    say(f"{title(meta, board)} · {text.count(meta['total'], 'product')}", bold=True)
    comparable = has_movement(items)  # or else the period before is empty or not ready, and `new` would say nothing
    rows = [
        (
            item["rank"],
            moved(item["rank"], item["previousRank"]) if comparable else "",
            *(item[name] for name in ("productId", "productName", "brandName")),
            text.score(item["score"]),
        )
        for item in items
    ]
    table([">Rank", "Move", "Id~", "Product~", "Brand~", ">Score"], rows)
    if not meta["total"]:
        narrowed = board["category"] or board["brand"]
        hint = "`rankdeck segments` lists the categories and brands" if narrowed else "try another --date or --period"
        say(f"No product has a score here: {hint}.")
    elif not items:
        note_more(meta)


def _standing(item: dict[str, Any], meta: dict[str, Any]) -> str:
    if item["rank"]:
        before = f", and {item['previousRank']:,} the period before" if item["previousRank"] else ""
        return f"{item['rank']:,} of {meta['total']:,}{before}"
    if item["hidden"] or not item["active"]:
        return f"none: it is {'hidden' if item['hidden'] else 'not active'}"
    return "not on this board" if meta["total"] is not None else "unknown: the board is not ready"


@command()
@click.argument("product", metavar="ID")
@board_options
@json_option
def explain(product: str, as_json: bool, **board: Any) -> None:
    """Show the parts that add up to a product's score."""
    item, meta = read("/admin/v1/explain", productId=product, **board)
    if as_json:
        print_json(item)
    else:
        labels = [item["productName"], str(item["productId"]), item["brandName"], item["category"]]
        say(" · ".join(filter(None, labels)), bold=True)
        facts({"Board": title(meta, board), "Rank": _standing(item, meta)})
        say()
        rows = [
            (text.part_name(part), *(text.number(part[name]) for name in ("count", "weight", "points")))
            for part in item["parts"]
        ]
        table(["Part", ">Count", ">Weight", ">Points"], [*rows, ("score", "", "", text.number(item["score"]))])
    note_stale(meta)


@command()
@click.argument("product", metavar="ID")
@click.option("--hours", type=click.IntRange(1, 744), default=24, show_default=True, help="How many.")
@click.option("--date", metavar="DATE", help="The day of the last hour. Default: today.")
@click.option("--hour", type=click.IntRange(0, 23), help="The last hour. Default: this hour today, else 23.")
@formula_option
@json_option
def history(product: str, as_json: bool, **query: Any) -> None:
    """Show a product's counts and score, hour by hour."""
    item = read("/admin/v1/explain", productId=product).data  # an unknown id is an error, not a day of zeros
    hours = read("/admin/v1/history", productId=product, **query).data
    if as_json:
        print_json(hours)
        return
    say(text.product_name(item), bold=True)
    peak = max(hour["score"] for hour in hours)
    rows = [
        (
            text.moment(hour["at"])[5:16],
            *(text.number(hour.get(field)) for field in HOURLY_COUNTS),
            text.score(hour["score"]),
            "█" * round(BAR_WIDTH * hour["score"] / peak) if peak > 0 else "",
        )
        for hour in hours
    ]
    table(["Hour", *(f">{heading}" for heading in HOURLY_COUNTS.values()), ">Score", "~"], rows)


@command()
@json_option
def segments(as_json: bool) -> None:
    """List the categories and brands that --category and --brand take."""
    found = read("/api/v1/segments").data
    if as_json:
        print_json(found)
        return
    for heading, key in (("Category", "categories"), ("Brand", "brands")):
        rows = [(label["name"], text.count(label["products"])) for label in found[key]]
        table([f"{heading}~", ">Products"], rows, f"The catalogue has no {key}: see `rankdeck import products`.")
        if key == "categories":
            say()
