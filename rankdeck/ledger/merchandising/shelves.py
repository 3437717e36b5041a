"""Shelves, with their versions."""

import msgspec
from peewee import ModelSelect, Tuple, fn

from rankdeck.errors import RankdeckError
from rankdeck.ledger import journal
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import FormulaVersion, ShelfVersion
from rankdeck.ledger.ops import audit
from rankdeck.rules.shelves.definition import MAX_SHELVES, Shelf


class ShelfRefused(RankdeckError):
    pass


class ShelfOutdated(RankdeckError):
    """Someone else has changed the shelf since it was read."""


def rules_of(row: ShelfVersion | None) -> Shelf | None:
    return None if row is None or row.rules is None else msgspec.convert(row.rules, Shelf)


def current(ledger: Ledger) -> list[ShelfVersion]:
    table = ShelfVersion
    newest = table.select(table.name, fn.MAX(table.version)).group_by(table.name)
    query = table.select().where(Tuple(table.name, table.version).in_(newest), table.rules.is_null(False))
    return list(query.order_by(table.name).execute(ledger))


def by_name(ledger: Ledger) -> dict[str, Shelf]:
    return {row.name: msgspec.convert(row.rules, Shelf) for row in current(ledger)}


def versions(name: str) -> "ModelSelect[ShelfVersion]":
    """Returns a query for a shelf's versions, the newest first."""
    return ShelfVersion.select().where(ShelfVersion.name == name).order_by(ShelfVersion.version.desc())


def get(ledger: Ledger, name: str) -> Shelf | None:
    return rules_of(versions(name).first(ledger))


def using(ledger: Ledger, formula: str) -> list[str]:
    return [name for name, shelf in by_name(ledger).items() if formula in shelf.formulas.values()]


def check_formulas(ledger: Ledger, shelf: Shelf) -> None:
    table = FormulaVersion
    for field, name in shelf.formulas.items():
        newest = table.select().where(table.name == name).order_by(table.version.desc()).first(ledger)
        if newest is None or newest.weights is None or newest.name != name:  # MySQL ignores trailing spaces
            raise ShelfRefused(f"{field} must name a formula, and there is no {name!r}")


def put(
    ledger: Ledger, name: str, shelf: Shelf | None, actor: str, if_version: int | None = None
) -> ShelfVersion | None:
    """Adds a version of a shelf unless nothing would change, or deletes the shelf if `shelf` is None.

    Returns the current version, or None if there was nothing to delete. For `if_version`, a shelf that does not exist
    has version 0.
    """
    with ledger.change():
        newest = versions(name).first(ledger)
        before = rules_of(newest)
        if if_version is not None and if_version != (newest.version if before else 0):
            raise ShelfOutdated(f"ifVersion is {if_version}, but the shelf has changed meanwhile: read it again")
        if shelf == before:
            return newest if shelf else None
        if shelf:
            check_formulas(ledger, shelf)
        if before is None and len(current(ledger)) >= MAX_SHELVES:
            raise ShelfRefused(f"there can be at most {MAX_SHELVES} shelves: delete one first")
        version = newest.version + 1 if newest else 1
        row = {"name": name, "version": version, "rules": shelf, "changed_at": ledger.clock(), "changed_by": actor}
        ShelfVersion.insert(**row).execute(ledger)
        journal.append(ledger, journal.Change(shelves={name: shelf}))
        audit.note(ledger, actor, "set-shelf" if shelf else "delete-shelf", name, before, shelf)
        return versions(name).first(ledger)
