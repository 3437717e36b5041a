"""`rankdeck shelf`."""

from datetime import datetime
from typing import Any, BinaryIO

import click

from console.client import Refused, path_part, with_retries
from console.commands.merchandising.results import experiment, results
from console.commands.shared.base import Group, api, given, read
from console.commands.shared.options import combine_options, json_option, paging_options
from console.commands.shared.output import note_more, note_stale, notice, print_json, say, table, versions_table
from console.equivalents import command
from console.formatting import text
from console.formatting.shelf_rules import (
    BOOST_CONDITIONS,
    RULES,
    apply_arguments,
    boost_where,
    format_boost,
    format_rules,
    has_conditions,
    read_rules_file,
)
from rankdeck.errors import RankdeckError

SHELVES = "/admin/v1/shelves"

Json = dict[str, Any]


def _check_name(_context: click.Context, _parameter: click.Parameter, name: str) -> str:
    if not name or "=" in name or "/" in name:
        raise click.BadParameter("the shelf's name comes first, as in `rankdeck shelf set home size=8`")
    return name


def _joined(_context: click.Context, _parameter: click.Parameter, ids: tuple[str, ...]) -> str | None:
    return ",".join(ids) or None


name_argument = click.argument("name", callback=_check_name)
product_argument = click.argument("product", metavar="ID", type=str.strip)
filter_options = combine_options(
    click.option("--category", help="Filter it, as on that category's page."),
    click.option("--brand", help="Filter it, as on that brand's page."),
    click.option("--country", help="As shoppers in that country see it: a code or an English name."),
    click.option(
        "--with", "with", metavar="ID", multiple=True, callback=_joined, help="The page's or cart's products."
    ),
    click.option("--exclude", metavar="ID", multiple=True, callback=_joined, help="Products to leave out."),
    click.option("--size", type=click.IntRange(1), help="Override its number of slots."),
)
at_option = click.option(
    "--at", metavar="TIME", help="Apply the pins, boosts and newness of that moment, in shop time."
)


def _path(name: str) -> str:
    return f"{SHELVES}/{path_part(name)}"


def _stored(name: str) -> Json | None:
    try:
        return read(_path(name)).data
    except Refused as refusal:
        if refusal.status != 404:
            raise
    return None


def _show_versions(versions: list[Json]) -> None:
    empty = "There is no shelf yet: `rankdeck shelf set NAME` makes one."
    versions_table(versions, "Shelf", "rules", format_rules, empty)


def _show_items(title: str, items: list[Json], meta: Json, filters: Json, as_json: bool) -> None:
    if as_json:
        print_json({"meta": meta, "data": items})
    else:
        formula = [meta["formula"]] if meta["formula"] != "default" else []
        page = [value if name in ("category", "brand") else f"{name} {value}" for name, value in given(filters).items()]
        say(" · ".join([title, meta["period"], *formula, *page]), bold=True)
        columns = "slot", "reason", "productId", "productName", "brandName", "label"
        rows = [(*map(item.get, columns), text.score(item["score"])) for item in items]
        empty = "It is empty. `rankdeck shelf why` tells what keeps a product out."
        table([">Slot", "Why", "Id~", "Product~", "Brand~", "Label~", ">Score"], rows, empty)
    note_stale(meta)


def _preview(name: str, rules: Json, filters: Json, as_json: bool) -> None:
    items, meta = with_retries(lambda: api().call("POST", f"{SHELVES}/preview", rules, **filters))
    _show_items(f"{name} · preview", items, meta, filters, as_json)
    if warning := meta.get("warning"):
        notice(warning)


def _report(name: str, before: Json | None, after: Json, as_json: bool) -> None:
    if as_json:
        print_json(after)
    elif before and before["version"] == after["version"]:
        say(f"{name} already has these rules.")
    else:
        say(f"{name}, version {after['version']}: {format_rules(after['rules'])}", bold=True)
        undo = ("set", name, "--version", before["version"]) if before else ("delete", name)
        say(f"To undo: {command('shelf', *undo)}")


def _save(name: str, before: Json | None, rules: object, as_json: bool) -> None:
    """Saves the rules. The API rejects them if the shelf has changed since it was read, so no update is lost."""
    after = api().call("PUT", _path(name), rules, ifVersion=before["version"] if before else 0).data
    _report(name, before, after, as_json)
    for kind in ("pins", "boosts"):
        for rule in after["rules"][kind]:
            is_new, until = not before or rule not in before["rules"][kind], rule.get("until")
            if is_new and until and datetime.fromisoformat(until) <= datetime.fromisoformat(after["changedAt"]):
                notice(f"This {kind[:-1]} ended at {text.moment(until)}, so it has no effect.")


def _warn_if_pin_hidden(product: str) -> None:
    """Warns if the pin may not show. It is still saved, since a campaign may be set up before its product."""
    try:
        item = read("/admin/v1/explain", productId=product).data
    except Refused as refusal:
        if refusal.status == 404:
            notice(f"{product} is not in the catalogue, and has no events. Check its id: its slot would have no name.")
    else:
        if why := text.why_unlisted(item):
            notice(f"{item['productId']} is {why}, so its pin does not show.")


def _rules_of_version(name: str, version: int) -> Json:
    newest = read(f"{_path(name)}/versions", size=1).data[0]["version"]
    if version <= newest:
        (found,) = read(f"{_path(name)}/versions", size=1, page=newest - version + 1).data
        if found["version"] == version and found["rules"]:
            return found["rules"]
    raise RankdeckError(f"{name} has no rules as version {version}: see `{command('shelf', 'history', name)}`")


@click.group(cls=Group)
def shelf() -> None:
    """List, try and change the shelves: boards with filters, pins and fill, ready for a page."""


shelf.add_command(results)
shelf.add_command(experiment)


@shelf.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the current shelves."""
    (print_json if as_json else _show_versions)(read(SHELVES).data)


@shelf.command()
@name_argument
@filter_options
@at_option
@click.option("--rules", is_flag=True, help="Print its rules instead, as the JSON that `set --file` takes.")
@json_option
def show(name: str, rules: bool, as_json: bool, **filters: str) -> None:
    """Show a shelf as shoppers see it now, or preview it --at another time."""
    if rules:
        print_json(read(_path(name)).data["rules"])
    elif filters["at"]:
        _preview(name, read(_path(name)).data["rules"], filters, as_json)
    else:
        _show_items(name, *read(f"/api/v1/shelves/{path_part(name)}", **filters), filters, as_json)


@shelf.command("set", epilog=f"The rules are {', '.join(RULES)}.")
@name_argument
@click.argument("words", metavar="[RULE=VALUE]...", nargs=-1)
@click.option("--file", type=click.File("rb"), help="Start from the rules in this JSON file, or - for standard input.")
@click.option("--version", type=click.IntRange(1), help="Start from the rules of this earlier version.")
@click.option("--preview", is_flag=True, help="Show what it would hold, and change nothing.")
@filter_options
@at_option
@json_option
def set_(
    name: str,
    words: tuple[str, ...],
    file: BinaryIO | None,
    version: int | None,
    preview: bool,
    as_json: bool,
    **filters: str,
) -> None:
    """Create a shelf, or change some of its rules and keep the others.

    Repeat a rule for each value of a list, or give it no value to clear it:

    \b
      size=8 where.brand=Aro where.brand=Nol where.maxPrice=
      except.attributes.gender=m fill=30d fill=30d,parent
    """
    if file and version:
        raise click.UsageError("give --file or --version, not both")
    if given(filters) and not preview:
        options = " and ".join(f"--{option}" for option in given(filters))
        raise click.UsageError(f"{options} can only go with --preview; rules are like size=8 or where.category=Shoes")
    before = _stored(name)
    start = (
        read_rules_file(file)
        if file
        else _rules_of_version(name, version)
        if version
        else before["rules"]
        if before
        else {}
    )
    rules = apply_arguments(start, words)
    if preview:
        _preview(name, rules, filters, as_json)
    else:
        _save(name, before, rules, as_json)


@shelf.command()
@name_argument
@product_argument
@click.option("--slot", type=click.IntRange(1), default=1, show_default=True, help="The slot, starting at 1.")
@click.option("--from", "start", metavar="TIME", help="As 2026-11-27T00:00, in shop time. Default: now.")
@click.option("--until", metavar="TIME", help="When the pin ends, exclusive. Default: never.")
@click.option("--label", help="For the storefront to show, such as `sponsored`.")
@click.option("--also", is_flag=True, help="Keep the product's other pins, which are for other times.")
@json_option
def pin(name: str, product: str, start: str | None, also: bool, as_json: bool, **details: object) -> None:
    """Pin a product to a slot, replacing its existing pins."""
    before = read(_path(name)).data
    others = [each for each in before["rules"]["pins"] if also or each["productId"] != product]
    new = given({"productId": product, "from": start, **details})
    _save(name, before, before["rules"] | {"pins": [*others, new]}, as_json)
    _warn_if_pin_hidden(product)


@shelf.command()
@name_argument
@product_argument
@click.option("--slot", type=click.IntRange(1), help="Only pins on this slot.")
@json_option
def unpin(name: str, product: str, slot: int | None, as_json: bool) -> None:
    """Remove a product's pins."""
    before = read(_path(name)).data
    pins = before["rules"]["pins"]
    others = [each for each in pins if each["productId"] != product or slot not in (None, each["slot"])]
    if others == pins:
        raise RankdeckError(f"{name} has no pin for {product}" + f" on slot {slot}" * bool(slot))
    _save(name, before, before["rules"] | {"pins": others}, as_json)


@shelf.command(epilog=f"The conditions are {', '.join(BOOST_CONDITIONS)}.")
@name_argument
@click.argument("words", metavar="CONDITION=VALUE...", nargs=-1, required=True)
@click.option("--factor", required=True, metavar="0.01..100", help="Above 1 raises the products, below 1 lowers them.")
@click.option("--from", "start", metavar="TIME", help="As 2026-11-27T00:00, in shop time. Default: now.")
@click.option("--until", metavar="TIME", help="When the boost ends, exclusive. Default: never.")
@click.option("--also", is_flag=True, help="Keep other boosts with the same conditions, which are for other times.")
@json_option
def boost(name: str, words: tuple[str, ...], start: str | None, also: bool, as_json: bool, **details: object) -> None:
    """Multiply the scores of the products that meet the conditions, replacing any boost with the same ones.

    \b
      rankdeck shelf boost home brand=Aro brand=Nol --factor 1.5
    """
    before, where = read(_path(name)).data, boost_where(words)
    others = [each for each in before["rules"]["boosts"] if also or not has_conditions(each, where)]
    new = given({"where": where, "from": start, **details})
    _save(name, before, before["rules"] | {"boosts": [*others, new]}, as_json)


@shelf.command()
@name_argument
@click.argument("words", metavar="[CONDITION=VALUE]...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Remove all the boosts.")
@json_option
def unboost(name: str, words: tuple[str, ...], every: bool, as_json: bool) -> None:
    """Remove the boosts that have exactly these conditions."""
    if bool(words) == every:
        raise click.UsageError("give a boost's conditions, such as brand=Aro, or --all")
    before = read(_path(name)).data
    boosts, where = before["rules"]["boosts"], boost_where(words)
    others = [each for each in boosts if not every and not has_conditions(each, where)]
    if others == boosts:
        raise RankdeckError(f"{name} has no such boost. Its boosts: {', '.join(map(format_boost, boosts)) or 'none'}")
    _save(name, before, before["rules"] | {"boosts": others}, as_json)


@shelf.command()
@name_argument
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a shelf."""
    deleted = api().call("DELETE", _path(name)).data
    _report(name, {"version": deleted["version"] - 1}, deleted, as_json)


@shelf.command()
@name_argument
@product_argument
@filter_options
@at_option
@json_option
def why(name: str, product: str, as_json: bool, **filters: str) -> None:
    """Explain why a product is or is not on a shelf."""
    verdict = read(f"{_path(name)}/explain", productId=product, **filters).data
    if as_json:
        print_json(verdict)
    else:
        place = f"in slot {verdict['slot']} of" if verdict["slot"] else "not on"
        say(f"{product} is {place} {name}. {verdict['reason']}")


@shelf.command()
@name_argument
@paging_options
@json_option
def history(name: str, as_json: bool, **paging: int) -> None:
    """List a shelf's versions, newest first."""
    versions, meta = read(f"{_path(name)}/versions", **paging)
    (print_json if as_json else _show_versions)(versions)
    note_more(meta)
