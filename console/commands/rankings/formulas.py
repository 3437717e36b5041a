"""`rankdeck formula`."""

import re
from collections.abc import Iterable
from typing import Any

import click

from console.client import path_part, with_retries
from console.commands.rankings.boards import title
from console.commands.shared.base import Group, api, given, read
from console.commands.shared.options import board_options, combine_options, json_option, paging_options, size_option
from console.commands.shared.output import moved, note_more, print_json, say, table, versions_table
from console.equivalents import formula_command
from console.formatting import text
from console.formatting.arguments import format_weights
from rankdeck.rules.scoring.presets import PRESETS
from rankdeck.rules.scoring.weights import FORMULA_FIELDS

FORMULAS = "/admin/v1/formulas"


def read_weights(words: Iterable[str]) -> dict[str, str]:
    """Parses `name=value` arguments. The values stay strings, for the API to validate."""
    names, weights = {name.lower(): name for name in FORMULA_FIELDS}, {}
    for word in words:
        typed, _, value = word.partition("=")
        name = names.get(re.sub("[-_]", "", typed).lower())
        if not name or not value:
            raise click.BadParameter(f"{word!r} is not like view=0.1, with one of {', '.join(FORMULA_FIELDS)}")
        if name in weights:
            raise click.BadParameter(f"{name} is given twice")
        weights[name] = value.removesuffix(",")
    return weights


def _check_name(_context: click.Context, _parameter: click.Parameter, name: str) -> str:
    if not name or "=" in name:
        raise click.BadParameter("the formula's name comes first, as in `rankdeck formula set default view=0.1`")
    return name


name_argument = click.argument("name", callback=_check_name)
weights_argument = combine_options(
    click.argument("weights", metavar="[WEIGHT=VALUE]...", nargs=-1, callback=lambda _, __, words: read_weights(words)),
    click.option(
        "--preset",
        type=click.Choice(list(PRESETS), case_sensitive=False),
        help=" ".join(f"{name}: {format_weights(preset.weights)}." for name, preset in PRESETS.items()),
    ),
)


def _with_preset(preset: str | None, weights: dict[str, str]) -> dict[str, Any]:
    """Returns the preset's weights, overridden by those given as arguments."""
    if not preset and not weights:
        raise click.UsageError("Give weights such as view=0.1, or a --preset.")
    return {**(PRESETS[preset].weights if preset else {}), **weights}


def _show_versions(versions: list[dict[str, Any]]) -> None:
    versions_table(versions, "Formula", "weights", format_weights)


def _change(name: str, weights: dict[str, str] | None, as_json: bool) -> None:
    before = next((formula["weights"] for formula in read(FORMULAS).data if formula["name"] == name), None)
    after = api().call("PUT" if weights else "DELETE", f"{FORMULAS}/{path_part(name)}", weights).data
    if as_json:
        print_json(after)
    elif after["weights"] == before:
        say(f"{name} already has these weights.")
    else:
        say(f"{name}, version {after['version']}: {format_weights(after['weights'])}", bold=True)
        say(f"To undo: {formula_command(name, before)}")


@click.group(
    cls=Group,
    help=f"List, try and change the weights.\n\nThey are {', '.join(FORMULA_FIELDS[:-1])} and {FORMULA_FIELDS[-1]}.",
)
def formula() -> None:
    pass


@formula.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the current formulas."""
    (print_json if as_json else _show_versions)(read(FORMULAS).data)


@formula.command("set")
@name_argument
@weights_argument
@json_option
def set_(name: str, weights: dict[str, str], as_json: bool, preset: str | None) -> None:
    """Create a formula, or replace all of its weights.

    An omitted weight is 0, or the preset's. Every board is re-ranked, including past ones.
    """
    _change(name, _with_preset(preset, weights), as_json)


@formula.command()
@name_argument
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a formula."""
    _change(name, None, as_json)


@formula.command()
@name_argument
@paging_options
@json_option
def history(name: str, as_json: bool, **paging: int) -> None:
    """List a formula's versions, newest first."""
    versions, meta = read(f"{FORMULAS}/{path_part(name)}/versions", **paging)
    (print_json if as_json else _show_versions)(versions)
    note_more(meta)


@formula.command()
@weights_argument
@board_options
@size_option
@json_option
def preview(weights: dict[str, str], as_json: bool, preset: str | None, **board: Any) -> None:
    """Preview a board with other weights. Changes nothing.

    Each product's current rank under --formula is shown beside its new one.
    """
    body = {"weights": _with_preset(preset, weights), **given(board)}
    items, meta = with_retries(lambda: api().call("POST", "/admin/v1/preview", body))
    if as_json:
        print_json(items)
        return
    say(f"{title(meta, board)} · preview", bold=True)
    rows = [
        (
            item["rank"],
            text.count(item["currentRank"]),
            moved(item["rank"], item["currentRank"]),
            item["productId"],
            item["productName"],
            text.score(item["score"]),
        )
        for item in items
    ]
    table([">Rank", ">Now", "Move", "Id~", "Product~", ">Score"], rows, "No product would have a score.")
