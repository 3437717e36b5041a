"""`rankdeck shop`."""

import json
import re
from collections.abc import Iterable
from typing import Any

import click

from console.commands.shared.base import Group, api, read
from console.commands.shared.options import json_option
from console.commands.shared.output import facts, print_json

SHOP = "/admin/v1/shop"
NAMES = {name.lower(): name for name in ("timezone", "currency", "rates", "publicScores")}


def _rates(pairs: str) -> dict[str, str | None]:
    split = [re.split("[=:]", pair, maxsplit=1) for pair in pairs.split(",")]
    if any(len(pair) < 2 for pair in split):
        raise click.BadParameter(f"{pairs!r} is not like JPY=0.006,SEK=0.09")
    return {code.strip(): rate.strip() or None for code, rate in split}


def read_changes(words: Iterable[str]) -> dict[str, Any]:
    """Parses `name=value` arguments. The values stay strings, for the API to validate."""
    changes: dict[str, Any] = {}
    for word in words:
        typed, equals, value = word.partition("=")
        typed, dot, code = typed.partition(".")
        name = NAMES.get(re.sub("[-_]", "", typed).lower())
        if not name or not equals or (dot and name != "rates"):
            raise click.BadParameter(f"{word!r} is not NAME=VALUE, with one of {', '.join(NAMES.values())}")
        if name == "rates":
            changes[name] = changes.get(name, {}) | _read_rates(code, value)
        elif name in changes:
            raise click.BadParameter(f"{name} is given twice")
        else:
            changes[name] = value or None
    return changes


def _read_rates(code: str, value: str) -> dict[str, Any]:
    if code:
        return {code: value or None}
    try:
        return json.loads(value, parse_float=str) if value.startswith("{") else _rates(value)
    except ValueError:
        raise click.BadParameter(f"{value!r} is not JSON") from None


def _show(settings: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(settings)
        return
    facts(
        {
            "timezone": settings["timezone"] or "not set, so nothing is counted",
            "currency": settings["currency"] or "not set: the first one seen is used",
            "rates": ",".join(f"{code}={rate:.15g}" for code, rate in settings["rates"].items()) or "none",
            "publicScores": str(settings["publicScores"]).lower(),
        }
    )


@click.group(cls=Group)
def shop() -> None:
    """Show or change the shop's time zone, currency and rates, and whether its scores are public."""


@shop.command()
@json_option
def show(as_json: bool) -> None:
    """Show the current settings."""
    _show(read(SHOP).data, as_json)


@shop.command("set")
@click.argument(
    "changes", metavar="NAME=VALUE...", nargs=-1, required=True, callback=lambda _, __, words: read_changes(words)
)
@json_option
def set_(changes: dict[str, Any], as_json: bool) -> None:
    """Change settings, without a restart.

    \b
      timezone=Europe/London   until the first event
      currency=EUR             until the first sale
      rates.JPY=0.006          what one yen is worth in that currency; rates.JPY= removes it
      publicScores=true        show scores without a token
    """
    _show(api().call("PATCH", SHOP, changes).data, as_json)
