"""Finding products, and keeping them off the boards."""

from typing import Any

import click

from console import text
from console.commands.common import api, board_options, command, json_option, read, size_option
from console.commands.output import print_json, say, table
from console.equivalents import hide_command


@command()
@click.argument("words", metavar="TEXT", nargs=-1)
@click.option("--hidden", is_flag=True, help="Only hidden products; TEXT may then be left out.")
@board_options
@size_option
@json_option
def find(words: tuple[str, ...], hidden: bool, as_json: bool, **query: Any) -> None:
    """Find products by part of an id, a name or a brand, with their places on a board."""
    if not words and not hidden:
        raise click.UsageError("Give some text to find, or --hidden.")
    matches = read("/admin/v1/products", q=" ".join(words), hidden=hidden, **query).data
    if as_json:
        print_json(matches)
        return
    rows = [
        (
            "hidden" if match["hidden"] else text.count(match["rank"]) if match["active"] else "inactive",
            *(match[name] for name in ("productId", "productName", "brandName", "category")),
            text.score(match["score"]),
        )
        for match in matches
    ]
    table([">Rank", "Id~", "Product~", "Brand~", "Category~", ">Score"], rows, "No product matches.")


def _set_hidden(products: tuple[str, ...], hidden: bool, as_json: bool) -> None:
    # Looked up first, because a mistyped id would otherwise be catalogued as a new product.
    items = [read("/admin/v1/explain", productId=product).data for product in dict.fromkeys(products)]
    changing = [item["productId"] for item in items if item["hidden"] != hidden]
    if changing:
        api().call("PATCH", "/admin/v1/products", [{"productId": key, "hidden": hidden} for key in changing])
    if as_json:
        print_json([{"productId": i["productId"], "hidden": hidden, "changed": i["hidden"] != hidden} for i in items])
        return
    for item in items:
        product = " ".join(filter(None, [str(item["productId"]), item["productName"]]))
        if item["hidden"] == hidden:
            say(f"{product} is {'already' if hidden else 'not'} hidden.")
        elif hidden:
            say(f"Hid {product}. To undo: {hide_command(item['productId'], hidden=False)}")
        else:
            say(f"Unhid {product}{'' if item['active'] else ', which stays off the boards until it is active'}.")


@command()
@click.argument("products", metavar="ID...", nargs=-1, required=True)
@json_option
def hide(products: tuple[str, ...], as_json: bool) -> None:
    """Keep products off every board. Their events are still counted."""
    _set_hidden(products, True, as_json)


@command()
@click.argument("products", metavar="ID...", nargs=-1, required=True)
@json_option
def unhide(products: tuple[str, ...], as_json: bool) -> None:
    """Let hidden products back onto the boards. `rankdeck find --hidden` lists them."""
    _set_hidden(products, False, as_json)
