"""Asks for the shop's time zone on the first run. It is never guessed."""

from contextlib import suppress
from zoneinfo import ZoneInfo

import click
from msgspec.structs import replace

from rankdeck.errors import NO_TIMEZONE, RankdeckError
from rankdeck.ledger.ops import shop
from rankdeck.rules.shop import zone_name
from rankdeck.runtime.lifecycle import at_terminal
from rankdeck.stores import Stores


def require_zone(stores: Stores, save: bool = True) -> ZoneInfo:
    """Returns the shop's time zone. If there is none, prompts at a terminal and otherwise raises RankdeckError."""
    if not stores.settings.timezone:
        stores.start_local("mysql")
    if zone := stores.settings.shop.zone or stores.read_shop().zone:
        return zone
    if not at_terminal():
        raise RankdeckError(NO_TIMEZONE)
    name = _ask()
    if save:
        stores.start_local("redis")
        stores.migrate_ledger()
        shop.update(stores.ledger, {"timezone": name}, "terminal")
    else:
        stores.ledger.variables = replace(stores.ledger.variables, timezone=name)
    return ZoneInfo(name)


def _ask() -> str:
    import tzlocal

    offered = None
    with suppress(KeyError, ValueError, OSError):
        offered = zone_name(tzlocal.get_localzone_name() or "")
    click.echo("Days and hours are counted in the shop's time zone, which the first event fixes.", err=True)
    while True:
        try:
            return zone_name(click.prompt("The shop's time zone", offered, err=True).strip())
        except ValueError as error:
            click.echo(error, err=True)
