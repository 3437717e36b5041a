"""Commands for finding, showing, changing and hiding products."""

from typing import Any

import click

from console.commands.shared.base import Group, api, command, given, read
from console.commands.shared.options import board_options, json_option, size_option
from console.commands.shared.output import facts, notice, print_json, say, table
from console.equivalents import hide_command
from console.formatting import text


@command()
@click.argument("words", metavar="TEXT", nargs=-1)
@click.option("--hidden", is_flag=True, help="Only hidden products; TEXT may then be left out.")
@board_options
@size_option
@json_option
def find(words: tuple[str, ...], hidden: bool, as_json: bool, **query: Any) -> None:
    """Find products by part of an id, a name or a brand, with their ranks on a board."""
    if not words and not hidden:
        raise click.UsageError("Give some text to find, or --hidden.")
    matches = read("/admin/v1/products", q=" ".join(words), hidden=hidden, **query).data
    if as_json:
        print_json(matches)
        return
    rows = [
        (
            text.why_unlisted(match) or text.count(match["rank"]),
            *(match[name] for name in ("productId", "productName", "brandName", "category")),
            text.score(match["score"]),
        )
        for match in matches
    ]
    table([">Rank", "Id~", "Product~", "Brand~", "Category~", ">Score"], rows, "No product matches.")


def _look_up(product: str) -> dict[str, Any]:
    item = read("/admin/v1/explain", productId=product).data
    if str(item["productId"]) != product.strip():
        notice(f"{product} is a variant of {item['productId']}, whose flags and details decide.")
    return item


def _set_hidden(products: tuple[str, ...], hidden: bool, as_json: bool) -> None:
    # Looked up first, because a mistyped id would otherwise be catalogued as a new product.
    items = list({item["productId"]: item for item in map(_look_up, dict.fromkeys(products))}.values())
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
            lack = "active" if not item["active"] else "in stock" if item["inStock"] is False else None
            say(f"Unhid {product}{f', which stays off the boards until it is {lack}' if lack else ''}.")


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
    """Show hidden products on the boards again. `rankdeck find --hidden` lists them."""
    _set_hidden(products, False, as_json)


@click.group("product", cls=Group)
def product_group() -> None:
    """Show or change one product of the catalogue. For many, see `rankdeck import products`."""


def _show(item: dict[str, Any]) -> None:
    say(" · ".join(filter(None, [item["productName"], str(item["productId"])])), bold=True)
    facts(
        {
            "Brand": item["brandName"],
            "Categories": " | ".join(item["categories"]) or None,
            "Price": None if item["price"] is None else text.number(item["price"]),
            "Before sale": None if item["compareAtPrice"] is None else text.number(item["compareAtPrice"]),
            "Picture": item["imageUrl"],
            "URL": item["url"],
            "Released": item["releasedAt"],
            "Variants": ", ".join(map(str, item["variants"])) or None,
            "State": text.why_unlisted(item) or ("active, in stock" if item["inStock"] else "active"),
        }
    )
    if item["attributes"]:
        say()
        table(["Attribute~", "Value~"], list(item["attributes"].items()))


@product_group.command()
@click.argument("product", metavar="ID")
@json_option
def show(product: str, as_json: bool) -> None:
    """Show a product's details and variants. For a variant, show its parent."""
    (print_json if as_json else _show)(_look_up(product))


def _read_attributes(_context: click.Context, _parameter: click.Parameter, words: tuple[str, ...]) -> Any:
    if wrong := [word for word in words if word and "=" not in word]:
        raise click.BadParameter(f"{wrong[0]!r} is not like gender=f")
    changes = {name: value or None for name, _, value in (word.partition("=") for word in words if word)}
    return ({"attributes": None} if "" in words else {}) | ({"attributeChanges": changes} if changes else {})


@product_group.command("set")
@click.argument("product", metavar="ID")
@click.option("--name", "productName")
@click.option("--brand", "brandName")
@click.option("--price", metavar="NUMBER")
@click.option("--compare-at-price", "compareAtPrice", metavar="NUMBER", help="The price before a sale.")
@click.option("--image-url", "imageUrl", metavar="URL")
@click.option("--url", metavar="URL", help="The product's page.")
@click.option("--in-stock", "inStock", metavar="true|false", help="With false, it is not listed.")
@click.option("--parent", "parentId", metavar="ID", help="Makes it a variant, whose counts go to that product.")
@click.option("--category", "categories", multiple=True, help="May be repeated. Replaces all of its categories.")
@click.option("--released", "releasedAt", metavar="DATE", help="As 2026-04-15.")
@click.option(
    "--attribute",
    "attributes",
    metavar="NAME=TEXT",
    multiple=True,
    callback=_read_attributes,
    help="May be repeated. Other attributes are kept. NAME= removes one, and '' removes all.",
)
@json_option
def set_fields(
    product: str, categories: tuple[str, ...], attributes: dict[str, Any], as_json: bool, **fields: Any
) -> None:
    """Create or change a product. Omitted fields are kept, and an empty value clears a field, as in --parent ''."""
    patch = {name: value or None for name, value in given(fields).items()} | attributes
    if categories:
        patch["categories"] = list(filter(None, categories))
    if not patch:
        raise click.UsageError("Give something to set, such as --parent ID.")
    done = api().call("PATCH", "/admin/v1/products", [{"productId": product, **patch}]).data
    if as_json:
        print_json(done)
    else:
        say(f"{'Created' if done['created'] else 'Changed' if done['changed'] else 'Nothing to change in'} {product}.")
