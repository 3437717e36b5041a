"""Formulas, and the carry-over rates of single days."""

from datetime import date

import msgspec
from peewee import Tuple, fn

from rankdeck.errors import RankdeckError
from rankdeck.ledger import journal
from rankdeck.ledger.counts import folding
from rankdeck.ledger.merchandising import shelves
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import CarryOverRate, FormulaVersion
from rankdeck.ledger.ops import audit
from rankdeck.rules.scoring.boards import DEFAULT_FORMULA
from rankdeck.rules.scoring.scorer import MAX_FORMULAS, Rules
from rankdeck.rules.scoring.weights import Weights


class FormulaRefused(RankdeckError):
    pass


def current(ledger: Ledger) -> list[FormulaVersion]:
    table = FormulaVersion
    newest = table.select(table.name, fn.MAX(table.version)).group_by(table.name)
    query = table.select().where(Tuple(table.name, table.version).in_(newest), table.weights.is_null(False))
    return sorted(query.execute(ledger), key=lambda formula: (formula.name != DEFAULT_FORMULA, formula.name))


def rules(ledger: Ledger) -> Rules:
    return Rules(
        {formula.name: msgspec.convert(formula.weights, Weights) for formula in current(ledger)},
        {row.metric_date: float(row.rate) for row in CarryOverRate.select().execute(ledger)},
    )


def put(ledger: Ledger, name: str, weights: Weights | None, actor: str) -> bool:
    """Adds a version of a formula, or deletes the formula if `weights` is None. Returns whether anything changed."""
    with ledger.change():
        formulas = rules(ledger).formulas
        before = formulas.get(name)
        if weights is None and name == DEFAULT_FORMULA:
            raise FormulaRefused("the default formula can be changed but not deleted")
        if weights == before:
            return False
        if weights is None and (users := shelves.using(ledger, name)):
            raise FormulaRefused(f"the formula {name} is in use: first change or delete the shelf {', '.join(users)}")
        if before is None and len(formulas) >= MAX_FORMULAS:
            raise FormulaRefused(f"there can be at most {MAX_FORMULAS} formulas: delete one first")
        table = FormulaVersion
        version = (table.select(fn.MAX(table.version)).where(table.name == name).scalar(ledger) or 0) + 1
        table.insert(name=name, version=version, weights=weights, changed_at=ledger.clock(), changed_by=actor).execute(
            ledger
        )
        position = journal.append(ledger, journal.Change(rules=rules(ledger)))
        if name == DEFAULT_FORMULA:
            folding.mark_all_days_changed(ledger, position)
        audit.note(ledger, actor, "delete-formula" if weights is None else "set-formula", name, before, weights)
    return True


def set_rate(ledger: Ledger, day: date, rate: float, actor: str) -> None:
    """Sets one day's carry-over rate. Call it inside `ledger.change()`."""
    before = rules(ledger).rates.get(day)
    if before != rate:
        CarryOverRate.replace(metric_date=day, rate=rate).execute(ledger)
        journal.append(ledger, journal.Change(rules=rules(ledger)))
        audit.note(ledger, actor, "set-carry-over-rate", str(day), before, rate)
